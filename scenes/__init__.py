"""Observations whose truth is known. The tests, the validation and the benchmarks share them."""
