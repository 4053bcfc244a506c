// Names for the parts of Sair ops, and builders for them. An IN_PROGRAM op has ranges, then inputs, as operands:
//   %r = sair.map_reduce[d0:%i] %init(d0) reduce[d1:%k] %x(d0, d1)
// has the ranges %i and %k, of which one is parallel, and the inputs %init(d0) and %x(d0, d1).
#pragma once

#include "sair/dialects/builder.h"

// A Sair value, read through a mapping over the user's whole domain.
typedef struct {
  Value *value;
  const Mapping *mapping;
} Input;

static inline bool op_is_projection(const Op *op) { return op->kind == OP_PROJ_LAST || op->kind == OP_PROJ_ANY; }

int domain_rank(const Op *op);
// The rank of the first part of the domain, which is all of it unless the op's syntax has a second part.
int domain_parallel_rank(const Op *op);
static inline Value *domain_range(const Op *op, int dim) { return op_operand(op, dim); }
// Whether the results have only the first part of the domain.
bool has_parallel_results(OpKind kind);
// Whether ops of this kind keep their shape in an attribute, since no result has all of it.
bool has_shape_attr(OpKind kind);
const Shape *domain_shape(Context *context, const Op *op);

// In generic order: (init, value) for `fby`, (memref, value) for a write, the inits first for `map_reduce`, and
// (lower, upper) or (upper) for `dyn_range`. The operand of `from_scalar` is not an input.
int input_count(const Op *op);
Input op_input(const Op *op, int index);
void op_set_input(Context *context, Op *op, int index, Input input);
// For an operand that is an input: its number among them, and the input itself.
static inline int use_input_index(const Use *use) { return use_index(use) - domain_rank(use->owner); }
static inline Input use_input(const Use *use) { return op_input(use->owner, use_input_index(use)); }
static inline Input fby_init(const Op *fby) { return op_input(fby, 0); }
static inline Input fby_value(const Op *fby) { return op_input(fby, 1); }
static inline int64_t dyn_range_step(const Op *range) { return op_int_attr(range, "step", 1); }

// The body of `map` and `map_reduce` takes a coordinate for each dimension, then an element of each input.
static inline Value *body_coordinate(const Op *op, int dim) { return block_argument(op_body(op), dim); }
static inline Value *body_input(const Op *op, int index) {
  return block_argument(op_body(op), domain_rank(op) + index);
}
static inline Value *body_result(const Op *op, int index) { return op_operand(op_body(op)->last, index); }

// These edit a `map` or a `map_reduce` that has no decisions. Adding returns the body's new argument. The argument of
// an erased input must be unused.
Value *map_add_input(Context *context, Op *map, Input input);
void map_erase_input(Context *context, Op *map, int index);

typedef struct {
  Value *const *ranges;
  int parallel_rank;
  const Shape *shape; // Of both parts.
} Domain;

Domain op_domain(Context *context, const Op *op);
// Gives `op` another domain, which has as many dimensions as its body has coordinates, and inputs to match.
void op_set_domain(Context *context, Op *op, Domain domain, const Input *inputs);
// A domain of ranges that depend on nothing.
Domain domain_of_ranges(Context *context, Value *const *ranges, int rank, int parallel_rank);
// `value` under the identity mapping of its dimensions, for a user with `user_rank` dimensions.
Input input_identity(Context *context, Value *value, int user_rank);

// Builds any op that has a domain, and whose results are Sair values. `elements` has the element type of each result.
// This sets `mapping_array`, `shape` and `operandSegmentSizes`; the caller adds `buffer_name` or `layout`. The value of
// an `fby` may be null until `op_set_input`. A `map` or `map_reduce` gets a body with its arguments, and no terminator.
Op *build_domain_op(Builder *b, OpKind kind, Domain domain, const Input *inputs, int input_count,
                    const Type *const *elements, int result_count);
// A `sair.program` with an empty block, and no terminator.
Op *build_program(Builder *b, const Type *const *result_types, int count);
Op *build_exit(Builder *b, Value *const *values, int count);
Value *build_from_scalar(Builder *b, Value *scalar);
Value *build_static_range(Builder *b, int64_t bound, int64_t step);
// `bounds` is (upper) or (lower, upper).
Value *build_dyn_range(Builder *b, Domain domain, const Input *bounds, int bound_count, int64_t step);
Value *build_copy(Builder *b, Domain domain, Input input);

// An affine operand is an input of a `map` or a `map_reduce` that is read at affine subscripts of the op's coordinates:
//   %t(d0 - 1, 2 * d1 + d2) else clamp
// Its entry of `mapping_array` is a dictionary, and `op_input` gives it no mapping:
//   {border = "clamp", subscripts = affine_map<(d0, d1, d2) -> (d0 - 1, 2 * d1 + d2)>}
// Only the front end, the verifier and the interpreter meet one. lowering/stages replaces it before any other pass.

// What a read outside the value gives.
typedef enum { BORDER_FAULT, BORDER_CLAMP, BORDER_WRAP, BORDER_GIVEN } Border;
extern const char *const border_names[BORDER_GIVEN];

// The border that an attribute names. BORDER_GIVEN for anything but a name, and BORDER_FAULT for null.
Border border_of(const Attr *attr);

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

// The dependence graph of a program. `ops` is in text order, and `needs` has, for each op, the places in `ops` of those
// that it depends on.
typedef struct {
  OpList ops;
  Map places; // Of each op, counted from 1.
  IntList *needs;
} ProgramGraph;
ProgramGraph program_graph(Arena *arena, const Op *program);
static inline int graph_place(const ProgramGraph *graph, const Op *op) {
  return (int)map_get_int(&graph->places, op) - 1;
}
