// `memref.alloc`, `memref.alloca` and `memref.dealloc`. An `alloca` has one place in its frame, which each run of the
// op uses again. One that is large, or of dynamic size, lives on the heap: an overflowing stack cannot be reported.
#include "codegen/instructions.h"
#include "sair/support/integers.h"

enum {
  MIN_ALIGNMENT = 64,
  BLOCK_HEADER_BYTES = 24, // The size of `%block` in support.c.
  MAX_STACK_BYTES = 128 << 10,
};

// Sticks at the largest value, which no allocation survives.
static Ir multiply_saturating(Translator *t, Ir a, Ir b) {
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

static void allocate_on_heap(Translator *t, Memref *memref, Ir bytes, int64_t alignment) {
  t->allocates = true;
  Ir least = NULL;
  for (Ir *size = memref->sizes; size < memref->sizes + MAX_RANK && *size; size++)
    if (!LLVMIsConstant(*size) || LLVMConstIntGetSExtValue(*size) < 0)
      least = least ? IR_INTRINSIC(t, "llvm.smin", least, *size) : *size;
  int64_t slack = BLOCK_HEADER_BYTES + alignment - 1;
  memref->allocated = CALL_SUPPORT(t, "sair.allocate", t->frame->state, fault_place(t), least ? least : ir_index(t, 0),
                                   bytes, ir_index(t, slack));
  unwind_if(t, LLVMBuildIsNull(t->builder, memref->allocated, ""));
  Ir beyond = ir_element_at(t, t->i8, memref->allocated, ir_index(t, slack));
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

static void allocate_in_frame(Translator *t, Memref *memref, Ir bytes, int64_t alignment) {
  if (allocate_on_stack(t, memref, bytes, alignment)) return;
  Ir slot = frame_slot(t, t->ptr);
  VEC_PUSH(t->arena, &t->frame->heap_slots, slot);
  CALL_SUPPORT(t, "sair.drop", t->frame->state, ir_load(t, t->ptr, slot));
  allocate_on_heap(t, memref, bytes, alignment);
  LLVMBuildStore(t->builder, memref->allocated, slot);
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
  (op->kind == OP_ALLOC ? allocate_on_heap : allocate_in_frame)(t, &memref, bytes, array_alignment(op));
  bind_memref(t, op_result(op, 0), memref);
}

void translate_dealloc(Translator *t, const Op *op) {
  const Memref *memref = value_memref(t, op_operand(op, 0));
  CALL_SUPPORT(t, "sair.release", t->frame->state, memref->allocated, memref->aligned);
}
