// Gathers the tables of expansions, and runs those that a file needs, inner ops first.
#include "frontend/mlir/expansions/expansions.h"
#include "frontend/mlir/expansions/building.h"

static const Syntax *const tables[] = {affine_expansions,    contraction_expansions, control_expansions,
                                       lane_expansions,      mask_expansions,        memref_expansions,
                                       parallel_expansions,  scalar_expansions,      tensor_expansions,
                                       tm_tensor_expansions, type_expansions};

static void add_row(Context *context, Map *syntax_by_name, const Syntax *row) {
  const char *name = syntax_name(context, row);
  if (!row->parse) {
    Syntax *extended = ARENA_COPY(syntax_by_name->arena, Syntax, map_get(syntax_by_name, name), 1);
    extended->expand = row->expand;
    row = extended;
  }
  map_put(syntax_by_name, name, row);
}

void add_expansions(Context *context, Map *syntax_by_name) {
  for (int i = 0; i < COUNT_OF(tables); i++)
    for (const Syntax *row = tables[i]; row->parse || row->expand; row++) add_row(context, syntax_by_name, row);
}

// The builder folds by looking at the ops that define its operands, so those ops must be verified before it runs.
static bool check_foldable_ops(Verifier *v, const Op *module) {
  const OpRule *rules[OP_KIND_COUNT];
  gather_rules(rules);
  WALK_OPS (op, module) {
    bool is_foldable = op_has(op, ELEMENTWISE) || op->kind == OP_CONSTANT || op->kind == OP_VECTOR_SHAPE_CAST ||
                       op->kind == OP_ALLOC || op->kind == OP_ALLOCA;
    if (is_foldable && !check_rule(v, op, rules[op->kind])) return false;
  }
  return true;
}

static bool expand_op(Verifier *v, Expansion expansion) {
  Op *op = expansion.op;
  if (!op->block) return true; // `simplify_types` has replaced it.
  for (int i = 0; i < op->operand_count; i++)
    if (!op_operand(op, i) || op_operand(op, i)->op == op || op_defines_inside(op, op_operand(op, i)))
      return op_error(v, op, "uses a value that is not defined before it");
  return expansion.expand(v, op);
}

bool expand_module(Context *context, Arena *scratch, Op *module, const PendingExpansions *pending) {
  Verifier v = {.context = context, .scratch = scratch};
  if (pending->has_rich_types && !simplify_types(&v, module)) return false;
  if (!pending->ops.count) return true;
  if (!check_foldable_ops(&v, module)) return false;
  VEC_EACH (expansion, pending->ops)
    if (!expand_op(&v, *expansion)) return false;
  return serialize_atomics(&v, module);
}
