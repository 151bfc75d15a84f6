"""Observations whose truth is known, and oracles. The tests, the validation and the benchmarks share them."""
