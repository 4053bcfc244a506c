// The ops of torch-mlir's `tm_tensor`, which is what it leaves of `cumsum`, `index_put`, `sort`, attention and their
// kin. Most run a body along one dimension, and become a sequential loop inside a parallel one over the rows:
//   tm_tensor.scan dimension(1) …      →      scf.parallel (%row) { scf.for %i { BODY } }
#include "frontend/mlir/expansions/building.h"

#include <float.h>
#include <math.h>
#include <string.h>

// {…} dimension(1) inclusive(true) ins(…) outs(…) {…} -> T, U. Each op has some of the keywords.
static bool parse_op(Parser *p, OpDraft *op) {
  static const char *const keywords[] = {"dimension", "inclusive", "unique_indices"};
  if (!parse(p, "%D", op)) return false;
  for (int i = 0; i < COUNT_OF(keywords); i++) {
    const Attr *value;
    if (consume(p, keywords[i]) && !(parse(p, "( %a )", &value) && add_attr(p, op, keywords[i], value))) return false;
  }
  return parse(p, "%D", op) && parse_ins_and_outs(p, op) &&
         (!sees_brace(p) || parse_region(p, op, (NamedArgumentList){0})) &&
         (!consume(p, "->") || parse_types(p, &op->results));
}

// The operands are all tensors, with a result for each output, or all memrefs.
static bool check_operands(Verifier *v, const Op *op, int inputs, int outputs) {
  if (!check_rule(v, op, &(OpRule){.operands = AT_LEAST(1), .results = AT_LEAST(0), .regions = 1, .segments = 2}))
    return false;
  Segment outs = op_segment(op, 1);
  if (!check_count(v, op, "inputs", outs.first, inputs) || !check_count(v, op, "outputs", outs.count, outputs))
    return false;
  for (int i = 0; i < op->operand_count; i++)
    if (!check_ranked(v, op, operand_type(op, i), op->result_count ? TYPE_TENSOR : TYPE_MEMREF) ||
        !check_array(v, op, operand_type(op, i)))
      return false;
  return !op->result_count || check_result_types(v, op, outs, op);
}

static bool read_dimension(Verifier *v, const Op *op, int *along) {
  if (!check_int_attr(v, op, "dimension", 0, op_source(op)->type->rank - 1)) return false;
  *along = (int)op_int_attr(op, "dimension", 0);
  return true;
}

// Checks that `array` has the rank of `model`, and its sizes in all dimensions but `except`.
static bool match_sizes(Verifier *v, Builder *b, const Op *op, Value *array, Value *model, int except) {
  if (!check_count(v, op, "dimensions", array->type->rank, model->type->rank)) return false;
  for (int dim = 0; dim < model->type->rank; dim++)
    if (dim != except) build_extent_check(b, op, array, dim, model, dim);
  return true;
}

// Gives the outputs as memrefs. A tensor is copied into a new memref, and `replace_by_buffers` copies it back.
static Value **build_buffers(Builder *b, Arena *scratch, const Op *op) {
  Value **buffers = op_operand_values(scratch, op, op_segment(op, 1).first), *sizes[MAX_RANK];
  for (int i = 0; i < op->result_count; i++) {
    Value *tensor = buffers[i];
    const Type *type = tensor->type;
    build_extents(b, tensor, sizes);
    buffers[i] = build_array(b, type_memref(b->context, type->element, type->sizes, (int)type->rank), sizes);
    Op *copy = build_simple(b, OP_COPY_TO_DESTINATION, (Value *[]){tensor, buffers[i]}, 2, NULL);
    op_set_attr(b->context, copy, "writable", attr_unit(b->context));
  }
  return buffers;
}

static bool replace_by_buffers(Builder *b, Op *op, Value **buffers) {
  for (int i = 0; i < op->result_count; i++) {
    Value *buffer = buffers[i];
    buffers[i] = build_simple(b, OP_BUFFER_TO_TENSOR, &buffer, 1, op->results[i].type)->results;
    build_simple(b, OP_DEALLOC, &buffer, 1, NULL);
  }
  op_replace(op, buffers);
  return true;
}

// Begins a parallel loop over the first `count` dimensions of `array` but `except`, and sets their `indices`. Returns
// null if there are none.
static Op *build_rows_begin(Builder *b, Value *array, int count, int except, Value **indices) {
  Value *zeros[MAX_RANK], *sizes[MAX_RANK], *ones[MAX_RANK];
  int rank = 0;
  for (int dim = 0; dim < count; dim++) {
    if (dim == except) continue;
    zeros[rank] = build_index(b, 0);
    ones[rank] = build_index(b, 1);
    sizes[rank++] = build_extent(b, array, dim);
  }
  Op *rows = rank ? build_parallel_begin(b, zeros, sizes, ones, rank) : NULL;
  for (int dim = 0, next = 0; rows && dim < count; dim++)
    if (dim != except) indices[dim] = block_argument(op_body(rows), next++);
  return rows;
}

static void build_rows_end(Builder *b, Op *rows) {
  if (rows) build_parallel_end(b, rows);
}

// Scans and scatters

NAMED_OPERAND(scan_output, 1)
NAMED_OPERAND(scan_total, 2)
NAMED_OPERAND(scatter_places, 1)
NAMED_OPERAND(scatter_output, 2)

// ins(%x) outs(%running, %total). The body takes the total so far and an element. An exclusive scan starts from
// `%total`, and leaves out the last element.
static bool expand_scan(Verifier *v, Op *op) {
  int along;
  if (!check_operands(v, op, 1, 2) || !read_dimension(v, op, &along) || !check_int_attr(v, op, "inclusive", -1, 0))
    return false;
  Builder b = builder_before(v->context, op);
  Value *x = op_source(op), *sizes[MAX_RANK], *at[MAX_RANK], *row[MAX_RANK];
  const Type *element = x->type->element;
  int rank = (int)x->type->rank;
  if (!check_scalar_body(v, op, (const Type *[]){element, element}, 2, element) ||
      !check_type(v, op, "elements", scan_output(op)->type->element, element) ||
      !check_type(v, op, "elements", scan_total(op)->type->element, element) ||
      !check_count(v, op, "dimensions", scan_total(op)->type->rank, rank - 1) ||
      !match_sizes(v, &b, op, scan_output(op), x, -1))
    return false;
  for (int dim = 0; dim + 1 < rank; dim++) build_extent_check(&b, op, scan_total(op), dim, x, dim + (dim >= along));
  Value **outs = build_buffers(&b, v->scratch, op);
  build_extents(&b, x, sizes);

  // The dimensions after the scanned one stay innermost, so that memory is walked in order.
  Op *rows = build_rows_begin(&b, x, along, -1, at);
  ForNest loops = {0};
  for_nest_begin(&b, &loops, sizes + along, rank - along);
  for (int dim = along; dim < rank; dim++) at[dim] = loops.indices[dim - along];
  for (int dim = 0; dim + 1 < rank; dim++) row[dim] = at[dim + (dim >= along)];
  bool is_inclusive = op_int_attr(op, "inclusive", 0);
  Value *position = at[along], *so_far = build_load(&b, outs[1], row);
  Op *branch = build_if_begin(&b, build_compare(&b, CMPI_EQ, position, build_index(&b, 0)), &element, 1);
  build_else(&b, branch, (Value *[]){is_inclusive ? build_read(&b, x, at) : so_far});
  at[along] = build_binary_int(&b, OP_SUBI, position, !is_inclusive);
  Value *arguments[] = {so_far, build_read(&b, x, at)};
  build_if_end(&b, branch, (Value *[]){inline_body(&b, op_body(op), arguments)});
  at[along] = position;
  build_store(&b, branch->results, outs[0], at);
  build_store(&b, branch->results, outs[1], row);
  for_nest_end(&b, &loops);
  build_rows_end(&b, rows);
  return replace_by_buffers(&b, op, outs);
}

// ins(%updates, %places) outs(%x). Row N of `%places` says where update N starts, in the dimensions that
// `dimension_map` lists; the update spans the last dimensions of `%x`. The body takes its element and the old one.
static bool expand_scatter(Verifier *v, Op *op) {
  if (!check_operands(v, op, 2, 1)) return false;
  Value *updates = op_source(op), *places = scatter_places(op), *x = scatter_output(op);
  const Type *element = x->type->element;
  int rank = (int)x->type->rank, first_spanned = rank + 1 - (int)updates->type->rank;
  if (places->type->rank != 2 || !type_is_integer(places->type->element) || places->type->sizes[1] == DYNAMIC ||
      places->type->sizes[1] > rank)
    return op_error(v, op, "needs rows of at most %s, but has %s", counted(v, rank, "integers"),
                    spelled(v, places->type));
  int depth = (int)places->type->sizes[1];
  Int64List dims = {0};
  uint32_t is_indexed = (1U << depth) - 1;
  for (int i = 0; i < depth; i++) VEC_PUSH(v->scratch, &dims, i);
  if ((op_attr(op, "dimension_map") && !read_dims(v, op, "dimension_map", rank, &dims, &is_indexed)) ||
      !check_count(v, op, "entries in 'dimension_map'", dims.count, depth) ||
      !check_scalar_body(v, op, (const Type *[]){updates->type->element, element}, 2, element))
    return false;
  if (first_spanned < 0 || first_spanned > rank || (~is_indexed & ((1U << first_spanned) - 1)))
    return op_error(v, op, "has updates and indices that do not cover the dimensions of %s", spelled(v, x->type));

  Builder b = builder_before(v->context, op);
  Value *sizes[MAX_RANK], *at[MAX_RANK];
  build_extent_check(&b, op, updates, 0, places, 0);
  build_extents(&b, updates, sizes);
  ForNest loops = {.carried = &x, .carried_count = op->result_count};
  for_nest_begin(&b, &loops, sizes, (int)updates->type->rank);
  for (int dim = 0; dim < rank; dim++)
    at[dim] = dim < first_spanned ? build_index(&b, 0) : loops.indices[1 + dim - first_spanned];
  for (int i = 0; i < depth; i++) {
    Value *start = build_read(&b, places, (Value *[]){loops.indices[0], build_index(&b, i)});
    start = build_cast(&b, OP_INDEX_CAST, start, type_index(v->context));
    at[dims.items[i]] = build_binary(&b, OP_ADDI, at[dims.items[i]], start);
  }
  Value *update = build_read(&b, updates, loops.indices), *arguments[] = {update, build_read(&b, x, at)};
  x = build_write(&b, inline_body(&b, op_body(op), arguments), x, at);
  for_nest_end(&b, &loops);
  return replace_by(op, x);
}

// Sorting

// The body of a sort or a `topk` is copied twice, so nested sorts would double the code at each level.
static bool check_comparison(Verifier *v, const Op *op, const Type *const *arguments, int count) {
  if (!check_scalar_body(v, op, arguments, count, type_integer(v->context, 1))) return false;
  return !op_holds(op, OP_FOR) || op_error(v, op, "cannot have a loop in its comparison");
}

// A merge sort of one row of each operand.
typedef struct {
  const Op *op;
  Arena *scratch;
  int count;      // Of operands.
  Value **halves; // For each operand, a buffer of two rows. Each pass merges from one row into the other.
  Value *size;    // Of a row.
} MergeSort;

// Whether the right element must go before the left one. `pairs` has both elements of each operand. The body may be a
// strict comparison or not, so it is asked both ways round. If it answers the same, the elements keep their order,
// except that a NaN goes last.
static Value *build_overtakes(Builder *b, const MergeSort *sort, Value **pairs) {
  Value **swapped = ARENA_NEW(sort->scratch, Value *, 2 * (size_t)sort->count);
  for (int i = 0; i < 2 * sort->count; i++) swapped[i] = pairs[i ^ 1];
  Value *forward = build_body_copy(b, sort->scratch, sort->op, pairs);
  Value *backward = build_body_copy(b, sort->scratch, sort->op, swapped);
  Value *overtakes = build_compare(b, CMPI_UGT, backward, forward);
  if (!type_is_float(pairs[0]->type) || !block_argument(op_body(sort->op), 0)->first_use) return overtakes;
  Value *left_is_nan = build_compare(b, CMPF_UNO, pairs[0], pairs[0]);
  Value *passes_nan = build_compare(b, CMPI_UGT, left_is_nan, build_compare(b, CMPF_UNO, pairs[1], pairs[1]));
  return build_select(b, build_compare(b, CMPI_EQ, forward, backward), passes_nan, overtakes);
}

// Merges the two runs of `width` at `start` in row `from` into the other row.
static void build_merge(Builder *b, const MergeSort *sort, Value *from, Value *start, Value *width) {
  Value *middle = build_binary(b, OP_MINSI, build_binary(b, OP_ADDI, start, width), sort->size);
  Value *end = build_binary(b, OP_MINSI, build_binary(b, OP_ADDI, middle, width), sort->size);
  Value *to = build_binary_int(b, OP_XORI, from, 1), *last = build_binary_int(b, OP_SUBI, end, 1);
  Value *next[] = {start, middle}, **pairs = ARENA_NEW(sort->scratch, Value *, 2 * (size_t)sort->count);
  ForNest loops = {.carried = next, .carried_count = 2};
  for_nest_add(b, &loops, start, end, build_index(b, 1));
  for (int side = 0; side < 2; side++) {
    Value *at[] = {from, build_binary(b, OP_MINSI, next[side], last)};
    for (int i = 0; i < sort->count; i++) pairs[2 * i + side] = build_load(b, sort->halves[i], at);
  }
  Value *takes_right = build_overtakes(b, sort, pairs);
  takes_right = build_binary(b, OP_ANDI, takes_right, build_compare(b, CMPI_SLT, next[1], end));
  takes_right = build_binary(b, OP_ORI, takes_right, build_compare(b, CMPI_SGE, next[0], middle));
  for (Value **pair = pairs, **half = sort->halves; half < sort->halves + sort->count; pair += 2, half++)
    build_store(b, build_select(b, takes_right, pair[1], pair[0]), *half, (Value *[]){to, loops.indices[0]});
  Value *step = build_cast(b, OP_INDEX_CASTUI, takes_right, start->type);
  next[0] = build_binary(b, OP_ADDI, next[0], build_binary_int(b, OP_XORI, step, 1));
  next[1] = build_binary(b, OP_ADDI, next[1], step);
  for_nest_end(b, &loops);
}

// Sorts row 0 of the halves, and returns the number of the row that holds the result.
static Value *build_merge_sort(Builder *b, const MergeSort *sort) {
  Value *zero = build_index(b, 0), *one = build_index(b, 1);
  Value *last = build_binary(b, OP_MAXSI, build_binary(b, OP_SUBI, sort->size, one), zero);
  Value *unused_bits = build_unary(b, OP_CTLZ, last),
        *passes = build_binary(b, OP_SUBI, build_index(b, 64), unused_bits);
  ForNest loops = {0};
  for_nest_add(b, &loops, zero, passes, one);
  Value *width = build_binary(b, OP_SHLI, one, loops.indices[0]),
        *from = build_binary(b, OP_ANDI, loops.indices[0], one);
  for_nest_add(b, &loops, zero, sort->size, build_binary(b, OP_ADDI, width, width));
  build_merge(b, sort, from, loops.indices[1], width);
  for_nest_end(b, &loops);
  return build_binary(b, OP_ANDI, passes, one);
}

// Copies a row of each output into row 0 of its halves, or back from row `sorted` if that is not null.
static void build_row_copies(Builder *b, const MergeSort *sort, Value *const *outs, Value **at, int along,
                             Value *sorted) {
  Value *half = sorted ? sorted : build_index(b, 0);
  ForNest loops = {0};
  for_nest_begin(b, &loops, &sort->size, 1);
  at[along] = loops.indices[0];
  Value *place[] = {half, at[along]};
  for (int i = 0; i < sort->count; i++) {
    if (sorted)
      build_store(b, build_load(b, sort->halves[i], place), outs[i], at);
    else
      build_store(b, build_load(b, outs[i], at), sort->halves[i], place);
  }
  for_nest_end(b, &loops);
}

// outs(%a, %b, …), which are sorted together, and stably. The body takes two elements of each, and says whether they
// are in order.
static bool expand_sort(Verifier *v, Op *op) {
  int along, count = op->operand_count;
  if (!check_operands(v, op, 0, count) || !read_dimension(v, op, &along)) return false;
  Builder b = builder_before(v->context, op);
  const Type **arguments = ARENA_NEW(v->scratch, const Type *, 2 * (size_t)count);
  for (int i = 0; i < 2 * count; i++) arguments[i] = operand_type(op, i / 2)->element;
  if (!check_comparison(v, op, arguments, 2 * count)) return false;
  for (int i = 1; i < count; i++)
    if (!match_sizes(v, &b, op, op_operand(op, i), op_source(op), -1)) return false;

  Value **outs = build_buffers(&b, v->scratch, op), *at[MAX_RANK];
  MergeSort sort = {op, v->scratch, count, ARENA_NEW(v->scratch, Value *, count), build_extent(&b, outs[0], along)};
  Op *rows = build_rows_begin(&b, outs[0], (int)outs[0]->type->rank, along, at);
  for (int i = 0; i < count; i++) {
    const Type *type = type_memref(v->context, outs[i]->type->element, (int64_t[]){2, DYNAMIC}, 2);
    sort.halves[i] = build_alloc(&b, OP_ALLOC, type, &sort.size);
  }
  build_row_copies(&b, &sort, outs, at, along, NULL);
  build_row_copies(&b, &sort, outs, at, along, build_merge_sort(&b, &sort));
  for (int i = 0; i < count; i++) build_simple(&b, OP_DEALLOC, &sort.halves[i], 1, NULL);
  build_rows_end(&b, rows);
  return replace_by_buffers(&b, op, outs);
}

NAMED_OPERAND(topk_indices, 1)

// Offers a value and its index to the entry of a `topk` at `at`. The entry keeps the better pair, `offer` the other.
static void build_offer(Builder *b, Arena *scratch, const Op *op, Value *const *outs, Value *const *at, Value **offer) {
  Value *value = build_load(b, outs[0], at), *held[] = {value, build_load(b, outs[1], at)};
  Value *wins = build_body_copy(b, scratch, op, (Value *[]){offer[0], held[0]});
  Value *ties = build_compare(b, CMPI_EQ, wins, build_body_copy(b, scratch, op, (Value *[]){held[0], offer[0]}));
  Value *is_earlier = build_binary(b, OP_ANDI, ties, build_compare(b, CMPI_SLT, offer[1], held[1]));
  Value *swaps[] = {wins, build_binary(b, OP_ORI, wins, is_earlier)};
  for (int i = 0; i < 2; i++) {
    build_store(b, build_select(b, swaps[i], offer[i], held[i]), outs[i], at);
    offer[i] = build_select(b, swaps[i], held[i], offer[i]);
  }
}

// ins(%x, %indices) outs(%best, %places), where `%indices` may be absent. Each element is inserted into the sorted
// outputs, and competes with what they held at the start too.
static bool expand_topk(Verifier *v, Op *op) {
  int along, inputs = op->operand_count > 3 ? 2 : 1;
  if (!check_operands(v, op, inputs, 2) || !read_dimension(v, op, &along)) return false;
  Builder b = builder_before(v->context, op);
  Value *x = op_source(op), *best = op_operand(op, inputs), *at[MAX_RANK];
  const Type *element = x->type->element, *index = operand_type(op, inputs + 1)->element;
  if (!type_is_integer(index)) return op_error(v, op, "needs integer indices, but has %s", spelled(v, index));
  if (!check_comparison(v, op, (const Type *[]){element, element}, 2) ||
      !check_type(v, op, "elements", best->type->element, element) || !match_sizes(v, &b, op, best, x, along) ||
      !match_sizes(v, &b, op, op_operand(op, inputs + 1), best, -1) ||
      (inputs == 2 && !(check_type(v, op, "indices", topk_indices(op)->type->element, index) &&
                        match_sizes(v, &b, op, topk_indices(op), x, -1))))
    return false;
  Value **outs = build_buffers(&b, v->scratch, op);
  Value *size = build_extent(&b, x, along), *kept = build_extent(&b, best, along);
  Op *rows = build_rows_begin(&b, x, (int)x->type->rank, along, at);
  ForNest elements = {0};
  for_nest_begin(&b, &elements, &size, 1);
  at[along] = elements.indices[0];
  Value *offer[2] = {build_read(&b, x, at)};
  offer[1] = inputs == 2 ? build_read(&b, topk_indices(op), at) : build_cast(&b, OP_INDEX_CAST, at[along], index);
  ForNest entries = {.carried = offer, .carried_count = 2};
  for_nest_begin(&b, &entries, &kept, 1);
  at[along] = entries.indices[0];
  build_offer(&b, v->scratch, op, outs, at, offer);
  for_nest_end(&b, &entries);
  for_nest_end(&b, &elements);
  build_rows_end(&b, rows);
  return replace_by_buffers(&b, op, outs);
}

// Attention: softmax(Q Kᵀ / √d + mask) V over the last two dimensions, as linalg ops that the scheduler may fuse.
// Narrow floats are computed in `f32`. A row that is masked altogether gives zeros, as in PyTorch.

NAMED_OPERAND(attention_query, 0)
NAMED_OPERAND(attention_key, 1)
NAMED_OPERAND(attention_value, 2)
NAMED_OPERAND(attention_mask, 3)

// The loops that follow those of the batch.
enum { QUERY, KEY, FEATURE, NONE = -1 };

typedef struct {
  Builder b;
  int batch_rank;
  const Type *wide; // The type that is computed in.
  Value *query, *key, *value, *mask, *output;
} AttentionBuilder;

// An indexing map from the batch and `loops` further loops, to the batch and the loops `first` and `second`.
static const AffineMap *map_onto(const AttentionBuilder *a, int loops, int first, int second) {
  int64_t dims[MAX_RANK];
  int count = 0;
  for (; count < a->batch_rank; count++) dims[count] = count;
  dims[count++] = a->batch_rank + first;
  if (second != NONE) dims[count++] = a->batch_rank + second;
  return map_of_dims(a->b.context, a->batch_rank + loops, dims, count);
}

// A mask may lack leading dimensions, and repeats along those of size 1.
static const AffineMap *mask_map(const AttentionBuilder *a) {
  Context *context = a->b.context;
  const Type *mask = a->mask->type;
  const AffineExpr *results[MAX_RANK];
  for (int i = 0; i < mask->rank; i++)
    results[i] = mask->sizes[i] == 1 ? affine_leaf(context, AFFINE_CONSTANT, 0)
                                     : affine_leaf(context, AFFINE_DIM, a->batch_rank + 2 - mask->rank + i);
  return affine_map(context, a->batch_rank + 2, 0, results, (int)mask->rank);
}

// A tensor full of `start`, with one entry for each query, or else a row as long as dimension `dim` of `model`.
static Value *build_filled(AttentionBuilder *a, double start, Value *model, int dim) {
  Builder *b = &a->b;
  Value *sizes[MAX_RANK];
  int64_t known[MAX_RANK];
  int rank = a->batch_rank + 1 + (model != NULL);
  for (int i = 0; i < rank; i++) {
    bool is_row = i > a->batch_rank;
    sizes[i] = build_extent(b, is_row ? model : a->query, is_row ? dim : i);
    known[i] = is_row ? model->type->sizes[dim] : a->query->type->sizes[i];
  }
  Value *operands[] = {build_float(b, a->wide, start), NULL};
  operands[1] = build_array(b, type_tensor(b->context, a->wide, known, rank), sizes);
  Op *fill = build_nest_begin(b, operands, 2, NULL);
  fill->kind = OP_LINALG_FILL;
  fill->name = op_infos[OP_LINALG_FILL].name;
  fill->attrs = dict_set(b->context, NULL, "operandSegmentSizes", op_attr(fill, "operandSegmentSizes"));
  return build_generic_end(b, fill, linalg_argument(fill, 0));
}

static Value *build_wide(AttentionBuilder *a, const Op *nest, int operand) {
  return build_conversion(&a->b, linalg_argument(nest, operand), a->wide, false);
}

// Adds the products of the first two operands to the third.
static Value *build_contraction(AttentionBuilder *a, Value *const *operands, const AffineMap *const *maps) {
  Builder *b = &a->b;
  Op *nest = build_nest_begin(b, operands, 3, maps);
  Value *left = build_wide(a, nest, 0), *product = build_binary(b, OP_MULF, left, build_wide(a, nest, 1));
  return build_generic_end(b, nest, build_binary(b, OP_ADDF, linalg_argument(nest, 2), product));
}

static Value *build_scores(AttentionBuilder *a, const Attr *given_scale) {
  Builder *b = &a->b;
  Value *scores = build_filled(a, 0, a->key, a->batch_rank);
  scores = build_contraction(
      a, (Value *[]){a->query, a->key, scores},
      (const AffineMap *[]){map_onto(a, 3, QUERY, FEATURE), map_onto(a, 3, KEY, FEATURE), map_onto(a, 3, QUERY, KEY)});
  Value *scale =
      given_scale
          ? build_float(b, a->wide, scalar_to_double(given_scale->type, given_scale->integer))
          : build_unary(b, OP_RSQRT, build_conversion(b, build_extent(b, a->query, a->batch_rank + 1), a->wide, false));
  int masked = a->mask != NULL;
  const AffineMap *maps[] = {masked ? mask_map(a) : NULL, map_onto(a, 2, QUERY, KEY)};
  Op *nest = build_nest_begin(b, (Value *[]){a->mask, scores} + !masked, 1 + masked, maps + !masked);
  Value *score = build_binary(b, OP_MULF, linalg_argument(nest, masked), scale);
  if (masked && type_is_float(a->mask->type->element))
    score = build_binary(b, OP_ADDF, score, build_wide(a, nest, 0));
  else if (masked)
    score = build_select(b, linalg_argument(nest, 0), score, build_float(b, a->wide, -INFINITY));
  return build_generic_end(b, nest, score);
}

static Value *build_row_fold(AttentionBuilder *a, OpKind combiner, double start, Value *scores) {
  Value *operands[] = {scores, build_filled(a, start, NULL, 0)};
  Op *nest = build_nest_begin(&a->b, operands, 2,
                              (const AffineMap *[]){map_onto(a, 2, QUERY, KEY), map_onto(a, 2, QUERY, NONE)});
  return build_generic_end(&a->b, nest,
                           build_binary(&a->b, combiner, linalg_argument(nest, 1), linalg_argument(nest, 0)));
}

static Value *build_attention(AttentionBuilder *a, const Attr *scale) {
  Builder *b = &a->b;
  const AffineMap *all = map_onto(a, 2, QUERY, KEY), *row = map_onto(a, 2, QUERY, NONE);
  Value *scores = build_scores(a, scale);
  Value *top = build_row_fold(a, OP_MAXIMUMF, a->wide->bits == 64 ? -DBL_MAX : -FLT_MAX, scores);
  Op *nest = build_nest_begin(b, (Value *[]){top, scores}, 2, (const AffineMap *[]){row, all});
  Value *shifted = build_binary(b, OP_SUBF, linalg_argument(nest, 1), linalg_argument(nest, 0));
  Value *weights = build_generic_end(b, nest, build_unary(b, OP_EXP, shifted));
  Value *sum = build_row_fold(a, OP_ADDF, 0, weights);
  Value *mixed = build_contraction(
      a, (Value *[]){weights, a->value, build_filled(a, 0, a->value, a->batch_rank + 1)},
      (const AffineMap *[]){map_onto(a, 3, QUERY, KEY), map_onto(a, 3, KEY, FEATURE), map_onto(a, 3, QUERY, FEATURE)});
  nest = build_nest_begin(b, (Value *[]){mixed, sum, a->output}, 3, (const AffineMap *[]){all, row, all});
  // The greatest weight of a row is 1, so its sum is less than that only if all of it is masked.
  Value *divisor = build_binary(b, OP_MAXIMUMF, linalg_argument(nest, 1), build_float(b, a->wide, 1));
  Value *mean = build_binary(b, OP_DIVF, linalg_argument(nest, 0), divisor);
  return build_generic_end(b, nest, build_conversion(b, mean, a->output->type->element, false));
}

static bool check_attention(Verifier *v, const Op *op) {
  int count = op->operand_count, rank = (int)attention_query(op)->type->rank;
  if (!check_count(v, op, "inputs", op_segment(op, 0).count, count > 4 ? 4 : 3) || !check_single(v, op, 1) ||
      !check_result_types(v, op, op_segment(op, 1), op))
    return false;
  for (int i = 0; i < count; i++) {
    const Type *type = operand_type(op, i);
    bool is_mask = i == 3 && count == 5;
    if (!check_ranked(v, op, type, TYPE_TENSOR)) return false;
    bool rank_fits = is_mask ? type->rank <= rank : type->rank == rank && rank >= 2 && rank < MAX_RANK;
    if (!rank_fits || !(type_is_float(type->element) || (is_mask && type->element->bits == 1)))
      return op_error(v, op, "needs batches of matrices of floats, but has %s", spelled(v, type));
  }
  // An attribute that we do not know could change the meaning of the op.
  for (const NamedAttr *entry = op->attrs->entries; entry < op->attrs->entries + op->attrs->count; entry++) {
    bool is_scale =
        !strcmp(entry->name, "scale") && entry->value->kind == ATTR_SCALAR && type_is_float(entry->value->type);
    if (!is_scale && strcmp(entry->name, "operandSegmentSizes") != 0)
      return op_error(v, op, "does not support the attribute '%s'", entry->name);
  }
  return true;
}

static bool expand_attention(Verifier *v, Op *op) {
  if (!check_rule(v, op, &(OpRule){.verify = check_attention, AT_LEAST(4), 1, .segments = 2})) return false;
  AttentionBuilder a = {
      .b = builder_before(v->context, op),
      .batch_rank = (int)result_type(op)->rank - 2,
      .wide = type_float(v->context, attention_query(op)->type->element->bits == 64 ? TYPE_F64 : TYPE_F32),
      .query = attention_query(op),
      .key = attention_key(op),
      .value = attention_value(op),
      .mask = op->operand_count == 5 ? attention_mask(op) : NULL,
      .output = op_operand(op, op->operand_count - 1)};
  return replace_by(op, build_attention(&a, op_attr(op, "scale")));
}

const Syntax tm_tensor_expansions[] = {
    {.other_name = "tm_tensor.attention", .parse = parse_op, .expand = expand_attention},
    {.other_name = "tm_tensor.scan", .parse = parse_op, .expand = expand_scan},
    {.other_name = "tm_tensor.scatter", .parse = parse_op, .expand = expand_scatter},
    {.other_name = "tm_tensor.sort", .parse = parse_op, .expand = expand_sort},
    {.other_name = "tm_tensor.topk", .parse = parse_op, .expand = expand_topk},
    {OP_YIELD, parse_yield, .other_name = "tm_tensor.yield"},
    {0},
};
