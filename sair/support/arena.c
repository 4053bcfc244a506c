// An arena hands out memory by bumping a pointer through chunks that double in size. Under AddressSanitizer the gaps
// between allocations are poisoned.
#include "sair/support/arena.h"

#include "sair/support/host.h"

#include <assert.h>
#include <sanitizer/asan_interface.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { FIRST_CHUNK_BYTES = 4096, LARGEST_CHUNK_BYTES = 1 << 20, RED_ZONE_BYTES = 16, STEPS_PER_POLL = 128 };
// Larger chunks have pages of their own, since `free` may keep what it is given for the life of the process.
enum { MAPPED_CHUNK_BYTES = 256 << 10 };

#ifdef __SANITIZE_ADDRESS__
static const size_t gap = RED_ZONE_BYTES, least_mapped = SIZE_MAX;
#else
static const size_t gap = 0, least_mapped = MAPPED_CHUNK_BYTES;
#endif

typedef struct Chunk {
  struct Chunk *previous;
  size_t size; // With this header.
  _Alignas(max_align_t) char bytes[];
} Chunk;

typedef struct Cleanup {
  void (*release)(void *);
  void *data;
  struct Cleanup *previous;
} Cleanup;

struct Arena {
  Cleanup *cleanups;
  Chunk *chunks;
  char *next, *end;
  size_t chunk_bytes;
  Arena *root, *first_child, *sibling, **link;
  jmp_buf *escape;
  bool is_cancellable;
  unsigned steps;
};

_Noreturn void arena_escape(const Arena *arena, int reason) {
  assert(arena->root->escape && "out of memory outside a public entry point");
  longjmp(*arena->root->escape, reason);
}

Arena *arena_create(void) {
  Arena *arena = calloc(1, sizeof *arena);
  if (arena) *arena = (Arena){.chunk_bytes = FIRST_CHUNK_BYTES, .root = arena};
  return arena;
}

Arena *arena_child(Arena *parent) {
  Arena *child = arena_create();
  if (!child) arena_escape(parent, ESCAPE_OUT_OF_MEMORY);
  child->root = parent->root;
  child->sibling = parent->first_child;
  child->link = &parent->first_child;
  if (child->sibling) child->sibling->link = &child->sibling;
  parent->first_child = child;
  return child;
}

static void free_tree(Arena *arena) {
  for (Arena *child = arena->first_child, *sibling; child; child = sibling) {
    sibling = child->sibling;
    free_tree(child);
  }
  for (Cleanup *cleanup = arena->cleanups; cleanup; cleanup = cleanup->previous) cleanup->release(cleanup->data);
  for (Chunk *chunk = arena->chunks, *previous; chunk; chunk = previous) {
    previous = chunk->previous;
    if (chunk->size < least_mapped)
      free(chunk);
    else
      munmap(chunk, chunk->size);
  }
  free(arena);
}

void arena_detach(Arena *arena) {
  if (arena->link) *arena->link = arena->sibling;
  if (arena->sibling) arena->sibling->link = arena->link;
  arena->link = NULL;
  arena->sibling = NULL;
}

void arena_destroy(Arena *arena) {
  if (!arena) return;
  arena_detach(arena);
  free_tree(arena);
}

void arena_on_destroy(Arena *arena, void (*release)(void *), void *data) {
  Cleanup cleanup = {release, data, arena->cleanups};
  arena->cleanups = ARENA_COPY(arena, Cleanup, &cleanup, 1);
}

void arena_set_escape(Arena *arena, jmp_buf *escape) {
  arena->root->escape = escape;
  arena->root->is_cancellable = false;
}

void arena_set_cancellable_escape(Arena *arena, jmp_buf *escape) {
  arena->root->escape = escape;
  arena->root->is_cancellable = true;
}

void arena_step(Arena *arena) {
  Arena *root = arena->root;
  if (root->is_cancellable && ++root->steps % STEPS_PER_POLL == 0 && cancel_is_requested())
    arena_escape(arena, ESCAPE_CANCELLED);
}

static void add_chunk(Arena *arena, size_t least_bytes) {
  size_t bytes = least_bytes > arena->chunk_bytes ? least_bytes : arena->chunk_bytes;
  size_t size = sizeof(Chunk) + bytes;
  Chunk *chunk = size < least_mapped ? calloc(1, size)
                                     : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (!chunk || chunk == MAP_FAILED) arena_escape(arena, ESCAPE_OUT_OF_MEMORY);
  chunk->size = size;
  ASAN_POISON_MEMORY_REGION(chunk->bytes, bytes);
  chunk->previous = arena->chunks;
  arena->chunks = chunk;
  arena->next = chunk->bytes;
  arena->end = chunk->bytes + bytes;
  if (arena->chunk_bytes < LARGEST_CHUNK_BYTES) arena->chunk_bytes *= 2;
}

void *arena_alloc(Arena *arena, size_t count, size_t size, size_t alignment) {
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2) arena_escape(arena, ESCAPE_OUT_OF_MEMORY);
  arena_step(arena);
  size_t room = bytes + gap + alignment;
  if (!arena->next || room > (size_t)(arena->end - arena->next)) add_chunk(arena, room);
  char *start = arena->next + (-(uintptr_t)arena->next & (alignment - 1));
  arena->next = start + bytes + gap;
  ASAN_UNPOISON_MEMORY_REGION(start, bytes);
  return start;
}

void *arena_copy(Arena *arena, const void *items, size_t count, size_t size) {
  void *copy = arena_alloc(arena, count, size, _Alignof(max_align_t));
  return count && size ? memcpy(copy, items, count * size) : copy;
}

char *arena_printf(Arena *arena, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
  va_end(arguments);
  char *text = ARENA_NEW(arena, char, size);
  va_start(arguments, format);
  vsnprintf(text, size, format, arguments);
  va_end(arguments);
  return text;
}
