// The rules of `linalg`. An op's own attributes are checked first, so that it can be read as a nest of loops; the rest
// is the same for all ops.
#include "sair/dialects/linalg.h"
#include "sair/dialects/named_linalg.h"
#include "sair/dialects/verifier.h"
#include "sair/index/index.h"

#include <inttypes.h>
#include <string.h>

static bool check_operands(Verifier *v, const Op *op) {
  if (!check_destination(v, op)) return false;
  for (int i = 0; i < op->operand_count; i++) {
    const Type *type = op_operand(op, i)->type;
    if (!type_is_number(type) && !check_ranked(v, op, type, destination_init(op, 0)->type->kind)) return false;
    if (!type_is_number(type_element(type)))
      return op_error(v, op, "needs numbers as elements, but has %s", spelled(v, type));
  }
  return true;
}

// Products and quotients only by constants, and divisors positive.
static bool is_index_expr(const AffineExpr *expr) {
  if (!expr->left) return expr->kind != AFFINE_SYMBOL;
  if (!is_index_expr(expr->left) || !is_index_expr(expr->right)) return false;
  int64_t constant;
  if (expr->kind == AFFINE_ADD) return true;
  if (expr->kind == AFFINE_MUL)
    return affine_is_constant(expr->right, &constant) || affine_is_constant(expr->left, &constant);
  return affine_is_constant(expr->right, &constant) && constant > 0;
}

static bool check_map(Verifier *v, const Op *op, const Attr *attr, int loop_count) {
  const AffineMap *map = attr->affine_map;
  if (map->dim_count > MAX_RANK) return op_error(v, op, "has %d loops, but the limit is %d", map->dim_count, MAX_RANK);
  if (!check_count(v, op, "dimensions in each map", map->dim_count, loop_count)) return false;
  bool is_valid = map->symbol_count == 0;
  for (int i = 0; is_valid && i < map->count; i++) is_valid = is_index_expr(map->results[i]);
  return is_valid ||
         op_error(v, op, "needs maps that have no symbols, and multiply and divide only by constants, but has %s",
                  attr_spelling(v->context, attr));
}

static bool check_maps_attr(Verifier *v, const Op *op) {
  if (!check_attr(v, op, "indexing_maps", ATTR_ARRAY)) return false;
  const Attr *maps = op_attr(op, "indexing_maps");
  if (!check_count(v, op, "indexing maps", maps->count, op->operand_count)) return false;
  for (int i = 0; i < maps->count; i++) {
    if (maps->items[i]->kind != ATTR_AFFINE_MAP) return op_error(v, op, "needs affine maps in 'indexing_maps'");
    if (!check_map(v, op, maps->items[i], maps->items[0]->affine_map->dim_count)) return false;
  }
  return true;
}

static int64_t operand_size(const Linalg *linalg, OperandDim place) {
  return op_operand(linalg->op, place.operand)->type->sizes[place.dim];
}

// Makes `place` the source of its loop's extent if it is the first with a static size; it must agree with that one.
static bool check_extent(Verifier *v, const Linalg *linalg, OperandDim place, OperandDim *source) {
  int64_t size = operand_size(linalg, place), extent = operand_size(linalg, *source);
  if (extent == DYNAMIC) *source = place;
  if (extent == DYNAMIC || size == DYNAMIC || size == extent) return true;
  return op_error(v, linalg->op,
                  "needs equal sizes, but dimension %d of operand %d has %" PRId64
                  ", and dimension %d of operand %d has %" PRId64,
                  source->dim, source->operand, extent, place.dim, place.operand, size);
}

static bool check_extents(Verifier *v, const Linalg *linalg, int64_t *extents) {
  OperandDim sources[MAX_RANK];
  for (int loop = 0; loop < linalg->loop_count; loop++) {
    sources[loop] = linalg_extent_source(linalg, loop);
    if (sources[loop].operand < 0)
      return op_error(v, linalg->op, "has no extent for loop %d, which is not a result of any map by itself", loop);
  }
  for (int operand = 0; operand < linalg->op->operand_count; operand++)
    for (int dim = 0; dim < linalg->maps[operand]->count; dim++) {
      const AffineExpr *expr = linalg->maps[operand]->results[dim];
      if (expr->kind == AFFINE_DIM && !check_extent(v, linalg, (OperandDim){operand, dim}, &sources[expr->value]))
        return false;
    }
  for (int loop = 0; loop < linalg->loop_count; loop++) extents[loop] = operand_size(linalg, sources[loop]);
  return true;
}

// A monotone expression takes both ends of its range, so a range that leaves the operand is a real fault.
static bool is_monotone(const AffineExpr *expr) {
  if (!expr->left) return true;
  return expr->kind != AFFINE_MOD && !(affine_dims(expr->left) & affine_dims(expr->right)) && is_monotone(expr->left) &&
         is_monotone(expr->right);
}

static bool check_inside(Verifier *v, const Linalg *linalg, OperandDim place, const int64_t *extents) {
  const AffineExpr *expr = linalg->maps[place.operand]->results[place.dim];
  int64_t size = operand_size(linalg, place);
  if (expr->kind == AFFINE_DIM || size == DYNAMIC || !is_monotone(expr)) return true;
  Range range = affine_range(expr, extents);
  if ((range.least >= 0 && range.greatest < size) || range.least == INT64_MIN || range.greatest == INT64_MAX)
    return true;
  return op_error(v, linalg->op, "reaches index %" PRId64 " in dimension %d of operand %d, whose size is %" PRId64,
                  range.least < 0 ? range.least : range.greatest, place.dim, place.operand, size);
}

static bool check_shapes(Verifier *v, const Linalg *linalg) {
  const Op *op = linalg->op;
  for (int i = 0; i < op->operand_count; i++)
    if (op_operand(op, i)->type->rank != linalg->maps[i]->count)
      return op_error(v, op, "needs operand %d to have rank %" PRId64 ", but its type is %s", i, linalg->maps[i]->count,
                      spelled(v, op_operand(op, i)->type));
  int64_t extents[MAX_RANK];
  if (!check_extents(v, linalg, extents)) return false;
  for (int loop = 0; loop < linalg->loop_count; loop++)
    if (extents[loop] <= 0) return true; // The nest is empty, or may be.
  for (int operand = 0; operand < op->operand_count; operand++)
    for (int dim = 0; dim < linalg->maps[operand]->count; dim++)
      if (!check_inside(v, linalg, (OperandDim){operand, dim}, extents)) return false;
  return true;
}

static bool check_payload(Verifier *v, const Op *op) {
  if (!check_body(v, op, 0, OP_LINALG_YIELD)) return false;
  int count = op_body(op)->arguments.count;
  bool omits_init = op->kind == OP_LINALG_MAP && count == op->operand_count - 1;
  if (!omits_init && !check_count(v, op, "block arguments", count, op->operand_count)) return false;
  for (int i = 0; i < count; i++)
    if (!check_type(v, op, "a block argument", linalg_argument(op, i)->type, type_element(op_operand(op, i)->type)))
      return false;
  return true;
}

static bool check_nest(Verifier *v, const Op *op) {
  Linalg linalg = linalg_of(v->context, op);
  return check_shapes(v, &linalg) && check_payload(v, op);
}

static bool is_iterator_type(const Attr *attr) {
  return attr->kind == ATTR_OPAQUE && (strcmp(attr->string, "#linalg.iterator_type<parallel>") == 0 ||
                                       strcmp(attr->string, "#linalg.iterator_type<reduction>") == 0 ||
                                       strcmp(attr->string, "#linalg.iterator_type<window>") == 0);
}

static bool verify_generic(Verifier *v, const Op *op) {
  if (!check_operands(v, op) || !check_maps_attr(v, op) || !check_attr(v, op, "iterator_types", ATTR_ARRAY))
    return false;
  const Attr *iterators = op_attr(op, "iterator_types");
  for (int i = 0; i < iterators->count; i++)
    if (!is_iterator_type(iterators->items[i]))
      return op_error(v, op, "needs \"parallel\" or \"reduction\" in 'iterator_types', but has %s",
                      attr_spelling(v->context, iterators->items[i]));
  int loop_count = op_attr(op, "indexing_maps")->items[0]->affine_map->dim_count;
  return check_count(v, op, "iterator types", iterators->count, loop_count) && check_nest(v, op);
}

static bool check_window_factors(Verifier *v, const Op *op, const char *name) {
  const Attr *factors = op_attr(op, name);
  int rank = named_linalg_window_rank(op->kind);
  if (!factors || !rank) return true;
  bool is_valid = factors->kind == ATTR_DENSE && type_is_integer(factors->type->element) &&
                  type_element_count(factors->type) == rank;
  for (int i = 0; is_valid && i < rank; i++) is_valid = dense_element(factors, i) > 0;
  return is_valid ||
         op_error(v, op, "needs '%s' to hold %d positive integers, as in dense<1> : tensor<%dxi64>", name, rank, rank);
}

// To ignore stray maps or an unknown cast would silently compute something else.
static bool check_named_attrs(Verifier *v, const Op *op) {
  static const char *const casts[] = {"cast_signed", "cast_unsigned", NULL};
  if (op_attr(op, "indexing_maps") && !linalg_takes_maps(op->kind))
    return op_error(v, op, "has maps of its own, and takes no 'indexing_maps'");
  return check_optional_enum(v, op, "cast", "#linalg.type_fn", casts);
}

static bool verify_named(Verifier *v, const Op *op) {
  int input_count = named_linalg_input_count(op->kind, op->attrs);
  if (input_count < 0) return op_error(v, op, "names no element-wise function that is supported");
  if (!check_count(v, op, "inputs", op_segment(op, 0).count, input_count) ||
      !check_count(v, op, "inits", op_segment(op, 1).count, 1) || !check_operands(v, op) || !check_named_attrs(v, op))
    return false;
  if (op->kind == OP_LINALG_FILL && op_operand(op, 0)->type->rank != 0)
    return op_error(v, op, "needs a scalar to fill with, but has %s", spelled(v, op_operand(op, 0)->type));
  bool has_maps = op->kind == OP_LINALG_CONTRACT || op_attr(op, "indexing_maps");
  return (!has_maps || check_maps_attr(v, op)) && check_window_factors(v, op, "strides") &&
         check_window_factors(v, op, "dilations") && check_nest(v, op);
}

// `dimensions` lists those of the operand `larger` that the others lack.
static bool check_dimensions(Verifier *v, const Op *op, int larger) {
  if (!check_distinct_dims(v, op, "dimensions", op_operand(op, larger)->type->rank)) return false;
  const Attr *dims = op_attr(op, "dimensions");
  for (int i = 1; i < dims->count; i++)
    if (dims->ints[i] < dims->ints[i - 1]) return op_error(v, op, "needs its 'dimensions' in ascending order");
  return true;
}

static bool verify_map(Verifier *v, const Op *op) { return check_operands(v, op) && check_nest(v, op); }

static bool verify_reduce(Verifier *v, const Op *op) {
  if (op->operand_count % 2) return op_error(v, op, "needs as many inits as inputs");
  return check_operands(v, op) && check_dimensions(v, op, 0) && check_nest(v, op);
}

static bool verify_broadcast(Verifier *v, const Op *op) {
  return check_operands(v, op) && check_dimensions(v, op, 1) && check_nest(v, op);
}

static bool verify_transpose(Verifier *v, const Op *op) {
  int64_t rank = op_operand(op, 1)->type->rank;
  return check_operands(v, op) && check_distinct_dims(v, op, "permutation", rank) &&
         check_count(v, op, "entries in 'permutation'", op_attr(op, "permutation")->count, rank) && check_nest(v, op);
}

static bool verify_softmax(Verifier *v, const Op *op) {
  const Type *input = op_operand(op, 0)->type, *init = op_operand(op, 1)->type;
  if (!check_destination(v, op) || !check_ranked(v, op, input, init->kind)) return false;
  if (!type_is_float(init->element) || !shapes_compatible(input, init))
    return op_error(v, op, "needs two arrays of floats of one shape, but has %s and %s", spelled(v, input),
                    spelled(v, init));
  return check_int_attr(v, op, "dimension", 0, init->rank - 1);
}

static bool verify_index(Verifier *v, const Op *op) {
  const Op *owner = linalg_enclosing(op);
  if (!owner) return op_error(v, op, "must be inside the body of a linalg op");
  return check_int_attr(v, op, "dim", 0, linalg_loop_count(v->context, owner) - 1) &&
         check_type(v, op, "a result", op_result(op, 0)->type, type_index(v->context));
}

static bool verify_yield(Verifier *v, const Op *op) {
  const Op *owner = op_parent(op);
  if (!op_is_linalg(owner)) return op_error(v, op, "must end the body of a linalg op");
  if (!check_count(v, op, "operands", op->operand_count, destination_inits(owner).count)) return false;
  for (int i = 0; i < op->operand_count; i++)
    if (!check_type(v, op, "an operand", op_operand(op, i)->type, destination_init(owner, i)->type->element))
      return false;
  return true;
}

#define NAMED_RULE(X, KIND, ...) {OP_LINALG_##KIND, verify_named, AT_LEAST(0), AT_LEAST(0), 1, .segments = 2},

const OpRule linalg_rules[] = {
    {OP_LINALG_GENERIC, verify_generic, AT_LEAST(1), AT_LEAST(0), 1, .segments = 2},
    {OP_LINALG_MAP, verify_map, AT_LEAST(1), AT_LEAST(0), .regions = 1},
    {OP_LINALG_REDUCE, verify_reduce, AT_LEAST(2), AT_LEAST(0), .regions = 1},
    {OP_LINALG_TRANSPOSE, verify_transpose, 2, AT_LEAST(0), .regions = 1},
    {OP_LINALG_BROADCAST, verify_broadcast, 2, AT_LEAST(0), .regions = 1},
    {OP_LINALG_SOFTMAX, verify_softmax, 2, .results = AT_LEAST(0)},
    {OP_LINALG_INDEX, verify_index, .results = 1},
    {OP_LINALG_YIELD, verify_yield, .operands = AT_LEAST(0)},
    NAMED_LINALG_OPS(NAMED_RULE, ){0},
};
