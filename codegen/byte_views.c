// `memref.view`, which reads a stretch of bytes as an array of another type.
#include "codegen/instructions.h"

void translate_byte_view(Translator *t, const Op *op) {
  const Type *type = op_result(op, 0)->type;
  const Memref *bytes = value_memref(t, op_operand(op, 0));
  Ir shift = operand_ir(t, op, 1), size = bytes->sizes[0];
  fault_unless(t, ir_compare(t, LLVMIntULE, shift, size), "a view at byte {0} is out of bounds for {1} bytes",
               IR_LIST(shift, size));
  Memref view = {.allocated = bytes->allocated, .offset = ir_index(t, 0)};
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
