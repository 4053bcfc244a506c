// What emit.c, which builds the Sair ops of a group, shares with body.c, which fills their bodies.
#pragma once

#include "lowering/raise/group.h"
#include "sair/dialects/dialects.h"

// A range of the program, by its bounds. In those, the address of `anchor` stands for the index that they depend on.
typedef struct {
  Linear lower, upper;
  Scalar step;
  Value *anchor, *range;
} KnownRange;

typedef struct {
  Context *context;
  Arena *arena;
  const Group *group;
  NestStatement *statement; // The one being built.
  Builder outside, inside;  // Just before the program, and at its end.
  Map scalars;              // From a value of the function to the Sair value that holds it.
  Map operands;             // From a memref and some ranges to their `from_memref`.
  Map buffer_names;
  VEC(KnownRange) ranges;
} Program;

// The dimensions of an op.
typedef struct {
  Dim *items[MAX_RANK];
  int count;
} Dims;

// The members of `set`, which are `innermost` or outside it, outermost first.
Dims dims_in(Dim *innermost, DimSet set);
Domain domain_of(Program *p, const Dims *dims, int parallel_rank);
Input scalar_input(Program *p, Value *outer, int rank);
// For an op over `dims`, the input that gives a value of the statement; without a value if its body must compute that.
Input input_for(Program *p, const Dims *dims, Value *value);

// A body is built first, in a block of its own, and collects its inputs as it goes. Its op comes after the ops that
// produce those.
typedef struct {
  Program *program;
  Dims dims;
  Builder b;
  Region region; // Without a block if the code goes before the program.
  VEC(Input) inputs;
  Map copies;         // From the statement's values and ops.
  Map arguments;      // By input.
  const Op *own_part; // It is computed here, and is no input.
  bool rechecks;      // The checks of its loads may be in another op.
} Body;

Body *body_open(Program *p, Dims dims, Location loc);
Body *body_open_outside(Program *p);
Value *body_add_input(Body *body, Input input);
// Copies these ops, and what they and `values` need, in their order. Replaces `values` by their copies.
void body_copy(Body *body, OpList ops, Value **values, int count);
// The same where the loops of `guard`, from `around` out, have a point. Elsewhere `values` become `others`, or zeros.
void body_copy_guarded(Body *body, Dim *around, DimSet guard, OpList ops, Value **values, Value **others, int count);
// `kind` is OP_MAP or OP_MAP_REDUCE; or OP_COPY, which gives a map unless the body only passes on an input.
Op *body_close(Body *body, OpKind kind, int parallel_rank, Value *const *results, int count);
