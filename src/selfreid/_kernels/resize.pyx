"""Boxes of interleaved pixels, resized to planar RGB.

An output pixel is the mean of the source over a window as wide as the larger of the two pixels:
area averaging when shrinking, linear interpolation when enlarging, and a copy at the same size.
Weights are 256ths and each of the two passes rounds to a byte, so every CPU gives the same result.
"""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport isfinite
from libc.stdint cimport int64_t, uint8_t
from libc.stdlib cimport free
from libc.string cimport memset

from selfreid._kernels.arrays cimport STRIDED, WRITTEN, View, allocate, holds, row, view
from selfreid._kernels.pixels.resize_strips cimport LONGEST, Source, resize

cnp.import_array()

MAX_SIDE = LONGEST


cdef struct Job:
    View out, usable
    bint bgr


cdef Job job_for(out, usable, Py_ssize_t count, bint bgr) except *:
    cdef Job job
    job.out, job.usable, job.bgr = view(out, "B", 4, WRITTEN), view(usable, "?", 1, WRITTEN), bgr
    cdef Py_ssize_t *shape = job.out.shape
    if not (
        shape[0] == count == job.usable.shape[0] and shape[1] == 3
        and 0 < shape[2] <= LONGEST and 0 < shape[3] <= LONGEST
    ):
        raise ValueError("out must be (n, 3, height, width) and usable (n,), for n crops")
    return job


cdef int crop(Job *job, Py_ssize_t i, View *image, const int64_t *box) except -1 nogil:
    """Do item i of a job, from a box (left, top, right, bottom) of an image, or all if NULL."""
    cdef const Py_ssize_t *shape = image.shape
    cdef const Py_ssize_t *strides = image.strides
    cdef int64_t left = 0, top = 0, right = shape[1], bottom = shape[0]
    cdef uint8_t *out = <uint8_t *>row(&job.out, i)
    if box:
        left, top, right, bottom = box[0], box[1], box[2], box[3]
    if not (
        shape[2] == 3 and 0 <= left <= right <= shape[1] <= LONGEST
        and 0 <= top <= bottom <= shape[0] <= LONGEST
    ):
        with gil:
            raise ValueError("an image is too large, lacks three channels or lacks its box")
    job.usable.data[i] = left < right and top < bottom
    if left == right or top == bottom:
        memset(out, 0, 3 * job.out.shape[2] * job.out.shape[3])
        return 0
    cdef Source s = Source(
        <uint8_t *>image.data + top * strides[0] + left * strides[1] + 2 * job.bgr * strides[2],
        bottom - top, right - left, strides[0], strides[1], -strides[2] if job.bgr else strides[2],
    )
    if s.height * s.width > 1 << 20:  # slow enough that Ctrl-C should be heard between them
        with gil:
            PyErr_CheckSignals()
    return resize(s, out, job.out.shape[2], job.out.shape[3])


def are_plain(list images not None, int64_t most_pixels):
    """Whether each is a uint8 array (h, w, 3) within the limits, as `pictures` takes them."""
    cdef cnp.ndarray pixels
    for image in images:
        if type(image) is not cnp.ndarray:
            return False
        pixels = image
        if not (
            pixels.ndim == 3 and pixels.shape[2] == 3 and holds(pixels, "B")
            and max(pixels.shape[0], pixels.shape[1]) <= LONGEST
            and pixels.shape[0] * pixels.shape[1] <= most_pixels
        ):
            return False
    return True


def boxes(frame, places, bint bgr, out, usable):
    """Resize each (left, top, right, bottom) of `places` in `frame` into `out` (n, 3, h, w).

    A crop without pixels is black, and not `usable`.
    """
    cdef View image = view(frame, "B", 3, STRIDED), edges = view(places, "lq", 2, 0)
    cdef Job job = job_for(out, usable, edges.shape[0], bgr)
    cdef Py_ssize_t i
    if edges.shape[1] != 4:
        raise ValueError("places must be (n, 4)")
    with nogil:
        for i in range(edges.shape[0]):
            crop(&job, i, &image, <int64_t *>row(&edges, i))


def pictures(images, bint bgr, out, usable):
    """As `boxes`, for the whole of each (h, w, 3) array of a sequence."""
    cdef tuple held = tuple(images)
    cdef Py_ssize_t count = len(held), i
    cdef Job job = job_for(out, usable, count, bgr)
    cdef View *views = <View *>allocate(count * sizeof(View))
    try:
        for i in range(count):
            views[i] = view(held[i], "B", 3, STRIDED)
        with nogil:
            for i in range(count):
                crop(&job, i, &views[i], NULL)
    finally:
        free(views)


def place(given, bint sized, bint centred, int height, int width, out):
    """Round float64 boxes (n, 4) to whole pixels and clip them to a frame, as places for `boxes`.

    A box holds its centre if `centred`, else its near corner, then its size if `sized`, else its
    far corner. Returns how far from zero the boxes that have an area reach.
    """
    cdef View source = view(given, "d", 2, 0), places = view(out, "lq", 2, WRITTEN)
    cdef const double *box
    cdef int64_t *pixels
    cdef double[4] edges
    cdef double reach = 0
    cdef Py_ssize_t i, j
    cdef bint real
    if not (source.shape[1] == 4 == places.shape[1] and source.shape[0] == places.shape[0]):
        raise ValueError("the boxes and out must both be (n, 4)")
    for i in range(source.shape[0]):
        box, pixels, real = <double *>row(&source, i), <int64_t *>row(&places, i), True
        for j in range(2):
            edges[j] = box[j] - (box[j + 2] / 2 if centred else 0)
            edges[j + 2] = box[j + 2] + (edges[j] if sized else 0)
            real = real and isfinite(edges[j + 2] - edges[j]) and edges[j] < edges[j + 2]
        for j in range(4):
            pixels[j] = 0
            if real:
                reach = max(reach, abs(edges[j]))
                pixels[j] = <int64_t>min(max(edges[j] + 0.5, 0), height if j % 2 else width)
    return reach
