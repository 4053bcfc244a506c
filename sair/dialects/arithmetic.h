// Arithmetic as source languages spell it. The IR's types have no sign and its ops each take one kind of type, so an
// operator such as `max` stands for several ops. Index notation, linalg's named ops and ONNX all choose among them
// here.
//   scalar_overloads[SCALAR_MAX].kinds[FAMILY_UNSIGNED]      is      OP_MAXUI
#pragma once

#include "sair/dialects/builder.h"

typedef enum { FAMILY_SIGNED, FAMILY_UNSIGNED, FAMILY_FLOAT, FAMILY_COMPLEX, FAMILY_COUNT } ScalarFamily;

static inline ScalarFamily scalar_family(const Type *type, bool is_unsigned) {
  if (type_is_complex(type)) return FAMILY_COMPLEX;
  return type_is_float(type) ? FAMILY_FLOAT : is_unsigned ? FAMILY_UNSIGNED : FAMILY_SIGNED;
}

// The ops that one operator or function stands for.
typedef struct {
  OpKind kinds[FAMILY_COUNT];   // OP_UNREGISTERED where it is not defined.
  int predicates[FAMILY_COUNT]; // For `arith.cmpi` and `arith.cmpf`.
} Overloads;

static inline bool overloads_compare(const Overloads *overloads) { return overloads->kinds[FAMILY_SIGNED] == OP_CMPI; }

// These follow C, except that SCALAR_MIN and SCALAR_MAX pass a NaN on.
typedef enum {
  SCALAR_ADD,
  SCALAR_SUB,
  SCALAR_MUL,
  SCALAR_DIV,
  SCALAR_REM,
  SCALAR_MIN,
  SCALAR_MAX,
  SCALAR_AND,
  SCALAR_OR,
  SCALAR_XOR,
  SCALAR_SHL,
  SCALAR_SHR,
  SCALAR_POW, // `math.ipowi` reads its exponent as signed, even for unsigned operands.
  SCALAR_EQ,
  SCALAR_NE,
  SCALAR_LT,
  SCALAR_LE,
  SCALAR_GT,
  SCALAR_GE,
  SCALAR_OPERATOR_COUNT,
} ScalarOperator;
extern const Overloads scalar_overloads[SCALAR_OPERATOR_COUNT];

// Finds the op `math.NAME`, and `complex.NAME` with it, in the table of ops. Returns false if there is no such op.
bool find_math_overloads(const char *name, Overloads *overloads);

// The value `e` for which `combiner(e, x)` is `x`. For a sum of floats that is -0.0.
Scalar combiner_identity(OpKind combiner, const Type *type);
// The result of a reduction over no elements: the identity, except that an empty sum is +0.0. For a complex type this
// is the real part.
Scalar empty_reduction(OpKind combiner, const Type *type);

// A `vector.reduction` names the `arith` op that combines its lanes by a `#vector.kind`.

// Folds the lanes of `vector` into `start`, which may be null.
Value *build_vector_reduction(Builder *b, OpKind combiner, Value *vector, Value *start);
OpKind vector_reduction_combiner(const Op *reduction);
// The op that a `#vector.kind<…>`, which may be null, names for this element. OP_UNREGISTERED if there is none.
OpKind vector_combiner(const Attr *kind, const Type *element);
