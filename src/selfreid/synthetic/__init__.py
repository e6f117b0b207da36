"""Drawn people, for the demo and for tests. They show that code works, never how accurate it is."""

from selfreid.synthetic.figures import people
from selfreid.synthetic.sites import site

__all__ = ["people", "site"]
