// From nodes to linalg ops on memrefs.
#pragma once

#include "lowering/graph/scope.h"

// Frees each array that the scope has allocated after the last node that touches it, unless it is a result.
void emit_group(Scope *scope, const Group *group);
