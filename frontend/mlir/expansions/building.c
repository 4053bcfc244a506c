// The forms, checks and builders that the expansions share. building.h says what each does.
#include "frontend/mlir/expansions/building.h"

#include <string.h>

// Forms

bool parse_uniform(Parser *p, OpDraft *op, int count) {
  RefList operands = {0};
  const Type *type;
  if (!parse_refs(p, &operands) || !parse_flags(p, op) || !parse(p, "%D : %t", op, &type)) return false;
  for (int i = 0; i < count; i++) add_result(p, op, type);
  return add_operands(p, op, operands, type);
}

bool parse_one_to_one(Parser *p, OpDraft *op) {
  Ref source;
  return parse_ref(p, &source) && parse_view_types(p, op, source, "to");
}

bool parse_functional(Parser *p, OpDraft *op) {
  RefList operands = {0};
  return parse_refs(p, &operands) && parse_functional_signature(p, op, operands);
}

bool parse_ints_as(Parser *p, OpDraft *op, const char *name) {
  Int64List ints = {0};
  return parse(p, "%I", &ints) && add_attr(p, op, name, attr_i64s(p->context, ints.items, ints.count));
}

// Checks

bool op_is_named(const Op *op, const char *name) { return op && strcmp(op->name, name) == 0; }

bool check_counts(Verifier *v, const Op *op, int operands, int results) {
  return check_rule(v, op, &(OpRule){.operands = operands, .results = results});
}

bool check_array(Verifier *v, const Op *op, const Type *type) {
  return check_ranked(v, op, type, type->kind == TYPE_MEMREF ? TYPE_MEMREF : TYPE_TENSOR) &&
         (type_is_number(type->element) || op_error(v, op, "needs an array of numbers, but has %s", spelled(v, type)));
}

static bool append_ints(Arena *arena, const Attr *attr, Int64List *ints) {
  if (attr->kind == ATTR_ARRAY) {
    for (int i = 0; i < attr->count; i++) {
      if (!attr_is_int_within(attr->items[i], INT64_MIN, INT64_MAX)) return false;
      VEC_PUSH(arena, ints, attr->items[i]->integer);
    }
    return true;
  }
  bool is_dense = attr->kind == ATTR_DENSE && type_element_count(attr->type) <= MAX_LOOPS;
  if ((!is_dense && attr->kind != ATTR_INTS) || !type_is_integer(type_element(attr->type))) return false;
  for (int i = 0; i < (is_dense ? type_element_count(attr->type) : attr->count); i++)
    VEC_PUSH(arena, ints, is_dense ? dense_element(attr, i) : attr->ints[i]);
  return true;
}

bool read_ints(Verifier *v, const Op *op, const char *name, Int64List *ints) {
  *ints = (Int64List){0};
  return (op_attr(op, name) && append_ints(v->scratch, op_attr(op, name), ints)) ||
         op_error(v, op, "needs the attribute '%s' as a list of integers", name);
}

bool read_dims(Verifier *v, const Op *op, const char *name, int64_t rank, Int64List *dims, uint32_t *set) {
  *set = 0;
  if (!read_ints(v, op, name, dims)) return false;
  VEC_EACH (dim, *dims) {
    if (*dim < 0 || *dim >= rank || *set >> *dim & 1)
      return op_error(v, op, "needs '%s' to hold different dimensions below %d", name, (int)rank);
    *set |= 1U << *dim;
  }
  return true;
}

bool check_scalar_body(Verifier *v, const Op *op, const Type *const *arguments, int count, const Type *result) {
  const Block *body = op_body(op);
  if (!body || body->next || !body->last || body->last->kind != OP_YIELD || body->last->operand_count != 1)
    return op_error(v, op, "needs a body of one block, which yields one value");
  if (!check_count(v, op, "block arguments", body->arguments.count, count)) return false;
  for (int i = 0; i < count; i++)
    if (!check_type(v, op, "a block argument", block_argument(body, i)->type, arguments[i])) return false;
  return check_type(v, op, "a yielded value", block_yielded(body, 0)->type, result);
}

// Builders

Value *build_body_copy(Builder *b, Arena *scratch, const Op *op, Value *const *arguments) {
  Map copies = {.arena = scratch};
  const Block *body = op_body(op);
  for (int i = 0; i < body->arguments.count; i++) map_put(&copies, block_argument(body, i), arguments[i]);
  for (const Op *inner = body->first; inner != body->last; inner = inner->next) build_clone(b, inner, &copies);
  return value_copy(&copies, block_yielded(body, 0));
}

Value *inline_body(Builder *b, Block *body, Value *const *arguments) {
  return op_source(inline_block(b, body, arguments));
}

Value *build_extent(Builder *b, Value *array, int dim) {
  if (array->type->kind == TYPE_MEMREF) return build_dim(b, array, dim);
  if (array->type->sizes[dim] != DYNAMIC) return build_index(b, array->type->sizes[dim]);
  return build_simple(b, OP_TENSOR_DIM, (Value *[]){array, build_index(b, dim)}, 2, type_index(b->context))->results;
}

void build_extents(Builder *b, Value *array, Value **sizes) {
  for (int dim = 0; dim < array->type->rank; dim++) sizes[dim] = build_extent(b, array, dim);
}

Value *build_read(Builder *b, Value *array, Value *const *indices) {
  return array->type->kind == TYPE_MEMREF ? build_load(b, array, indices) : build_tensor_extract(b, array, indices);
}

Value *build_write(Builder *b, Value *element, Value *array, Value *const *indices) {
  if (array->type->kind == TYPE_TENSOR) return build_tensor_insert(b, element, array, indices);
  build_store(b, element, array, indices);
  return array;
}

Value *build_array(Builder *b, const Type *type, Value *const *sizes) {
  Value *dynamic[MAX_RANK];
  int count = 0;
  for (int dim = 0; dim < type->rank; dim++)
    if (type->sizes[dim] == DYNAMIC) dynamic[count++] = sizes[dim];
  if (type->kind == TYPE_MEMREF) return build_alloc(b, OP_ALLOC, type, dynamic);
  return build_simple(b, OP_TENSOR_EMPTY, dynamic, count, type)->results;
}

Value *build_stack_array(Builder *b, const Type *element, int64_t count) {
  return build_alloc(b, OP_ALLOCA, type_memref(b->context, element, &count, 1), NULL);
}

void build_extent_check(Builder *b, const Op *op, Value *array, int dim, Value *model, int model_dim) {
  Value *size = build_extent(b, array, dim);
  build_check(b, CMPI_EQ, size, build_extent(b, model, model_dim),
              "'%s' needs equal sizes, but dimension %d of %%%s has {0}, and dimension %d of %%%s has {1}", op->name,
              dim, array->name ? array->name : "?", model_dim, model->name ? model->name : "?");
}

Value *build_applied(Builder *b, OpKind kind, const AffineMap *map, Value *const *operands) {
  Op *op = build_simple(b, kind, operands, map->dim_count + map->symbol_count, type_index(b->context));
  op_set_attr(b->context, op, "map", attr_affine_map(b->context, map));
  return op->results;
}

bool build_subscripts(Verifier *v, Builder *b, const Op *op, int first, const AffineMap *map, int rank,
                      Value **indices) {
  int count = op->operand_count - first;
  if (!check_count(v, op, "indices", map ? map->count : count, rank) ||
      !check_indices(v, op, segment_from(op, first)) ||
      (map && !check_count(v, op, "operands for its map", count, map->dim_count + map->symbol_count)))
    return false;
  Value **operands = op_operand_values(v->scratch, op, first);
  for (int dim = 0; dim < rank; dim++) {
    const AffineMap *one =
        map ? affine_map(v->context, map->dim_count, map->symbol_count, map->results + dim, 1) : NULL;
    indices[dim] = one ? build_applied(b, OP_AFFINE_APPLY, one, operands) : operands[dim];
  }
  return true;
}

Op *build_nest_begin(Builder *b, Value *const *operands, int count, const AffineMap *const *maps) {
  Context *context = b->context;
  Op *nest = build_generic_begin(b, op_infos[OP_LINALG_GENERIC].name, operands, count, maps);
  const AffineMap *written = op_attr(nest, "indexing_maps")->items[count - 1]->affine_map;
  static const char *const kinds[] = {"#linalg.iterator_type<reduction>", "#linalg.iterator_type<parallel>"};
  const Attr *iterators[MAX_RANK];
  for (int loop = 0; loop < written->dim_count; loop++) {
    bool is_parallel = false;
    for (int i = 0; i < written->count; i++) is_parallel |= written->results[i]->value == loop;
    iterators[loop] = attr_text(context, ATTR_OPAQUE, kinds[is_parallel], strlen(kinds[is_parallel]));
  }
  op_set_attr(context, nest, "iterator_types", attr_array(context, iterators, written->dim_count));
  return nest;
}

// Reads a vector of type `vector`, or writes `written` if that is not null. One contiguous row is a plain load or
// store, and anything else a transfer.
static Op *build_block_access(Builder *b, const Type *vector, Value *written, Value *memref, Value *const *indices) {
  Context *context = b->context;
  Value *operands[MAX_RANK + 2] = {written};
  int count = written != NULL, rank = (int)memref->type->rank;
  operands[count++] = memref;
  for (int dim = 0; dim < rank; dim++) operands[count++] = indices[dim];
  if (vector->rank == 1 && memref_stride(memref->type, rank - 1) == 1)
    return build_simple(b, written ? OP_VECTOR_STORE : OP_VECTOR_LOAD, operands, count, written ? NULL : vector);

  if (!written) operands[count++] = build_constant(b, vector->element, 0);
  Op *op = build_simple(b, written ? OP_VECTOR_TRANSFER_WRITE : OP_VECTOR_TRANSFER_READ, operands, count,
                        written ? NULL : vector);
  int64_t dims[MAX_RANK];
  const Attr *in_bounds[MAX_RANK];
  for (int i = 0; i < vector->rank; i++) {
    dims[i] = rank - vector->rank + i;
    in_bounds[i] = attr_bool(context, true);
  }
  op_set_attr(context, op, "permutation_map",
              attr_affine_map(context, map_of_dims(context, rank, dims, (int)vector->rank)));
  op_set_attr(context, op, "in_bounds", attr_array(context, in_bounds, (int)vector->rank));
  op_set_segments(context, op, (int64_t[]){1, written ? 1 : rank, written ? rank : 1, 0}, 4);
  return op;
}

Value *build_block_load(Builder *b, const Type *vector, Value *memref, Value *const *indices) {
  return build_block_access(b, vector, NULL, memref, indices)->results;
}

void build_block_store(Builder *b, Value *vector, Value *memref, Value *const *indices) {
  build_block_access(b, vector->type, vector, memref, indices);
}

// Loops and updates

void for_nest_add(Builder *b, ForNest *loops, Value *lower, Value *upper, Value *step) {
  Op *loop = build_for_begin(b, lower, upper, step, loops->carried, loops->carried_count);
  loops->indices[loops->rank++] = for_index(loop);
  for (int i = 0; i < loops->carried_count; i++) loops->carried[i] = for_carried(loop, i);
}

void for_nest_begin(Builder *b, ForNest *loops, Value *const *sizes, int count) {
  Value *zero = build_index(b, 0), *one = build_index(b, 1);
  for (int dim = 0; dim < count; dim++) for_nest_add(b, loops, zero, sizes[dim], one);
}

void for_nest_end(Builder *b, ForNest *loops) {
  while (loops->rank) {
    Op *loop = block_parent(loops->indices[--loops->rank]->block);
    build_for_end(b, loop, loops->carried);
    for (int i = 0; i < loops->carried_count; i++) loops->carried[i] = op_result(loop, i);
  }
}

bool read_update_kind(Verifier *v, const Op *op, const Attr *kind, const Type *type, OpKind *combiner) {
  // In the order of MLIR's numbers.
  static const struct {
    const char *name;
    OpKind combiner;
  } kinds[] = {{"addf", OP_ADDF},  {"addi", OP_ADDI},       {"assign", OP_UNREGISTERED}, {"maximumf", OP_MAXIMUMF},
               {"maxs", OP_MAXSI}, {"maxu", OP_MAXUI},      {"minimumf", OP_MINIMUMF},   {"mins", OP_MINSI},
               {"minu", OP_MINUI}, {"mulf", OP_MULF},       {"muli", OP_MULI},           {"ori", OP_ORI},
               {"andi", OP_ANDI},  {"maxnumf", OP_MAXNUMF}, {"minnumf", OP_MINNUMF},     {"xori", OP_XORI}};
  for (int i = 0; kind && i < COUNT_OF(kinds); i++) {
    if (kind->kind == ATTR_STRING ? strcmp(kind->string, kinds[i].name) != 0 : !attr_is_int_within(kind, i, i))
      continue;
    *combiner = kinds[i].combiner;
    const Type *element = type->kind == TYPE_VECTOR ? type->element : type;
    bool suits = !*combiner || (op_infos[*combiner].types == TYPES_FLOAT) == type_is_float(element);
    return (type_is_scalar(element) && suits) || op_error(v, op, "cannot '%s' %s", kinds[i].name, spelled(v, type));
  }
  return op_error(v, op, "needs a kind such as 'addf', 'addi' or 'maxs'");
}
