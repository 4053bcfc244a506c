// What programs.c, which builds Sair ops, shares with scalars.c and operations.c, which build their bodies.
#pragma once

#include "frontend/notation/operations.h"

// Where scalar ops go: into the body of a Sair op, or, if `body` is null, straight into the function.
typedef struct {
  Builder b;
  struct Body *body;
} Emitter;

Value *direct_term(Emitter *e, const Term *term);
// A term that uses no index and reads no data.
Value *emit_invariant(Builder *b, const Term *term);
// A bound of an array's dimension, where its earlier subscripts have these values.
Value *emit_bound_at(Emitter *e, const Array *array, const Term *bound, Value *const *subscripts);
// Whether the indices have any point, given the coordinates of all others that they need.
Value *emit_has_point(Emitter *e, Indices indices);
// Checks and stores the element that `access` selects.
void direct_store(Emitter *e, const Term *access, Value *value);
// The least lower bound, or the greatest upper bound, that an index has at any point of those that it needs.
Value *direct_outermost_bound(Builder *b, const Index *index, bool is_upper);

// Each of these makes something an input of the body's op, and returns its argument.
Value *body_capture(struct Body *body, Value *outer);
Value *body_read(struct Body *body, const Term *access);
Value *body_reduce(struct Body *body, const Term *reduction);
