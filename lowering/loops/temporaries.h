// The memory that the emitted code allocates: the plan's buffers, and the partial results of split reductions.
#pragma once

#include "lowering/loops/sweep.h"

typedef struct {
  int64_t size;  // DYNAMIC if it is measured at run time.
  int64_t limit; // Of the measured size, or DYNAMIC.
  Span span;
  Sweep sweep; // Visits each range that `span` can be.
  Value *value;
} Extent;

struct Temporary {
  const char *name; // For a profile. May be null.
  const Type *element;
  VEC(Extent) extents;
  Loop *scope;
  const Node *first, *last; // It lives from the statement that holds the one to that which holds the other.
  int known_depth;          // Its sizes can be measured only inside this many loops.
  int stack_depth;          // On the stack, it goes inside this many.
  Loop *lane_loop;          // A last dimension has an element for each lane of this loop. May be null.
  bool is_on_stack;
  Value *memref;
};

Temporary *temporary_create(Emitter *e, const Type *element, Loop *scope, const Node *first, const Node *last);
// A dimension with room for each position of one level of `nest`.
void temporary_add_level(Emitter *e, Temporary *array, const Sweep *nest, int depth);
void temporary_add_size(Emitter *e, Temporary *array, int64_t size);
// Null for an external buffer.
Temporary *temporary_of_buffer(Emitter *e, const Buffer *buffer);
// Puts the array on the agendas, once the marks are settled.
void temporary_place(Emitter *e, Temporary *array);

void temporary_measure(Emitter *e, Temporary *array);
void temporary_allocate(Emitter *e, Temporary *array);
void temporary_free(Emitter *e, const Temporary *array);
