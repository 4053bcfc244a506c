// Asks the processor what it can do, before any code runs that would die of an unknown instruction.
#include "embedded/embedded.h"

#include <stdio.h>

#ifdef __x86_64__
#include <cpuid.h>

static uint32_t ask_processor(void) {
  enum { C1, B7, C7, D7, A7_1, C_EXTENDED, WORD_COUNT };
  enum { AVX_STATE = 0x06, AVX512_STATE = 0xE6 }; // The registers that the operating system must save.
  unsigned words[WORD_COUNT] = {0}, unused, subleaves = 0, saved = 0;
  __get_cpuid(1, &unused, &unused, &words[C1], &unused);
  __get_cpuid_count(7, 0, &subleaves, &words[B7], &words[C7], &words[D7]);
  if (subleaves) __get_cpuid_count(7, 1, &words[A7_1], &unused, &unused, &unused);
  __get_cpuid(0x80000001, &unused, &unused, &words[C_EXTENDED], &unused);
  if (words[C1] & bit_OSXSAVE) __asm__ volatile("xgetbv" : "=a"(saved), "=d"(unused) : "c"(0));
#define AS_TEST(name, spelling, word, bit) | (words[word] >> bit & 1) << FEATURE_##name
  uint32_t features = 0 X86_FEATURES(AS_TEST);
  if ((saved & AVX_STATE) != AVX_STATE) features &= ~HAS_AVX;
  if ((saved & AVX512_STATE) != AVX512_STATE) features &= ~HAS_AVX512F;
  return features;
}
#else
#include <sys/auxv.h>

static uint32_t ask_processor(void) {
#define AS_TEST(name, spelling, word, bits) | ((getauxval(word) & (bits)) == (bits)) << FEATURE_##name
  return 0 ARM_FEATURES(AS_TEST);
}
#endif

const char *feature_name(int number) {
#define AS_SPELLING(name, spelling, ...) spelling,
  static const char names[][16] = {X86_FEATURES(AS_SPELLING) ARM_FEATURES(AS_SPELLING)};
  return names[number];
}

// The answer is kept, since asking is slow in a virtual machine. The extra bit tells it from no answer.
uint32_t processor_features(void) {
  static _Atomic uint32_t known;
  if (!known) known = ask_processor() | 1U << FEATURE_COUNT;
  return known;
}

int processor_choose(FaultRecord *fault, int64_t place, const uint32_t *needs, int count) {
  uint32_t lacking = ~processor_features();
  for (int i = 0; i < count; i++)
    if (!(needs[i] & lacking)) return i;
  fault_locate(fault, place);
  int size = snprintf(fault->message, sizeof fault->message, "this processor lacks features that the code needs:");
  for (int number = 0; number < FEATURE_COUNT; number++)
    if ((needs[count - 1] & lacking) >> number & 1)
      size += snprintf(fault->message + size, sizeof fault->message - size, " %s", feature_name(number));
  return -1;
}
