"""Users' pictures, in every form that they come in, as crops of one size."""

from selfreid.io.images.crops import Crops, as_crops, box_edges
from selfreid.io.images.files import MAX_PIXELS, MAX_SIDE, is_image, read

__all__ = ["MAX_PIXELS", "MAX_SIDE", "Crops", "as_crops", "box_edges", "is_image", "read"]
