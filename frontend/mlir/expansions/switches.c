// A switch becomes branches on one comparison each.
#include "frontend/mlir/expansions/expansions.h"

// %x -> T  case 2 {…}  default {…}
static bool parse_index_switch(Parser *p, Draft *op) {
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

// Runs region number `chosen`, which is from `first` up to `end`. Halving them keeps the nesting shallow.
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
    Value *matches = build_compare(&b, CMPI_EQ, op_operand(op, 0), build_index(&b, op_attr(op, "cases")->ints[i - 1]));
    chosen = build_select(&b, matches, build_index(&b, i), chosen);
  }
  op_replace(op, build_arms(&b, v->scratch, op, chosen, 0, op->region_count));
  return true;
}

// , 42: ^block(%a : T) …
static bool parse_cases(Parser *p, Draft *op, const Type *type) {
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
static bool parse_switch(Parser *p, Draft *op) {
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
  const Type *type = op_operand(op, 0)->type;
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
  Value *selector = op_operand(op, 0);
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

const Syntax switch_syntax[] = {
    {.other_name = "scf.index_switch", .parse = parse_index_switch, .expand = expand_index_switch},
    {.other_name = "cf.switch", .parse = parse_switch, .expand = expand_switch},
    {0},
};
