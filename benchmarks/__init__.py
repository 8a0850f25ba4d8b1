"""Measurements that are too slow or too noisy to be tests. `docs/performance.md` says how to run them."""
