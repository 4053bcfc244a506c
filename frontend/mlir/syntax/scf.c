// The custom forms of structured loops and branches.
#include "frontend/mlir/syntax/syntax.h"
#include "sair/dialects/dialects.h"

bool parse_condition(Parser *p, Draft *op) {
  Ref condition;
  return parse_ref(p, &condition) && add_operand(p, op, condition, type_integer(p->context, 1));
}

// Adds `values` as operands, and gives their types to the last of `arguments`.
static bool add_inits(Parser *p, Draft *op, RefList values, TypeList types, ArgumentList arguments) {
  if (!add_typed_operands(p, op, values, types)) return false;
  for (int i = 0; i < types.count; i++) arguments.items[arguments.count - types.count + i].type = types.items[i];
  return true;
}

bool parse_carried_values(Parser *p, Draft *op, const char *keyword, ArgumentList *arguments) {
  RefList inits = {0};
  return !consume(p, keyword) || (parse_assignments(p, arguments, &inits) && parse_arrow_types(p, &op->results) &&
                                  add_inits(p, op, inits, op->results, *arguments));
}

// %i = %lower to %upper step %step iter_args(%a = %x) -> (T) : INDEX_TYPE {…}
static bool parse_for(Parser *p, Draft *op) {
  Ref lower, upper, step;
  ArgumentList arguments = {0};
  Draft carried = {.name = op->name, .loc = op->loc}; // The bounds come first, but their type is written last.
  VEC_PUSH(p->scratch, &arguments, (Argument){.type = type_index(p->context)});
  if (!parse(p, "%n = %v to %v step %v", &arguments.items[0].ref, &lower, &upper, &step)) return false;
  if (!parse_carried_values(p, &carried, "iter_args", &arguments)) return false;
  if (consume(p, ":") && !parse_type(p, &arguments.items[0].type)) return false;
  if (!add_operands(p, op, (RefList){(Ref[]){lower, upper, step}, 3, 3}, arguments.items[0].type)) return false;
  VEC_EACH (init, carried.operands) VEC_PUSH(p->scratch, &op->operands, *init);
  op->results = carried.results;
  return parse_region(p, op, arguments) && ensure_terminator(p, op, OP_YIELD) && parse(p, "%D", op);
}

bool check_loop_steps(Context *context, const Op *module) {
  Scalar step;
  WALK_OPS (op, module)
    if (op->kind == OP_FOR && op->operand_count >= 3 && value_constant(for_step(op), &step) && step <= 0)
      return diag_error(context->diags, op->loc, "the step of a loop must be positive, but is %lld", (long long)step);
  return true;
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

bool parse_arm(Parser *p, Draft *op) {
  return parse_region(p, op, (ArgumentList){0}) && ensure_terminator(p, op, OP_YIELD);
}

static bool parse_if(Parser *p, Draft *op) {
  return parse_condition(p, op) && parse_arrow_types(p, &op->results) && parse_arm(p, op) &&
         (consume(p, "else") ? parse_arm(p, op) : add_region(p, op) != NULL) && parse(p, "%D", op);
}

static void print_if(Printer *p, const Op *op) {
  print(p, op->result_count ? " %v -> (%R)" : " %v", op_operand(op, 0), op);
  print_region(p, &op->regions[0], HIDE_TERMINATOR);
  if (if_else(op)) {
    print(p, " else");
    print_region(p, &op->regions[1], HIDE_TERMINATOR);
  }
  print(p, "%D", op, "");
}

// (%a = %x) : (T) -> U {…} do {…}
static bool parse_while(Parser *p, Draft *op) {
  ArgumentList arguments = {0};
  RefList inits = {0};
  TypeList types = {0};
  return (!sees(p, "(") || parse_assignments(p, &arguments, &inits)) && expect(p, ":") &&
         parse_function_type(p, &types, &op->results) && add_inits(p, op, inits, types, arguments) &&
         parse_region(p, op, arguments) && expect(p, "do") && parse_region(p, op, (ArgumentList){0}) &&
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

static bool parse_loop_condition(Parser *p, Draft *op) {
  return expect(p, "(") && parse_condition(p, op) && parse(p, ") %D", op) && parse_typed_operands(p, op);
}

static void print_loop_condition(Printer *p, const Op *op) {
  print(p, "(%v)%D", op_operand(op, 0), op, "");
  print_typed_operands(p, operands_from(op, 1));
}

static bool parse_bounds(Parser *p, Draft *op, const char *keyword) {
  RefList bounds = {0};
  return expect(p, keyword) && parse(p, "( %V )", &bounds) && add_index_operands(p, op, bounds) && end_segment(p, op);
}

bool parse_loop_indices(Parser *p, ArgumentList *indices) {
  if (!expect(p, "(")) return false;
  for (bool more = !sees(p, ")"); more; more = consume(p, ",")) {
    Argument index = {.type = type_index(p->context)};
    if (!parse_new_name(p, &index.ref)) return false;
    VEC_PUSH(p->scratch, indices, index);
  }
  return expect(p, ")");
}

bool parse_loop_space(Parser *p, Draft *op, ArgumentList *indices) {
  return parse_loop_indices(p, indices) && parse_bounds(p, op, "=") && parse_bounds(p, op, "to") &&
         parse_bounds(p, op, "step");
}

void print_loop_indices(Printer *p, const Op *op, int rank) {
  print(p, " (");
  for (int dim = 0; dim < rank; dim++) print(p, dim ? ", %v" : "%v", block_argument(op_body(op), dim));
  print(p, ")");
}

void print_loop_space(Printer *p, const Op *op) {
  print_loop_indices(p, op, op_segment(op, 0).count);
  print(p, " = (%V) to (%V) step (%V)", operands_in(op, 0), operands_in(op, 1), operands_in(op, 2));
}

static bool parse_parallel(Parser *p, Draft *op) {
  ArgumentList indices = {0};
  if (!parse_loop_space(p, op, &indices)) return false;
  RefList inits = {0};
  if (consume(p, "init") && !(parse(p, "( %V )", &inits) && parse_arrow_types(p, &op->results))) return false;
  if (!add_typed_operands(p, op, inits, op->results)) return false;
  return end_segment(p, op) && parse_region(p, op, indices) && ensure_terminator(p, op, OP_REDUCE) &&
         parse(p, "%D", op);
}

// Until MLIR 18 the body ended in `scf.yield`.
static bool finish_parallel(Parser *p, Draft *op) {
  (void)p;
  return rename_terminators(op, OP_YIELD, OP_REDUCE);
}

static void print_parallel(Printer *p, const Op *op) {
  print_loop_space(p, op);
  print_region(p, op->regions, HIDE_ARGUMENTS | HIDE_TERMINATOR);
  print(p, "%D", op, "");
}

// (%a, %b : T, U) {…}, {…}
static bool parse_reduce(Parser *p, Draft *op) {
  if (consume(p, "(") && !(parse_typed_operands(p, op) && expect(p, ")"))) return false;
  for (int i = 0; i < op->operands.count; i++)
    if ((i && !expect(p, ",")) || !parse_region(p, op, (ArgumentList){0})) return false;
  return parse(p, "%D", op);
}

static void print_reduce(Printer *p, const Op *op) { print(p, "%D", op, ""); }

const Syntax scf_syntax[] = {
    {OP_FOR, parse_for, print_for, .properties = NULL},
    {OP_IF, parse_if, print_if, .properties = NULL},
    {OP_WHILE, parse_while, print_while, .properties = NULL},
    {OP_CONDITION, parse_loop_condition, print_loop_condition, .properties = NULL},
    {OP_PARALLEL, parse_parallel, print_parallel, .finish = finish_parallel, .expand = expand_parallel_reductions},
    {OP_REDUCE, parse_reduce, print_reduce, .properties = NULL},
    {OP_YIELD, parse_yield, .other_name = "scf.reduce.return"},
    {0},
};
