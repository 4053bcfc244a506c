// Masked `vector` ops. `vector.mask` hands its mask to the one op inside it. The accesses that take a mask become
// gathers and scatters of flat vectors.
//   vector.mask %m { vector.transfer_read %A[%i], %pad }      →      vector.transfer_read %A[%i], %pad, %m
#include "frontend/mlir/expansions/lanes.h"

// The operands of `vector.mask`. The second, which may be absent, gives the lanes that the mask leaves out.
NAMED_OPERAND(mask_condition, 0)
NAMED_OPERAND(mask_passthrough, 1)

Value *enclosing_mask(const Op *op) {
  const Op *parent = op_parent(op);
  bool is_masked = op_is_named(parent, "vector.mask") && parent->operand_count;
  return is_masked && mask_condition(parent)->type->kind == TYPE_VECTOR ? mask_condition(parent) : NULL;
}

// %mask, %passed { OP } : MASK -> T. The `vector.yield` is left out, and so may be the names of the op's results.
static bool parse_mask(Parser *p, OpDraft *op) {
  RefList operands = {0};
  const Type *mask;
  if (!parse_refs(p, &operands) || !parse_region(p, op, (NamedArgumentList){0}) || !parse(p, "%D : %t", op, &mask) ||
      !parse_arrow_types(p, &op->results))
    return false;
  for (int i = 0; i < operands.count; i++)
    if (!add_operand(p, op, operands.items[i], i ? NULL : mask)) return false;
  Block *body = VEC_LAST(op->regions)->first;
  Op *masked = body && body->last && !op_has(body->last, TERMINATOR) ? body->last : NULL;
  ensure_terminator(p, op, OP_YIELD);
  if (masked) op_set_operands(p->context, masked->next, op_result_values(p->scratch, masked), masked->result_count);
  return true;
}

// The region must be checked now, since its one op may have become many by the time that the mask is expanded.
static bool finish_mask(Parser *p, OpDraft *op) {
  const Block *body = op->regions.count ? op->regions.items[0]->first : NULL;
  bool has_more = body && body->first && body->first->next && body->first->next->next;
  return !has_more || PARSE_ERROR(p, op->loc, "'%s' can hold only one op", op->name);
}

static bool mask_transfer(Verifier *v, Op *transfer, Value *mask) {
  if (!check_alone(v, transfer)) return false;
  if (op_segment(transfer, 3).count) return op_error(v, transfer, "cannot have a mask of its own in 'vector.mask'");
  ValueList operands = {0};
  for (int i = 0; i < transfer->operand_count; i++) VEC_PUSH(v->scratch, &operands, op_operand(transfer, i));
  VEC_PUSH(v->scratch, &operands, mask);
  int64_t segments[] = {1, op_segment(transfer, 1).count, op_segment(transfer, 2).count, 1};
  op_set_operands(v->context, transfer, operands.items, operands.count);
  op_set_segments(v->context, transfer, segments, 4);
  return true;
}

// Inner ops are expanded first, so contractions, reductions and gathers have taken the mask already.
static bool expand_mask(Verifier *v, Op *op) {
  if (!check_rule(v, op, &(OpRule){.operands = op->operand_count > 1 ? 2 : 1, .results = AT_LEAST(0), .regions = 1}) ||
      !check_ranked(v, op, mask_condition(op)->type, TYPE_VECTOR) || !check_arm(v, op, 0) ||
      (op->operand_count > 1 && !check_result_types(v, op, segment_from(op, 1), op)))
    return false;
  Value *mask = mask_condition(op);
  Op *only = op_body(op)->first->next == op_body(op)->last ? op_body(op)->first : NULL;
  if (only && (only->kind == OP_VECTOR_TRANSFER_READ || only->kind == OP_VECTOR_TRANSFER_WRITE)) {
    if (!mask_transfer(v, only, mask)) return false;
  } else if (only && only->kind != OP_VECTOR_GATHER && op_effects(only)) {
    return op_error(v, op, "cannot mask '%s'", only->name);
  }
  Builder b = builder_before(v->context, op);
  Value **results = op_operand_values(v->scratch, inline_block(&b, op_body(op), NULL), 0);
  if (op->operand_count > 1) {
    const Type *flags = type_with_element(v->context, result_type(op), type_integer(v->context, 1));
    if (!check_type(v, op, "a mask", mask->type, flags)) return false;
    results[0] = build_select(&b, mask, results[0], mask_passthrough(op));
  }
  op_replace(op, results);
  return true;
}

// The last `count` operands are vectors of one shape: any offsets, the mask, and the lanes to store or pass on.
static bool check_trailing_vectors(Verifier *v, const Op *op, int count, bool reads) {
  if (!check_counts(v, op, AT_LEAST(count + 1), reads)) return false;
  const Type *vector = operand_type(op, op->operand_count - 1);
  if (!check_ranked(v, op, vector, TYPE_VECTOR)) return false;
  for (int i = 2; i <= count; i++) {
    const Type *type = operand_type(op, op->operand_count - i);
    const Type *element = i == 2 ? type_integer(v->context, 1) : type_element(type);
    if (!check_type(v, op, i == 2 ? "a mask" : "offsets", type, type_with_element(v->context, vector, element)))
      return false;
  }
  return !reads || check_type(v, op, "a result", result_type(op), vector);
}

// `operands` are those of a gather or a scatter, with vectors of any rank.
static bool replace_by_flat_access(Builder *b, Op *op, Value **operands, int count) {
  for (int i = count - 3; i < count; i++) operands[i] = build_flattened(b, operands[i]);
  const Type *flat = op->result_count ? operands[count - 1]->type : NULL;
  Op *access = build_simple(b, flat ? OP_VECTOR_GATHER : OP_VECTOR_SCATTER, operands, count, flat);
  return replace_by(op, flat ? build_shaped(b, access->results, result_type(op)) : NULL);
}

// A gather or a scatter stays as it is, unless it is in a `vector.mask`, or has other than one dimension.
static bool expand_scattered_access(Verifier *v, Op *op) {
  int count = op->operand_count;
  Value *outer = enclosing_mask(op);
  if (count < 4 || (operand_type(op, count - 1)->rank == 1 && !outer)) return true;
  if (!check_trailing_vectors(v, op, 3, op->kind == OP_VECTOR_GATHER) ||
      (outer && !check_type(v, op, "a mask", outer->type, operand_type(op, count - 2))))
    return false;
  Builder b = builder_before(v->context, op);
  Value **operands = op_operand_values(v->scratch, op, 0);
  if (outer) operands[count - 2] = build_binary(&b, OP_ANDI, operands[count - 2], outer);
  return replace_by_flat_access(&b, op, operands, count);
}

// For each lane of a flat mask, counts the set lanes before it. Each round doubles the lanes that a sum covers.
//   [1, 0, 1, 1]      →      [0, 1, 1, 2]
static Value *build_ranks(Builder *b, Arena *scratch, Value *mask) {
  int64_t count = mask->type->sizes[0], *choices = ARENA_NEW(scratch, int64_t, count);
  const Type *type = type_vector(b->context, type_integer(b->context, 32), count);
  Value *flags = build_cast(b, OP_EXTUI, mask, type), *sums = flags, *zeros = build_constant(b, type, 0);
  for (int64_t distance = 1; distance < count; distance *= 2) {
    for (int64_t i = 0; i < count; i++) choices[i] = i < distance ? count : i - distance;
    sums = build_binary(b, OP_ADDI, sums, build_chosen_lanes(b, sums, zeros, choices, count));
  }
  return build_binary(b, OP_SUBI, sums, flags);
}

// `vector.expandload` and `vector.compressstore`, whose set lanes lie side by side in memory.
static bool expand_packed_access(Verifier *v, Op *op) {
  if (!check_trailing_vectors(v, op, 2, op_is_named(op, "vector.expandload"))) return false;
  int count = op->operand_count;
  Builder b = builder_before(v->context, op);
  Value **operands = ARENA_NEW(v->scratch, Value *, count + 1);
  for (int i = 0; i < count; i++) operands[i + (i >= count - 2)] = op_operand(op, i);
  operands[count - 2] = build_ranks(&b, v->scratch, build_flattened(&b, operands[count - 1]));
  return replace_by_flat_access(&b, op, operands, count + 1);
}

const Syntax mask_expansions[] = {
    {.other_name = "vector.compressstore", .parse = parse_masked_access, .expand = expand_packed_access},
    {.other_name = "vector.expandload", .parse = parse_masked_access, .expand = expand_packed_access},
    {.other_name = "vector.mask", .parse = parse_mask, .finish = finish_mask, .expand = expand_mask},
    {OP_YIELD, parse_yield, .other_name = "vector.yield"},
    {OP_VECTOR_GATHER, .expand = expand_scattered_access},
    {OP_VECTOR_SCATTER, .expand = expand_scattered_access},
    {0},
};
