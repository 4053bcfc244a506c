// Gives Sair values and temporaries the narrowest element that holds their range. Their writers truncate, and their
// readers extend.
//   T: i32[h, w], from 0 to 4080   →   T: i16[h, w]
#pragma once

#include "lowering/prepare/integer_ranges.h"

// Keeps `found` up to date.
void narrow_storage(Context *context, Op *module, IntegerRanges *found);
// To an integer type of more or fewer bits. `is_signed` says how to extend.
Value *build_resized(Builder *b, Value *value, const Type *type, bool is_signed);
