// Puts two versions of a program under one `scf.if`.
#pragma once

#include "sair/dialects/dialects.h"

// Both move into the branches, and the users of `general` take the results of the `scf.if`, which is returned.
Op *branch_between(Context *context, Value *condition, Op *special, Op *general);
