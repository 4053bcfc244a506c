// A rough price for the body of a Sair op.
#pragma once

#include "sair/ir/op.h"

// In simple vector instructions for each point. Loads and their addresses are not counted.
int op_work(const Op *op);
// Of the scalars that it computes, indices aside.
int op_widest_bytes(const Op *op);
