/* Names for vector primitives, one definition per instruction set. No algorithm lives here.
 *
 * A vector is as wide as the CPU's registers: VECTOR_BYTES bytes, or LANES 32-bit lanes.
 * Arithmetic and bit operators come from the compiler's vector extension. */
#ifndef SELFREID_SIMD_H
#define SELFREID_SIMD_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__AVX2__)
#include <immintrin.h>
#define VECTOR_BYTES 32
#define X86(op) _mm256_##op
typedef __m256i native;
#elif defined(__x86_64__)
#include <emmintrin.h>
#define VECTOR_BYTES 16
#define X86(op) _mm_##op
typedef __m128i native;
#elif defined(__aarch64__)
#include <arm_neon.h>
#define VECTOR_BYTES 16
#else
#error "selfreid builds for x86-64 and aarch64"
#endif

#define LANES (VECTOR_BYTES / 4)
#define PRIMITIVE static inline __attribute__((always_inline))

#define VECTOR(name, lane)                                                                 \
    typedef lane name##v __attribute__((vector_size(VECTOR_BYTES)));                       \
    PRIMITIVE name##v load_##name(const void *p) { name##v v; memcpy(&v, p, sizeof v); return v; } \
    PRIMITIVE void store_##name(void *p, name##v v) { memcpy(p, &v, sizeof v); }           \
    PRIMITIVE name##v splat_##name(lane x) { return x - (name##v){0}; }
VECTOR(u8, uint8_t)
VECTOR(i16, int16_t)
VECTOR(u16, uint16_t)
VECTOR(i32, int32_t)
VECTOR(f32, float)

PRIMITIVE f32v to_f32(i32v a) { return __builtin_convertvector(a, f32v); }
PRIMITIVE i32v to_i32(f32v a) { return __builtin_convertvector(a, i32v); }

/* The four bytes at p, in every 32-bit lane. */
PRIMITIVE u8v splat_quad(const void *p) { int32_t x; memcpy(&x, p, 4); return (u8v)splat_i32(x); }

/* dot_bytes adds to each lane the sum of four products of `small` (0..127) and `s` (int8).
 * greater_bits has bit i set where a[i] > b[i]. fma_f32 is a * b + c, fused where the CPU can. */
#ifdef X86
PRIMITIVE i32v dot_bytes(i32v sum, u8v small, u8v s) {
#ifdef __AVX2__
    return sum + (i32v)X86(madd_epi16)(X86(maddubs_epi16)((native)small, (native)s), X86(set1_epi16)(1));
#else
    i16v even = (i16v)((u16v)s << 8) >> 8, odd = (i16v)s >> 8;
    return sum + (i32v)X86(madd_epi16)((native)((u16v)small & 255), (native)even)
               + (i32v)X86(madd_epi16)((native)((u16v)small >> 8), (native)odd);
#endif
}
PRIMITIVE int greater_bits(f32v a, f32v b) { return X86(movemask_ps)((f32v)(a > b)); }
PRIMITIVE f32v sqrt_f32(f32v a) { return X86(sqrt_ps)(a); }
PRIMITIVE f32v min_f32(f32v a, f32v b) { return X86(min_ps)(a, b); }
PRIMITIVE f32v max_f32(f32v a, f32v b) { return X86(max_ps)(a, b); }
#ifdef __FMA__
PRIMITIVE f32v fma_f32(f32v a, f32v b, f32v c) { return X86(fmadd_ps)(a, b, c); }
#else
PRIMITIVE f32v fma_f32(f32v a, f32v b, f32v c) { return a * b + c; }
#endif

#else
PRIMITIVE i32v dot_bytes(i32v sum, u8v small, u8v s) {
    int8x16_t a = (int8x16_t)small, b = (int8x16_t)s;
#ifdef __ARM_FEATURE_DOTPROD
    return vdotq_s32(sum, a, b);
#else
    return vpadalq_s16(sum, vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b)));
#endif
}
PRIMITIVE int greater_bits(f32v a, f32v b) { return vaddvq_s32((a > b) & (i32v){1, 2, 4, 8}); }
PRIMITIVE f32v sqrt_f32(f32v a) { return vsqrtq_f32(a); }
PRIMITIVE f32v min_f32(f32v a, f32v b) { return vminq_f32(a, b); }
PRIMITIVE f32v max_f32(f32v a, f32v b) { return vmaxq_f32(a, b); }
PRIMITIVE f32v fma_f32(f32v a, f32v b, f32v c) { return vfmaq_f32(c, a, b); }
#endif

/* Comparisons give all ones in the lanes where they hold. */
PRIMITIVE u8v equal_u8(u8v a, u8v b) { return (u8v)(a == b); }
PRIMITIVE i16v greater_i16(i16v a, i16v b) { return a > b; }
PRIMITIVE i32v greater_i32(i32v a, i32v b) { return a > b; }

/* zip_low and zip_high interleave the bytes of the low or high halves of a and b, within each
 * 16 bytes. load_split and store_split take each 16 bytes `gap` bytes after the last.
 * mean_u8 rounds halves up. */
#ifdef X86
PRIMITIVE u8v zip_low(u8v a, u8v b) { return (u8v)X86(unpacklo_epi8)((native)a, (native)b); }
PRIMITIVE u8v zip_high(u8v a, u8v b) { return (u8v)X86(unpackhi_epi8)((native)a, (native)b); }
PRIMITIVE u8v mean_u8(u8v a, u8v b) { return (u8v)X86(avg_epu8)((native)a, (native)b); }
PRIMITIVE u8v min_u8(u8v a, u8v b) { return (u8v)X86(min_epu8)((native)a, (native)b); }
PRIMITIVE u8v max_u8(u8v a, u8v b) { return (u8v)X86(max_epu8)((native)a, (native)b); }
PRIMITIVE i16v min_i16(i16v a, i16v b) { return (i16v)X86(min_epi16)((native)a, (native)b); }
PRIMITIVE i16v max_i16(i16v a, i16v b) { return (i16v)X86(max_epi16)((native)a, (native)b); }
#else
PRIMITIVE u8v zip_low(u8v a, u8v b) { return vzip1q_u8(a, b); }
PRIMITIVE u8v zip_high(u8v a, u8v b) { return vzip2q_u8(a, b); }
PRIMITIVE u8v mean_u8(u8v a, u8v b) { return vrhaddq_u8(a, b); }
PRIMITIVE u8v min_u8(u8v a, u8v b) { return vminq_u8(a, b); }
PRIMITIVE u8v max_u8(u8v a, u8v b) { return vmaxq_u8(a, b); }
PRIMITIVE i16v min_i16(i16v a, i16v b) { return vminq_s16(a, b); }
PRIMITIVE i16v max_i16(i16v a, i16v b) { return vmaxq_s16(a, b); }
#endif
#ifdef __AVX2__
PRIMITIVE u8v load_split(const uint8_t *p, ptrdiff_t gap) {
    return (u8v)_mm256_loadu2_m128i((const void *)(p + gap), (const void *)p);
}
PRIMITIVE void store_split(uint8_t *p, ptrdiff_t gap, u8v v) {
    _mm256_storeu2_m128i((void *)(p + gap), (void *)p, (native)v);
}
#else
PRIMITIVE u8v load_split(const uint8_t *p, ptrdiff_t gap) { return load_u8(p); }
PRIMITIVE void store_split(uint8_t *p, ptrdiff_t gap, u8v v) { store_u8(p, v); }
#endif

/* store_zipped stores two vectors, taking their lanes in turn. */
#ifdef X86
PRIMITIVE void store_zipped(void *p, i32v a, i32v b) {
    store_split(p, 32, (u8v)X86(unpacklo_epi32)((native)a, (native)b));
    store_split((uint8_t *)p + 16, 32, (u8v)X86(unpackhi_epi32)((native)a, (native)b));
}
#else
PRIMITIVE void store_zipped(void *p, i32v a, i32v b) { vst2q_s32(p, ((int32x4x2_t){{a, b}})); }
#endif

/* look_up gives byte `index` (0..7) of the constant `table`, counted from its low end.
 * add_byte_pairs and add_short_pairs add neighbouring lanes into lanes twice as wide. */
#if defined(__AVX2__)
PRIMITIVE u8v look_up(uint64_t table, u8v index) {
    return (u8v)_mm256_shuffle_epi8(_mm256_set1_epi64x(table), (native)index);
}
PRIMITIVE u16v add_byte_pairs(u8v a) { return (u16v)_mm256_maddubs_epi16((native)a, _mm256_set1_epi8(1)); }
#elif defined(X86)
PRIMITIVE u8v look_up(uint64_t table, u8v index) {
    u8v found = {0};
    for (uint8_t i = 0; i < 8; i++) found |= (u8v)(index == i) & (uint8_t)(table >> 8 * i);
    return found;
}
PRIMITIVE u16v add_byte_pairs(u8v a) { return ((u16v)a & 255) + ((u16v)a >> 8); }
#else
PRIMITIVE u8v look_up(uint64_t table, u8v index) { return vqtbl1q_u8((u8v)vdupq_n_u64(table), index); }
PRIMITIVE u16v add_byte_pairs(u8v a) { return vpaddlq_u8(a); }
#endif

/* dot_shorts adds the products of neighbouring lanes. widen_* load half a vector into lanes twice
 * as wide. bits_of is a float's representation, and float_of its inverse. */
#ifdef X86
PRIMITIVE i32v dot_shorts(i16v a, i16v b) { return (i32v)X86(madd_epi16)((native)a, (native)b); }
PRIMITIVE i32v add_short_pairs(i16v a) { return dot_shorts(a, splat_i16(1)); }
#else
PRIMITIVE i32v dot_shorts(i16v a, i16v b) {
    return vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
}
PRIMITIVE i32v add_short_pairs(i16v a) { return vpaddlq_s16(a); }
#endif
#if defined(__AVX2__)
PRIMITIVE i16v widen_u8(const uint8_t *p) { return (i16v)_mm256_cvtepu8_epi16(_mm_loadu_si128((const void *)p)); }
PRIMITIVE i32v widen_i16(const int16_t *p) { return (i32v)_mm256_cvtepi16_epi32(_mm_loadu_si128((const void *)p)); }
#elif defined(X86)
PRIMITIVE i16v widen_u8(const uint8_t *p) { return (i16v)zip_low((u8v)_mm_loadl_epi64((const void *)p), splat_u8(0)); }
PRIMITIVE i32v widen_i16(const int16_t *p) {
    native half = _mm_loadl_epi64((const void *)p);
    return (i32v)_mm_unpacklo_epi16(half, half) >> 16;
}
#else
PRIMITIVE i16v widen_u8(const uint8_t *p) { return (i16v)vmovl_u8(vld1_u8(p)); }
PRIMITIVE i32v widen_i16(const int16_t *p) { return vmovl_s16(vld1_s16(p)); }
#endif
PRIMITIVE i16v abs_i16(i16v a) { return max_i16(a, -a); }
PRIMITIVE i32v bits_of(f32v a) { return (i32v)a; }
PRIMITIVE f32v float_of(i32v a) { return (f32v)a; }

/* store_bytes stores the lanes of a and then of b, each cut to 0..255, as half a vector of bytes. */
#if defined(__AVX2__)
PRIMITIVE void store_bytes(uint8_t *p, i32v a, i32v b) {
    native shorts = _mm256_permute4x64_epi64(_mm256_packs_epi32((native)a, (native)b), 0xd8);
    _mm_storeu_si128((void *)p, _mm_packus_epi16(_mm256_castsi256_si128(shorts), _mm256_extracti128_si256(shorts, 1)));
}
#elif defined(X86)
PRIMITIVE void store_bytes(uint8_t *p, i32v a, i32v b) {
    native shorts = _mm_packs_epi32((native)a, (native)b);
    _mm_storel_epi64((void *)p, _mm_packus_epi16(shorts, shorts));
}
#else
PRIMITIVE void store_bytes(uint8_t *p, i32v a, i32v b) { vst1_u8(p, vqmovun_s16(vqmovn_high_s32(vqmovn_s32(a), b))); }
#endif

/* One multiplication. GCC for x86 would turn a constant factor into a longer run of shifts. */
PRIMITIVE u16v times(u16v a, uint16_t factor) {
    u16v hidden = splat_u16(factor);
#ifdef X86
    __asm__("" : "+x"(hidden));
#endif
    return a * hidden;
}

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

/* `sum` has 64-bit lanes. Each gains the product of its two 32-bit lanes of a + b, all unsigned. */
#ifdef X86
PRIMITIVE i32v add_pair_products(i32v sum, i32v a, i32v b) {
    native pairs = X86(add_epi32)((native)a, (native)b);
    return (i32v)X86(add_epi64)((native)sum, X86(mul_epu32)(pairs, X86(srli_epi64)(pairs, 32)));
}
#else
PRIMITIVE i32v add_pair_products(i32v sum, i32v a, i32v b) {
    uint64x2_t pairs = (uint64x2_t)vaddq_u32((uint32x4_t)a, (uint32x4_t)b);
    return (i32v)vmlal_u32((uint64x2_t)sum, vmovn_u64(pairs), vshrn_n_u64(pairs, 32));
}
#endif

/* The name of the level above the baseline if this CPU runs it, or NULL. */
#if defined(__x86_64__)
static inline const char *upper_level(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")
        && __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") ? "v3" : NULL;
}
#elif defined(__linux__)
#include <sys/auxv.h>
static inline const char *upper_level(void) { return getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? "dotprod" : NULL; }
#else
static inline const char *upper_level(void) { return NULL; }
#endif

#endif
