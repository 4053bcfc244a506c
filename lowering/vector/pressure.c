// List scheduling for register pressure: reorders straight-line code that would keep more vectors alive than there are
// registers. Fused statements come one after another, so a load that they share stays alive from the first to the last.
// Once they are interleaved, it is used up at once.
//   a₁ a₂ a₃ Σa·a  b₁ b₂ b₃ Σa·b      →      a₁ b₁ +a₁·a₁ +a₁·b₁  a₂ b₂ …
#include "lowering/vector/steps.h"

enum { MAX_REORDERED_OPS = 768 }; // Each choice looks at all of them.

typedef struct {
  Op *op;
  int registers; // Of its result.
  int uses;      // The uses that are not placed yet. A use beyond the run never is.
  int waits;     // Operands that are not placed yet.
  bool is_placed;
} ScheduledOp;

// Ops that may run in any order. The `id` of each is its place.
typedef struct {
  ScheduledOp *items;
  int count;
} ReorderableRun;

static bool is_load_or_vector_store(const Op *op) {
  return op->kind == OP_LOAD || op->kind == OP_VECTOR_LOAD || op->kind == OP_VECTOR_STORE;
}

// Whether `op` may run in any order with those from `first` up to it.
static bool joins_run(const Op *first, const Op *op) {
  if (!is_load_or_vector_store(op))
    return op->result_count == 1 && op_has(op, PURE) && !op->region_count && !op_effects(op);
  for (const Op *earlier = first; earlier != op; earlier = earlier->next)
    if (is_load_or_vector_store(earlier) && (op_has(op, WRITES) || op_has(earlier, WRITES)) &&
        memrefs_may_overlap(access_memref(op), access_memref(earlier)))
      return false;
  return true;
}

// Null unless `op` is in the run.
static ScheduledOp *item_of(const ReorderableRun *run, const Op *op) {
  return op && op->id >= 0 && op->id < run->count && run->items[op->id].op == op ? &run->items[op->id] : NULL;
}

static void run_reset(const ReorderableRun *run, const Machine *machine) {
  for (ScheduledOp *item = run->items; item < run->items + run->count; item++) {
    *item = (ScheduledOp){.op = item->op};
    for (int i = 0; i < item->op->operand_count; i++) item->waits += item_of(run, op_operand(item->op, i)->op) != NULL;
    if (!item->op->result_count) continue;
    const Type *type = item->op->results->type;
    if (type->kind == TYPE_VECTOR)
      item->registers = (int)ceil_div(type_element_count(type) * type->element->bits, machine->vector_bits);
    FOR_EACH_USE (use, item->op->results) item->uses++;
  }
}

static int uses_by(const Op *user, const Value *value) {
  int count = 0;
  for (int i = 0; i < user->operand_count; i++) count += op_operand(user, i) == value;
  return count;
}

// By how many registers placing `item` would raise the pressure.
static int rise(const ReorderableRun *run, const ScheduledOp *item) {
  int registers = item->registers;
  for (int i = 0; i < item->op->operand_count; i++) {
    const ScheduledOp *operand = item_of(run, op_operand(item->op, i)->op);
    int uses = operand ? uses_by(item->op, operand->op->results) : 0;
    if (operand && operand->uses == uses) registers -= operand->registers / uses;
  }
  return registers;
}

static int users_freed(const ReorderableRun *run, const ScheduledOp *item) {
  int count = 0;
  FOR_EACH_USE (use, item->op->results) {
    const ScheduledOp *user = item_of(run, use->owner);
    count += user && user->waits == uses_by(use->owner, use->value);
  }
  return count;
}

// Places `item`, and returns the change in pressure.
static int place(const ReorderableRun *run, ScheduledOp *item) {
  int change = item->registers;
  item->is_placed = true;
  for (int i = 0; i < item->op->operand_count; i++) {
    ScheduledOp *operand = item_of(run, op_operand(item->op, i)->op);
    if (operand && !--operand->uses) change -= operand->registers;
  }
  for (const Use *use = item->op->result_count ? item->op->results->first_use : NULL; use; use = use->next)
    if (item_of(run, use->owner)) item_of(run, use->owner)->waits--;
  return change;
}

// The first ready op that takes no register; else the first that computes; else the load that makes most others ready.
static ScheduledOp *choose_next(const ReorderableRun *run) {
  ScheduledOp *best = NULL;
  int most = -1;
  for (ScheduledOp *item = run->items; item < run->items + run->count; item++) {
    if (item->is_placed || item->waits) continue;
    if (rise(run, item) <= 0) return item;
    int freed = is_load_or_vector_store(item->op) ? users_freed(run, item) : MAX_REORDERED_OPS;
    if (freed > most) best = item, most = freed;
  }
  return best;
}

// Schedules the run into `order`, and returns the highest pressure. If `order` is null, it measures the ops as they
// stand.
static int place_all(const ReorderableRun *run, const Machine *machine, Op **order) {
  run_reset(run, machine);
  int pressure = 0, highest = 0;
  for (int i = 0; i < run->count; i++) {
    ScheduledOp *next = order ? choose_next(run) : &run->items[i];
    if (order) order[i] = next->op;
    pressure += place(run, next);
    highest = (int)max_int(highest, pressure);
  }
  return highest;
}

// Returns the op after the run that starts at `first`.
static Op *reorder_run(const LoopPass *pass, Op *first) {
  ReorderableRun run = {0};
  Op *end = first;
  for (; joins_run(first, end) && run.count < MAX_REORDERED_OPS; end = end->next) end->id = run.count++;
  if (run.count <= pass->machine->vector_registers) return run.count ? end : end->next;
  run.items = ARENA_NEW(pass->scratch, ScheduledOp, run.count);
  for (Op *op = first; op != end; op = op->next) run.items[op->id].op = op;
  int before = place_all(&run, pass->machine, NULL);
  Op **order = ARENA_NEW(pass->scratch, Op *, run.count);
  if (before > pass->machine->vector_registers && place_all(&run, pass->machine, order) < before * 3 / 4)
    for (int i = 0; i < run.count; i++) op_move(order[i], end->block, end);
  return end;
}

void lower_register_pressure(const LoopPass *pass) {
  OpList loops = op_collect(pass->scratch, pass->function, OP_FOR);
  VEC_EACH (loop, loops)
    for (Op *op = (*loop)->result_count ? NULL : op_body(*loop)->first; op;) op = reorder_run(pass, op);
}
