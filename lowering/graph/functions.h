// Groups as functions, of which equal ones are one.
#pragma once

#include "lowering/graph/scope.h"

void call_group(Scope *caller, Group *group);
