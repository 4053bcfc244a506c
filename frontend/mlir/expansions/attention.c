// `tm_tensor.attention`: softmax(Q Kᵀ / √d + mask) V over the last two dimensions, as linalg ops that the
// scheduler may fuse. Narrow floats are computed in `f32`. A row that is masked altogether gives zeros, as in PyTorch.
#include "frontend/mlir/expansions/expansions.h"

#include <float.h>
#include <math.h>
#include <string.h>

// The loops that follow those of the batch.
enum { QUERY, KEY, FEATURE, NONE = -1 };

typedef struct {
  Builder b;
  int batch_rank;
  const Type *wide;
  Value *query, *key, *value, *mask, *output;
} Attention;

// From `loops` loops after the batch, to the batch and up to two of them.
static const AffineMap *map_onto(const Attention *a, int loops, int first, int second) {
  int64_t dims[MAX_RANK];
  int count = 0;
  for (; count < a->batch_rank; count++) dims[count] = count;
  dims[count++] = a->batch_rank + first;
  if (second != NONE) dims[count++] = a->batch_rank + second;
  return map_of_dims(a->b.context, a->batch_rank + loops, dims, count);
}

// A mask may lack leading dimensions, and repeats along those of size 1.
static const AffineMap *mask_map(const Attention *a) {
  Context *context = a->b.context;
  const Type *mask = a->mask->type;
  const AffineExpr *results[MAX_RANK];
  for (int i = 0; i < mask->rank; i++)
    results[i] = mask->sizes[i] == 1 ? affine_leaf(context, AFFINE_CONSTANT, 0)
                                     : affine_leaf(context, AFFINE_DIM, a->batch_rank + 2 - mask->rank + i);
  return affine_map(context, a->batch_rank + 2, 0, results, (int)mask->rank);
}

// A tensor full of `start`, with an entry for each query, or a row as long as dimension `dim` of `model`.
static Value *build_filled(Attention *a, double start, Value *model, int dim) {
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

static Value *build_wide(Attention *a, const Op *nest, int operand) {
  return build_conversion(&a->b, linalg_argument(nest, operand), a->wide, false);
}

// Adds the products of the first two operands to the third.
static Value *build_contraction(Attention *a, Value *const *operands, const AffineMap *const *maps) {
  Builder *b = &a->b;
  Op *nest = build_nest_begin(b, operands, 3, maps);
  Value *left = build_wide(a, nest, 0), *product = build_binary(b, OP_MULF, left, build_wide(a, nest, 1));
  return build_generic_end(b, nest, build_binary(b, OP_ADDF, linalg_argument(nest, 2), product));
}

static Value *build_scores(Attention *a, const Attr *given_scale) {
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

static Value *build_row_fold(Attention *a, OpKind combiner, double start, Value *scores) {
  Value *operands[] = {scores, build_filled(a, start, NULL, 0)};
  Op *nest = build_nest_begin(&a->b, operands, 2,
                              (const AffineMap *[]){map_onto(a, 2, QUERY, KEY), map_onto(a, 2, QUERY, NONE)});
  return build_generic_end(&a->b, nest,
                           build_binary(&a->b, combiner, linalg_argument(nest, 1), linalg_argument(nest, 0)));
}

static Value *build_attention(Attention *a, const Attr *scale) {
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
  // The greatest weight is 1, so only the sum of a row of zeros is less.
  Value *divisor = build_binary(b, OP_MAXIMUMF, linalg_argument(nest, 1), build_float(b, a->wide, 1));
  Value *mean = build_binary(b, OP_DIVF, linalg_argument(nest, 0), divisor);
  return build_generic_end(b, nest, build_conversion(b, mean, a->output->type->element, false));
}

static bool check_attention(Verifier *v, const Op *op) {
  int count = op->operand_count, rank = (int)operand_type(op, 0)->rank;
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
  // Another attribute could change the meaning.
  for (const NamedAttr *entry = op->attrs->entries; entry < op->attrs->entries + op->attrs->count; entry++) {
    bool is_scale =
        !strcmp(entry->name, "scale") && entry->value->kind == ATTR_SCALAR && type_is_float(entry->value->type);
    if (!is_scale && strcmp(entry->name, "operandSegmentSizes") != 0)
      return op_error(v, op, "does not support the attribute '%s'", entry->name);
  }
  return true;
}

bool expand_attention(Verifier *v, Op *op) {
  if (!check_rule(v, op, &(OpRule){.verify = check_attention, AT_LEAST(4), 1, .segments = 2})) return false;
  Attention a = {.b = builder_before(v->context, op),
                 .batch_rank = (int)result_type(op)->rank - 2,
                 .wide = type_float(v->context, operand_type(op, 0)->element->bits == 64 ? TYPE_F64 : TYPE_F32),
                 .query = op_operand(op, 0),
                 .key = op_operand(op, 1),
                 .value = op_operand(op, 2),
                 .mask = op->operand_count == 5 ? op_operand(op, 3) : NULL,
                 .output = op_operand(op, op->operand_count - 1)};
  return replace_by(op, build_attention(&a, op_attr(op, "scale")));
}
