// Gives products of 8-bit and 16-bit operands the processor's dot instructions.
#pragma once

#include "sair/dialects/dialects.h"

// `lifted` holds the maps of the operands. The instruction for `bf16` takes subnormal numbers for 0, so the program is
// right only if the arrays that this returns lack tiny numbers.
ValueList pair_products(Context *context, Op *program, const Machine *machine, Map *lifted);
// Tests that, with a program of its own.
Value *build_lacks_tiny_numbers(Builder *b, Value *array, Op **program);
