# The arrays that an index makes, and those that it takes without the Python layer's checks.


cdef inline ndarray new_array(int axes, Py_ssize_t rows, Py_ssize_t columns, int kind):
    cdef cnp.npy_intp[2] shape = [rows, columns]
    return cnp.PyArray_SimpleNew(axes, shape, kind)


cdef aligned_zeros(tuple shape, dtype):
    """Zeros that start on a cache line. Pages take no memory until they are written to."""
    size = prod(shape) * np.dtype(dtype).itemsize
    if size < 1 << 20:
        memory = np.zeros(size + 64, np.uint8)
    else:  # malloc would hold on to the arrays that a growing gallery leaves behind
        pages = mmap.mmap(-1, size + 64, mmap.MAP_PRIVATE)
        if size >= 1 << 22:
            with suppress(AttributeError, OSError):  # where there are no huge pages
                pages.madvise(mmap.MADV_HUGEPAGE)
        memory = np.frombuffer(pages, np.uint8)
    start = -<size_t>cnp.PyArray_DATA(memory) % 64
    return memory[start:start + size].view(dtype).reshape(shape)


cdef Py_ssize_t plain_rows(array, Py_ssize_t dim, const float **rows) except -1:
    """How many rows of `dim` floats a C-ordered array or one vector holds; 0 for anything else."""
    if type(array) is not ndarray:
        return 0
    cdef ndarray given = <ndarray>array
    if not (
        0 < given.ndim < 3 and given.shape[given.ndim - 1] == dim
        and holds(given, "f") and cnp.PyArray_IS_C_CONTIGUOUS(given)
    ):
        return 0
    rows[0] = <float *>cnp.PyArray_DATA(given)
    return given.shape[0] if given.ndim == 2 else 1
