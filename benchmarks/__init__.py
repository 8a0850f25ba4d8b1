"""Measurements that are too slow or too noisy to be tests. `benchmarks/README.md` says how to run them."""
