// The ops of torch-mlir's `tm_tensor` that run a body along one dimension: what it leaves of `cumsum`, `index_put`,
// `sort` and their kin. Each becomes loops, in which the rows run on threads.
#include "frontend/mlir/expansions/expansions.h"

// {…} dimension(1) inclusive(true) ins(…) outs(…) {…} -> T, U. Each op has some of the keywords.
static bool parse_op(Parser *p, Draft *op) {
  static const char *const keywords[] = {"dimension", "inclusive", "unique_indices"};
  if (!parse(p, "%D", op)) return false;
  for (int i = 0; i < COUNT_OF(keywords); i++) {
    const Attr *value;
    if (consume(p, keywords[i]) && !(parse(p, "( %a )", &value) && add_attr(p, op, keywords[i], value))) return false;
  }
  return parse(p, "%D", op) && parse_ins_and_outs(p, op) &&
         (!sees_brace(p) || parse_region(p, op, (ArgumentList){0})) &&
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
  if (!check_int_attr(v, op, "dimension", 0, operand_type(op, 0)->rank - 1)) return false;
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

// The outputs as memrefs. A tensor is copied into a new one, and back at the end.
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

// ins(%x) outs(%running, %total). The body takes the total so far and an element. An exclusive scan starts from
// `%total`, and leaves out the last element.
static bool expand_scan(Verifier *v, Op *op) {
  int along;
  if (!check_operands(v, op, 1, 2) || !read_dimension(v, op, &along) || !check_int_attr(v, op, "inclusive", -1, 0))
    return false;
  Builder b = builder_before(v->context, op);
  Value *x = op_operand(op, 0), *sizes[MAX_RANK], *at[MAX_RANK], *row[MAX_RANK];
  const Type *element = x->type->element;
  int rank = (int)x->type->rank;
  if (!check_scalar_body(v, op, (const Type *[]){element, element}, 2, element) ||
      !check_type(v, op, "elements", operand_type(op, 1)->element, element) ||
      !check_type(v, op, "elements", operand_type(op, 2)->element, element) ||
      !check_count(v, op, "dimensions", operand_type(op, 2)->rank, rank - 1) ||
      !match_sizes(v, &b, op, op_operand(op, 1), x, -1))
    return false;
  for (int dim = 0; dim + 1 < rank; dim++) build_extent_check(&b, op, op_operand(op, 2), dim, x, dim + (dim >= along));
  Value **outs = build_buffers(&b, v->scratch, op);
  build_extents(&b, x, sizes);

  // The dimensions after the scanned one stay innermost, so that memory is walked in order.
  Op *rows = build_rows_begin(&b, x, along, -1, at);
  Loops loops = {0};
  loops_begin(&b, &loops, sizes + along, rank - along);
  for (int dim = along; dim < rank; dim++) at[dim] = loops.indices[dim - along];
  for (int dim = 0; dim + 1 < rank; dim++) row[dim] = at[dim + (dim >= along)];
  bool is_inclusive = op_int_attr(op, "inclusive", 0);
  Value *position = at[along], *so_far = build_load(&b, outs[1], row);
  Op *branch = build_if_begin(&b, build_compare(&b, CMPI_EQ, position, build_index(&b, 0)), &element, 1);
  build_else(&b, branch, (Value *[]){is_inclusive ? build_read(&b, x, at) : so_far});
  at[along] = build_binary_int(&b, OP_SUBI, position, !is_inclusive);
  Value *arguments[] = {so_far, build_read(&b, x, at)};
  build_if_end(&b, branch, (Value *[]){op_operand(inline_block(&b, op_body(op), arguments), 0)});
  at[along] = position;
  build_store(&b, branch->results, outs[0], at);
  build_store(&b, branch->results, outs[1], row);
  loops_end(&b, &loops);
  build_rows_end(&b, rows);
  return replace_by_buffers(&b, op, outs);
}

// ins(%updates, %places) outs(%x). Row N of `%places` says where update N starts, in the dimensions that
// `dimension_map` lists; the update spans the last dimensions of `%x`. The body takes its element and the old one.
static bool expand_scatter(Verifier *v, Op *op) {
  if (!check_operands(v, op, 2, 1)) return false;
  Value *updates = op_operand(op, 0), *places = op_operand(op, 1), *x = op_operand(op, 2);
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
  Loops loops = {.carried = &x, .carried_count = op->result_count};
  loops_begin(&b, &loops, sizes, (int)updates->type->rank);
  for (int dim = 0; dim < rank; dim++)
    at[dim] = dim < first_spanned ? build_index(&b, 0) : loops.indices[1 + dim - first_spanned];
  for (int i = 0; i < depth; i++) {
    Value *start = build_read(&b, places, (Value *[]){loops.indices[0], build_index(&b, i)});
    start = build_cast(&b, OP_INDEX_CAST, start, type_index(v->context));
    at[dims.items[i]] = build_binary(&b, OP_ADDI, at[dims.items[i]], start);
  }
  Value *update = build_read(&b, updates, loops.indices), *arguments[] = {update, build_read(&b, x, at)};
  x = build_write(&b, op_operand(inline_block(&b, op_body(op), arguments), 0), x, at);
  loops_end(&b, &loops);
  return replace_by(op, x);
}

// The body of a sort or a `topk` is copied, so sorts inside one another would double it at each level.
static bool check_comparison(Verifier *v, const Op *op, const Type *const *arguments, int count) {
  if (!check_scalar_body(v, op, arguments, count, type_integer(v->context, 1))) return false;
  return !op_holds(op, OP_FOR) || op_error(v, op, "cannot have a loop in its comparison");
}

typedef struct {
  const Op *op;
  Arena *scratch;
  int count;
  Value **halves; // For each operand, two rows that the passes merge back and forth between.
  Value *size;
} Sort;

// Whether the right element must overtake the left. `pairs` has the two elements of each operand. The body may be
// strict or not: if it says the same both ways round, the elements keep their order, but that a NaN goes last.
static Value *build_overtakes(Builder *b, const Sort *sort, Value **pairs) {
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
static void build_merge(Builder *b, const Sort *sort, Value *from, Value *start, Value *width) {
  Value *middle = build_binary(b, OP_MINSI, build_binary(b, OP_ADDI, start, width), sort->size);
  Value *end = build_binary(b, OP_MINSI, build_binary(b, OP_ADDI, middle, width), sort->size);
  Value *to = build_binary_int(b, OP_XORI, from, 1), *last = build_binary_int(b, OP_SUBI, end, 1);
  Value *next[] = {start, middle}, **pairs = ARENA_NEW(sort->scratch, Value *, 2 * (size_t)sort->count);
  Loops loops = {.carried = next, .carried_count = 2};
  loops_add(b, &loops, start, end, build_index(b, 1));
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
  loops_end(b, &loops);
}

// Sorts row 0 of the halves, and returns the number of the row that holds the result.
static Value *build_merge_sort(Builder *b, const Sort *sort) {
  Value *zero = build_index(b, 0), *one = build_index(b, 1);
  Value *last = build_binary(b, OP_MAXSI, build_binary(b, OP_SUBI, sort->size, one), zero);
  Value *unused_bits = build_unary(b, OP_CTLZ, last),
        *passes = build_binary(b, OP_SUBI, build_index(b, 64), unused_bits);
  Loops loops = {0};
  loops_add(b, &loops, zero, passes, one);
  Value *width = build_binary(b, OP_SHLI, one, loops.indices[0]),
        *from = build_binary(b, OP_ANDI, loops.indices[0], one);
  loops_add(b, &loops, zero, sort->size, build_binary(b, OP_ADDI, width, width));
  build_merge(b, sort, from, loops.indices[1], width);
  loops_end(b, &loops);
  return build_binary(b, OP_ANDI, passes, one);
}

static void build_row_copies(Builder *b, const Sort *sort, Value *const *outs, Value **at, int along, Value *sorted) {
  Value *half = sorted ? sorted : build_index(b, 0);
  Loops loops = {0};
  loops_begin(b, &loops, &sort->size, 1);
  at[along] = loops.indices[0];
  Value *place[] = {half, at[along]};
  for (int i = 0; i < sort->count; i++) {
    if (sorted)
      build_store(b, build_load(b, sort->halves[i], place), outs[i], at);
    else
      build_store(b, build_load(b, outs[i], at), sort->halves[i], place);
  }
  loops_end(b, &loops);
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
    if (!match_sizes(v, &b, op, op_operand(op, i), op_operand(op, 0), -1)) return false;

  Value **outs = build_buffers(&b, v->scratch, op), *at[MAX_RANK];
  Sort sort = {op, v->scratch, count, ARENA_NEW(v->scratch, Value *, count), build_extent(&b, outs[0], along)};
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

// Offers a value and its index to the entry of a `topk` at `at`. `offer` becomes whichever of the two loses.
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
// outputs, which compete with what they held.
static bool expand_topk(Verifier *v, Op *op) {
  int along, inputs = op->operand_count > 3 ? 2 : 1;
  if (!check_operands(v, op, inputs, 2) || !read_dimension(v, op, &along)) return false;
  Builder b = builder_before(v->context, op);
  Value *x = op_operand(op, 0), *best = op_operand(op, inputs), *at[MAX_RANK];
  const Type *element = x->type->element, *index = operand_type(op, inputs + 1)->element;
  if (!type_is_integer(index)) return op_error(v, op, "needs integer indices, but has %s", spelled(v, index));
  if (!check_comparison(v, op, (const Type *[]){element, element}, 2) ||
      !check_type(v, op, "elements", best->type->element, element) || !match_sizes(v, &b, op, best, x, along) ||
      !match_sizes(v, &b, op, op_operand(op, inputs + 1), best, -1) ||
      (inputs == 2 && !(check_type(v, op, "indices", operand_type(op, 1)->element, index) &&
                        match_sizes(v, &b, op, op_operand(op, 1), x, -1))))
    return false;
  Value **outs = build_buffers(&b, v->scratch, op);
  Value *size = build_extent(&b, x, along), *kept = build_extent(&b, best, along);
  Op *rows = build_rows_begin(&b, x, (int)x->type->rank, along, at);
  Loops elements = {0};
  loops_begin(&b, &elements, &size, 1);
  at[along] = elements.indices[0];
  Value *offer[2] = {build_read(&b, x, at)};
  offer[1] = inputs == 2 ? build_read(&b, op_operand(op, 1), at) : build_cast(&b, OP_INDEX_CAST, at[along], index);
  Loops entries = {.carried = offer, .carried_count = 2};
  loops_begin(&b, &entries, &kept, 1);
  at[along] = entries.indices[0];
  build_offer(&b, v->scratch, op, outs, at, offer);
  loops_end(&b, &entries);
  loops_end(&b, &elements);
  build_rows_end(&b, rows);
  return replace_by_buffers(&b, op, outs);
}

const Syntax tm_tensor_syntax[] = {
    {.other_name = "tm_tensor.attention", .parse = parse_op, .expand = expand_attention},
    {.other_name = "tm_tensor.scan", .parse = parse_op, .expand = expand_scan},
    {.other_name = "tm_tensor.scatter", .parse = parse_op, .expand = expand_scatter},
    {.other_name = "tm_tensor.sort", .parse = parse_op, .expand = expand_sort},
    {.other_name = "tm_tensor.topk", .parse = parse_op, .expand = expand_topk},
    {OP_YIELD, parse_yield, .other_name = "tm_tensor.yield"},
    {0},
};
