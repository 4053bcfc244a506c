// Numbers to ops. Each is built once for all the places that can see it: a size goes out to the block that defines its
// operands, so equal sizes are one value, and the rest is built where it is first needed.
#include "frontend/tensors/internal.h"

#include "sair/analysis/analysis.h"

bool block_is_open(const TensorBuilder *t, const Block *block) {
  for (const Block *open = t->b.block; block && open; open = block_parent(open)->block)
    if (open == block) return true;
  return false;
}

Builder move_out_to(TensorBuilder *t, Block *block) {
  Builder before = t->b;
  if (!block_is_open(t, block)) refuse(t, "uses a value outside the loop or branch that defines it");
  while (t->b.block != block) {
    t->b.before = block_parent(t->b.block);
    t->b.block = t->b.before->block;
  }
  return before;
}

static Value *build_guard(Number x) {
  Builder *b = &x->t->b;
  Op *branch =
      build_if_begin(b, number_value(number_operand(x, 0)), (const Type *[]){element_ir_type(x->t, x->key.element)}, 1);
  build_else(b, branch, (Value *[]){number_value(number_operand(x, 1))});
  build_if_end(b, branch, (Value *[]){number_value(number_operand(x, 2))});
  return branch->results;
}

static Value *build_sum(Number x, Value *const *operands) {
  Linear sum = index_linear(x);
  for (int i = 0; i < sum.count; i++) sum.terms[i].value = operands[i];
  return build_linear(&x->t->b, &sum);
}

static Value *build_from(Number x, Value *const *operands) {
  Builder *b = &x->t->b;
  const NumberKey *key = &x->key;
  if (key->kind == NUMBER_SUM) return build_sum(x, operands);
  if (key->kind == NUMBER_READ) return build_tensor_extract(b, tensor_value(key->tensor), operands);
  if (key->kind == NUMBER_PRODUCT) {
    Value *product = operands[0];
    for (int i = 1; i < key->count; i++) product = build_binary(b, OP_MULI, product, operands[i]);
    return product;
  }
  const Type *type = element_ir_type(x->t, key->element);
  if (op_infos[key->op].syntax == SYNTAX_CAST) return build_cast(b, key->op, operands[0], type);
  if (op_infos[key->op].syntax == SYNTAX_COMPARE) return build_compare(b, key->predicate, operands[0], operands[1]);
  return build_elementwise(b, key->op, operands, (int)key->count, type, NULL);
}

static Value *build_number(Number x) {
  TensorBuilder *t = x->t;
  if (number_is_constant(x)) return build_constant(&t->b, element_ir_type(t, x->key.element), x->key.constant);
  if (x->key.kind == NUMBER_VALUE) return x->key.value;
  if (number_is_leaf(x)) refuse(t, "uses a loop outside its formula");
  if (x->key.kind == NUMBER_GUARD) return build_guard(x);
  Value **operands = ARENA_NEW(t->arena, Value *, x->key.count);
  for (int i = 0; i < x->key.count; i++) operands[i] = number_value(number_operand(x, i));
  return build_from(x, operands);
}

bool number_is_hoisted(Number x) {
  return !x->is_open && !x->may_fault && !number_is_constant(x) && (!x->has_reads || x->key.element == INDEX);
}

Value *number_value(Number x) {
  TensorBuilder *t = x->t;
  if (x->state->value && block_is_open(t, value_block(x->state->value))) return x->state->value;
  Builder here = move_out_to(t, number_is_hoisted(x) ? x->home : t->b.block);
  x->state->value = build_number(x);
  t->b = here;
  return x->state->value;
}

Number number_now(Number x) {
  return x->has_reads || x->may_fault ? number_of_value(x->t, x->key.element, number_value(x)) : x;
}

bool number_is_visible(Number x) { return block_is_open(x->t, x->home); }
