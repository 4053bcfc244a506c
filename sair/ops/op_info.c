#include "sair/ops/op_info.h"

#define AS_INFO(kind, ...) [OP_##kind] = {__VA_ARGS__},
const OpInfo op_infos[OP_KIND_COUNT] = {ALL_OPS(AS_INFO)};
