"""Plots of the values that `inference` computes."""
