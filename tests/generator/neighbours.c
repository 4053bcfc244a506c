// Turns some mappings of a finished program into affine subscripts. An edit that the verifier refuses is taken back.
#include "sair/dialects/dialects.h"
#include "tests/generator/sample.h"

static const AffineExpr *with_constant(Context *context, AffineKind kind, const AffineExpr *left, int64_t right) {
  return affine_binary(context, kind, left, affine_leaf(context, AFFINE_CONSTANT, right));
}

// `mapped` is the entry of the mapping that it replaces. Most subscripts stay near that.
static const AffineExpr *random_subscript(Sample *sample, const Expr *mapped, int rank) {
  Context *context = sample->context;
  Random *random = &sample->random;
  bool stays = mapped->kind == EXPR_DIM && random_chance(random, 85);
  const AffineExpr *subscript = affine_leaf(context, AFFINE_DIM, stays ? mapped->dim : random_below(random, rank));
  if (random_chance(random, 15))
    subscript = with_constant(context, AFFINE_MUL, subscript, RANDOM_PICK(random, int, -1, 0, 2));
  if (random_chance(random, 15))
    subscript =
        affine_binary(context, AFFINE_ADD, subscript, affine_leaf(context, AFFINE_DIM, random_below(random, rank)));
  if (random_chance(random, 70))
    subscript = with_constant(context, AFFINE_ADD, subscript, random_between(random, -3, 3));
  if (random_chance(random, 90)) return subscript;
  AffineKind division = RANDOM_PICK(random, AffineKind, AFFINE_FLOORDIV, AFFINE_CEILDIV, AFFINE_MOD);
  return with_constant(context, division, subscript, random_between(random, 2, 3));
}

static void try_subscripts(Sample *sample, Op *op, int index) {
  Context *context = sample->context;
  Input input = op_input(op, index);
  const AffineExpr *subscripts[MAX_RANK];
  for (int dim = 0; dim < input.mapping->count; dim++)
    subscripts[dim] = random_subscript(sample, input.mapping->exprs[dim], domain_rank(op));
  const Type *element = input.value->type->element;
  AffineRead read = {affine_map(context, domain_rank(op), 0, subscripts, input.mapping->count),
                     random_chance(&sample->random, 3) ? BORDER_FAULT
                                                       : random_between(&sample->random, BORDER_CLAMP, BORDER_GIVEN),
                     attr_scalar(context, element, type_is_float(element) ? scalar_from_double(element, 1) : 1)};
  const Attr *old = op_attr(op, "mapping_array");
  const Attr **entries = ARENA_COPY(context->arena, const Attr *, old->items, old->count);
  entries[index] = affine_read_attr(context, read);
  op_set_attr(context, op, "mapping_array", attr_array(context, entries, old->count));
  int messages = context->diags->count;
  if (!verify_affine_operands(&(Verifier){.context = context, .scratch = context->arena}, sample->program))
    op_set_attr(context, op, "mapping_array", old);
  context->diags->count = messages;
}

void sample_add_affine_operands(Sample *sample) {
  FOR_EACH_OP (op, op_body(sample->program))
    for (int i = op->kind == OP_MAP_REDUCE ? op->result_count : 0; op->region_count && i < input_count(op); i++)
      if (op_input(op, i).mapping->count && value_is_box(op_input(op, i).value) && random_chance(&sample->random, 60))
        try_subscripts(sample, op, i);
}
