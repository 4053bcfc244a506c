// The custom form of `scf.forall`, whose bounds mix integers and values.
#include "frontend/mlir/syntax/syntax.h"
#include "sair/dialects/dialects.h"

// `(4, %n)`
static bool parse_mixed_bounds(Parser *p, Draft *op, const char *name) {
  RefList refs = {0};
  return expect(p, "(") && parse_mixed_entries(p, op, name, ")", &refs) && add_index_operands(p, op, refs) &&
         end_segment(p, op);
}

static bool add_uniform_bounds(Parser *p, Draft *op, const char *name, int rank, int64_t entry) {
  Int64List entries = {0};
  for (int dim = 0; dim < rank; dim++) VEC_PUSH(p->scratch, &entries, entry);
  return add_attr(p, op, name, attr_i64s(p->context, entries.items, rank)) && end_segment(p, op);
}

// `in (UPPER)`, or `= (LOWER) to (UPPER) step (STEPS)`.
static bool parse_forall_bounds(Parser *p, Draft *op, int rank) {
  if (consume(p, "in"))
    return add_uniform_bounds(p, op, "staticLowerBound", rank, 0) && parse_mixed_bounds(p, op, "staticUpperBound") &&
           add_uniform_bounds(p, op, "staticStep", rank, 1);
  return expect(p, "=") && parse_mixed_bounds(p, op, "staticLowerBound") && expect(p, "to") &&
         parse_mixed_bounds(p, op, "staticUpperBound") && expect(p, "step") && parse_mixed_bounds(p, op, "staticStep");
}

static bool parse_forall(Parser *p, Draft *op) {
  ArgumentList arguments = {0};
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

static bool parse_in_parallel(Parser *p, Draft *op) {
  return parse_region(p, op, (ArgumentList){0}) && parse(p, "%D", op);
}

static bool finish_in_parallel(Parser *p, Draft *op) {
  if (op->regions.count && !op->regions.items[0]->first) block_append(p->context, op->regions.items[0]);
  return true;
}

static void print_in_parallel(Printer *p, const Op *op) {
  print_region(p, &op->regions[0], REGION_PLAIN);
  print(p, "%D", op, "");
}

const Syntax forall_syntax[] = {
    {OP_FORALL, parse_forall, print_forall, .properties = FORALL_BOUNDS " mapping"},
    {OP_IN_PARALLEL, parse_in_parallel, print_in_parallel, .finish = finish_in_parallel},
    {0},
};
