// A memref whose last stride is `?` is usually contiguous all the same, but only its type lets a vector load say so:
//   program(%A)   →   if stride(%A) == 1 { program(cast %A) } else { program(%A) }
#include "lowering/prepare/branch.h"
#include "lowering/prepare/prepare.h"

static bool has_open_stride(const Op *op) {
  const Type *type = op->kind == OP_FROM_SCALAR ? op_operand(op, 0)->type : NULL;
  return type && type->kind == TYPE_MEMREF && type->rank > 0 && memref_stride(type, (int)type->rank - 1) == DYNAMIC;
}

static Value *body_argument(const Use *use) { return block_argument(op_body(use->owner), use_index(use)); }

// Whether the type of `memref` can change without changing that of any result.
static bool is_only_accessed(const Value *memref) {
  FOR_EACH_USE (use, memref) {
    const Op *user = use->owner;
    int input = use_input_index(use);
    if ((user->kind == OP_FROM_MEMREF || user->kind == OP_TO_MEMREF) && input == 0) continue;
    if (user->kind != OP_MAP && (user->kind != OP_MAP_REDUCE || input < user->result_count)) return false;
    FOR_EACH_USE (access, body_argument(use)) {
      OpKind kind = access->owner->kind;
      if ((kind != OP_LOAD && kind != OP_STORE && kind != OP_DIM) ||
          use_index(access) != access_memref_position(access->owner))
        return false;
    }
  }
  return true;
}

static bool can_narrow(const Op *op) { return has_open_stride(op) && is_only_accessed(op_result(op, 0)); }

static Value *build_is_contiguous(Builder *b, Value *memref) {
  Op *metadata = build_strided_metadata(b, memref);
  return build_compare(b, CMPI_EQ, op_result(metadata, metadata->result_count - 1), build_index(b, 1));
}

static void narrow_stride(Context *context, Op *from_scalar) {
  Value *memref = op_operand(from_scalar, 0), *value = op_result(from_scalar, 0);
  int rank = (int)memref->type->rank;
  int64_t *strides = ARENA_COPY(context->arena, int64_t, memref->type->strides, rank);
  strides[rank - 1] = 1;
  const Type *type =
      type_strided_memref(context, memref->type->element, memref->type->sizes, rank, strides, memref->type->offset);
  Builder b = builder_before(context, op_parent(from_scalar));
  use_set(&from_scalar->operands[0], build_cast(&b, OP_MEMREF_CAST, memref, type));
  value->type = type_value(context, value->type->shape, type);
  FOR_EACH_USE (use, value)
    if (use->owner->region_count) body_argument(use)->type = type;
}

Op *clone_for_unit_strides(Context *context, Op *program) {
  Builder b = builder_before(context, program);
  Value *condition = NULL;
  FOR_EACH_OP (op, op_body(program)) {
    if (!can_narrow(op)) continue;
    Value *is_contiguous = build_is_contiguous(&b, op_operand(op, 0));
    condition = condition ? build_binary(&b, OP_ANDI, condition, is_contiguous) : is_contiguous;
  }
  if (!condition) return NULL;
  Op *clone = op_duplicate(context, program);
  branch_between(context, condition, clone, program);
  FOR_EACH_OP (op, op_body(clone))
    if (can_narrow(op)) narrow_stride(context, op);
  return clone;
}
