// The table of ops. Each dialect lists its ops as rows, which the parser, printer, verifier and passes all read:
//   X(KIND, "name", SYNTAX_…, TYPES_…, traits)
#pragma once

#include "sair/ops/sair_ops.h"
#include "sair/ops/scalar_ops.h"
#include "sair/ops/standard_ops.h"
#include "sair/ops/structured_ops.h"

#include <stdbool.h>

// The rows of element-wise ops have further columns, and go to `ELEMENTWISE_X`.
#define ALL_OPS(X, ELEMENTWISE_X)                                  \
  X(UNREGISTERED, "", SYNTAX_CUSTOM, TYPES_CUSTOM, READS | WRITES) \
  STANDARD_OPS(X) CONSTANT_OP(X) ELEMENTWISE_OPS(ELEMENTWISE_X) COMPLEX_OPS(X) SAIR_OPS(X) STRUCTURED_OPS(X)

#define AS_KIND(kind, ...) OP_##kind,
typedef enum { ALL_OPS(AS_KIND, AS_KIND) OP_KIND_COUNT } OpKind;
#undef AS_KIND

// The custom form of a regular op. An irregular op has functions of its own in the front end.
typedef enum {
  SYNTAX_CUSTOM,
  SYNTAX_UNARY,   // %a : T
  SYNTAX_BINARY,  // %a, %b : T
  SYNTAX_TERNARY, // %a, %b, %c : T
  SYNTAX_COMPARE, // predicate, %a, %b : T
  SYNTAX_CAST,    // %a : T to U
  SYNTAX_YIELD,   // %a, %b : T, U
} OpSyntax;

// The number of operands of a regular form other than SYNTAX_YIELD.
static inline int syntax_arity(OpSyntax syntax) {
  return syntax == SYNTAX_TERNARY ? 3 : syntax == SYNTAX_BINARY || syntax == SYNTAX_COMPARE ? 2 : 1;
}

// The element types that a regular op takes and gives.
typedef enum {
  TYPES_CUSTOM,
  TYPES_INTEGER, // Integers and `index`.
  TYPES_FLOAT,
  TYPES_WIDER_INTEGER,
  TYPES_NARROWER_INTEGER,
  TYPES_WIDER_FLOAT,
  TYPES_NARROWER_FLOAT,
  TYPES_INTEGER_TO_FLOAT,
  TYPES_FLOAT_TO_INTEGER,
  TYPES_INDEX_CAST,
  TYPES_SAME_WIDTH,
  TYPES_COMPLEX,
  TYPES_COMPLEX_TO_FLOAT,
  TYPES_COMPLEX_TO_BOOLEAN,
  TYPES_FLOAT_TO_COMPLEX,
} OpTypes;
static inline bool types_are_complex(OpTypes types) { return types >= TYPES_COMPLEX; }

typedef enum {
  PURE = 1 << 0,        // No effects: it may be deleted, repeated or moved.
  ELEMENTWISE = 1 << 1, // A scalar function, applied to each element of a vector or tensor.
  // Commutative and also associative, so it can combine a reduction. sair/dialects/arithmetic.c gives its identity.
  COMMUTES = 1 << 2,
  MAY_FAIL = 1 << 3, // Undefined for some operands, so it must not run where it did not before.
  READS = 1 << 4,
  WRITES = 1 << 5,
  ALLOCATES = 1 << 6,
  VIEW = 1 << 7,           // The result is a memref over the elements of operand 0.
  NESTED_EFFECTS = 1 << 8, // It has the effects of the ops in its regions.
  TERMINATOR = 1 << 9,
  ISOLATED = 1 << 10,     // Its regions use no outer value.
  IN_PROGRAM = 1 << 11,   // It belongs directly in a `sair.program`.
  COMPUTES = 1 << 12,     // A Sair op that gets loops and emits code.
  APPROXIMATED = 1 << 13, // A function such as `exp`, which takes a library call or a polynomial.
} OpTrait;

typedef struct {
  const char *name;
  OpSyntax syntax;
  OpTypes types;
  unsigned traits;
} OpInfo;

extern const OpInfo op_infos[OP_KIND_COUNT];
