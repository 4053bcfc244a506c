// `vector.print`, as calls of the functions that MLIR's runner library has, and our JIT too.
#include "codegen/instructions.h"

#include <string.h>

static void print_with(Translator *t, const char *function, Ir argument) {
  ir_call_import(t, function, t->no_type, &argument, argument != NULL);
}

static void print_scalar(Translator *t, const Type *type, Ir scalar) {
  switch (type->kind) {
  case TYPE_F64: print_with(t, "printF64", scalar); break;
  case TYPE_F32: print_with(t, "printF32", scalar); break;
  case TYPE_F16:
  case TYPE_BF16: {
    Ir bits = ir_cast(t, LLVMBitCast, scalar, LLVMInt16TypeInContext(t->llvm));
    print_with(t, type->kind == TYPE_F16 ? "printF16" : "printBF16", ir_resize(t, bits, t->i32, false));
    break;
  }
  default:
    print_with(t, type->kind == TYPE_INDEX ? "printU64" : "printI64", ir_resize(t, scalar, t->i64, type->bits > 1));
  }
}

// Prints the `outer`-th part of the vector that spans the dimensions from `dim` on: ( ( 1, 2 ), ( 3, 4 ) ).
static void print_part(Translator *t, const Type *type, Ir lanes, int dim, Ir outer) {
  if (dim && dim >= type->rank) {
    print_scalar(t, type->element, load_from(t, type->element, advance(t, type->element, lanes, outer)));
    return;
  }
  Ir size = ir_index(t, type->rank ? type->sizes[dim] : 1);
  print_with(t, "printOpen", NULL);
  IrLoop loop = ir_loop_begin(t, ir_index(t, 0), size);
  LLVMBasicBlockRef after = ir_if_begin(t, ir_compare_int(t, LLVMIntNE, loop.index, 0));
  print_with(t, "printComma", NULL);
  ir_if_end(t, after);
  print_part(t, type, lanes, dim + 1, ir_add(t, ir_mul(t, outer, size), loop.index));
  ir_loop_end(t, &loop, ir_index(t, 1));
  print_with(t, "printClose", NULL);
}

static void print_punctuation(Translator *t, const Attr *punctuation) {
  static const char *const functions[][2] = {
      {"<newline>", "printNewline"}, {"<comma>", "printComma"}, {"<open>", "printOpen"}, {"<close>", "printClose"}};
  for (int i = 0; i < COUNT_OF(functions); i++)
    if (strstr(punctuation ? punctuation->string : "<newline>", functions[i][0])) print_with(t, functions[i][1], NULL);
}

void translate_print(Translator *t, const Op *op) {
  const Attr *literal = op_attr(op, "stringLiteral");
  if (literal) {
    print_with(t, "printString", ir_string(t, literal->string));
    return;
  }
  if (op->operand_count) {
    const Value *value = op_operand(op, 0);
    if (value->type->kind == TYPE_VECTOR)
      print_part(t, value->type, vector_in_memory(t, value), 0, ir_index(t, 0));
    else
      print_scalar(t, value->type, value_ir(t, value));
  }
  print_punctuation(t, op_attr(op, "punctuation"));
}
