// Follows the contents of memory down a block. A load of what is known goes, and so does a store that is overwritten
// before anything may read it.
//   store %a, C[%i];  %b = load C[%i];  store %b + 1, C[%i]   →   store %a + 1, C[%i]
#include "lowering/vector/access.h"

// Remembering only so much keeps the time linear.
enum { MAX_FACTS = 96 };

typedef struct {
  MemoryAccess place;
  Value *value;
  bool is_unread; // It comes from a store in this block, which nothing has read since.
} Fact;

typedef struct {
  int count;
  Fact items[MAX_FACTS];
} Facts;

static void learn(Facts *facts, Fact fact) {
  if (facts->count == MAX_FACTS) {
    for (int i = 1; i < MAX_FACTS; i++) facts->items[i - 1] = facts->items[i];
    facts->count--;
  }
  facts->items[facts->count++] = fact;
}

// Whether every active lane of `inner` is one of `outer`.
static bool covers(const MemoryAccess *outer, const MemoryAccess *inner) {
  return (!outer->mask || outer->mask == inner->mask) && accesses_coincide(outer, inner);
}

// Drops or weakens the facts that `access` may disturb.
static void disturb(Facts *facts, const MemoryAccess *access) {
  int kept = 0;
  for (int i = 0; i < facts->count; i++) {
    Fact fact = facts->items[i];
    if ((access->writes || fact.is_unread) && accesses_may_overlap(&fact.place, access)) {
      if (access->writes) continue;
      fact.is_unread = false;
    }
    facts->items[kept++] = fact;
  }
  facts->count = kept;
}

static void forward_access(const LoopPass *pass, Facts *facts, Op *op) {
  MemoryAccess access = access_of(pass->scratch, op);
  for (int i = 0; i < facts->count; i++) {
    Fact *fact = &facts->items[i];
    if (access.reads && covers(&fact->place, &access)) {
      op_replace(op, &fact->value);
      return;
    }
    if (access.writes && fact->is_unread && covers(&access, &fact->place)) op_erase(fact->place.op);
  }
  disturb(facts, &access);
  if (access.at) learn(facts, (Fact){access, access.writes ? op_operand(op, 0) : op->results, access.writes});
}

static void forward_in_block(const LoopPass *pass, Block *block, Facts *facts);

// What survives all of `op` holds throughout it.
static void forward_in_regions(const LoopPass *pass, Op *op, Facts *facts) {
  Arena *scratch = arena_child(pass->scratch);
  AccessList accesses = facts->count ? accesses_inside(scratch, op) : (AccessList){0};
  VEC_EACH (access, accesses) disturb(facts, access);
  Facts *inner = ARENA_NEW(scratch, Facts, 1);
  FOR_EACH_CHILD_BLOCK (block, op) {
    inner->count = op->kind == OP_FOR || op->kind == OP_IF ? facts->count : 0;
    for (int i = 0; i < inner->count; i++)
      inner->items[i] = (Fact){facts->items[i].place, facts->items[i].value, false};
    forward_in_block(pass, block, inner);
  }
  arena_destroy(scratch);
}

static void forward_in_block(const LoopPass *pass, Block *block, Facts *facts) {
  FOR_EACH_OP (op, block) {
    if (op_has(op, READS | WRITES)) forward_access(pass, facts, op);
    if (op->region_count) forward_in_regions(pass, op, facts);
  }
}

void forward_accesses(const LoopPass *pass) {
  forward_in_regions(pass, pass->function, ARENA_NEW(pass->scratch, Facts, 1));
}
