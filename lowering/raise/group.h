// A *group* is a sequence of neighbouring statements that will share one `sair.program`, so that the scheduler sees
// them together. It grows for as long as they can pass each other Sair values. A read that no mapping can express, such
// as `T[i + 1]`, goes through memory, and so starts a new group if this one computes that array.
#pragma once

#include "lowering/raise/statement.h"

typedef struct {
  Context *context;
  Arena *arena;
  const KnownLengths *lengths;
  const Map *lifetimes;
  VEC(NestStatement *) statements;
  Map arrays;        // By origin.
  Map late;          // The ops whose results exist only once the program has run: reductions, and arithmetic on them.
  OpList postponed;  // That arithmetic, and the deallocations, which move behind the program.
  bool is_exclusive; // Its one statement accesses a memref that may overlap any other.
} StatementGroup;

// For each allocation of a numbered function, the span of the ops that may access its elements.
Map find_lifetimes(Arena *arena, const Op *function);

StatementGroup group_begin(Context *context, Arena *arena, const KnownLengths *lengths, const Map *lifetimes);
// These take the ops of a block in order. Each returns false if the group must be finished first, which an empty group
// never must.
bool group_add(StatementGroup *group, NestStatement *statement);
bool group_step_over(StatementGroup *group, Op *op);
// Chooses the cut before `next`, which cannot join. The group's last statements leave it if they only produce values
// for `next`, as the fill before a sum does, and the fuser prefers that cut. Returns the first nest that has left, at
// which the caller resumes; or null.
Op *group_release_producers(StatementGroup *group, const Machine *machine, const NestStatement *next);
// Replaces the statements by their program, and leaves the group empty.
void group_finish(StatementGroup *group);

// emit.c: builds the program just before the last statement. It has a result for each result of the statements.
Op *build_group_program(StatementGroup *group);
