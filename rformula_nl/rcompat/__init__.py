"""R's number formatting, collation and random stream."""
