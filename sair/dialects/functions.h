// The functions and globals of a module: what refers to them, and what their callers see of their signatures.
#pragma once

#include "sair/ir/ir.h"

// References. `symbols` is the result of `module_symbols`.

// What a call or a use of a global refers to; null for any other op.
Op *referenced_by(const Map *symbols, const Op *op);
// A new module with a copy of `func`, which comes first, and of every symbol that it reaches.
Op *module_around(Context *context, const Map *symbols, const Op *func);
void drop_unreached_functions(Context *context, Op *module, const Op *func);
// Whether some function has MARK_GROUP.
bool module_has_groups(const Op *module);
// The bytes of a large constant global, which code can read where they lie; null for any other op.
Blob *global_weights(const Op *op);

// The arguments and results of a model have names of their own, which may be any string.
//   func.func @net(%0: tensor<3xf32> {sair.label = "pixel.values"}) -> (tensor<f32> {sair.label = "score"})

// The attributes of a parameter, or null. `list` is "arg_attrs" or "res_attrs".
static inline const Attr *parameter_attrs(const Op *func, const char *list, int index) {
  const Attr *all = op_attr(func, list);
  return all && index < all->count ? all->items[index] : NULL;
}

// The label in a parameter's attributes, which may be null. Null if there is none.
static inline const char *label_in(const Attr *attrs) {
  const Attr *label = dict_get(attrs, "sair.label");
  return label && label->kind == ATTR_STRING ? label->string : NULL;
}

// Once complex numbers are lowered, this stands in `arg_attrs` and `res_attrs`: on both parts of a scalar, and on a
// memref whose last dimension holds the parts.
#define MARK_COMPLEX "sair.complex"
// The type of argument or result number `index` of a function, as callers outside the module see it. A complex scalar
// stands for the next parameter too.
const Type *outside_parameter(Context *context, const Op *func, bool is_result, int index);
// The function's type, with its complex memrefs as they were. Complex scalars travel as their parts.
const Type *func_outside_type(Context *context, const Op *func);
