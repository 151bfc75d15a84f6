"""One model of all the sources: find them, fit them together, and judge their errors and shapes."""
