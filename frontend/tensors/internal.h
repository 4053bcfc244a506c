// How numbers are stored, and what the files of this folder share. Each file uses only those before it:
//   nodes.c     interns numbers, and builds their ops      algebra.c   simplifies numbers as they are made
//   checks.c    run-time checks, and the facts they give   tensor.c    lists, tensors and their elements
//   formulas.c  formulas to `linalg.generic`               shapes.c    broadcasts, transposes and reshapes
//   slices.c    slices, pads and concatenations            function.c  the function, its loops and branches
#pragma once

#include "frontend/tensors/tensors.h"

typedef enum {
  NUMBER_CONSTANT, // A comparison that is known to fail keeps its two sides as operands, for the message.
  NUMBER_VALUE,    // A value of the IR. The index of a `TensorLoop` has the loop's extent as its operand.
  NUMBER_LOOP,     // A loop of a formula. Its operand is its extent.
  NUMBER_VARIABLE, // An accumulator, whose operand is its start; or the previous element of a scatter.
  NUMBER_SUM,      // An INDEX: the constant plus multiples of operands that are not sums, oldest first.
  NUMBER_PRODUCT,  // An INDEX: the product of operands that are not products, and have no constant factor.
  NUMBER_OP,       // An `arith` or `math` op.
  NUMBER_GUARD,    // A choice that computes only the side that it takes.
  NUMBER_READ,     // An element of a tensor. Its operands are the subscripts.
} NumberKind;

// A number's identity. It is interned by its bytes, so it has no padding.
typedef struct {
  NumberKind kind;
  Element element;
  OpKind op;
  int predicate;
  int64_t count;
  Scalar constant; // For a loop or a variable, a serial number.
  const Number *operands;
  const int64_t *coefficients;
  union {
    Tensor *tensor;
    Value *value;
  };
} NumberKey;

// The part of a number that changes while the function is built. A value or a fact counts only while its block is open.
typedef struct {
  Value *value;
  Block *holds_in; // Where this condition has been required.
  Number same;     // An older number that this one has been required to equal, in `same_in`.
  Block *same_in;
  int64_t visit; // The last walk that reached this number.
  Number image;  // What that walk substitutes for it.
} NumberState;

struct NumberNode {
  NumberKey key;
  TensorBuilder *t;
  int64_t id;
  int depth;
  bool is_open;   // It depends on a loop or a variable.
  bool has_reads; // It depends on an element of a tensor.
  bool may_fault;
  Block *home; // The outermost block that can compute it.
  Range range; // What is known of an INDEX beyond its definition.
  NumberState *state;
};

static inline bool number_is_leaf(Number x) { return x->key.kind <= NUMBER_VARIABLE; }
static inline bool number_is_constant(Number x) { return x->key.kind == NUMBER_CONSTANT; }
static inline bool number_is_op(Number x, OpKind op) { return x->key.kind == NUMBER_OP && x->key.op == op; }
static inline Number number_operand(Number x, int position) { return x->key.operands[position]; }

static inline bool element_is_sub_byte(Element element) { return element != BOOL && elements[element].bits < 8; }
static inline ScalarFamily element_family(Element element) {
  return elements[element].is_float ? FAMILY_FLOAT : elements[element].is_unsigned ? FAMILY_UNSIGNED : FAMILY_SIGNED;
}

struct TensorBuilder {
  Builder b; // At the end of a block, except while something is hoisted.
  Arena *arena;
  Block *entry;
  jmp_buf refused;
  struct SpeculativeBuild *speculation; // The innermost call of `build_speculatively`, or null.
  Interner keys;
  Map numbers;
  int64_t number_count;
  int64_t visit;                 // Numbers the walks, so that none has to clear its marks.
  Linear facts[MAX_SPACE_FACTS]; // Sums that have been required not to be negative.
  Block *fact_blocks[MAX_SPACE_FACTS];
  int fact_count;
  Map stretches; // The answers of `may_stretch`, by pair of sizes.
  VEC(const Attr *) argument_attrs, result_attrs;
  ValueList results;
};

// nodes.c

// Whether the builder is somewhere inside `block`.
bool block_is_open(const TensorBuilder *t, const Block *block);
// These make numbers without simplifying them, except that `number_raw` folds constants.
Number number_intern(TensorBuilder *t, NumberKey key, Range range);
Number number_constant(TensorBuilder *t, Element element, Scalar bits);
Number number_raw(OpKind op, int predicate, Element element, const Number *operands, int count);
// The constant false, for a comparison of these two sides.
Number number_failed(Number left, Number right);
// A loop or a variable that differs from all others.
Number number_fresh(TensorBuilder *t, NumberKind kind, Element element, Number operand_or_null);
// The oldest number that `x` is known to equal.
Number number_leader(Number x);
// Whether `number_value` builds `x` in its home block.
bool number_is_hoisted(Number x);
Linear index_linear(Number x);
// A size that is null or not a constant is DYNAMIC.
static inline int64_t static_size(Number size) {
  return size && number_is_constant(size) ? size->key.constant : DYNAMIC;
}
const Type *tensor_type(TensorBuilder *t, Element element, Numbers shape);
Value *build_empty(const Tensor *x);

// algebra.c

// The op of `x`, which is a NUMBER_OP, on other operands, and simplified anew.
Number remake_op(Number x, const Number *operands);
// Returns `a / b` if the factors of `b` are among those of `a`, and else null.
Number index_exact_quotient(Number a, Number b);
// Whether `condition` orders two of type INDEX; if so, sets a sum that is not negative exactly where it holds.
bool index_condition(Number condition, Linear *sum);
// Describes numbers to the prover of sair/index.
IndexSpace index_space(TensorBuilder *t, bool has_facts);
bool index_is_at_least(Number x, int64_t least);

// checks.c

// Requires the size not to be negative, and returns it.
Number checked_size(Number size);

// tensor.c

Numbers loop_extents(Numbers loops);
// A tensor that has neither a value nor elements yet.
Tensor *tensor_make(TensorBuilder *t, Element element, Numbers shape);
static inline bool tensor_is_known(const Tensor *x) { return x->constant || x->entries || x->fill; }
// Keeps `entries`, which have the type `element`.
Tensor *tensor_of_entries(TensorBuilder *t, Element element, Numbers shape, const Number *entries);
// A size of a tensor of the IR, which is taken to be at most `greatest`.
Number dimension_of(TensorBuilder *t, Value *tensor, int dim, int64_t greatest);
// `tensor_value`, cast to `type`.
Value *tensor_value_as(Tensor *x, const Type *type);
// Whether the subscript is proved to lie in [0, size).
bool subscript_is_inside(Number subscript, Number size);
// As `at`, but in the tensor's own element type.
Number tensor_read(Tensor *x, const Number *subscripts);

// The operands and attributes of an op that takes lists of constants and values, like `[4, %n]`.
typedef struct {
  TensorBuilder *t;
  Value *values[2 + 3 * MAX_RANK];
  int count;
  const Attr *attrs;
} MixedOperands;
// Adds one list, as the attribute `name`. Returns the number of operands that it adds.
int mixed_operands_add(MixedOperands *list, const char *name, Numbers numbers);

// formulas.c

enum { MAX_KNOWN_ELEMENTS = 64 }; // The most that a tensor may have to be computed while the function is built.
// Returns the result of `tabulate` if that needs no op, and else null.
Tensor *tabulate_known(Element element, Numbers loops, Number value);
