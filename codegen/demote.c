// Demotes long-lived values to stack slots. LLVM's register allocator takes time for each block that each value lives
// through, which is quadratic where hundreds of arrays are checked one after another and used at the end. Such values
// would be spilled anyway, so they are stored at once, and each distant use loads its own copy:
//   %n = …;  (many blocks);  use(%n)      →      %n = …;  store %n, %slot;  (many blocks);  use(load %slot)
// The distance between two blocks is taken from their order in the function.
#include "codegen/instructions.h"

#include <stdlib.h>

enum { NEAR_BLOCKS = 16, AFFORDABLE_CROSSINGS = 1 << 16 };

typedef struct {
  Ir user;
  int operand;
} DistantUse;

typedef struct {
  Translator *t;
  Ir function;
  Map positions; // Of the blocks.
  Map reaches;   // From a value to the distance of its farthest use so far.
  Map slots; // By value.
  VEC(DistantUse) uses;
  int64_t crossings; // The sum of the reaches.
} Demotion;

// A phi uses its operand at the end of the block that the operand comes from.
static Ir place_of_use(DistantUse use) {
  return LLVMIsAPHINode(use.user) ? LLVMGetBasicBlockTerminator(LLVMGetIncomingBlock(use.user, use.operand)) : use.user;
}

static int64_t position_of(const Demotion *d, Ir value) {
  return LLVMIsAArgument(value) ? 0 : map_get_int(&d->positions, LLVMGetInstructionParent(value));
}

// The address of a stack slot needs no register, and a vector would take much stack.
static bool may_demote(Ir value) {
  if (!LLVMIsAArgument(value) && (!LLVMIsAInstruction(value) || LLVMIsAAllocaInst(value))) return false;
  LLVMTypeKind kind = LLVMGetTypeKind(LLVMTypeOf(value));
  return kind == LLVMIntegerTypeKind || kind == LLVMPointerTypeKind || kind == LLVMFloatTypeKind ||
         kind == LLVMDoubleTypeKind;
}

static void note_use(Demotion *d, DistantUse use) {
  Ir value = LLVMGetOperand(use.user, use.operand);
  if (!may_demote(value)) return;
  int64_t distance = llabs(position_of(d, place_of_use(use)) - position_of(d, value));
  if (distance <= NEAR_BLOCKS) return;
  VEC_PUSH(d->t->arena, &d->uses, use);
  int64_t reach = map_get_int(&d->reaches, value);
  if (distance <= reach) return;
  map_put_int(&d->reaches, value, distance);
  d->crossings += distance - reach;
}

static void find_distant_uses(Demotion *d) {
  int position = 0;
  for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(d->function); block; block = LLVMGetNextBasicBlock(block))
    map_put_int(&d->positions, block, position++);
  for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(d->function); block; block = LLVMGetNextBasicBlock(block))
    for (Ir user = LLVMGetFirstInstruction(block); user; user = LLVMGetNextInstruction(user))
      for (int i = 0; i < LLVMGetNumOperands(user); i++) note_use(d, (DistantUse){user, i});
}

static Ir slot_holding(Demotion *d, Ir value) {
  Ir slot = map_get(&d->slots, value);
  if (slot) return slot;
  LLVMBuilderRef builder = d->t->builder;
  LLVMPositionBuilderBefore(builder, LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(d->function)));
  slot = LLVMBuildAlloca(builder, LLVMTypeOf(value), "");
  Ir next = LLVMGetNextInstruction(LLVMIsAArgument(value) ? slot : value);
  while (LLVMIsAPHINode(next)) next = LLVMGetNextInstruction(next);
  LLVMPositionBuilderBefore(builder, next);
  LLVMBuildStore(builder, value, slot);
  map_put(&d->slots, value, slot);
  return slot;
}

// Where two edges come from one block, a phi must take the same value from both. Returns that of the first, or null.
static Ir earlier_incoming(DistantUse use) {
  for (int i = 0; LLVMIsAPHINode(use.user) && i < use.operand; i++)
    if (LLVMGetIncomingBlock(use.user, i) == LLVMGetIncomingBlock(use.user, use.operand))
      return LLVMGetOperand(use.user, i);
  return NULL;
}

static Ir reload(Demotion *d, DistantUse use) {
  Ir value = LLVMGetOperand(use.user, use.operand), slot = slot_holding(d, value);
  LLVMPositionBuilderBefore(d->t->builder, place_of_use(use));
  return ir_load(d->t, LLVMTypeOf(value), slot);
}

void demote_long_lived_values(Translator *t, Ir function) {
  Demotion d = {t, function, .positions.arena = t->arena, .reaches.arena = t->arena, .slots.arena = t->arena};
  find_distant_uses(&d);
  if (d.crossings <= AFFORDABLE_CROSSINGS) return;
  VEC_EACH (use, d.uses) {
    Ir earlier = earlier_incoming(*use);
    LLVMSetOperand(use->user, use->operand, earlier ? earlier : reload(&d, *use));
  }
}
