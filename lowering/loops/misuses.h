// Makes faults of the misuses of memory that the interpreter reports, and that machine code would run into.
#pragma once

#include "sair/ir/op.h"

void assert_against_misuses(Context *context, Op *module);
