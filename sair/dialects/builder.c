#include "sair/dialects/builder.h"

#include "sair/dialects/complex.h"
#include "sair/dialects/fold.h"
#include "sair/support/support.h"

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
