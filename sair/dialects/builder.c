// Builds the ops of the loop IR, and folds element-wise ones as it does. The two call each other, since a fold may
// build a simpler op:
//   build_binary(b, OP_ADDI, %x + 1, 2)      builds  %x + 3
//   build_binary(b, OP_MULI, %x, 1)          builds nothing, and returns %x
#include "sair/dialects/builder.h"

#include "sair/dialects/evaluate.h"
#include "sair/dialects/standard.h"

// Positions, and ops of any kind

Builder builder_before(Context *context, Op *op) { return (Builder){context, op->block, op, op->loc}; }
Builder builder_after(Context *context, Op *op) { return (Builder){context, op->block, op->next, op->loc}; }
Builder builder_at_start(Context *context, Block *block, Location loc) {
  return (Builder){context, block, block->first, loc};
}

Builder builder_at_end(Context *context, Block *block, Location loc) {
  Op *terminator = block->last && op_has(block->last, TERMINATOR) ? block->last : NULL;
  return (Builder){context, block, terminator, loc};
}

static Op *insert(Builder *b, Op *op) {
  op_move(op, b->block, b->before);
  return op;
}

Op *build_op(Builder *b, OpState state) {
  state.loc = b->loc;
  return insert(b, op_create(b->context, &state));
}

Op *build_simple(Builder *b, OpKind kind, Value *const *operands, int count, const Type *result_or_null) {
  return build_op(b, (OpState){.kind = kind,
                               .operands = operands,
                               .operand_count = count,
                               .result_types = &result_or_null,
                               .result_count = result_or_null != NULL});
}

Op *build_clone(Builder *b, const Op *op, Map *copies) { return insert(b, op_clone(b->context, op, copies)); }

Op *inline_block(Builder *b, Block *block, Value *const *arguments) {
  for (int i = 0; i < block->arguments.count; i++)
    if (block_argument(block, i)->first_use) value_replace_uses(block_argument(block, i), arguments[i]);
  while (block->first != block->last) op_move(block->first, b->block, b->before);
  return block->last;
}

Op *op_duplicate(Context *context, Op *op) {
  Builder b = builder_before(context, op);
  Arena *scratch = arena_child(context->arena);
  Op *clone = build_clone(&b, op, &(Map){.arena = scratch});
  arena_destroy(scratch);
  return clone;
}

// Constants

Value *build_constant(Builder *b, const Type *type, Scalar bits) {
  if (type_is_complex(type)) return build_complex_constant(b, type, bits, 0);
  Op *constant = build_simple(b, OP_CONSTANT, NULL, 0, type);
  const Attr *value = type_is_shaped(type) ? attr_splat(b->context, type, bits) : attr_scalar(b->context, type, bits);
  op_set_attr(b->context, constant, "value", value);
  return op_result(constant, 0);
}

Value *build_float(Builder *b, const Type *type, double value) {
  return build_constant(b, type, scalar_from_double(type_part(type_element(type)), value));
}

Value *build_index(Builder *b, int64_t value) { return build_constant(b, type_index(b->context), value); }
Value *build_bool(Builder *b, bool value) { return build_constant(b, type_integer(b->context, 1), value); }

// Folding. Every fold gives the bits that running the op gives.

enum { MAX_FOLDED_OPERANDS = 3 };

static int state_predicate(const OpState *state) {
  const Attr *predicate = dict_get(state->attrs, "predicate");
  return predicate ? (int)predicate->integer : 0;
}

// The result as a constant. Null for a tensor of dynamic size, which has no constants.
static Value *constant_result(Builder *b, const OpState *state, Scalar bits) {
  const Type *type = state->result_types[0];
  return type_is_shaped(type) && type_element_count(type) == DYNAMIC ? NULL : build_constant(b, type, bits);
}

static Value *fold_constants(Builder *b, const OpState *state) {
  if (kind_has_formula(state->kind)) return NULL;
  Scalar operands[MAX_FOLDED_OPERANDS] = {0}, result;
  for (int i = 0; i < state->operand_count; i++)
    if (!value_constant(state->operands[i], &operands[i])) return NULL;
  const Type *operand_type = type_element(state->operands[state->operand_count - 1]->type);
  Calculation calculation = {state->kind, state_predicate(state), operand_type, type_element(state->result_types[0])};
  return calculation_evaluate(&calculation, operands, &result) ? constant_result(b, state, result) : NULL;
}

static Value *fold_equal_operands(Builder *b, const OpState *state) {
  switch (state->kind) {
  case OP_ANDI:
  case OP_ORI:
  case OP_MINSI:
  case OP_MAXSI:
  case OP_MINUI:
  case OP_MAXUI: return state->operands[0];
  case OP_SUBI:
  case OP_XORI: return constant_result(b, state, 0);
  case OP_CMPI: {
    int predicate = state_predicate(state);
    bool holds = predicate == CMPI_EQ || predicate == CMPI_SLE || predicate == CMPI_SGE || predicate == CMPI_ULE ||
                 predicate == CMPI_UGE;
    return constant_result(b, state, holds);
  }
  default: return NULL;
  }
}

// x + 0  →  x      x * 0  →  0
static Value *fold_identity(Builder *b, const OpState *state, Value *left, Scalar right) {
  switch (state->kind) {
  case OP_ADDI:
  case OP_SUBI:
  case OP_XORI:
  case OP_SHLI:
  case OP_SHRSI:
  case OP_SHRUI: return right == 0 ? left : NULL;
  case OP_MULI: return right == 0 ? constant_result(b, state, 0) : right == 1 ? left : NULL;
  case OP_ANDI: return right == 0 ? constant_result(b, state, 0) : right == -1 ? left : NULL;
  case OP_ORI: return right == -1 ? constant_result(b, state, -1) : right == 0 ? left : NULL;
  case OP_DIVSI:
  case OP_DIVUI:
  case OP_CEILDIVSI:
  case OP_CEILDIVUI:
  case OP_FLOORDIVSI: return right == 1 ? left : NULL;
  case OP_REMSI:
  case OP_REMUI: return right == 1 ? constant_result(b, state, 0) : NULL;
  default: return NULL;
  }
}

// (x + 1) + 2  →  x + 3, and likewise for the other associative integer ops.
static Value *fold_chain(Builder *b, const OpState *state, Value *left, Value *constant) {
  const OpInfo *info = &op_infos[state->kind];
  if (info->types != TYPES_INTEGER || !(info->traits & COMMUTES) || !value_is(left, state->kind)) return NULL;
  Scalar bits;
  if (!value_constant(op_rhs(left->op), &bits)) return NULL;
  return build_binary(b, state->kind, op_lhs(left->op), build_binary(b, state->kind, op_rhs(left->op), constant));
}

// (x + y) - x  →  y      (x - y) + y  →  x
static Value *fold_cancellation(OpKind kind, Value *left, Value *right) {
  if (kind == OP_SUBI && value_is(left, OP_ADDI)) {
    if (op_lhs(left->op) == right) return op_rhs(left->op);
    if (op_rhs(left->op) == right) return op_lhs(left->op);
  }
  if (kind == OP_ADDI && value_is(left, OP_SUBI) && op_rhs(left->op) == right) return op_lhs(left->op);
  if (kind == OP_ADDI && value_is(right, OP_SUBI) && op_rhs(right->op) == left) return op_lhs(right->op);
  return NULL;
}

// Floats are left alone: even `x + 0` changes the bits of -0.
static Value *fold_integer_binary(Builder *b, const OpState *state) {
  Value *left = state->operands[0], *right = state->operands[1];
  if (left == right) return fold_equal_operands(b, state);
  Scalar bits;
  if (value_constant(right, &bits)) {
    Value *folded = fold_identity(b, state, left, bits);
    if (!folded) folded = fold_chain(b, state, left, right);
    if (folded) return folded;
  } else if ((op_infos[state->kind].traits & COMMUTES) && value_constant(left, &bits)) {
    return build_binary(b, state->kind, right, left);
  }
  return fold_cancellation(state->kind, left, right);
}

static Value *fold_select(const OpState *state) {
  Value *condition = state->operands[0], *if_true = state->operands[1], *if_false = state->operands[2];
  Scalar bits;
  if (value_constant(condition, &bits)) return bits ? if_true : if_false;
  return if_true == if_false ? if_true : NULL;
}

// trunci(extsi(x))  →  x, and likewise for any cast that undoes a lossless one.
static Value *fold_round_trip(const OpState *state) {
  const Op *inner = state->operands[0]->op;
  if (!inner || inner->operand_count != 1 || op_source(inner)->type != state->result_types[0]) return NULL;
  bool is_lossless = type_element(state->operands[0]->type)->bits >= type_element(state->result_types[0])->bits;
  bool undoes =
      state->kind == OP_TRUNCI ? inner->kind == OP_EXTSI || inner->kind == OP_EXTUI : inner->kind == state->kind;
  return is_lossless && undoes ? op_source(inner) : NULL;
}

static Value *fold_elementwise(Builder *b, const OpState *state) {
  Value *constant = fold_constants(b, state);
  if (constant) return constant;
  switch (state->kind) {
  case OP_SELECT: return fold_select(state);
  case OP_TRUNCI:
  case OP_BITCAST:
  case OP_INDEX_CAST: return fold_round_trip(state);
  default:
    return op_infos[state->kind].types == TYPES_INTEGER && state->operand_count == 2 ? fold_integer_binary(b, state)
                                                                                     : NULL;
  }
}

static Value *fold_dim(Builder *b, Value *memref, const Value *dim_value) {
  Scalar dim;
  if (!value_constant(dim_value, &dim) || dim < 0 || dim >= memref->type->rank) return NULL;
  const int64_t *sizes = memref->type->sizes;
  if (sizes[dim] != DYNAMIC) return build_index(b, sizes[dim]);
  if (value_is(memref, OP_REINTERPRET_CAST)) return op_slice(memref->op).sizes[dim].value;
  if (!value_is_allocation(memref)) return NULL;
  int position = 0;
  for (int i = 0; i < dim; i++) position += sizes[i] == DYNAMIC;
  return op_operand(memref->op, position);
}

static Value *fold_broadcast(Builder *b, const OpState *state) {
  Scalar bits;
  if (state->operands[0]->type == state->result_types[0]) return state->operands[0];
  return value_constant(state->operands[0], &bits) ? constant_result(b, state, bits) : NULL;
}

// A value that equals the only result of the op that `state` describes: one that exists, or one built with `b`. Null if
// there is nothing simpler.
static Value *fold_state(Builder *b, const OpState *state) {
  if (op_infos[state->kind].traits & ELEMENTWISE) return fold_elementwise(b, state);
  switch (state->kind) {
  case OP_DIM: return fold_dim(b, state->operands[0], state->operands[1]);
  case OP_VECTOR_BROADCAST: return fold_broadcast(b, state);
  case OP_MEMREF_CAST: return state->operands[0]->type == state->result_types[0] ? state->operands[0] : NULL;
  default: return NULL;
  }
}

static bool is_asserted(const Value *condition) {
  FOR_EACH_USE (use, condition)
    if (use->owner->kind == OP_ASSERT) return true;
  return false;
}

Value *op_fold(Context *context, Op *op) {
  if (op->result_count != 1 || op->operand_count < 1 || op->operand_count > MAX_FOLDED_OPERANDS) return NULL;
  Value *operands[MAX_FOLDED_OPERANDS] = {0};
  for (int i = 0; i < op->operand_count; i++) operands[i] = op_operand(op, i);
  Builder b = builder_before(context, op);
  Value *folded = fold_state(&b, &(OpState){.kind = op->kind,
                                            .operands = operands,
                                            .operand_count = op->operand_count,
                                            .result_types = &op->results[0].type,
                                            .result_count = 1,
                                            .attrs = op->attrs});
  // The message of a failed assertion shows the two sides of its comparison.
  bool fails = folded && op->kind == OP_CMPI && value_equals(folded, 0) && is_asserted(op_result(op, 0));
  return fails ? NULL : folded;
}

// Element-wise ops

Value *build_elementwise(Builder *b, OpKind kind, Value *const *operands, int count, const Type *result,
                         const Attr *attrs) {
  OpState state = {.kind = kind,
                   .operands = operands,
                   .operand_count = count,
                   .result_types = &result,
                   .result_count = 1,
                   .attrs = attrs};
  Value *folded = fold_state(b, &state);
  return folded ? folded : op_result(build_op(b, state), 0);
}

Value *build_unary(Builder *b, OpKind kind, Value *operand) {
  return build_elementwise(b, kind, &operand, 1, operand->type, NULL);
}

Value *build_binary(Builder *b, OpKind kind, Value *left, Value *right) {
  return build_elementwise(b, kind, (Value *[]){left, right}, 2, left->type, NULL);
}

Value *build_binary_int(Builder *b, OpKind kind, Value *left, int64_t right) {
  return build_binary(b, kind, left, build_constant(b, left->type, right));
}

Value *build_cast(Builder *b, OpKind kind, Value *operand, const Type *result) {
  return operand->type == result ? operand : build_elementwise(b, kind, &operand, 1, result, NULL);
}

OpKind conversion_kind(const Type *from, const Type *to, bool is_unsigned) {
  if (type_is_float(from) && type_is_float(to)) return from->bits < to->bits ? OP_EXTF : OP_TRUNCF;
  if (type_is_float(from)) return is_unsigned ? OP_FPTOUI : OP_FPTOSI;
  if (type_is_float(to)) return is_unsigned ? OP_UITOFP : OP_SITOFP;
  if (from->kind != to->kind) return is_unsigned ? OP_INDEX_CASTUI : OP_INDEX_CAST;
  if (from->bits > to->bits) return OP_TRUNCI;
  return is_unsigned ? OP_EXTUI : OP_EXTSI;
}

// A complex number becomes a real one by losing its imaginary part.
static Value *build_complex_conversion(Builder *b, Value *value, const Type *to, bool is_unsigned) {
  bool has_parts = type_is_complex(value->type);
  Value *re = has_parts ? build_complex_op(b, OP_COMPLEX_RE, value, NULL) : value;
  re = build_conversion(b, re, type_part(to), is_unsigned);
  if (!type_is_complex(to)) return re;
  Value *im = has_parts ? build_complex_op(b, OP_COMPLEX_IM, value, NULL) : build_float(b, re->type, 0);
  return build_complex(b, re, build_conversion(b, im, re->type, false));
}

Value *build_conversion(Builder *b, Value *value, const Type *to, bool is_unsigned) {
  const Type *from = value->type;
  if (from == to) return value;
  if (type_is_complex(from) || type_is_complex(to)) return build_complex_conversion(b, value, to, is_unsigned);
  // No single op goes between a float and an index, or between two floats of one width.
  if (type_is_float(from) != type_is_float(to) && (from->kind == TYPE_INDEX || to->kind == TYPE_INDEX))
    value = build_conversion(b, value, type_integer(b->context, 64), is_unsigned);
  else if (type_is_float(from) && type_is_float(to) && from->bits == to->bits)
    value = build_conversion(b, value, type_float(b->context, TYPE_F32), is_unsigned);
  return build_cast(b, conversion_kind(value->type, to, is_unsigned), value, to);
}

Value *build_compare(Builder *b, int predicate, Value *left, Value *right) {
  Context *context = b->context;
  OpKind kind = type_is_float(type_element(left->type)) ? OP_CMPF : OP_CMPI;
  const Type *result = type_with_element(context, left->type, type_integer(context, 1));
  const Attr *attrs = dict_set(context, NULL, "predicate", attr_i64(context, predicate));
  return build_elementwise(b, kind, (Value *[]){left, right}, 2, result, attrs);
}

Value *build_select(Builder *b, Value *condition, Value *if_true, Value *if_false) {
  return build_elementwise(b, OP_SELECT, (Value *[]){condition, if_true, if_false}, 3, if_true->type, NULL);
}

// Memory

Value *build_alloc(Builder *b, OpKind kind, const Type *memref, Value *const *sizes) {
  int count = type_dynamic_size_count(memref);
  Op *alloc = build_simple(b, kind, sizes, count, memref);
  op_set_segments(b->context, alloc, (int64_t[]){count, 0}, 2);
  op_set_attr(b->context, alloc, "alignment", attr_i64(b->context, CACHE_LINE_BYTES));
  return op_result(alloc, 0);
}

Value *build_dim(Builder *b, Value *memref, int dim) {
  return build_elementwise(b, OP_DIM, (Value *[]){memref, build_index(b, dim)}, 2, type_index(b->context), NULL);
}

Op *build_strided_metadata(Builder *b, Value *memref) {
  int count = 2 + 2 * (int)memref->type->rank;
  const Type *types[2 + 2 * MAX_RANK] = {type_memref(b->context, memref->type->element, NULL, 0)};
  for (int i = 1; i < count; i++) types[i] = type_index(b->context);
  return build_op(b, (OpState){.kind = OP_EXTRACT_STRIDED_METADATA,
                               .operands = &memref,
                               .operand_count = 1,
                               .result_types = types,
                               .result_count = count});
}

// The values of `head`, then those of `tail`.
static Value **join(Builder *b, Value *const *head, int head_count, Value *const *tail, int tail_count) {
  Value **values = ARENA_NEW(b->context->arena, Value *, head_count + tail_count);
  for (int i = 0; i < head_count; i++) values[i] = head[i];
  for (int i = 0; i < tail_count; i++) values[head_count + i] = tail[i];
  return values;
}

Value *build_load(Builder *b, Value *memref, Value *const *indices) {
  int rank = (int)memref->type->rank;
  return op_result(build_simple(b, OP_LOAD, join(b, &memref, 1, indices, rank), 1 + rank, memref->type->element), 0);
}

Op *build_store(Builder *b, Value *value, Value *memref, Value *const *indices) {
  int rank = (int)memref->type->rank;
  return build_simple(b, OP_STORE, join(b, (Value *[]){value, memref}, 2, indices, rank), 2 + rank, NULL);
}

void build_prefetch(Builder *b, Value *memref, Value *const *indices, int level) {
  Context *context = b->context;
  Value **operands = ARENA_NEW(context->arena, Value *, 1 + memref->type->rank);
  operands[0] = memref;
  for (int dim = 0; dim < memref->type->rank; dim++) operands[1 + dim] = indices[dim];
  Op *prefetch = build_simple(b, OP_PREFETCH, operands, 1 + (int)memref->type->rank, NULL);
  op_set_attr(context, prefetch, "isDataCache", attr_bool(context, true));
  op_set_attr(context, prefetch, "isWrite", attr_bool(context, false));
  op_set_attr(context, prefetch, "localityHint", attr_scalar(context, type_integer(context, 32), 4 - level));
}

// Assertions

void build_assert(Builder *b, Value *condition, const char *message) {
  if (value_equals(condition, -1)) return;
  op_set_attr(b->context, build_simple(b, OP_ASSERT, &condition, 1, NULL), "msg", attr_string(b->context, message));
}

// Null if the comparison is known to hold.
__attribute__((format(printf, 5, 0))) static Op *build_asserted_comparison(Builder *b, IntPredicate predicate,
                                                                           Value *left, Value *right,
                                                                           const char *format, va_list arguments) {
  Value *holds = build_compare(b, predicate, left, right);
  if (value_equals(holds, -1)) return NULL;
  if (value_equals(holds, 0)) {
    // The message reads its numbers from the comparison, so that must stay.
    holds = op_result(build_simple(b, OP_CMPI, (Value *[]){left, right}, 2, holds->type), 0);
    op_set_attr(b->context, holds->op, "predicate", attr_i64(b->context, predicate));
  }
  Text text = {.arena = b->context->arena};
  text_vprintf(&text, format, arguments);
  build_assert(b, holds, text_string(&text));
  return b->before ? b->before->prev : b->block->last;
}

void build_check(Builder *b, IntPredicate predicate, Value *left, Value *right, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  build_asserted_comparison(b, predicate, left, right, format, arguments);
  va_end(arguments);
}

void build_bounds_check(Builder *b, IntPredicate predicate, Value *left, Value *right, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  Op *assertion = build_asserted_comparison(b, predicate, left, right, format, arguments);
  va_end(arguments);
  if (assertion) op_set_attr(b->context, assertion, MARK_BOUNDS, attr_unit(b->context));
}

// Loops and branches

static Block *enter_region(Builder *b, Region *region) {
  b->block = block_append(b->context, region);
  b->before = NULL;
  return b->block;
}

static void leave_op(Builder *b, Op *op) {
  b->block = op->block;
  b->before = op->next;
}

Op *build_for_begin(Builder *b, Value *lower, Value *upper, Value *step, Value *const *inits, int count) {
  const Type **types = value_types(b->context->arena, inits, count);
  Op *loop = build_op(b, (OpState){.kind = OP_FOR,
                                   .operands = join(b, (Value *[]){lower, upper, step}, 3, inits, count),
                                   .operand_count = 3 + count,
                                   .result_types = types,
                                   .result_count = count,
                                   .region_count = 1});
  Block *body = enter_region(b, &loop->regions[0]);
  block_add_argument(b->context, body, lower->type);
  for (int i = 0; i < count; i++) block_add_argument(b->context, body, types[i]);
  return loop;
}

void build_for_end(Builder *b, Op *loop, Value *const *yielded) {
  build_simple(b, OP_YIELD, yielded, loop->result_count, NULL);
  leave_op(b, loop);
}

Op *build_parallel_begin(Builder *b, Value *const *lowers, Value *const *uppers, Value *const *steps, int rank) {
  Value **operands = join(b, join(b, lowers, rank, uppers, rank), 2 * rank, steps, rank);
  Op *loop =
      build_op(b, (OpState){.kind = OP_PARALLEL, .operands = operands, .operand_count = 3 * rank, .region_count = 1});
  op_set_segments(b->context, loop, (int64_t[]){rank, rank, rank, 0}, 4);
  Block *body = enter_region(b, &loop->regions[0]);
  for (int i = 0; i < rank; i++) block_add_argument(b->context, body, type_index(b->context));
  return loop;
}

void build_parallel_end(Builder *b, Op *loop) {
  build_simple(b, OP_REDUCE, NULL, 0, NULL);
  leave_op(b, loop);
}

Op *build_if_begin(Builder *b, Value *condition, const Type *const *result_types, int count) {
  Op *branch = build_op(b, (OpState){.kind = OP_IF,
                                     .operands = &condition,
                                     .operand_count = 1,
                                     .result_types = result_types,
                                     .result_count = count,
                                     .region_count = 2});
  enter_region(b, &branch->regions[0]);
  return branch;
}

void build_else(Builder *b, Op *branch, Value *const *yielded_by_then) {
  build_simple(b, OP_YIELD, yielded_by_then, branch->result_count, NULL);
  enter_region(b, &branch->regions[1]);
}

void build_if_end(Builder *b, Op *branch, Value *const *yielded) {
  build_simple(b, OP_YIELD, yielded, branch->result_count, NULL);
  leave_op(b, branch);
}

// Complex numbers

const Type *complex_result_type(Context *context, OpKind kind, const Type *operand) {
  switch (op_infos[kind].types) {
  case TYPES_FLOAT_TO_COMPLEX: return type_complex(context, operand);
  case TYPES_COMPLEX_TO_FLOAT: return operand->element;
  case TYPES_COMPLEX_TO_BOOLEAN: return type_integer(context, 1);
  default: return operand;
  }
}

Value *build_complex_op(Builder *b, OpKind kind, Value *x, Value *y) {
  return build_simple(b, kind, (Value *[]){x, y}, y ? 2 : 1, complex_result_type(b->context, kind, x->type))->results;
}

Value *build_complex_constant(Builder *b, const Type *type, Scalar re, Scalar im) {
  Context *context = b->context;
  const Attr *parts[] = {attr_scalar(context, type->element, re), attr_scalar(context, type->element, im)};
  Op *constant = build_simple(b, OP_COMPLEX_CONSTANT, NULL, 0, type);
  op_set_attr(context, constant, "value", attr_array(context, parts, 2));
  return constant->results;
}
