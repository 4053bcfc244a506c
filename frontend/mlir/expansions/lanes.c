// The `vector` ops that move lanes about, or make them from nothing. Most become one shuffle of the flat vector:
//   vector.transpose %v, [1, 0] : vector<2x3xf32>      →      vector.shuffle %flat, %flat [0, 3, 1, 4, 2, 5]
#include "frontend/mlir/expansions/lanes.h"

LaneView all_lanes(const Type *type) {
  LaneView lanes = {0};
  for (int dim = 0; dim < type->rank; dim++) lanes_append(&lanes, type->sizes[dim], memref_stride(type, dim));
  return lanes;
}

int64_t lanes_count(const LaneView *lanes) {
  int64_t count = 1;
  for (int dim = 0; dim < lanes->rank; dim++) count *= lanes->sizes[dim];
  return count;
}

int64_t lanes_at(const LaneView *lanes, int64_t point) {
  int64_t lane = lanes->offset;
  for (int dim = lanes->rank - 1; dim >= 0; point /= lanes->sizes[dim--])
    lane += point % lanes->sizes[dim] * lanes->strides[dim];
  return lane;
}

void lanes_append(LaneView *lanes, int64_t size, int64_t stride) {
  lanes->sizes[lanes->rank] = size;
  lanes->strides[lanes->rank++] = stride;
}

const Type *lanes_type(Context *context, const LaneView *lanes, const Type *element) {
  return type_intern(context, (Type){TYPE_VECTOR, .element = element, .rank = lanes->rank, .sizes = lanes->sizes});
}

static Value *build_reshaped(Builder *b, Value *vector, const Type *type) {
  if (value_is(vector, OP_VECTOR_SHAPE_CAST) && op_source(vector->op)->type == type) return op_source(vector->op);
  return build_cast(b, OP_VECTOR_SHAPE_CAST, vector, type);
}

Value *build_flattened(Builder *b, Value *value) {
  const Type *type = value->type;
  if (type->kind != TYPE_VECTOR) return build_cast(b, OP_VECTOR_BROADCAST, value, type_vector(b->context, type, 1));
  return build_reshaped(b, value, type_vector(b->context, type->element, type_element_count(type)));
}

// Builds a `vector.insert` of `element`, or a `vector.extract` if that is null. The position is `index`, or `lane` if
// that is null.
static Value *build_lane_access(Builder *b, Value *element, Value *flat, int64_t lane, Value *index) {
  Value *operands[] = {element, flat, index};
  Op *op = build_simple(b, element ? OP_VECTOR_INSERT : OP_VECTOR_EXTRACT, operands + !element, 1 + !!element + !!index,
                        element ? flat->type : flat->type->element);
  op_set_attr(b->context, op, "static_position", attr_i64s(b->context, &(int64_t){index ? DYNAMIC : lane}, 1));
  return op->results;
}

Value *build_shaped(Builder *b, Value *flat, const Type *type) {
  return type->kind == TYPE_VECTOR ? build_reshaped(b, flat, type) : build_lane_access(b, NULL, flat, 0, NULL);
}

Value *build_chosen_lanes(Builder *b, Value *left, Value *right, const int64_t *choices, int64_t count) {
  Value *flat = build_flattened(b, left);
  const Attr **mask = ARENA_NEW(b->context->arena, const Attr *, count);
  for (int64_t i = 0; i < count; i++) mask[i] = attr_i64(b->context, choices[i]);
  Value *operands[] = {flat, right == left ? flat : build_flattened(b, right)};
  Op *op = build_simple(b, OP_VECTOR_SHUFFLE, operands, 2, type_vector(b->context, flat->type->element, count));
  op_set_attr(b->context, op, "mask", attr_array(b->context, mask, (int)count));
  return op->results;
}

Value *build_spill(Builder *b, Value *flat) {
  Value *memory = build_stack_array(b, flat->type->element, flat->type->sizes[0]);
  build_block_store(b, flat, memory, (Value *[]){build_index(b, 0)});
  return memory;
}

// Copies the lanes one by one, through memory.
static Value *build_pick_by_loops(Builder *b, Value *vector, const LaneView *lanes) {
  const Type *type = type_vector(b->context, type_element(vector->type), lanes_count(lanes));
  Value *source = build_spill(b, build_flattened(b, vector)), *zero = build_index(b, 0), *one = build_index(b, 1);
  Value *picked = build_stack_array(b, type->element, type->sizes[0]), *from = build_index(b, lanes->offset),
        *to = zero;
  ForNest loops = {0};
  for (int dim = 0; dim < lanes->rank; dim++) {
    for_nest_add(b, &loops, zero, build_index(b, lanes->sizes[dim]), one);
    from = build_binary(b, OP_ADDI, from, build_binary_int(b, OP_MULI, loops.indices[dim], lanes->strides[dim]));
    to = build_binary(b, OP_ADDI, build_binary_int(b, OP_MULI, to, lanes->sizes[dim]), loops.indices[dim]);
  }
  build_store(b, build_load(b, source, &from), picked, &to);
  for_nest_end(b, &loops);
  return build_block_load(b, type, picked, &zero);
}

static bool is_in_order(const LaneView *lanes) {
  int64_t stride = 1;
  for (int dim = lanes->rank - 1; dim >= 0; stride *= lanes->sizes[dim--])
    if (lanes->sizes[dim] > 1 && lanes->strides[dim] != stride) return false;
  return true;
}

Value *build_pick(Builder *b, Value *vector, const LaneView *lanes) {
  enum { MAX_SHUFFLED_LANES = 1024 }; // LLVM takes more than quadratic time over a shuffle.
  int64_t count = lanes_count(lanes);
  if (is_in_order(lanes) && count == type_element_count(vector->type)) return build_flattened(b, vector);
  if (count > MAX_SHUFFLED_LANES) return build_pick_by_loops(b, vector, lanes);
  int64_t *choices = ARENA_NEW(b->context->arena, int64_t, count);
  for (int64_t i = 0; i < count; i++) choices[i] = lanes_at(lanes, i);
  return build_chosen_lanes(b, vector, vector, choices, count);
}

// The expansions

// The op has this many operands and results, and all are vectors of one element type.
static bool check_vectors(Verifier *v, const Op *op, int operands, int results) {
  if (!check_counts(v, op, operands, results)) return false;
  for (int i = 0; i < operands + results; i++) {
    const Type *type = i < operands ? operand_type(op, i) : op->results[i - operands].type;
    if (!check_ranked(v, op, type, TYPE_VECTOR)) return false;
    if (operands && !check_type(v, op, "elements", type->element, op_source(op)->type->element)) return false;
  }
  return true;
}

static bool check_result_shape(Verifier *v, const Op *op, const LaneView *lanes) {
  return check_type(v, op, "a result", result_type(op), lanes_type(v->context, lanes, result_type(op)->element));
}

static bool replace_by_flat(Builder *b, Op *op, Value *flat) {
  return replace_by(op, build_shaped(b, flat, result_type(op)));
}

static bool replace_by_pick(Verifier *v, Op *op, const LaneView *lanes) {
  Builder b = builder_before(v->context, op);
  return replace_by_flat(&b, op, build_pick(&b, op_source(op), lanes));
}

// %v, [1, 0] : T to U
static bool parse_transpose(Parser *p, OpDraft *op) {
  Ref source;
  return parse(p, "%v ,", &source) && parse_ints_as(p, op, "permutation") && parse_view_types(p, op, source, "to");
}

static bool expand_transpose(Verifier *v, Op *op) {
  Int64List dims;
  uint32_t set;
  if (!check_vectors(v, op, 1, 1)) return false;
  LaneView source = all_lanes(op_source(op)->type), lanes = {0};
  if (!read_dims(v, op, "permutation", source.rank, &dims, &set) ||
      !check_count(v, op, "dimensions in its permutation", dims.count, source.rank))
    return false;
  VEC_EACH (dim, dims) lanes_append(&lanes, source.sizes[*dim], source.strides[*dim]);
  return check_result_shape(v, op, &lanes) && replace_by_pick(v, op, &lanes);
}

// %v {…} : T -> U
static bool parse_arrow_form(Parser *p, OpDraft *op) {
  Ref source;
  return parse_ref(p, &source) && parse_view_types(p, op, source, "->");
}

// The matrix lies column by column.
static bool expand_flat_transpose(Verifier *v, Op *op) {
  if (!check_vectors(v, op, 1, 1) || !check_int_attr(v, op, "rows", 1, MAX_VECTOR_ELEMENTS) ||
      !check_int_attr(v, op, "columns", 1, MAX_VECTOR_ELEMENTS))
    return false;
  int64_t rows = op_int_attr(op, "rows", 1), columns = op_int_attr(op, "columns", 1);
  return check_count(v, op, "elements", type_element_count(op_source(op)->type), rows * columns) &&
         check_type(v, op, "a result", result_type(op), op_source(op)->type) &&
         replace_by_pick(v, op, &(LaneView){2, 0, {rows, columns}, {1, rows}});
}

// The broadcast of a scalar stays as it is.
static bool expand_broadcast(Verifier *v, Op *op) {
  if (op->operand_count != 1 || op_source(op)->type->kind != TYPE_VECTOR) return true;
  if (!check_vectors(v, op, 1, 1)) return false;
  LaneView source = all_lanes(op_source(op)->type), lanes = all_lanes(result_type(op));
  bool fits = source.rank <= lanes.rank;
  for (int dim = 0, from = source.rank - lanes.rank; fits && dim < lanes.rank; dim++, from++) {
    bool repeats = from < 0 || source.sizes[from] == 1;
    fits = repeats || source.sizes[from] == lanes.sizes[dim];
    lanes.strides[dim] = repeats ? 0 : source.strides[from];
  }
  if (fits) return replace_by_pick(v, op, &lanes);
  return op_error(v, op, "cannot stretch %s to %s", spelled(v, op_source(op)->type), spelled(v, result_type(op)));
}

// Narrows dimension `dim` of `lanes` to a slice of it.
static bool narrow(Verifier *v, const Op *op, LaneView *lanes, int dim, int64_t offset, int64_t size, int64_t stride) {
  if (stride != 1) return op_error(v, op, "supports only strides of 1");
  if (offset < 0 || size < 1 || size > lanes->sizes[dim] - offset)
    return op_error(v, op, "has a slice that leaves dimension %d", dim);
  lanes->offset += offset * lanes->strides[dim];
  lanes->sizes[dim] = size;
  return true;
}

static bool expand_extract_slice(Verifier *v, Op *op) {
  Int64List offsets, sizes, strides;
  if (!check_vectors(v, op, 1, 1) || !read_ints(v, op, "offsets", &offsets) || !read_ints(v, op, "sizes", &sizes) ||
      !read_ints(v, op, "strides", &strides))
    return false;
  LaneView lanes = all_lanes(op_source(op)->type);
  if (!check_count(v, op, "offsets", offsets.count, min_int(offsets.count, lanes.rank)) ||
      !check_count(v, op, "sizes", sizes.count, offsets.count) ||
      !check_count(v, op, "strides", strides.count, offsets.count))
    return false;
  for (int dim = 0; dim < offsets.count; dim++)
    if (!narrow(v, op, &lanes, dim, offsets.items[dim], sizes.items[dim], strides.items[dim])) return false;
  return check_result_shape(v, op, &lanes) && replace_by_pick(v, op, &lanes);
}

// %part, %whole {…} : T into U
static bool parse_insert_slice(Parser *p, OpDraft *op) {
  RefList operands = {0};
  const Type *types[2];
  return parse(p, "%V %D : %t into %t", &operands, op, &types[0], &types[1]) &&
         add_typed_operands(p, op, operands, (TypeList){types, 2, 2}) && add_result(p, op, types[1]);
}

static bool expand_insert_slice(Verifier *v, Op *op) {
  Int64List offsets, strides;
  if (!check_vectors(v, op, 2, 1) || !read_ints(v, op, "offsets", &offsets) || !read_ints(v, op, "strides", &strides))
    return false;
  LaneView part = all_lanes(op_source(op)->type), place = all_lanes(op_destination(op)->type);
  if (part.rank > place.rank) return op_error(v, op, "cannot insert a vector into one of fewer dimensions");
  if (!check_result_shape(v, op, &place) || !check_count(v, op, "offsets", offsets.count, place.rank) ||
      !check_count(v, op, "strides", strides.count, part.rank))
    return false;
  int64_t count = lanes_count(&place), *choices = ARENA_NEW(v->scratch, int64_t, count);
  for (int dim = 0, from = part.rank - place.rank; dim < place.rank; dim++, from++)
    if (!narrow(v, op, &place, dim, offsets.items[dim], from < 0 ? 1 : part.sizes[from],
                from < 0 ? 1 : strides.items[from]))
      return false;
  for (int64_t i = 0; i < count; i++) choices[i] = i;
  for (int64_t i = 0; i < lanes_count(&part); i++) choices[lanes_at(&place, i)] = count + i;
  Builder b = builder_before(v->context, op);
  return replace_by_flat(&b, op, build_chosen_lanes(&b, op_destination(op), op_source(op), choices, count));
}

// The mask chooses rows along the first dimension. Later versions of MLIR spell it as an `array<i64>`, with −1 for any
// row. A shuffle of one dimension in the older spelling stays as it is.
static bool expand_shuffle(Verifier *v, Op *op) {
  Int64List rows;
  if (!check_vectors(v, op, 2, 1) || !read_ints(v, op, "mask", &rows)) return false;
  LaneView left = all_lanes(op_lhs(op)->type), right = all_lanes(op_rhs(op)->type);
  bool has_any_row = false;
  VEC_EACH (row, rows) has_any_row |= *row == -1;
  if (left.rank == 1 && op_attr(op, "mask")->kind == ATTR_ARRAY && !has_any_row) return true;
  if (!left.rank) lanes_append(&left, 1, 1);
  if (!right.rank) lanes_append(&right, 1, 1);
  int64_t available = left.sizes[0] + right.sizes[0], width = left.strides[0];
  left.sizes[0] = right.sizes[0] = rows.count;
  if (!check_result_shape(v, op, &left) || !check_result_shape(v, op, &right)) return false;
  int64_t count = lanes_count(&left), *choices = ARENA_NEW(v->scratch, int64_t, count);
  for (int64_t i = 0; i < count; i++) {
    int64_t row = rows.items[i / width];
    if (row < -1 || row >= available) return op_error(v, op, "selects a lane that its operands do not have");
    choices[i] = max_int(row, 0) * width + i % width;
  }
  Builder b = builder_before(v->context, op);
  return replace_by_flat(&b, op, build_chosen_lanes(&b, op_lhs(op), op_rhs(op), choices, count));
}

// %a, %b : T -> U
static bool parse_interleave(Parser *p, OpDraft *op) {
  return parse_uniform(p, op, 0) && parse(p, "-> %T", &op->results);
}

static bool parse_deinterleave(Parser *p, OpDraft *op) {
  return parse_interleave(p, op) && add_result(p, op, op->results.items[0]);
}

static bool check_halves(Verifier *v, const Op *op, const Type *half, const Type *other_half, const Type *whole) {
  LaneView lanes = all_lanes(half);
  if (!lanes.rank) lanes_append(&lanes, 1, 1);
  lanes.sizes[lanes.rank - 1] *= 2;
  return check_type(v, op, "two halves", other_half, half) &&
         check_type(v, op, "a whole", whole, lanes_type(v->context, &lanes, half->element));
}

static bool expand_interleave(Verifier *v, Op *op) {
  if (!check_vectors(v, op, 2, 1) || !check_halves(v, op, op_lhs(op)->type, op_rhs(op)->type, result_type(op)))
    return false;
  int64_t count = type_element_count(result_type(op)), *choices = ARENA_NEW(v->scratch, int64_t, count);
  for (int64_t i = 0; i < count; i++) choices[i] = i / 2 + i % 2 * (count / 2);
  Builder b = builder_before(v->context, op);
  return replace_by_flat(&b, op, build_chosen_lanes(&b, op_lhs(op), op_rhs(op), choices, count));
}

static bool expand_deinterleave(Verifier *v, Op *op) {
  if (!check_vectors(v, op, 1, 2) || !check_halves(v, op, result_type(op), op->results[1].type, op_source(op)->type))
    return false;
  Builder b = builder_before(v->context, op);
  Value *halves[2];
  for (int i = 0; i < 2; i++) {
    LaneView lanes = {1, i, {type_element_count(result_type(op))}, {2}};
    halves[i] = build_shaped(&b, build_pick(&b, op_source(op), &lanes), result_type(op));
  }
  op_replace(op, halves);
  return true;
}

// A flat vector of integers whose lane N is `step * (N % period)`.
static Value *build_ramp(Builder *b, const Type *type, int64_t step, int64_t period) {
  int64_t count = type->sizes[0], size = type_bytes(type->element);
  char *bytes = ARENA_NEW(b->context->arena, char, count *size);
  for (int64_t i = 0; i < count; i++) scalar_store(type->element, bytes + i * size, step * (i % period));
  Op *constant = build_simple(b, OP_CONSTANT, NULL, 0, type);
  op_set_attr(b->context, constant, "value", attr_dense(b->context, type, bytes, count * size));
  return constant->results;
}

// Cuts each integer into pieces of `bits`, the lowest first.
static Value *build_split(Builder *b, Value *flat, int bits) {
  int64_t pieces = flat->type->element->bits / bits;
  if (pieces == 1) return flat;
  Value *repeated = build_pick(b, flat, &(LaneView){2, 0, {flat->type->sizes[0], pieces}, {1, 0}});
  Value *shifted = build_binary(b, OP_SHRUI, repeated, build_ramp(b, repeated->type, bits, pieces));
  return build_cast(b, OP_TRUNCI, shifted,
                    type_with_element(b->context, shifted->type, type_integer(b->context, bits)));
}

// Joins neighbouring integers into those of `bits`, the lowest first.
static Value *build_joined(Builder *b, Value *flat, int bits) {
  int narrow_bits = flat->type->element->bits, pieces = bits / narrow_bits;
  const Type *type = type_vector(b->context, type_integer(b->context, bits), flat->type->sizes[0] / pieces);
  Value *joined = build_constant(b, type, 0);
  for (int i = 0; i < pieces; i++) {
    Value *piece = build_cast(b, OP_EXTUI, build_pick(b, flat, &(LaneView){1, i, {type->sizes[0]}, {pieces}}), type);
    joined = build_binary(b, OP_ORI, joined, build_binary_int(b, OP_SHLI, piece, (int64_t)i * narrow_bits));
  }
  return joined;
}

static Value *build_retyped(Builder *b, Value *flat, const Type *element) {
  bool has_index = element->kind == TYPE_INDEX || flat->type->element->kind == TYPE_INDEX;
  return build_cast(b, has_index ? OP_INDEX_CAST : OP_BITCAST, flat,
                    type_with_element(b->context, flat->type, element));
}

// Splits each element into the widest pieces that divide both element types, and joins those again:
//   vector<2xi24> to vector<3xi16>      goes through vector<6xi8>
static bool expand_bitcast(Verifier *v, Op *op) {
  if (!check_counts(v, op, 1, 1)) return false;
  const Type *from = op_source(op)->type, *to = result_type(op);
  if (!check_ranked(v, op, from, TYPE_VECTOR) || !check_ranked(v, op, to, TYPE_VECTOR)) return false;
  int from_bits = from->element->bits, to_bits = to->element->bits, piece = from_bits;
  bool fits = from->rank == to->rank && type_element_count(from) * from_bits == type_element_count(to) * to_bits;
  for (int dim = 0; fits && dim + 1 < from->rank; dim++) fits = from->sizes[dim] == to->sizes[dim];
  if (!fits) return op_error(v, op, "needs rows of as many bits, but has %s and %s", spelled(v, from), spelled(v, to));
  while (from_bits % piece || to_bits % piece) piece--;
  if (type_element_count(from) * (from_bits / piece) > MAX_VECTOR_ELEMENTS) return op_error(v, op, "is too large");
  Builder b = builder_before(v->context, op);
  Value *bits = build_retyped(&b, build_flattened(&b, op_source(op)), type_integer(v->context, from_bits));
  bits = build_joined(&b, build_split(&b, bits, piece), to_bits);
  return replace_by_flat(&b, op, build_retyped(&b, bits, to->element));
}

static bool expand_step(Verifier *v, Op *op) {
  if (!check_vectors(v, op, 0, 1)) return false;
  int64_t count = type_element_count(result_type(op));
  Builder b = builder_before(v->context, op);
  return check_type(v, op, "a result", result_type(op), type_vector(v->context, type_index(v->context), count)) &&
         replace_by(op, build_ramp(&b, result_type(op), 1, count));
}

static bool parse_constant_mask(Parser *p, OpDraft *op) {
  return parse_ints_as(p, op, "mask_dim_sizes") && parse_result_type(p, op);
}

static bool expand_constant_mask(Verifier *v, Op *op) {
  Int64List counts;
  if (!check_vectors(v, op, 0, 1) || !read_ints(v, op, "mask_dim_sizes", &counts)) return false;
  const Type *type = result_type(op);
  if (!check_type(v, op, "elements", type->element, type_integer(v->context, 1)) ||
      !check_count(v, op, "sizes", counts.count, max_int(type->rank, 1)))
    return false;
  Builder b = builder_before(v->context, op);
  Value *operands[MAX_RANK];
  for (int dim = 0; dim < counts.count; dim++) {
    if (counts.items[dim] < 0 || counts.items[dim] > (type->rank ? type->sizes[dim] : 1))
      return op_error(v, op, "has a size outside %s", spelled(v, type));
    operands[dim] = build_index(&b, counts.items[dim]);
  }
  return replace_by(op, build_simple(&b, OP_VECTOR_CREATE_MASK, operands, counts.count, type)->results);
}

// %v[%i : i32] : T, where a vector without dimensions has no position.
static bool parse_lane(Parser *p, OpDraft *op, const Ref *element) {
  Ref vector;
  OpDraft position = {.name = op->name, .loc = op->loc};
  const Type *type;
  if (!parse(p, "%v [", &vector) || !parse_typed_operands(p, &position) || !parse(p, "] %D : %t", op, &type) ||
      (element && !add_operand(p, op, *element, type_element(type))) || !add_operand(p, op, vector, type))
    return false;
  VEC_EACH (index, position.operands) VEC_PUSH(p->scratch, &op->operands, *index);
  return add_result(p, op, element ? type : type_element(type));
}

static bool parse_extract_element(Parser *p, OpDraft *op) { return parse_lane(p, op, NULL); }

static bool parse_insert_element(Parser *p, OpDraft *op) {
  Ref element;
  return parse(p, "%v ,", &element) && parse_lane(p, op, &element);
}

static bool expand_lane_access(Verifier *v, Op *op) {
  int inserts = op_is_named(op, "vector.insertelement");
  if (!check_counts(v, op, AT_LEAST(1 + inserts), 1)) return false;
  const Type *type = operand_type(op, inserts);
  if (type->kind != TYPE_VECTOR || type->rank > 1)
    return op_error(v, op, "needs a vector of at most one dimension, but has %s", spelled(v, type));
  if (!check_count(v, op, "positions", op->operand_count - 1 - inserts, type->rank) ||
      !check_type(v, op, "a result", result_type(op), inserts ? type : type->element))
    return false;
  Builder b = builder_before(v->context, op);
  Value *index = type->rank ? op_operand(op, 1 + inserts) : NULL;
  if (index && !type_is_integer(index->type))
    return op_error(v, op, "needs an integer position, but has %s", spelled(v, index->type));
  if (index) index = build_cast(&b, OP_INDEX_CASTUI, index, type_index(v->context));
  Value *flat = build_flattened(&b, op_operand(op, inserts));
  Value *result = build_lane_access(&b, inserts ? op_source(op) : NULL, flat, 0, index);
  return inserts ? replace_by_flat(&b, op, result) : replace_by(op, result);
}

static bool parse_from_elements(Parser *p, OpDraft *op) {
  RefList elements = {0};
  return parse_refs(p, &elements) && parse_result_type(p, op) &&
         add_operands(p, op, elements, type_element(op->results.items[0]));
}

static bool expand_from_elements(Verifier *v, Op *op) {
  if (!check_counts(v, op, AT_LEAST(1), 1) || !check_ranked(v, op, result_type(op), TYPE_VECTOR) ||
      !check_count(v, op, "elements", op->operand_count, type_element_count(result_type(op))))
    return false;
  Builder b = builder_before(v->context, op);
  Value *flat = build_constant(&b, type_vector(v->context, result_type(op)->element, op->operand_count), 0);
  for (int i = 0; i < op->operand_count; i++) {
    if (!check_type(v, op, "an element", operand_type(op, i), flat->type->element)) return false;
    flat = build_lane_access(&b, op_operand(op, i), flat, i, NULL);
  }
  return replace_by_flat(&b, op, flat);
}

static bool parse_to_elements(Parser *p, OpDraft *op) {
  if (!parse_operand_and_type(p, op)) return false;
  const Type *type = op->operands.items[0]->type;
  for (int i = 0; type->kind == TYPE_VECTOR && i < type_element_count(type); i++) add_result(p, op, type->element);
  return true;
}

static bool expand_to_elements(Verifier *v, Op *op) {
  if (!check_counts(v, op, 1, AT_LEAST(0)) || !check_ranked(v, op, op_source(op)->type, TYPE_VECTOR) ||
      !check_count(v, op, "results", op->result_count, type_element_count(op_source(op)->type)))
    return false;
  Builder b = builder_before(v->context, op);
  Value *flat = build_flattened(&b, op_source(op)), **elements = ARENA_NEW(v->scratch, Value *, op->result_count);
  for (int i = 0; i < op->result_count; i++) {
    if (!check_type(v, op, "a result", op->results[i].type, flat->type->element)) return false;
    if (op->results[i].first_use) elements[i] = build_lane_access(&b, NULL, flat, i, NULL);
  }
  op_replace(op, elements);
  return true;
}

const Syntax lane_expansions[] = {
    {OP_VECTOR_SHUFFLE, .expand = expand_shuffle},
    {OP_VECTOR_BROADCAST, .expand = expand_broadcast},
    {.other_name = "vector.bitcast", .parse = parse_one_to_one, .expand = expand_bitcast},
    {.other_name = "vector.constant_mask", .parse = parse_constant_mask, .expand = expand_constant_mask},
    {.other_name = "vector.deinterleave", .parse = parse_deinterleave, .expand = expand_deinterleave},
    {.other_name = "vector.extract_strided_slice", .parse = parse_one_to_one, .expand = expand_extract_slice},
    {.other_name = "vector.extractelement", .parse = parse_extract_element, .expand = expand_lane_access},
    {.other_name = "vector.flat_transpose", .parse = parse_arrow_form, .expand = expand_flat_transpose},
    {.other_name = "vector.from_elements", .parse = parse_from_elements, .expand = expand_from_elements},
    {.other_name = "vector.insert_strided_slice", .parse = parse_insert_slice, .expand = expand_insert_slice},
    {.other_name = "vector.insertelement", .parse = parse_insert_element, .expand = expand_lane_access},
    {.other_name = "vector.interleave", .parse = parse_interleave, .expand = expand_interleave},
    {.other_name = "vector.step", .parse = parse_result_type, .expand = expand_step},
    {.other_name = "vector.to_elements", .parse = parse_to_elements, .expand = expand_to_elements},
    {.other_name = "vector.transpose", .parse = parse_transpose, .expand = expand_transpose},
    {0},
};
