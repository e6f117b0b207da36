# Colour bins of a vector of pixels, without division. Masks are 255 where they hold.

from selfreid._kernels.simd cimport equal_u8, max_u8, min_u8, splat_u8, u8v


cdef inline u8v choose(u8v mask, u8v yes, u8v no) noexcept nogil:
    return no ^ ((yes ^ no) & mask)


cdef inline u8v at_least(u8v a, u8v b) noexcept nogil:
    return equal_u8(max_u8(a, b), a)


cdef inline u8v long_division(u8v digits, u8v *part, u8v whole, int bits) noexcept nogil:
    """Append `bits` binary digits of part / whole to `digits`, and leave the remainder in `part`.

    The fraction is at most 1, which gives digits of all ones and a remainder of `whole`.
    """
    cdef u8v digit
    cdef int _
    for _ in range(bits):
        digit = at_least(part[0], whole - part[0])
        part[0] += part[0] - (whole & digit)
        digits += digits - digit
    return digits


cdef inline u8v hue_steps(u8v r, u8v g, u8v b, int bits) noexcept nogil:
    """Hue in 6 * 2 ** bits equal steps from red. Grey has hue 0."""
    cdef u8v value = max_u8(max_u8(r, g), b), least = min_u8(min_u8(r, g), b)
    cdef u8v chroma = max_u8(value - least, splat_u8(1))
    cdef u8v rg = at_least(r, g), gb = at_least(g, b), rb = at_least(r, b)
    # The channels' order gives whole sixths of the circle, and the middle channel the rest.
    cdef u8v sixths = ((splat_u8(3) - rg - rb) ^ gb) + (gb & 6)
    cdef u8v middle = r + g + b - value - least
    cdef u8v part = choose(rg ^ gb ^ rb, middle - least, value - middle)
    cdef u8v steps = long_division(sixths, &part, chroma, bits)
    return steps - equal_u8(part, chroma)
