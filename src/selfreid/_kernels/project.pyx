"""Rows times a matrix, and the other steps between a descriptor and an embedding.

Output columns lie across the lanes and every sum runs over the inputs in order, so a row's result
does not depend on the rows beside it. Inputs are taken a group at a time, whose weights stay in
the first-level cache while every row uses them.
"""

from libc.math cimport sqrt, sqrtf
from libc.stdint cimport int8_t, int64_t, uint8_t, uint32_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from selfreid._kernels.simd cimport (
    LANES, VECTOR_BYTES, bits_of, dot_bytes, f32v, float_of, fma_f32, greater_bits, i32v, load_f32,
    load_first, load_i32, load_u8, lowest_bit, prefetch, splat_f32, splat_i32, splat_quad,
    store_f32, store_sums, store_zipped, to_f32,
)

include "view.pxi"

cdef enum:
    PADDING = 8  # weights have a multiple of this many columns: whole vectors on every CPU
    ROWS = 96  # whose sums are kept while the weights go by

COLUMN_MULTIPLE = PADDING


cdef float *zeros(Py_ssize_t count) except NULL:
    cdef float *memory = <float *>calloc(count + 1, sizeof(float))
    if memory == NULL:
        raise MemoryError
    return memory


cdef check_product(View *rows, Py_ssize_t columns, View *out, bint inputs_agree):
    if not (
        inputs_agree and rows.shape[0] == out.shape[0] and 0 < out.shape[1] <= columns
        and columns % PADDING == 0
    ):
        raise ValueError("the shapes of the rows, the weights and out do not agree")


cdef void hand_over(
    float *sums, Py_ssize_t rows, Py_ssize_t columns, View *out, Py_ssize_t first
) noexcept nogil:
    """Copy padded sums to their rows of `out`, and clear them."""
    cdef Py_ssize_t i
    for i in range(rows):
        memcpy(row(out, first + i), sums + i * columns, out.shape[1] * sizeof(float))
    memset(sums, 0, rows * columns * sizeof(float))


include "projecting/bytes.pxi"
include "projecting/codes.pxi"
include "projecting/centre.pxi"
include "projecting/floats.pxi"
include "projecting/vote.pxi"
