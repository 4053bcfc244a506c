// Conditions as sums that are not negative: those that a place can count on, and those that would prove an assertion.
//   scf.if (%i > 0) { cf.assert (%i - 1 <u %n) }      counts on  %i - 1,  and needs  %i - 1  and  %n - %i
#pragma once

#include "sair/index/index.h"

typedef struct {
  int count;
  Linear sums[MAX_SPACE_FACTS];
} Inequalities;

// Whether `condition` holds exactly where some sum is not negative; if so, sets it.
bool condition_as_sum(Value *condition, Linear *sum);
// Whether some inequalities together imply `condition`; if so, adds them.
bool condition_needs(Value *condition, Inequalities *needs);

// Adds what holds in a block because its own branch or loop has entered it.
void add_enclosure(Inequalities *facts, const Block *block);
// The space of values at `op`, with what the branches and loops around it, and the assertions shortly before it, show.
// The space refers to `facts`.
Space space_at(const Op *op, Inequalities *facts);
