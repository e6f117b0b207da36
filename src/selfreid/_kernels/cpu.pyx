"""Which CPU levels this machine runs. Built for the baseline only."""

cdef extern from *:
    """
    #if defined(__x86_64__)
    #define HAS __builtin_cpu_supports
    #define V3 (HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2"))
    #define AVX512 (V3 && HAS("avx512bw") && HAS("avx512cd") && HAS("avx512dq") \\
        && HAS("avx512vl") && HAS("avx512vbmi") && HAS("avx512vnni"))
    #else
    #define V3 0
    #define AVX512 0
    #endif
    #if defined(__aarch64__) && defined(__linux__)
    #include <sys/auxv.h>
    #define DOTPROD ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0)
    #else
    #define DOTPROD 0
    #endif
    """
    bint V3, AVX512, DOTPROD


def levels():
    """The names of the levels that run here, slowest first."""
    runs = {"baseline": True, "v3": V3, "avx512": AVX512, "dotprod": DOTPROD}
    return tuple([name for name in runs if runs[name]])
