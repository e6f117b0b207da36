/* Names for vector primitives, one definition per instruction set. No algorithm lives here.
 *
 * A vector is as wide as the CPU's registers: VECTOR_BYTES bytes, or LANES 32-bit lanes.
 * Arithmetic and bit operators come from the compiler's vector extension. */
#ifndef SELFREID_SIMD_H
#define SELFREID_SIMD_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__AVX512VNNI__) && defined(__AVX512VBMI__)
#include <immintrin.h>
#define AVX512
#define VECTOR_BYTES 64
#define X86(op) _mm512_##op
typedef __m512i native;
#elif defined(__AVX2__)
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

/* bits_of is a float's representation, and float_of its inverse. */
PRIMITIVE f32v to_f32(i32v a) { return __builtin_convertvector(a, f32v); }
PRIMITIVE i32v to_i32(f32v a) { return __builtin_convertvector(a, i32v); }
PRIMITIVE i32v bits_of(f32v a) { return (i32v)a; }
PRIMITIVE f32v float_of(i32v a) { return (f32v)a; }

/* The four bytes at p, in every 32-bit lane. */
PRIMITIVE u8v splat_quad(const void *p) { int32_t x; memcpy(&x, p, 4); return (u8v)splat_i32(x); }

/* Comparisons give all ones in the lanes where they hold. */
PRIMITIVE u8v equal_u8(u8v a, u8v b) { return (u8v)(a == b); }
PRIMITIVE i16v greater_i16(i16v a, i16v b) { return a > b; }

/* Lane by lane. round_i32 rounds to the nearest integer. zip_low and zip_high interleave the
 * bytes of the low or high halves of a and b, within each 16 bytes. */
#ifdef X86
#define BINARY(type, name, x86, arm) \
    PRIMITIVE type name(type a, type b) { return (type)X86(x86)((native)a, (native)b); }
PRIMITIVE f32v sqrt_f32(f32v a) { return X86(sqrt_ps)(a); }
PRIMITIVE f32v min_f32(f32v a, f32v b) { return X86(min_ps)(a, b); }
PRIMITIVE f32v max_f32(f32v a, f32v b) { return X86(max_ps)(a, b); }
PRIMITIVE i32v round_i32(f32v a) { return (i32v)X86(cvtps_epi32)(a); }
#else
#define BINARY(type, name, x86, arm) PRIMITIVE type name(type a, type b) { return arm(a, b); }
PRIMITIVE f32v sqrt_f32(f32v a) { return vsqrtq_f32(a); }
PRIMITIVE f32v min_f32(f32v a, f32v b) { return vminq_f32(a, b); }
PRIMITIVE f32v max_f32(f32v a, f32v b) { return vmaxq_f32(a, b); }
PRIMITIVE i32v round_i32(f32v a) { return vcvtnq_s32_f32(a); }
#endif
BINARY(u8v, zip_low, unpacklo_epi8, vzip1q_u8)
BINARY(u8v, zip_high, unpackhi_epi8, vzip2q_u8)
BINARY(u8v, min_u8, min_epu8, vminq_u8)
BINARY(u8v, max_u8, max_epu8, vmaxq_u8)
BINARY(i16v, min_i16, min_epi16, vminq_s16)
BINARY(i16v, max_i16, max_epi16, vmaxq_s16)
PRIMITIVE i16v abs_i16(i16v a) { return max_i16(a, -a); }
PRIMITIVE f32v abs_f32(f32v a) { return (f32v)((i32v)a & 0x7FFFFFFF); }

/* a * b + c, fused where the CPU can. */
#if defined(__FMA__)
PRIMITIVE f32v fma_f32(f32v a, f32v b, f32v c) { return X86(fmadd_ps)(a, b, c); }
#elif defined(X86)
PRIMITIVE f32v fma_f32(f32v a, f32v b, f32v c) { return a * b + c; }
#else
PRIMITIVE f32v fma_f32(f32v a, f32v b, f32v c) { return vfmaq_f32(c, a, b); }
#endif

/* One multiplication. GCC for x86 would turn a constant factor into a longer run of shifts. */
PRIMITIVE u16v times(u16v a, uint16_t factor) {
    u16v hidden = splat_u16(factor);
#ifdef X86
    __asm__("" : "+v"(hidden));
#endif
    return a * hidden;
}

/* dot_shorts adds the products of neighbouring lanes, and add_*_pairs the lanes themselves, into
 * lanes twice as wide. look_up gives byte `index` (0..7) of `table`, counted from its low end. */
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
PRIMITIVE u16v add_byte_pairs(u8v a) { return (u16v)X86(maddubs_epi16)((native)a, X86(set1_epi8)(1)); }
PRIMITIVE u8v look_up(uint64_t table, u8v index) {
    return (u8v)X86(shuffle_epi8)((native)((long long)table - (native){0}), (native)index);
}
#elif defined(X86)
PRIMITIVE u16v add_byte_pairs(u8v a) { return ((u16v)a & 255) + ((u16v)a >> 8); }
PRIMITIVE u8v look_up(uint64_t table, u8v index) {
    u8v found = {0};
    for (uint8_t i = 0; i < 8; i++) found |= (u8v)(index == i) & (uint8_t)(table >> 8 * i);
    return found;
}
#else
PRIMITIVE u16v add_byte_pairs(u8v a) { return vpaddlq_u8(a); }
PRIMITIVE u8v look_up(uint64_t table, u8v index) { return vqtbl1q_u8((u8v)vdupq_n_u64(table), index); }
#endif

/* dot_bytes adds to each lane the sum of four products of `small` (0..127) and `s` (int8). */
PRIMITIVE i32v dot_bytes(i32v sum, u8v small, u8v s) {
#if defined(AVX512)
    /* Through the intrinsic, GCC copies the sum to another register and back at every step. */
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(small), "v"(s));
    return sum;
#elif defined(__AVX2__)
    return sum + add_short_pairs((i16v)_mm256_maddubs_epi16((native)small, (native)s));
#elif defined(X86)
    return sum + dot_shorts((i16v)((u16v)small & 255), (i16v)((u16v)s << 8) >> 8)
               + dot_shorts((i16v)((u16v)small >> 8), (i16v)s >> 8);
#elif defined(__ARM_FEATURE_DOTPROD)
    return vdotq_s32(sum, (int8x16_t)small, (int8x16_t)s);
#else
    int8x16_t a = (int8x16_t)small, b = (int8x16_t)s;
    return vpadalq_s16(sum, vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b)));
#endif
}

/* dot_narrow is dot_bytes in the CPU's quickest form, which widen_dot turns into 32-bit sums. That
 * form may keep the sum over bytes 0, 1 and the sum over bytes 2, 3 apart, each modulo 2^16.
 * narrow_of codes two such sums in 32 bits, and splat_narrow starts every lane from them. */
#if !defined(X86) && !defined(__ARM_FEATURE_DOTPROD)
typedef struct { i16v low, high; } narrowv;
PRIMITIVE narrowv dot_narrow(narrowv sum, u8v small, u8v s) {
    int8x16_t a = (int8x16_t)small, b = (int8x16_t)s;
    return (narrowv){vmlal_s8(sum.low, vget_low_s8(a), vget_low_s8(b)), vmlal_high_s8(sum.high, a, b)};
}
PRIMITIVE i32v widen_dot(narrowv sum) { return vpaddlq_s16(vpaddq_s16(sum.low, sum.high)); }
PRIMITIVE int32_t narrow_of(int a, int b) { return (uint16_t)a | (uint32_t)b << 16; }
PRIMITIVE narrowv splat_narrow(int32_t x) {
    i16v apart = vzip1q_s16((i16v)splat_i32(x), splat_i16(0));
    return (narrowv){apart, apart};
}
#else
#if defined(__AVX2__) && !defined(AVX512)
typedef u16v narrowv;
PRIMITIVE narrowv dot_narrow(narrowv sum, u8v small, u8v s) {
    return sum + (u16v)_mm256_maddubs_epi16((native)small, (native)s);
}
PRIMITIVE i32v widen_dot(narrowv sum) { return add_short_pairs((i16v)sum); }
PRIMITIVE int32_t narrow_of(int a, int b) { return (uint16_t)a | (uint32_t)b << 16; }
#else
typedef i32v narrowv;
PRIMITIVE narrowv dot_narrow(narrowv sum, u8v small, u8v s) { return dot_bytes(sum, small, s); }
PRIMITIVE i32v widen_dot(narrowv sum) { return sum; }
PRIMITIVE int32_t narrow_of(int a, int b) { return a + b; }
#endif
PRIMITIVE narrowv splat_narrow(int32_t x) { return (narrowv)splat_i32(x); }
#endif

/* greater_bits has bit i set where a[i] > b[i]. store_places writes `first` plus the place of each
 * of LANES bits that is set, and returns how many; it may write a whole vector. */
#ifdef AVX512
PRIMITIVE int greater_bits(f32v a, f32v b) { return _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ); }
PRIMITIVE int store_places(int32_t *out, unsigned bits, int32_t first) {
    i32v places = (i32v){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} + first;
    store_i32(out, (i32v)_mm512_mask_compress_epi32((native)places, bits, (native)places));
    return __builtin_popcount(bits);
}
#else
#ifdef X86
PRIMITIVE int greater_bits(f32v a, f32v b) { return X86(movemask_ps)((f32v)(a > b)); }
#else
PRIMITIVE int greater_bits(f32v a, f32v b) { return vaddvq_s32((a > b) & (i32v){1, 2, 4, 8}); }
#endif
PRIMITIVE int store_places(int32_t *out, unsigned bits, int32_t first) {
    typedef int32_t four __attribute__((vector_size(16)));
    static const four places[16] = {{0}, {0}, {1}, {0, 1}, {2}, {0, 2}, {1, 2}, {0, 1, 2}, {3},
        {0, 3}, {1, 3}, {0, 1, 3}, {2, 3}, {0, 2, 3}, {1, 2, 3}, {0, 1, 2, 3}};
    int count = 0;
    for (int i = 0; i < LANES; i += 4, bits >>= 4) {
        four found = places[bits & 15] + (first + i);
        memcpy(out + count, &found, 16);
        count += 0x4332322132212110 >> 4 * (bits & 15) & 7;
    }
    return count;
}
#endif

/* widen_* load half a vector into lanes twice as wide. load_first reads n floats, 0 < n < LANES,
 * and zeroes the other lanes. store_16_bytes stores 16 lanes, each cut to 0..255. */
#if defined(AVX512)
PRIMITIVE i16v widen_u8(const uint8_t *p) { return (i16v)_mm512_cvtepu8_epi16(_mm256_loadu_si256((const void *)p)); }
PRIMITIVE i32v widen_i16(const int16_t *p) { return (i32v)_mm512_cvtepi16_epi32(_mm256_loadu_si256((const void *)p)); }
PRIMITIVE f32v load_first(const float *p, int n) { return _mm512_maskz_loadu_ps((1 << n) - 1, p); }
PRIMITIVE void store_16_bytes(uint8_t *p, const i32v *v) {
    _mm_storeu_si128((void *)p, _mm512_cvtusepi32_epi8(_mm512_max_epi32((native)v[0], (native){0})));
}
#elif defined(__AVX2__)
PRIMITIVE i16v widen_u8(const uint8_t *p) { return (i16v)_mm256_cvtepu8_epi16(_mm_loadu_si128((const void *)p)); }
PRIMITIVE i32v widen_i16(const int16_t *p) { return (i32v)_mm256_cvtepi16_epi32(_mm_loadu_si128((const void *)p)); }
PRIMITIVE f32v load_first(const float *p, int n) {
    return _mm256_maskload_ps(p, (native)((i32v){0, 1, 2, 3, 4, 5, 6, 7} < n));
}
PRIMITIVE void store_16_bytes(uint8_t *p, const i32v *v) {
    native shorts = _mm256_permute4x64_epi64(_mm256_packs_epi32((native)v[0], (native)v[1]), 0xd8);
    _mm_storeu_si128((void *)p, _mm_packus_epi16(_mm256_castsi256_si128(shorts), _mm256_extracti128_si256(shorts, 1)));
}
#else
PRIMITIVE f32v load_first(const float *p, int n) { return (f32v){p[0], n > 1 ? p[1] : 0, n > 2 ? p[2] : 0, 0}; }
#ifdef X86
PRIMITIVE i16v widen_u8(const uint8_t *p) { return (i16v)zip_low((u8v)_mm_loadl_epi64((const void *)p), splat_u8(0)); }
PRIMITIVE i32v widen_i16(const int16_t *p) {
    native half = _mm_loadl_epi64((const void *)p);
    return (i32v)_mm_unpacklo_epi16(half, half) >> 16;
}
PRIMITIVE void store_16_bytes(uint8_t *p, const i32v *v) {
    native low = _mm_packs_epi32((native)v[0], (native)v[1]), high = _mm_packs_epi32((native)v[2], (native)v[3]);
    store_u8(p, (u8v)_mm_packus_epi16(low, high));
}
#else
PRIMITIVE i16v widen_u8(const uint8_t *p) { return (i16v)vmovl_u8(vld1_u8(p)); }
PRIMITIVE i32v widen_i16(const int16_t *p) { return vmovl_s16(vld1_s16(p)); }
PRIMITIVE void store_16_bytes(uint8_t *p, const i32v *v) {
    i16v low = vqmovn_high_s32(vqmovn_s32(v[0]), v[1]), high = vqmovn_high_s32(vqmovn_s32(v[2]), v[3]);
    store_u8(p, vqmovun_high_s16(vqmovun_s16(low), high));
}
#endif
#endif

/* The even bytes of two vectors' worth. */
PRIMITIVE u8v load_even(const uint8_t *p) {
#ifdef X86
    native packed = X86(packus_epi16)((native)(load_u16(p) & 255), (native)(load_u16(p + VECTOR_BYTES) & 255));
#if defined(AVX512)
    packed = _mm512_permutexvar_epi64((native){0, 2, 4, 6, 1, 3, 5, 7}, packed);
#elif defined(__AVX2__)
    packed = _mm256_permute4x64_epi64(packed, 0xd8);
#endif
    return (u8v)packed;
#else
    return vuzp1q_u8(load_u8(p), load_u8(p + 16));
#endif
}

/* As widen_u8 and load_i16, but skipping 16 items after each 16. */
#ifdef AVX512
PRIMITIVE i16v widen_runs(const uint8_t *p) {
    return (i16v)_mm512_cvtepu8_epi16(_mm256_loadu2_m128i((const void *)(p + 32), (const void *)p));
}
PRIMITIVE i16v load_runs(const int16_t *p) {
    return (i16v)_mm512_inserti64x4((native)load_i16(p), _mm256_loadu_si256((const void *)(p + 32)), 1);
}
#else
PRIMITIVE i16v widen_runs(const uint8_t *p) { return widen_u8(p); }
PRIMITIVE i16v load_runs(const int16_t *p) { return load_i16(p); }
#endif

/* load_split and store_split take each 16 bytes `gap` bytes after the last.
 * store_zipped stores two vectors, taking their lanes in turn. */
#if defined(AVX512)
PRIMITIVE u8v load_split(const uint8_t *p, ptrdiff_t gap) {
    native v = _mm512_broadcast_i32x4(_mm_loadu_si128((const void *)p));
    for (int i = 1; i < 4; i++) v = _mm512_mask_broadcast_i32x4(v, 15 << 4 * i, _mm_loadu_si128((const void *)(p + i * gap)));
    return (u8v)v;
}
PRIMITIVE void store_split(uint8_t *p, ptrdiff_t gap, u8v v) {
    _mm_storeu_si128((void *)p, _mm512_castsi512_si128((native)v));
    _mm_storeu_si128((void *)(p + gap), _mm512_extracti32x4_epi32((native)v, 1));
    _mm_storeu_si128((void *)(p + 2 * gap), _mm512_extracti32x4_epi32((native)v, 2));
    _mm_storeu_si128((void *)(p + 3 * gap), _mm512_extracti32x4_epi32((native)v, 3));
}
PRIMITIVE void store_zipped(void *p, i32v a, i32v b) {
    i32v low = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
    store_i32(p, (i32v)_mm512_permutex2var_epi32((native)a, (native)low, (native)b));
    store_i32((char *)p + 64, (i32v)_mm512_permutex2var_epi32((native)a, (native)(low + 8), (native)b));
}
#else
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
PRIMITIVE void store_zipped(void *p, i32v a, i32v b) {
#ifdef X86
    store_split(p, 32, (u8v)X86(unpacklo_epi32)((native)a, (native)b));
    store_split((uint8_t *)p + 16, 32, (u8v)X86(unpackhi_epi32)((native)a, (native)b));
#else
    vst2q_s32(p, ((int32x4x2_t){{a, b}}));
#endif
}
#endif

/* Stores each of four vectors' sum of lanes, always added in the same order. */
PRIMITIVE void store_sums(float *out, f32v a, f32v b, f32v c, f32v d) {
#ifdef X86
    f32v ab = X86(unpacklo_ps)(a, b) + X86(unpackhi_ps)(a, b);
    f32v cd = X86(unpacklo_ps)(c, d) + X86(unpackhi_ps)(c, d);
    f32v all = X86(shuffle_ps)(ab, cd, 0x44) + X86(shuffle_ps)(ab, cd, 0xee);
#if defined(AVX512)
    __m256 half = _mm512_castps512_ps256(all) + _mm512_extractf32x8_ps(all, 1);
    _mm_storeu_ps(out, _mm256_castps256_ps128(half) + _mm256_extractf128_ps(half, 1));
#elif defined(__AVX2__)
    _mm_storeu_ps(out, _mm256_castps256_ps128(all) + _mm256_extractf128_ps(all, 1));
#else
    store_f32(out, all);
#endif
#else
    store_f32(out, vpaddq_f32(vpaddq_f32(a, b), vpaddq_f32(c, d)));
#endif
}

#endif
