// Retypes an argument for the strides that the caller's array has, so that passing a view costs no copy.
//   %A: memref<?x?xf32>   →   %A: memref<?x?xf32, strided<[1, ?]>>     for a transposed array
#include "lowering/sizes/sizes.h"

#include "sair/dialects/dialects.h"

#include <stdlib.h>

bool func_may_be_retyped(const Op *func) {
  WALK_OPS (op, op_parent(func))
    if (op->kind == OP_CALL && op_attr(op, "callee")->string == symbol_name(func)) return false;
  WALK_OPS (op, func)
    if (op->kind == OP_PROGRAM && program_has_decisions(op)) return false;
  return true;
}

static bool is_access(const Use *use) {
  OpKind kind = use->owner->kind;
  return (kind == OP_LOAD || kind == OP_STORE || kind == OP_DIM) &&
         use_index(use) == access_memref_position(use->owner);
}

static Value *body_argument(const Use *use) { return block_argument(op_body(use->owner), use_index(use)); }

bool program_only_accesses(const Value *value) {
  FOR_EACH_USE (use, value) {
    const Op *user = use->owner;
    int input = use_input_index(use);
    if ((user->kind == OP_FROM_MEMREF || user->kind == OP_TO_MEMREF) && input == 0) continue;
    if (user->kind != OP_MAP && (user->kind != OP_MAP_REDUCE || input < user->result_count)) return false;
    FOR_EACH_USE (inner, body_argument(use))
      if (!is_access(inner)) return false;
  }
  return true;
}

bool takes_any_layout(const Value *argument) {
  const Type *type = argument->type;
  if (type->kind != TYPE_MEMREF || type->rank < 1) return false;
  // Other static strides may map two elements to one address, and then they are part of the function's meaning.
  for (int dim = 0; type->strides && dim < type->rank; dim++)
    if (type->strides[dim] != DYNAMIC && (type->strides[dim] != 1 || dim < type->rank - 1)) return false;
  FOR_EACH_USE (use, argument)
    if (use->owner->kind == OP_FROM_SCALAR ? !program_only_accesses(op_result(use->owner, 0)) : !is_access(use))
      return false;
  return true;
}

bool is_loaded_repeatedly(const Value *argument) {
  enum { FEW_LOADS = 5 }; // A copy costs about as much as gathering so often.
  FOR_EACH_USE (outer, argument) {
    if (outer->owner->kind != OP_FROM_SCALAR) continue;
    FOR_EACH_USE (use, op_result(outer->owner, 0)) {
      if (!use->owner->region_count) continue;
      int loads = 0;
      FOR_EACH_USE (inner, body_argument(use)) loads += inner->owner->kind == OP_LOAD;
      if (loads > (domain_rank(use->owner) > argument->type->rank ? 0 : FEW_LOADS)) return true;
    }
  }
  return false;
}

void program_retype(Context *context, Value *value, const Type *memref) {
  value->type = type_value(context, value->type->shape, memref);
  FOR_EACH_USE (use, value)
    if (use->owner->region_count) body_argument(use)->type = memref;
}

static void retype(Context *context, Value *argument, const Type *type) {
  argument->type = type;
  FOR_EACH_USE (use, argument)
    if (use->owner->kind == OP_FROM_SCALAR) program_retype(context, op_result(use->owner, 0), type);
  Op *func = block_parent(argument->block);
  const Type *old = func_type(func);
  const Type **inputs = value_types(context->arena, op_body(func)->arguments.items, old->input_count);
  op_set_attr(context, func, "function_type",
              attr_type(context, type_function(context, inputs, old->input_count, old->results, old->result_count)));
}

void adopt_strides(Context *context, Value *argument, const int64_t *strides) {
  const Type *old = argument->type;
  int64_t typed[MAX_RANK];
  for (int dim = 0; dim < old->rank; dim++)
    typed[dim] = llabs(strides[dim]) <= MAX_SHORT_STRIDE ? strides[dim] : DYNAMIC;
  retype(context, argument, type_strided_memref(context, old->element, old->sizes, (int)old->rank, typed, 0));
}
