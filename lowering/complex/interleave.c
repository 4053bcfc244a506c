// An array of complex numbers is an array of reals with one more dimension, which is how NumPy and C lay it out.
//   memref<?x4xcomplex<f32>>      memref<?x4x2xf32>
// A temporary that is only loaded and stored keeps its type here. It becomes two arrays, which need no shuffles.
#include "lowering/complex/steps.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/dialects/dialects.h"

#include <string.h>

static bool is_complex_array(const Type *type) { return type_is_shaped(type) && type_is_complex(type->element); }
static bool holds_complex_array(const Type *type) {
  return is_complex_array(type) || (type->element && holds_complex_array(type->element));
}
static bool has_no_room(const Type *type) {
  return is_complex_array(type) ? type->rank == MAX_RANK : type->element && has_no_room(type->element);
}

static const Type *pair_type(Context *context, const Type *array) {
  return type_vector(context, array->element->element, 2);
}

static const Type *interleaved_type(Context *context, const Type *type) {
  if (is_complex_array(type)) return type_add_inner_dims(context, type, pair_type(context, type));
  if (!holds_complex_array(type)) return type;
  Type outer = *type;
  outer.element = interleaved_type(context, type->element);
  return type_intern(context, outer);
}

static bool may_be_planar(const Value *array) {
  if (!value_is_allocation(array) || !is_complex_array(array->type) || array->type->strides) return false;
  FOR_EACH_USE (use, array) {
    OpKind kind = use->owner->kind;
    bool is_plain = kind == OP_LOAD || kind == OP_STORE || kind == OP_DIM || kind == OP_DEALLOC;
    if (!is_plain || use_index(use) != access_memref_position(use->owner)) return false;
  }
  return true;
}

static void retype(Context *context, Value *value) {
  if (!may_be_planar(value)) value->type = interleaved_type(context, value->type);
}

// Callers from outside still pass complex numbers.
static void mark_complex(Context *context, Op *func, const char *list, const Type *const *types, int count) {
  const Attr *old = op_attr(func, list), **dicts = ARENA_NEW(context->arena, const Attr *, count);
  bool has_marks = false;
  for (int i = 0; i < count; i++) {
    dicts[i] = old ? old->items[i] : attr_dict(context, NULL, 0);
    if (!type_is_complex(type_element(types[i]))) continue;
    dicts[i] = dict_set(context, dicts[i], MARK_COMPLEX, attr_unit(context));
    has_marks = true;
  }
  if (has_marks) op_set_attr(context, func, list, attr_array(context, dicts, count));
}

static bool interleave_global(Context *context, Arena *scratch, Op *global) {
  const Type *type = op_attr(global, "type")->type;
  const Attr *dense = op_attr(global, "initial_value");
  op_set_attr(context, global, "type", attr_type(context, interleaved_type(context, type)));
  if (!dense || dense->kind != ATTR_DENSE) return true;
  const void *bytes = dense->bytes;
  int64_t size = dense->integer;
  if (dense_is_splat(dense) && dense_element(dense, 0) != dense_element(dense, 1)) {
    size *= type_element_count(type);
    if (size > MAX_SPLAT_BYTES)
      return diag_error(context->diags, global->loc, "a global that repeats a complex number can take at most %d MiB",
                        MAX_SPLAT_BYTES >> 20);
    char *repeated = ARENA_NEW(scratch, char, size);
    for (int64_t at = 0; at < size; at += dense->integer) memcpy(repeated + at, dense->bytes, dense->integer);
    bytes = repeated;
  }
  op_set_attr(context, global, "initial_value",
              attr_dense(context, interleaved_type(context, dense->type), bytes, size));
  return true;
}

// The base has no dimension for the parts, so it serves only to make views, and to be freed.
static bool check_base(Verifier *v, const Op *metadata) {
  FOR_EACH_USE (use, op_result(metadata, 0)) {
    OpKind kind = use->owner->kind;
    if (kind != OP_REINTERPRET_CAST && kind != OP_DEALLOC && kind != OP_EXTRACT_POINTER)
      return op_error(v, use->owner, "cannot take the base of a complex memref; use a 'memref.reinterpret_cast' of it");
  }
  return true;
}

static bool involves_complex_array(const Op *op) {
  if (op->kind == OP_GLOBAL) return is_complex_array(op_attr(op, "type")->type);
  return op->kind == OP_FUNC || op_mentions(op, holds_complex_array);
}

bool interleave_arrays(Context *context, Arena *scratch, Op *module) {
  Verifier v = {.context = context, .scratch = scratch};
  OpList ops = ops_where(scratch, module, involves_complex_array);
  Map pairs = {.arena = scratch}; // Of the ops that work on such an array.
  VEC_EACH (entry, ops) {
    const Op *op = *entry;
    if (op->kind == OP_GLOBAL ? has_no_room(op_attr(op, "type")->type) : op_mentions(op, has_no_room))
      return diag_error(context->diags, op->loc, "a complex array can have at most %d dimensions", MAX_RANK - 1);
    if (!op->operand_count || !is_complex_array(op_operand(op, 0)->type)) continue;
    if (op->kind == OP_EXTRACT_STRIDED_METADATA && !check_base(&v, op)) return false;
    map_put(&pairs, op, pair_type(context, op_operand(op, 0)->type));
  }
  VEC_EACH (entry, ops) {
    Op *op = *entry;
    for (int i = 0; i < op->result_count; i++) retype(context, op_result(op, i));
    FOR_EACH_CHILD_BLOCK (block, op)
      VEC_EACH (argument, block->arguments) retype(context, *argument);
    if (op->kind == OP_GLOBAL && !interleave_global(context, scratch, op)) return false;
    if (op->kind != OP_FUNC) continue;
    mark_complex(context, op, "arg_attrs", func_type(op)->inputs, func_type(op)->input_count);
    mark_complex(context, op, "res_attrs", func_type(op)->results, func_type(op)->result_count);
    convert_signature(context, op, interleaved_type);
  }
  VEC_EACH (op, ops)
    if (map_get(&pairs, *op) && !view_add_inner_dims(&v, *op, map_get(&pairs, *op))) return false;
  return true;
}
