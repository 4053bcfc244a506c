// The ops that describe a memref anew, and touch no element.
#include "codegen/instructions.h"
#include "sair/dialects/dialects.h"

static const Memref *source_of(Translator *t, const Op *op) { return value_memref(t, op_operand(op, 0)); }

static void translate_mixed(Translator *t, const Mixed *list, int count, Ir *irs) {
  for (int i = 0; i < count; i++) irs[i] = list[i].value ? value_ir(t, list[i].value) : ir_index(t, list[i].constant);
}

// Moves `next_operand` past the operands that the list takes.
static void read_mixed(Translator *t, const Op *op, const char *name, int *next_operand, Ir *irs) {
  Mixed list[MAX_RANK];
  int count = mixed_list_read(op, name, *next_operand, list);
  translate_mixed(t, list, count, irs);
  for (int i = 0; i < count; i++) *next_operand += list[i].value != NULL;
}

void set_row_major_strides(Translator *t, Memref *memref, int rank) {
  for (int dim = rank - 1; dim >= 0; dim--)
    memref->strides[dim] =
        dim == rank - 1 ? ir_index(t, 1) : ir_mul(t, memref->strides[dim + 1], memref->sizes[dim + 1]);
}

void translate_dim(Translator *t, const Op *op) {
  const Memref *memref = source_of(t, op);
  Ir wanted = operand_ir(t, op, 1), size = ir_index(t, 0);
  for (int dim = 0; dim < stored_rank(op_operand(op, 0)->type); dim++) {
    if (ir_equals(wanted, dim)) size = memref->sizes[dim];
    if (!LLVMIsConstant(wanted))
      size = ir_select(t, ir_compare_int(t, LLVMIntEQ, wanted, dim), memref->sizes[dim], size);
  }
  bind_result(t, op, size);
}

static Ir is_empty(Translator *t, const Ir *sizes, int rank) {
  Ir empty = LLVMConstNull(t->i1);
  for (int dim = 0; dim < rank; dim++) empty = ir_binary(t, LLVMOr, empty, ir_compare_int(t, LLVMIntEQ, sizes[dim], 0));
  return empty;
}

// `excuse` may be null.
static void check_claim(Translator *t, const char *what, Ir actual, Ir claimed, Ir excuse) {
  if (actual == claimed) return;
  Ir holds = ir_compare(t, LLVMIntEQ, actual, claimed);
  const char *verb = t->op->kind == OP_MEMREF_CAST ? "cast to" : "viewed as";
  const char *message =
      arena_printf(t->arena, "%s of %s is {0}, but it is %s {1}", what, memref_name(t, op_operand(t->op, 0)), verb);
  fault_unless(t, excuse ? ir_binary(t, LLVMOr, holds, excuse) : holds, message, IR_LIST(actual, claimed));
}

// Makes `view` the result of `op`. What the result's type says of it is checked, since later code relies on that.
static void bind_checked(Translator *t, const Op *op, Memref view) {
  const Type *from = op_operand(op, 0)->type, *type = op_result(op, 0)->type;
  bind_memref(t, op_result(op, 0), view);
  if (type->rank == UNRANKED) return;
  int rank = (int)type->rank;
  Memref claimed = *value_memref(t, op_result(op, 0));
  bool stays_row_major = op->kind == OP_MEMREF_CAST && from->rank == rank && !from->strides;
  if (!type->strides && !stays_row_major) set_row_major_strides(t, &claimed, rank);
  Ir empty = is_empty(t, view.sizes, rank);
  for (int dim = 0; dim < rank; dim++)
    check_claim(t, arena_printf(t->arena, "size %d", dim), view.sizes[dim], claimed.sizes[dim], NULL);
  for (int dim = 0; dim < rank; dim++) {
    Ir is_moot = ir_binary(t, LLVMOr, empty, ir_compare_int(t, LLVMIntEQ, view.sizes[dim], 1));
    check_claim(t, arena_printf(t->arena, "stride %d", dim), view.strides[dim], claimed.strides[dim], is_moot);
  }
  check_claim(t, "the offset", view.offset, claimed.offset, empty);
}

void translate_memref_cast(Translator *t, const Op *op) {
  const Type *from = op_operand(op, 0)->type, *to = op_result(op, 0)->type;
  Memref view = *source_of(t, op);
  for (int dim = stored_rank(from); dim < stored_rank(to); dim++) view.sizes[dim] = view.strides[dim] = ir_index(t, 1);
  if (to->rank != UNRANKED) check_claim(t, "the rank", view.rank, ir_index(t, to->rank), NULL);
  bind_checked(t, op, view);
}

void translate_subview(Translator *t, const Op *op) {
  Slice slice = op_slice(op);
  Ir offsets[MAX_RANK] = {0}, sizes[MAX_RANK] = {0}, steps[MAX_RANK] = {0};
  translate_mixed(t, slice.offsets, slice.rank, offsets);
  translate_mixed(t, slice.sizes, slice.rank, sizes);
  translate_mixed(t, slice.strides, slice.rank, steps);

  uint32_t dropped = slice_dropped_dims(&slice, op_result(op, 0)->type);
  const Memref *source = source_of(t, op);
  Memref view = *source;
  for (int dim = 0, kept = 0; dim < slice.rank; dim++) {
    view.offset = ir_add(t, view.offset, ir_mul(t, offsets[dim], source->strides[dim]));
    if (dropped >> dim & 1) continue;
    view.sizes[kept] = sizes[dim];
    view.strides[kept++] = ir_mul(t, source->strides[dim], steps[dim]);
  }
  bind_checked(t, op, view);
}

void translate_reinterpret_cast(Translator *t, const Op *op) {
  Memref view = *source_of(t, op);
  int next_operand = 1;
  read_mixed(t, op, "static_offsets", &next_operand, &view.offset);
  read_mixed(t, op, "static_sizes", &next_operand, view.sizes);
  read_mixed(t, op, "static_strides", &next_operand, view.strides);
  bind_checked(t, op, view);
}

void translate_expand_shape(Translator *t, const Op *op) {
  const Memref *source = source_of(t, op);
  Memref view = *source;
  read_mixed(t, op, "static_output_shape", &(int){1}, view.sizes);
  set_row_major_strides(t, &view, (int)op_result(op, 0)->type->rank);
  const Attr *groups = op_attr(op, "reassociation");
  for (int group = 0; group < groups->count; group++) {
    Ir product = ir_index(t, 1);
    for (int i = groups->items[group]->count - 1; i >= 0; i--) {
      int64_t dim = groups->items[group]->items[i]->integer;
      view.strides[dim] = ir_mul(t, source->strides[group], product);
      product = multiply_saturating(t, product, view.sizes[dim]); // One that wrapped round could equal any size.
    }
    fault_unless(t, ir_compare(t, LLVMIntEQ, source->sizes[group], product),
                 "a dimension of size {0} is expanded into sizes whose product is {1}",
                 IR_LIST(source->sizes[group], product));
  }
  bind_memref(t, op_result(op, 0), view);
}

// Dynamic strides may leave gaps inside a group, which the verifier cannot see.
static void check_merged(Translator *t, const Op *op, int64_t dim, Ir wanted, Ir is_unit) {
  const Type *type = op_operand(op, 0)->type;
  if (!type->strides) return;
  const Memref *source = source_of(t, op);
  Ir is_moot = ir_binary(t, LLVMOr, is_unit, is_empty(t, source->sizes, (int)type->rank));
  fault_unless(t, ir_binary(t, LLVMOr, is_moot, ir_compare(t, LLVMIntEQ, source->strides[dim], wanted)),
               "dimension {0} has stride {1}, not {2}, so it cannot be merged with the next",
               IR_LIST(ir_index(t, dim), source->strides[dim], wanted));
}

// A group takes the stride of its last dimension whose size is not 1.
void translate_collapse_shape(Translator *t, const Op *op) {
  const Memref *source = source_of(t, op);
  Memref view = *source;
  const Attr *groups = op_attr(op, "reassociation");
  for (int group = 0; group < groups->count; group++) {
    const Attr *dims = groups->items[group];
    int64_t last = dims->items[dims->count - 1]->integer;
    Ir size = source->sizes[last], stride = source->strides[last];
    for (int64_t dim = last - 1; dim > last - dims->count; dim--) {
      stride = ir_select(t, ir_compare_int(t, LLVMIntEQ, size, 1), source->strides[dim], stride);
      check_merged(t, op, dim, ir_mul(t, size, stride), ir_compare_int(t, LLVMIntEQ, source->sizes[dim], 1));
      size = ir_mul(t, size, source->sizes[dim]);
    }
    view.sizes[group] = size;
    view.strides[group] = stride;
  }
  bind_memref(t, op_result(op, 0), view);
}

void translate_strided_metadata(Translator *t, const Op *op) {
  const Memref *source = source_of(t, op);
  int rank = stored_rank(op_operand(op, 0)->type);
  bind_memref(t, op_result(op, 0), *source);
  bind_ir(t, op_result(op, 1), source->offset);
  for (int dim = 0; dim < rank; dim++) {
    bind_ir(t, op_result(op, 2 + dim), source->sizes[dim]);
    bind_ir(t, op_result(op, 2 + rank + dim), source->strides[dim]);
  }
}
