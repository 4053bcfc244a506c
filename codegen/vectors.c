// The `vector` ops that work on values alone: those that rearrange, combine or print lanes. A vector of any rank is
// flat, in row-major order, so a position in it is one lane number.
#include "codegen/instructions.h"

#include <assert.h>
#include <string.h>

// The first lane at the position of an extraction or an insertion.
static Ir first_lane(Translator *t, const Op *op, const Type *vector, int next_operand) {
  const Attr *position = op_attr(op, "static_position");
  Ir lane = ir_index(t, 0);
  for (int dim = 0; dim < vector->rank; dim++) {
    int64_t known = dim < position->count ? position->ints[dim] : 0;
    Ir index = known == DYNAMIC ? operand_ir(t, op, next_operand++) : ir_index(t, known);
    Ir size = ir_index(t, vector->sizes[dim]);
    if (known == DYNAMIC)
      fault_unless(t, ir_compare(t, LLVMIntULT, index, size),
                   "position {0} is out of bounds for a dimension of a vector, whose size is {1}",
                   IR_LIST(index, size));
    lane = ir_add(t, ir_mul(t, lane, size), index);
  }
  return lane;
}

static Ir extract(Translator *t, const Op *op) {
  const Type *part = op_result(op, 0)->type;
  Ir vector = value_ir(t, op_source(op)), first = first_lane(t, op, op_source(op)->type, 1);
  if (part->kind != TYPE_VECTOR) return LLVMBuildExtractElement(t->builder, vector, first, "");
  Ir result = LLVMGetPoison(llvm_type(t, part));
  for (int i = 0; i < ir_lanes(result); i++) {
    Ir lane = LLVMBuildExtractElement(t->builder, vector, ir_binary_int(t, LLVMAdd, first, i), "");
    result = LLVMBuildInsertElement(t->builder, result, lane, ir_index(t, i), "");
  }
  return result;
}

static Ir insert(Translator *t, const Op *op) {
  Ir part = value_ir(t, op_source(op)), vector = value_ir(t, op_destination(op));
  Ir first = first_lane(t, op, op_destination(op)->type, 2);
  if (!ir_lanes(part)) return LLVMBuildInsertElement(t->builder, vector, part, first, "");
  for (int i = 0; i < ir_lanes(part); i++) {
    Ir lane = LLVMBuildExtractElement(t->builder, part, ir_index(t, i), "");
    vector = LLVMBuildInsertElement(t->builder, vector, lane, ir_binary_int(t, LLVMAdd, first, i), "");
  }
  return vector;
}

// LLVM wants two vectors of one length, so the shorter is padded.
static Ir translate_shuffle(Translator *t, const Op *op) {
  const Attr *mask = op_attr(op, "mask");
  Ir a = value_ir(t, op_lhs(op)), b = value_ir(t, op_rhs(op));
  int64_t count = mask->count;
  int64_t length = max_int(ir_lanes(a), ir_lanes(b)), *choices = ARENA_NEW(t->arena, int64_t, count);
  for (int64_t i = 0; i < count; i++) {
    int64_t lane = mask->items[i]->integer;
    choices[i] = lane < ir_lanes(a) ? lane : lane - ir_lanes(a) + length;
  }
  Ir padded = ir_slice(t, a, 0, length);
  Ir result = ir_shuffle(t, padded, ir_slice(t, b, 0, length), choices, count);
  // A step of a transpose is one instruction as it is. LLVM would search at length for ways to merge it with the next.
  bool is_step =
      a != b && LLVMTypeOf(a) == LLVMTypeOf(result) && (ir_element_type(a) == t->f32 || ir_element_type(a) == t->f64);
  return is_step ? IR_INTRINSIC(t, "llvm.arithmetic.fence", result) : result;
}

// Combines parts of the vector until at most two lanes are left. The parts are powers of two, since LLVM handles any
// other length lane by lane.
static Ir fold_lanes(Translator *t, OpKind kind, const Type *type, Ir vector) {
  int lanes = ir_lanes(vector), part = is_power_of_two(lanes) ? lanes / 2 : lanes & -lanes;
  if (part < 2) return vector;
  Ir folded = ir_slice(t, vector, 0, part);
  for (int first = part; first < lanes; first += part)
    folded = compute(t, kind, type, IR_LIST(folded, ir_slice(t, vector, first, part)));
  return fold_lanes(t, kind, type, folded);
}

// Under strict floats, a sum or a product goes lane by lane from the start.
static Ir reduce(Translator *t, const Op *op) {
  const Type *type = op_result(op, 0)->type;
  OpKind kind = vector_reduction_combiner(op);
  Ir vector = value_ir(t, op_source(op)), result = op->operand_count > 1 ? operand_ir(t, op, 1) : NULL;
  if (!result && (kind == OP_ORI || kind == OP_ANDI)) // One instruction, on a mask.
    return IR_INTRINSIC(t, kind == OP_ORI ? "llvm.vector.reduce.or" : "llvm.vector.reduce.and", vector);

  bool is_ordered = t->machine->strict_fp && (kind == OP_ADDF || kind == OP_MULF);
  bool is_negated = kind == OP_MAXIMUMF && t->machine->prefers_minimum && type->bits >= 32;
  if (is_negated) {
    kind = OP_MINIMUMF;
    vector = LLVMBuildFNeg(t->builder, vector, "");
    if (result) result = LLVMBuildFNeg(t->builder, result, "");
  }
  if (!is_ordered) vector = fold_lanes(t, kind, type, vector);
  for (int i = 0; i < ir_lanes(vector); i++) {
    Ir lane = LLVMBuildExtractElement(t->builder, vector, ir_index(t, i), "");
    result = result ? compute(t, kind, type, IR_LIST(result, lane)) : lane;
  }
  return is_negated ? LLVMBuildFNeg(t->builder, result, "") : result;
}

// Compares in 32 bits, which takes half the registers.
static Ir create_mask(Translator *t, const Op *op) {
  const Type *type = op_result(op, 0)->type;
  int lanes = (int)type_element_count(type);
  Ir mask = NULL;
  for (int dim = op->operand_count - 1, stride = 1; dim >= 0; dim--) {
    int size = type->rank ? (int)type->sizes[dim] : 1;
    Ir *indices = ARENA_NEW(t->arena, Ir, lanes);
    for (int lane = 0; lane < lanes; lane++) indices[lane] = ir_i32(t, lane / stride % size);
    Ir bound = IR_INTRINSIC(t, "llvm.smin", operand_ir(t, op, dim), ir_index(t, size));
    bound = ir_resize(t, IR_INTRINSIC(t, "llvm.smax", bound, ir_index(t, 0)), t->i32, true);
    Ir is_inside = ir_compare(t, LLVMIntSLT, LLVMConstVector(indices, lanes), ir_splat(t, bound, lanes));
    mask = mask ? ir_binary(t, LLVMAnd, mask, is_inside) : is_inside;
    stride *= size;
  }
  return mask;
}

Ir translate_vector_op(Translator *t, const Op *op) {
  switch (op->kind) {
  case OP_VECTOR_BROADCAST:
    return ir_splat(t, value_ir(t, op_source(op)), (int)type_element_count(op_result(op, 0)->type));
  case OP_VECTOR_SHAPE_CAST: return value_ir(t, op_source(op));
  case OP_VECTOR_EXTRACT: return extract(t, op);
  case OP_VECTOR_INSERT: return insert(t, op);
  case OP_VECTOR_SHUFFLE: return translate_shuffle(t, op);
  case OP_VECTOR_REDUCTION: return reduce(t, op);
  default: assert(op->kind == OP_VECTOR_CREATE_MASK); return create_mask(t, op);
  }
}

// `vector.print` becomes calls of the functions that MLIR's runner library has, and our JIT too.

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
    const Value *value = op_source(op);
    if (value->type->kind == TYPE_VECTOR)
      print_part(t, value->type, vector_in_memory(t, value), 0, ir_index(t, 0));
    else
      print_scalar(t, value->type, value_ir(t, value));
  }
  print_punctuation(t, op_attr(op, "punctuation"));
}
