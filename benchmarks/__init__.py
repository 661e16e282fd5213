"""Benchmarks against peers and baselines. docs/benchmarks.md has the figures."""
