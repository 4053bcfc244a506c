// What depends on constants alone is computed once, at load.
#pragma once

#include "api/pipeline.h"

// Runs the function of an imported module that has MARK_AT_LOAD, if there is one, and leaves its results as constants.
// The context lets go of each weight as soon as the module needs that no more.
bool compute_constants(Compilation *c);
