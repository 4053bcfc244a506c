// A `memref.reinterpret_cast` may describe any memory. It is held to what the memref behind its views spans, but only
// where it is used: a program may describe a whole block at the end of an array, and then touch the part that exists.
// Positions count elements from the aligned pointer, as offsets do.
#include "lowering/checks/checks.h"

#include "lowering/checks/assertions.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/dialects/dialects.h"

// `count` positions from `first` on.
typedef struct {
  Value *first, *count;
  const char *owner;
} Storage;

// A view of bytes has a pointer of its own, and an unranked memref shows no strides.
static Value *underlying_memref(Value *memref) {
  Value *ranked = NULL;
  for (;; memref = op_operand(memref->op, 0)) {
    if (value_is(memref, OP_MEMREF_CAST) && memref->type->rank != UNRANKED) ranked = memref;
    if (!memref->op || !op_has(memref->op, VIEW) || memref->op->kind == OP_BYTE_VIEW)
      return memref->type->rank == UNRANKED && ranked ? ranked : memref;
  }
}

static Value *build_is_empty(Builder *b, const Op *layout, int rank) {
  Value *is_empty = build_bool(b, false), *zero = build_index(b, 0);
  for (int dim = 0; dim < rank; dim++)
    is_empty = build_binary(b, OP_ORI, is_empty, build_compare(b, CMPI_EQ, op_result(layout, 2 + dim), zero));
  return is_empty;
}

// From the pointer, or the lowest element if that lies before it, to the highest element.
static Storage build_memory(Builder *b, Value *memref) {
  Value *zero = build_index(b, 0);
  const char *owner = memref_phrase(b->context, memref);
  if (memref->type->rank == UNRANKED) return (Storage){zero, build_element_count(b, memref), owner};
  int rank = (int)memref->type->rank;
  const Op *layout = build_strided_metadata(b, memref);
  Value *lowest = op_result(layout, 1), *highest = lowest;
  for (int dim = 0; dim < rank; dim++) {
    Value *span = build_binary(b, OP_MULI, build_binary_int(b, OP_ADDI, op_result(layout, 2 + dim), -1),
                               op_result(layout, 2 + rank + dim));
    lowest = build_binary(b, OP_ADDI, lowest, build_binary(b, OP_MINSI, span, zero));
    highest = build_binary(b, OP_ADDI, highest, build_binary(b, OP_MAXSI, span, zero));
  }
  lowest = build_binary(b, OP_MINSI, lowest, zero);
  Value *count = build_binary_int(b, OP_ADDI, build_binary(b, OP_SUBI, highest, lowest), 1);
  return (Storage){lowest, build_select(b, build_is_empty(b, layout, rank), zero, count), owner};
}

static void check_position(Builder *b, const Storage *memory, Value *position) {
  build_bounds_check(b, CMPI_ULT, build_binary(b, OP_SUBI, position, memory->first), memory->count,
                     "a view reaches element {0}, which is out of bounds for %s, whose memory has {1}", memory->owner);
}

static void check_element(Builder *b, const Storage *memory, const Op *layout, const Op *access) {
  int rank = (int)access_memref(access)->type->rank;
  Value *position = op_result(layout, 1);
  for (int dim = 0; dim < rank; dim++)
    position = build_binary(b, OP_ADDI, position,
                            build_binary(b, OP_MULI, access_index(access, dim), op_result(layout, 2 + rank + dim)));
  check_position(b, memory, position);
}

// Both ends are checked after each dimension, so that neither can wrap round.
static void check_whole(Builder *b, const Storage *memory, const Op *layout) {
  int rank = (layout->result_count - 2) / 2;
  Op *branch = build_if_begin(b, build_binary_int(b, OP_XORI, build_is_empty(b, layout, rank), -1), NULL, 0);
  Value *ends[] = {op_result(layout, 1), op_result(layout, 1)};
  check_position(b, memory, ends[0]);
  for (int dim = 0; dim < rank; dim++) {
    Value *steps = build_binary_int(b, OP_ADDI, op_result(layout, 2 + dim), -1);
    Value *span = build_checked_product(b, "memref.reinterpret_cast", steps, op_result(layout, 2 + rank + dim));
    for (int end = 0; end < 2; end++) {
      ends[end] = build_binary(b, OP_ADDI, ends[end], build_binary_int(b, end ? OP_MAXSI : OP_MINSI, span, 0));
      check_position(b, memory, ends[end]);
    }
  }
  build_if_end(b, branch, NULL);
}

// Another `reinterpret_cast` has its own check, and a view of bytes or an unranked one counts as a use.
static bool is_plain_view(const Op *op) {
  return op_has(op, VIEW) && op->kind != OP_BYTE_VIEW && op->results->type->rank != UNRANKED;
}

static void check_uses(Context *context, Arena *scratch, const Storage *memory, Value *view, ValueList *pending) {
  OpList users = {0};
  FOR_EACH_USE (use, view) VEC_PUSH(scratch, &users, use->owner);
  Builder after = builder_after(context, view->op);
  const Op *layout = build_strided_metadata(&after, view);
  VEC_EACH (entry, users) {
    Op *user = *entry;
    if (user->kind == OP_DIM || user->kind == OP_RANK || user->kind == OP_REINTERPRET_CAST ||
        user->kind == OP_DEALLOC || user->kind == OP_EXTRACT_STRIDED_METADATA)
      continue;
    Builder b = builder_before(context, op_has(user, IN_PROGRAM) ? op_parent(user) : user);
    if (is_plain_view(user))
      VEC_PUSH(scratch, pending, user->results);
    else if ((user->kind == OP_LOAD || user->kind == OP_STORE) && access_memref(user) == view)
      check_element(&b, memory, layout, user);
    else
      check_whole(&b, memory, layout);
  }
}

void check_reinterpreted(Context *context, Op *cast) {
  Builder b = builder_before(context, cast);
  Slice layout = op_slice(cast);
  for (int dim = 0; dim < cast->results->type->rank; dim++)
    build_bounds_check(&b, CMPI_SGE, build_mixed(&b, layout.sizes[dim]), build_index(&b, 0),
                       "a view cannot have the size {0}");
  Storage memory = build_memory(&b, underlying_memref(op_operand(cast, 0)));
  Arena *scratch = arena_child(context->arena);
  ValueList pending = {0};
  VEC_PUSH(scratch, &pending, cast->results);
  while (pending.count) check_uses(context, scratch, &memory, VEC_POP(&pending), &pending);
  arena_destroy(scratch);
}
