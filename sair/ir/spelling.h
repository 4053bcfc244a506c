// Types and attributes as MLIR writes them, for the printer and for messages.
#pragma once

#include "sair/ir/attr.h"

void spell_type(Text *out, const Type *type);
void spell_attr(Text *out, const Attr *attr);
// A scalar without its type.
void spell_scalar(Text *out, const Type *type, Scalar bits);
// `(d1, d0)`, or nothing for a mapping without entries.
void spell_access(Text *out, const Mapping *mapping);
// An attribute inside an array or a dictionary, where `: i64` is implied.
void spell_item(Text *out, const Attr *attr);
// `dense<…>`, without the type.
void spell_elements(Text *out, const Attr *dense);
void spell_string(Text *out, const char *bytes, size_t size);
// A name is written bare if it is an identifier, and otherwise as a string.
void spell_name(Text *out, const char *name);

// How the dimensions and symbols of an affine expression are written.
typedef struct {
  void (*spell)(Text *out, const AffineExpr *leaf, const void *state);
  const void *state;
} LeafSpeller;
void spell_affine_expr(Text *out, const AffineExpr *expr, LeafSpeller leaves);

// Reads a float as it is spelled, in any locale.
double decimal_to_double(Arena *arena, const char *digits, size_t size);

const char *type_spelling(Context *context, const Type *type);
const char *attr_spelling(Context *context, const Attr *attr);
const char *expr_spelling(Context *context, const Expr *expr);

// "2 block arguments" or "1 entry in its list". The noun is the first word of `plural` that ends in "s".
const char *count_spelling(Context *context, int64_t count, const char *plural);
