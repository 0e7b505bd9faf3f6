"""The notebooks: their stored output, and their key numbers against R."""
