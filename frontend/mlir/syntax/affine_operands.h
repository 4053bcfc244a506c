// The custom form of an affine operand, after the value's name: `(d0 - 1, 2 * d1) else clamp`.
#pragma once

#include "frontend/mlir/syntax/syntax.h"
#include "sair/dialects/dialects.h"

// A number after `else` is stepped over, and read once its type is known.
typedef struct {
  AffineRead read;
  Lexer number;
} WrittenRead;

// Whether subscripts come next, and not a mapping: there is arithmetic in the parentheses, or an `else` after them.
bool sees_affine_read(const Parser *p);
bool parse_affine_read(Parser *p, int rank, WrittenRead *written);
// The entry of `mapping_array`, for a user with `rank` dimensions in all.
bool finish_affine_read(Parser *p, const WrittenRead *written, int rank, const Type *element, const Attr **entry);
void print_affine_read(Printer *p, AffineRead read);
