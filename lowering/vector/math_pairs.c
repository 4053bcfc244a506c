// A formula is one long chain of latencies, and takes too many instructions for the processor to see past it. So two
// calls of one function on narrow vectors become one on a wide vector, whose registers go through the formula in step.
//   %a = erf(%x);  store %a;  %y = load …;  %b = erf(%y)      →      %y = load …;  %a, %b = erf(%x ++ %y);  store %a
#include "lowering/vector/access.h"
#include "lowering/vector/lanes.h"
#include "sair/support/costs.h"

enum { MAX_DISTANCE = 64 };

// The ops between the two calls that the second needs, in order. False if one cannot go before the first.
static bool find_feeders(Arena *arena, const Op *first, const Op *second, OpList *feeders) {
  Map needed = {.arena = arena};
  map_put(&needed, op_operand(second, 0)->op, second);
  for (Op *op = second->prev; op != first; op = op->prev) {
    bool is_needed = map_get(&needed, op);
    if (op->region_count || (is_needed && (op_own_effects(op) & ~(op_has(op, READS) ? READS | MAY_FAIL : 0))))
      return false;
    VEC_EACH (later, *feeders)
      if (!is_needed && op_has(*later, READS) && (op->kind == OP_ASSERT || op_has(op, WRITES)) &&
          (!is_plain_access(op) || !is_plain_access(*later) ||
           memrefs_may_alias(access_memref(op), access_memref(*later))))
        return false;
    if (!is_needed) continue;
    VEC_PUSH(arena, feeders, op);
    for (int i = 0; i < op->operand_count; i++)
      if (op_operand(op, i)->op) map_put(&needed, op_operand(op, i)->op, op);
  }
  return !map_get(&needed, first);
}

static Value *build_run(Builder *b, Value *left, Value *right, int64_t first, int64_t count) {
  int64_t *lanes = ARENA_NEW(b->context->arena, int64_t, count);
  for (int lane = 0; lane < count; lane++) lanes[lane] = first + lane;
  return build_shuffle(b, left, right, lanes, (int)count);
}

static void pair_calls(Context *context, Op *first, Op *second, OpList feeders) {
  while (feeders.count) op_move(VEC_POP(&feeders), first->block, first);
  Builder b = builder_before(context, first);
  int64_t lanes = lane_count(first->results);
  Value *both = build_run(&b, op_operand(first, 0), op_operand(second, 0), 0, 2 * lanes);
  both = build_simple(&b, first->kind, &both, 1, both->type)->results;
  op_replace(second, (Value *[]){build_run(&b, both, both, lanes, lanes)});
  op_replace(first, (Value *[]){build_run(&b, both, both, 0, lanes)});
}

static bool is_narrow_call(const Machine *machine, const Op *op) {
  const Type *type = op_has(op, APPROXIMATED) && op->operand_count == 1 ? op->results->type : NULL;
  int64_t bits = type && type->kind == TYPE_VECTOR && type->rank == 1 ? type->sizes[0] * type->element->bits : 0;
  return bits && type->element->bits >= 32 && op_operand(op, 0)->op && bits % machine->vector_bits == 0 &&
         2 * bits <= (int64_t)FORMULA_REGISTERS * machine->vector_bits;
}

// Returns whether it has made a pair.
static bool pair_some(const LoopPass *pass) {
  OpList calls = {0};
  WALK_OPS (op, pass->function)
    if (is_narrow_call(pass->machine, op)) VEC_PUSH(pass->scratch, &calls, op);
  bool has_paired = false;
  VEC_EACH (entry, calls) {
    Op *first = *entry, *second = first->next;
    for (int distance = 0; second && distance < MAX_DISTANCE && second->kind != first->kind; distance++)
      second = second->next;
    OpList feeders = {0};
    if (!second || second->kind != first->kind || second->results->type != first->results->type ||
        !op_operand(second, 0)->op || !find_feeders(pass->scratch, first, second, &feeders))
      continue;
    pair_calls(pass->context, first, second, feeders);
    has_paired = true;
  }
  return has_paired;
}

void pair_math_calls(const LoopPass *pass) {
  while (pair_some(pass)) continue;
}
