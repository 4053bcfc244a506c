// A cryptographic hash of all that decides some code, so that no program can pass for another.
#pragma once

#include <stdbool.h>

#include <llvm-c/blake3.h>

typedef struct {
  uint8_t bytes[LLVM_BLAKE3_OUT_LEN];
} Digest;

typedef llvm_blake3_hasher Hasher;

Hasher hasher_make(void);
// With their number, so that two lists of parts differ however their bytes line up.
void hasher_add(Hasher *hasher, const void *bytes, size_t size);
#define HASHER_ADD(hasher, value) hasher_add(hasher, &(value), sizeof(value))
Digest hasher_finish(Hasher *hasher);

bool digests_equal(const Digest *a, const Digest *b);
