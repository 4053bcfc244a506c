// One allocation for all the arrays that pass between groups.
#pragma once

#include "lowering/graph/scope.h"

// Gives the scope a memref for each of them. Returns the workspace, for the caller to free, or null if none is needed.
Value *build_workspace(Scope *scope);
