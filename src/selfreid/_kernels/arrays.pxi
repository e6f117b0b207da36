# The arrays that an index makes, and those that it takes without the Python layer's checks.

cdef object empty = np.empty
cdef object FLOAT = np.dtype(np.float32), OBJECT = np.dtype(object), BOOL = np.dtype(bool)
cdef object INT = np.dtype(np.int64)


cdef void *data_of(array) except? NULL:
    """The memory of an array made here."""
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_WRITABLE)
    cdef void *data = buffer.buf
    PyBuffer_Release(&buffer)
    return data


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
    start = -<size_t>data_of(memory) % 64
    return memory[start:start + size].view(dtype).reshape(shape)


cdef Py_ssize_t plain_rows(array, Py_ssize_t dim, const float **rows) except -1:
    """How many rows of `dim` floats a C-ordered array or one vector holds; 0 for anything else."""
    cdef Py_buffer buffer
    cdef Py_ssize_t count = 0
    if type(array) is not ndarray or array.dtype is not FLOAT:
        return 0
    PyObject_GetBuffer(array, &buffer, PyBUF_STRIDES)
    if (
        0 < buffer.ndim < 3 and buffer.shape[buffer.ndim - 1] == dim
        and PyBuffer_IsContiguous(&buffer, b"C") and <size_t>buffer.buf % 4 == 0
    ):
        rows[0], count = <float *>buffer.buf, buffer.len // (4 * dim)
    PyBuffer_Release(&buffer)
    return count
