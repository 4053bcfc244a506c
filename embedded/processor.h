// The optional instructions that compiled code may use. LLVM is allowed no others, so these are all that need a check.
#pragma once

#include <stdint.h>

// As LLVM names them. Those of x86 stand with their bit in the words that `cpuid` gives.
#define X86_FEATURES(X)                         \
  X(SSE3, "sse3", C1, 0)                        \
  X(SSSE3, "ssse3", C1, 9)                      \
  X(SSE4_1, "sse4.1", C1, 19)                   \
  X(SSE4_2, "sse4.2", C1, 20)                   \
  X(POPCNT, "popcnt", C1, 23)                   \
  X(AVX, "avx", C1, 28)                         \
  X(F16C, "f16c", C1, 29)                       \
  X(FMA, "fma", C1, 12)                         \
  X(AVX2, "avx2", B7, 5)                        \
  X(BMI, "bmi", B7, 3)                          \
  X(BMI2, "bmi2", B7, 8)                        \
  X(MOVBE, "movbe", C1, 22)                     \
  X(AVXVNNI, "avxvnni", A7_1, 4)                \
  X(LZCNT, "lzcnt", C_EXTENDED, 5)              \
  X(AVX512F, "avx512f", B7, 16)                 \
  X(AVX512DQ, "avx512dq", B7, 17)               \
  X(AVX512CD, "avx512cd", B7, 28)               \
  X(AVX512BW, "avx512bw", B7, 30)               \
  X(AVX512VL, "avx512vl", B7, 31)               \
  X(AVX512VNNI, "avx512vnni", C7, 11)           \
  X(AVX512VBMI, "avx512vbmi", C7, 1)            \
  X(AVX512VBMI2, "avx512vbmi2", C7, 6)          \
  X(AVX512BITALG, "avx512bitalg", C7, 12)       \
  X(AVX512VPOPCNTDQ, "avx512vpopcntdq", C7, 14) \
  X(AVX512BF16, "avx512bf16", A7_1, 5)          \
  X(AVX512FP16, "avx512fp16", D7, 23)
#define ARM_FEATURES(X) \
  X(FULLFP16, "fullfp16", AT_HWCAP, HWCAP_FPHP | HWCAP_ASIMDHP) \
  X(DOTPROD, "dotprod", AT_HWCAP, HWCAP_ASIMDDP) \
  X(I8MM, "i8mm", AT_HWCAP2, HWCAP2_I8MM)

#define AS_FEATURE_NUMBER(name, ...) FEATURE_##name,
#define AS_FEATURE_BIT(name, ...) HAS_##name = 1 << FEATURE_##name,
enum { X86_FEATURES(AS_FEATURE_NUMBER) ARM_FEATURES(AS_FEATURE_NUMBER) FEATURE_COUNT };
enum { X86_FEATURES(AS_FEATURE_BIT) ARM_FEATURES(AS_FEATURE_BIT) };

const char *feature_name(int number);
// Those that this processor has, and that its operating system supports.
uint32_t processor_features(void);
