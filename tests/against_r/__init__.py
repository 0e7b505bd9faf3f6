"""The same calls in R and in Python. `cases/` lists them, and `record.py` writes R's results to `results/`."""
