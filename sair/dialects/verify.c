// Walks a module once. For each op it checks what all ops share (that operands are in sight, the counts of its row, its
// place in its block), then calls its dialect's rule, then descends.
#include "sair/dialects/dominance.h"
#include "sair/dialects/standard.h"
#include "sair/dialects/verifier.h"

static const OpRule *const dialects[] = {
    control_rules, arith_rules,  memref_rules, vector_rules, program_rules,
    linalg_rules,  tensor_rules, gml_st_rules, affine_rules, complex_rules,
};

// A region that the walk is inside.
typedef struct RegionFrame {
  const struct RegionFrame *outer;
  const Region *region;
  const Op *op; // The op of this region that is, or holds, the current op.
  const Dominance *dominance;
  int depth;
} RegionFrame;

typedef struct {
  Verifier v;
  const OpRule *rules[OP_KIND_COUNT];
} VerifierWalk;

static bool value_error(Verifier *v, const Op *user, const Value *value, const char *problem) {
  if (value->name)
    op_error(v, user, "uses '%%%s', which %s", value->name, problem);
  else
    op_error(v, user, "uses a value that %s", problem);
  return value->loc.source && diag_note(v->context->diags, value->loc, "it is defined here");
}

static bool dominates_user(const RegionFrame *frame, const Value *value) {
  if (frame->region->op->kind == OP_PROGRAM) return true; // A graph, in which order means nothing.
  if (value_block(value) != frame->op->block)
    return block_dominates(frame->dominance, value_block(value), frame->op->block);
  return !value->op || value->op->id < frame->op->id;
}

static bool check_operand(Verifier *v, const RegionFrame *frame, const Op *user, const Value *value) {
  if (!value) return op_error(v, user, "lacks an operand");
  const Block *home = value_block(value);
  const Op *isolated = NULL;
  for (; frame && (!home || frame->region != home->region); frame = frame->outer)
    if (!isolated && op_has(frame->region->op, ISOLATED)) isolated = frame->region->op;
  if (!frame) return value_error(v, user, value, "is not defined in a region around it");
  if (isolated)
    return value_error(v, user, value, arena_printf(v->scratch, "is defined outside its '%s'", isolated->name));
  return dominates_user(frame, value) || value_error(v, user, value, "is not defined before it on every path");
}

static bool verify_op(VerifierWalk *walk, const RegionFrame *frame, const Op *op) {
  Verifier *v = &walk->v;
  for (int i = 0; i < op->operand_count; i++)
    if (!check_operand(v, frame, op, op_operand(op, i))) return false;
  if (op_has(op, TERMINATOR) && op->next) return op_error(v, op, "must be the last op of its block");
  if (op->kind == OP_UNREGISTERED) return true;
  return walk->rules[op->kind] ? check_rule(v, op, walk->rules[op->kind]) : op_error(v, op, "is not supported");
}

static bool check_successors(Verifier *v, const Region *region) {
  FOR_EACH_BLOCK (block, region)
    for (int i = 0; block->last && i < block->last->successor_count; i++) {
      const Block *successor = block->last->successors[i];
      if (successor->region != region || successor == region->first)
        return op_error(v, block->last, "can branch only to a block of its own region, and not to the first");
    }
  return true;
}

static bool verify_regions(VerifierWalk *walk, const RegionFrame *outer, const Op *op);

static bool verify_region(VerifierWalk *walk, const RegionFrame *outer, const Region *region) {
  RegionFrame frame = {outer, region, .depth = outer ? outer->depth + 1 : 0};
  if (!check_successors(&walk->v, region)) return false;
  if (region->first != region->last) frame.dominance = dominance_compute(walk->v.scratch, region);
  FOR_EACH_BLOCK (block, region)
    FOR_EACH_OP (op, block) {
      frame.op = op;
      if (!verify_op(walk, &frame, op) || !verify_regions(walk, &frame, op)) return false;
    }
  return true;
}

static bool verify_regions(VerifierWalk *walk, const RegionFrame *outer, const Op *op) {
  // Lowering adds the loops of an op to the nesting that the parser allowed.
  if (op->region_count && outer && outer->depth > MAX_NESTING + 4 * MAX_LOOPS)
    return op_error(&walk->v, op, "is nested too deep");
  for (int i = 0; i < op->region_count; i++)
    if (!verify_region(walk, outer, &op->regions[i])) return false;
  return op->kind != OP_PROGRAM || (verify_program_cycles(&walk->v, op) && verify_affine_operands(&walk->v, op));
}

// Any function may use any symbol, so all are checked before the first body.
static bool verify_symbols(VerifierWalk *walk, const Op *module) {
  Verifier *v = &walk->v;
  FOR_EACH_OP (op, op_body(module)) {
    if (op->kind == OP_UNREGISTERED) continue;
    if (op->kind != OP_FUNC && op->kind != OP_GLOBAL && op->kind != OP_TENSOR_GLOBAL)
      return op_error(v, op, "belongs in a function");
    if (!check_symbol(v, op) || !verify_op(walk, NULL, op)) return false;
    const char *name = intern_string(v->context, symbol_name(op));
    const Op *earlier = map_get(&v->symbols, name);
    if (earlier) {
      diag_error(v->context->diags, op->loc, "'@%s' is defined twice", name);
      return diag_note(v->context->diags, earlier->loc, "the first definition is here");
    }
    map_put(&v->symbols, name, op);
  }
  return true;
}

void gather_rules(const OpRule *rules[OP_KIND_COUNT]) {
  for (OpKind kind = 0; kind < OP_KIND_COUNT; kind++) {
    OpTypes types = op_infos[kind].types;
    rules[kind] = types == TYPES_CUSTOM ? NULL : types_are_complex(types) ? &regular_complex_rule : &elementwise_rule;
  }
  for (int i = 0; i < COUNT_OF(dialects); i++)
    for (const OpRule *rule = dialects[i]; rule->kind; rule++) rules[rule->kind] = rule;
}

bool check_alone(Verifier *v, const Op *op) {
  const OpRule *rules[OP_KIND_COUNT];
  gather_rules(rules);
  return check_rule(v, op, rules[op->kind]);
}

bool verify_ops(Context *context, Op *module) {
  Arena *scratch = arena_child(context->arena);
  VerifierWalk walk = {.v = {context, scratch, .symbols = {.arena = scratch}}};
  gather_rules(walk.rules);
  op_number(module);
  bool ok = verify_op(&walk, NULL, module) && verify_symbols(&walk, module) && verify_regions(&walk, NULL, module);
  arena_destroy(scratch);
  return ok;
}
