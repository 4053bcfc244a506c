// Recognises the products of `i32`s, or of vectors of them, that the processors' dot instructions can make. It looks
// only at the last few steps of each factor.
#pragma once

#include "sair/ir/op.h"

// Whether both factors of an `arith.muli` fit 16 bits, with their signs.
bool multiplies_halves(const Op *product);
// Whether both are widened from 8 bits, and in the same way.
bool multiplies_bytes(const Op *product);
