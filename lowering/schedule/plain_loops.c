// Gives lanes and threads to loops that the defaults or the user chose, where the verifier's rules allow that. The
// innermost loop of a nest without marks is vectorised. Threads share the outermost loop, unless the user decided the
// nest's loops.
//   for i { for j { … } }      →      for i {parallel} { for j {vectorize = 8} { … } }
#include "lowering/schedule/tiling.h"

// What is true of the ops inside a loop.
typedef struct {
  bool is_open;    // No op has a mark, or loops that the scheduler chose.
  bool is_written; // The user decided the loops of some op.
  bool is_simple;  // All ops compute on scalars, and none allocates, calls or holds a program.
  int widest_bytes;
} LoopContents;

static bool has_marks(const PlanNode *node) {
  for (int i = 0; i < node->loop_count; i++)
    if (loop_is_marked(node->loops[i])) return true;
  return false;
}

static bool is_simple(const Op *op) {
  for (int i = 0; i < op->result_count; i++)
    if (!type_is_scalar(op->results[i].type->element)) return false;
  if (op_holds(op, OP_CALL) || op_holds(op, OP_PROGRAM)) return false;
  return op->kind != OP_SAIR_FREE && !(op_effects(op) & ALLOCATES);
}

static LoopContents loop_contents(const Scheduler *scheduler, const Plan *plan, const PlanLoop *loop,
                                  const Map *written) {
  LoopContents contents = {.is_open = true, .is_simple = true, .widest_bytes = 1};
  for (int at = loop->first->sequence; at <= loop->last->sequence; at++) {
    const PlanNode *node = plan->sequence.items[at];
    const NestMember *member = map_get(&scheduler->members, node->op);
    contents.is_open &= !has_marks(node) && (!member || member->nest->is_irregular);
    contents.is_written |= map_get(written, node->op) != NULL;
    contents.is_simple &= is_simple(node->op);
    contents.widest_bytes = (int)max_int(contents.widest_bytes, op_widest_bytes(node->op));
  }
  return contents;
}

static void write_marks(Scheduler *scheduler, const Plan *plan, const PlanLoop *loop, LoopDecision marks,
                        const char *reason) {
  for (int at = loop->first->sequence; at <= loop->last->sequence; at++) {
    Op *op = plan->sequence.items[at]->op;
    Decisions decisions = op_decisions(scheduler->arena, op, 0);
    decisions.loops[loop->depth].vectorize = marks.vectorize;
    decisions.loops[loop->depth].parallel = marks.parallel;
    op_set_decisions(scheduler->context, op, &decisions);
  }
  name_add_reason(scheduler, loop->name, reason);
}

static bool is_innermost(const PlanLoop *loop) {
  VEC_EACH (statement, loop->body)
    if (statement->loop) return false;
  return true;
}

void mark_plain_loops(Scheduler *scheduler, const Plan *plan, const Map *written) {
  VEC_EACH (entry, plan->loops) {
    const PlanLoop *loop = *entry;
    bool wants_lanes = is_innermost(loop),
         wants_threads = !wants_lanes && loop->depth == 0 && scheduler->machine->threads != 1;
    if (!wants_lanes && !wants_threads) continue;
    LoopContents contents = loop_contents(scheduler, plan, loop, written);
    if (!contents.is_open || !contents.is_simple || (wants_threads && contents.is_written)) continue;
    int64_t lanes = scheduler->machine->vector_bits / 8 / contents.widest_bytes;
    if (!loop_may_be_marked(plan, loop))
      name_add_reason(scheduler, loop->name, "stays serial, since one iteration may depend on another");
    else if (wants_threads)
      write_marks(scheduler, plan, loop, (LoopDecision){.parallel = true},
                  "is outermost, and its iterations are independent");
    else if (!loop->unroll && (loop->span.max_count == DYNAMIC || loop->span.max_count >= lanes / 2))
      write_marks(scheduler, plan, loop, (LoopDecision){.vectorize = lanes},
                  "is innermost, and its iterations are independent");
  }
}
