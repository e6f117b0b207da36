"""Exact nearest-neighbour search among enrolled embeddings."""

from selfreid.gallery.gallery import Gallery, Hits
from selfreid.gallery.keys import Key

__all__ = ["Gallery", "Hits", "Key"]
