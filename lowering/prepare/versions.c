// Gives a program a special version that a test at run time chooses. A memref whose last stride is `?` is usually
// contiguous all the same, but only its type lets a vector load rely on that:
//   program(%A)   →   if stride(%A) == 1 { program(cast %A) } else { program(%A) }
#include "lowering/prepare/prepare.h"
#include "lowering/sizes/sizes.h"

Op *branch_between(Context *context, Value *condition, Op *special, Op *general) {
  Arena *arena = context->arena;
  int count = general->result_count;
  Value **results = op_result_values(arena, general);
  Builder b = builder_before(context, general);
  Op *branch = build_if_begin(&b, condition, value_types(arena, results, count), count);
  for (int i = 0; i < count; i++) value_replace_uses(results[i], op_result(branch, i));
  op_move(special, b.block, NULL);
  build_else(&b, branch, op_result_values(arena, special));
  op_move(general, b.block, NULL);
  build_if_end(&b, branch, results);
  return branch;
}

static bool has_open_stride(const Op *op) {
  const Type *type = op->kind == OP_FROM_SCALAR ? op_source(op)->type : NULL;
  return type && type->kind == TYPE_MEMREF && type->rank > 0 && memref_stride(type, (int)type->rank - 1) == DYNAMIC;
}

static bool may_assume_unit_stride(const Op *op, const Map *known) {
  return has_open_stride(op) && !(known && map_get(known, op_source(op))) && program_only_accesses(op_result(op, 0));
}

static Value *build_is_contiguous(Builder *b, Value *memref) {
  Op *metadata = build_strided_metadata(b, memref);
  return build_compare(b, CMPI_EQ, op_result(metadata, metadata->result_count - 1), build_index(b, 1));
}

static void assume_unit_stride(Context *context, Op *from_scalar) {
  Value *memref = op_source(from_scalar);
  int rank = (int)memref->type->rank;
  int64_t *strides = ARENA_COPY(context->arena, int64_t, memref->type->strides, rank);
  strides[rank - 1] = 1;
  const Type *type =
      type_strided_memref(context, memref->type->element, memref->type->sizes, rank, strides, memref->type->offset);
  Builder b = builder_before(context, op_parent(from_scalar));
  use_set(op_source_use(from_scalar), build_cast(&b, OP_MEMREF_CAST, memref, type));
  program_retype(context, op_result(from_scalar, 0), type);
}

Op *clone_for_unit_strides(Context *context, Op *program, const Map *known_strides) {
  Builder b = builder_before(context, program);
  Value *condition = NULL;
  FOR_EACH_OP (op, op_body(program)) {
    if (!may_assume_unit_stride(op, known_strides)) continue;
    Value *is_contiguous = build_is_contiguous(&b, op_source(op));
    condition = condition ? build_binary(&b, OP_ANDI, condition, is_contiguous) : is_contiguous;
  }
  if (!condition) return NULL;
  Op *clone = op_duplicate(context, program);
  branch_between(context, condition, clone, program);
  FOR_EACH_OP (op, op_body(clone))
    if (may_assume_unit_stride(op, known_strides)) assume_unit_stride(context, op);
  return clone;
}
