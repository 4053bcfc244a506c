// The `vector` ops that combine lanes. Each is a fold. It has a step for each point of its reduced dimensions, which
// takes a row with a lane for each element of the result, and combines that row with the accumulator:
//   vector.contract (i, k), (k, j) -> (i, j)
//   →  for each k: acc = fma(lhs[:, k] repeated, rhs[k, :] repeated, acc)
// A few steps are unrolled. More become a loop over rows in memory, so the code does not grow with their number.
#include "frontend/mlir/expansions/lanes.h"

enum { MAX_UNROLLED_STEPS = 32, MAX_UNROLLED_LANES = 2048 };

// The accumulator of a `vector.reduction` or `vector.multi_reduction`, or the start of a `vector.scan`.
NAMED_OPERAND(reduction_start, 1)
NAMED_OPERAND(contraction_accumulator, 2)

// An operand of a fold, as one row for each step.
typedef struct {
  Value *vector;  // Null if the op lacks this operand.
  LaneView steps; // Where the row of each step starts.
  LaneView row;   // How a row runs from there. A stride of 0 repeats a lane.
  Value *memory;  // Holds the rows, without their repeats, if the fold is a loop.
} FoldOperand;

typedef struct {
  OpKind combiner;
  FoldOperand left, right, mask; // The rows of `left` and `right` are multiplied.
} VectorFold;

// The dimensions of a fold. Those that the result has are *kept*, and the others are reduced.
typedef struct {
  LaneView all;
  LaneView kept;    // In the result's order. In place of a stride, each has its number in `all`.
  uint32_t is_kept; // A bit for each dimension.
} ContractionSpace;

static void space_keep(ContractionSpace *space, int64_t dim) {
  lanes_append(&space->kept, space->all.sizes[dim], dim);
  space->is_kept |= 1U << dim;
}

// `strides` has an entry for each dimension of the space.
static FoldOperand fold_operand(const ContractionSpace *space, Value *vector, const int64_t *strides) {
  FoldOperand operand = {.vector = vector};
  for (int dim = 0; dim < space->all.rank; dim++)
    if (!(space->is_kept >> dim & 1)) lanes_append(&operand.steps, space->all.sizes[dim], strides[dim]);
  for (int i = 0; i < space->kept.rank; i++)
    lanes_append(&operand.row, space->kept.sizes[i], strides[space->kept.strides[i]]);
  return operand;
}

// All rows of an operand, one after another, without their repeated lanes.
static Value *build_all_rows(Builder *b, const FoldOperand *operand) {
  LaneView lanes = operand->steps;
  for (int i = 0; i < operand->row.rank; i++)
    if (operand->row.strides[i]) lanes_append(&lanes, operand->row.sizes[i], operand->row.strides[i]);
  return build_pick(b, operand->vector, &lanes);
}

static void store_rows(Builder *b, FoldOperand *operand) {
  if (operand->vector) operand->memory = build_spill(b, build_all_rows(b, operand));
}

// `step` is a constant unless the rows are in memory.
static Value *build_row(Builder *b, const FoldOperand *operand, Value *step) {
  LaneView row = operand->row;
  if (!operand->vector) return NULL;
  if (!operand->memory) {
    row.offset = lanes_at(&operand->steps, op_int_attr(step->op, "value", 0));
    return build_pick(b, operand->vector, &row);
  }
  int64_t width = 1;
  for (int i = row.rank - 1; i >= 0; i--)
    if (row.strides[i]) {
      row.strides[i] = width;
      width *= row.sizes[i];
    }
  Value *start = build_binary_int(b, OP_MULI, step, width);
  const Type *type = type_vector(b->context, operand->memory->type->element, width);
  return build_pick(b, build_block_load(b, type, operand->memory, &start), &row);
}

static Value *build_product(Builder *b, Value *left, Value *right) {
  return right ? build_binary(b, type_is_float(left->type->element) ? OP_MULF : OP_MULI, left, right) : left;
}

// Combines the rows of one step with `total`, which is null if there is nothing to start from.
static Value *build_step(Builder *b, const VectorFold *fold, Value *step, Value *total) {
  Value *left = build_row(b, &fold->left, step), *right = build_row(b, &fold->right, step), *next;
  if (!total) return build_product(b, left, right);
  if (right && fold->combiner == OP_ADDF)
    next = build_elementwise(b, OP_FMA, (Value *[]){left, right, total}, 3, total->type, NULL);
  else
    next = build_binary(b, fold->combiner, total, build_product(b, left, right));
  return fold->mask.vector ? build_select(b, build_row(b, &fold->mask, step), next, total) : next;
}

static Value *build_masked(Builder *b, OpKind combiner, Value *mask, Value *vector) {
  Value *identity = build_constant(b, vector->type, combiner_identity(combiner, vector->type->element));
  return build_select(b, mask, vector, identity);
}

// A fold to one scalar is a plain `vector.reduction`.
static Value *build_total(Builder *b, const VectorFold *fold, Value *start) {
  Value *terms = build_all_rows(b, &fold->left);
  if (fold->right.vector) terms = build_product(b, terms, build_all_rows(b, &fold->right));
  if (fold->mask.vector) terms = build_masked(b, fold->combiner, build_all_rows(b, &fold->mask), terms);
  return build_vector_reduction(b, fold->combiner, terms, start);
}

// `start` may be null if there is just one step.
static Value *build_fold(Builder *b, VectorFold *fold, Value *start, const Type *type) {
  int64_t steps = lanes_count(&fold->left.steps), width = lanes_count(&fold->left.row);
  if (type->kind != TYPE_VECTOR) return build_total(b, fold, start);
  Value *total = start ? build_flattened(b, start) : NULL;
  if (steps == 1 || (steps <= MAX_UNROLLED_STEPS && steps * width <= MAX_UNROLLED_LANES)) {
    for (int64_t step = 0; step < steps; step++) total = build_step(b, fold, build_index(b, step), total);
    return build_shaped(b, total, type);
  }
  store_rows(b, &fold->left);
  store_rows(b, &fold->right);
  store_rows(b, &fold->mask);
  ForNest loops = {.carried = &total, .carried_count = 1};
  for_nest_begin(b, &loops, (Value *[]){build_index(b, steps)}, 1);
  total = build_step(b, fold, loops.indices[0], total);
  for_nest_end(b, &loops);
  return build_shaped(b, total, type);
}

// Checks the kind, the result and the mask, which has the shape of the space, and replaces `op`.
static bool replace_by_fold(Verifier *v, Op *op, const ContractionSpace *space, VectorFold *fold, Value *start) {
  const Type *type = result_type(op), *element = type_element(fold->left.vector->type);
  const Attr *kind = op_attr(op, "kind");
  fold->combiner = kind ? vector_combiner(kind, element) : type_is_float(element) ? OP_ADDF : OP_ADDI;
  if (!fold->combiner) return op_error(v, op, "has a kind that does not suit %s", spelled(v, element));
  bool is_scalar = !space->kept.rank && type->kind != TYPE_VECTOR;
  if (!check_type(v, op, "a result", type, is_scalar ? element : lanes_type(v->context, &space->kept, element)) ||
      (start && !check_type(v, op, "an accumulator", start->type, type)))
    return false;
  Value *mask = enclosing_mask(op);
  if (mask &&
      !check_type(v, op, "a mask", mask->type, lanes_type(v->context, &space->all, type_integer(v->context, 1))))
    return false;
  if (mask) {
    LaneView lanes = all_lanes(mask->type);
    fold->mask = fold_operand(space, mask, lanes.strides);
  }
  Builder b = builder_before(v->context, op);
  return replace_by(op, build_fold(&b, fold, start, type));
}

// {traits} %a, %b, %acc : A, B into RESULT
static bool parse_contract(Parser *p, OpDraft *op) {
  const Attr *traits;
  RefList operands = {0};
  const Type *types[3];
  if (!parse_attr_of(p, ATTR_DICT, "a dictionary with 'indexing_maps'", &traits)) return false;
  for (int i = 0; i < traits->count; i++) add_attr(p, op, traits->entries[i].name, traits->entries[i].value);
  return parse(p, "%V %D : %t , %t into %t", &operands, op, &types[0], &types[1], &types[2]) &&
         add_typed_operands(p, op, operands, (TypeList){types, 3, 3}) && add_result(p, op, types[2]);
}

// Reads the indexing map of an operand. Gives its sizes to the space, and its stride along each dimension to `strides`.
static bool read_map(Verifier *v, const Op *op, int operand, ContractionSpace *space, int64_t *strides) {
  const Attr *attr = op_attr(op, "indexing_maps")->items[operand];
  LaneView lanes = all_lanes(operand_type(op, operand));
  const AffineMap *map = attr->kind == ATTR_AFFINE_MAP ? attr->affine_map : NULL;
  if (!map || map->dim_count != space->all.rank || map->count != lanes.rank)
    return op_error(v, op, "needs a map from its iterators to the dimensions of operand %d", operand);
  for (int i = 0; i < map->count; i++) {
    int64_t dim = map->results[i]->value;
    if (map->results[i]->kind != AFFINE_DIM || strides[dim])
      return op_error(v, op, "needs different iterators in the map of operand %d", operand);
    if (space->all.sizes[dim] ? space->all.sizes[dim] != lanes.sizes[i] : operand == 2)
      return op_error(v, op, "has a size in dimension %d of operand %d that the others do not have", i, operand);
    space->all.sizes[dim] = lanes.sizes[i];
    strides[dim] = lanes.strides[i];
    if (operand == 2) space_keep(space, dim);
  }
  return true;
}

// Extends a factor to the element type of the accumulator. Returns null if it cannot be extended to that.
static Value *build_factor(Builder *b, Value *vector, const Type *element) {
  const Type *own = vector->type->element;
  if (own == element) return vector;
  bool are_floats = type_is_float(own) && type_is_float(element);
  if (own->bits >= element->bits || !(are_floats || (own->kind == TYPE_INTEGER && element->kind == TYPE_INTEGER)))
    return NULL;
  return build_cast(b, are_floats ? OP_EXTF : OP_EXTSI, vector, type_with_element(b->context, vector->type, element));
}

static bool expand_contract(Verifier *v, Op *op) {
  if (!check_counts(v, op, 3, 1) || !check_ranked(v, op, op_lhs(op)->type, TYPE_VECTOR) ||
      !check_ranked(v, op, op_rhs(op)->type, TYPE_VECTOR) || !check_attr(v, op, "iterator_types", ATTR_ARRAY) ||
      !check_attr(v, op, "indexing_maps", ATTR_ARRAY) ||
      !check_count(v, op, "indexing maps", op_attr(op, "indexing_maps")->count, 3) ||
      (!type_is_scalar(contraction_accumulator(op)->type) &&
       !check_ranked(v, op, contraction_accumulator(op)->type, TYPE_VECTOR)))
    return false;
  ContractionSpace space = {.all.rank = op_attr(op, "iterator_types")->count};
  if (space.all.rank > MAX_RANK) return op_error(v, op, "can have at most %d iterators", MAX_RANK);
  int64_t strides[3][MAX_RANK] = {0};
  for (int i = 0; i < 3; i++)
    if (!read_map(v, op, i, &space, strides[i])) return false;
  for (int dim = 0; dim < space.all.rank; dim++)
    if (!strides[2][dim] && !(strides[0][dim] && strides[1][dim]))
      return op_error(v, op, "needs iterator %d in its result, or in both factors", dim);
  Builder b = builder_before(v->context, op);
  const Type *element = type_element(contraction_accumulator(op)->type);
  Value *left = build_factor(&b, op_lhs(op), element), *right = build_factor(&b, op_rhs(op), element);
  if (!left || !right) return op_error(v, op, "cannot extend its factors to %s", spelled(v, element));
  VectorFold fold = {.left = fold_operand(&space, left, strides[0]), .right = fold_operand(&space, right, strides[1])};
  return replace_by_fold(v, op, &space, &fold, contraction_accumulator(op));
}

// %a, %b, %acc : A, B. The accumulator may be absent, and `%b` a scalar.
static bool parse_outer_product(Parser *p, OpDraft *op) {
  RefList operands = {0};
  const Type *types[3];
  if (!parse(p, "%V %D : %t , %t", &operands, op, &types[0], &types[1])) return false;
  if (types[0]->kind != TYPE_VECTOR || types[0]->rank != 1 || (types[1]->kind == TYPE_VECTOR && types[1]->rank != 1))
    return PARSE_ERROR(p, op->loc, "'%s' needs vectors of one dimension", op->name);
  LaneView lanes = all_lanes(types[0]);
  if (types[1]->kind == TYPE_VECTOR) lanes_append(&lanes, types[1]->sizes[0], 1);
  if (lanes_count(&lanes) > MAX_VECTOR_ELEMENTS)
    return PARSE_ERROR(p, op->loc, "a vector can have at most %d elements", MAX_VECTOR_ELEMENTS);
  types[2] = lanes_type(p->context, &lanes, types[0]->element);
  return add_typed_operands(p, op, operands, (TypeList){types, operands.count > 2 ? 3 : 2, 3}) &&
         add_result(p, op, types[2]);
}

static bool expand_outer_product(Verifier *v, Op *op) {
  if (!check_counts(v, op, op->operand_count > 2 ? 3 : 2, 1)) return false;
  const Type *left = op_lhs(op)->type, *right = op_rhs(op)->type;
  if (left->kind != TYPE_VECTOR || left->rank != 1 || (right->kind == TYPE_VECTOR && right->rank != 1))
    return op_error(v, op, "needs vectors of one dimension");
  if (!check_type(v, op, "elements", right->kind == TYPE_VECTOR ? right->element : right, left->element)) return false;
  ContractionSpace space = {.all = all_lanes(left)};
  if (right->rank) lanes_append(&space.all, right->sizes[0], 1);
  for (int dim = 0; dim < space.all.rank; dim++) space_keep(&space, dim);
  VectorFold fold = {.left = fold_operand(&space, op_lhs(op), (int64_t[MAX_RANK]){1, 0}),
                     .right = fold_operand(&space, op_rhs(op), (int64_t[MAX_RANK]){0, 1})};
  return replace_by_fold(v, op, &space, &fold, op->operand_count > 2 ? contraction_accumulator(op) : NULL);
}

// The matrices are flat, and lie column by column.
static bool expand_matrix_product(Verifier *v, Op *op) {
  static const char *const names[] = {"lhs_rows", "lhs_columns", "rhs_columns"};
  if (!check_counts(v, op, 2, 1) || !check_ranked(v, op, result_type(op), TYPE_VECTOR)) return false;
  for (int i = 0; i < COUNT_OF(names); i++)
    if (!check_int_attr(v, op, names[i], 1, MAX_VECTOR_ELEMENTS)) return false;
  int64_t m = op_int_attr(op, names[0], 1), k = op_int_attr(op, names[1], 1), n = op_int_attr(op, names[2], 1);
  const Type *element = result_type(op)->element;
  if (!check_type(v, op, "an operand", op_lhs(op)->type, type_vector(v->context, element, m * k)) ||
      !check_type(v, op, "an operand", op_rhs(op)->type, type_vector(v->context, element, k * n)) ||
      !check_type(v, op, "a result", result_type(op), type_vector(v->context, element, m * n)))
    return false;
  VectorFold fold = {type_is_float(element) ? OP_ADDF : OP_ADDI,
                     .left = {op_lhs(op), .steps = {1, 0, {k}, {m}}, .row = {2, 0, {n, m}, {0, 1}}},
                     .right = {op_rhs(op), .steps = {1, 0, {k}, {1}}, .row = {2, 0, {n, m}, {k, 0}}}};
  Builder b = builder_before(v->context, op);
  return replace_by(op, build_fold(&b, &fold, build_constant(&b, result_type(op), 0), result_type(op)));
}

// <add>, %v, %acc [1] : T to U
static bool parse_multi_reduction(Parser *p, OpDraft *op) {
  RefList operands = {0};
  const Type *types[2];
  return parse_enum(p, op, "kind", "#vector.kind") && parse(p, ", %V %D", &operands, op) &&
         parse_ints_as(p, op, "reduction_dims") && parse(p, ": %t to %t", &types[0], &types[1]) &&
         add_typed_operands(p, op, operands, (TypeList){types, 2, 2}) && add_result(p, op, types[1]);
}

static ContractionSpace space_without(const Type *vector, uint32_t reduced) {
  ContractionSpace space = {.all = all_lanes(vector)};
  for (int dim = 0; dim < vector->rank; dim++)
    if (!(reduced >> dim & 1)) space_keep(&space, dim);
  return space;
}

static bool expand_multi_reduction(Verifier *v, Op *op) {
  Int64List dims;
  uint32_t reduced;
  if (!check_counts(v, op, 2, 1) || !check_ranked(v, op, op_source(op)->type, TYPE_VECTOR) ||
      !check_attr(v, op, "kind", ATTR_OPAQUE) ||
      !read_dims(v, op, "reduction_dims", op_source(op)->type->rank, &dims, &reduced))
    return false;
  ContractionSpace space = space_without(op_source(op)->type, reduced);
  VectorFold fold = {.left = fold_operand(&space, op_source(op), space.all.strides)};
  return replace_by_fold(v, op, &space, &fold, reduction_start(op));
}

// A `vector.reduction` stays as it is, unless it is masked or its vector has no dimensions.
static bool expand_reduction(Verifier *v, Op *op) {
  const Type *type = op->operand_count ? op_source(op)->type : NULL;
  if (!type || type->kind != TYPE_VECTOR || type->rank > 1 || (type->rank && !enclosing_mask(op))) return true;
  if (!check_counts(v, op, op->operand_count > 1 ? 2 : 1, 1) || !check_attr(v, op, "kind", ATTR_OPAQUE) ||
      !check_type(v, op, "a result", result_type(op), type->element))
    return false;
  ContractionSpace space = space_without(type, 1);
  VectorFold fold = {.left = fold_operand(&space, op_source(op), space.all.strides)};
  return replace_by_fold(v, op, &space, &fold, op->operand_count > 1 ? reduction_start(op) : NULL);
}

// <add>, %v, %start {inclusive = true, reduction_dim = 1} : T, U
static bool parse_scan(Parser *p, OpDraft *op) {
  RefList operands = {0};
  return parse_enum(p, op, "kind", "#vector.kind") && parse(p, ", %V %D : %T", &operands, op, &op->results) &&
         add_typed_operands(p, op, operands, op->results);
}

// Gives every row of the running total, and the last of those rows. As in MLIR's lowering, an inclusive scan does not
// read its start.
static bool expand_scan(Verifier *v, Op *op) {
  if (!check_counts(v, op, 2, 2) || !check_result_types(v, op, segment_from(op, 0), op) ||
      !check_ranked(v, op, result_type(op), TYPE_VECTOR) || !check_int_attr(v, op, "inclusive", -1, 0) ||
      !check_int_attr(v, op, "reduction_dim", 0, result_type(op)->rank - 1))
    return false;
  const Type *element = result_type(op)->element;
  int along = (int)op_int_attr(op, "reduction_dim", 0);
  ContractionSpace space = space_without(result_type(op), 1U << along);
  OpKind combiner = vector_combiner(op_attr(op, "kind"), element);
  if (!combiner) return op_error(v, op, "has a kind that does not suit %s", spelled(v, element));
  if (!check_type(v, op, "a start", reduction_start(op)->type, lanes_type(v->context, &space.kept, element)))
    return false;

  Builder b = builder_before(v->context, op);
  FoldOperand source = fold_operand(&space, op_source(op), space.all.strides);
  bool is_inclusive = op_int_attr(op, "inclusive", 0);
  int64_t count = lanes_count(&space.all), width = lanes_count(&space.kept);
  Value *zero = build_index(&b, 0), *one = build_index(&b, 1), *totals = build_stack_array(&b, element, count);
  store_rows(&b, &source);
  Value *total = is_inclusive ? build_row(&b, &source, zero) : build_flattened(&b, reduction_start(op));
  build_block_store(&b, total, totals, &zero);
  ForNest loops = {.carried = &total, .carried_count = 1};
  for_nest_add(&b, &loops, one, build_index(&b, count / width), one);
  Value *step = is_inclusive ? loops.indices[0] : build_binary(&b, OP_SUBI, loops.indices[0], one);
  total = build_binary(&b, combiner, total, build_row(&b, &source, step));
  build_block_store(&b, total, totals, (Value *[]){build_binary_int(&b, OP_MULI, loops.indices[0], width)});
  for_nest_end(&b, &loops);

  LaneView back = space.all; // The scanned dimension goes from the front to its place.
  for (int dim = 0; dim < along; dim++) back.strides[dim] /= back.sizes[along];
  back.strides[along] = width;
  Value *all = build_pick(&b, build_block_load(&b, type_vector(v->context, element, count), totals, &zero), &back);
  all = build_shaped(&b, all, result_type(op));
  op_replace(op, (Value *[]){all, build_shaped(&b, total, reduction_start(op)->type)});
  return true;
}

const Syntax contraction_expansions[] = {
    {.other_name = "vector.contract", .parse = parse_contract, .expand = expand_contract},
    {.other_name = "vector.matrix_multiply", .parse = parse_functional, .expand = expand_matrix_product},
    {.other_name = "vector.multi_reduction", .parse = parse_multi_reduction, .expand = expand_multi_reduction},
    {.other_name = "vector.outerproduct", .parse = parse_outer_product, .expand = expand_outer_product},
    {.other_name = "vector.scan", .parse = parse_scan, .expand = expand_scan},
    {OP_VECTOR_REDUCTION, .expand = expand_reduction},
    {0},
};
