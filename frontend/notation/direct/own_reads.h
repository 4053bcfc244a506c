// Reads of the array that their statement assigns.
#pragma once

#include "frontend/notation/direct/sums.h"

// Marks the access as a recurrence or as ambiguous, or leaves it to read the old contents.
bool classify_own_read(Sums *sums, Statement *statement, Term *access, bool in_reduction);
// Once the whole statement is measured: refuses an ambiguous read, unless only the old contents make sense of it.
bool check_own_read(Sums *sums, const Statement *statement, const Term *access, bool is_conditional);
