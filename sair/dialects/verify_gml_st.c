// The rules of `gml_st`, and of `scf.forall`, which grew out of its parallel loop.
#include "sair/dialects/standard.h"
#include "sair/dialects/structured.h"
#include "sair/dialects/verifier.h"

#include <inttypes.h>

static bool check_tile(Verifier *v, const Op *op, const Type *type) {
  return type->kind == TYPE_TILE || op_error(v, op, "needs a tile, but has %s", spelled(v, type));
}

static bool check_tile_result(Verifier *v, const Op *op, const int64_t *sizes, int rank) {
  const Type *expected = type_intern(v->context, (Type){.kind = TYPE_TILE, .rank = rank, .sizes = sizes});
  return check_type(v, op, "a result", op_result(op, 0)->type, expected);
}

static bool check_natural_list(Verifier *v, const Op *op, const char *name, int64_t count, Segment operands) {
  if (!check_mixed_list(v, op, name, count, operands)) return false;
  const int64_t *entries = op_attr(op, name)->ints;
  for (int i = 0; i < count; i++)
    if (entries[i] != DYNAMIC && entries[i] < 0)
      return op_error(v, op, "has the negative entry %" PRId64 " in '%s'", entries[i], name);
  return true;
}

static bool check_below(Verifier *v, const Op *op, int dim, int64_t index) {
  int64_t size = op_operand(op, 0)->type->sizes[dim];
  return size == DYNAMIC || index < size ||
         op_error(v, op, "reaches index %" PRId64 " in dimension %d, whose size is %" PRId64, index, dim, size);
}

static bool verify_space(Verifier *v, const Op *op) {
  const Type *type = op_result(op, 0)->type;
  return check_tile(v, op, type) && check_natural_list(v, op, "static_sizes", type->rank, segment_from(op, 0)) &&
         check_tile_result(v, op, op_attr(op, "static_sizes")->ints, (int)type->rank);
}

// The furthest index that the static entries imply.
static int64_t static_reach(const Slice *tile, int dim) {
  int64_t offset = tile->offsets[dim].constant, size = tile->sizes[dim].constant, stride = tile->strides[dim].constant;
  if (size <= 0 || stride == DYNAMIC) return offset;
  int64_t reach;
  bool overflows = __builtin_mul_overflow(stride, size - 1, &reach) ||
                   __builtin_add_overflow(reach, offset == DYNAMIC ? 0 : offset, &reach);
  return overflows ? INT64_MAX : reach;
}

static bool verify_tile(Verifier *v, const Op *op) {
  if (!check_single(v, op, 0) || !check_tile(v, op, op_operand(op, 0)->type)) return false;
  int64_t rank = op_operand(op, 0)->type->rank;
  if (!check_natural_list(v, op, "static_offsets", rank, op_segment(op, 1)) ||
      !check_natural_list(v, op, "static_sizes", rank, op_segment(op, 2)) ||
      !check_natural_list(v, op, "static_strides", rank, op_segment(op, 3)))
    return false;
  Slice tile = op_slice(op);
  for (int dim = 0; dim < rank; dim++)
    if (!check_below(v, op, dim, static_reach(&tile, dim))) return false;
  return check_tile_result(v, op, op_attr(op, "static_sizes")->ints, (int)rank);
}

static bool verify_point(Verifier *v, const Op *op) {
  const Type *set = op_operand(op, 0)->type, *point = type_intern(v->context, (Type){.kind = TYPE_POINT});
  if (set != point && !check_tile(v, op, set)) return false;
  if (!check_natural_list(v, op, "static_indices", set->rank, segment_from(op, 1))) return false;
  for (int dim = 0; dim < set->rank; dim++)
    if (!check_below(v, op, dim, op_attr(op, "static_indices")->ints[dim])) return false;
  return check_type(v, op, "a result", op_result(op, 0)->type, point);
}

static bool verify_collapse_tile(Verifier *v, const Op *op) {
  const Type *tile = op_operand(op, 0)->type;
  if (!check_tile(v, op, tile) || !check_distinct_dims(v, op, "remaining_dims", tile->rank)) return false;
  const Attr *dims = op_attr(op, "remaining_dims");
  int64_t sizes[MAX_RANK];
  for (int i = 0; i < dims->count; i++) sizes[i] = tile->sizes[dims->ints[i]];
  return check_tile_result(v, op, sizes, dims->count);
}

static bool verify_query(Verifier *v, const Op *op) {
  return check_tile(v, op, op_operand(op, 0)->type) && check_indices(v, op, segment_from(op, 1)) &&
         check_type(v, op, "a result", op_result(op, 0)->type, type_index(v->context));
}

// `part` is what `set` selects from `array`.
static bool check_selection(Verifier *v, const Op *op, const Value *array, const Value *set, const Type *part) {
  if (!check_ranked(v, op, array->type, array->type->kind == TYPE_MEMREF ? TYPE_MEMREF : TYPE_TENSOR)) return false;
  if (set->type->kind != TYPE_POINT && !check_tile(v, op, set->type)) return false;
  bool is_point_of_tile = value_is(set, OP_GML_POINT) && set->op->operand_count > 0;
  const Type *tile = is_point_of_tile ? op_operand(set->op, 0)->type : set->type;
  if (tile->kind == TYPE_TILE && tile->rank != array->type->rank)
    return op_error(v, op, "applies a set of rank %" PRId64 " to %s", tile->rank, spelled(v, array->type));
  return check_type(v, op, "a value", part, materialized_type(v->context, array->type, set->type));
}

static bool verify_materialize(Verifier *v, const Op *op) {
  return check_selection(v, op, op_operand(op, 0), op_operand(op, 1), op_result(op, 0)->type);
}

// What the three loops share, once their bounds can be read.
static bool check_loop_nest(Verifier *v, const Op *op, OpKind terminator) {
  LoopNest nest = op_loop_nest(op);
  for (int dim = 0; dim < nest.rank; dim++) {
    Scalar step = nest.step[dim].constant;
    if ((!nest.step[dim].value || value_constant(nest.step[dim].value, &step)) && step <= 0)
      return op_error(v, op, "needs positive steps, but has %" PRId64, step);
  }
  for (int i = 0; i < op->result_count; i++)
    if (!check_ranked(v, op, op_result(op, i)->type, TYPE_TENSOR)) return false;
  return check_body(v, op, 0, terminator) && check_arguments(v, op, op_body(op), nest.rank, nest.outs) &&
         (op->kind == OP_GML_PARALLEL || check_result_types(v, op, nest.outs, op));
}

static bool check_loop_count(Verifier *v, const Op *op, int count) {
  return (count >= 1 && count <= MAX_RANK) || op_error(v, op, "needs 1 to %d loops, but has %d", MAX_RANK, count);
}

static bool verify_loop(Verifier *v, const Op *op) {
  int rank = op_segment(op, 0).count;
  return check_loop_count(v, op, rank) && check_count(v, op, "upper bounds", op_segment(op, 1).count, rank) &&
         check_count(v, op, "steps", op_segment(op, 2).count, rank) && check_indices(v, op, (Segment){0, 3 * rank}) &&
         check_loop_nest(v, op, OP_GML_SET_YIELD);
}

static bool check_update(Verifier *v, const Op *op, int index) {
  const Op *loop = op_parent(op);
  SetUpdate update = set_yield_update(op, index);
  if (loop->kind == OP_GML_FOR && update.destination != block_argument(op->block, op_segment(loop, 0).count + index))
    return op_error(v, op, "needs destination %d to be argument %d of the loop's 'outs'", index, index);
  if (loop->kind == OP_GML_PARALLEL && op_defines_inside(loop, update.destination))
    return op_error(v, op, "needs destination %d to be defined outside the loop", index);
  return check_type(v, op, "a destination", update.destination->type, op_result(loop, index)->type) &&
         check_selection(v, op, update.destination, update.set, update.source->type);
}

static bool verify_set_yield(Verifier *v, const Op *op) {
  const Op *loop = op_parent(op);
  if (loop->kind != OP_GML_FOR && !check_parent(v, op, OP_GML_PARALLEL)) return false;
  if (op->operand_count != 3 * loop->result_count)
    return op_error(v, op, "needs a source, a destination and a set for each result, of which the loop has %d",
                    loop->result_count);
  for (int i = 0; i < loop->result_count; i++)
    if (!check_update(v, op, i)) return false;
  return true;
}

static bool verify_forall(Verifier *v, const Op *op) {
  if (!check_attr(v, op, "staticUpperBound", ATTR_INTS)) return false;
  int rank = op_attr(op, "staticUpperBound")->count;
  return check_loop_count(v, op, rank) && check_mixed_list(v, op, "staticLowerBound", rank, op_segment(op, 0)) &&
         check_mixed_list(v, op, "staticUpperBound", rank, op_segment(op, 1)) &&
         check_mixed_list(v, op, "staticStep", rank, op_segment(op, 2)) && check_loop_nest(v, op, OP_IN_PARALLEL);
}

static bool verify_in_parallel(Verifier *v, const Op *op) {
  if (!check_parent(v, op, OP_FORALL)) return false;
  const Block *inserts = op_body(op);
  if (!inserts || inserts->next || inserts->arguments.count)
    return op_error(v, op, "needs one block, without arguments");
  FOR_EACH_OP (insert, inserts)
    if (insert->kind != OP_PARALLEL_INSERT_SLICE)
      return op_error(v, insert, "cannot be in '%s', which holds only 'tensor.parallel_insert_slice'", op->name);
  return true;
}

const OpRule gml_st_rules[] = {
    {OP_GML_SPACE, verify_space, AT_LEAST(0), .results = 1},
    {OP_GML_TILE, verify_tile, AT_LEAST(1), 1, .segments = 4},
    {OP_GML_POINT, verify_point, AT_LEAST(1), .results = 1},
    {OP_GML_COLLAPSE_TILE, verify_collapse_tile, 1, .results = 1},
    {OP_GML_SIZE, verify_query, 2, .results = 1},
    {OP_GML_DIM, verify_query, 2, .results = 1},
    {OP_GML_OFFSET, verify_query, 2, .results = 1},
    {OP_GML_MATERIALIZE, verify_materialize, 2, .results = 1},
    {OP_GML_PARALLEL, verify_loop, AT_LEAST(0), AT_LEAST(0), 1, .segments = 3},
    {OP_GML_FOR, verify_loop, AT_LEAST(0), AT_LEAST(0), 1, .segments = 4},
    {OP_GML_SET_YIELD, verify_set_yield, .operands = AT_LEAST(0)},
    {OP_FORALL, verify_forall, AT_LEAST(0), AT_LEAST(0), 1, .segments = 4},
    {OP_IN_PARALLEL, verify_in_parallel, .regions = 1},
    {0},
};
