#include "lowering/checks/assertions.h"

#include "lowering/rewrite/rewrite.h"
#include "sair/analysis/analysis.h"

const char *dimension_phrase(Context *context, const Value *array, int dim, const char *fallback) {
  return arena_printf(context->arena, "dimension %d of %s%s", dim, array->name ? "%" : "",
                      array->name ? array->name : fallback);
}

Value *build_checked_product(Builder *b, const char *name, Value *count, Value *factor) {
  if (!value_equals(count, 1) && !value_equals(factor, 1)) {
    Value *length = build_binary_int(b, OP_MAXUI, build_unary(b, OP_ABSI, factor), 1);
    build_check(b, CMPI_SLE, count, build_binary(b, OP_DIVUI, build_index(b, INT64_MAX), length),
                "'%s' overflows an index: one factor is {0}, and the other leaves room for {1}", name);
  }
  return build_binary(b, OP_MULI, count, factor);
}

void build_fit_checks(Builder *b, Value *part, Value *place) {
  for (int dim = 0; dim < part->type->rank; dim++) {
    Value *size = build_size(b, part, dim);
    build_check(b, CMPI_EQ, size, build_size(b, place, dim), "%s has {0} elements, but its destination has {1}",
                dimension_phrase(b->context, part, dim, "the source"));
  }
}

void build_group_checks(Builder *b, const Op *op, Value *const *expanded, Value *collapsed) {
  const Attr *groups = op_attr(op, "reassociation");
  for (int group = 0, dim = 0; group < groups->count; group++) {
    Value *product = build_index(b, 1);
    for (int end = dim + groups->items[group]->count; dim < end; dim++)
      product = op->kind == OP_TENSOR_EXPAND_SHAPE ? build_checked_product(b, op->name, product, expanded[dim])
                                                   : build_binary(b, OP_MULI, product, expanded[dim]);
    if (op->kind == OP_TENSOR_EXPAND_SHAPE || collapsed->type->sizes[group] != DYNAMIC)
      build_check(b, CMPI_EQ, product, build_size(b, collapsed, group),
                  "'%s' matches {0} elements with %s, which has {1}", op->name,
                  dimension_phrase(b->context, collapsed, group, "the collapsed tensor"));
  }
}

void build_step_checks(Builder *b, const char *name, const LoopNest *nest) {
  for (int dim = 0; dim < nest->rank; dim++)
    if (nest->step[dim].value)
      build_check(b, CMPI_SGT, nest->step[dim].value, build_index(b, 0), "'%s' needs a positive step, but has {0}",
                  name);
}

void build_reach_check(Builder *b, const char *name, const char *what, IndexReach reach) {
  Value *zero = build_index(b, 0);
  if (!value_is_nonnegative(reach.least))
    build_check(b, CMPI_SGE, build_select(b, reach.is_empty, zero, reach.least), zero, "'%s' reaches index {0} in %s",
                name, what);
  Value *needed = build_select(b, reach.is_empty, zero, build_binary_int(b, OP_ADDI, reach.most, 1));
  build_check(b, CMPI_ULE, needed, reach.size, "'%s' needs {0} elements in %s, which has {1}", name, what);
}

// The distance from the first element of a slice to its last, along one dimension.
static Value *build_span(Builder *b, const char *name, Value *size, Value *stride) {
  if (!value_is_nonnegative(size))
    build_check(b, CMPI_SGE, size, build_index(b, 0), "'%s' has the negative size {0}", name);
  return build_checked_product(b, name, build_binary_int(b, OP_ADDI, size, -1), stride);
}

void build_slice_check(Builder *b, const char *name, Value *array, const Slice *slice) {
  Value *is_empty = build_bool(b, false), *zero = build_index(b, 0);
  for (int dim = 0; dim < slice->rank; dim++)
    is_empty = build_binary(b, OP_ORI, is_empty, build_compare(b, CMPI_EQ, build_mixed(b, slice->sizes[dim]), zero));
  for (int dim = 0; dim < slice->rank; dim++) {
    Value *first = build_mixed(b, slice->offsets[dim]), *stride = build_mixed(b, slice->strides[dim]);
    Value *last = build_binary(b, OP_ADDI, first, build_span(b, name, build_mixed(b, slice->sizes[dim]), stride));
    IndexReach reach = {first, last, build_size(b, array, dim), is_empty};
    if (!value_is_nonnegative(stride)) {
      reach.least = build_binary(b, OP_MINSI, first, last);
      reach.most = build_binary(b, OP_MAXSI, first, last);
    }
    build_reach_check(b, name, dimension_phrase(b->context, array, dim, "the whole"), reach);
  }
}

// A body's argument goes by the name of what the program was given.
const char *memref_phrase(Context *context, const Value *memref) {
  const Op *owner = block_parent(memref->block);
  if (owner && op_has(owner, IN_PROGRAM) && value_is(op_operand(owner, memref->index), OP_FROM_SCALAR))
    memref = op_operand(op_operand(owner, memref->index)->op, 0);
  return memref->name ? arena_printf(context->arena, "'%%%s'", memref->name) : "the memref";
}

static void check_index(Builder *b, Value *memref, int dim, int source_dim, Value *index) {
  build_bounds_check(b, CMPI_ULT, index, build_size(b, memref, dim),
                     "index {0} is out of bounds for dimension %d of %s, whose size is {1}", source_dim,
                     memref_phrase(b->context, memref));
}

void build_index_check(Builder *b, Value *memref, int dim, Value *index) { check_index(b, memref, dim, dim, index); }

int access_source_dim(const Op *access, int dim) {
  const Attr *dims = op_attr(access, MARK_DIMENSIONS);
  return dims && dims->kind == ATTR_INTS && dim < dims->count ? (int)dims->ints[dim] : dim;
}

void build_index_checks(Builder *b, const Op *access, int rank) {
  for (int dim = 0; dim < rank; dim++)
    check_index(b, access_memref(access), dim, access_source_dim(access, dim), access_index(access, dim));
}
