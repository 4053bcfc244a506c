// Ops that MLIR's passes leave behind, and that are short for a few of ours, or for none. As in the rest of this
// folder, each is read as an unregistered op, checked as far as replacing it needs, and replaced. No later stage knows
// of it.
//   %b = bufferization.clone %a      %b = memref.alloc(…)   memref.copy %a, %b
#include "frontend/syntax/syntax.h"
#include "sair/dialects/builder.h"
#include "sair/support/limits.h"

static bool parse_execute_region(Parser *p, Draft *op) {
  return parse_arrow_types(p, &op->results) && parse_region(p, op, (ArgumentList){0}) && parse(p, "%D", op);
}

static bool expand_execute_region(Verifier *v, Op *op) {
  if (!check_rule(v, op, &(OpRule){.results = AT_LEAST(0), .regions = 1}) || !check_arm(v, op, 0)) return false;
  Builder b = builder_before(v->context, op);
  op_replace(op, op_operand_values(v->scratch, inline_block(&b, op_body(op), NULL), 0));
  return true;
}

static bool parse_clone(Parser *p, Draft *op) {
  Ref source;
  return parse_ref(p, &source) && parse_view_types(p, op, source, "to");
}

static bool expand_clone(Verifier *v, Op *op) {
  if (!check_rule(v, op, &(OpRule){.operands = 1, .results = 1})) return false;
  Value *source = op_operand(op, 0), *sizes[MAX_RANK];
  const Type *type = source->type, *result = op_result(op, 0)->type;
  if (!check_ranked(v, op, type, TYPE_MEMREF)) return false;
  Builder b = builder_before(v->context, op);
  for (int dim = 0, count = 0; dim < type->rank; dim++)
    if (type->sizes[dim] == DYNAMIC)
      sizes[count++] =
          build_simple(&b, OP_DIM, (Value *[]){source, build_index(&b, dim)}, 2, type_index(v->context))->results;
  Value *copy = build_alloc(&b, OP_ALLOC, type_memref(v->context, type->element, type->sizes, (int)type->rank), sizes);
  build_simple(&b, OP_MEMREF_COPY, (Value *[]){source, copy}, 2, NULL);
  if (copy->type != result) copy = build_simple(&b, OP_MEMREF_CAST, &copy, 1, result)->results;
  op_replace(op, &copy);
  return true;
}

// %m, 64 : T
static bool parse_assume_alignment(Parser *p, Draft *op) {
  Ref memref;
  int64_t alignment;
  const Type *type;
  return parse(p, "%v , %i %D : %t", &memref, &alignment, op, &type) && add_operand(p, op, memref, type);
}

static bool expand_assume_alignment(Verifier *v, Op *op) {
  if (!check_rule(v, op, &(OpRule){.operands = 1})) return false;
  op_erase(op);
  return true;
}

static bool parse_wide_product(Parser *p, Draft *op) {
  RefList factors = {0};
  const Type *type;
  return parse(p, "%V %D : %t", &factors, op, &type) && add_operands(p, op, factors, type) && add_result(p, op, type) &&
         add_result(p, op, type);
}

// The results are the low and the high half of the product of the factors, which `extension` widens.
static bool expand_wide_product(Verifier *v, Op *op, OpKind extension) {
  if (!check_rule(v, op, &(OpRule){.operands = 2, .results = 2}) || !check_result_types(v, op, segment_from(op, 0), op))
    return false;
  const Type *type = op_operand(op, 0)->type, *lane = type->kind == TYPE_VECTOR ? type->element : type;
  if (lane->kind != TYPE_INTEGER || lane->bits > 32)
    return op_error(v, op, "supports integers of up to 32 bits, but has %s", spelled(v, type));
  if (!check_type(v, op, "an operand", op_operand(op, 1)->type, type)) return false;
  Builder b = builder_before(v->context, op);
  const Type *wide = type_with_element(v->context, type, type_integer(v->context, 64));
  Value *left = build_cast(&b, extension, op_operand(op, 0), wide);
  Value *product = build_binary(&b, OP_MULI, left, build_cast(&b, extension, op_operand(op, 1), wide));
  Value *low = build_cast(&b, OP_TRUNCI, product, type);
  Value *high = build_cast(&b, OP_TRUNCI, build_binary_int(&b, OP_SHRUI, product, lane->bits), type);
  op_replace(op, (Value *[]){low, high});
  return true;
}

static bool expand_signed_product(Verifier *v, Op *op) { return expand_wide_product(v, op, OP_EXTSI); }
static bool expand_unsigned_product(Verifier *v, Op *op) { return expand_wide_product(v, op, OP_EXTUI); }

const Syntax compound_syntax[] = {
    {.other_name = "scf.execute_region", .parse = parse_execute_region, .expand = expand_execute_region},
    {.other_name = "bufferization.clone", .parse = parse_clone, .expand = expand_clone},
    {.other_name = "memref.assume_alignment", .parse = parse_assume_alignment, .expand = expand_assume_alignment},
    {.other_name = "arith.mulsi_extended", .parse = parse_wide_product, .expand = expand_signed_product},
    {.other_name = "arith.mului_extended", .parse = parse_wide_product, .expand = expand_unsigned_product},
    {0},
};
