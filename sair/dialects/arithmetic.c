// The table of operators, the math functions by name, and the identities and names of the ops that combine a reduction.
#include "sair/dialects/arithmetic.h"

#include <math.h>
#include <string.h>

#define NONE OP_UNREGISTERED

// clang-format off
const Overloads scalar_overloads[SCALAR_OPERATOR_COUNT] = {
    //                        signed    unsigned  float        complex
    [SCALAR_ADD] = {.kinds = {OP_ADDI,  OP_ADDI,  OP_ADDF,     OP_COMPLEX_ADD}},
    [SCALAR_SUB] = {.kinds = {OP_SUBI,  OP_SUBI,  OP_SUBF,     OP_COMPLEX_SUB}},
    [SCALAR_MUL] = {.kinds = {OP_MULI,  OP_MULI,  OP_MULF,     OP_COMPLEX_MUL}},
    [SCALAR_DIV] = {.kinds = {OP_DIVSI, OP_DIVUI, OP_DIVF,     OP_COMPLEX_DIV}},
    [SCALAR_REM] = {.kinds = {OP_REMSI, OP_REMUI, OP_REMF,     NONE}},
    [SCALAR_MIN] = {.kinds = {OP_MINSI, OP_MINUI, OP_MINIMUMF, NONE}},
    [SCALAR_MAX] = {.kinds = {OP_MAXSI, OP_MAXUI, OP_MAXIMUMF, NONE}},
    [SCALAR_AND] = {.kinds = {OP_ANDI,  OP_ANDI,  NONE,        NONE}},
    [SCALAR_OR]  = {.kinds = {OP_ORI,   OP_ORI,   NONE,        NONE}},
    [SCALAR_XOR] = {.kinds = {OP_XORI,  OP_XORI,  NONE,        NONE}},
    [SCALAR_SHL] = {.kinds = {OP_SHLI,  OP_SHLI,  NONE,        NONE}},
    [SCALAR_SHR] = {.kinds = {OP_SHRSI, OP_SHRUI, NONE,        NONE}},
    [SCALAR_POW] = {.kinds = {OP_IPOWI, OP_IPOWI, OP_POWF,     OP_COMPLEX_POW}},
    [SCALAR_EQ]  = {.kinds = {OP_CMPI,  OP_CMPI,  OP_CMPF,     OP_COMPLEX_EQ},  {CMPI_EQ,  CMPI_EQ,  CMPF_OEQ}},
    [SCALAR_NE]  = {.kinds = {OP_CMPI,  OP_CMPI,  OP_CMPF,     OP_COMPLEX_NEQ}, {CMPI_NE,  CMPI_NE,  CMPF_UNE}},
    [SCALAR_LT]  = {.kinds = {OP_CMPI,  OP_CMPI,  OP_CMPF,     NONE},           {CMPI_SLT, CMPI_ULT, CMPF_OLT}},
    [SCALAR_LE]  = {.kinds = {OP_CMPI,  OP_CMPI,  OP_CMPF,     NONE},           {CMPI_SLE, CMPI_ULE, CMPF_OLE}},
    [SCALAR_GT]  = {.kinds = {OP_CMPI,  OP_CMPI,  OP_CMPF,     NONE},           {CMPI_SGT, CMPI_UGT, CMPF_OGT}},
    [SCALAR_GE]  = {.kinds = {OP_CMPI,  OP_CMPI,  OP_CMPF,     NONE},           {CMPI_SGE, CMPI_UGE, CMPF_OGE}},
};
// clang-format on

static OpKind find_regular_op(const char *prefix, const char *name) {
  size_t size = strlen(prefix);
  for (OpKind kind = 0; kind < OP_KIND_COUNT; kind++) {
    const OpInfo *info = &op_infos[kind];
    if (info->types != TYPES_CUSTOM && strncmp(info->name, prefix, size) == 0 && strcmp(info->name + size, name) == 0)
      return kind;
  }
  return NONE;
}

bool find_math_overloads(const char *name, Overloads *overloads) {
  OpKind kind = find_regular_op("math.", name);
  if (!kind) return false;
  *overloads = op_infos[kind].types == TYPES_FLOAT
                   ? (Overloads){.kinds = {NONE, NONE, kind, find_regular_op("complex.", name)}}
                   : (Overloads){.kinds = {kind, kind, NONE, NONE}};
  return true;
}

Scalar combiner_identity(OpKind combiner, const Type *type) {
  Scalar lowest = sign_extend(UINT64_C(1) << (type->bits - 1), type->bits);
  switch (combiner) {
  case OP_MULI: return sign_extend(1, type->bits);
  case OP_ANDI:
  case OP_MINUI: return -1;
  case OP_MAXSI: return lowest;
  case OP_MINSI: return ~lowest;
  case OP_ADDF: return scalar_from_double(type, -0.0);
  case OP_MULF: return scalar_from_double(type, 1);
  case OP_MAXIMUMF: return scalar_from_double(type, -INFINITY);
  case OP_MINIMUMF: return scalar_from_double(type, INFINITY);
  case OP_MAXNUMF:
  case OP_MINNUMF: return scalar_from_double(type, NAN);
  default: return 0;
  }
}

Scalar empty_reduction(OpKind combiner, const Type *type) {
  if (combiner == OP_ADDF || combiner == OP_COMPLEX_ADD) return 0;
  return combiner == OP_COMPLEX_MUL ? combiner_identity(OP_MULF, type_part(type)) : combiner_identity(combiner, type);
}

static const char *const vector_kinds[OP_KIND_COUNT] = {
    [OP_ADDI] = "add",        [OP_ADDF] = "add",          [OP_MULI] = "mul",
    [OP_MULF] = "mul",        [OP_ANDI] = "and",          [OP_ORI] = "or",
    [OP_XORI] = "xor",        [OP_MINSI] = "minsi",       [OP_MAXSI] = "maxsi",
    [OP_MINUI] = "minui",     [OP_MAXUI] = "maxui",       [OP_MINNUMF] = "minnumf",
    [OP_MAXNUMF] = "maxnumf", [OP_MINIMUMF] = "minimumf", [OP_MAXIMUMF] = "maximumf"};

Value *build_vector_reduction(Builder *b, OpKind combiner, Value *vector, Value *start) {
  Op *op = build_simple(b, OP_VECTOR_REDUCTION, (Value *[]){vector, start}, start ? 2 : 1, vector->type->element);
  const char *kind = arena_printf(b->context->arena, "#vector.kind<%s>", vector_kinds[combiner]);
  op_set_attr(b->context, op, "kind", attr_text(b->context, ATTR_OPAQUE, kind, strlen(kind)));
  return op_result(op, 0);
}

OpKind vector_combiner(const Attr *kind, const Type *element) {
  const char *word = kind && kind->kind == ATTR_OPAQUE ? strchr(kind->string, '<') : NULL;
  if (!word || !type_is_scalar(element)) return OP_UNREGISTERED;
  word += strspn(word, "< ");
  size_t size = strcspn(word, " >");
  for (OpKind combiner = 0; combiner < OP_KIND_COUNT; combiner++)
    if (vector_kinds[combiner] && strlen(vector_kinds[combiner]) == size &&
        strncmp(word, vector_kinds[combiner], size) == 0 &&
        (op_infos[combiner].types == TYPES_FLOAT) == type_is_float(element))
      return combiner;
  return OP_UNREGISTERED;
}

OpKind vector_reduction_combiner(const Op *reduction) {
  return vector_combiner(op_attr(reduction, "kind"), op_result(reduction, 0)->type);
}
