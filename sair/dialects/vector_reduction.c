#include "sair/dialects/vector_reduction.h"

#include "sair/support/support.h"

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

OpKind vector_combiner(const Attr *kind, const Type *element) {
  const char *word = kind && kind->kind == ATTR_OPAQUE ? strchr(kind->string, '<') : NULL;
  if (!word || !type_is_scalar(element)) return OP_UNREGISTERED;
  word += strspn(word, "< ");
  size_t size = strcspn(word, " >");
  for (OpKind combiner = 0; combiner < OP_KIND_COUNT; combiner++)
    if (KINDS[combiner] && strlen(KINDS[combiner]) == size && strncmp(word, KINDS[combiner], size) == 0 &&
        (op_infos[combiner].types == TYPES_FLOAT) == type_is_float(element))
      return combiner;
  return OP_UNREGISTERED;
}

OpKind vector_reduction_combiner(const Op *reduction) {
  return vector_combiner(op_attr(reduction, "kind"), op_result(reduction, 0)->type);
}
