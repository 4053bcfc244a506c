// Sair programs whose operands read their neighbours.
#pragma once

#include "sair/ir/ir.h"

// A program with affine operands becomes several without. No other pass may meet one.
void cut_into_stages(Context *context, Op *module);
