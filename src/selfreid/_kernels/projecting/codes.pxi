# What needs no matrix: folding codes into a sketch, and scaling them.

cdef inline uint32_t scramble(uint32_t x) noexcept nogil:
    """A hash whose high bits are well mixed. Stored models depend on it."""
    x = (x + 1) * 0x9E3779B1U
    return (x ^ (x >> 15)) * 0x85EBCA6BU


cdef void add_signed(
    const uint8_t *codes, uint32_t first, int count, float scale, float *sums
) noexcept nogil:
    cdef int j, sign
    for j in range(count):
        sign = <int>scramble(first + j) >> 31
        sums[j] += scale * <float>((codes[j] ^ sign) - sign)


cdef struct Blocks:
    Py_ssize_t count
    const int64_t *widths
    const float *scales


cdef Blocks blocks_of(widths, scales, Py_ssize_t inputs) except *:
    cdef View w = view(widths, "lq", 1, 0), s = view(scales, "f", 1, 0)
    cdef Blocks blocks = Blocks(w.shape[0], <int64_t *>w.data, <float *>s.data)
    cdef Py_ssize_t i
    for i in range(blocks.count):
        if not 0 < blocks.widths[i] <= inputs:
            break
        inputs -= blocks.widths[i]
    else:
        if inputs == 0 and blocks.count == s.shape[0]:
            return blocks
    raise ValueError("blocks must add up to the width of the codes, and have a scale each")


def sketch(codes, widths, scales, out):
    """Fold scaled `codes` (n, d) into `out` (n, k), each with a fixed pseudo-random sign.

    Each run of k codes of a block is added at its own pseudo-random rotation, so that the same
    bins of different cells do not keep meeting.
    """
    cdef View x = view(codes, "B", 2, 0), y = view(out, "f", 2, WRITTEN)
    cdef Blocks blocks = blocks_of(widths, scales, x.shape[1])
    cdef Py_ssize_t outputs = y.shape[1], i, j, block, start, stop, count
    cdef float *folded
    if y.shape[0] != x.shape[0] or not 0 < outputs <= 1 << 24:
        raise ValueError("the shapes of the codes and out do not agree")
    cdef float *sums = zeros(2 * outputs)
    with nogil:
        for i in range(x.shape[0]):
            start = 0
            for block in range(blocks.count):
                stop = start + blocks.widths[block]
                while start < stop:
                    count = min(outputs, stop - start)
                    add_signed(
                        <uint8_t *>row(&x, i) + start, start, count, blocks.scales[block],
                        sums + (scramble(~start) >> 8) % outputs,
                    )
                    start += count
            folded = <float *>row(&y, i)
            for j in range(outputs):
                folded[j] = sums[j] + sums[outputs + j]
            memset(sums, 0, 2 * outputs * sizeof(float))
    free(sums)


cdef void scale_row(const uint8_t *codes, Blocks blocks, float *out) noexcept nogil:
    cdef Py_ssize_t block, j, width
    cdef float scale
    for block in range(blocks.count):
        width, scale = blocks.widths[block], blocks.scales[block]
        for j in range(width):
            out[j] = scale * codes[j]
        codes, out = codes + width, out + width


def scaled(codes, widths, scales, out):
    """`out` = `codes` times the scale of their block."""
    cdef View x = view(codes, "B", 2, 0), y = view(out, "f", 2, WRITTEN)
    cdef Blocks blocks = blocks_of(widths, scales, x.shape[1])
    cdef Py_ssize_t i
    if y.shape[0] != x.shape[0] or y.shape[1] != x.shape[1]:
        raise ValueError("the shapes of the codes and out do not agree")
    with nogil:
        for i in range(x.shape[0]):
            scale_row(<uint8_t *>row(&x, i), blocks, <float *>row(&y, i))
