// Replaces math functions by inline formulas, which suit any target and need no library. Scalars, vectors and constants
// all take the same formula, so that a function has one value for one argument. A function that has none here is left
// to libm, lane by lane. docs/numerics.md gives the errors.
#include "lowering/math/math.h"
#include "lowering/rewrite/rewrite.h"
#include "lowering/vector/steps.h"

static Value *(*const unary_formulas[OP_KIND_COUNT])(Formula *f, Value *x) = {
    [OP_EXP] = formula_exp,   [OP_EXP2] = formula_exp2,   [OP_EXPM1] = formula_expm1, [OP_SINH] = formula_sinh,
    [OP_COSH] = formula_cosh, [OP_TANH] = formula_tanh,   [OP_ERF] = formula_erf,     [OP_LOG] = formula_log,
    [OP_LOG2] = formula_log2, [OP_LOG10] = formula_log10, [OP_LOG1P] = formula_log1p, [OP_SIN] = formula_sin,
    [OP_COS] = formula_cos,   [OP_ATAN] = formula_atan};

static bool has_formula(const Machine *machine, const Op *op) {
  if (!unary_formulas[op->kind] && op->kind != OP_POWF) return false;
  const Type *type = op->results[0].type;
  bool needs_fma =
      op->kind == OP_POWF ? type_element(type)->kind == TYPE_F64 : op->kind == OP_SIN || op->kind == OP_COS;
  return machine->has_fma || !needs_fma;
}

// `f16` and `bf16` go through `f32`.
static void expand(const LoopPass *pass, Op *op) {
  Builder b = builder_before(pass->context, op);
  const Type *type = op->results[0].type;
  Formula f = formula_for(&b, type, pass->machine->has_fma);
  Value *x = build_cast(&b, OP_EXTF, op_operand(op, 0), f.type);
  Value *result = op->kind == OP_POWF ? formula_pow(&f, x, build_cast(&b, OP_EXTF, op_operand(op, 1), f.type))
                                      : unary_formulas[op->kind](&f, x);
  op_replace(op, (Value *[]){build_cast(&b, OP_TRUNCF, result, type)});
}

void expand_math(const LoopPass *pass) {
  OpList calls = {0};
  WALK_OPS (op, pass->function)
    if (has_formula(pass->machine, op)) VEC_PUSH(pass->scratch, &calls, op);
  VEC_EACH (call, calls) expand(pass, *call);
}
