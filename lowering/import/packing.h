// `tensor.pack` and `tensor.unpack`, as a reshape and a transposition. Each builds the op's result.
#pragma once

#include "sair/dialects/dialects.h"

Value *build_pack(Builder *b, const Op *pack);
Value *build_unpack(Builder *b, const Op *unpack);
