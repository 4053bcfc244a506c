#include "lowering/import/views.h"

#include "lowering/rewrite/rewrite.h"

static bool keeps_dims(const Op *cast) {
  const Value *from = op_operand(cast, 0), *to = op_result(cast, 0);
  if (from->type->rank != to->type->rank) return false;
  for (int dim = 0; dim < to->type->rank; dim++)
    if (dim_is_left_out(from, dim) != dim_is_left_out(to, dim)) return false;
  return true;
}

static bool regroups_only_units(const Op *reshape, const Value *expanded, const Value *collapsed) {
  const Attr *groups = op_attr(reshape, "reassociation");
  for (int group = 0, dim = 0; group < groups->count; group++) {
    int kept = 0;
    for (int end = dim + groups->items[group]->count; dim < end; dim++) kept += !dim_is_left_out(expanded, dim);
    if (kept != !dim_is_left_out(collapsed, group)) return false;
  }
  return true;
}

static bool equals_its_source(const Value *view) {
  if (value_is(view, OP_EXPAND_SHAPE)) return regroups_only_units(view->op, view, op_operand(view->op, 0));
  if (value_is(view, OP_COLLAPSE_SHAPE)) return regroups_only_units(view->op, op_operand(view->op, 0), view);
  return value_is(view, OP_MEMREF_CAST) && keeps_dims(view->op);
}

static Value *plainest_view(Value *memref) {
  while (equals_its_source(memref)) memref = op_operand(memref->op, 0);
  return memref;
}

bool views_equal(Value *a, Value *b) {
  if (a->type->rank == UNRANKED || b->type->rank == UNRANKED) return a == b;
  a = plainest_view(a);
  b = plainest_view(b);
  if (a == b) return true;
  if (value_is(a, OP_GET_GLOBAL) && value_is(b, OP_GET_GLOBAL)) return op_attr(a->op, "name") == op_attr(b->op, "name");
  if (!value_is(a, OP_SUBVIEW) || !value_is(b, OP_SUBVIEW) || op_operand(a->op, 0) != op_operand(b->op, 0))
    return false;
  Slice first = op_slice(a->op), second = op_slice(b->op);
  for (int dim = 0; dim < first.rank; dim++)
    if ((first.sizes[dim].constant == 1) != (second.sizes[dim].constant == 1)) return false;
  return slices_equal(&first, &second);
}
