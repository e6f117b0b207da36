# Arguments for the kernels on the path of a single crop, where the dozen typed memoryviews that
# it would take to reach an embedding cost as much as the arithmetic.

from cpython.buffer cimport (
    PyBUF_RECORDS, PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer,
)
from libc.string cimport strchr

cdef object ndarray
from numpy import ndarray

cdef enum:
    WRITTEN = 1
    ROWS_APART = 2  # the first axis may have any stride
    STRIDED = 4  # every axis may


cdef struct View:
    char *data
    Py_ssize_t[4] shape, strides


cdef View view(object array, const char *formats, int axes, int use) except *:
    """An array's memory, good while the caller holds the array. `formats` are `struct` letters."""
    cdef Py_buffer buffer
    cdef View found
    cdef int axis
    if not isinstance(array, ndarray):
        raise TypeError("a kernel's arguments must be NumPy arrays")
    PyObject_GetBuffer(array, &buffer, PyBUF_RECORDS if use & WRITTEN else PyBUF_RECORDS_RO)
    # The format of a misaligned or byte-swapped array starts with a sign, so it is refused too.
    cdef bint fits = buffer.ndim == axes and strchr(formats, buffer.format[0]) != NULL
    cdef Py_ssize_t packed = buffer.itemsize
    found.data = <char *>buffer.buf
    for axis in reversed(range(axes if fits else 0)):
        found.shape[axis], found.strides[axis] = buffer.shape[axis], buffer.strides[axis]
        if not (use & STRIDED or (use & ROWS_APART and axis == 0)):
            fits &= buffer.strides[axis] == packed or buffer.shape[axis] == 1 or buffer.len == 0
        packed *= buffer.shape[axis]
    PyBuffer_Release(&buffer)
    if not fits:
        raise ValueError("a kernel's argument has the wrong type, dimensions or strides")
    return found


cdef inline void *row(View *array, Py_ssize_t i) noexcept nogil:
    return array.data + i * array.strides[0]
