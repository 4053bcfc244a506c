// Answers a query from the ops that made its tile. An offset counts in the root space, so it needs all of them.
//   %t = gml_st.tile %space [%i] [4] [1]
//   gml_st.size %t[%c0]  →  4          gml_st.offset %t[%c0]  →  %i
#include "lowering/canonical/tile_queries.h"

#include "sair/dialects/dialects.h"

typedef struct {
  const Value *tile;
  int64_t dim;
} TileDim;

static TileDim before_collapsing(TileDim at) {
  while (value_is(at.tile, OP_GML_COLLAPSE_TILE))
    at = (TileDim){op_operand(at.tile->op, 0), op_attr(at.tile->op, "remaining_dims")->ints[at.dim]};
  return at;
}

static TileDim in_superset(TileDim at) { return before_collapsing((TileDim){op_operand(at.tile->op, 0), at.dim}); }

static Value *build_entry(Builder *b, Mixed entry) {
  return entry.value ? entry.value : build_index(b, entry.constant);
}

static Value *fold_size(Builder *b, TileDim at) {
  if (at.tile->type->sizes[at.dim] != DYNAMIC) return build_index(b, at.tile->type->sizes[at.dim]);
  if (value_is(at.tile, OP_GML_TILE)) return op_slice(at.tile->op).sizes[at.dim].value;
  if (!value_is(at.tile, OP_GML_SPACE)) return NULL;
  Mixed sizes[MAX_RANK];
  mixed_list_read(at.tile->op, "static_sizes", 0, sizes);
  return sizes[at.dim].value;
}

static Value *fold_offset(Builder *b, TileDim at) {
  TileDim root = at;
  while (value_is(root.tile, OP_GML_TILE)) root = in_superset(root);
  if (!value_is(root.tile, OP_GML_SPACE)) return NULL;
  Value *offset = build_index(b, 0);
  for (; at.tile != root.tile; at = in_superset(at)) {
    Slice slice = op_slice(at.tile->op);
    Value *scaled = build_binary(b, OP_MULI, offset, build_entry(b, slice.strides[at.dim]));
    offset = build_binary(b, OP_ADDI, scaled, build_entry(b, slice.offsets[at.dim]));
  }
  return offset;
}

Value *fold_tile_query(Context *context, Op *op) {
  if (op->kind != OP_GML_SIZE && op->kind != OP_GML_DIM && op->kind != OP_GML_OFFSET) return NULL;
  TileDim at = {.tile = op_operand(op, 0)};
  if (!value_constant(op_operand(op, 1), &at.dim) || at.dim < 0 || at.dim >= at.tile->type->rank) return NULL;
  Builder b = builder_before(context, op);
  return (op->kind == OP_GML_OFFSET ? fold_offset : fold_size)(&b, before_collapsing(at));
}
