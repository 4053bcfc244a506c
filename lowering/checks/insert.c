// Puts an assertion before each op that could otherwise touch foreign memory, or divide by zero.
//   memref.load %A[%i]      →      cf.assert (%i <u dim %A);  memref.load %A[%i]
#include "lowering/checks/checks.h"

#include "lowering/checks/assertions.h"
#include "lowering/rewrite/rewrite.h"

// The first lane is inside, so the last cannot wrap round to an index that is.
static void check_consecutive(Builder *b, const Op *access, const Type *vector) {
  int rank = (int)access_memref(access)->type->rank;
  build_index_checks(b, access, rank);
  if (!rank) return;
  Value *last = build_binary_int(b, OP_ADDI, access_index(access, rank - 1), type_element_count(vector) - 1);
  build_index_check(b, access_memref(access), rank - 1, last);
}

// The farthest that an active lane lies, as an unsigned number, of lanes at `offsets` from `start`.
static Value *build_farthest(Builder *b, Value *start, Value *offsets, Value *mask) {
  Value *lanes = build_binary(b, OP_ADDI, build_splat(b, start, lane_count(mask)), offsets);
  return build_across_lanes(b, OP_MAXUI, build_select(b, mask, lanes, build_constant(b, lanes->type, 0)));
}

static void check_masked(Builder *b, const Op *access, Value *mask) {
  Value *memref = access_memref(access);
  int last = (int)memref->type->rank - 1;
  if (last < 0) return;
  build_index_checks(b, access, last);
  Value *lanes = build_ramp(b, type_with_element(b->context, mask->type, type_index(b->context)), 1);
  build_index_check(b, memref, last, build_farthest(b, access_index(access, last), lanes, mask));
}

// The offsets of a gather may lead anywhere in the array, so only its two ends bound them.
static void check_scattered(Builder *b, const Op *access, Value *mask) {
  Value *memref = access_memref(access), *start = build_index(b, 0), *span = build_index(b, 1), *zero = start;
  int rank = (int)memref->type->rank;
  const Op *layout = build_strided_metadata(b, memref);
  Value *is_empty = build_bool(b, false);
  for (int dim = 0; dim < rank; dim++) {
    Value *size = op_result(layout, 2 + dim), *stride = op_result(layout, 2 + rank + dim);
    start = build_binary(b, OP_ADDI, start, build_binary(b, OP_MULI, access_index(access, dim), stride));
    span = build_binary(b, OP_ADDI, span, build_binary(b, OP_MULI, build_binary_int(b, OP_ADDI, size, -1), stride));
    is_empty = build_binary(b, OP_ORI, is_empty, build_compare(b, CMPI_EQ, size, zero));
  }
  Value *offsets = op_operand(access, access->operand_count - 3);
  const Type *indices = type_with_element(b->context, offsets->type, type_index(b->context));
  if (offsets->type != indices) offsets = build_cast(b, OP_INDEX_CAST, offsets, indices);
  span = build_select(b, is_empty, zero, build_binary(b, OP_MAXSI, span, zero));
  build_bounds_check(b, CMPI_ULT, build_farthest(b, start, offsets, mask), span,
                     "element {0} is out of bounds for %s, which spans {1}", memref_phrase(b->context, memref));
}

static void check_lanes(Builder *b, const Op *access) {
  Value *mask = op_operand(access, access->operand_count - 2);
  Op *branch = build_if_begin(b, build_across_lanes(b, OP_ORI, mask), NULL, 0);
  (access->kind == OP_VECTOR_GATHER || access->kind == OP_VECTOR_SCATTER ? check_scattered : check_masked)(b, access,
                                                                                                           mask);
  build_if_end(b, branch, NULL);
}

// Transfers are left to codegen, which takes their lanes one by one.
static void check_bounds(Builder *b, Op *op) {
  switch (op->kind) {
  case OP_LOAD:
  case OP_STORE: build_index_checks(b, op, (int)access_memref(op)->type->rank); break;
  case OP_VECTOR_LOAD: check_consecutive(b, op, op->results->type); break;
  case OP_VECTOR_STORE: check_consecutive(b, op, op_operand(op, 0)->type); break;
  case OP_VECTOR_MASKEDLOAD:
  case OP_VECTOR_MASKEDSTORE:
  case OP_VECTOR_GATHER:
  case OP_VECTOR_SCATTER: check_lanes(b, op); break;
  case OP_SUBVIEW: {
    Slice slice = op_slice(op);
    build_slice_check(b, op->name, op_operand(op, 0), &slice);
    break;
  }
  case OP_REINTERPRET_CAST: check_reinterpreted(b->context, op); break;
  default: break;
  }
}

void insert_bounds_check(Context *context, Op *op) {
  Builder b = builder_before(context, op);
  if (!op->is_in_bounds) check_bounds(&b, op);
  op->is_in_bounds = true;
}

static void check_divisor(Builder *b, Value *divisor) {
  Value *holds = build_compare(b, CMPI_NE, divisor, build_constant(b, divisor->type, 0));
  if (value_equals(holds, -1)) return;
  if (holds->type->kind == TYPE_VECTOR) {
    const Type *flat = type_vector(b->context, holds->type->element, type_element_count(holds->type));
    holds = build_across_lanes(
        b, OP_ANDI, holds->type == flat ? holds : build_simple(b, OP_VECTOR_SHAPE_CAST, &holds, 1, flat)->results);
  }
  build_assert(b, holds, "division by zero");
}

void insert_checks(Context *context, Op *module, bool checks_bounds) {
  Arena *scratch = arena_child(context->arena);
  OpList ops = {0};
  WALK_OPS (op, module) VEC_PUSH(scratch, &ops, op);
  VEC_EACH (entry, ops) {
    Op *op = *entry;
    Builder b = builder_before(context, op);
    if (op_has(op, ELEMENTWISE) && op_own_effects(op)) check_divisor(&b, op_operand(op, 1));
    if (checks_bounds) insert_bounds_check(context, op);
    op->is_in_bounds = true;
    if (!checks_bounds && op->kind == OP_ASSERT && op_attr(op, MARK_BOUNDS)) op_erase(op);
  }
  arena_destroy(scratch);
}
