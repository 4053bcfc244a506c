// A program in memory form loads and stores in its bodies, at subscripts that can then be shifted or recomputed. The
// positions of a `from_memref` or a `to_memref` cannot: they count from 0.
//   %x = sair.from_memref %X memref[d0:%i];  sair.map[d0:%i] %x(d0) { … }     →     sair.map[d0:%i] %X { load %X[d0] …
//   }
#pragma once

#include "sair/dialects/dialects.h"

static inline bool op_has_body(const Op *op) { return op->kind == OP_MAP || op->kind == OP_MAP_REDUCE; }
// Whether an op of a program is of a common kind, with plain mappings, over ranges that are known before the program.
bool has_plain_parts(const Op *op);

// False if the program has other parts, or if the order of its accesses would change. It is then fit only to be erased.
bool take_memory_form(Context *context, Arena *arena, Op *program);
// The same for one `from_memref`, whose memory the program must not write. It leaves the check to the caller.
bool load_in_users(Context *context, Op *from_memref);
// Asserts, before the program, what a `from_memref` or a `to_memref` would: that its memref is large enough.
void check_covered(Context *context, const Op *boundary);

// Of a range whose bounds are known before its program, which the builder must be outside.
Value *build_range_bound(Builder *b, const Value *range, bool is_upper);
// What stands in the body of `op` for a value from around its program.
Value *body_capture_outer(Context *context, Op *op, Value *outer);
