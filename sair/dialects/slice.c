#include "sair/dialects/slice.h"

int mixed_list_read(const Op *op, const char *name, int first, Mixed *list) {
  const Attr *entries = op_attr(op, name);
  for (int i = 0; i < entries->count; i++)
    list[i] = (Mixed){entries->ints[i] == DYNAMIC ? op_operand(op, first++) : NULL, entries->ints[i]};
  return entries->count;
}

Slice op_slice(const Op *op) {
  int segment = op->kind == OP_INSERT_SLICE || op->kind == OP_PARALLEL_INSERT_SLICE ? 2 : 1;
  Slice slice = {0};
  slice.rank = mixed_list_read(op, "static_offsets", op_segment(op, segment).first, slice.offsets);
  mixed_list_read(op, "static_sizes", op_segment(op, segment + 1).first, slice.sizes);
  mixed_list_read(op, "static_strides", op_segment(op, segment + 2).first, slice.strides);
  return slice;
}

uint32_t slice_dropped_dims(const Slice *slice, const Type *part) {
  uint32_t dropped = 0;
  for (int dim = 0, kept = 0; dim < slice->rank; dim++) {
    bool is_unit = !slice->sizes[dim].value && slice->sizes[dim].constant == 1;
    if (is_unit && (kept == part->rank || part->sizes[kept] != 1))
      dropped |= 1U << dim;
    else
      kept++;
  }
  return dropped;
}
