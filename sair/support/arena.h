// Region allocation. Memory comes zeroed, is never null, and is freed all at once.
// Arenas form a tree, so that one jump out of a failed allocation leaks no pass's scratch space.
#pragma once

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct Arena Arena;

// A root arena, or null if there is no memory for it.
Arena *arena_create(void);
// Scratch space that ends with `arena_destroy`, or with its parent.
Arena *arena_child(Arena *parent);
// Lets a child outlive its parent. Nothing more may be allocated from it.
void arena_detach(Arena *arena);
void arena_destroy(Arena *arena);
// Calls `release(data)` when `arena` ends, latest first, so that an outside resource outlives no jump. `data` may
// lie in the arena. Register before acquiring, since this allocates.
void arena_on_destroy(Arena *arena, void (*release)(void *), void *data);

// What `setjmp` returns after a jump.
enum { ESCAPE_OUT_OF_MEMORY = 1, ESCAPE_CANCELLED };
// Where the whole tree of `arena` jumps when memory runs out. Every public entry point sets this first.
void arena_set_escape(Arena *arena, jmp_buf *escape);
// Like `arena_set_escape`, but the tree also jumps there if the caller cancels. Any code that allocates is ready for
// the jump already.
void arena_set_cancellable_escape(Arena *arena, jmp_buf *escape);
// Counts a small step of work, and now and then polls for cancelling. Each allocation counts as a step.
void arena_step(Arena *arena);
_Noreturn void arena_escape(const Arena *arena, int reason);

__attribute__((returns_nonnull)) void *arena_alloc(Arena *arena, size_t count, size_t size, size_t alignment);
__attribute__((returns_nonnull)) void *arena_copy(Arena *arena, const void *items, size_t count, size_t size);
__attribute__((returns_nonnull, format(printf, 2, 3))) char *arena_printf(Arena *arena, const char *format, ...);

#define ARENA_NEW(arena, Type, count) ((Type *)arena_alloc(arena, count, sizeof(Type), _Alignof(Type)))
#define ARENA_COPY(arena, Type, items, count) ((Type *)arena_copy(arena, items, count, sizeof(Type)))
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
