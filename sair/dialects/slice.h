// Lists that mix integers and `index` values, like `[4, %n]`, and the slices that three of them select.
#pragma once

#include "sair/ir/ir.h"

typedef struct {
  Value *value; // Null for an integer.
  int64_t constant;
} Mixed;

// Reads the `array<i64>` attribute `name`, whose DYNAMIC entries are the operands from `first` on. Returns its length.
int mixed_list_read(const Op *op, const char *name, int first, Mixed *list);

// Element `i` of a slice is element `offset + stride * i` of the whole.
typedef struct {
  int rank;
  Mixed offsets[MAX_RANK], sizes[MAX_RANK], strides[MAX_RANK];
} Slice;

// Of `memref.subview`, the tensor ops that extract and insert slices, and `gml_st.tile`.
Slice op_slice(const Op *op);
// Bit N is set if `part`, the type of what the slice selects, lacks dimension N.
uint32_t slice_dropped_dims(const Slice *slice, const Type *part);
