# Arrays in and out of kernels, through NumPy's C API. The dozen typed memoryviews that it would
# take to embed one crop cost as much as the arithmetic. A kernel that uses these must call
# `import_array`.

cimport numpy as cnp
from libc.stdlib cimport malloc
from libc.string cimport strchr
from numpy cimport ndarray

cdef enum:
    WRITTEN = 1
    ROWS_APART = 2  # the first axis may have any stride
    STRIDED = 4  # every axis may


cdef struct View:
    char *data
    Py_ssize_t[4] shape, strides


cdef inline View view(object array, const char *formats, int axes, int use) except *:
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


cdef inline float *floats(array, Py_ssize_t count, int use) except? NULL:
    """The memory of an argument that must be `count` floats."""
    cdef View found = view(array, "f", 1, use)
    if found.shape[0] != count:
        raise ValueError("shapes do not match")
    return <float *>found.data


cdef inline bint holds(ndarray array, const char *formats) noexcept:
    """Whether C can read the array's items as one of these types."""
    return cnp.PyArray_ISBEHAVED_RO(array) and strchr(formats, array.descr.type) != NULL


cdef inline ndarray new_matrix(Py_ssize_t rows, Py_ssize_t columns, int kind):
    cdef cnp.npy_intp[2] shape = [rows, columns]
    return cnp.PyArray_SimpleNew(2, shape, kind)


cdef inline char *allocate(size_t size) except NULL:
    """Memory for the caller to free, with room to start its arrays on a cache line."""
    cdef char *memory = <char *>malloc(size + 64)
    if memory == NULL:
        raise MemoryError
    return memory


cdef inline void *carve(size_t *cursor, size_t size) noexcept nogil:
    """The next `size` bytes of one allocation, from the start of a cache line."""
    cdef size_t start = (cursor[0] + 63) & ~<size_t>63
    cursor[0] = start + size
    return <void *>start


cdef inline void *row(const View *array, Py_ssize_t i) noexcept nogil:
    return <char *>array.data + i * array.strides[0]
