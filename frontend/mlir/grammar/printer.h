// The pieces that the custom form of an op is printed with. A print function writes what follows the op's name:
//   print(p, " %v[%V]%D : %t", memref, operands_from(op, 1), op, "", memref->type);
#pragma once

#include "frontend/text/text.h"

typedef struct {
  Context *context;
  Arena *scratch;
  Text *out;
  Map syntax_by_name;
  bool generic, names_nodes; // These three are as in PrintOptions.
  Resources *resources;

  int indent;
  const char **value_names; // By id, without the `%`. A name ends in `#N` if all results of its op share it.
  int *block_numbers;       // By id.
  const char **node_names;  // By the number of a model's node.
  int node;                 // The node that the latest comment named.
} Printer;

// A run of an op's operands.
typedef struct {
  const Op *op;
  int first, count;
} OperandRange;

static inline OperandRange operands_at(const Op *op, int first, int count) { return (OperandRange){op, first, count}; }
static inline OperandRange operands_from(const Op *op, int first) {
  return (OperandRange){op, first, op->operand_count - first};
}
static inline OperandRange operands_in(const Op *op, int segment) {
  return (OperandRange){op, op_segment(op, segment).first, op_segment(op, segment).count};
}

// Writes `format`, in which these take arguments. Lists are separated by commas.
//   %v Value *    %V Operands        %t Type *    %T Operands, their types    %R Op *, its result types
//   %a Attr *     %I Attr *, an `array<…>` as `[1, 2]`      %s char *    %i int64_t    %b Block *, its label
//   %D Op *, char *: the op's attributes as ` {…}`, if any are left. The string lists those to leave out, as in
//      "callee value", and `operandSegmentSizes` is always left out.
//   %K Op *, char *: the same attributes, as ` attributes {…}`
void print(Printer *p, const char *format, ...);

// ` %a, %b : T, U`, or nothing if there are no operands.
void print_typed_operands(Printer *p, OperandRange operands);
// ` -> T` or ` -> (T, U)`, or nothing if the op has no results.
void print_arrow_types(Printer *p, const Op *op);
// `(T, U) -> V`, of the op's operands and results.
void print_functional_type(Printer *p, const Op *op);
// `[1, %x]`, from an `array<i64>` and the operands that stand for its DYNAMIC entries.
void print_mixed_list(Printer *p, const Attr *entries, OperandRange values);
// `[OFFSETS] [SIZES] [STRIDES]`, whose values are three segments from `first_segment` on.
void print_slice(Printer *p, const Op *op, int first_segment);
// `(%a: T, …)`, of all the block's arguments.
void print_arguments(Printer *p, const Block *block);
// `(%a = %x, …)`, which pairs `values` with the block's arguments from `first_argument` on.
void print_assignments(Printer *p, const Block *block, int first_argument, OperandRange values);

typedef enum {
  REGION_PLAIN = 0,
  HIDE_ARGUMENTS = 1 << 0,  // The op has printed the arguments of the entry block.
  HIDE_TERMINATOR = 1 << 1, // A terminator without operands, attributes or regions is implied.
} RegionStyle;
// ` {…}`.
void print_region(Printer *p, const Region *region, RegionStyle style);
// `dense<…>` or `dense_resource<…>`, without the type.
void print_dense(Printer *p, const Attr *dense);
