// A blob is a run of bytes, such as weights, that is too big to copy. A program, its compilations and its machine code
// all refer to one blob, which is freed with the last reference. Its maker fills it, and nobody writes it afterwards.
#pragma once

#include "sair/support/arena.h"

#include <stdatomic.h>

enum { BLOB_ALIGNMENT = 64 };

typedef struct {
  char *bytes;
  size_t size;
  atomic_int references;
  _Atomic uint64_t fingerprint; // 0 until it is asked for.
} Blob;

// A counted reference, which is released when its arena ends, or sooner by `blob_release`.
typedef struct {
  Blob *blob; // Null once it is released.
} BlobRef;

// A new blob of zeros. If it is megabytes long, only the pages that are written take memory.
BlobRef *blob_create(Arena *arena, size_t size);
// One mapping from which blobs that are read one after another are cut, so that they share huge pages. The unused rest
// is unmapped when the arena ends.
typedef struct BlobPool BlobPool;
// The room that a blob of this size takes in such a mapping.
size_t blob_pool_bytes(size_t size);
BlobPool *blob_pool_create(Arena *arena, size_t bytes);
BlobRef *blob_create_in(Arena *arena, BlobPool *row, size_t size);
BlobRef *blob_retain(Arena *arena, Blob *blob);
void blob_release(BlobRef *hold);
// Returns the pages of the first `size` bytes to the system. The caller must be the only reader, and have passed them.
void blob_discard(Blob *blob, size_t size);
// A quick hash of the bytes, which tells blobs apart unless someone means to deceive it.
uint64_t blob_fingerprint(Blob *blob);
