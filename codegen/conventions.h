// MLIR's calling conventions, as values cross between compiled code and C.
#pragma once

#include "codegen/instructions.h"

typedef enum {
  CONVENTION_DEFAULT,     // A memref is its fields, one by one; results are returned as one struct.
  CONVENTION_C_INTERFACE, // A memref is a pointer; results, but for one scalar, go where the first argument points.
  CONVENTION_CHECKED,     // The same, with a fault record first, and all results through the pointer.
  CONVENTION_VERSION,     // The same, and a vector is a pointer too, since processors differ in their registers.
  CONVENTION_JIT,         // Every function has one C type: a fault record, the results, and a list of addresses.
} Convention;

// How the results of a function of this type are laid out: as a struct, unless there is just one.
LLVMTypeRef outside_results_type(Translator *t, const Type *function);
bool returns_through_pointer(const Type *function, Convention convention);
Ir declare_entry(Translator *t, const Op *func, Convention convention, const char *name);

// The JIT's entry takes a function's own types, since the library has split the complex arrays.
const Type *entry_type(Translator *t, const Op *func);

// Whether entry `index` of a function's `arg_attrs` or `res_attrs` says that an integer is unsigned.
bool is_unsigned_at(const Op *func, const char *list, int index);

// The forms that a value has inside and outside differ for `bf16`; for a complex memref, which inside has a last
// dimension for the parts; and for an unranked one, which outside is its rank and the address of its descriptor.
// One that `outlives` the frame gets a descriptor that the receiver frees.
Ir value_to_outside(Translator *t, const Type *type, Ir inside, bool outlives);
Ir value_to_inside(Translator *t, const Type *type, Ir outside);

// Appends a value in its outside form to the arguments of a call.
void pass_argument(Translator *t, IrList *arguments, Convention convention, Ir outside);
// The inverse: takes a value from the parameters of the current function, from `*next` on.
Ir take_parameter(Translator *t, int *next, Convention convention, const Type *type);
