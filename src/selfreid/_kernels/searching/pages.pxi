# Memory for the arrays of an index.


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
