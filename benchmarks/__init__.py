"""Time rformula_nl beside R and the Python peers. Run ``python -m benchmarks --help``."""
