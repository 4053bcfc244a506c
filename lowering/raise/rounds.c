#include "lowering/raise/rounds.h"

#include "lowering/rewrite/rewrite.h"
#include "lowering/sizes/sizes.h"

bool is_control(const Rounds *rounds, const Value *value) {
  if (!varies_by_round(rounds, value) || value->block == rounds_body(rounds)) return true;
  for (const Op *op = rounds_body(rounds)->first; op != rounds->work; op = op->next)
    if (op == value->op) return true;
  return false;
}

static bool moves_in_round(const Rounds *rounds, Value *value) {
  Linear sum = linear_of(value);
  FOR_EACH_TERM (term, &sum)
    if (!is_control(rounds, term->value)) return true;
  return false;
}

Value *run_time_stride(const Rounds *rounds, Value *subscript) {
  Linear sum = linear_of(subscript);
  FOR_EACH_TERM (term, &sum) {
    for (int side = 0; side < 2 && value_is(term->value, OP_MULI); side++) {
      Value *factor = op_operand(term->value->op, side);
      if (is_control(rounds, factor) && moves_in_round(rounds, op_operand(term->value->op, !side))) return factor;
    }
  }
  return NULL;
}

bool has_many_rounds(const Rewriter *r, const Rounds *rounds) {
  enum { MANY = 12 };
  if (rounds->loop->kind != OP_FOR) return false;
  Typical trips = typical_trip_count(r->options->typical_sizes, rounds->loop);
  return !trips.is_known || trips.value >= MANY;
}

// Moves the control to the top of the body.
static Rounds gather_control(Op *loop) {
  Rounds rounds = {.loop = loop};
  rounds.work = rounds_body(&rounds)->first;
  FOR_EACH_OP (op, rounds_body(&rounds)) {
    bool joins = op_has(op, ELEMENTWISE) || op->kind == OP_CONSTANT;
    for (int i = 0; joins && i < op->operand_count; i++) joins = is_control(&rounds, op_operand(op, i));
    if (joins && op == rounds.work)
      rounds.work = op->next;
    else if (joins)
      op_move(op, op->block, rounds.work);
  }
  return rounds;
}

// Its statements are loops of their own, and only their accesses can reach memory.
static bool has_rounds(const Op *loop) {
  enum { MAX_ROUND_OPS = 256 };
  if ((loop->kind != OP_FOR && loop->kind != OP_WHILE) || !nest_is_plain(loop)) return false;
  int count = 0;
  FOR_EACH_CHILD_BLOCK (block, loop)
    FOR_EACH_OP (op, block)
      if (++count > MAX_ROUND_OPS ||
          (op_writes(op) && (block->last->kind != OP_YIELD || (op->kind != OP_FOR && op->kind != OP_DEALLOC))))
        return false;
  return op_writes(loop);
}

static bool is_irregular(const Op *op) {
  return op->kind == OP_REMSI || op->kind == OP_REMUI ||
         (op->kind == OP_MULI && linear_of(op->results).terms->value == op->results);
}

static bool stores_to_volume(const Op *op) { return op->kind == OP_STORE && access_memref(op)->type->rank > 2; }
static bool may_gain(const Op *op) { return is_irregular(op) || stores_to_volume(op); }

bool reshape_rounds(Rewriter *r, Op *function) {
  OpList loops = {0};
  for (Op *op = walk_next(function, function); op;
       op = op_is_open(op) ? walk_next(function, op) : walk_skip(function, op))
    if (op_is_open(op) && has_rounds(op) && ops_where(r->arena, op, may_gain).count) VEC_PUSH(r->arena, &loops, op);
  bool has_any = loops.count;
  while (loops.count) {
    Op *loop = VEC_POP(&loops);
    if (!loop->block || !has_rounds(loop)) continue; // One inside it has been reshaped.
    Rounds rounds = gather_control(loop);
    if (ops_where(r->arena, loop, is_irregular).count) hoist_batch(r, &rounds);
    // A loop around the rounds is no longer plain once they have buffers, so this is the last chance to judge it.
    Op *batch = op_enclosing(loop, OP_PARALLEL) ? NULL : op_enclosing(loop, OP_FOR);
    if (batch && loop_is_plain(batch) && loop_may_take_threads(r->arena, batch)) rounds.batch = batch;
    alternate_buffers(r, &rounds);
    if (rounds.batch && rounds.loop != loop) share_among_threads(r->context, batch, false);
    specialize_short_rows(r, &rounds);
  }
  return has_any;
}
