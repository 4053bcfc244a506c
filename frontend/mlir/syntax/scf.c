// The custom forms of `scf`: structured loops and branches.
#include "frontend/mlir/syntax/dialects.h"

// Adds `values` as operands, and gives their types to as many of the last `arguments`.
static bool add_inits(Parser *p, OpDraft *op, RefList values, TypeList types, NamedArgumentList arguments) {
  if (!add_typed_operands(p, op, values, types)) return false;
  for (int i = 0; i < types.count; i++) arguments.items[arguments.count - types.count + i].type = types.items[i];
  return true;
}

bool parse_carried_values(Parser *p, OpDraft *op, const char *keyword, NamedArgumentList *arguments) {
  RefList inits = {0};
  return !consume(p, keyword) || (parse_assignments(p, arguments, &inits) && parse_arrow_types(p, &op->results) &&
                                  add_inits(p, op, inits, op->results, *arguments));
}

// %i = %lower to %upper step %step iter_args(%a = %x) -> (T) : INDEX_TYPE {…}
static bool parse_for(Parser *p, OpDraft *op) {
  Ref lower, upper, step;
  NamedArgumentList arguments = {0};
  OpDraft carried = {.name = op->name, .loc = op->loc}; // The bounds come first, but their type is written last.
  VEC_PUSH(p->scratch, &arguments, (NamedArgument){.type = type_index(p->context)});
  if (!parse(p, "%n = %v to %v step %v", &arguments.items[0].ref, &lower, &upper, &step)) return false;
  if (!parse_carried_values(p, &carried, "iter_args", &arguments)) return false;
  if (consume(p, ":") && !parse_type(p, &arguments.items[0].type)) return false;
  if (!add_operands(p, op, (RefList){(Ref[]){lower, upper, step}, 3, 3}, arguments.items[0].type)) return false;
  VEC_EACH (init, carried.operands) VEC_PUSH(p->scratch, &op->operands, *init);
  op->results = carried.results;
  return parse_region(p, op, arguments) && ensure_terminator(p, op, OP_YIELD) && parse(p, "%D", op);
}

static void print_for(Printer *p, const Op *op) {
  print(p, " %v = %v to %v step %v", for_index(op), for_lower(op), for_upper(op), for_step(op));
  if (op->result_count) {
    print(p, " iter_args");
    print_assignments(p, op_body(op), 1, operands_from(op, 3));
    print(p, " -> (%R)", op);
  }
  if (for_index(op)->type->kind != TYPE_INDEX) print(p, " : %t", for_index(op)->type);
  print_region(p, op->regions, HIDE_ARGUMENTS | HIDE_TERMINATOR);
  print(p, "%D", op, "");
}

bool parse_arm(Parser *p, OpDraft *op) {
  return parse_region(p, op, (NamedArgumentList){0}) && ensure_terminator(p, op, OP_YIELD);
}

static bool parse_if(Parser *p, OpDraft *op) {
  return parse_condition(p, op) && parse_arrow_types(p, &op->results) && parse_arm(p, op) &&
         (consume(p, "else") ? parse_arm(p, op) : add_region(p, op) != NULL) && parse(p, "%D", op);
}

static void print_if(Printer *p, const Op *op) {
  print(p, op->result_count ? " %v -> (%R)" : " %v", if_condition(op), op);
  print_region(p, &op->regions[0], HIDE_TERMINATOR);
  if (if_else(op)) {
    print(p, " else");
    print_region(p, &op->regions[1], HIDE_TERMINATOR);
  }
  print(p, "%D", op, "");
}

// (%a = %x) : (T) -> U {…} do {…}
static bool parse_while(Parser *p, OpDraft *op) {
  NamedArgumentList arguments = {0};
  RefList inits = {0};
  TypeList types = {0};
  return (!sees(p, "(") || parse_assignments(p, &arguments, &inits)) && expect(p, ":") &&
         parse_function_type(p, &types, &op->results) && add_inits(p, op, inits, types, arguments) &&
         parse_region(p, op, arguments) && expect(p, "do") && parse_region(p, op, (NamedArgumentList){0}) &&
         parse(p, "%K", op);
}

static void print_while(Printer *p, const Op *op) {
  if (op->operand_count) {
    print(p, " ");
    print_assignments(p, op_body(op), 0, operands_from(op, 0));
  }
  print(p, " : ");
  print_functional_type(p, op);
  print_region(p, &op->regions[0], HIDE_ARGUMENTS);
  print(p, " do");
  print_region(p, &op->regions[1], REGION_PLAIN);
  print(p, "%K", op, "");
}

static bool parse_loop_condition(Parser *p, OpDraft *op) {
  return expect(p, "(") && parse_condition(p, op) && parse(p, ") %D", op) && parse_typed_operands(p, op);
}

static void print_loop_condition(Printer *p, const Op *op) {
  print(p, "(%v)%D", branch_condition(op), op, "");
  print_typed_operands(p, operands_from(op, 1));
}

static bool parse_bounds(Parser *p, OpDraft *op, const char *keyword) {
  RefList bounds = {0};
  return expect(p, keyword) && parse(p, "( %V )", &bounds) && add_index_operands(p, op, bounds) && end_segment(p, op);
}

bool parse_loop_indices(Parser *p, NamedArgumentList *indices) {
  if (!expect(p, "(")) return false;
  for (bool more = !sees(p, ")"); more; more = consume(p, ",")) {
    NamedArgument index = {.type = type_index(p->context)};
    if (!parse_new_name(p, &index.ref)) return false;
    VEC_PUSH(p->scratch, indices, index);
  }
  return expect(p, ")");
}

bool parse_loop_space(Parser *p, OpDraft *op, NamedArgumentList *indices) {
  return parse_loop_indices(p, indices) && parse_bounds(p, op, "=") && parse_bounds(p, op, "to") &&
         parse_bounds(p, op, "step");
}

static void print_loop_indices(Printer *p, const Op *op, int rank) {
  print(p, " (");
  for (int dim = 0; dim < rank; dim++) print(p, dim ? ", %v" : "%v", block_argument(op_body(op), dim));
  print(p, ")");
}

void print_loop_space(Printer *p, const Op *op) {
  print_loop_indices(p, op, op_segment(op, 0).count);
  print(p, " = (%V) to (%V) step (%V)", operands_in(op, 0), operands_in(op, 1), operands_in(op, 2));
}

static bool parse_parallel(Parser *p, OpDraft *op) {
  NamedArgumentList indices = {0};
  if (!parse_loop_space(p, op, &indices)) return false;
  RefList inits = {0};
  if (consume(p, "init") && !(parse(p, "( %V )", &inits) && parse_arrow_types(p, &op->results))) return false;
  if (!add_typed_operands(p, op, inits, op->results)) return false;
  return end_segment(p, op) && parse_region(p, op, indices) && ensure_terminator(p, op, OP_REDUCE) &&
         parse(p, "%D", op);
}

// Until MLIR 18 the body ended in `scf.yield`.
static bool finish_parallel(Parser *p, OpDraft *op) {
  (void)p;
  return rename_terminators(op, OP_YIELD, OP_REDUCE);
}

static void print_parallel(Printer *p, const Op *op) {
  print_loop_space(p, op);
  print_region(p, op->regions, HIDE_ARGUMENTS | HIDE_TERMINATOR);
  print(p, "%D", op, "");
}

// (%a, %b : T, U) {…}, {…}
static bool parse_reduce(Parser *p, OpDraft *op) {
  if (consume(p, "(") && !(parse_typed_operands(p, op) && expect(p, ")"))) return false;
  for (int i = 0; i < op->operands.count; i++)
    if ((i && !expect(p, ",")) || !parse_region(p, op, (NamedArgumentList){0})) return false;
  return parse(p, "%D", op);
}

static void print_reduce(Printer *p, const Op *op) { print(p, "%D", op, ""); }

// `scf.forall`, whose bounds mix integers and values

// `(4, %n)`
static bool parse_mixed_bounds(Parser *p, OpDraft *op, const char *name) {
  RefList refs = {0};
  return expect(p, "(") && parse_mixed_entries(p, op, name, ")", &refs) && add_index_operands(p, op, refs) &&
         end_segment(p, op);
}

// Gives every dimension the same bound or step, where the text leaves it out.
static bool add_uniform_bounds(Parser *p, OpDraft *op, const char *name, int rank, int64_t entry) {
  Int64List entries = {0};
  for (int dim = 0; dim < rank; dim++) VEC_PUSH(p->scratch, &entries, entry);
  return add_attr(p, op, name, attr_i64s(p->context, entries.items, rank)) && end_segment(p, op);
}

// `in (UPPER)`, or `= (LOWER) to (UPPER) step (STEPS)`.
static bool parse_forall_bounds(Parser *p, OpDraft *op, int rank) {
  if (consume(p, "in"))
    return add_uniform_bounds(p, op, "staticLowerBound", rank, 0) && parse_mixed_bounds(p, op, "staticUpperBound") &&
           add_uniform_bounds(p, op, "staticStep", rank, 1);
  return expect(p, "=") && parse_mixed_bounds(p, op, "staticLowerBound") && expect(p, "to") &&
         parse_mixed_bounds(p, op, "staticUpperBound") && expect(p, "step") && parse_mixed_bounds(p, op, "staticStep");
}

static bool parse_forall(Parser *p, OpDraft *op) {
  NamedArgumentList arguments = {0};
  if (!parse_loop_indices(p, &arguments) || !parse_forall_bounds(p, op, arguments.count) ||
      !parse_carried_values(p, op, "shared_outs", &arguments) || !end_segment(p, op) || !parse_region(p, op, arguments))
    return false;
  Region *region = VEC_LAST(op->regions);
  Builder b = builder_at_end(p->context, region->last ? region->last : block_append(p->context, region), op->loc);
  if (!b.before) block_append(p->context, build_op(&b, (OpState){.kind = OP_IN_PARALLEL, .region_count = 1})->regions);
  return parse(p, "%D", op);
}

static void print_mixed_bounds(Printer *p, const char *keyword, const Mixed *bounds, int rank) {
  print(p, " %s (", keyword);
  for (int dim = 0; dim < rank; dim++) {
    if (dim) print(p, ", ");
    if (bounds[dim].value)
      print(p, "%v", bounds[dim].value);
    else
      print(p, "%i", bounds[dim].constant);
  }
  print(p, ")");
}

#define FORALL_BOUNDS "staticLowerBound staticStep staticUpperBound"

static void print_forall(Printer *p, const Op *op) {
  LoopNest nest = op_loop_nest(op);
  print_loop_indices(p, op, nest.rank);
  print_mixed_bounds(p, "=", nest.lower, nest.rank);
  print_mixed_bounds(p, "to", nest.upper, nest.rank);
  print_mixed_bounds(p, "step", nest.step, nest.rank);
  if (op->result_count) {
    print(p, " shared_outs");
    print_assignments(p, op_body(op), nest.rank, operands_in(op, 3));
    print(p, " -> (%R)", op);
  }
  print_region(p, &op->regions[0], HIDE_ARGUMENTS);
  print(p, "%D", op, FORALL_BOUNDS);
}

static bool parse_in_parallel(Parser *p, OpDraft *op) {
  return parse_region(p, op, (NamedArgumentList){0}) && parse(p, "%D", op);
}

static bool finish_in_parallel(Parser *p, OpDraft *op) {
  if (op->regions.count && !op->regions.items[0]->first) block_append(p->context, op->regions.items[0]);
  return true;
}

static void print_in_parallel(Printer *p, const Op *op) {
  print_region(p, &op->regions[0], REGION_PLAIN);
  print(p, "%D", op, "");
}

const Syntax scf_syntax[] = {
    {OP_FOR, parse_for, print_for, .properties = NULL},
    {OP_IF, parse_if, print_if, .properties = NULL},
    {OP_WHILE, parse_while, print_while, .properties = NULL},
    {OP_CONDITION, parse_loop_condition, print_loop_condition, .properties = NULL},
    {OP_PARALLEL, parse_parallel, print_parallel, .finish = finish_parallel},
    {OP_REDUCE, parse_reduce, print_reduce, .properties = NULL},
    {OP_YIELD, parse_yield, .other_name = "scf.reduce.return"},
    {OP_FORALL, parse_forall, print_forall, .properties = FORALL_BOUNDS " mapping"},
    {OP_IN_PARALLEL, parse_in_parallel, print_in_parallel, .finish = finish_in_parallel},
    {0},
};
