// Compiling a function for an array as it lies, so that a view costs no copy.
//   %A: memref<?x?xf32>   →   %A: memref<?x?xf32, strided<[1, ?]>>     for a transposed one
#pragma once

#include "sair/ir/ir.h"

// A function with more loop nests is slow to compile, so it gets few versions, and none for other layouts.
enum { MOST_FINE_NESTS = 64 };

// In elements. A short stride goes into the type; any longer least stride is taken to be the far one.
enum { MAX_SHORT_STRIDE = 4, FAR_STRIDE = 64 };

// `value` is the Sair value of a memref. Whether its type can change without changing that of any result.
bool program_only_accesses(const Value *value);
void program_retype(Context *context, Value *value, const Type *memref);

// Whether nothing calls it, and no decisions were written for the layouts that it has.
bool func_may_be_retyped(const Op *func);
// Whether `argument` is an array that is only accessed, inside programs and outside.
bool takes_any_layout(const Value *argument);
// Whether programs load each element of such an argument many times, as a window does. Lanes that are not neighbours
// are then gathered each time, whereas an operand that is reused gets packed.
bool is_loaded_repeatedly(const Value *argument);
// Gives such an argument, of such a function, a type that admits all arrays with strides like these.
void adopt_strides(Context *context, Value *argument, const int64_t *strides);
