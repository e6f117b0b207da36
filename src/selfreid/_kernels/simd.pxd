# The vector types are declared as their lane's type, so that Cython passes arithmetic on them
# through to C. simd.h says what each primitive does.

cdef extern from "simd.h" nogil:
    enum: VECTOR_BYTES
    enum: LANES

    ctypedef unsigned char u8v
    ctypedef short i16v
    ctypedef unsigned short u16v
    ctypedef int i32v
    ctypedef float f32v
    ctypedef unsigned int narrowv

    u8v load_u8(const void *p)
    i16v load_i16(const void *p)
    u16v load_u16(const void *p)
    i32v load_i32(const void *p)
    f32v load_f32(const void *p)
    void store_u8(void *p, u8v v)
    void store_i16(void *p, i16v v)
    void store_u16(void *p, u16v v)
    void store_i32(void *p, i32v v)
    void store_f32(void *p, f32v v)
    u8v splat_u8(unsigned char x)
    i16v splat_i16(short x)
    u16v splat_u16(unsigned short x)
    i32v splat_i32(int x)
    f32v splat_f32(float x)
    u8v splat_quad(const void *p)

    f32v to_f32(i32v a)
    i32v to_i32(f32v a)
    i32v dot_bytes(i32v total, u8v small, u8v s)
    int greater_bits(f32v a, f32v b)
    f32v sqrt_f32(f32v a)
    f32v min_f32(f32v a, f32v b)
    f32v max_f32(f32v a, f32v b)
    f32v fma_f32(f32v a, f32v b, f32v c)

    u8v equal_u8(u8v a, u8v b)
    i16v greater_i16(i16v a, i16v b)
    u8v min_u8(u8v a, u8v b)
    u8v max_u8(u8v a, u8v b)
    i16v min_i16(i16v a, i16v b)
    i16v max_i16(i16v a, i16v b)
    u8v zip_low(u8v a, u8v b)
    u8v zip_high(u8v a, u8v b)
    u8v load_split(const unsigned char *p, Py_ssize_t gap)
    void store_split(unsigned char *p, Py_ssize_t gap, u8v v)
    void store_zipped(void *p, i32v a, i32v b)
    u8v look_up(unsigned long long table, u8v index)
    u16v add_byte_pairs(u8v a)
    i32v add_short_pairs(i16v a)
    i32v dot_shorts(i16v a, i16v b)
    i16v widen_u8(const unsigned char *p)
    i16v widen_runs(const unsigned char *p)
    u8v load_even(const unsigned char *p)
    i16v load_runs(const short *p)
    i32v widen_i16(const short *p)
    void store_16_bytes(unsigned char *p, const i32v *lanes)
    i16v abs_i16(i16v a)
    i32v bits_of(f32v a)
    f32v float_of(i32v a)
    u16v times(u16v a, unsigned short factor)
    f32v abs_f32(f32v a)
    f32v load_first(const float *p, int n)
    void store_sums(float *out, f32v a, f32v b, f32v c, f32v d)
    narrowv dot_narrow(narrowv total, u8v small, u8v s)
    narrowv splat_narrow(int first)
    int narrow_of(int a, int b)
    i32v widen_dot(narrowv total)
    i32v round_i32(f32v a)
    int store_places(int *out, unsigned int bits, int first)

    void prefetch "__builtin_prefetch"(const void *p)
    int lowest_bit "__builtin_ctzll"(unsigned long long bits)
