// Run-time checks of indices and divisors. Each starts as a `cf.assert` just before its op. Most are then proved, or
// tested once for a whole loop nest; the rest stay where they are, and vectorise with their loops.
#pragma once

#include "lowering/checks/assertions.h"
#include "lowering/checks/skeleton.h"

// Asserts that no integer is divided by zero and, with `checks_bounds`, that each access and view is inside its memref.
// Without, it also erases the assertions that have MARK_BOUNDS.
void insert_checks(Context *context, Op *module, bool checks_bounds);

// Asserts that an access or a view is inside its memref, unless that has been seen to.
void insert_bounds_check(Context *context, Op *op);

// Makes faults of a write to a constant, a wrong or repeated free, a use after one, and a dimension that does not
// exist.
void assert_against_misuses(Context *context, Op *module);

// Erases each assertion of `function` that is proved, and moves those that it can out of their loops. Returns whether
// there were any.
bool hoist_checks(Context *context, Arena *scratch, Op *function);
// The same for those inside `loop`, each of which leaves all of it, or else stays where it is.
void hoist_checks_out_of(Context *context, Arena *scratch, Op *loop);

// Asserts that whatever is reached through the result of `cast`, a `memref.reinterpret_cast`, is memory that exists.
void check_reinterpreted(Context *context, Op *cast);
