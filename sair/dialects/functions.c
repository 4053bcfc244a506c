// Follows references between the symbols of a module, and restores the signature that a function had before its complex
// numbers were lowered:
//   (memref<?x2xf32> {sair.complex})      is seen from outside as      (memref<?xcomplex<f32>>)
#include "sair/dialects/functions.h"

#include "sair/dialects/calling.h"
#include "sair/dialects/standard.h"

Op *referenced_by(const Map *symbols, const Op *op) {
  for (int i = 0; op->attrs && i < op->attrs->count; i++)
    if (op->attrs->entries[i].value->kind == ATTR_SYMBOL) return map_get(symbols, op->attrs->entries[i].value->string);
  return NULL;
}

Op *module_around(Context *context, const Map *symbols, const Op *func) {
  Arena *scratch = arena_child(context->arena);
  Op *module = op_create(context, &(OpState){.kind = OP_MODULE, .loc = func->loc, .region_count = 1});
  Block *body = block_append(context, module->regions);
  Map copies = {.arena = scratch};
  op_move(op_clone(context, func, &copies), body, NULL);
  map_put(&copies, func, body->last);
  WALK_OPS (op, module) { // The walk goes on into the symbols that are added.
    const Op *symbol = referenced_by(symbols, op);
    if (!symbol || map_get(&copies, symbol)) continue;
    op_move(op_clone(context, symbol, &copies), body, NULL);
    map_put(&copies, symbol, body->last);
  }
  arena_destroy(scratch);
  return module;
}

void drop_unreached_functions(Context *context, Op *module, const Op *func) {
  Arena *scratch = arena_child(context->arena);
  Map symbols = module_symbols(scratch, module), is_reached = {.arena = scratch};
  VEC(const Op *) pending = {0};
  VEC_PUSH(scratch, &pending, func);
  while (pending.count) {
    const Op *symbol = VEC_POP(&pending);
    if (map_get(&is_reached, symbol)) continue;
    map_put(&is_reached, symbol, symbol);
    WALK_OPS (op, symbol)
      if (referenced_by(&symbols, op)) VEC_PUSH(scratch, &pending, referenced_by(&symbols, op));
  }
  FOR_EACH_OP (op, op_body(module))
    if (op->kind == OP_FUNC && !map_get(&is_reached, op)) op_erase(op);
  arena_destroy(scratch);
}

bool module_has_groups(const Op *module) {
  FOR_EACH_OP (op, op_body(module))
    if (op_attr(op, MARK_GROUP)) return true;
  return false;
}

Blob *global_weights(const Op *op) {
  const Attr *initial = op->kind == OP_GLOBAL && op_attr(op, "constant") ? op_attr(op, "initial_value") : NULL;
  bool is_aligned = op_int_attr(op, "alignment", 1) <= BLOB_ALIGNMENT;
  return initial && initial->kind == ATTR_DENSE && is_aligned ? initial->blob : NULL;
}

// Complex parameters

// The type of an argument or a result that has MARK_COMPLEX; null for any other.
static const Type *marked_type(const Op *func, bool is_result, int index) {
  const Attr *dicts = op_attr(func, is_result ? "res_attrs" : "arg_attrs");
  if (!dicts || index >= dicts->count || !dict_get(dicts->items[index], MARK_COMPLEX)) return NULL;
  return (is_result ? func_type(func)->results : func_type(func)->inputs)[index];
}

static int64_t halved(int64_t count) { return count == DYNAMIC ? DYNAMIC : count / 2; }

static const Type *memref_of_pairs(Context *context, const Type *parts) {
  Type whole = *parts;
  whole.element = type_complex(context, parts->element);
  if (parts->rank == UNRANKED) return type_intern(context, whole);
  if (!parts->rank || parts->sizes[--whole.rank] != 2 || memref_stride(parts, (int)whole.rank) != 1) return parts;
  int64_t strides[MAX_RANK];
  for (int dim = 0; parts->strides && dim < whole.rank; dim++) strides[dim] = halved(parts->strides[dim]);
  whole.strides = parts->strides ? strides : NULL;
  whole.offset = halved(parts->offset);
  return type_intern(context, whole);
}

const Type *outside_parameter(Context *context, const Op *func, bool is_result, int index) {
  const Type *type = (is_result ? func_type(func)->results : func_type(func)->inputs)[index];
  if (!marked_type(func, is_result, index) || !type_can_be_part(type_element(type))) return type;
  if (type->kind == TYPE_MEMREF) return memref_of_pairs(context, type);
  return type_is_scalar(type) && marked_type(func, is_result, index + 1) == type ? type_complex(context, type) : type;
}

static const Type **outside_types(Context *context, const Op *func, bool are_results, const Type *const *own,
                                  int count) {
  const Type **types = ARENA_COPY(context->arena, const Type *, own, count);
  for (int i = 0; i < count; i++)
    if (types[i]->kind == TYPE_MEMREF) types[i] = outside_parameter(context, func, are_results, i);
  return types;
}

const Type *func_outside_type(Context *context, const Op *func) {
  const Type *own = func_type(func);
  return type_function(context, outside_types(context, func, false, own->inputs, own->input_count), own->input_count,
                       outside_types(context, func, true, own->results, own->result_count), own->result_count);
}
