// The arguments and results of a model have names of their own, which may be any string.
//   func.func @net(%0: tensor<3xf32> {sair.label = "pixel.values"}) -> (tensor<f32> {sair.label = "score"})
#pragma once

#include "sair/ir/ir.h"

// `list` is "arg_attrs" or "res_attrs". May be null.
static inline const Attr *parameter_attrs(const Op *func, const char *list, int index) {
  const Attr *all = op_attr(func, list);
  return all && index < all->count ? all->items[index] : NULL;
}

// Null if these attributes of a parameter, which may be null, give none.
static inline const char *label_in(const Attr *attrs) {
  const Attr *label = dict_get(attrs, "sair.label");
  return label && label->kind == ATTR_STRING ? label->string : NULL;
}
