// The ops that make memrefs: allocations, and the views that describe the same memory anew without accessing it.
//
// A `memref.alloca` has one place in its frame, which each run of the op uses again. It lives on the heap instead if it
// is large or of dynamic size, or if an earlier run's array may still be alive. Whatever a view's type claims of its
// sizes and strides is checked at run time, since later code relies on the type.
#include "codegen/instructions.h"

// Allocating

enum { MIN_ALIGNMENT = 64, MAX_STACK_BYTES = 128 << 10 };

Ir multiply_saturating(Translator *t, Ir a, Ir b) {
  if (ir_equals(a, 1)) return b;
  int64_t product;
  if (LLVMIsAConstantInt(a) && LLVMIsAConstantInt(b) &&
      !__builtin_mul_overflow(LLVMConstIntGetZExtValue(a), LLVMConstIntGetZExtValue(b), &product))
    return ir_index(t, product);
  Ir checked = IR_INTRINSIC(t, "llvm.umul.with.overflow", a, b);
  Ir wrapped = ir_field(t, checked, 0);
  return ir_select(t, ir_field(t, checked, 1), ir_index(t, -1), wrapped);
}

// Dynamic strides and a dynamic offset come as further operands. Without those operands, they are row-major and 0.
static MemrefParts lay_out(Translator *t, const Op *op) {
  const Type *type = op_result(op, 0)->type;
  MemrefParts memref = {0};
  int next = 0;
  for (int dim = 0; dim < type->rank; dim++)
    memref.sizes[dim] = type->sizes[dim] == DYNAMIC ? operand_ir(t, op, next++) : ir_index(t, type->sizes[dim]);
  set_row_major_strides(t, &memref, (int)type->rank);
  memref.offset = ir_index(t, type->offset == DYNAMIC ? 0 : type->offset);
  if (type->offset == DYNAMIC && next < op->operand_count) memref.offset = operand_ir(t, op, next++);
  for (int dim = 0; type->strides && dim < type->rank; dim++) {
    if (type->strides[dim] != DYNAMIC)
      memref.strides[dim] = ir_index(t, type->strides[dim]);
    else if (next < op->operand_count)
      memref.strides[dim] = operand_ir(t, op, next++);
  }
  return memref;
}

static Ir bytes_needed(Translator *t, const Type *type, const MemrefParts *memref) {
  Ir count = type->strides ? IR_INTRINSIC(t, "llvm.uadd.sat", memref->offset, ir_index(t, 1)) : ir_index(t, 1);
  for (int dim = 0; dim < type->rank; dim++) {
    if (type->strides) {
      Ir last = IR_INTRINSIC(t, "llvm.usub.sat", memref->sizes[dim], ir_index(t, 1));
      count = IR_INTRINSIC(t, "llvm.uadd.sat", count, multiply_saturating(t, last, memref->strides[dim]));
    } else {
      count = multiply_saturating(t, count, memref->sizes[dim]);
    }
  }
  return multiply_saturating(t, count, ir_index(t, memory_bytes(type->element)));
}

// Calls `function` of embedded/, whose last arguments are `rest`.
static void allocate_on_heap(Translator *t, MemrefParts *memref, Ir bytes, int64_t alignment, const char *function,
                             Ir *rest, int rest_count) {
  t->allocates = true;
  Ir least = NULL;
  for (Ir *size = memref->sizes; size < memref->sizes + MAX_RANK && *size; size++)
    if (!LLVMIsConstant(*size) || LLVMConstIntGetSExtValue(*size) < 0)
      least = least ? IR_INTRINSIC(t, "llvm.smin", least, *size) : *size;
  int64_t slack = BLOCK_HEADER_BYTES + alignment - 1;
  Ir arguments[8] = {t->frame->thread, fault_place(t), least ? least : ir_index(t, 0), bytes, ir_index(t, slack)};
  int count = 5;
  for (int i = 0; i < rest_count; i++) arguments[count++] = rest[i];
  memref->allocated = call_support(t, function, arguments, count);
  unwind_if(t, LLVMBuildIsNull(t->builder, memref->allocated, ""));
  Ir beyond = ir_bytes_on(t, memref->allocated, slack);
  memref->aligned =
      ir_intrinsic(t, "llvm.ptrmask", (LLVMTypeRef[]){t->ptr, t->i64}, 2, IR_LIST(beyond, ir_index(t, -alignment)));
}

static bool allocate_on_stack(Translator *t, MemrefParts *memref, Ir bytes, int64_t alignment) {
  if (!LLVMIsAConstantInt(bytes)) return false;
  int64_t size = LLVMConstIntGetSExtValue(bytes);
  if (size < 0 || size > MAX_STACK_BYTES - t->frame->stack_bytes - alignment) return false;
  t->frame->stack_bytes += size;
  memref->aligned = frame_slot(t, LLVMArrayType2(t->i8, size));
  LLVMSetAlignment(memref->aligned, alignment);
  memref->allocated = LLVMConstNull(t->ptr);
  return true;
}

static void allocate_in_frame(Translator *t, const Op *op, MemrefParts *memref, Ir bytes, int64_t alignment) {
  ValueList live = {0};
  bool are_all = alloca_live_aliases(t, op, &live);
  if (are_all && !live.count && allocate_on_stack(t, memref, bytes, alignment)) return;
  if (!are_all && t->frame->op->kind != OP_FUNC) { // It may outlive this frame, so the end of the call frees it.
    allocate_on_heap(t, memref, bytes, alignment, "sair.heap_allocate", IR_LIST(ir_i32(t, OWNER_CALL)));
  } else {
    Ir list = frame_slot(t, t->ptr), roots = frame_slot(t, LLVMArrayType2(t->ptr, live.count));
    VEC_PUSH(t->arena, &t->frame->heap_slots, list);
    for (int i = 0; i < live.count; i++)
      LLVMBuildStore(t->builder, value_memref(t, live.items[i])->aligned, ir_bytes_on(t, roots, i * sizeof(void *)));
    allocate_on_heap(t, memref, bytes, alignment, "sair.heap_renew",
                     IR_LIST(list, roots, ir_i32(t, are_all ? live.count : -1)));
  }
  memref->allocated = LLVMConstNull(t->ptr);
}

int64_t array_alignment(const Op *op) {
  int64_t alignment = MIN_ALIGNMENT;
  while (alignment < min_int(op_int_attr(op, "alignment", 0), 1 << 30)) alignment *= 2;
  return alignment;
}

void translate_allocation(Translator *t, const Op *op) {
  MemrefParts memref = lay_out(t, op);
  Ir bytes = bytes_needed(t, op_result(op, 0)->type, &memref);
  int64_t alignment = array_alignment(op);
  if (op->kind == OP_ALLOC)
    allocate_on_heap(t, &memref, bytes, alignment, "sair.heap_allocate", IR_LIST(ir_i32(t, allocation_owner(t, op))));
  else
    allocate_in_frame(t, op, &memref, bytes, alignment);
  bind_memref(t, op_result(op, 0), memref);
}

void translate_dealloc(Translator *t, const Op *op) {
  const MemrefParts *memref = value_memref(t, dealloc_memref(op));
  CALL_SUPPORT(t, "sair.heap_release", t->frame->thread, memref->allocated, memref->aligned);
}

// Views

static const MemrefParts *source_of(Translator *t, const Op *op) { return value_memref(t, op_source(op)); }

static void translate_mixed(Translator *t, const Mixed *list, int count, Ir *irs) {
  for (int i = 0; i < count; i++) irs[i] = list[i].value ? value_ir(t, list[i].value) : ir_index(t, list[i].constant);
}

// Reads a list of constants and operands, and moves `next_operand` past the operands that it takes.
static void read_mixed(Translator *t, const Op *op, const char *name, int *next_operand, Ir *irs) {
  Mixed list[MAX_RANK];
  int count = mixed_list_read(op, name, *next_operand, list);
  translate_mixed(t, list, count, irs);
  for (int i = 0; i < count; i++) *next_operand += list[i].value != NULL;
}

void translate_dim(Translator *t, const Op *op) {
  const MemrefParts *memref = source_of(t, op);
  Ir wanted = value_ir(t, dim_index(op)), size = ir_index(t, 0);
  for (int dim = 0; dim < stored_rank(op_source(op)->type); dim++) {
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

// Faults unless `actual` equals what the result's type claims, or `excuse`, which may be null, holds.
static void check_claim(Translator *t, const char *what, Ir actual, Ir claimed, Ir excuse) {
  if (actual == claimed) return;
  Ir holds = ir_compare(t, LLVMIntEQ, actual, claimed);
  const char *verb = t->op->kind == OP_MEMREF_CAST ? "cast to" : "viewed as";
  const char *message =
      arena_printf(t->arena, "%s of %s is {0}, but it is %s {1}", what, memref_name(t, op_source(t->op)), verb);
  fault_unless(t, excuse ? ir_binary(t, LLVMOr, holds, excuse) : holds, message, IR_LIST(actual, claimed));
}

// Makes `view` the result of `op`, and checks what the result's type says of it.
static void bind_checked(Translator *t, const Op *op, MemrefParts view) {
  const Type *from = op_source(op)->type, *type = op_result(op, 0)->type;
  bind_memref(t, op_result(op, 0), view);
  if (type->rank == UNRANKED) return;
  int rank = (int)type->rank;
  MemrefParts claimed = *value_memref(t, op_result(op, 0));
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
  const Type *from = op_source(op)->type, *to = op_result(op, 0)->type;
  MemrefParts view = *source_of(t, op);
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
  const MemrefParts *source = source_of(t, op);
  MemrefParts view = *source;
  for (int dim = 0, kept = 0; dim < slice.rank; dim++) {
    view.offset = ir_add(t, view.offset, ir_mul(t, offsets[dim], source->strides[dim]));
    if (dropped >> dim & 1) continue;
    view.sizes[kept] = sizes[dim];
    view.strides[kept++] = ir_mul(t, source->strides[dim], steps[dim]);
  }
  bind_checked(t, op, view);
}

void translate_reinterpret_cast(Translator *t, const Op *op) {
  MemrefParts view = *source_of(t, op);
  int next_operand = 1;
  read_mixed(t, op, "static_offsets", &next_operand, &view.offset);
  read_mixed(t, op, "static_sizes", &next_operand, view.sizes);
  read_mixed(t, op, "static_strides", &next_operand, view.strides);
  bind_checked(t, op, view);
}

void translate_expand_shape(Translator *t, const Op *op) {
  const MemrefParts *source = source_of(t, op);
  MemrefParts view = *source;
  read_mixed(t, op, "static_output_shape", &(int){1}, view.sizes);
  set_row_major_strides(t, &view, (int)op_result(op, 0)->type->rank);
  const Attr *groups = op_attr(op, "reassociation");
  for (int group = 0; group < groups->count; group++) {
    Ir product = ir_index(t, 1);
    for (int i = groups->items[group]->count - 1; i >= 0; i--) {
      int64_t dim = groups->items[group]->items[i]->integer;
      view.strides[dim] = ir_mul(t, source->strides[group], product);
      product = multiply_saturating(t, product, view.sizes[dim]); // A wrapped product could equal any size.
    }
    fault_unless(t, ir_compare(t, LLVMIntEQ, source->sizes[group], product),
                 "a dimension of size {0} is expanded into sizes whose product is {1}",
                 IR_LIST(source->sizes[group], product));
  }
  bind_memref(t, op_result(op, 0), view);
}

// Dynamic strides may leave gaps inside a group, which the verifier cannot see.
static void check_merged(Translator *t, const Op *op, int64_t dim, Ir wanted, Ir is_unit) {
  const Type *type = op_source(op)->type;
  if (!type->strides) return;
  const MemrefParts *source = source_of(t, op);
  Ir is_moot = ir_binary(t, LLVMOr, is_unit, is_empty(t, source->sizes, (int)type->rank));
  fault_unless(t, ir_binary(t, LLVMOr, is_moot, ir_compare(t, LLVMIntEQ, source->strides[dim], wanted)),
               "dimension {0} has stride {1}, not {2}, so it cannot be merged with the next",
               IR_LIST(ir_index(t, dim), source->strides[dim], wanted));
}

// A group takes the stride of its last dimension whose size is not 1.
void translate_collapse_shape(Translator *t, const Op *op) {
  const MemrefParts *source = source_of(t, op);
  MemrefParts view = *source;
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
  const MemrefParts *source = source_of(t, op);
  int rank = stored_rank(op_source(op)->type);
  bind_memref(t, op_result(op, 0), *source);
  bind_ir(t, op_result(op, 1), source->offset);
  for (int dim = 0; dim < rank; dim++) {
    bind_ir(t, op_result(op, 2 + dim), source->sizes[dim]);
    bind_ir(t, op_result(op, 2 + rank + dim), source->strides[dim]);
  }
}

void translate_byte_view(Translator *t, const Op *op) {
  const Type *type = op_result(op, 0)->type;
  const MemrefParts *bytes = value_memref(t, op_source(op));
  Ir shift = value_ir(t, byte_view_shift(op)), size = bytes->sizes[0];
  fault_unless(t, ir_compare(t, LLVMIntULE, shift, size), "a view at byte {0} is out of bounds for {1} bytes",
               IR_LIST(shift, size));
  MemrefParts view = {.allocated = bytes->allocated, .offset = ir_index(t, 0)};
  view.aligned = ir_element_at(t, t->i8, bytes->data, shift);
  // Dividing the room, unlike multiplying the sizes, cannot overflow.
  Ir room = ir_binary_int(t, LLVMUDiv, ir_binary(t, LLVMSub, size, shift), type_bytes(type->element));
  Ir is_empty = LLVMConstNull(t->i1);
  for (int dim = 0, next = 2; dim < type->rank; dim++) {
    Ir count = view.sizes[dim] =
        type->sizes[dim] == DYNAMIC ? operand_ir(t, op, next++) : ir_index(t, type->sizes[dim]);
    fault_unless(t, ir_compare_int(t, LLVMIntSGE, count, 0), "an array cannot have the size {0}", IR_LIST(count));
    is_empty = ir_binary(t, LLVMOr, is_empty, ir_compare_int(t, LLVMIntEQ, count, 0));
    room = ir_binary(t, LLVMUDiv, room, IR_INTRINSIC(t, "llvm.umax", count, ir_index(t, 1)));
  }
  fault_unless(t, ir_binary(t, LLVMOr, is_empty, ir_compare_int(t, LLVMIntNE, room, 0)),
               "the end of a view at byte {0} is out of bounds for {1} bytes", IR_LIST(shift, size));
  set_row_major_strides(t, &view, (int)type->rank);
  bind_memref(t, op_result(op, 0), view);
}
