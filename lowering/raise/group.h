// Neighbouring statements share one `sair.program` for as long as they can pass each other Sair values, so that the
// scheduler sees them together. A read that no mapping can say, such as `T[i + 1]`, goes through memory, and so starts
// a new program if this one computes that array.
#pragma once

#include "lowering/raise/statement.h"

typedef struct {
  Context *context;
  Arena *arena;
  const Lengths *lengths;
  const Map *lifetimes;
  VEC(NestStatement *) statements;
  Map arrays;        // By origin.
  Map late;          // The ops whose results exist only once the program has run: its folds, and arithmetic on those.
  OpList postponed;  // That arithmetic, and frees.
  bool is_exclusive; // Its statement touches memory that may be anything.
} Group;

// For each allocation of a numbered function, which ops can tell its elements.
Map find_lifetimes(Arena *arena, const Op *function);

Group group_begin(Context *context, Arena *arena, const Lengths *lengths, const Map *lifetimes);
// These take the ops of a block in order. Each is false if the program must end first, which an empty group need not.
bool group_add(Group *group, NestStatement *statement);
bool group_step_over(Group *group, Op *op);
// `next` cannot join. The last statements go with it if they compute values for it, as the fill before a sum does, and
// the fuser prefers that cut. Returns the first one's nest if so, from where the block is to be taken again.
Op *group_give_up_feeders(Group *group, const Machine *machine, const NestStatement *next);
// Replaces the statements by their program, and leaves the group empty.
void group_finish(Group *group);

// emit.c: builds the program just before the last statement, with a result for each of theirs.
Op *build_group_program(Group *group);
