# Colour bins of a vector of pixels, without division. Masks are 255 where they hold.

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


cdef inline void hsv_bins(u8v r, u8v g, u8v b, int hue_bits, int bits, u8v *out) noexcept nogil:
    """Equal bins over the full range of hue, saturation and value. Grey has hue 0."""
    cdef u8v one = splat_u8(1)
    cdef u8v value = max_u8(max_u8(r, g), b), least = min_u8(min_u8(r, g), b)
    cdef u8v chroma = value - least, whole = max_u8(chroma, one)
    cdef u8v rg = at_least(r, g), gb = at_least(g, b), rb = at_least(r, b)
    # Hue is a sixth of the circle and a fraction of the next, which the middle channel gives.
    cdef u8v sixth = ((splat_u8(3) - rg - rb) ^ gb) + (gb & 6)
    cdef u8v middle = r + g + b - value - least
    cdef u8v part = choose(rg ^ gb ^ rb, middle - least, value - middle)
    cdef u8v thirds = long_division(sixth, &part, whole, hue_bits - 1)
    thirds -= equal_u8(part, whole)
    out[0] = third(thirds, hue_bits)
    out[1] = long_division(splat_u8(0), &chroma, max_u8(value, one), bits)
    out[2] = <u8v>(<u16v>value >> (8 - bits)) & splat_u8((1 << bits) - 1)


cdef inline u8v third(u8v x, int bits) noexcept nogil:
    """x // 3, where that is below 2 ** bits and `bits` is 3 or 4."""
    cdef u8v upper = at_least(x, splat_u8(24)) if bits == 4 else splat_u8(0)
    return (<u8v>(<u16v>(x - (upper & 24)) * 11 >> 5) & 7) | (upper & 8)
