// Large runs of bytes, such as weights, that are too big to copy. A program, its compilations and its machine code all
// refer to one blob, which ends with the last reference. Its maker fills it, and nobody writes it afterwards.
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

// One reference, which ends with an arena or sooner.
typedef struct {
  Blob *blob; // Null once it has ended.
} BlobHold;

// Zeroed bytes. Of megabytes, only the pages that are written take memory.
BlobHold *blob_create(Arena *arena, size_t size);
// Addresses for blobs that are read one after another, so that they share huge pages. What is left ends with the arena.
typedef struct BlobRow BlobRow;
// The room that a blob takes there.
size_t blob_row_bytes(size_t size);
BlobRow *blob_row_create(Arena *arena, size_t bytes);
BlobHold *blob_create_in(Arena *arena, BlobRow *row, size_t size);
BlobHold *blob_hold(Arena *arena, Blob *blob);
void blob_release(BlobHold *hold);
// Gives the memory of the first `size` bytes back, for a reader that has passed them and is their only one.
void blob_discard(Blob *blob, size_t size);
// A quick hash of the bytes, which tells blobs apart unless someone means to deceive it.
uint64_t blob_fingerprint(Blob *blob);
