"""A whole site in one file: linking as frames arrive, learning meanwhile, and the answers."""
