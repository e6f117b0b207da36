/* More names for vector primitives, used by the distance and scan kernels. */
#ifndef SELFREID_SIMD_SCAN_H
#define SELFREID_SIMD_SCAN_H

#include "simd.h"

#define prefetch_line(p) __builtin_prefetch(p)
#define count_bits(bits) __builtin_popcountll(bits)
#define lowest_bit(bits) __builtin_ctzll(bits)

/* -1 in each lane where a > b, and 0 elsewhere. */
PRIMITIVE i32v greater_i32(i32v a, i32v b) { return a > b; }

/* load_first reads n floats, 0 < n < LANES, and zeroes the other lanes.
 * store_sums stores each of four vectors' sum of lanes, always added in the same order.
 * dot_narrow is dot_bytes in the CPU's quickest form, which widen_dot turns into 32-bit sums. That
 * form may keep the sum over bytes 0, 1 and the sum over bytes 2, 3 apart, each modulo 2^16.
 * round_i32 rounds to the nearest integer. */
#ifdef __AVX2__
PRIMITIVE f32v load_first(const float *p, int n) {
    return _mm256_maskload_ps(p, (native)((i32v){0, 1, 2, 3, 4, 5, 6, 7} < n));
}
typedef u16v narrowv;
PRIMITIVE narrowv dot_narrow(narrowv sum, u8v small, u8v s) {
    return sum + (u16v)_mm256_maddubs_epi16((native)small, (native)s);
}
PRIMITIVE i32v widen_dot(narrowv sum) { return (i32v)_mm256_madd_epi16((native)sum, _mm256_set1_epi16(1)); }
#else
PRIMITIVE f32v load_first(const float *p, int n) { return (f32v){p[0], n > 1 ? p[1] : 0, n > 2 ? p[2] : 0, 0}; }
typedef i32v narrowv;
PRIMITIVE narrowv dot_narrow(narrowv sum, u8v small, u8v s) { return dot_bytes(sum, small, s); }
PRIMITIVE i32v widen_dot(narrowv sum) { return sum; }
#endif

#ifdef X86
PRIMITIVE void store_sums(float *out, f32v a, f32v b, f32v c, f32v d) {
    f32v ab = X86(unpacklo_ps)(a, b) + X86(unpackhi_ps)(a, b);
    f32v cd = X86(unpacklo_ps)(c, d) + X86(unpackhi_ps)(c, d);
    f32v all = X86(shuffle_ps)(ab, cd, 0x44) + X86(shuffle_ps)(ab, cd, 0xee);
#ifdef __AVX2__
    _mm_storeu_ps(out, _mm256_castps256_ps128(all) + _mm256_extractf128_ps(all, 1));
#else
    store_f32(out, all);
#endif
}
PRIMITIVE i32v round_i32(f32v a) { return (i32v)X86(cvtps_epi32)(a); }
#else
PRIMITIVE void store_sums(float *out, f32v a, f32v b, f32v c, f32v d) {
    store_f32(out, vpaddq_f32(vpaddq_f32(a, b), vpaddq_f32(c, d)));
}
PRIMITIVE i32v round_i32(f32v a) { return vcvtnq_s32_f32(a); }
#endif

#endif
