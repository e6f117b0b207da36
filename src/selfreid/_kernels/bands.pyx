"""The default descriptor: colour, texture and moments in 15 full-width cells of a 128 x 48 crop.

A crop is cut into 16 bands of 8 rows, and a cell is two neighbouring bands. The bands lie across
the vector lanes from start to finish. Which bin a pixel falls in is decided in integers, alike on
every CPU; what follows is in floats, so that a code may differ by one between CPUs.
"""

cimport numpy as cnp
from libc.stdint cimport uint8_t

from selfreid._kernels.pixels.bands_histograms cimport Tallies, write_histograms
from selfreid._kernels.pixels.bands_moments cimport (
    colour_channels, opponent_channels, write_moments, write_picture,
)
from selfreid._kernels.pixels.bands_planes cimport (
    BANDS, ROWS, WIDTH, Columns, Planes, make_planes, neper, weigh_columns,
)
from selfreid._kernels.pixels.describe cimport describe_crops

cnp.import_array()

cdef Columns COLUMN_WEIGHTS
weigh_columns(&COLUMN_WEIGHTS)


cdef struct Scratch:
    Planes planes
    Tallies tallies


cdef void describe_crop(const uint8_t *pixels, void *scratch, uint8_t *out) noexcept nogil:
    cdef Planes *p = &(<Scratch *>scratch).planes
    p.columns = &COLUMN_WEIGHTS
    make_planes(pixels, p)
    out = write_histograms(p, &(<Scratch *>scratch).tallies, out)
    out = write_moments(p, colour_channels, out)
    out = write_moments(p, opponent_channels, out)
    out = write_picture(p.light, p.light_mean, 1 / p.light_spread, out)
    out = write_picture(p.u, p.u_centre, 7 / neper(), out)
    write_picture(p.v, p.v_centre, 3 / neper(), out)


def describe(pixels, out):
    """Fill `out` (n, 12777) with the codes of planar RGB `pixels` (n, 3, 128, 48)."""
    describe_crops(describe_crop, sizeof(Scratch), pixels, ROWS * BANDS, WIDTH, out, 12777)
