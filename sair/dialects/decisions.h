// Sair's decisions as plain structs, read from and written to the `instances` and `copies` attributes.
// Strings are interned. Reading assumes that the attributes have been verified.
#pragma once

#include "sair/ir/ir.h"

typedef struct {
  const char *name;
  const Expr *iter;
  int64_t unroll, vectorize; // 0 if absent.
  bool parallel, align;
  int64_t private_copies; // Spelled `private`. 0 if absent.
} LoopDecision;

typedef enum { SPACE_UNDECIDED, SPACE_REGISTER, SPACE_MEMORY } MemorySpace;

typedef struct {
  MemorySpace space;
  const char *name;
  const Attr *layout; // A named mapping, or null.
} StorageDecision;

// One entry of `instances`, or of a list in `copies`.
typedef struct {
  bool has_sequence, has_loops;
  int64_t sequence;
  LoopDecision *loops;
  int loop_count;
  StorageDecision *storage; // One for each result, or null.
  int storage_count;
  const char *expansion;
  const Attr *operands, *copy_of; // An array of sources, and one source; null if absent.
} Decisions;

// A null `dict` gives blank decisions.
Decisions decisions_read(Arena *arena, const Attr *dict);
const Attr *decisions_attr(Context *context, const Decisions *decisions);

// At least 1: an op without `instances` has one that is blank.
int instance_count(const Op *op);
Decisions op_decisions(Arena *arena, const Op *op, int instance);
// Makes these the decisions of the op's only instance.
void op_set_decisions(Context *context, Op *op, const Decisions *decisions);
// Whether any op has a decision, a copy or a second instance.
bool program_has_decisions(const Op *program);
