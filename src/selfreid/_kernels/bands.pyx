"""The default descriptor: colour, texture and moments in 15 full-width cells of a 128 x 48 crop.

A crop is cut into 16 bands of 8 rows, and a cell is two neighbouring bands. The bands lie across
the vector lanes from start to finish. Which bin a pixel falls in is decided in integers, alike on
every CPU; what follows is in floats, so that a code may differ by one between CPUs.
"""

from libc.math cimport copysignf, exp, fabsf, floor, sqrt
from libc.stdint cimport uint8_t
from libc.string cimport memset

from selfreid._kernels.simd cimport (
    LANES, VECTOR_BYTES, abs_i16, add_short_pairs, bits_of, dot_shorts, equal_u8, f32v, fma_f32,
    greater_i16, i16v, i32v, load_f32, load_i16, load_i32, load_split, load_u8, max_f32, max_i16,
    max_u8, min_f32, min_i16, min_u8, splat_f32, splat_i16, splat_i32, splat_u8, sqrt_f32,
    store_bytes, store_f32, store_i16, store_i32, store_split, store_u8, times, to_f32, to_i32, u8v,
    u16v, widen_i16, widen_u8, zip_high, zip_low,
)

include "pixels/colour.pxi"
include "pixels/describe.pxi"
include "pixels/transpose.pxi"
include "pixels/bands_planes.pxi"
include "pixels/bands_histograms.pxi"
include "pixels/bands_moments.pxi"


cdef struct Scratch:
    Planes planes
    Tallies tallies


cdef void describe_crop(const uint8_t *pixels, void *scratch, uint8_t *out) noexcept nogil:
    cdef Planes *p = &(<Scratch *>scratch).planes
    make_planes(pixels, p)
    out = write_histograms(p, &(<Scratch *>scratch).tallies, out)
    out = write_moments(p, colour_channels, out)
    out = write_moments(p, opponent_channels, out)
    out = write_picture(p.light, p.light_mean, 1 / p.light_spread, out)
    out = write_picture(p.u, p.u_centre, 7 / NEPER, out)
    write_picture(p.v, p.v_centre, 3 / NEPER, out)


def describe(pixels, out):
    """Fill `out` (n, 12777) with the codes of planar RGB `pixels` (n, 3, 128, 48)."""
    describe_crops(describe_crop, sizeof(Scratch), pixels, ROWS * BANDS, WIDTH, out, 12777)
