#include "sair/dialects/vector_reduction.h"

#include <string.h>

static const char *const KINDS[OP_KIND_COUNT] = {
    [OP_ADDI] = "add",        [OP_ADDF] = "add",          [OP_MULI] = "mul",
    [OP_MULF] = "mul",        [OP_ANDI] = "and",          [OP_ORI] = "or",
    [OP_XORI] = "xor",        [OP_MINSI] = "minsi",       [OP_MAXSI] = "maxsi",
    [OP_MINUI] = "minui",     [OP_MAXUI] = "maxui",       [OP_MINNUMF] = "minnumf",
    [OP_MAXNUMF] = "maxnumf", [OP_MINIMUMF] = "minimumf", [OP_MAXIMUMF] = "maximumf"};

Value *build_vector_reduction(Builder *b, OpKind combiner, Value *vector, Value *start) {
  Op *op = build_simple(b, OP_VECTOR_REDUCTION, (Value *[]){vector, start}, start ? 2 : 1, vector->type->element);
  const char *kind = arena_printf(b->context->arena, "#vector.kind<%s>", KINDS[combiner]);
  op_set_attr(b->context, op, "kind", attr_text(b->context, ATTR_OPAQUE, kind, strlen(kind)));
  return op_result(op, 0);
}

static bool has_kind(const Op *reduction, OpKind combiner) {
  const char *word = strchr(op_attr(reduction, "kind")->string, '<');
  word += strspn(word, "< ");
  return KINDS[combiner] && strncmp(word, KINDS[combiner], strlen(KINDS[combiner])) == 0;
}

OpKind vector_reduction_combiner(const Op *reduction) {
  bool is_float = type_is_float(op_result(reduction, 0)->type);
  if (has_kind(reduction, OP_ADDI)) return is_float ? OP_ADDF : OP_ADDI;
  if (has_kind(reduction, OP_MULI)) return is_float ? OP_MULF : OP_MULI;
  OpKind combiner = 0;
  while (!has_kind(reduction, combiner)) combiner++; // The verifier admits no other kind.
  return combiner;
}
