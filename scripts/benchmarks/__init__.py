"""The benchmarks that `scripts/benchmark.py` runs, a module for each kind of input."""
