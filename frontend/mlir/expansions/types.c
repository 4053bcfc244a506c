// The types that the parser knows and the IR does not, and the casts between types. `ui8` and `si8` become `i8`, since
// each op says how it reads its operands; only a function remembers which it had, for its callers. The vectors in a
// memref become further dimensions:
//   memref.load %m[%i] : memref<2xvector<4xf32>>      →      vector.load %m[%i, %c0] : memref<2x4xf32>, vector<4xf32>
#include "frontend/mlir/expansions/building.h"

typedef struct {
  Verifier *v;
  Map attrs;   // From each attribute that has been seen to its simple form.
  Map vectors; // From each value that was a memref of vectors, and each op on one, to the vectors' type.
} TypeSimplifier;

static const Type *simple_type(Context *context, const Type *type);

static const Type **simple_types(Context *context, const Type *const *types, int count) {
  const Type **simple = ARENA_NEW(context->arena, const Type *, count);
  for (int i = 0; i < count; i++) simple[i] = simple_type(context, types[i]);
  return simple;
}

static const Type *simple_type(Context *context, const Type *type) {
  if (type->kind == TYPE_INTEGER) return type->text ? type_integer(context, type->bits) : type;
  if (type->kind == TYPE_FUNCTION)
    return type_function(context, simple_types(context, type->inputs, type->input_count), type->input_count,
                         simple_types(context, type->results, type->result_count), type->result_count);
  if (!type->element) return type;
  Type simple = *type;
  simple.element = simple_type(context, type->element);
  if (type->kind == TYPE_MEMREF && simple.element->kind == TYPE_VECTOR)
    return type_add_inner_dims(context, type, simple.element);
  return simple.element == type->element ? type : type_intern(context, simple);
}

static const Attr *simple_attr(TypeSimplifier *t, const Attr *attr);

static const Attr *simplify_attr(TypeSimplifier *t, const Attr *attr) {
  Context *context = t->v->context;
  if (attr->kind == ATTR_ARRAY) {
    const Attr **items = ARENA_NEW(t->v->scratch, const Attr *, attr->count);
    for (int i = 0; i < attr->count; i++) items[i] = simple_attr(t, attr->items[i]);
    return attr_array(context, items, attr->count);
  }
  if (attr->kind == ATTR_DICT) {
    NamedAttr *entries = ARENA_COPY(t->v->scratch, NamedAttr, attr->entries, attr->count);
    for (int i = 0; i < attr->count; i++) entries[i].value = simple_attr(t, entries[i].value);
    return attr_dict(context, entries, attr->count);
  }
  const Type *type = attr->type ? simple_type(context, attr->type) : NULL;
  if (type == attr->type) return attr;
  switch (attr->kind) {
  case ATTR_SCALAR: return attr_scalar(context, type, attr->integer);
  case ATTR_INTS: return attr_ints(context, type, attr->ints, attr->count);
  case ATTR_DENSE: return dense_with_type(context, attr, type);
  default: return attr_type(context, type);
  }
}

static const Attr *simple_attr(TypeSimplifier *t, const Attr *attr) {
  if (!map_get(&t->attrs, attr)) map_put(&t->attrs, attr, simplify_attr(t, attr));
  return map_get(&t->attrs, attr);
}

// 's' or 'u' for an integer with a signedness, or an array of those; 0 for any other type.
static char signedness(const Type *type) {
  while (type->element) type = type->element;
  return type->kind == TYPE_INTEGER && type->text ? type->text[0] : '\0';
}

// Records the signedness of the parameters or the results of a function in its attribute `name`.
static void mark_signedness(Verifier *v, Op *func, const char *name, const Type *const *types, int count) {
  const Attr *old = op_attr(func, name), **dicts = ARENA_NEW(v->scratch, const Attr *, count);
  if (old && (old->kind != ATTR_ARRAY || old->count != count)) return; // The verifier will say so.
  bool has_marks = false;
  for (int i = 0; i < count; i++) {
    dicts[i] = old ? old->items[i] : attr_dict(v->context, NULL, 0);
    if (!signedness(types[i]) || dicts[i]->kind != ATTR_DICT) continue;
    const char *mark = signedness(types[i]) == 'u' ? "sair.unsigned" : "sair.signed";
    dicts[i] = dict_set(v->context, dicts[i], mark, attr_unit(v->context));
    dicts[i] = dict_set(v->context, dicts[i], "sair.type", attr_string(v->context, spelled(v, types[i])));
    has_marks = true;
  }
  if (has_marks) op_set_attr(v->context, func, name, attr_array(v->context, dicts, count));
}

static const Value *value_with_signedness(const Op *op) {
  for (int i = 0; i < op->operand_count; i++)
    if (signedness(operand_type(op, i))) return op_operand(op, i);
  return op->result_count && signedness(result_type(op)) ? op->results : NULL;
}

// Checks and rewrites what depends on a signedness, while the types still have it.
static bool use_signedness(Verifier *v, Op *op) {
  const Attr *signature = op->kind == OP_FUNC ? op_attr(op, "function_type") : NULL;
  if (signature && signature->kind == ATTR_TYPE) {
    mark_signedness(v, op, "arg_attrs", signature->type->inputs, signature->type->input_count);
    mark_signedness(v, op, "res_attrs", signature->type->results, signature->type->result_count);
  }
  const Value *value = value_with_signedness(op);
  if (!value) return true;
  if (op_has(op, ELEMENTWISE) && op->kind != OP_SELECT)
    return op_error(v, op, "needs signless integers, but has %s", spelled(v, value->type));
  if (op->kind == OP_VECTOR_PRINT && op->operand_count == 1 && signedness(op_source(op)->type) == 'u') {
    Builder b = builder_before(v->context, op); // An index is printed without a sign.
    const Type *indices = type_with_element(v->context, value->type, type_index(v->context));
    use_set(op_source_use(op), build_simple(&b, OP_INDEX_CASTUI, (Value *[]){op_source(op)}, 1, indices)->results);
  }
  return true;
}

static void simplify_value(TypeSimplifier *t, Value *value) {
  if (value->type->kind == TYPE_MEMREF && value->type->element->kind == TYPE_VECTOR)
    map_put(&t->vectors, value, simple_type(t->v->context, value->type->element));
  value->type = simple_type(t->v->context, value->type);
}

// Memrefs of vectors. These functions check only what they need; the verifier checks the ops that they leave.

static bool adapt_access(Verifier *v, Op *op, int position, const Type *vector) {
  bool is_affine = op->kind == OP_AFFINE_LOAD || op->kind == OP_AFFINE_STORE;
  if (!check_counts(v, op, AT_LEAST(position + 1), !position) ||
      !check_type(v, op, "a value", position ? store_value(op)->type : result_type(op), vector) ||
      (is_affine && !check_attr(v, op, "map", ATTR_AFFINE_MAP)))
    return false;
  Builder b = builder_before(v->context, op);
  Value *memref = op_operand(op, position), *indices[MAX_RANK];
  int rank = (int)(memref->type->rank - vector->rank);
  if (!build_subscripts(v, &b, op, position + 1, is_affine ? op_attr(op, "map")->affine_map : NULL, rank, indices))
    return false;
  for (int dim = rank; dim < memref->type->rank; dim++) indices[dim] = build_index(&b, 0);
  if (!position) return replace_by(op, build_block_load(&b, vector, memref, indices));
  build_block_store(&b, store_value(op), memref, indices);
  op_erase(op);
  return true;
}

// The scalar that fills a constant or a broadcast, or null for any other vector.
static Value *build_repeated_scalar(Builder *b, const Value *vector) {
  Scalar bits;
  if (vector->type->kind != TYPE_VECTOR) return NULL;
  if (value_constant(vector, &bits)) return build_constant(b, vector->type->element, bits);
  return value_is(vector, OP_VECTOR_BROADCAST) && vector->op->operand_count == 1 ? op_source(vector->op) : NULL;
}

// Makes a transfer run along the new dimensions too, from 0 and in bounds.
static bool adapt_transfer(Verifier *v, Op *op, int position, const Type *vector) {
  int all = (int)operand_type(op, position)->rank, rank = all - (int)vector->rank;
  if (!check_counts(v, op, rank + 2, !position) || !check_attr(v, op, "permutation_map", ATTR_AFFINE_MAP) ||
      !check_attr(v, op, "in_bounds", ATTR_ARRAY))
    return false;
  const AffineMap *map = op_attr(op, "permutation_map")->affine_map;
  const Type *moved = position ? store_value(op)->type : result_type(op);
  if (!check_count(v, op, "entries in 'in_bounds'", op_attr(op, "in_bounds")->count, map->count) ||
      !check_count(v, op, "dimensions in its map", map->dim_count, rank) ||
      !check_count(v, op, "dimensions in its vector", moved->rank, map->count + vector->rank))
    return false;
  Builder b = builder_before(v->context, op);
  Value *operands[MAX_RANK + 2];
  const AffineExpr *results[MAX_RANK];
  const Attr *in_bounds[MAX_RANK];
  for (int i = 0; i < moved->rank; i++) {
    int64_t inner = i - map->count;
    if (inner >= 0 && moved->sizes[i] != vector->sizes[inner])
      return op_error(v, op, "needs a vector that ends in the sizes of %s", spelled(v, vector));
    results[i] = inner < 0 ? map->results[i] : affine_leaf(v->context, AFFINE_DIM, rank + inner);
    in_bounds[i] = inner < 0 ? op_attr(op, "in_bounds")->items[i] : attr_bool(v->context, true);
  }
  for (int i = 0; i <= position + rank; i++) operands[i] = op_operand(op, i);
  for (int i = position + rank + 1; i <= position + all; i++) operands[i] = build_index(&b, 0);
  if (!position) operands[all + 1] = build_repeated_scalar(&b, op_operand(op, rank + 1));
  if (!operands[all + 1]) return op_error(v, op, "needs a padding that repeats one scalar");
  op_set_operands(v->context, op, operands, all + 2);
  op_set_segments(v->context, op, (int64_t[]){1, position ? 1 : all, position ? all : 1, 0}, 4);
  op_set_attr(v->context, op, "in_bounds", attr_array(v->context, in_bounds, (int)moved->rank));
  op_set_attr(v->context, op, "permutation_map",
              attr_affine_map(v->context, affine_map(v->context, all, 0, results, (int)moved->rank)));
  return true;
}

static bool adapt_op(Verifier *v, Op *op, const Type *vector) {
  int position = access_memref_position(op);
  bool has_lanes = operand_type(op, position)->rank >= vector->rank; // The base buffer of a memref has no dimensions.
  switch (op->kind) {
  case OP_LOAD:
  case OP_STORE:
  case OP_AFFINE_LOAD:
  case OP_AFFINE_STORE:
  case OP_VECTOR_LOAD:
  case OP_VECTOR_STORE: return !has_lanes || adapt_access(v, op, position, vector);
  case OP_VECTOR_TRANSFER_READ:
  case OP_VECTOR_TRANSFER_WRITE: return !has_lanes || adapt_transfer(v, op, position, vector);
  default: return view_add_inner_dims(v, op, vector);
  }
}

bool simplify_types(Verifier *v, Op *module) {
  TypeSimplifier t = {v, {.arena = v->scratch}, {.arena = v->scratch}};
  OpList leaves = {0};
  WALK_OPS (op, module)
    if (!use_signedness(v, op)) return false;
  WALK_OPS (op, module) {
    for (int i = 0; i < op->result_count; i++) simplify_value(&t, op_result(op, i));
    FOR_EACH_CHILD_BLOCK (block, op)
      VEC_EACH (argument, block->arguments) simplify_value(&t, *argument);
    if (op->attrs) op->attrs = simple_attr(&t, op->attrs);
    if (!op->region_count) VEC_PUSH(v->scratch, &leaves, op);
  }
  VEC_EACH (op, leaves)
    if (access_memref_position(*op) < (*op)->operand_count)
      map_put(&t.vectors, *op, map_get(&t.vectors, op_operand(*op, access_memref_position(*op))));
  VEC_EACH (op, leaves)
    if (map_get(&t.vectors, *op) && !adapt_op(v, *op, map_get(&t.vectors, *op))) return false;
  return true;
}

// `builtin.unrealized_conversion_cast`, which a conversion of types leaves at its borders. It has no meaning of its
// own, so it must join two types with the same bits, or be undone by the casts that use it.

#define CAST_NAME "unrealized_conversion_cast"

// %a, %b : T, U to V
static bool parse_cast(Parser *p, OpDraft *op) {
  return parse_typed_operands(p, op) && parse(p, "to %T %D", &op->results, op);
}

// The op that converts between two types and keeps the bits, or OP_UNREGISTERED if there is none.
static OpKind plain_cast(const Type *from, const Type *to) {
  if (from->kind == TYPE_MEMREF || from->kind == TYPE_TENSOR)
    if (from->kind == to->kind && shapes_compatible(from, to) && from->strides == to->strides &&
        from->offset == to->offset)
      return from->kind == TYPE_MEMREF ? OP_MEMREF_CAST : OP_TENSOR_CAST;
  bool same_shape = type_is_shaped(from) ? from->kind == to->kind && from->kind != TYPE_MEMREF &&
                                               from->rank == to->rank && from->sizes == to->sizes
                                         : !type_is_shaped(to);
  from = type_element(from);
  to = type_element(to);
  bool are_words = type_is_integer(from) && type_is_integer(to) && from->bits == 64 && to->bits == 64;
  return same_shape && are_words ? OP_INDEX_CAST : OP_UNREGISTERED;
}

static bool is_plain(const Op *cast) {
  for (int i = 0; i < cast->result_count; i++) {
    if (cast->operand_count != cast->result_count) return false;
    const Type *from = operand_type(cast, i), *to = cast->results[i].type;
    if (from != to && !plain_cast(from, to)) return false;
  }
  return true;
}

static bool casts_results_of(const Op *user, const Op *cast) {
  if (!op_is_named(user, CAST_NAME) && !op_is_named(user, "builtin." CAST_NAME)) return false;
  if (user->operand_count != cast->result_count) return false;
  for (int i = 0; i < user->operand_count; i++)
    if (op_operand(user, i) != op_result(cast, i)) return false;
  return true;
}

static bool expand_cast(Verifier *v, Op *op) {
  if (!check_counts(v, op, AT_LEAST(0), AT_LEAST(1))) return false;
  Value **sources = op_operand_values(v->scratch, op, 0);
  if (is_plain(op)) {
    Builder b = builder_before(v->context, op);
    for (int i = 0; i < op->result_count; i++)
      sources[i] = build_cast(&b, plain_cast(sources[i]->type, op->results[i].type), sources[i], op->results[i].type);
    op_replace(op, sources);
    return true;
  }
  for (int i = 0; i < op->result_count; i++)
    while (op->results[i].first_use) {
      Op *user = op->results[i].first_use->owner;
      if (!casts_results_of(user, op))
        return op_error(v, op, "to %s has no meaning, and nothing undoes it", spelled(v, op->results[i].type));
      op_set_operands(v->context, user, sources, op->operand_count);
    }
  op_erase(op);
  return true;
}

const Syntax type_expansions[] = {
    {.other_name = CAST_NAME, .parse = parse_cast, .expand = expand_cast},
    {.other_name = "builtin." CAST_NAME, .parse = parse_cast, .expand = expand_cast},
    {0},
};
