from selfreid._kernels.simd cimport f32v, i32v, u8v


cdef extern from "simd_scan.h" nogil:
    ctypedef unsigned int narrowv

    void prefetch_line(const void *p)
    int count_bits(unsigned long long bits)
    int lowest_bit(unsigned long long bits)
    i32v greater_i32(i32v a, i32v b)
    f32v load_first(const float *p, int n)
    void store_sums(float *out, f32v a, f32v b, f32v c, f32v d)
    narrowv dot_narrow(narrowv total, u8v small, u8v s)
    i32v widen_dot(narrowv total)
    i32v round_i32(f32v a)
