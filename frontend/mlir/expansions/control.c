// The control flow that the IR lacks: switches, and ops that run a region once.
#include "frontend/mlir/expansions/building.h"

// A switch becomes branches on one comparison each:
//   cf.switch %x : i32, [default: ^a, 7: ^b]      →      cf.cond_br (%x == 7), ^b, ^next;  ^next: cf.br ^a

NAMED_OPERAND(switch_selector, 0)

// %x -> T  case 2 {…}  default {…}
static bool parse_index_switch(Parser *p, OpDraft *op) {
  Ref selector;
  Int64List cases = {0};
  if (!parse(p, "%v %D", &selector, op) || !parse_arrow_types(p, &op->results)) return false;
  Region *otherwise = add_region(p, op); // It is written last.
  for (int64_t value; consume(p, "case");) {
    if (!parse(p, "%i", &value) || !parse_arm(p, op)) return false;
    VEC_PUSH(p->scratch, &cases, value);
  }
  if (!expect(p, "default") || !parse_arm(p, op)) return false;
  region_take(otherwise, VEC_POP(&op->regions));
  return add_operand(p, op, selector, type_index(p->context)) &&
         add_attr(p, op, "cases", attr_i64s(p->context, cases.items, cases.count));
}

static bool check_index_switch(Verifier *v, const Op *op) {
  for (int i = 0; i < op->region_count; i++)
    if (!check_arm(v, op, i)) return false;
  return check_indices(v, op, segment_from(op, 0)) && check_attr(v, op, "cases", ATTR_INTS) &&
         check_count(v, op, "cases", op_attr(op, "cases")->count, op->region_count - 1);
}

// Builds the branches that run region number `chosen`, which lies from `first` up to `end`. Each branch halves that
// range, so the nesting stays shallow.
static Value **build_arms(Builder *b, Arena *scratch, const Op *op, Value *chosen, int first, int end) {
  if (end - first == 1) return op_operand_values(scratch, inline_block(b, op->regions[first].first, NULL), 0);
  int middle = first + (end - first) / 2;
  const Type **types = value_types(scratch, op_result_values(scratch, op), op->result_count);
  Op *branch = build_if_begin(b, build_compare(b, CMPI_SLT, chosen, build_index(b, middle)), types, op->result_count);
  build_else(b, branch, build_arms(b, scratch, op, chosen, first, middle));
  build_if_end(b, branch, build_arms(b, scratch, op, chosen, middle, end));
  return op_result_values(scratch, branch);
}

static bool expand_index_switch(Verifier *v, Op *op) {
  if (!check_rule(v, op, &(OpRule){.verify = check_index_switch, 1, AT_LEAST(0), .regions = AT_LEAST(1)})) return false;
  Builder b = builder_before(v->context, op);
  Value *chosen = build_index(&b, 0);
  for (int i = op->region_count - 1; i > 0; i--) {
    Value *matches =
        build_compare(&b, CMPI_EQ, switch_selector(op), build_index(&b, op_attr(op, "cases")->ints[i - 1]));
    chosen = build_select(&b, matches, build_index(&b, i), chosen);
  }
  op_replace(op, build_arms(&b, v->scratch, op, chosen, 0, op->region_count));
  return true;
}

// , 42: ^block(%a : T) …
static bool parse_cases(Parser *p, OpDraft *op, const Type *type) {
  Text values = {.arena = p->scratch};
  Int64List sizes = {0};
  while (consume(p, ",")) {
    int earlier = op->operands.count;
    if (!parse_scalar_into(p, type, &values) || !expect(p, ":") || !parse_target(p, op)) return false;
    VEC_PUSH(p->scratch, &sizes, op->operands.count - earlier);
  }
  const Type *list = type_vector(p->context, type, sizes.count), *i32 = type_integer(p->context, 32);
  return add_attr(p, op, "case_values", attr_dense(p->context, list, values.chars, values.size)) &&
         add_attr(p, op, "case_operand_segments", attr_ints(p->context, i32, sizes.items, sizes.count));
}

// %x : T, [default: ^block(%a : T), CASES]
static bool parse_switch(Parser *p, OpDraft *op) {
  Ref selector;
  const Type *type;
  return parse(p, "%v :", &selector) && parse_type_of(p, TYPE_INTEGER, "an integer type", &type) &&
         add_operand(p, op, selector, type) && end_segment(p, op) && parse(p, ", [ default :") && parse_target(p, op) &&
         end_segment(p, op) && parse_cases(p, op, type) && end_segment(p, op) && parse(p, "] %D", op);
}

static bool check_switch(Verifier *v, const Op *op) {
  int count = op->successor_count - 1;
  if (!check_single(v, op, 0) || !check_sizes_add_up(v, op, "case_operand_segments", count, op_segment(op, 2).count))
    return false;
  const Attr *values = op_attr(op, "case_values");
  const Type *type = switch_selector(op)->type;
  if (!type_is_integer(type)) return op_error(v, op, "needs an integer, but has %s", spelled(v, type));
  return !count || (check_attr(v, op, "case_values", ATTR_DENSE) &&
                    check_type(v, op, "cases", values->type, type_vector(v->context, type, count)));
}

// Ends the builder's block in a branch that passes these operands to `target` if the condition holds, and moves the
// builder to the block that runs otherwise.
static void build_case(Builder *b, Arena *scratch, const Op *op, Value *condition, Block *target, Segment passed) {
  Block *targets[] = {target, block_append(b->context, b->block->region)};
  Op *branch = build_op(b, (OpState){.kind = OP_COND_BR, .successors = targets, .successor_count = 2});
  Value **operands = ARENA_NEW(scratch, Value *, 1 + passed.count);
  operands[0] = condition;
  for (int i = 0; i < passed.count; i++) operands[1 + i] = op_operand(op, passed.first + i);
  op_set_operands(b->context, branch, operands, 1 + passed.count);
  op_set_segments(b->context, branch, (int64_t[]){1, passed.count, 0}, 3);
  *b = builder_at_end(b->context, targets[1], b->loc);
}

static bool expand_switch(Verifier *v, Op *op) {
  if (!check_rule(v, op, &(OpRule){.verify = check_switch, AT_LEAST(1), .successors = AT_LEAST(1), .segments = 3}))
    return false;
  if (op->next) return op_error(v, op, "must be the last op of its block");
  Builder b = builder_before(v->context, op);
  Value *selector = switch_selector(op);
  Segment passed = op_segment(op, 1);
  for (int i = 0; i < op->successor_count - 1; i++) {
    passed = (Segment){passed.first + passed.count, (int)op_attr(op, "case_operand_segments")->ints[i]};
    Value *value = build_constant(&b, selector->type, dense_element(op_attr(op, "case_values"), i));
    build_case(&b, v->scratch, op, build_compare(&b, CMPI_EQ, selector, value), op->successors[1 + i], passed);
  }
  build_op(&b, (OpState){.kind = OP_BR,
                         .operands = op_operand_values(v->scratch, op, 1),
                         .operand_count = op_segment(op, 1).count,
                         .successors = op->successors,
                         .successor_count = 1});
  op_erase(op);
  return true;
}

// A region that runs once is inlined if it has one block. Only a function may have several blocks, so such a region
// becomes a private function, whose arguments are the outer values that it uses.

static bool parse_execute_region(Parser *p, OpDraft *op) {
  return parse_arrow_types(p, &op->results) && parse_unit_attr(p, op, "no_inline") &&
         parse_region(p, op, (NamedArgumentList){0}) && parse(p, "%D", op);
}

// The end of the scope need not be marked, since memory that cannot outlive an iteration is reused anyway.
static bool parse_alloca_scope(Parser *p, OpDraft *op) {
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

const Syntax control_expansions[] = {
    {.other_name = "scf.index_switch", .parse = parse_index_switch, .expand = expand_index_switch},
    {.other_name = "cf.switch", .parse = parse_switch, .expand = expand_switch},
    {.other_name = "scf.execute_region", .parse = parse_execute_region, .expand = expand_region},
    {.other_name = "memref.alloca_scope", .parse = parse_alloca_scope, .expand = expand_region},
    {OP_YIELD, parse_yield, .other_name = "memref.alloca_scope.return"},
    {0},
};
