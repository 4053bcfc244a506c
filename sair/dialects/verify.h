// The rules that each op obeys by itself. Those of decisions, which need a plan, are in sair/analysis.
#pragma once

#include "sair/ir/ir.h"

// Checks the form and types of every op in `module`, and that each value is defined where it is used.
bool verify_ops(Context *context, Op *module);
