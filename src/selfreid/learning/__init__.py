"""Learning a metric. Only `fit` and `calibrate` import this package, which needs SciPy."""
