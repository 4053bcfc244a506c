// The ops that copy, free or view a memref.
//   %b = bufferization.clone %a      →      %b = memref.alloc(…);  memref.copy %a, %b
#include "frontend/mlir/expansions/building.h"

static bool check_memrefs(Verifier *v, const Op *op) {
  return check_ranked(v, op, op_source(op)->type, TYPE_MEMREF) && check_ranked(v, op, result_type(op), TYPE_MEMREF) &&
         check_type(v, op, "elements", result_type(op)->element, op_source(op)->type->element);
}

static bool expand_clone(Verifier *v, Op *op) {
  if (!check_counts(v, op, 1, 1) || !check_ranked(v, op, op_source(op)->type, TYPE_MEMREF)) return false;
  Builder b = builder_before(v->context, op);
  Value *source = op_source(op), *sizes[MAX_RANK];
  const Type *type = source->type;
  build_extents(&b, source, sizes);
  Value *copy = build_array(&b, type_memref(v->context, type->element, type->sizes, (int)type->rank), sizes);
  build_simple(&b, OP_MEMREF_COPY, (Value *[]){source, copy}, 2, NULL);
  return replace_by(op, build_cast(&b, OP_MEMREF_CAST, copy, result_type(op)));
}

// %m, 64 : T. Since MLIR 21 the op returns the memref.
static bool parse_assume_alignment(Parser *p, OpDraft *op) {
  Ref memref;
  int64_t alignment;
  const Type *type;
  return parse(p, "%v , %i %D : %t", &memref, &alignment, op, &type) && add_operand(p, op, memref, type) &&
         add_result(p, op, type);
}

// For the ops that change nothing here, such as a cast between memory spaces.
static bool expand_to_operand(Verifier *v, Op *op) {
  return check_counts(v, op, 1, op->result_count > 0) &&
         (!op->result_count || check_type(v, op, "a result", result_type(op), op_source(op)->type)) &&
         replace_by(op, op_source(op));
}

// A `memref.reinterpret_cast` of `source`. Constants go into its static lists.
static Value *build_strided_view(Builder *b, Value *source, const Type *type, Value *offset, Value *const *sizes,
                                 Value *const *strides) {
  Value *operands[2 + 2 * MAX_RANK] = {source};
  Value *const *lists[] = {&offset, sizes, strides};
  static const char *const names[] = {"static_offsets", "static_sizes", "static_strides"};
  int64_t segments[4] = {1};
  const Attr *attrs = NULL;
  int count = 1;
  for (int list = 0; list < 3; list++) {
    int64_t entries[MAX_RANK];
    int length = list ? (int)type->rank : 1;
    for (int i = 0; i < length; i++) {
      if (value_constant(lists[list][i], &entries[i]) && entries[i] >= 0) continue;
      entries[i] = DYNAMIC;
      operands[count++] = lists[list][i];
      segments[1 + list]++;
    }
    attrs = dict_set(b->context, attrs, names[list], attr_i64s(b->context, entries, length));
  }
  Op *view = build_simple(b, OP_REINTERPRET_CAST, operands, count, type);
  view->attrs = attrs;
  op_set_segments(b->context, view, segments, 4);
  return view->results;
}

// The static size or stride `known`, or `unknown` if that is dynamic.
static Value *known_or(Builder *b, int64_t known, Value *unknown) {
  return known == DYNAMIC ? unknown : build_index(b, known);
}

// %m (i, j) -> (j, i) : T to U
static bool parse_transpose(Parser *p, OpDraft *op) {
  Ref source;
  const AffineMap *map;
  return parse_ref(p, &source) && parse_affine_map(p, &map) &&
         add_attr(p, op, "permutation", attr_affine_map(p->context, map)) && parse_view_types(p, op, source, "to");
}

static bool expand_transpose(Verifier *v, Op *op) {
  if (!check_counts(v, op, 1, 1) || !check_memrefs(v, op) || !check_attr(v, op, "permutation", ATTR_AFFINE_MAP))
    return false;
  const AffineMap *map = op_attr(op, "permutation")->affine_map;
  const Type *from = op_source(op)->type;
  int rank = (int)from->rank;
  if (map->dim_count != rank || result_type(op)->rank != rank || !map_is_permutation(map))
    return op_error(v, op, "needs a permutation of the dimensions of %s", spelled(v, from));
  Builder b = builder_before(v->context, op);
  Op *layout = build_strided_metadata(&b, op_source(op));
  Value *sizes[MAX_RANK], *strides[MAX_RANK];
  for (int i = 0; i < rank; i++) {
    int dim = (int)map->results[i]->value;
    sizes[i] = known_or(&b, from->sizes[dim], op_result(layout, 2 + dim));
    strides[i] = known_or(&b, memref_stride(from, dim), op_result(layout, 2 + rank + dim));
  }
  Value *offset = known_or(&b, from->offset, op_result(layout, 1));
  return replace_by(op, build_strided_view(&b, op_source(op), result_type(op), offset, sizes, strides));
}

// %m(%shape) : (T, SHAPE) -> U
static bool parse_reshape(Parser *p, OpDraft *op) {
  RefList operands = {0};
  return parse(p, "%V ( %V )", &operands, &operands) && parse_functional_signature(p, op, operands);
}

// The product of two sizes, which stops at the greatest index where it would overflow.
static Value *build_saturated_product(Builder *b, Value *left, Value *right) {
  Value *most = build_index(b, INT64_MAX);
  Value *room = build_binary(b, OP_DIVUI, most, build_binary_int(b, OP_MAXSI, right, 1));
  Value *fits = build_compare(b, CMPI_ULE, left, room);
  return build_select(b, fits, build_binary(b, OP_MULI, left, right), most);
}

// The view of type `to` that a `memref.reshape` gives. `source_count` is the number of elements that it must have.
static Value *build_reshaped(Builder *b, const Op *op, Value *source_count, const Type *to) {
  Value *sizes[MAX_RANK], *strides[MAX_RANK], *zero = build_index(b, 0), *wanted = build_index(b, 1);
  for (int dim = (int)to->rank - 1; dim >= 0; dim--) {
    Value *size = build_load(b, reshape_shape(op), (Value *[]){build_index(b, dim)});
    size = build_cast(b, OP_INDEX_CAST, size, zero->type);
    sizes[dim] = known_or(b, to->sizes[dim], size);
    build_check(b, CMPI_SGE, size, zero, "an array cannot have the size {0}");
    build_check(b, CMPI_EQ, size, sizes[dim], "'%s' asks for {0} elements in dimension %d, but the result has {1}",
                op->name, dim);
    strides[dim] = wanted;
    wanted = build_saturated_product(b, wanted, sizes[dim]);
  }
  build_check(b, CMPI_EQ, wanted, source_count, "'%s' asks for {0} elements, but its source has {1}", op->name);
  return build_strided_view(b, op_source(op), to, zero, sizes, strides);
}

static Value *build_unranked(Builder *b, const Op *op, Value *source_count, int rank) {
  int64_t sizes[MAX_RANK];
  for (int dim = 0; dim < rank; dim++) sizes[dim] = DYNAMIC;
  Value *view = build_reshaped(b, op, source_count, type_memref(b->context, result_type(op)->element, sizes, rank));
  return build_cast(b, OP_MEMREF_CAST, view, result_type(op));
}

// An unranked result needs a branch for each rank from `least` on.
static Value *build_any_rank(Builder *b, const Op *op, Value *source_count, Value *rank, int least) {
  if (least == MAX_RANK) return build_unranked(b, op, source_count, least);
  Op *branch = build_if_begin(b, build_compare(b, CMPI_EQ, rank, build_index(b, least)), &op->results->type, 1);
  build_else(b, branch, (Value *[]){build_unranked(b, op, source_count, least)});
  build_if_end(b, branch, (Value *[]){build_any_rank(b, op, source_count, rank, least + 1)});
  return branch->results;
}

static bool expand_reshape(Verifier *v, Op *op) {
  if (!check_counts(v, op, 2, 1)) return false;
  const Type *from = op_source(op)->type, *shape = reshape_shape(op)->type, *to = result_type(op);
  if (from->kind != TYPE_MEMREF || to->kind != TYPE_MEMREF) return op_error(v, op, "takes and gives a memref");
  if (!check_type(v, op, "elements", to->element, from->element)) return false;
  if (from->strides || to->strides) return op_error(v, op, "supports only the row-major layout");
  if (shape->kind != TYPE_MEMREF || shape->rank != 1 || !type_is_integer(shape->element) ||
      (to->rank != UNRANKED && shape->sizes[0] != to->rank))
    return op_error(v, op, "needs a memref of %s, but has %s",
                    to->rank == UNRANKED ? "integers" : counted(v, to->rank, "integers"), spelled(v, shape));
  Builder b = builder_before(v->context, op);
  Value *source_count = build_element_count(&b, op_source(op));
  if (to->rank != UNRANKED) return replace_by(op, build_reshaped(&b, op, source_count, to));
  Value *rank = build_dim(&b, reshape_shape(op), 0);
  build_check(&b, CMPI_SLE, rank, build_index(&b, MAX_RANK), "an array cannot have {0} dimensions; the most is {1}");
  return replace_by(op, build_any_rank(&b, op, source_count, rank, 0));
}

// %m(%size) : T to U
static bool parse_realloc(Parser *p, OpDraft *op) {
  Ref source;
  RefList size = {0};
  return parse_ref(p, &source) && (!consume(p, "(") || parse(p, "%V )", &size)) &&
         parse_view_types(p, op, source, "to") && add_index_operands(p, op, size);
}

// Allocates, copies and frees. Only the first size changes; the others are those of vectors that the memref held.
static bool expand_realloc(Verifier *v, Op *op) {
  if (!check_counts(v, op, AT_LEAST(1), 1) || !check_memrefs(v, op)) return false;
  const Type *from = op_source(op)->type, *to = result_type(op);
  bool rows_agree = from->rank > 0 && from->rank == to->rank;
  for (int dim = 1; rows_agree && dim < to->rank; dim++)
    rows_agree = to->sizes[dim] != DYNAMIC && to->sizes[dim] == from->sizes[dim];
  if (!rows_agree) return op_error(v, op, "cannot resize %s to %s", spelled(v, from), spelled(v, to));
  if (!check_count(v, op, "dynamic sizes", op->operand_count - 1, type_dynamic_size_count(to)) ||
      !check_indices(v, op, segment_from(op, 1)))
    return false;
  Builder b = builder_before(v->context, op);
  Value *old = op_source(op), *sizes[MAX_RANK];
  Value *resized = build_alloc(&b, OP_ALLOC, to, op_operand_values(v->scratch, op, 1));
  if (op_int_attr(op, "alignment", 0) > op_int_attr(resized->op, "alignment", 0))
    op_set_attr(v->context, resized->op, "alignment", op_attr(op, "alignment"));
  build_extents(&b, old, sizes);
  sizes[0] = build_binary(&b, OP_MINSI, sizes[0], build_dim(&b, resized, 0));
  ForNest loops = {0};
  for_nest_begin(&b, &loops, sizes, (int)to->rank);
  build_store(&b, build_load(&b, old, loops.indices), resized, loops.indices);
  for_nest_end(&b, &loops);
  build_simple(&b, OP_DEALLOC, &old, 1, NULL);
  return replace_by(op, resized);
}

// (%a, %b : T, U) if (%c, %d) retain (%r : V)
static bool parse_dealloc(Parser *p, OpDraft *op) {
  RefList conditions = {0};
  const Type *flag = type_integer(p->context, 1);
  bool frees = consume(p, "(");
  if ((frees && !parse_typed_operands(p, op)) || !end_segment(p, op)) return false;
  if (frees && !(parse(p, ") if ( %V )", &conditions) && add_operands(p, op, conditions, flag))) return false;
  end_segment(p, op);
  int first_retained = op->operands.count;
  if (consume(p, "retain") && !(expect(p, "(") && parse_typed_operands(p, op) && expect(p, ")"))) return false;
  for (int i = first_retained; i < op->operands.count; i++) add_result(p, op, flag);
  return end_segment(p, op) && parse(p, "%D", op);
}

static bool check_dealloc(Verifier *v, const Op *op) {
  int count = op_segment(op, 0).count;
  const Type *flag = type_integer(v->context, 1);
  if (!check_count(v, op, "conditions", op_segment(op, 1).count, count) ||
      !check_count(v, op, "results", op->result_count, op_segment(op, 2).count))
    return false;
  for (int i = 0; i < op->operand_count; i++) {
    const Type *type = operand_type(op, i);
    bool is_condition = i >= count && i < 2 * count;
    if (is_condition ? !check_type(v, op, "a condition", type, flag) : !check_ranked(v, op, type, TYPE_MEMREF))
      return false;
  }
  for (int i = 0; i < op->result_count; i++)
    if (!check_type(v, op, "a result", op->results[i].type, flag)) return false;
  return true;
}

static Value *build_address(Builder *b, Value *memref) {
  return build_simple(b, OP_EXTRACT_POINTER, &memref, 1, type_index(b->context))->results;
}

// Whether one of the first `count` entries of `table` is `address`.
static Value *build_is_listed(Builder *b, Value *table, int count, Value *address) {
  Value *found = build_bool(b, false);
  if (!count) return found;
  ForNest loops = {.carried = &found, .carried_count = 1};
  for_nest_begin(b, &loops, (Value *[]){build_index(b, count)}, 1);
  found = build_binary(b, OP_ORI, found, build_compare(b, CMPI_EQ, build_load(b, table, loops.indices), address));
  for_nest_end(b, &loops);
  return found;
}

// Frees each owned buffer once, unless it is retained, and tells whether each retained buffer was owned. The addresses
// go into tables, with 0 for a buffer that is not owned, so the size of the code is linear in their number.
static bool expand_dealloc(Verifier *v, Op *op) {
  if (!check_rule(v, op, &(OpRule){.verify = check_dealloc, AT_LEAST(0), AT_LEAST(0), .segments = 3})) return false;
  Builder b = builder_before(v->context, op);
  int count = op_segment(op, 0).count, kept = op->result_count;
  Value *zero = build_index(&b, 0), **addresses = ARENA_NEW(v->scratch, Value *, count + kept);
  Value **retained = addresses + count;
  Value *owned = build_stack_array(&b, zero->type, count);
  Value *spared = build_stack_array(&b, zero->type, kept);
  for (int i = 0; i < count + kept; i++) addresses[i] = build_address(&b, op_operand(op, i < count ? i : count + i));
  for (int i = 0; i < kept; i++) build_store(&b, retained[i], spared, (Value *[]){build_index(&b, i)});
  for (int i = 0; i < count; i++) {
    Value *memref = op_operand(op, i), *is_owned = op_operand(op, count + i), *address = addresses[i];
    Value *is_spared = build_is_listed(&b, spared, kept, address);
    is_spared = build_binary(&b, OP_ORI, is_spared, build_is_listed(&b, owned, i, address));
    Value *entry = build_select(&b, is_owned, address, zero);
    build_store(&b, entry, owned, (Value *[]){build_index(&b, i)});
    Op *branch = build_if_begin(&b, build_compare(&b, CMPI_UGT, is_owned, is_spared), NULL, 0);
    build_simple(&b, OP_DEALLOC, &memref, 1, NULL);
    build_if_end(&b, branch, NULL);
  }
  for (int i = 0; i < kept; i++) retained[i] = build_is_listed(&b, owned, count, retained[i]);
  op_replace(op, retained);
  return true;
}

const Syntax memref_expansions[] = {
    {.other_name = "bufferization.clone", .parse = parse_one_to_one, .expand = expand_clone},
    {.other_name = "bufferization.dealloc", .parse = parse_dealloc, .expand = expand_dealloc},
    {.other_name = "memref.assume_alignment", .parse = parse_assume_alignment, .expand = expand_to_operand},
    {.other_name = "memref.memory_space_cast", .parse = parse_one_to_one, .expand = expand_to_operand},
    {.other_name = "memref.realloc", .parse = parse_realloc, .expand = expand_realloc},
    {.other_name = "memref.reshape", .parse = parse_reshape, .expand = expand_reshape},
    {.other_name = "memref.transpose", .parse = parse_transpose, .expand = expand_transpose},
    {.other_name = "vector.type_cast", .parse = parse_one_to_one, .expand = expand_to_operand},
    {0},
};
