// Allocates and counts references to blobs. A large blob has pages of its own, since `free` may keep what it is given,
// and weights are freed to make room.
#include "sair/support/blob.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { OWN_PAGES_BYTES = 64 << 10, HUGE_PAGE_BYTES = 2 << 20 };

static char *bytes_allocate(size_t size) {
  if (size < OWN_PAGES_BYTES) {
    char *bytes = aligned_alloc(BLOB_ALIGNMENT, (size / BLOB_ALIGNMENT + 1) * BLOB_ALIGNMENT);
    return bytes ? memset(bytes, 0, size) : NULL;
  }
  int at_once = size < HUGE_PAGE_BYTES ? MAP_POPULATE : 0; // That is quicker than a fault on each small page.
  char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | at_once, -1, 0);
  if (bytes == MAP_FAILED) return NULL;
  if (size >= HUGE_PAGE_BYTES) madvise(bytes, size, MADV_HUGEPAGE);
  return bytes;
}

void blob_release(BlobRef *hold) {
  Blob *blob = hold->blob;
  hold->blob = NULL;
  if (!blob || --blob->references) return;
  if (blob->size < OWN_PAGES_BYTES)
    free(blob->bytes);
  else
    munmap(blob->bytes, blob->size);
  free(blob);
}

static void release(void *hold) { blob_release(hold); }

static BlobRef *hold_nothing(Arena *arena) {
  BlobRef *hold = ARENA_NEW(arena, BlobRef, 1);
  arena_on_destroy(arena, release, hold);
  return hold;
}

BlobRef *blob_retain(Arena *arena, Blob *blob) {
  BlobRef *hold = hold_nothing(arena);
  blob->references++;
  hold->blob = blob;
  return hold;
}

struct BlobPool {
  char *next;
  size_t left;
};

size_t blob_pool_bytes(size_t size) {
  size_t page = (size_t)getpagesize();
  return size < OWN_PAGES_BYTES ? 0 : (size + page - 1) / page * page;
}

static void release_row(void *data) {
  const BlobPool *row = data;
  if (row->left) munmap(row->next, row->left);
}

BlobPool *blob_pool_create(Arena *arena, size_t bytes) {
  BlobPool *row = ARENA_NEW(arena, BlobPool, 1);
  arena_on_destroy(arena, release_row, row);
  if (bytes && !(row->next = bytes_allocate(bytes))) arena_escape(arena, ESCAPE_OUT_OF_MEMORY);
  row->left = bytes;
  return row;
}

static char *bytes_take(BlobPool *row, size_t size) {
  size_t room = blob_pool_bytes(size);
  if (!room || room > row->left) return bytes_allocate(size);
  row->left -= room;
  return (row->next += room) - room;
}

BlobRef *blob_create(Arena *arena, size_t size) { return blob_create_in(arena, &(BlobPool){0}, size); }

BlobRef *blob_create_in(Arena *arena, BlobPool *row, size_t size) {
  BlobRef *hold = hold_nothing(arena);
  Blob *blob = malloc(sizeof *blob);
  char *bytes = blob ? bytes_take(row, size) : NULL;
  if (!bytes) {
    free(blob);
    arena_escape(arena, ESCAPE_OUT_OF_MEMORY);
  }
  *blob = (Blob){bytes, size, .references = 1};
  hold->blob = blob;
  return hold;
}

void blob_discard(Blob *blob, size_t size) {
  if (blob->size >= OWN_PAGES_BYTES) madvise(blob->bytes, size - size % (size_t)getpagesize(), MADV_DONTNEED);
}

// Without the upper half of the product, a changed sign would flip just two bits, which two more signs could undo.
static uint64_t mix(uint64_t hash, uint64_t word) {
  __uint128_t product = (__uint128_t)(hash ^ word) * 0x9E3779B97F4A7C15U;
  return (uint64_t)product ^ (uint64_t)(product >> 64);
}

// Several chains of multiplications run side by side, so that this is as fast as memory.
uint64_t blob_fingerprint(Blob *blob) {
  enum { CHAINS = 8 };
  if (blob->fingerprint) return blob->fingerprint;
  uint64_t chains[CHAINS] = {0}, words[CHAINS], hash = blob->size;
  size_t at = 0;
  for (; at + sizeof words <= blob->size; at += sizeof words) {
    memcpy(words, blob->bytes + at, sizeof words);
#pragma GCC unroll 8
    for (int i = 0; i < CHAINS; i++) chains[i] = mix(chains[i], words[i]);
  }
  for (; at < blob->size; at++) hash = mix(hash, (unsigned char)blob->bytes[at]);
  for (int i = 0; i < CHAINS; i++) hash = mix(hash, chains[i]);
  return blob->fingerprint = hash ? hash : 1;
}
