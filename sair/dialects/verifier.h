// The verifier of ops, and the checks that each dialect's rules are written with. The rules of decisions need a plan,
// and are in sair/analysis.
// Each dialect has one file, and one table of rows that ends in `{0}`. An op's function runs once its counts match its
// row, and before the ops inside it have been checked.
#pragma once

#include "sair/ir/ir.h"

typedef struct {
  Context *context;
  Arena *scratch;
  Map symbols; // Of the nearest module, by interned name.
} Verifier;

// Checks the form and types of every op in `module`, and that each value is defined where it is used.
bool verify_ops(Context *context, Op *module);

// A count in a row is exact, unless it is written with this.
#define AT_LEAST(count) (-1 - (count))

// An op whose `OpInfo` names regular types needs no row.
typedef struct {
  OpKind kind;
  bool (*verify)(Verifier *v, const Op *op); // May be null.
  int operands, results, regions, successors;
  int segments; // If not 0, `operandSegmentSizes` has this many entries, which add up to the operands.
} OpRule;

extern const OpRule control_rules[], arith_rules[], memref_rules[], vector_rules[], program_rules[], linalg_rules[],
    tensor_rules[], gml_st_rules[], affine_rules[], complex_rules[];
extern const OpRule elementwise_rule, regular_complex_rule;
// Checks the counts of the row, and then calls its function.
bool check_rule(Verifier *v, const Op *op, const OpRule *rule);
// Fills in the rule of each kind of op, or null where it has none.
void gather_rules(const OpRule *rules[OP_KIND_COUNT]);
// Checks one op by the rule of its kind, for a caller that cannot wait for the whole module to be verified.
bool check_alone(Verifier *v, const Op *op);
// These check the rules `cycles-through-fby` and `affine-operands`, once the ops of the program have passed.
bool verify_program_cycles(Verifier *v, const Op *program);
bool verify_affine_operands(Verifier *v, const Op *program);

// Reports "'NAME' MESSAGE" at the op, and returns false. So does each `check_` function that fails.
__attribute__((format(printf, 3, 4))) bool op_error(Verifier *v, const Op *op, const char *format, ...);
static inline const char *spelled(Verifier *v, const Type *type) { return type_spelling(v->context, type); }
static inline const char *counted(Verifier *v, int64_t count, const char *plural) {
  return count_spelling(v->context, count, plural);
}

// "needs WHAT of type EXPECTED, but has ACTUAL", where `what` is like "a result".
bool check_type(Verifier *v, const Op *op, const char *what, const Type *actual, const Type *expected);
// "needs EXPECTED WHAT, but has ACTUAL", where `what` is a plural like "indices".
bool check_count(Verifier *v, const Op *op, const char *what, int64_t actual, int64_t expected);
// The type is a vector, memref or tensor, as `kind` says, and has a rank.
bool check_ranked(Verifier *v, const Op *op, const Type *type, TypeKind kind);
// These operands are `index` values.
bool check_indices(Verifier *v, const Op *op, Segment operands);
static inline Segment segment_from(const Op *op, int first) { return (Segment){first, op->operand_count - first}; }
// The attribute divides `total` operands into `count` groups.
bool check_sizes_add_up(Verifier *v, const Op *op, const char *name, int count, int total);
// The segment holds exactly one operand.
bool check_single(Verifier *v, const Op *op, int segment);
// The attribute is present, and of this kind.
bool check_attr(Verifier *v, const Op *op, const char *name, AttrKind kind);
bool check_optional_attr(Verifier *v, const Op *op, const char *name, AttrKind kind);
// The attribute is an integer within `least` and `most`.
bool check_int_attr(Verifier *v, const Op *op, const char *name, int64_t least, int64_t most);
bool check_optional_int_attr(Verifier *v, const Op *op, const char *name, int64_t least, int64_t most);
// `attr` may be null.
bool attr_is_int_within(const Attr *attr, int64_t least, int64_t most);
// The attribute is absent, or reads `PREFIX<a, b>` with words from the list, which ends in null.
bool check_optional_enum(Verifier *v, const Op *op, const char *name, const char *prefix, const char *const *words);
// `fastmath` and `overflowFlags`.
bool check_flags(Verifier *v, const Op *op);
// The op is in a module, under a valid name and visibility.
bool check_symbol(Verifier *v, const Op *op);
// The op of this kind that the attribute `name` refers to. Null after an error.
const Op *find_symbol(Verifier *v, const Op *op, const char *name, OpKind kind);
// A load or store has a ranked memref and an index for each of its dimensions, then `trailing_count` more operands.
bool check_access(Verifier *v, const Op *op, int trailing_count);

// The region is one block, which ends in `terminator`.
bool check_body(Verifier *v, const Op *op, int region, OpKind terminator);
// The block takes `index_count` indices, then arguments of the types of these operands of `op`.
bool check_arguments(Verifier *v, const Op *op, const Block *block, int index_count, Segment operands);
// These operands of `op` have the types of the results of `owner`.
bool check_result_types(Verifier *v, const Op *op, Segment operands, const Op *owner);
// The region is one block that gives the results of `op` to an `scf.yield`. An arm also takes no arguments.
bool check_yielding_body(Verifier *v, const Op *op, int region);
bool check_arm(Verifier *v, const Op *op, int region);
// An `scf.parallel`, apart from what its `scf.reduce` holds.
bool check_parallel_loop(Verifier *v, const Op *op);
bool check_parent(Verifier *v, const Op *op, OpKind parent);

// Rules that several dialects of arrays share.

// The attribute is an `array<i64>` of `count` entries, with an `index` operand for each that is DYNAMIC.
bool check_mixed_list(Verifier *v, const Op *op, const char *name, int64_t count, Segment operands);
// The three lists of a slice, whose operands are three segments from `first_segment` on, select from `whole` an array
// with the element and sizes of `part`, which may drop sizes of 1.
bool check_slice(Verifier *v, const Op *op, int first_segment, const Type *whole, const Type *part);
// `reassociation` groups the dimensions of `expanded` into those of `collapsed`; both are ranked.
bool check_reassociation(Verifier *v, const Op *op, const Type *expanded, const Type *collapsed);
// Whether the two have the same element, and ranks and sizes that agree wherever both are known.
bool shapes_compatible(const Type *a, const Type *b);
bool check_shapes_agree(Verifier *v, const Op *op, const Type *a, const Type *b);
// The inits are all ranked tensors, each with a result of its type, or all ranked memrefs.
bool check_destination(Verifier *v, const Op *op);
// The attribute is an `array<i64>` of different dimensions below `rank`.
bool check_distinct_dims(Verifier *v, const Op *op, const char *name, int64_t rank);
