"""The Regime Switching Model as it is published: noise, likelihood ratios and the Markov chain."""
