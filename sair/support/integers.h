// Small arithmetic on sizes.
#pragma once

#include <stdbool.h>
#include <stdint.h>

static inline int64_t min_int(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t max_int(int64_t a, int64_t b) { return a > b ? a : b; }
// For a positive `b`.
static inline int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0); }
static inline int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b > 0); }
static inline int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }
static inline bool is_power_of_two(int64_t a) { return a > 0 && !(a & (a - 1)); }
static inline int64_t greatest_common_divisor(int64_t a, int64_t b) {
  return b ? greatest_common_divisor(b, a % b) : a;
}

// The low `bits` bits of `value`, read as signed and as unsigned.
static inline int64_t sign_extend(uint64_t value, int bits) { return (int64_t)(value << (64 - bits)) >> (64 - bits); }
static inline uint64_t zero_extend(uint64_t value, int bits) { return value << (64 - bits) >> (64 - bits); }
