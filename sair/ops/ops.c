// Expands the rows of all ops into one array, indexed by kind.
#include "sair/ops/ops.h"

#define AS_INFO(kind, ...) [OP_##kind] = {__VA_ARGS__},
#define AS_ELEMENTWISE_INFO(kind, name, syntax, types, traits, value, code) \
  AS_INFO(kind, name, syntax, types, PURE | ELEMENTWISE | (traits))
const OpInfo op_infos[OP_KIND_COUNT] = {ALL_OPS(AS_INFO, AS_ELEMENTWISE_INFO)};
