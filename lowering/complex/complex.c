// Complex numbers become pairs of real ones, so that no later stage knows them. Tensors have their buffers by then, and
// linalg ops on complex numbers become loops, which leaves few kinds of ops to deal with. The arrays are retyped first,
// and then the values are split.
#include "lowering/complex/complex.h"
#include "lowering/complex/formulas.h"
#include "lowering/import/import.h"
#include "lowering/rewrite/rewrite.h"

#include <string.h>

static bool holds_complex(const Type *type) {
  return type_is_complex(type) || (type->element && holds_complex(type->element));
}

static bool mentions_complex(const Op *op) {
  if (op->kind == OP_GLOBAL || op->kind == OP_TENSOR_GLOBAL) return holds_complex(op_attr(op, "type")->type);
  return op_mentions(op, holds_complex);
}

bool module_has_complex(const Op *module) {
  WALK_OPS (op, module)
    if (mentions_complex(op)) return true;
  return false;
}

// A `tensor.splat` becomes a fill, and so takes no memory in the module.
static void expand_splat(Context *context, Op *constant) {
  const Attr *dense = op_attr(constant, "value");
  if (dense->kind != ATTR_DENSE || !dense_is_splat(dense)) return;
  Builder b = builder_before(context, constant);
  Value *element = build_complex_constant(&b, dense->type->element, dense_element(dense, 0), dense_element(dense, 1));
  op_replace(constant, (Value *[]){build_simple(&b, OP_TENSOR_SPLAT, &element, 1, dense->type)->results});
}

void expand_complex_splats(Context *context, Arena *scratch, Op *module) {
  OpList ops = ops_where(scratch, module, mentions_complex);
  VEC_EACH (op, ops)
    if ((*op)->kind == OP_CONSTANT) expand_splat(context, *op);
}

// An array of complex numbers becomes an array of reals with one more dimension, which is how NumPy and C lay it out.
//   memref<?x4xcomplex<f32>>   →   memref<?x4x2xf32>
// A temporary that is only loaded and stored is planar: it keeps its type here, and is later split into two arrays,
// which need no shuffles.

static bool is_complex_array(const Type *type) { return type_is_shaped(type) && type_is_complex(type->element); }
static bool holds_complex_array(const Type *type) {
  return is_complex_array(type) || (type->element && holds_complex_array(type->element));
}
static bool has_full_rank(const Type *type) {
  return is_complex_array(type) ? type->rank == MAX_RANK : type->element && has_full_rank(type->element);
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

// Marks the complex arguments or results of `func`, since callers from outside still pass complex numbers.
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

// The base memref has no dimension for the parts, so it may only be reinterpreted or freed, or give its address.
static bool verify_base_uses(Verifier *v, const Op *metadata) {
  FOR_EACH_USE (use, op_result(metadata, 0)) {
    OpKind kind = use->owner->kind;
    if (kind != OP_REINTERPRET_CAST && kind != OP_DEALLOC && kind != OP_EXTRACT_POINTER)
      return op_error(v, use->owner, "cannot take the base of a complex memref; use a 'memref.reinterpret_cast' of it");
  }
  return true;
}

static bool retype_op(Context *context, Arena *scratch, Op *op) {
  for (int i = 0; i < op->result_count; i++) retype(context, op_result(op, i));
  FOR_EACH_CHILD_BLOCK (block, op)
    VEC_EACH (argument, block->arguments) retype(context, *argument);
  if (op->kind == OP_GLOBAL && !interleave_global(context, scratch, op)) return false;
  if (op->kind != OP_FUNC) return true;
  mark_complex(context, op, "arg_attrs", func_type(op)->inputs, func_type(op)->input_count);
  mark_complex(context, op, "res_attrs", func_type(op)->results, func_type(op)->result_count);
  convert_signature(context, op, interleaved_type);
  return true;
}

static bool involves_complex_array(const Op *op) {
  if (op->kind == OP_GLOBAL) return is_complex_array(op_attr(op, "type")->type);
  return op->kind == OP_FUNC || op_mentions(op, holds_complex_array);
}

// Loads and stores of the retyped arrays are left for `split_values`.
static bool interleave_arrays(Context *context, Arena *scratch, Op *module) {
  Verifier v = {.context = context, .scratch = scratch};
  OpList ops = ops_where(scratch, module, involves_complex_array);
  Map pairs = {.arena = scratch}; // For each op on a complex array, the type of a pair of parts.
  VEC_EACH (entry, ops) {
    const Op *op = *entry;
    if (op->kind == OP_GLOBAL ? has_full_rank(op_attr(op, "type")->type) : op_mentions(op, has_full_rank))
      return diag_error(context->diags, op->loc, "a complex array can have at most %d dimensions", MAX_RANK - 1);
    if (!op->operand_count || !is_complex_array(op_source(op)->type)) continue;
    if (op->kind == OP_EXTRACT_STRIDED_METADATA && !verify_base_uses(&v, op)) return false;
    map_put(&pairs, op, pair_type(context, op_source(op)->type));
  }
  VEC_EACH (op, ops)
    if (!retype_op(context, scratch, *op)) return false;
  VEC_EACH (op, ops)
    if (map_get(&pairs, *op) && !view_add_inner_dims(&v, *op, map_get(&pairs, *op))) return false;
  return true;
}

// Each complex value becomes two. An op computes the two by a formula, or is repeated for each, or passes both on.
//   %z = memref.load %A[%i]     →     %z_re = memref.load %A[%i, %c0];  %z_im = memref.load %A[%i, %c1]
//   scf.yield %z                →     scf.yield %z_re, %z_im
// While this is under way, `complex.create`, `re` and `im` connect the values that are split with the ops that are not
// yet, whatever their type.

static const char *const suffixes[] = {"re", "im"};

// Whether `type` is that of a complex number, of a Sair value of such, or of a planar array.
static bool has_parts(const Type *type) {
  return type_is_complex(type) || (type->element && type_is_complex(type->element));
}

static const Type *part_type(Context *context, const Type *type) {
  if (!has_parts(type) || type_is_complex(type)) return type_part(type);
  Type part = *type;
  part.element = type->element->element;
  return type_intern(context, part);
}

static Value *build_part(Builder *b, Value *value, int part) {
  if (!has_parts(value->type)) return value;
  if (value_is(value, OP_COMPLEX_CREATE)) return op_operand(value->op, part);
  return build_simple(b, part ? OP_COMPLEX_IM : OP_COMPLEX_RE, &value, 1, part_type(b->context, value->type))->results;
}

static ComplexParts build_parts(Builder *b, Value *value) {
  Value *re = build_part(b, value, 0);
  return (ComplexParts){re, build_part(b, value, 1)};
}

// Gives the users of `old` its two parts, joined by a `complex.create`; or just `re`, if `im` is null.
static void replace_by_parts(Builder *b, Value *old, ComplexParts parts) {
  Value *both[] = {parts.re, parts.im};
  for (int part = 0; old->name && part < 2 && both[part]; part++) {
    if (both[part]->name) continue;
    bool is_array = old->type->kind == TYPE_MEMREF; // Faults speak of an array by its name, so its parts keep that.
    both[part]->name =
        !parts.im || is_array ? old->name : arena_printf(b->context->arena, "%s_%s", old->name, suffixes[part]);
  }
  value_replace_uses(old, parts.im ? build_simple(b, OP_COMPLEX_CREATE, both, 2, old->type)->results : parts.re);
}

// Decisions

// The parts of a buffer `T` are `T.re` and `T.im`. Renames the buffers that `attr` names under `key`, at any depth of
// lists and `storage` entries.
static const Attr *name_for_part(Context *context, const Attr *attr, const char *key, int part) {
  if (attr && attr->kind == ATTR_ARRAY) {
    const Attr **items = ARENA_NEW(context->arena, const Attr *, attr->count);
    for (int i = 0; i < attr->count; i++) items[i] = name_for_part(context, attr->items[i], key, part);
    return attr_array(context, items, attr->count);
  }
  if (!attr || attr->kind != ATTR_DICT) return attr;
  if (dict_get(attr, "storage"))
    return dict_set(context, attr, "storage", name_for_part(context, dict_get(attr, "storage"), key, part));
  if (!dict_get(attr, key)) return attr;
  const char *name = arena_printf(context->arena, "%s.%s", dict_get(attr, key)->string, suffixes[part]);
  return dict_set(context, attr, key, attr_string(context, name));
}

// `list` is null, or has an entry for each of `types`. The entry of each type with parts is repeated.
static const Attr *widen_list(Context *context, const Attr *list, const Type *const *types) {
  if (!list) return NULL;
  VEC(const Attr *) items = {0};
  for (int i = 0; i < list->count; i++)
    for (int part = 0; part <= has_parts(types[i]); part++)
      VEC_PUSH(context->arena, &items,
               has_parts(types[i]) ? name_for_part(context, list->items[i], "name", part) : list->items[i]);
  return attr_array(context, items.items, items.count);
}

static const Attr *widen_entry(Context *context, const Attr *dict, const char *name, const Type *const *types) {
  return dict_set(context, dict, name, widen_list(context, dict_get(dict, name), types));
}

static void widen_attrs(Context *context, Op *op, const Type *const *operands, const Type *const *results) {
  const Attr *segments = op_attr(op, "operandSegmentSizes"), *instances = op_attr(op, "instances");
  if (segments) {
    int64_t *sizes = ARENA_COPY(context->arena, int64_t, segments->ints, segments->count);
    for (int segment = 0, next = 0; segment < segments->count; segment++)
      for (int i = 0; i < segments->ints[segment]; i++) sizes[segment] += has_parts(operands[next++]);
    op_set_segments(context, op, sizes, segments->count);
  }
  if (!op_has(op, IN_PROGRAM)) return;
  op->attrs = widen_entry(context, op->attrs, "mapping_array", operands + domain_rank(op));
  op->attrs = widen_entry(context, op->attrs, "copies", results);
  if (!instances) return;
  const Attr **items = ARENA_NEW(context->arena, const Attr *, instances->count);
  for (int i = 0; i < instances->count; i++)
    items[i] =
        widen_entry(context, widen_entry(context, instances->items[i], "operands", operands), "storage", results);
  op_set_attr(context, op, "instances", attr_array(context, items, instances->count));
}

// Ops that pass values on

typedef VEC(const Type *) SplitTypes;

static SplitTypes widen_types(Context *context, const Type *const *types, int count) {
  SplitTypes wide = {0};
  for (int i = 0; i < count; i++)
    for (int part = 0; part <= has_parts(types[i]); part++)
      VEC_PUSH(context->arena, &wide, part_type(context, types[i]));
  return wide;
}

static void widen_arguments(Context *context, Block *block) {
  Value **old = block->arguments.items;
  int count = block->arguments.count;
  block->arguments.items = NULL;
  block->arguments.count = block->arguments.capacity = 0;
  for (int i = 0; i < count; i++) {
    Builder b = builder_at_start(context, block, block_parent(block)->loc);
    Value *parts[2] = {0};
    for (int part = 0; part <= has_parts(old[i]->type); part++) {
      parts[part] = block_add_argument(context, block, part_type(context, old[i]->type));
      parts[part]->loc = old[i]->loc;
    }
    replace_by_parts(&b, old[i], (ComplexParts){parts[0], parts[1]});
  }
}

static void widen_signature(Context *context, Op *func) {
  const Type *old = func_type(func);
  func->attrs =
      widen_entry(context, widen_entry(context, func->attrs, "arg_attrs", old->inputs), "res_attrs", old->results);
  SplitTypes inputs = widen_types(context, old->inputs, old->input_count);
  SplitTypes results = widen_types(context, old->results, old->result_count);
  const Type *type = type_function(context, inputs.items, inputs.count, results.items, results.count);
  op_set_attr(context, func, "function_type", attr_type(context, type));
}

static void pass_both_parts(Builder *b, Arena *scratch, Op *op) {
  Context *context = b->context;
  const Type **operand_types = value_types(scratch, op_operand_values(scratch, op, 0), op->operand_count);
  const Type **result_types = value_types(scratch, op_result_values(scratch, op), op->result_count);
  widen_attrs(context, op, operand_types, result_types);
  if (op->kind == OP_FUNC) widen_signature(context, op);
  ValueList operands = {0};
  for (int i = 0; i < op->operand_count; i++)
    for (int part = 0; part <= has_parts(operand_types[i]); part++)
      VEC_PUSH(scratch, &operands, build_part(b, op_operand(op, i), part));
  op_set_operands(context, op, operands.items, operands.count);
  FOR_EACH_CHILD_BLOCK (block, op) widen_arguments(context, block);

  Value *old = op->results;
  int count = op->result_count;
  SplitTypes wide = widen_types(context, result_types, count);
  op->results = ARENA_NEW(context->arena, Value, op->result_count = wide.count);
  for (int i = 0; i < wide.count; i++) op->results[i] = (Value){wide.items[i], op, .index = i, .loc = op->loc};
  *b = builder_after(context, op);
  for (Value *next = op->results; count--; next += 1 + has_parts(old++->type))
    replace_by_parts(b, old, (ComplexParts){next, has_parts(old->type) ? next + 1 : NULL});
}

// Ops that are repeated

static Value *build_part_view(Builder *b, Value *array, int part) {
  Slice slice = build_whole_slice(b, array);
  int rank = slice.rank - 1;
  slice.offsets[rank] = mixed_constant(part);
  slice.sizes[rank] = mixed_constant(1);
  return build_slice(b, array, &slice, type_tensor(b->context, array->type->element, array->type->sizes, rank));
}

// The memref operand of a Sair op that reads or writes a whole array, as a strided view of one part.
static Input build_viewed_input(Builder *b, const Op *op, int part) {
  Context *context = b->context;
  Input array = op_input(op, 0);
  if (value_is(array.value, OP_FROM_SCALAR)) {
    Builder outside = builder_before(context, op_parent(op));
    return (Input){build_from_scalar(b, build_part_view(&outside, op_source(array.value->op), part)), array.mapping};
  }
  Domain domain = op_domain(context, op);
  domain.shape = shape_prefix(context, domain.shape, domain.parallel_rank);
  Op *map = build_domain_op(b, OP_MAP, domain, &array, 1, &array.value->type->element, 1);
  Builder inside = builder_at_end(context, op_body(map), op->loc);
  Value *view = build_part_view(&inside, body_input(map, 0), part);
  build_simple(&inside, OP_SAIR_RETURN, &view, 1, NULL);
  map->results->type = type_value(context, domain.shape, view->type);
  return input_identity(context, map->results, domain_rank(op));
}

static Op *build_for_part(Builder *b, Arena *scratch, const Op *op, int part) {
  Context *context = b->context;
  ValueList operands = {0};
  for (int i = 0; i < op->operand_count; i++) VEC_PUSH(scratch, &operands, build_part(b, op_operand(op, i), part));
  bool is_access = op->kind == OP_LOAD || op->kind == OP_STORE;
  if (is_access && !has_parts(access_memref(op)->type)) VEC_PUSH(scratch, &operands, build_index(b, part));
  Op *copy = build_simple(b, op->kind, operands.items, operands.count,
                          op->result_count ? part_type(context, op->results->type) : NULL);
  copy->attrs = op->attrs;
  copy->is_in_bounds = op->is_in_bounds;
  if (!op_has(op, IN_PROGRAM)) return copy;
  copy->attrs = name_for_part(context, op->attrs, "buffer_name", part);
  op_set_attr(context, copy, "instances", name_for_part(context, op_attr(op, "instances"), "name", part));
  op_set_attr(context, copy, "copies", name_for_part(context, op_attr(op, "copies"), "name", part));
  if (op_has(op, READS | WRITES)) op_set_input(context, copy, 0, build_viewed_input(b, op, part));
  return copy;
}

static void repeat_for_parts(Builder *b, Arena *scratch, Op *op) {
  Op *re = build_for_part(b, scratch, op, 0), *im = build_for_part(b, scratch, op, 1);
  if (op->result_count) replace_by_parts(b, op->results, (ComplexParts){re->results, im->results});
  op_erase(op);
}

// Ops that compute

// The real part is the low half.
static ComplexParts build_bitcast(Builder *b, Value *from, const Type *to) {
  if (from->type == to) return build_parts(b, from);
  const Type *whole = type_integer(b->context, 64), *half = type_integer(b->context, 32);
  if (type_is_complex(to)) {
    Value *bits = build_cast(b, OP_BITCAST, from, whole);
    Value *re = build_cast(b, OP_BITCAST, build_cast(b, OP_TRUNCI, bits, half), to->element);
    bits = build_binary_int(b, OP_SHRUI, bits, half->bits);
    return (ComplexParts){re, build_cast(b, OP_BITCAST, build_cast(b, OP_TRUNCI, bits, half), to->element)};
  }
  Value *halves[2];
  for (int part = 0; part < 2; part++)
    halves[part] = build_cast(b, OP_EXTUI, build_cast(b, OP_BITCAST, build_part(b, from, part), half), whole);
  Value *bits = build_binary(b, OP_ORI, halves[0], build_binary_int(b, OP_SHLI, halves[1], half->bits));
  return (ComplexParts){.re = build_cast(b, OP_BITCAST, bits, to)};
}

static ComplexParts build_result(Builder *b, const Op *op) {
  const Type *type = op->results->type;
  if (op->kind == OP_COMPLEX_BITCAST) return build_bitcast(b, op_source(op), type);
  if (op->kind == OP_COMPLEX_CONSTANT) {
    const Attr *const *parts = op_attr(op, "value")->items;
    Value *re = build_constant(b, type->element, parts[0]->integer);
    return (ComplexParts){re, build_constant(b, type->element, parts[1]->integer)};
  }
  ComplexParts z = build_parts(b, op_source(op));
  if (op->kind == OP_COMPLEX_RE || op->kind == OP_COMPLEX_IM)
    return (ComplexParts){.re = op->kind == OP_COMPLEX_RE ? z.re : z.im};
  return build_formula(b, op->kind, z, op->operand_count > 1 ? build_parts(b, op_rhs(op)) : z);
}

static void split_op(Context *context, Arena *scratch, Op *op) {
  Builder b = builder_before(context, op);
  if (op->kind == OP_COMPLEX_CREATE) return;
  if (op->kind == OP_DIM) {
    use_set(op_source_use(op), build_part(&b, op_source(op), 0));
  } else if (op->kind == OP_COMPLEX_CONSTANT || op->kind == OP_COMPLEX_BITCAST ||
             types_are_complex(op_infos[op->kind].types)) {
    replace_by_parts(&b, op->results, build_result(&b, op));
    op_erase(op);
  } else if (op->region_count || op->kind == OP_CALL || op_has(op, TERMINATOR)) {
    pass_both_parts(&b, scratch, op);
  } else {
    repeat_for_parts(&b, scratch, op);
  }
}

static bool involves_parts(const Op *op) { return op_mentions(op, has_parts); }

static bool split_values(Context *context, Arena *scratch, Op *module) {
  OpList ops = ops_where(scratch, module, involves_parts);
  VEC_EACH (op, ops) {
    if ((*op)->kind == OP_UNREGISTERED)
      return op_error(&(Verifier){.context = context, .scratch = scratch}, *op, "is not supported on complex numbers");
    split_op(context, scratch, *op);
  }
  OpList creates = op_collect(scratch, module, OP_COMPLEX_CREATE);
  VEC_EACH (create, creates) {
    FOR_EACH_USE (use, (*create)->results)
      op_replace(use->owner, (Value *[]){op_operand(*create, use->owner->kind == OP_COMPLEX_IM)});
    op_erase(*create);
  }
  return true;
}

bool split_complex(Context *context, Arena *scratch, Op *module) {
  for (OpList ops = ops_where(scratch, module, mentions_complex); ops.count;) { // Inner ones first.
    Op *op = VEC_POP(&ops);
    if (op_is_linalg(op)) expand_linalg_op(context, scratch, op);
  }
  simplify_magnitudes(context, scratch, module);
  return interleave_arrays(context, scratch, module) && split_values(context, scratch, module);
}
