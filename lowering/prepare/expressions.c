#include "lowering/prepare/expressions.h"

#include "lowering/rewrite/rewrite.h"
#include "sair/analysis/analysis.h"

// Beside the dimensions: what a value depends on.
#define READS_ARRAY (UINT32_C(1) << MAX_RANK)
#define STAYS (UINT32_C(1) << (MAX_RANK + 1)) // An accumulator, a value of the program, or an op that may not move.
#define ALL_DIMS (READS_ARRAY - 1)
enum { MAX_OPERANDS = 8 };

static DimSet input_sources(const Op *reduction, int index) {
  Input input = op_input(reduction, index);
  if ((reduction->kind == OP_MAP_REDUCE && index < reduction->result_count) || !mapping_is_plain(input.mapping))
    return STAYS;
  if (outer_scalar(input.value)) return 0;
  return (DimSet)mapping_dims(input.mapping) | (value_is(input.value, OP_FROM_MEMREF) ? READS_ARRAY : STAYS);
}

static DimSet op_sources(const Map *sources, const Op *op) {
  DimSet all = op_has(op, TERMINATOR) ? STAYS : 0;
  FOR_EACH_PART (part, op) {
    if (op_own_effects(part) & (WRITES | ALLOCATES) || part->kind == OP_WHILE || part->kind == OP_PROGRAM) all |= STAYS;
    if (op_has(part, READS)) all |= READS_ARRAY;
    for (int i = 0; i < part->operand_count; i++) all |= (DimSet)map_get_int(sources, op_operand(part, i));
  }
  return all;
}

// Of the arguments, ops and results of the body.
static Map find_sources(Arena *arena, const Op *reduction) {
  Map sources = {.arena = arena};
  for (int dim = 0; dim < domain_rank(reduction); dim++)
    map_put_int(&sources, body_coordinate(reduction, dim), 1 << dim);
  for (int i = 0; i < input_count(reduction); i++)
    map_put_int(&sources, body_input(reduction, i), input_sources(reduction, i));
  FOR_EACH_OP (op, op_body(reduction)) {
    DimSet all = op_sources(&sources, op);
    map_put_int(&sources, op, all);
    for (int i = 0; i < op->result_count; i++) map_put_int(&sources, op_result(op, i), all);
  }
  return sources;
}

typedef bool Test(const Op *op, DimSet sources, DimSet apart);

static bool could_be_operand(const Op *reduction, DimSet sources, DimSet apart) {
  DimSet parallel = (UINT32_C(1) << domain_parallel_rank(reduction)) - 1, dims = sources & ALL_DIMS;
  return (sources & READS_ARRAY) && !(sources & STAYS) && (dims & parallel) && (parallel & ~dims) &&
         (dims & ~parallel) && !(apart && (dims & apart) == apart);
}

static bool is_broadcast(const Op *op, DimSet sources, DimSet apart) {
  DimSet parallel = (UINT32_C(1) << domain_parallel_rank(op)) - 1, dims = sources & ALL_DIMS;
  return dims && !(sources & STAYS) && (op->kind == OP_MAP ? dims != parallel : parallel && !(dims & parallel)) &&
         !apart;
}

static bool is_largest(const Op *reduction, const Map *sources, const Value *value, Test *test, DimSet apart) {
  FOR_EACH_USE (use, value)
    if (test(reduction, (DimSet)map_get_int(sources, ancestor_in(op_body(reduction), use->owner)), apart)) return false;
  return value->first_use && type_is_scalar(value->type) && value->type->kind != TYPE_INDEX && value->type->bits > 1;
}

static Expression expression_of(Arena *arena, const Op *reduction, const Map *sources, Value *root) {
  Expression expression = {root, (DimSet)map_get_int(sources, root) & ALL_DIMS, .is_used = {.arena = arena}};
  map_put(&expression.is_used, root->op, root);
  for (const Op *op = root->op; op; op = op->prev) {
    DimSet own = (DimSet)map_get_int(sources, op);
    if (op->kind == OP_ASSERT && !(own & STAYS) && !(own & ALL_DIMS & ~expression.dims))
      map_put(&expression.is_used, op, op);
    if (!map_get(&expression.is_used, op)) continue;
    expression.has_effects |= op_effects(op) != 0;
    FOR_EACH_PART (part, op)
      for (int i = 0; i < part->operand_count; i++) {
        const Value *operand = op_operand(part, i);
        if (value_block(operand) == op_body(reduction))
          map_put(&expression.is_used, operand->op ? (const void *)operand->op : operand, operand);
      }
  }
  FOR_EACH_OP (op, op_body(reduction))
    if (map_get(&expression.is_used, op)) VEC_PUSH(arena, &expression.ops, op);
  return expression;
}

static ExpressionList find_expressions(Arena *arena, const Op *reduction, Test *test, DimSet apart) {
  Map sources = find_sources(arena, reduction);
  ExpressionList operands = {0};
  FOR_EACH_OP (op, op_body(reduction)) {
    // What such an assertion guards cannot be told, so nothing after it may run before it.
    if (op->kind == OP_ASSERT && (map_get_int(&sources, op) & STAYS)) break;
    if (op->result_count == 1 && test(reduction, (DimSet)map_get_int(&sources, op), apart) &&
        is_largest(reduction, &sources, op->results, test, apart) && operands.count < MAX_OPERANDS)
      VEC_PUSH(arena, &operands, expression_of(arena, reduction, &sources, op->results));
  }
  return operands;
}

ExpressionList reduction_operands(Arena *arena, const Op *reduction, DimSet apart) {
  if (holds_dot(reduction)) return (ExpressionList){0}; // The instruction takes whole words.
  return find_expressions(arena, reduction, could_be_operand, apart);
}

ExpressionList broadcast_functions(Arena *arena, const Op *op) {
  ExpressionList all = find_expressions(arena, op, is_broadcast, 0), functions = {0};
  VEC_EACH (expression, all) {
    int work = 0;
    VEC_EACH (part, expression->ops) work += op_cost(*part).instructions + op_work(*part);
    if (!expression->has_effects && work >= costs.division.instructions) VEC_PUSH(arena, &functions, *expression);
  }
  return functions;
}

void build_expression_body(Context *context, Op *map, const Expression *expression, Map *copies) {
  Builder b = builder_at_end(context, op_body(map), map->loc);
  VEC_EACH (op, expression->ops) build_clone(&b, *op, copies);
  build_simple(&b, OP_SAIR_RETURN, (Value *[]){value_copy(copies, expression->root)}, 1, NULL);
}

void expression_replace(Context *context, Op *reduction, const Expression *expression, Value *replacement) {
  value_replace_uses(expression->root, replacement);
  for (int i = expression->ops.count - 1; i >= 0; i--)
    if (!op_is_used(expression->ops.items[i])) op_erase(expression->ops.items[i]);
  for (int i = input_count(reduction) - 1; i >= (reduction->kind == OP_MAP ? 0 : reduction->result_count); i--) {
    const Value *argument = body_input(reduction, i);
    if (!argument->first_use && map_get(&expression->is_used, argument)) map_erase_input(context, reduction, i);
  }
}
