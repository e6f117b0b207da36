# Arrays in and out of kernels, through NumPy's C API. The dozen typed memoryviews that it would
# take to embed one crop cost as much as the arithmetic.

cimport numpy as cnp
from libc.string cimport strchr
from numpy cimport ndarray

cnp.import_array()

cdef enum:
    WRITTEN = 1
    ROWS_APART = 2  # the first axis may have any stride
    STRIDED = 4  # every axis may


cdef struct View:
    char *data
    Py_ssize_t[4] shape, strides


cdef View view(object array, const char *formats, int axes, int use) except *:
    """An array's memory, good while the caller holds the array. `formats` are dtype letters."""
    cdef View found
    cdef int axis
    if not isinstance(array, ndarray):
        raise TypeError("a kernel's arguments must be NumPy arrays")
    cdef ndarray given = <ndarray>array
    cdef bint fits = given.ndim == axes and holds(given, formats)
    cdef Py_ssize_t packed = cnp.PyArray_ITEMSIZE(given)
    cdef bint empty = cnp.PyArray_SIZE(given) == 0
    found.data = <char *>cnp.PyArray_DATA(given)
    for axis in reversed(range(axes if fits else 0)):
        found.shape[axis], found.strides[axis] = given.shape[axis], given.strides[axis]
        if not (use & STRIDED or (use & ROWS_APART and axis == 0)):
            fits &= found.strides[axis] == packed or found.shape[axis] == 1 or empty
        packed *= found.shape[axis]
    if not fits or (use & WRITTEN and not cnp.PyArray_ISWRITEABLE(given)):
        raise ValueError("a kernel's argument has the wrong type, dimensions, strides or flags")
    return found


cdef inline float *floats(array, Py_ssize_t count, int use=0) except? NULL:
    """The memory of an argument that must be `count` floats."""
    cdef View found = view(array, "f", 1, use)
    if found.shape[0] != count:
        raise ValueError("shapes do not match")
    return <float *>found.data


cdef inline bint holds(ndarray array, const char *formats) noexcept:
    """Whether C can read the array's items as one of these types."""
    return cnp.PyArray_ISBEHAVED_RO(array) and strchr(formats, array.descr.type) != NULL


cdef inline bint is_plain(array, int axes) noexcept:
    """Whether this is a C-ordered array of float32, which needs no conversion."""
    return (
        type(array) is ndarray and (<ndarray>array).ndim == axes
        and holds(<ndarray>array, "f") and cnp.PyArray_IS_C_CONTIGUOUS(<ndarray>array)
    )


cdef inline ndarray new_array(int axes, Py_ssize_t rows, Py_ssize_t columns, int kind):
    cdef cnp.npy_intp[2] shape = [rows, columns]
    return cnp.PyArray_SimpleNew(axes, shape, kind)


cdef inline void *row(View *array, Py_ssize_t i) noexcept nogil:
    return array.data + i * array.strides[0]
