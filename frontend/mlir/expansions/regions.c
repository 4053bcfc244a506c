// Ops that run a region once. One block is inlined. Several become a private function, the only place for branches,
// whose arguments are the outer values that they use.
#include "frontend/mlir/expansions/expansions.h"

static bool parse_execute_region(Parser *p, Draft *op) {
  return parse_arrow_types(p, &op->results) && parse_unit_attr(p, op, "no_inline") &&
         parse_region(p, op, (ArgumentList){0}) && parse(p, "%D", op);
}

static bool parse_alloca_scope(Parser *p, Draft *op) {
  return parse_arrow_types(p, &op->results) && parse_arm(p, op) && parse(p, "%D", op);
}

// Makes the values from outside `func` its arguments, and returns them. Constants are copied instead.
static ValueList capture_values(Verifier *v, Op *func) {
  ValueList captured = {0};
  Map inside = {.arena = v->scratch};
  WALK_OPS (op, func)
    for (int i = 0; i < op->operand_count; i++) {
      Value *value = op_operand(op, i);
      if (op_defines_inside(func, value)) continue;
      if (!map_get(&inside, value) && value_is(value, OP_CONSTANT)) {
        Builder start = builder_at_start(v->context, op_body(func), func->loc);
        build_clone(&start, value->op, &inside);
      } else if (!map_get(&inside, value)) {
        Value *argument = block_add_argument(v->context, op_body(func), value->type);
        argument->name = value->name;
        map_put(&inside, value, argument);
        VEC_PUSH(v->scratch, &captured, value);
      }
      use_set(&op->operands[i], map_get(&inside, value));
    }
  return captured;
}

static bool outline_region(Verifier *v, Op *op) {
  Context *context = v->context;
  Op *host = op_enclosing(op, OP_FUNC);
  if (!host) return op_error(v, op, "belongs in a function");
  if (!check_arguments(v, op, op_body(op), 0, (Segment){0})) return false;
  const Type **results = value_types(v->scratch, op_result_values(v->scratch, op), op->result_count);
  for (int i = 0; i < op->result_count; i++)
    if (results[i]->kind == TYPE_MEMREF && op_holds(op, OP_ALLOCA))
      return op_error(v, op, "of several blocks cannot both hold a 'memref.alloca' and give a memref");
  FOR_EACH_BLOCK (block, op->regions) {
    Op *yield = block->last;
    if (!yield || yield->kind != OP_YIELD) continue;
    if (!check_result_types(v, yield, segment_from(yield, 0), op)) return false;
    yield->kind = OP_RETURN;
    yield->name = op_infos[OP_RETURN].name;
  }

  Builder b = builder_before(context, host);
  b.loc = op->loc;
  Op *func = build_op(&b, (OpState){.kind = OP_FUNC, .region_count = 1});
  region_take(func->regions, op->regions);
  ValueList captured = capture_values(v, func);
  const char *name = arena_printf(v->scratch, "execute_region.%d.%d", op->loc.line, op->loc.column);
  const Type *type = type_function(context, value_types(v->scratch, captured.items, captured.count), captured.count,
                                   results, op->result_count);
  op_set_attr(context, func, "sym_name", attr_string(context, name));
  op_set_attr(context, func, "sym_visibility", attr_string(context, "private"));
  op_set_attr(context, func, "function_type", attr_type(context, type));

  b = builder_before(context, op);
  Op *call = build_op(&b, (OpState){.kind = OP_CALL,
                                    .operands = captured.items,
                                    .operand_count = captured.count,
                                    .result_types = results,
                                    .result_count = op->result_count,
                                    .attrs = dict_set(context, NULL, "callee", attr_symbol(context, name))});
  op_replace(op, op_result_values(v->scratch, call));
  return true;
}

static bool expand_region(Verifier *v, Op *op) {
  if (!check_rule(v, op, &(OpRule){.results = AT_LEAST(0), .regions = 1})) return false;
  if (op->regions->first != op->regions->last) return outline_region(v, op);
  if (!check_arm(v, op, 0)) return false;
  Builder b = builder_before(v->context, op);
  op_replace(op, op_operand_values(v->scratch, inline_block(&b, op_body(op), NULL), 0));
  return true;
}

// A scope needs no end of its own, since memory that cannot outlive an iteration is reused anyway.
const Syntax region_syntax[] = {
    {.other_name = "scf.execute_region", .parse = parse_execute_region, .expand = expand_region},
    {.other_name = "memref.alloca_scope", .parse = parse_alloca_scope, .expand = expand_region},
    {OP_YIELD, parse_yield, .other_name = "memref.alloca_scope.return"},
    {0},
};
