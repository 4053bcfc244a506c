// Builders for the `memref`, `tensor` and `linalg` ops that both the front end and the lowering make.
#pragma once

#include "sair/dialects/builder.h"
#include "sair/dialects/linalg.h"

// Of a memref, ranked or not.
Value *build_element_count(Builder *b, Value *memref);
// Of a row-major memref. Bit N of `joined` is set if dimension N becomes one with the next.
Value *build_collapse_shape(Builder *b, Value *memref, uint32_t joined);

Value *build_tensor_extract(Builder *b, Value *tensor, Value *const *indices);
Value *build_tensor_insert(Builder *b, Value *element, Value *tensor, Value *const *indices);

// A `linalg.generic` whose last operand is its one init, and whose faults speak of `name`. A null `maps` means the
// identity. `begin` moves the builder into the body; `end` returns the result, or the init if that is a memref.
Op *build_generic_begin(Builder *b, const char *name, Value *const *operands, int count, const AffineMap *const *maps);
Value *build_generic_end(Builder *b, Op *generic, Value *element);
// The index of a loop of the `linalg` op around the builder.
Value *build_linalg_index(Builder *b, int loop);
