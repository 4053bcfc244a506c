// An input of a `map` or a `map_reduce` that is read at affine subscripts of the op's coordinates:
//   %t(d0 - 1, 2 * d1 + d2) else clamp
// Its entry of `mapping_array` is a dictionary, and `op_input` gives it no mapping:
//   {border = "clamp", subscripts = affine_map<(d0, d1, d2) -> (d0 - 1, 2 * d1 + d2)>}
// Only the front end, the verifier and the interpreter meet one. lowering/stages replaces it before any other pass.
#pragma once

#include "sair/dialects/program.h"
#include "sair/dialects/verifier.h"
#include "sair/support/support.h"

// What a read outside the value gives.
typedef enum { BORDER_FAULT, BORDER_CLAMP, BORDER_WRAP, BORDER_GIVEN } Border;
extern const char *const border_names[BORDER_GIVEN];

typedef struct {
  const AffineMap *subscripts; // From the user's coordinates to the value's. Null for an input with a mapping.
  Border border;
  const Attr *given; // A scalar, for BORDER_GIVEN.
} AffineRead;

AffineRead op_affine_read(const Op *op, int input);
const Attr *affine_read_attr(Context *context, AffineRead read);
bool program_has_affine_operands(const Op *program);

// Whether a Sair value could be an array indexed by coordinates: it holds numbers, over independent ranges of step 1.
bool value_is_box(const Value *value);

// The ops of a program in text order, and for each the places in that list of the ops that its results depend on.
typedef struct {
  OpList ops;
  Map places; // Of each op, counted from 1.
  IntList *needs;
} ProgramGraph;
ProgramGraph program_graph(Arena *arena, const Op *program);
static inline int graph_place(const ProgramGraph *graph, const Op *op) {
  return (int)map_get_int(&graph->places, op) - 1;
}

// `affine-operands`. The first checks the form of one entry of `mapping_array`; the second the rest, once the ops have
// passed.
bool check_affine_read(Verifier *v, const Op *op, int input);
bool verify_affine_operands(Verifier *v, const Op *program);
