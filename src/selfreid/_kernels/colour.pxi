# Colour bins in 16-bit lanes, without division. Channels are 0..255.

cdef inline i16v choose(i16v mask, i16v yes, i16v no) noexcept nogil:
    return no ^ ((yes ^ no) & mask)


cdef inline i16v fraction_bin(i16v part, i16v whole, int bits) noexcept nogil:
    """The first `bits` binary digits of part / whole, where 1 counts as just below 1, 0 / 0 as 0."""
    cdef i16v digits = splat_i16(0), digit
    cdef int _
    whole = max_i16(whole, splat_i16(1))
    for _ in range(bits):
        part += part
        digit = greater_i16(part, whole - 1)
        part -= whole & digit
        digits += digits - digit
    return digits


cdef inline u16v luma(i16v r, i16v g, i16v b) noexcept nogil:
    """0.299 R + 0.587 G + 0.114 B, in 256ths."""
    return <u16v>r * 77 + <u16v>g * 150 + <u16v>b * 29


cdef inline void hsv_bins(i16v r, i16v g, i16v b, int hue_bits, int bits, i16v *out) noexcept nogil:
    """Equal bins over the full range of hue, saturation and value. Grey has hue 0."""
    cdef i16v value = max_i16(max_i16(r, g), b), chroma = value - min_i16(min_i16(r, g), b)
    cdef i16v circle = chroma * 6
    cdef i16v hue = choose(
        equal_i16(value, r),
        g - b + (circle & greater_i16(b, g)),
        choose(equal_i16(value, g), b - r + chroma * 2, r - g + chroma * 4),
    )
    out[0] = fraction_bin(hue, circle, hue_bits)
    out[1] = fraction_bin(chroma, value, bits)
    out[2] = value >> (8 - bits)
