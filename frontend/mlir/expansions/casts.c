// `builtin.unrealized_conversion_cast`, which a conversion of types leaves at its borders. It has no meaning of its
// own, so it must join types that are one here, or be undone by the casts that use it.
#include "frontend/mlir/expansions/expansions.h"

#define NAME "unrealized_conversion_cast"

// %a, %b : T, U to V
static bool parse_cast(Parser *p, Draft *op) {
  return parse_typed_operands(p, op) && parse(p, "to %T %D", &op->results, op);
}

// The op that changes the type and keeps the bits. OP_UNREGISTERED if there is none.
static OpKind plain_cast(const Type *from, const Type *to) {
  if (from->kind == TYPE_MEMREF || from->kind == TYPE_TENSOR)
    if (from->kind == to->kind && shapes_compatible(from, to) && from->strides == to->strides &&
        from->offset == to->offset)
      return from->kind == TYPE_MEMREF ? OP_MEMREF_CAST : OP_TENSOR_CAST;
  bool same_shape = type_is_shaped(from) ? from->kind == to->kind && from->kind != TYPE_MEMREF &&
                                               from->rank == to->rank && from->sizes == to->sizes
                                         : !type_is_shaped(to);
  from = type_element(from);
  to = type_element(to);
  bool are_words = type_is_integer(from) && type_is_integer(to) && from->bits == 64 && to->bits == 64;
  return same_shape && are_words ? OP_INDEX_CAST : OP_UNREGISTERED;
}

static bool is_plain(const Op *cast) {
  for (int i = 0; i < cast->result_count; i++) {
    if (cast->operand_count != cast->result_count) return false;
    const Type *from = operand_type(cast, i), *to = cast->results[i].type;
    if (from != to && !plain_cast(from, to)) return false;
  }
  return true;
}

static bool casts_results_of(const Op *user, const Op *cast) {
  if (!op_is_named(user, NAME) && !op_is_named(user, "builtin." NAME)) return false;
  if (user->operand_count != cast->result_count) return false;
  for (int i = 0; i < user->operand_count; i++)
    if (op_operand(user, i) != op_result(cast, i)) return false;
  return true;
}

static bool expand_cast(Verifier *v, Op *op) {
  if (!check_counts(v, op, AT_LEAST(0), AT_LEAST(1))) return false;
  Value **sources = op_operand_values(v->scratch, op, 0);
  if (is_plain(op)) {
    Builder b = builder_before(v->context, op);
    for (int i = 0; i < op->result_count; i++)
      sources[i] = build_cast(&b, plain_cast(sources[i]->type, op->results[i].type), sources[i], op->results[i].type);
    op_replace(op, sources);
    return true;
  }
  for (int i = 0; i < op->result_count; i++)
    while (op->results[i].first_use) {
      Op *user = op->results[i].first_use->owner;
      if (!casts_results_of(user, op))
        return op_error(v, op, "to %s has no meaning, and nothing undoes it", spelled(v, op->results[i].type));
      op_set_operands(v->context, user, sources, op->operand_count);
    }
  op_erase(op);
  return true;
}

const Syntax cast_syntax[] = {
    {.other_name = NAME, .parse = parse_cast, .expand = expand_cast},
    {.other_name = "builtin." NAME, .parse = parse_cast, .expand = expand_cast},
    {0},
};
