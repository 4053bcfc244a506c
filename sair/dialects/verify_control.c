// The rules of modules, functions, and structured and unstructured control flow. An op with regions checks what its
// terminators pass on, so a terminator in the wrong place is caught by the op around it.
#include "sair/dialects/standard.h"
#include "sair/dialects/verifier.h"

static bool verify_module_op(Verifier *v, const Op *op) {
  if (op_parent(op)) return op_error(v, op, "belongs at the top of the file, or in another module");
  if (!op_attr(op, "sym_name")) return true;
  return check_attr(v, op, "sym_name", ATTR_STRING) &&
         (*symbol_name(op) || op_error(v, op, "needs a name that is not empty"));
}

static bool check_operand_types(Verifier *v, const Op *op, const char *what, const Type *const *types, int count) {
  if (!check_count(v, op, what, op->operand_count, count)) return false;
  for (int i = 0; i < count; i++)
    if (!check_type(v, op, "an operand", op_operand(op, i)->type, types[i])) return false;
  return true;
}

// These operands of `op` become the arguments of `block`.
static bool check_passed(Verifier *v, const Op *op, Segment operands, const Block *block) {
  if (!check_count(v, op, "values for its block", operands.count, block->arguments.count)) return false;
  for (int i = 0; i < operands.count; i++)
    if (!check_type(v, op, "an operand", op_operand(op, operands.first + i)->type, block_argument(block, i)->type))
      return false;
  return true;
}

static bool check_signature_attrs(Verifier *v, const Op *op, const char *name, int count) {
  const Attr *dicts = op_attr(op, name);
  if (!dicts) return true;
  bool ok = dicts->kind == ATTR_ARRAY && dicts->count == count;
  for (int i = 0; ok && i < count; i++) ok = dicts->items[i]->kind == ATTR_DICT;
  return ok || op_error(v, op, "needs '%s' to be a list of %s", name, counted(v, count, "dictionaries"));
}

static bool check_function_body(Verifier *v, const Op *func) {
  const Type *type = func_type(func);
  if (!check_count(v, func, "named arguments", op_body(func)->arguments.count, type->input_count)) return false;
  for (int i = 0; i < type->input_count; i++)
    if (!check_type(v, func, "an argument", block_argument(op_body(func), i)->type, type->inputs[i])) return false;
  FOR_EACH_BLOCK (block, func->regions) {
    OpKind last = block->last ? block->last->kind : OP_FUNC;
    if (last != OP_RETURN && last != OP_BR && last != OP_COND_BR && last != OP_UNREGISTERED)
      return diag_error(v->context->diags, (block->last ? block->last : func)->loc,
                        "a block of '@%s' must end in 'func.return' or a branch", symbol_name(func));
  }
  return true;
}

static bool verify_func(Verifier *v, const Op *op) {
  if (!check_parent(v, op, OP_MODULE) || !check_attr(v, op, "function_type", ATTR_TYPE)) return false;
  const Type *type = func_type(op);
  if (type->kind != TYPE_FUNCTION) return op_error(v, op, "needs a function type, but has %s", spelled(v, type));
  return check_signature_attrs(v, op, "arg_attrs", type->input_count) &&
         check_signature_attrs(v, op, "res_attrs", type->result_count) &&
         (func_is_external(op) || check_function_body(v, op));
}

static bool verify_return(Verifier *v, const Op *op) {
  if (!check_parent(v, op, OP_FUNC)) return false;
  const Type *type = func_type(op_parent(op));
  return check_operand_types(v, op, "operands", type->results, type->result_count);
}

static bool verify_call(Verifier *v, const Op *op) {
  const Op *callee = find_symbol(v, op, "callee", OP_FUNC);
  if (!callee) return false;
  const Type *type = func_type(callee);
  bool ok = check_operand_types(v, op, "arguments", type->inputs, type->input_count) &&
            check_count(v, op, "results", op->result_count, type->result_count);
  for (int i = 0; ok && i < op->result_count; i++)
    ok = check_type(v, op, "a result", op->results[i].type, type->results[i]);
  return ok || diag_note(v->context->diags, callee->loc, "'@%s' is declared here", symbol_name(callee));
}

static bool check_condition(Verifier *v, const Op *op) {
  return check_type(v, op, "a condition", op_operand(op, 0)->type, type_integer(v->context, 1));
}

static bool verify_for(Verifier *v, const Op *op) {
  const Type *type = for_lower(op)->type;
  if (!type_is_integer(type)) return op_error(v, op, "needs integer bounds, but has %s", spelled(v, type));
  if (op_attr(op, "unsignedCmp")) return op_error(v, op, "supports only signed bounds");
  return check_type(v, op, "an upper bound", for_upper(op)->type, type) &&
         check_type(v, op, "a step", for_step(op)->type, type) && check_result_types(v, op, segment_from(op, 3), op) &&
         check_yielding_body(v, op, 0) && check_arguments(v, op, op_body(op), 0, segment_from(op, 2)) &&
         check_optional_int_attr(v, op, MARK_UNROLL, 1, MAX_UNROLL) &&
         check_optional_int_attr(v, op, MARK_VECTORIZE, 1, MAX_VECTORIZE);
}

static bool verify_if(Verifier *v, const Op *op) {
  if (op->result_count && !if_else(op)) return op_error(v, op, "has results, so it needs an 'else'");
  return check_condition(v, op) && check_arm(v, op, 0) && (!if_else(op) || check_arm(v, op, 1));
}

static bool verify_while(Verifier *v, const Op *op) {
  if (!check_body(v, op, 0, OP_CONDITION) || !check_body(v, op, 1, OP_YIELD)) return false;
  const Block *before = op->regions[0].first, *after = op->regions[1].first;
  return check_passed(v, op, segment_from(op, 0), before) &&
         check_result_types(v, before->last, segment_from(before->last, 1), op) &&
         check_passed(v, before->last, segment_from(before->last, 1), after) &&
         check_passed(v, after->last, segment_from(after->last, 0), before);
}

bool check_parallel_loop(Verifier *v, const Op *op) {
  int rank = op_segment(op, 0).count;
  if (rank < 1 || rank > MAX_LOOPS) return op_error(v, op, "needs between 1 and %d dimensions", MAX_LOOPS);
  return check_count(v, op, "upper bounds", op_segment(op, 1).count, rank) &&
         check_count(v, op, "steps", op_segment(op, 2).count, rank) &&
         check_result_types(v, op, op_segment(op, 3), op) && check_indices(v, op, (Segment){0, 3 * rank}) &&
         check_body(v, op, 0, OP_REDUCE) && check_arguments(v, op, op_body(op), rank, (Segment){0});
}

static bool verify_branch(Verifier *v, const Op *op) {
  return check_passed(v, op, segment_from(op, 0), op->successors[0]);
}

static bool verify_conditional_branch(Verifier *v, const Op *op) {
  return check_single(v, op, 0) && check_condition(v, op) &&
         check_passed(v, op, op_segment(op, 1), op->successors[0]) &&
         check_passed(v, op, op_segment(op, 2), op->successors[1]);
}

static bool verify_assert(Verifier *v, const Op *op) {
  return check_condition(v, op) && check_attr(v, op, "msg", ATTR_STRING);
}

const OpRule control_rules[] = {
    {OP_MODULE, verify_module_op, .regions = 1},
    {OP_FUNC, verify_func, .regions = 1},
    {OP_RETURN, verify_return, .operands = AT_LEAST(0)},
    {OP_CALL, verify_call, .operands = AT_LEAST(0), .results = AT_LEAST(0)},
    {OP_FOR, verify_for, .operands = AT_LEAST(3), .results = AT_LEAST(0), .regions = 1},
    {OP_IF, verify_if, .operands = 1, .results = AT_LEAST(0), .regions = 2},
    {OP_WHILE, verify_while, .operands = AT_LEAST(0), .results = AT_LEAST(0), .regions = 2},
    {OP_PARALLEL, check_parallel_loop, .operands = AT_LEAST(0), .regions = 1, .segments = 4},
    {OP_YIELD, NULL, .operands = AT_LEAST(0)},
    {OP_CONDITION, check_condition, .operands = AT_LEAST(1)},
    {OP_REDUCE, NULL, .operands = 0},
    {OP_BR, verify_branch, .operands = AT_LEAST(0), .successors = 1},
    {OP_COND_BR, verify_conditional_branch, .operands = AT_LEAST(1), .successors = 2, .segments = 3},
    {OP_ASSERT, verify_assert, .operands = 1},
    {0},
};
