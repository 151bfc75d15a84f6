"""From a filter's evidence to significance: its noise, its throughput, its nulls, and how parts combine."""
