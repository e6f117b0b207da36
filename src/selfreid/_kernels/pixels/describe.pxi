# The entry point of a descriptor's kernel: it checks the arguments and loops over the crops.

from libc.stdint cimport uintptr_t
from libc.stdlib cimport free, malloc

include "../view.pxi"

ctypedef void (*Describe)(const uint8_t *pixels, void *scratch, uint8_t *out) noexcept nogil


cdef describe_crops(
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
    cdef void *memory = malloc(scratch + 64)
    if memory == NULL:
        raise MemoryError
    cdef void *aligned = <void *>((<uintptr_t>memory + 63) & ~63)
    with nogil:
        for i in range(crops.shape[0]):
            describe(<uint8_t *>row(&crops, i), aligned, <uint8_t *>row(&rows, i))
    free(memory)
