// What programs.c, which builds Sair ops, shares with scalars.c and operations.c, which build their bodies.
#pragma once

#include "frontend/notation/tree.h"

// Where scalar ops go: into the body of a Sair op, or, if `body` is null, straight into the function.
typedef struct {
  Builder b;
  struct Body *body;
} Emitter;

// What a reduction carries: its value so far and, for `argmax` and `argmin`, where that was found.
typedef struct {
  Value *values[2];
  int count;
} Accumulators;

Value *emit_term(Emitter *e, const Term *term);
// A term that uses no index and reads no data.
Value *emit_invariant(Builder *b, const Term *term);
// A bound of an array's dimension, where its earlier subscripts have these values.
Value *emit_bound_at(Emitter *e, const Array *array, const Term *bound, Value *const *subscripts);
// Whether the indices have any point, given the coordinates of all others that they need.
Value *emit_has_point(Emitter *e, Indices indices);
// Checks and stores the element that `access` selects.
void emit_store(Emitter *e, const Term *access, Value *value);
// The least lower bound, or the greatest upper bound, that an index has at any point of those that it needs.
Value *emit_outermost_bound(Builder *b, const Index *index, bool is_upper);

// Whether an operation can fault, given its last operand.
bool operation_may_fault(const Operation *operation, const Term *last);
// `type` is that of the operands.
Value *emit_operation(Builder *b, const Operation *operation, const ScalarType *type, Value *const *operands,
                      int count);
Value *emit_conversion(Builder *b, Value *value, const ScalarType *from, const ScalarType *to);
// `start` is the position to report if no element beats the identity.
Accumulators emit_identity(Builder *b, const Term *reduction, Value *start);
Accumulators emit_accumulation(Builder *b, const Term *reduction, Accumulators so_far, Value *element);

// Each of these makes something an input of the body's op, and returns its argument.
Value *body_capture(struct Body *body, Value *outer);
Value *body_read(struct Body *body, const Term *access);
Value *body_reduce(struct Body *body, const Term *reduction);
