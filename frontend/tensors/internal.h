// What the files of this folder share.
#pragma once

#include "frontend/tensors/tensors.h"
#include "sair/index/index.h"

typedef enum {
  NUMBER_CONSTANT, // A comparison that is known to fail keeps its two sides, for the message.
  NUMBER_VALUE,    // Of the IR. The index of a `Repeat` has its extent as an operand.
  NUMBER_LOOP,     // Its operand is its extent.
  NUMBER_VARIABLE, // An accumulator, whose operand is its start; or the previous element of a scatter.
  NUMBER_SUM,      // Of an INDEX: the constant plus multiples of operands that are no sums, oldest first.
  NUMBER_PRODUCT,  // Of an INDEX: the operands are no products, and have no constant factor.
  NUMBER_OP,
  NUMBER_GUARD, // A choice that computes only one side.
  NUMBER_READ,  // Its operands are the subscripts.
} NumberKind;

// What makes a number itself. It has no padding.
typedef struct {
  NumberKind kind;
  Element element;
  OpKind op;
  int predicate;
  int64_t count;
  Scalar constant; // Tells loops and variables apart, too.
  const Number *operands;
  const int64_t *coefficients;
  union {
    Tensor *tensor;
    Value *value;
  };
} NumberKey;

// What changes while the function is built. Each part holds only while its block is open.
typedef struct {
  Value *value;
  Block *holds_in; // Of a condition: where it has been required.
  Number same;     // An older number that it has been required to equal in `same_in`.
  Block *same_in;
  int64_t visit;
  Number image; // Under the substitution of that visit.
} NumberState;

struct NumberNode {
  NumberKey key;
  TensorBuilder *t;
  int64_t id;
  int depth;
  bool is_open;   // It depends on a loop or a variable.
  bool has_reads; // Of tensors.
  bool may_fault;
  Block *home; // The outermost that can compute it.
  Range range; // Of an INDEX, as far as its definition does not tell.
  NumberState *state;
};

static inline bool number_is_leaf(Number x) { return x->key.kind <= NUMBER_VARIABLE; }
static inline bool number_is_constant(Number x) { return x->key.kind == NUMBER_CONSTANT; }
static inline bool number_is_op(Number x, OpKind op) { return x->key.kind == NUMBER_OP && x->key.op == op; }
static inline Number number_operand(Number x, int position) { return x->key.operands[position]; }

struct TensorBuilder {
  Builder b; // Always at the end of a block, but for a moment to hoist something.
  Arena *arena;
  Block *entry;
  jmp_buf refused;
  struct Attempt *attempt; // The innermost of `build_unless_doomed`, or null.
  Interner keys;
  Map numbers;
  int64_t number_count, visit;
  Linear facts[MAX_SPACE_FACTS];
  Block *fact_blocks[MAX_SPACE_FACTS];
  int fact_count;
  Map stretches; // What `may_stretch` has found.
  VEC(const Attr *) argument_attrs, result_attrs;
  ValueList results;
};

// Whether the builder is somewhere inside `block`.
bool block_is_open(const TensorBuilder *t, const Block *block);
// Moves the builder out to `block`, before the op that it is in. Returns where it was.
Builder move_out_to(TensorBuilder *t, Block *block);

// Whether `number_value` builds it in its home.
bool number_is_hoisted(Number x);

// Simplifies nothing.
Number number_intern(TensorBuilder *t, NumberKey key, Range range);
Number number_constant(TensorBuilder *t, Element element, Scalar bits);
Number number_raw(OpKind op, int predicate, Element element, const Number *operands, int count);
Number number_failed(Number left, Number right);
// The same kind of number as `x` on other operands, simplified.
Number number_remake(Number x, const Number *operands);
// A loop or a variable that differs from all others.
Number number_fresh(TensorBuilder *t, NumberKind kind, Element element, Number operand_or_null);
// Whether that is proved.
bool subscript_is_inside(Number subscript, Number size);
// Without the conversion to the computed element.
Number tensor_read(Tensor *x, const Number *subscripts);

// Arithmetic on two of type INDEX.
Number index_operate(Operator op, Number a, Number b);
// The INDEX that an I64 or an I32 equals, if that is plain; else null.
Number index_behind(Number x);
// `index_operate` on those, where it gives what the integers' own operator would; else null.
Number index_lift(Operator op, Number a, Number b);
// `a / b` if the factors of `b` are among those of `a`; else null.
Number index_exact_quotient(Number a, Number b);
Linear index_linear(Number x);
// Whether `condition` orders two of type INDEX; if so, sets a sum that is not negative exactly where it holds.
bool index_condition(Number condition, Linear *sum);
Space index_space(TensorBuilder *t, bool has_facts);
bool index_is_at_least(Number x, int64_t least);
// The oldest number that `x` is known to equal.
Number number_leader(Number x);

// Checks that it is not negative.
Number checked_size(Number size);
Tensor *tensor_make(TensorBuilder *t, Element element, Numbers shape);
const Type *tensor_type(TensorBuilder *t, Element element, Numbers shape);
static inline bool tensor_is_known(const Tensor *x) { return x->constant || x->entries || x->fill; }
// A size of a tensor of the IR, which is taken to be at most `greatest`.
Number dimension_of(TensorBuilder *t, Value *tensor, int dim, int64_t greatest);
// `tensor_value`, cast to `type`.
Value *tensor_value_as(Tensor *x, const Type *type);
// Keeps `entries`, which are of the tensor's own element.
Tensor *tensor_of_entries(TensorBuilder *t, Element element, Numbers shape, const Number *entries);

enum { MAX_KNOWN_ELEMENTS = 64 }; // Of a tensor that is computed while the function is built.
// What `tabulate` gives if that builds no op; else null.
Tensor *tabulate_known(Element element, Numbers loops, Number value);
// The same for `fold`.
bool fold_known(Numbers loops, Numbers reduced, Fold *folds, int count);
Numbers loop_extents(Numbers loops);

// The operands and attributes of an op that takes lists of constants and values, like `[4, %n]`.
typedef struct {
  TensorBuilder *t;
  Value *values[2 + 3 * MAX_RANK];
  int count;
  const Attr *attrs;
} MixedOperands;
// Returns the number of operands that it adds.
int mixed_operands_add(MixedOperands *list, const char *name, Numbers numbers);
