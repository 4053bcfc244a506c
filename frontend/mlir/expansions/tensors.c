// The `tensor` and `linalg` ops that compute each element from its indices, or put it where a table says.
//   tensor.gather %x[%places] gather_dims([0])      →      linalg.generic { %x[%places[%i, 0], %j] }
#include "frontend/mlir/expansions/building.h"

NAMED_OPERAND(gather_indices, 1)
NAMED_OPERAND(scatter_indices, 2)

// `gather_dims([0, 2]) unique : (T, U) -> V`
static bool parse_indexed(Parser *p, OpDraft *op, RefList operands, const char *dims) {
  return parse(p, "[ %V ]", &operands) && expect(p, dims) && expect(p, "(") && parse_ints_as(p, op, dims) &&
         expect(p, ")") && parse_unit_attr(p, op, "unique") && parse_functional_signature(p, op, operands);
}

static bool parse_gather(Parser *p, OpDraft *op) {
  RefList operands = {0};
  return parse_refs(p, &operands) && parse_indexed(p, op, operands, "gather_dims");
}

static bool parse_scatter(Parser *p, OpDraft *op) {
  RefList operands = {0};
  return parse(p, "%V into %V", &operands, &operands) && parse_indexed(p, op, operands, "scatter_dims");
}

// What a gather reads, or a scatter writes. Each row of `places` selects a slice of `whole`, with an index for each of
// `dims`. The tensor of all those slices has the batch dimensions of `places`, and then the dimensions of `whole`:
//   whole: 4x5x6, places: 7x1, dims: [1]      →      slices: 7x4x1x6, or 7x4x6 if `drops_dims`
typedef struct {
  Value *whole, *places;
  Int64List dims;
  uint32_t is_indexed; // A bit for each of `dims`.
  int batch_rank;
  bool drops_dims;
} SliceSelection;

static bool read_selection(Verifier *v, const Op *op, const char *dims, const Type *slices, SliceSelection *s) {
  const Type *whole = s->whole->type, *places = s->places->type;
  if (!check_ranked(v, op, whole, TYPE_TENSOR) || !check_ranked(v, op, places, TYPE_TENSOR) ||
      !check_ranked(v, op, slices, TYPE_TENSOR) || !check_type(v, op, "elements", slices->element, whole->element) ||
      !read_dims(v, op, dims, whole->rank, &s->dims, &s->is_indexed))
    return false;
  s->batch_rank = (int)places->rank - 1;
  if (!type_is_integer(places->element) || !places->rank || places->sizes[s->batch_rank] != s->dims.count)
    return op_error(v, op, "needs rows of %s, but has %s", counted(v, s->dims.count, "integers"), spelled(v, places));
  s->drops_dims = slices->rank != s->batch_rank + whole->rank;
  bool fits = !s->drops_dims || slices->rank == s->batch_rank + whole->rank - s->dims.count;
  int next = 0;
  for (; fits && next < s->batch_rank; next++) fits = slices->sizes[next] == places->sizes[next];
  for (int dim = 0; fits && dim < whole->rank; dim++) {
    bool is_indexed = s->is_indexed >> dim & 1;
    if (!is_indexed || !s->drops_dims) fits = slices->sizes[next++] == (is_indexed ? 1 : whole->sizes[dim]);
  }
  return fits || op_error(v, op, "does not select slices of type %s", spelled(v, slices));
}

// For each dimension of `whole`, finds the dimension of the slices that runs along it, or -1 if it is indexed.
static void find_slice_dims(const SliceSelection *s, int *along) {
  for (int dim = 0, next = s->batch_rank; dim < s->whole->type->rank; dim++) {
    bool is_indexed = s->is_indexed >> dim & 1;
    along[dim] = is_indexed ? -1 : next;
    next += !is_indexed || !s->drops_dims;
  }
}

// Gives the indices in `whole` of the element that the slices have at `point`.
static void build_place(Builder *b, const SliceSelection *s, Value *const *point, Value **indices) {
  Value *entry[MAX_RANK];
  int along[MAX_RANK];
  find_slice_dims(s, along);
  for (int dim = 0; dim < s->batch_rank; dim++) entry[dim] = point[dim];
  for (int dim = 0; dim < s->whole->type->rank; dim++) indices[dim] = along[dim] < 0 ? NULL : point[along[dim]];
  for (int i = 0; i < s->dims.count; i++) {
    entry[s->batch_rank] = build_index(b, i);
    indices[s->dims.items[i]] = build_cast(b, OP_INDEX_CAST, build_read(b, s->places, entry), type_index(b->context));
  }
}

static bool expand_gather(Verifier *v, Op *op) {
  if (!check_counts(v, op, 2, 1)) return false;
  SliceSelection s = {.whole = op_source(op), .places = gather_indices(op)};
  if (!read_selection(v, op, "gather_dims", result_type(op), &s)) return false;
  Builder b = builder_before(v->context, op);
  Value *sizes[MAX_RANK] = {0}, *point[MAX_RANK], *indices[MAX_RANK];
  int along[MAX_RANK];
  find_slice_dims(&s, along);
  for (int dim = 0; dim < s.batch_rank; dim++) sizes[dim] = build_extent(&b, s.places, dim);
  for (int dim = 0; dim < s.whole->type->rank; dim++)
    if (along[dim] >= 0) sizes[along[dim]] = build_extent(&b, s.whole, dim);
  Op *nest = build_nest_begin(&b, (Value *[]){build_array(&b, result_type(op), sizes)}, 1, NULL);
  for (int dim = 0; dim < result_type(op)->rank; dim++) point[dim] = build_linalg_index(&b, dim);
  build_place(&b, &s, point, indices);
  return replace_by(op, build_generic_end(&b, nest, build_read(&b, s.whole, indices)));
}

// Where places repeat, the last slice wins.
static bool expand_scatter(Verifier *v, Op *op) {
  if (!check_counts(v, op, 3, 1) || !check_type(v, op, "a result", result_type(op), op_destination(op)->type))
    return false;
  Value *slices = op_source(op), *whole = op_destination(op), *sizes[MAX_RANK], *indices[MAX_RANK];
  SliceSelection s = {.whole = whole, .places = scatter_indices(op)};
  if (!read_selection(v, op, "scatter_dims", slices->type, &s)) return false;
  Builder b = builder_before(v->context, op);
  int along[MAX_RANK];
  find_slice_dims(&s, along);
  for (int dim = 0; dim < s.batch_rank; dim++) build_extent_check(&b, op, slices, dim, s.places, dim);
  for (int dim = 0; dim < whole->type->rank; dim++)
    if (along[dim] >= 0) build_extent_check(&b, op, slices, along[dim], whole, dim);
  build_extents(&b, slices, sizes);
  ForNest loops = {.carried = &whole, .carried_count = 1};
  for_nest_begin(&b, &loops, sizes, (int)slices->type->rank);
  build_place(&b, &s, loops.indices, indices);
  whole = build_write(&b, build_read(&b, slices, loops.indices), whole, indices);
  for_nest_end(&b, &loops);
  return replace_by(op, whole);
}

static bool expand_bitcast(Verifier *v, Op *op) {
  if (!check_counts(v, op, 1, 1)) return false;
  const Type *from = op_source(op)->type, *to = result_type(op);
  if (!check_ranked(v, op, from, TYPE_TENSOR) || !check_ranked(v, op, to, TYPE_TENSOR)) return false;
  const Type *retyped = type_with_element(v->context, from, to->element);
  if (from->element->bits != to->element->bits || !shapes_compatible(retyped, to))
    return op_error(v, op, "needs one shape and one width, but has %s and %s", spelled(v, from), spelled(v, to));
  Builder b = builder_before(v->context, op);
  return replace_by(op, build_cast(&b, OP_TENSOR_CAST, build_cast(&b, OP_BITCAST, op_source(op), retyped), to));
}

NAMED_OPERAND(random_least, 0)
NAMED_OPERAND(random_most, 1)
NAMED_OPERAND(random_seed, 2)
NAMED_OPERAND(random_matrix, 3)

static bool parse_random_fill(Parser *p, OpDraft *op) {
  return parse(p, "%D", op) && parse_ins_and_outs(p, op) && parse_arrow_types(p, &op->results);
}

// One round of the linear congruential generator that the op is defined by, on the sum of a state and an index.
static Value *build_random_bits(Builder *b, Value *state, int loop) {
  Value *sum = build_binary(b, OP_ADDI, build_cast(b, OP_INDEX_CAST, build_linalg_index(b, loop), state->type), state);
  return build_binary_int(b, OP_ADDI, build_binary_int(b, OP_MULI, sum, 1103515245), 12345);
}

// `linalg.fill_rng_2d`. Its generic form has a region that says the same, which is not read.
static bool expand_random_fill(Verifier *v, Op *op) {
  const Type *f64 = type_float(v->context, TYPE_F64);
  if (!check_rule(v, op, &(OpRule){.operands = 4, .results = AT_LEAST(0), .regions = AT_LEAST(0)})) return false;
  Value *matrix = random_matrix(op);
  if (!check_array(v, op, matrix->type) || !check_count(v, op, "dimensions", matrix->type->rank, 2) ||
      !check_result_types(v, op, (Segment){3, matrix->type->kind == TYPE_TENSOR}, op) ||
      !check_type(v, op, "a bound", random_least(op)->type, f64) ||
      !check_type(v, op, "a bound", random_most(op)->type, f64) ||
      !check_type(v, op, "a seed", random_seed(op)->type, type_integer(v->context, 32)))
    return false;
  Builder b = builder_before(v->context, op);
  Value *least = random_least(op), *range = build_binary(&b, OP_SUBF, random_most(op), least);
  Value *scale = build_binary(&b, OP_MULF, range, build_float(&b, f64, 2.3283064e-10));
  Op *nest = build_nest_begin(&b, &matrix, 1, NULL);
  Value *bits = build_cast(&b, OP_SITOFP, build_random_bits(&b, build_random_bits(&b, random_seed(op), 0), 1), f64);
  Value *scaled = build_binary(&b, OP_MULF, build_binary(&b, OP_ADDF, bits, build_float(&b, f64, INT32_MAX)), scale);
  Value *element = build_conversion(&b, build_binary(&b, OP_ADDF, scaled, least), matrix->type->element, false);
  return replace_by(op, build_generic_end(&b, nest, element));
}

const Syntax tensor_expansions[] = {
    {.other_name = "linalg.fill_rng_2d", .parse = parse_random_fill, .expand = expand_random_fill},
    {.other_name = "tensor.bitcast", .parse = parse_one_to_one, .expand = expand_bitcast},
    {.other_name = "tensor.gather", .parse = parse_gather, .expand = expand_gather},
    {.other_name = "tensor.scatter", .parse = parse_scatter, .expand = expand_scatter},
    {0},
};
