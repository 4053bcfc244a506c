// Complex numbers become pairs of real ones, so that no later stage knows them. Tensors get their buffers first, and
// linalg ops their loops, which leaves few ops to deal with; the loops are raised like any others.
#include "lowering/complex/complex.h"
#include "lowering/complex/steps.h"
#include "lowering/import/import.h"
#include "lowering/rewrite/rewrite.h"

static bool holds_complex(const Type *type) {
  return type_is_complex(type) || (type->element && holds_complex(type->element));
}

static bool mentions_complex(const Op *op) {
  if (op->kind == OP_GLOBAL || op->kind == OP_TENSOR_GLOBAL) return holds_complex(op_attr(op, "type")->type);
  return op_mentions(op, holds_complex);
}

bool module_has_complex(const Op *module) {
  WALK_OPS (op, module)
    if (mentions_complex(op)) return true;
  return false;
}

// As a fill it takes no memory.
static void expand_splat(Context *context, Op *constant) {
  const Attr *dense = op_attr(constant, "value");
  if (dense->kind != ATTR_DENSE || !dense_is_splat(dense)) return;
  Builder b = builder_before(context, constant);
  Value *element = build_complex_constant(&b, dense->type->element, dense_element(dense, 0), dense_element(dense, 1));
  op_replace(constant, (Value *[]){build_simple(&b, OP_TENSOR_SPLAT, &element, 1, dense->type)->results});
}

void expand_complex_splats(Context *context, Arena *scratch, Op *module) {
  OpList ops = ops_where(scratch, module, mentions_complex);
  VEC_EACH (op, ops)
    if ((*op)->kind == OP_CONSTANT) expand_splat(context, *op);
}

bool split_complex(Context *context, Arena *scratch, Op *module) {
  for (OpList ops = ops_where(scratch, module, mentions_complex); ops.count;) { // Inner ones first.
    Op *op = VEC_POP(&ops);
    if (op_is_linalg(op)) expand_linalg_op(context, scratch, op);
  }
  shorten_magnitudes(context, scratch, module);
  return interleave_arrays(context, scratch, module) && split_values(context, scratch, module);
}
