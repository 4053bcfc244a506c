// Reorders straight code that would keep more vectors alive than there are registers. Fused statements come one after
// another, so a load that they share waits from the first to the last; interleaved, it is used up at once.
//   a₁ a₂ a₃ Σa·a  b₁ b₂ b₃ Σa·b      →      a₁ b₁ +a₁·a₁ +a₁·b₁  a₂ b₂ …
#include "lowering/vector/steps.h"
#include "sair/analysis/analysis.h"

enum { MAX_REORDERED_OPS = 768 }; // Each choice looks at all of them.

typedef struct {
  Op *op;
  int registers; // Of its result.
  int uses;      // That are not placed yet. One beyond the run never is.
  int waits;     // Operands that are not placed yet.
  bool is_placed;
} Item;

// Ops that may run in any order. The `id` of each is its place.
typedef struct {
  Item *items;
  int count;
} Run;

static bool is_plain_access(const Op *op) {
  return op->kind == OP_LOAD || op->kind == OP_VECTOR_LOAD || op->kind == OP_VECTOR_STORE;
}

// Whether `op` may run in any order with those from `first` up to it.
static bool joins_run(const Op *first, const Op *op) {
  if (!is_plain_access(op)) return op->result_count == 1 && op_has(op, PURE) && !op->region_count && !op_effects(op);
  for (const Op *earlier = first; earlier != op; earlier = earlier->next)
    if (is_plain_access(earlier) && (op_has(op, WRITES) || op_has(earlier, WRITES)) &&
        memrefs_may_overlap(access_memref(op), access_memref(earlier)))
      return false;
  return true;
}

// Null unless `op` is in the run.
static Item *item_of(const Run *run, const Op *op) {
  return op && op->id >= 0 && op->id < run->count && run->items[op->id].op == op ? &run->items[op->id] : NULL;
}

static void run_reset(const Run *run, const Machine *machine) {
  for (Item *item = run->items; item < run->items + run->count; item++) {
    *item = (Item){.op = item->op};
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

// By how many registers placing it would raise the pressure.
static int rise(const Run *run, const Item *item) {
  int registers = item->registers;
  for (int i = 0; i < item->op->operand_count; i++) {
    const Item *operand = item_of(run, op_operand(item->op, i)->op);
    int uses = operand ? uses_by(item->op, operand->op->results) : 0;
    if (operand && operand->uses == uses) registers -= operand->registers / uses;
  }
  return registers;
}

static int users_freed(const Run *run, const Item *item) {
  int count = 0;
  FOR_EACH_USE (use, item->op->results) {
    const Item *user = item_of(run, use->owner);
    count += user && user->waits == uses_by(use->owner, use->value);
  }
  return count;
}

// Returns the change in pressure.
static int place(const Run *run, Item *item) {
  int change = item->registers;
  item->is_placed = true;
  for (int i = 0; i < item->op->operand_count; i++) {
    Item *operand = item_of(run, op_operand(item->op, i)->op);
    if (operand && !--operand->uses) change -= operand->registers;
  }
  for (const Use *use = item->op->result_count ? item->op->results->first_use : NULL; use; use = use->next)
    if (item_of(run, use->owner)) item_of(run, use->owner)->waits--;
  return change;
}

// The first that takes no register; else the first that computes; else the load that lets most others go on.
static Item *choose_next(const Run *run) {
  Item *best = NULL;
  int most = -1;
  for (Item *item = run->items; item < run->items + run->count; item++) {
    if (item->is_placed || item->waits) continue;
    if (rise(run, item) <= 0) return item;
    int freed = is_plain_access(item->op) ? users_freed(run, item) : MAX_REORDERED_OPS;
    if (freed > most) best = item, most = freed;
  }
  return best;
}

// Returns the highest pressure. Without `order`, it is that of the ops as they stand.
static int place_all(const Run *run, const Machine *machine, Op **order) {
  run_reset(run, machine);
  int pressure = 0, highest = 0;
  for (int i = 0; i < run->count; i++) {
    Item *next = order ? choose_next(run) : &run->items[i];
    if (order) order[i] = next->op;
    pressure += place(run, next);
    highest = (int)max_int(highest, pressure);
  }
  return highest;
}

// Returns the op after the run that starts at `first`.
static Op *reorder_run(const LoopPass *pass, Op *first) {
  Run run = {0};
  Op *end = first;
  for (; joins_run(first, end) && run.count < MAX_REORDERED_OPS; end = end->next) end->id = run.count++;
  if (run.count <= pass->machine->vector_registers) return run.count ? end : end->next;
  run.items = ARENA_NEW(pass->scratch, Item, run.count);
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
