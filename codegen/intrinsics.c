// The ops for which a processor has something faster than what LLVM would choose. Each function asks the `Machine`, and
// falls back to plain instructions, so the others need not know the target. Dot products arrive as the ordinary ops
// that define them, and are recognised again here:
//   sum + extsi(a.low) * extsi(b.low) + extsi(a.high) * extsi(b.high)      →      sum + pmaddwd(a, b)
#include "codegen/instructions.h"

#include "sair/analysis/analysis.h"

#include <math.h>

typedef Ir RegisterOp(Translator *t, Ir a, Ir b, int option);

static bool is_single(const Translator *t, Ir x) { return ir_element_type(x) == t->f32; }
static int bits_of(const Translator *t, Ir x) { return ir_lanes(x) * (ir_element_type(x) == t->f64 ? 64 : 32); }

// Whether halving `x` leads to whole registers.
static bool fills_registers(const Translator *t, Ir x) {
  return bits_of(t, x) >= t->machine->vector_bits && !(ir_lanes(x) & (ir_lanes(x) - 1));
}

// A processor's intrinsic takes exactly one register, so a longer vector is split, and the results are joined.
static Ir on_each_register(Translator *t, RegisterOp *apply, Ir a, Ir b, int option) {
  if (bits_of(t, a) == t->machine->vector_bits) return apply(t, a, b, option);
  int half = ir_lanes(a) / 2;
  Ir parts[2];
  for (int i = 0; i < 2; i++) {
    Ir part_of_a = ir_slice(t, a, i ? half : 0, half);
    parts[i] = on_each_register(t, apply, part_of_a, ir_slice(t, b, i ? half : 0, half), option);
  }
  return LLVMBuildShuffleVector(t->builder, parts[0], parts[1], ir_iota(t, t->i32, ir_lanes(a)), "");
}

// Reciprocal roots

// The estimate is good to 14 bits.
static Ir estimate_root(Translator *t, Ir x, Ir unused, int all_lanes) {
  Ir mask = LLVMConstInt(LLVMInt16TypeInContext(t->llvm), all_lanes, false);
  return ir_intrinsic(t, "llvm.x86.avx512.rsqrt14.ps.512", NULL, 0, IR_LIST(x, unused, mask));
}

// A scalar or a narrow vector takes the same instruction, since another way to the root might round otherwise.
static Ir estimate_roots(Translator *t, Ir x) {
  int lanes = 16;
  while (lanes < ir_lanes(x)) lanes *= 2;
  Ir whole = ir_lanes(x) ? ir_slice(t, x, 0, lanes) : ir_splat(t, x, lanes);
  Ir roots = on_each_register(t, estimate_root, whole, whole, UINT16_MAX);
  return ir_lanes(x) ? ir_slice(t, roots, 0, ir_lanes(x))
                     : LLVMBuildExtractElement(t->builder, roots, ir_i32(t, 0), "");
}

// One step of Newton's method: y + y/2 × (1 - x y²). At 0 and infinity that is NaN, and the estimate is exact.
static Ir refine_root(Translator *t, Ir x) {
  Ir y = estimate_roots(t, x), root = ir_binary(t, LLVMFMul, x, y);
  Ir error = IR_INTRINSIC(t, "llvm.fmuladd", root, y, ir_float_like(t, x, -1));
  Ir refined = IR_INTRINSIC(t, "llvm.fmuladd", ir_binary(t, LLVMFMul, y, ir_float_like(t, x, -0.5)), error, y);
  return ir_select(t, ir_is_nan(t, root), y, refined);
}

// AVX's estimate takes a subnormal for 0, and mending that costs more than dividing.
Ir reciprocal_root(Translator *t, Ir x) {
  if (!t->machine->strict_fp && t->is_x86 && t->machine->vector_bits == 512 && is_single(t, x))
    return refine_root(t, x);
  return ir_binary(t, LLVMFDiv, ir_float_like(t, x, 1), IR_INTRINSIC(t, "llvm.sqrt", x));
}

// Minimum and maximum

// AVX-512's `vrange` orders the zeros, but lets NaN lose.
static Ir extremum_by_range(Translator *t, Ir a, Ir b, int is_least) {
  enum { LEAST = 4, GREATEST = 5, CURRENT_ROUNDING = 4 };
  Ir are_numbers = ir_compare_floats(t, LLVMRealORD, a, b);
  Ir mask = LLVMBuildBitCast(t->builder, are_numbers, LLVMIntTypeInContext(t->llvm, ir_lanes(a)), "");
  const char *name = is_single(t, a) ? "llvm.x86.avx512.mask.range.ps.512" : "llvm.x86.avx512.mask.range.pd.512";
  Ir choice = ir_i32(t, is_least ? LEAST : GREATEST);
  return ir_intrinsic(t, name, NULL, 0,
                      IR_LIST(a, b, choice, ir_float_like(t, a, NAN), mask, ir_i32(t, CURRENT_ROUNDING)));
}

// `minps` gives its second operand for two zeros or a NaN. Taken both ways round, the bits of both keep -0 and NaN.
static Ir least_both_ways(Translator *t, Ir a, Ir b) {
  LLVMTypeRef integer = is_single(t, a) ? t->i32 : t->i64;
  Ir one_way = ir_cast(t, LLVMBitCast, ir_select(t, ir_compare_floats(t, LLVMRealOLT, a, b), a, b), integer);
  Ir other_way = ir_cast(t, LLVMBitCast, ir_select(t, ir_compare_floats(t, LLVMRealOLT, b, a), b, a), integer);
  return LLVMBuildBitCast(t->builder, ir_binary(t, LLVMOr, one_way, other_way), LLVMTypeOf(a), "");
}

static Ir negate(Translator *t, Ir x) { return LLVMBuildFNeg(t->builder, x, ""); }

// On x86, LLVM's own intrinsic takes five instructions, unless an operand is a constant other than 0.
Ir extremum(Translator *t, bool is_least, Ir a, Ir b) {
  if (LLVMIsConstant(a) && !LLVMIsConstant(b)) return extremum(t, is_least, b, a);
  if (t->is_x86 && !is_least && LLVMIsNull(b)) return ir_select(t, ir_compare_floats(t, LLVMRealUGT, a, b), a, b);
  if (!t->is_x86 || LLVMIsConstant(b)) return IR_INTRINSIC(t, is_least ? "llvm.minimum" : "llvm.maximum", a, b);
  if (t->machine->vector_bits == 512 && fills_registers(t, a))
    return on_each_register(t, extremum_by_range, a, b, is_least);
  if (is_least) return least_both_ways(t, a, b);
  a = negate(t, a);
  return negate(t, least_both_ways(t, a, negate(t, b)));
}

// Tables

// The instruction moves parts of `part_bits`. If a lane has two such parts, its offset o becomes two: 2o and 2o + 1.
static Ir permute_parts(Translator *t, const char *name, int part_bits, Ir table, Ir offsets) {
  int lane_bits = (int)LLVMGetIntTypeWidth(ir_element_type(offsets));
  if (lane_bits > part_bits) {
    offsets = ir_binary_int(t, LLVMShl, offsets, 1);
    offsets =
        ir_binary(t, LLVMOr, offsets, ir_binary_int(t, LLVMShl, ir_binary_int(t, LLVMAdd, offsets, 1), part_bits));
  }
  LLVMTypeRef parts = LLVMVectorType(LLVMIntTypeInContext(t->llvm, part_bits), ir_lanes(table) * lane_bits / part_bits);
  offsets = LLVMBuildBitCast(t->builder, offsets, parts, "");
  Ir result = ir_intrinsic(t, name, NULL, 0, IR_LIST(LLVMBuildBitCast(t->builder, table, parts, ""), offsets));
  return LLVMBuildBitCast(t->builder, result, LLVMTypeOf(table), "");
}

Ir permute(Translator *t, Ir table, Ir offsets, int element_bits) {
  offsets = ir_resize(t, offsets, LLVMIntTypeInContext(t->llvm, element_bits), true);
  int bits = ir_lanes(table) * element_bits;
  if (t->is_x86 && t->machine->vector_bits > 128 && element_bits < 32 && bits == 128)
    return permute_parts(t, "llvm.x86.ssse3.pshuf.b.128", 8, table, offsets);
  if (t->machine->has_permutes && element_bits >= 32 && bits >= 256)
    return permute_parts(t, bits == 256 ? "llvm.x86.avx2.permd" : "llvm.x86.avx512.permvar.si.512", 32, table, offsets);
  Ir result = table;
  for (int l = 0; l < ir_lanes(table); l++) {
    Ir offset = LLVMBuildExtractElement(t->builder, offsets, ir_index(t, l), "");
    Ir element = LLVMBuildExtractElement(t->builder, table, offset, "");
    result = LLVMBuildInsertElement(t->builder, result, element, ir_index(t, l), "");
  }
  return result;
}

// `pshufb` looks in 16 entries by the low four bits of an offset, and each higher bit chooses between two such results.
static Ir look_up_in_part(Translator *t, Ir table, int first, int size, Ir offsets) {
  if (size == 16) {
    Ir entries = ir_load(t, LLVMVectorType(t->i8, 16), ir_bytes_on(t, table, first));
    LLVMSetAlignment(entries, 1);
    entries = ir_slice(t, entries, 0, 32);
    return ir_intrinsic(t, "llvm.x86.avx2.pshuf.b", NULL, 0, IR_LIST(entries, ir_binary_int(t, LLVMAnd, offsets, 15)));
  }
  Ir low = look_up_in_part(t, table, first, size / 2, offsets);
  Ir high = look_up_in_part(t, table, first + size / 2, size / 2, offsets);
  Ir sign = ir_binary_int(t, LLVMMul, offsets, 256 / size);
  return ir_select(t, ir_compare_int(t, LLVMIntSLT, sign, 0), high, low);
}

Ir look_up_bytes(Translator *t, Ir table, int size, Ir offsets) {
  int half = ir_lanes(offsets) / 2;
  if (half == 16) return look_up_in_part(t, table, 0, size, offsets);
  Ir low = look_up_bytes(t, table, size, ir_slice(t, offsets, 0, half));
  Ir high = look_up_bytes(t, table, size, ir_slice(t, offsets, half, half));
  return LLVMBuildShuffleVector(t->builder, low, high, ir_iota(t, t->i32, ir_lanes(offsets)), "");
}

// Bytes to and from words

Ir extend_shuffled_bytes(Translator *t, const Op *op) {
  const Value *bytes = op_source(op);
  if (!value_is(bytes, OP_VECTOR_SHUFFLE) || bytes->op->block != op->block || bytes->type->element->bits != 8 ||
      op->results->type->element->bits != 32)
    return NULL;
  const Attr *picks = op_attr(bytes->op, "mask");
  Ir source = value_ir(t, op_lhs(bytes->op));
  int64_t count = ir_lanes(source), *choices = ARENA_NEW(t->arena, int64_t, count);
  if (count != INT64_C(4) * picks->count || op_rhs(bytes->op) != op_lhs(bytes->op)) return NULL;
  for (int64_t i = 0; i < count; i++) choices[i] = i % 4 ? count + i : picks->items[i / 4]->integer % count;
  Ir words = ir_shuffle(t, source, LLVMConstNull(LLVMTypeOf(source)), choices, count);
  return LLVMBuildBitCast(t->builder, words, LLVMVectorType(t->i32, picks->count), "");
}

// The instruction gives the least integer for a NaN, and for whatever does not fit.
static Ir truncate_floats(Translator *t, Ir x, Ir unused, int bits) {
  (void)unused;
  if (bits < 512)
    return ir_intrinsic(t, bits == 256 ? "llvm.x86.avx.cvtt.ps2dq.256" : "llvm.x86.sse2.cvttps2dq", NULL, 0, &x, 1);
  enum { CURRENT_ROUNDING = 4 };
  Ir zero = LLVMConstNull(ir_type_like(x, t->i32)), all = LLVMConstAllOnes(LLVMInt16TypeInContext(t->llvm));
  return ir_intrinsic(t, "llvm.x86.avx512.mask.cvttps2dq.512", NULL, 0,
                      IR_LIST(x, zero, all, ir_i32(t, CURRENT_ROUNDING)));
}

// LLVM turns the clamp of the integers into saturating packs.
Ir pack_floats(Translator *t, Ir x, int bits) {
  if (!t->is_x86 || !is_single(t, x) || !fills_registers(t, x)) return NULL;
  int64_t most = (INT64_C(1) << bits) - 1;
  Ir limit = ir_float_like(t, x, (double)most);
  x = ir_select(t, ir_compare_floats(t, LLVMRealOLT, limit, x), limit, x);
  Ir words = on_each_register(t, truncate_floats, x, x, t->machine->vector_bits);
  words = IR_INTRINSIC(t, "llvm.smax", words, ir_int_like(t, words, 0));
  words = IR_INTRINSIC(t, "llvm.smin", words, ir_int_like(t, words, most));
  return ir_resize(t, words, LLVMIntTypeInContext(t->llvm, bits), false);
}

// Products of narrow integers

// `pmaddwd` adds the products of the low halves and of the high halves. It wraps round, as a sum of `i32`s does.
static Ir multiply_halves(Translator *t, Ir a, Ir b, int bits) {
  const char *name = bits == 512   ? "llvm.x86.avx512.pmaddw.d.512"
                     : bits == 256 ? "llvm.x86.avx2.pmadd.wd"
                                   : "llvm.x86.sse2.pmadd.wd";
  LLVMTypeRef halves = LLVMVectorType(LLVMInt16TypeInContext(t->llvm), bits / 16);
  a = LLVMBuildBitCast(t->builder, a, halves, "");
  return ir_intrinsic(t, name, NULL, 0, IR_LIST(a, LLVMBuildBitCast(t->builder, b, halves, "")));
}

// Where both factors fit 16 bits, `pmaddwd` is faster than a full product, and LLVM merges it with a sum that follows
// into `vpdpwssd`.
Ir multiply_integers(Translator *t, const Op *op, Ir a, Ir b) {
  if (!t->machine->has_half_dots || !multiplies_halves(op) || !fills_registers(t, a))
    return ir_binary(t, LLVMMul, a, b);
  // One side loses its high halves: the broadcast, if there is one, since several products share it.
  bool is_swapped = value_is(op_lhs(op), OP_VECTOR_BROADCAST);
  Ir low_halves = ir_binary_int(t, LLVMAnd, is_swapped ? a : b, UINT16_MAX);
  return on_each_register(t, multiply_halves, is_swapped ? b : a, low_halves, t->machine->vector_bits);
}

typedef Ir DotInstruction(Translator *t, Ir sum, Ir a, Ir b);

static Ir accumulate_each_register(Translator *t, DotInstruction *add, Ir sum, Ir a, Ir b) {
  if (bits_of(t, sum) == t->machine->vector_bits) return add(t, sum, a, b);
  int half = ir_lanes(sum) / 2;
  Ir parts[2];
  for (int i = 0; i < 2; i++) {
    Ir part = ir_slice(t, sum, i ? half : 0, half), left = ir_slice(t, a, i ? half : 0, half);
    parts[i] = accumulate_each_register(t, add, part, left, ir_slice(t, b, i ? half : 0, half));
  }
  return LLVMBuildShuffleVector(t->builder, parts[0], parts[1], ir_iota(t, t->i32, ir_lanes(sum)), "");
}

static Ir as_bytes(Translator *t, Ir words) {
  return LLVMBuildBitCast(t->builder, words, LLVMVectorType(t->i8, 4 * ir_lanes(words)), "");
}

// `vdpbf16ps`
static Ir add_bf16_products(Translator *t, Ir sum, Ir a, Ir b) {
  LLVMTypeRef halves = LLVMVectorType(LLVMBFloatTypeInContext(t->llvm), 2 * ir_lanes(sum));
  a = LLVMBuildBitCast(t->builder, a, halves, "");
  b = LLVMBuildBitCast(t->builder, b, halves, "");
  return ir_intrinsic(t, "llvm.x86.avx512bf16.dpbf16ps.512", NULL, 0, IR_LIST(sum, a, b));
}

// `pmaddubsw`, which saturates unless the signed bytes are small, and a `pmaddwd` with ones.
static Ir add_small_byte_products(Translator *t, Ir sum, Ir a, Ir b) {
  int bits = t->machine->vector_bits;
  a = as_bytes(t, a);
  Ir halves = ir_intrinsic(t, bits == 512 ? "llvm.x86.avx512.pmaddubs.w.512" : "llvm.x86.avx2.pmadd.ub.sw", NULL, 0,
                           IR_LIST(a, as_bytes(t, b)));
  Ir ones = ir_splat(t, LLVMConstInt(LLVMInt16TypeInContext(t->llvm), 1, false), bits / 16);
  return ir_binary(t, LLVMAdd, sum, multiply_halves(t, halves, ones, bits));
}

// LLVM gives the narrower intrinsic AVX-VNNI's encoding where there is no AVX-512.
static Ir vpdpbusd(Translator *t, Ir sum, Ir a, Ir b) {
  const char *name = t->machine->vector_bits == 512 ? "llvm.x86.avx512.vpdpbusd.512" : "llvm.x86.avx512.vpdpbusd.256";
  return ir_intrinsic(t, name, NULL, 0, IR_LIST(sum, a, b));
}

static Ir neon_dot(Translator *t, const char *name, Ir sum, Ir a, Ir b) {
  a = as_bytes(t, a);
  return ir_intrinsic(t, name, (LLVMTypeRef[]){LLVMTypeOf(sum), LLVMTypeOf(a)}, 2, IR_LIST(sum, a, as_bytes(t, b)));
}

static Ir udot(Translator *t, Ir sum, Ir a, Ir b) { return neon_dot(t, "llvm.aarch64.neon.udot", sum, a, b); }
static Ir sdot(Translator *t, Ir sum, Ir a, Ir b) { return neon_dot(t, "llvm.aarch64.neon.sdot", sum, a, b); }
static Ir usdot(Translator *t, Ir sum, Ir a, Ir b) { return neon_dot(t, "llvm.aarch64.neon.usdot", sum, a, b); }

// Without `usdot`:  a · b = (a - 128) · b  -  (-128) · b.  The rows of a tile share the second product.
static Ir add_mixed_products_by_sdot(Translator *t, Ir sum, Ir a, Ir b) {
  Ir signs = ir_int_like(t, a, (int32_t)0x80808080), excess = sdot(t, LLVMConstNull(LLVMTypeOf(sum)), signs, b);
  return ir_binary(t, LLVMSub, sdot(t, sum, ir_binary(t, LLVMXor, a, signs), b), excess);
}

// The instruction that adds four products of bytes to each lane. Null if the processor has no exact one.
static DotInstruction *quad_instruction(const Translator *t, QuadKind kind) {
  const Machine *machine = t->machine;
  if (kind == QUADS_UNSIGNED) return machine->has_byte_dots ? udot : NULL;
  if (kind == QUADS_SIGNED) return machine->has_byte_dots ? sdot : NULL;
  if (machine->has_mixed_dots) return t->is_x86 ? vpdpbusd : usdot;
  if (machine->has_byte_dots) return add_mixed_products_by_sdot;
  return kind == QUADS_SMALL && machine->has_permutes ? add_small_byte_products : NULL;
}

// An operand of a dot product, in as many 32-bit lanes as `like` has. Pairs of bytes are widened by `pmovsxbw`.
static Ir word_lanes(Translator *t, const Value *pair, Ir like) {
  const Value *bytes = pair->type->kind == TYPE_VECTOR ? match_widened_pair(pair) : NULL;
  if (bytes && bytes->block == pair->block) {
    Ir each = LLVMBuildBitCast(t->builder, value_ir(t, bytes), LLVMVectorType(t->i8, 2 * ir_lanes(like)), "");
    return LLVMBuildBitCast(t->builder, ir_resize(t, each, LLVMInt16TypeInContext(t->llvm), true), LLVMTypeOf(like),
                            "");
  }
  Ir ir = value_ir(t, pair);
  return ir_lanes(ir) ? ir : ir_splat(t, ir, ir_lanes(like));
}

// Whether both operands are defined in the same parallel loop as `op`. One from outside may not have been passed to the
// threads.
static bool are_at_hand(const Op *op, const Value *const *words) {
  for (int side = 0; side < 2; side++)
    if (!words[side]->op || op_enclosing(words[side]->op, OP_PARALLEL) != op_enclosing(op, OP_PARALLEL)) return false;
  return true;
}

Ir dot_product(Translator *t, const Op *op, Ir like) {
  QuadDot quad;
  DotInstruction *instruction = match_quad_dot(op, &quad) ? quad_instruction(t, quad.kind) : NULL;
  if (instruction && fills_registers(t, like) && are_at_hand(op, quad.quads)) {
    Ir left = word_lanes(t, quad.quads[0], like), right = word_lanes(t, quad.quads[1], like);
    return accumulate_each_register(t, instruction, value_ir(t, quad.sum), left, right);
  }
  Dot dot;
  bool is_float = op->kind == OP_FMA;
  if (!(is_float ? t->machine->has_bf16_dots : t->machine->has_half_dots) || !match_dot(op, &dot) ||
      !fills_registers(t, like) || !are_at_hand(op, dot.pairs))
    return NULL;
  if (is_float && fma_addend(op)->op->block != op->block) return NULL;
  Ir left = word_lanes(t, dot.pairs[0], like), right = word_lanes(t, dot.pairs[1], like);
  if (is_float) return accumulate_each_register(t, add_bf16_products, value_ir(t, dot.sum), left, right);
  return on_each_register(t, multiply_halves, left, right, t->machine->vector_bits);
}

// The vector of which `value` has every other lane, from `parity` on; or null.
static const Value *alternate_lanes_of(const Value *value, int parity) {
  if (!value_is(value, OP_VECTOR_SHUFFLE)) return NULL;
  const Attr *picks = op_attr(value->op, "mask");
  for (int l = 0; l < picks->count; l++)
    if (picks->items[l]->integer != 2 * l + parity) return NULL;
  const Value *source = op_lhs(value->op);
  return source->type->rank == 1 && source->type->sizes[0] == INT64_C(2) * picks->count ? source : NULL;
}

// The op whose lanes `op` adds in neighbouring pairs, if it is of this kind and in the same block; or null.
static const Op *source_of_pairs(const Op *op, OpKind kind) {
  const Value *source = alternate_lanes_of(op_lhs(op), 0);
  bool has_pairs = source && value_is(source, kind) && source == alternate_lanes_of(op_rhs(op), 1);
  return has_pairs && source->op->block == op->block ? source->op : NULL;
}

// The factor cut down to `bits`, in a vector of `i32`s like `model`.
static Ir packed_factor(Translator *t, const Op *product, int factor, int bits, Ir model) {
  Ir narrow = ir_resize(t, operand_ir(t, product, factor), LLVMIntTypeInContext(t->llvm, bits), true);
  return LLVMBuildBitCast(t->builder, narrow, LLVMTypeOf(model), "");
}

// AArch64's `sdot` or `udot`. LLVM merges it with a sum that follows.
static Ir multiply_bytes(Translator *t, Ir a, Ir b, int is_signed) {
  return (is_signed ? sdot : udot)(t, LLVMConstNull(LLVMTypeOf(a)), a, b);
}

Ir add_integers(Translator *t, const Op *op, Ir a, Ir b) {
  const Op *pairs = t->machine->has_byte_dots ? source_of_pairs(op, OP_ADDI) : t->machine->has_half_dots ? op : NULL;
  const Op *product = pairs ? source_of_pairs(pairs, OP_MULI) : NULL;
  if (!product || !(t->is_x86 ? multiplies_halves(product) : multiplies_bytes(product)) || !fills_registers(t, a))
    return ir_binary(t, LLVMAdd, a, b);
  int bits = t->is_x86 ? 16 : 8;
  Ir left = packed_factor(t, product, 0, bits, a), right = packed_factor(t, product, 1, bits, a);
  if (t->is_x86) return on_each_register(t, multiply_halves, left, right, t->machine->vector_bits);
  return on_each_register(t, multiply_bytes, left, right, value_is(op_lhs(product), OP_EXTSI));
}
