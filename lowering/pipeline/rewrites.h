// The rewrites of programs that come before pipelines are chosen, since no decision can express them. All need
// `survey_calls`.
#pragma once

#include "lowering/sizes/sizes.h"
#include "sair/dialects/dialects.h"

// memory_form.c

static inline bool op_has_body(const Op *op) { return op->kind == OP_MAP || op->kind == OP_MAP_REDUCE; }
// Whether these rewrites understand an op of a program: it is of a common kind, its mappings only select dimensions,
// and the bounds of its ranges are known before the program.
bool op_is_plain(const Op *op);
// Builds a bound of such a range. The builder must be outside the program.
Value *build_range_bound(Builder *b, const Value *range, bool is_upper);
// Returns the value in the body of `op` that stands for `outer`, a value from around the program.
Value *body_capture_outer(Context *context, Op *op, Value *outer);

// Asserts before the program what a `from_memref` or a `to_memref` would assert: that its memref is large enough.
void check_covered(Context *context, const Op *boundary);
// Replaces a `from_memref` by loads in its users. The program must not write that memory, and the caller must call
// `check_covered` first. Fails if a user runs over other ranges.
bool load_in_users(Context *context, Op *from_memref);
// Replaces all `from_memref` and `to_memref` ops. Fails if an op is not plain, or if the order of accesses would
// change. After a failure of either function, the program must be erased.
bool convert_to_memory_form(Context *context, Arena *arena, Op *program);

// fission.c

void split_program(Context *context, Arena *arena, Op *program);
// Erases the ops of a program that have no use and no effect. A `from_memref` stays, since it checks a size.
void erase_unused_ops(Op *program);

// recompute.c

// Erases a temporary if computing its elements again is quicker than storing them.
void weigh_recomputing(Context *context, Arena *arena, const ScheduleOptions *options, Op *alloc);
