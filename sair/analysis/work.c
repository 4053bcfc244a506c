// Estimates what a body costs, by adding up the table's costs of its ops, and by following its longest dependency
// chain.
//   exp(a * b + c)      has the instructions and the latency of one addition and one function; the product is fused
#include "sair/analysis/work.h"

#include <math.h>

enum { TYPICAL_TRIPS = 8, MOST_WORK = 1 << 20 };

// LLVM multiplies by the reciprocal, since that is exact.
static bool divides_by_power_of_two(const Op *op) {
  Scalar bits;
  return op->kind == OP_DIVF && value_constant(op_rhs(op), &bits) &&
         fabs(frexp(scalar_to_double(type_element(op->results->type), bits), &(int){0})) == 0.5;
}

OpCost op_cost(const Op *op) {
  if (op->kind == OP_CALL) return costs.library_call;
  if (!op_has(op, ELEMENTWISE) || op->results[0].type->kind == TYPE_INDEX) return (OpCost){0};
  if (op_has(op, MAY_FAIL)) return value_is(op_rhs(op), OP_CONSTANT) ? costs.constant_division : costs.division;
  if (divides_by_power_of_two(op)) return costs.arithmetic;
  if (op->kind == OP_DIVF || op->kind == OP_SQRT || op->kind == OP_RSQRT) return costs.division;
  if (op_has(op, APPROXIMATED)) return costs.function;
  if (op->kind == OP_MAXIMUMF || op->kind == OP_MINIMUMF) return costs.extremum;
  return op_infos[op->kind].types == TYPES_FLOAT ? costs.arithmetic : costs.integer;
}

// A product that only feeds an addition is fused with it, or runs on other units.
static bool is_free_product(const Op *op) {
  const Use *use = op->kind == OP_MULF ? op->results->first_use : NULL;
  return use && !use->next && (use->owner->kind == OP_ADDF || use->owner->kind == OP_SUBF);
}

int op_work(const Op *op) {
  int64_t work = 0;
  FOR_EACH_CHILD_BLOCK (block, op)
    FOR_EACH_OP (inner, block) work += (is_free_product(inner) ? 0 : op_cost(inner).instructions) + op_work(inner);
  if (op->kind == OP_FOR || op->kind == OP_WHILE) work *= TYPICAL_TRIPS;
  return (int)min_int(work, MOST_WORK);
}

int op_latency(Arena *arena, const Op *op) {
  Map ready = {.arena = arena}; // The cycle at which each value is ready.
  int64_t longest = 0;
  WALK_OPS (inner, op) {
    int64_t start = 0;
    for (int i = 0; i < inner->operand_count; i++) start = max_int(start, map_get_int(&ready, op_operand(inner, i)));
    int64_t end = start + (is_free_product(inner) ? 0 : op_cost(inner).latency);
    const Op *maker = op_has(inner, TERMINATOR) && op_parent(inner) != op ? op_parent(inner) : inner;
    for (int i = 0; i < maker->result_count; i++)
      map_put_int(&ready, op_result(maker, i), max_int(end, map_get_int(&ready, op_result(maker, i))));
    longest = max_int(longest, end);
  }
  return (int)min_int(longest, MOST_WORK);
}

void add_while_loops(Arena *arena, const Op *op, WhileLoops *loops) {
  for (const Op *inner = walk_next(op, op); inner;
       inner = (inner->kind == OP_WHILE ? walk_skip : walk_next)(op, inner)) {
    if (inner->kind != OP_WHILE) continue;
    loops->latency = (int)min_int(loops->latency + TYPICAL_TRIPS * op_latency(arena, inner), MOST_WORK);
    loops->repeated_work =
        (int)min_int(loops->repeated_work + op_work(inner) - op_work(inner) / TYPICAL_TRIPS, MOST_WORK);
    loops->carried = (int)max_int(loops->carried, inner->operand_count);
  }
}

static bool takes_a_register(const Op *op, const Value *value) {
  bool is_scalar_input = value->block == op_body(op) && !op_operand(op, value->index)->type->shape->rank;
  return type_is_scalar(value->type) && value->type->kind != TYPE_INDEX && value->type->bits > 1 &&
         !value_is(value, OP_CONSTANT) && !is_scalar_input;
}

// Going backwards, a value lives from its last use to its definition.
int op_peak_values(Arena *arena, const Op *op) {
  if (!op->region_count) return 0;
  Map is_live = {.arena = arena};
  int live = 0, peak = 0;
  FOR_EACH_OP_REVERSED (inner, op_body(op)) {
    for (int i = 0; i < inner->result_count; i++) live -= map_get(&is_live, op_result(inner, i)) != NULL;
    for (int i = 0; i < inner->operand_count; i++) {
      const Value *value = op_operand(inner, i);
      if (map_get(&is_live, value) || !takes_a_register(op, value)) continue;
      map_put(&is_live, value, value);
      live++;
    }
    peak = (int)max_int(peak, live);
  }
  return peak;
}

int op_widest_bytes(const Op *op) {
  int64_t bytes = 1;
  for (int i = 0; i < op->result_count; i++) bytes = max_int(bytes, type_bytes(op->results[i].type->element));
  WALK_OPS (inner, op) {
    const Type *type = inner->result_count ? inner->results[0].type : NULL;
    if (!type || type->kind == TYPE_INDEX || !type_is_scalar(type)) continue;
    // Short floats compute as `f32`.
    bytes = max_int(bytes, max_int(type_bytes(type), type_is_float(type) ? sizeof(float) : 1));
  }
  return (int)bytes;
}
