// The custom forms of branches and assertions.
#include "frontend/mlir/syntax/syntax.h"

bool parse_target(Parser *p, Draft *op) {
  return parse_successor(p, op) && (!consume(p, "(") || (parse_typed_operands(p, op) && expect(p, ")")));
}

static void print_target(Printer *p, const Block *block, Operands arguments) {
  print(p, arguments.count ? " %b(%V : %T)" : " %b", block, arguments, arguments);
}

static bool parse_branch(Parser *p, Draft *op) { return parse_target(p, op) && parse(p, "%D", op); }

static void print_branch(Printer *p, const Op *op) {
  print_target(p, op->successors[0], operands_from(op, 0));
  print(p, "%D", op, "");
}

static bool parse_conditional_branch(Parser *p, Draft *op) {
  return parse_condition(p, op) && end_segment(p, op) && expect(p, ",") && parse_target(p, op) && end_segment(p, op) &&
         expect(p, ",") && parse_target(p, op) && end_segment(p, op) && parse(p, "%D", op);
}

static void print_conditional_branch(Printer *p, const Op *op) {
  print(p, " %v,", op_operand(op, 0));
  print_target(p, op->successors[0], operands_in(op, 1));
  print(p, ",");
  print_target(p, op->successors[1], operands_in(op, 2));
  print(p, "%D", op, "");
}

static bool parse_assert(Parser *p, Draft *op) {
  const Attr *message;
  return parse_condition(p, op) && parse(p, ", %a %D", &message, op) && add_attr(p, op, "msg", message);
}

static void print_assert(Printer *p, const Op *op) {
  print(p, " %v, %a%D", op_operand(op, 0), op_attr(op, "msg"), op, "msg");
}

const Syntax cf_syntax[] = {
    {OP_BR, parse_branch, print_branch, .properties = NULL},
    {OP_COND_BR, parse_conditional_branch, print_conditional_branch, .properties = NULL},
    {OP_ASSERT, parse_assert, print_assert, .properties = "msg"},
    {0},
};
