// Each complex value becomes two. An op computes them by a formula, or is repeated for each, or passes both on.
//   %z = memref.load %A[%i]            %z_re = memref.load %A[%i, %c0]      %z_im = memref.load %A[%i, %c1]
//   scf.yield %z                       scf.yield %z_re, %z_im
// While this is under way, `complex.create`, `re` and `im` join what is split to what is not yet, whatever its type.
#include "lowering/complex/steps.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/dialects/dialects.h"

static const char *const suffixes[] = {"re", "im"};

// A number, a Sair value or a planar array.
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

static Parts build_parts(Builder *b, Value *value) {
  Value *re = build_part(b, value, 0);
  return (Parts){re, build_part(b, value, 1)};
}

// Those who used `old` get the two values, or the only one.
static void replace_by_parts(Builder *b, Value *old, Parts parts) {
  Value *both[] = {parts.re, parts.im};
  for (int part = 0; old->name && part < 2 && both[part]; part++) {
    if (both[part]->name) continue;
    bool is_array = old->type->kind == TYPE_MEMREF; // Faults name it.
    both[part]->name =
        !parts.im || is_array ? old->name : arena_printf(b->context->arena, "%s_%s", old->name, suffixes[part]);
  }
  value_replace_uses(old, parts.im ? build_simple(b, OP_COMPLEX_CREATE, both, 2, old->type)->results : parts.re);
}

// Decisions

// The parts of a buffer `T` are `T.re` and `T.im`. This finds the names in a list or in one entry of `storage`.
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

// `list` has an entry for each of `types`, or none. Those of the types with parts are repeated.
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

typedef VEC(const Type *) TypeList;

static TypeList widen_types(Context *context, const Type *const *types, int count) {
  TypeList wide = {0};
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
    replace_by_parts(&b, old[i], (Parts){parts[0], parts[1]});
  }
}

static void widen_signature(Context *context, Op *func) {
  const Type *old = func_type(func);
  func->attrs =
      widen_entry(context, widen_entry(context, func->attrs, "arg_attrs", old->inputs), "res_attrs", old->results);
  TypeList inputs = widen_types(context, old->inputs, old->input_count);
  TypeList results = widen_types(context, old->results, old->result_count);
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
  TypeList wide = widen_types(context, result_types, count);
  op->results = ARENA_NEW(context->arena, Value, op->result_count = wide.count);
  for (int i = 0; i < wide.count; i++) op->results[i] = (Value){wide.items[i], op, .index = i, .loc = op->loc};
  *b = builder_after(context, op);
  for (Value *next = op->results; count--; next += 1 + has_parts(old++->type))
    replace_by_parts(b, old, (Parts){next, has_parts(old->type) ? next + 1 : NULL});
}

// Ops that are repeated

static Value *build_part_view(Builder *b, Value *array, int part) {
  Slice slice = build_whole_slice(b, array);
  int rank = slice.rank - 1;
  slice.offsets[rank] = mixed_constant(part);
  slice.sizes[rank] = mixed_constant(1);
  return build_slice(b, array, &slice, type_tensor(b->context, array->type->element, array->type->sizes, rank));
}

// For an op that maps a whole memref to a value, or back.
static Input build_viewed_input(Builder *b, const Op *op, int part) {
  Context *context = b->context;
  Input array = op_input(op, 0);
  if (value_is(array.value, OP_FROM_SCALAR)) {
    Builder outside = builder_before(context, op_parent(op));
    return (Input){build_from_scalar(b, build_part_view(&outside, op_operand(array.value->op, 0), part)),
                   array.mapping};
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
  Op *twin = build_simple(b, op->kind, operands.items, operands.count,
                          op->result_count ? part_type(context, op->results->type) : NULL);
  twin->attrs = op->attrs;
  twin->is_in_bounds = op->is_in_bounds;
  if (!op_has(op, IN_PROGRAM)) return twin;
  twin->attrs = name_for_part(context, op->attrs, "buffer_name", part);
  op_set_attr(context, twin, "instances", name_for_part(context, op_attr(op, "instances"), "name", part));
  op_set_attr(context, twin, "copies", name_for_part(context, op_attr(op, "copies"), "name", part));
  if (op_has(op, READS | WRITES)) op_set_input(context, twin, 0, build_viewed_input(b, op, part));
  return twin;
}

static void repeat_for_parts(Builder *b, Arena *scratch, Op *op) {
  Op *re = build_for_part(b, scratch, op, 0), *im = build_for_part(b, scratch, op, 1);
  if (op->result_count) replace_by_parts(b, op->results, (Parts){re->results, im->results});
  op_erase(op);
}

// Ops that compute

// The real part is the low half.
static Parts build_bitcast(Builder *b, Value *from, const Type *to) {
  if (from->type == to) return build_parts(b, from);
  const Type *whole = type_integer(b->context, 64), *half = type_integer(b->context, 32);
  if (type_is_complex(to)) {
    Value *bits = build_cast(b, OP_BITCAST, from, whole);
    Value *re = build_cast(b, OP_BITCAST, build_cast(b, OP_TRUNCI, bits, half), to->element);
    bits = build_binary_int(b, OP_SHRUI, bits, half->bits);
    return (Parts){re, build_cast(b, OP_BITCAST, build_cast(b, OP_TRUNCI, bits, half), to->element)};
  }
  Value *halves[2];
  for (int part = 0; part < 2; part++)
    halves[part] = build_cast(b, OP_EXTUI, build_cast(b, OP_BITCAST, build_part(b, from, part), half), whole);
  Value *bits = build_binary(b, OP_ORI, halves[0], build_binary_int(b, OP_SHLI, halves[1], half->bits));
  return (Parts){.re = build_cast(b, OP_BITCAST, bits, to)};
}

static Parts build_result(Builder *b, const Op *op) {
  const Type *type = op->results->type;
  if (op->kind == OP_COMPLEX_BITCAST) return build_bitcast(b, op_operand(op, 0), type);
  if (op->kind == OP_COMPLEX_CONSTANT) {
    const Attr *const *parts = op_attr(op, "value")->items;
    Value *re = build_constant(b, type->element, parts[0]->integer);
    return (Parts){re, build_constant(b, type->element, parts[1]->integer)};
  }
  Parts z = build_parts(b, op_operand(op, 0));
  if (op->kind == OP_COMPLEX_RE || op->kind == OP_COMPLEX_IM)
    return (Parts){.re = op->kind == OP_COMPLEX_RE ? z.re : z.im};
  return build_formula(b, op->kind, z, op->operand_count > 1 ? build_parts(b, op_operand(op, 1)) : z);
}

static void split_op(Context *context, Arena *scratch, Op *op) {
  Builder b = builder_before(context, op);
  if (op->kind == OP_COMPLEX_CREATE) return;
  if (op->kind == OP_DIM) {
    use_set(op->operands, build_part(&b, op_operand(op, 0), 0));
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

bool split_values(Context *context, Arena *scratch, Op *module) {
  OpList ops = ops_where(scratch, module, involves_parts);
  VEC_EACH (op, ops) {
    if ((*op)->kind == OP_UNREGISTERED)
      return op_error(&(Verifier){.context = context, .scratch = scratch}, *op, "is not supported on complex numbers");
    split_op(context, scratch, *op);
  }
  OpList joints = op_collect(scratch, module, OP_COMPLEX_CREATE);
  VEC_EACH (joint, joints) {
    FOR_EACH_USE (use, (*joint)->results)
      op_replace(use->owner, (Value *[]){op_operand(*joint, use->owner->kind == OP_COMPLEX_IM)});
    op_erase(*joint);
  }
  return true;
}
