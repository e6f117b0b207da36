"""Pure NumPy, as an expert would write it: the tests' oracle and the benchmarks' baseline."""
