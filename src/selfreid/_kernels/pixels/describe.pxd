# The entry point of a descriptor's kernel: it checks the arguments and loops over the crops.

from libc.stdint cimport uint8_t
from libc.stdlib cimport free

from selfreid._kernels.arrays cimport WRITTEN, View, allocate, carve, row, view

ctypedef void (*Describe)(const uint8_t *pixels, void *scratch, uint8_t *out) noexcept nogil


cdef inline describe_crops(
    Describe describe, size_t scratch, pixels, int height, int width, out, int codes
):
    """Describe each planar RGB crop of `pixels` (n, 3, height, width) into `out` (n, codes)."""
    cdef View crops = view(pixels, "B", 4, 0), rows = view(out, "B", 2, WRITTEN)
    cdef Py_ssize_t i
    if not (
        crops.shape[1] == 3 and crops.shape[2] == height and crops.shape[3] == width
        and rows.shape[0] == crops.shape[0] and rows.shape[1] == codes
    ):
        raise ValueError(f"pixels must be (n, 3, {height}, {width}) and out (n, {codes})")
    cdef char *memory = allocate(scratch)
    cdef size_t cursor = <size_t>memory
    cdef void *aligned = carve(&cursor, scratch)
    with nogil:
        for i in range(crops.shape[0]):
            describe(<uint8_t *>row(&crops, i), aligned, <uint8_t *>row(&rows, i))
    free(memory)
