#include "runtime/digest.h"

#include <string.h>

Hasher hasher_make(void) {
  Hasher hasher;
  llvm_blake3_hasher_init(&hasher);
  return hasher;
}

void hasher_add(Hasher *hasher, const void *bytes, size_t size) {
  llvm_blake3_hasher_update(hasher, &size, sizeof size);
  llvm_blake3_hasher_update(hasher, bytes, size);
}

Digest hasher_finish(Hasher *hasher) {
  Digest digest;
  llvm_blake3_hasher_finalize(hasher, digest.bytes, sizeof digest.bytes);
  return digest;
}

bool digests_equal(const Digest *a, const Digest *b) { return !memcmp(a->bytes, b->bytes, sizeof a->bytes); }
