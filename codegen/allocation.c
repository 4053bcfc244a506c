// `memref.alloc`, `memref.alloca` and `memref.dealloc`. An `alloca` has one place in its frame, which each run of the
// op uses again. It lives on the heap instead if it is large or of dynamic size, or if an earlier run may still be
// alive.
#include "codegen/instructions.h"
#include "codegen/lifetimes.h"
#include "sair/support/support.h"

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

// Dynamic strides and offsets come as further operands; without those, they are row-major and 0.
static Memref lay_out(Translator *t, const Op *op) {
  const Type *type = op_result(op, 0)->type;
  Memref memref = {0};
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

static Ir bytes_needed(Translator *t, const Type *type, const Memref *memref) {
  Ir count = type->strides ? IR_INTRINSIC(t, "llvm.uadd.sat", memref->offset, ir_index(t, 1)) : ir_index(t, 1);
  for (int dim = 0; dim < type->rank; dim++) {
    if (type->strides) {
      Ir last = IR_INTRINSIC(t, "llvm.usub.sat", memref->sizes[dim], ir_index(t, 1));
      count = IR_INTRINSIC(t, "llvm.uadd.sat", count, multiply_saturating(t, last, memref->strides[dim]));
    } else {
      count = multiply_saturating(t, count, memref->sizes[dim]);
    }
  }
  return multiply_saturating(t, count, ir_index(t, element_bytes(type->element)));
}

// Calls `function`, whose last arguments are `rest`.
static void allocate_on_heap(Translator *t, Memref *memref, Ir bytes, int64_t alignment, const char *function, Ir *rest,
                             int rest_count) {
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

static bool allocate_on_stack(Translator *t, Memref *memref, Ir bytes, int64_t alignment) {
  if (!LLVMIsAConstantInt(bytes)) return false;
  int64_t size = LLVMConstIntGetSExtValue(bytes);
  if (size < 0 || size > MAX_STACK_BYTES - t->frame->stack_bytes - alignment) return false;
  t->frame->stack_bytes += size;
  memref->aligned = frame_slot(t, LLVMArrayType2(t->i8, size));
  LLVMSetAlignment(memref->aligned, alignment);
  memref->allocated = LLVMConstNull(t->ptr);
  return true;
}

static void allocate_in_frame(Translator *t, const Op *op, Memref *memref, Ir bytes, int64_t alignment) {
  ValueList keepers = {0};
  bool are_all = alloca_keepers(t, op, &keepers);
  if (are_all && !keepers.count && allocate_on_stack(t, memref, bytes, alignment)) return;
  if (!are_all && t->frame->op->kind != OP_FUNC) { // It outlives this frame, so it is left to the end of the call.
    allocate_on_heap(t, memref, bytes, alignment, "sair.heap_allocate", IR_LIST(ir_i32(t, OWNER_CALL)));
  } else {
    Ir list = frame_slot(t, t->ptr), roots = frame_slot(t, LLVMArrayType2(t->ptr, keepers.count));
    VEC_PUSH(t->arena, &t->frame->heap_slots, list);
    for (int i = 0; i < keepers.count; i++)
      LLVMBuildStore(t->builder, value_memref(t, keepers.items[i])->aligned, ir_bytes_on(t, roots, i * sizeof(void *)));
    allocate_on_heap(t, memref, bytes, alignment, "sair.heap_renew",
                     IR_LIST(list, roots, ir_i32(t, are_all ? keepers.count : -1)));
  }
  memref->allocated = LLVMConstNull(t->ptr);
}

int64_t array_alignment(const Op *op) {
  int64_t alignment = MIN_ALIGNMENT;
  while (alignment < min_int(op_int_attr(op, "alignment", 0), 1 << 30)) alignment *= 2;
  return alignment;
}

void translate_allocation(Translator *t, const Op *op) {
  Memref memref = lay_out(t, op);
  Ir bytes = bytes_needed(t, op_result(op, 0)->type, &memref);
  int64_t alignment = array_alignment(op);
  if (op->kind == OP_ALLOC)
    allocate_on_heap(t, &memref, bytes, alignment, "sair.heap_allocate", IR_LIST(ir_i32(t, allocation_owner(t, op))));
  else
    allocate_in_frame(t, op, &memref, bytes, alignment);
  bind_memref(t, op_result(op, 0), memref);
}

void translate_dealloc(Translator *t, const Op *op) {
  const Memref *memref = value_memref(t, op_operand(op, 0));
  CALL_SUPPORT(t, "sair.heap_release", t->frame->thread, memref->allocated, memref->aligned);
}
