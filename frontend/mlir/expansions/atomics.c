// An atomic update becomes a load and a store, and every parallel loop around it, or around a call that leads to it,
// runs in order. Real atomics would let the order of the threads change a float's sum from run to run.
#include "frontend/mlir/expansions/expansions.h"

// On the store, until `serialize_atomics` has seen it.
static const char ATOMIC[] = "sair.atomic";

// addf %x, %m[%i] : (T, MEMREF) -> T
static bool parse_update(Parser *p, Draft *op) {
  const char *kind;
  RefList operands = {0}, indices = {0};
  return parse_key(p, "a kind such as 'addf'", &kind) && add_attr(p, op, "kind", attr_string(p->context, kind)) &&
         parse(p, "%V [ %V ]", &operands, &indices) && parse_functional_signature(p, op, operands) &&
         add_index_operands(p, op, indices);
}

// %m[%i] : MEMREF { ^bb0(%old: T): … }
static bool parse_generic_update(Parser *p, Draft *op) {
  return parse_load(p, op) && parse_region(p, op, (ArgumentList){0}) && parse(p, "%D", op);
}

static bool check_place(Verifier *v, const Op *op, int memref) {
  const Type *type = operand_type(op, memref);
  return check_ranked(v, op, type, TYPE_MEMREF) && check_type(v, op, "a result", result_type(op), type->element) &&
         check_count(v, op, "indices", op->operand_count - memref - 1, type->rank) &&
         check_indices(v, op, segment_from(op, memref + 1));
}

static void build_atomic_store(Builder *b, Value *value, Value *const *place) {
  op_set_attr(b->context, build_store(b, value, place[0], place + 1), ATOMIC, attr_unit(b->context));
}

static bool expand_update(Verifier *v, Op *op) {
  OpKind combiner;
  if (!check_counts(v, op, AT_LEAST(2), 1) || !check_place(v, op, 1) ||
      !check_type(v, op, "a value", operand_type(op, 0), result_type(op)) ||
      !read_update_kind(v, op, op_attr(op, "kind"), result_type(op), &combiner))
    return false;
  Builder b = builder_before(v->context, op);
  Value **place = op_operand_values(v->scratch, op, 1), *old = build_load(&b, place[0], place + 1);
  build_atomic_store(&b, build_update(&b, combiner, old, op_operand(op, 0)), place);
  return replace_by(op, old);
}

// Its result is the old value too, as in MLIR's lowering to a compare-and-swap.
static bool expand_generic_update(Verifier *v, Op *op) {
  if (!check_rule(v, op, &(OpRule){.operands = AT_LEAST(1), .results = 1, .regions = 1}) || !check_place(v, op, 0) ||
      !check_scalar_body(v, op, &op->results->type, 1, result_type(op)))
    return false;
  Builder b = builder_before(v->context, op);
  Value **place = op_operand_values(v->scratch, op, 0), *old = build_load(&b, place[0], place + 1);
  build_atomic_store(&b, op_operand(inline_block(&b, op_body(op), &old), 0), place);
  return replace_by(op, old);
}

// From the name of each function to the list of its calls.
static Map calls_by_callee(Arena *arena, const Op *module) {
  Map calls = {.arena = arena};
  WALK_OPS (op, module) {
    const Attr *callee = op->kind == OP_CALL ? op_attr(op, "callee") : NULL;
    if (!callee || callee->kind != ATTR_SYMBOL) continue;
    if (!map_get(&calls, callee->string)) map_put(&calls, callee->string, ARENA_NEW(arena, OpList, 1));
    OpList *list = map_get(&calls, callee->string);
    VEC_PUSH(arena, list, op);
  }
  return calls;
}

bool serialize_atomics(Verifier *v, Op *module) {
  OpList pending = {0}, loops = {0};
  WALK_OPS (op, module)
    if (op->kind == OP_STORE && op_attr(op, ATOMIC)) {
      op_set_attr(v->context, op, ATOMIC, NULL);
      VEC_PUSH(v->scratch, &pending, op);
    }
  if (!pending.count) return true;
  Map calls = calls_by_callee(v->scratch, module), seen = {.arena = v->scratch};
  while (pending.count) {
    Op *outer = op_parent(VEC_POP(&pending));
    if (!outer || map_get(&seen, outer)) continue;
    map_put(&seen, outer, outer);
    VEC_PUSH(v->scratch, &pending, outer);
    if (outer->kind == OP_GML_PARALLEL) return op_error(v, outer, "cannot hold an atomic update; use 'gml_st.for'");
    if (outer->kind == OP_PARALLEL || outer->kind == OP_FORALL) VEC_PUSH(v->scratch, &loops, outer);
    const Attr *name = outer->kind == OP_FUNC ? op_attr(outer, "sym_name") : NULL;
    const OpList *callers = name && name->kind == ATTR_STRING ? map_get(&calls, name->string) : NULL;
    for (int i = 0; callers && i < callers->count; i++) VEC_PUSH(v->scratch, &pending, callers->items[i]);
  }
  VEC_EACH (loop, loops)
    if (!serialize_loop(v, *loop)) return false;
  return true;
}

const Syntax atomic_syntax[] = {
    {.other_name = "memref.atomic_rmw", .parse = parse_update, .expand = expand_update},
    {.other_name = "memref.generic_atomic_rmw", .parse = parse_generic_update, .expand = expand_generic_update},
    {OP_YIELD, parse_operand_and_type, .other_name = "memref.atomic_yield"},
    {0},
};
