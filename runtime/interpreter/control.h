// Runs blocks and functions, and the loops and branches that several dialects have.
#pragma once

#include "runtime/interpreter/operands.h"
#include "runtime/interpreter/range.h"

// Runs a block, and returns its terminator.
const Instruction *run_block(Interpreter *in, const Code *code);
// Takes over the references in `arguments`, and returns references in `results`.
void run_function(Interpreter *in, const Function *function, const Slot *arguments, Slot *results);
// Fails unless `step` is positive.
SteppedRange loop_range(Interpreter *in, int64_t lower, int64_t upper, int64_t step);
// Runs a loop whose last operands start the values that it carries.
void run_counted_loop(Interpreter *in, const Instruction *self, SteppedRange range);
// Runs the first region or the second, which may be empty, and returns what that yields.
void run_branch(Interpreter *in, const Instruction *self, bool condition);
// Runs the body of a loop nest once for each combination of coordinates, after `prepare` if that is not null.
void run_loop_nest(Interpreter *in, const Instruction *self, const SteppedRange *ranges, int rank, Step *prepare);
