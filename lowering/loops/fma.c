// Contracts products and additions into `math.fma`. A fused product is never rounded, so it differs from an equal
// product that is: with a = b, fma(a, a, -(b·b)) is not 0. So a product stays apart if an equal one may occur
// elsewhere, or if its sum holds another product that may cancel it. An accumulation is always fused.
//   %p = a * b;  %s = %p + c   →   %s = fma(a, b, c)
// This runs on scalar loops, before any is copied, so that lanes, edges and unrolled trips all round alike.
#include "lowering/loops/steps.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

// Values that may be equal, but for their sign, have one fingerprint: a hash of their expression, without the indices
// of its loads. A value that passes through written memory or a call may equal anything.
typedef uint64_t Fingerprint;
enum { ANYTHING = 0 };

// The signs of the products that a value may be, or be a sum of.
enum { POSITIVE = 1, NEGATIVE = 2, EITHER = POSITIVE | NEGATIVE };

typedef struct {
  Fingerprint fingerprint;
  unsigned signs;
  bool may_cancel; // It is part of a sum that holds products of both signs.
} FloatFacts;

typedef struct {
  Context *context;
  Arena *arena;
  Op *root;
  FloatFacts *facts; // By the value's id.
  Map written;       // The origins of the memrefs that the root writes.
  bool writes_anywhere;
  OpList ops;
  int product_count;
  Map pairs, factors, places; // The number of products with a pair of fingerprints, a factor's, or a source location.
} FmaFuser;

static Fingerprint mix(uint64_t a, uint64_t b) {
  uint64_t hash = (a ^ a >> 31) * UINT64_C(0x9E3779B97F4A7C15) + b;
  return (hash ^ hash >> 29) * UINT64_C(0xD1342543DE82EF95) | 2;
}

static Fingerprint mix_unordered(Fingerprint a, Fingerprint b) { return a < b ? mix(a, b) : mix(b, a); }

static FloatFacts *facts_of(const FmaFuser *f, const Value *value) { return &f->facts[value->id]; }
static FloatFacts *operand_facts(const FmaFuser *f, const Op *op, int index) {
  return facts_of(f, op_operand(op, index));
}

static bool is_product(const Op *op) { return op->kind == OP_MULF || op->kind == OP_FMA; }
static bool is_power(const Op *op) { return op->kind == OP_POWF || op->kind == OP_FPOWI; } // It may be a square.
static bool is_addition(const Op *op) { return op->kind == OP_ADDF || op->kind == OP_SUBF; }

// Whether the result is its operand, but for its sign, its width or its shape.
static bool passes_operand(const Op *op) {
  return op->kind == OP_NEGF || op->kind == OP_ABSF || op->kind == OP_EXTF || op->kind == OP_TRUNCF ||
         op->kind == OP_VECTOR_BROADCAST;
}

static bool is_argument(const Value *value) {
  return !value->op && !value->block->prev && block_parent(value->block)->kind == OP_FUNC;
}

// Whether `memref` is an argument that stays as the caller made it.
static bool is_input(const FmaFuser *f, Value *memref) {
  const void *origin = memref_origin(memref);
  return f->root->kind == OP_FUNC && is_argument(memref_root(memref)) && origin && !f->writes_anywhere &&
         !map_get(&f->written, origin);
}

static Fingerprint expression_fingerprint(const FmaFuser *f, const Op *op) {
  if (op_has(op, COMMUTES))
    return mix(op->kind, mix_unordered(operand_facts(f, op, 0)->fingerprint, operand_facts(f, op, 1)->fingerprint));
  if (op->kind == OP_SUBF) // As a - b is -(b - a), and a + -b.
    return mix(OP_ADDF, mix_unordered(operand_facts(f, op, 0)->fingerprint, operand_facts(f, op, 1)->fingerprint));
  Fingerprint hash = op->kind;
  for (int i = 0; i < op->operand_count; i++) hash = mix(hash, operand_facts(f, op, i)->fingerprint);
  return hash;
}

static Fingerprint fingerprint_of(const FmaFuser *f, const Value *value) {
  const Op *op = value->op;
  const Type *element = type_element(value->type);
  Scalar bits;
  if (value_constant(value, &bits) && type_is_float(element))
    return mix(0, scalar_from_double(type_float(f->context, TYPE_F64), fabs(scalar_to_double(element, bits))));
  if (element->kind == TYPE_INDEX || (op && op->kind == OP_INDEX_CAST)) return mix(OP_INDEX_CAST, 0);
  if (!op) return is_argument(value) && f->root->kind != OP_FUNC ? ANYTHING : mix(OP_FUNC, value->id);
  if (passes_operand(op)) return operand_facts(f, op, 0)->fingerprint;
  if (op_has(op, ELEMENTWISE)) return expression_fingerprint(f, op);
  if (op->kind == OP_LOAD && is_input(f, access_memref(op))) return mix(OP_LOAD, memref_root(access_memref(op))->id);
  return op->region_count || op->kind == OP_CONSTANT ? mix(OP_FUNC, value->id) : ANYTHING;
}

static unsigned negated(unsigned signs) {
  return (signs & POSITIVE ? NEGATIVE : 0) | (signs & NEGATIVE ? POSITIVE : 0);
}
static unsigned product_signs(const Op *op) { return op_lhs(op) == op_rhs(op) ? POSITIVE : EITHER; }

// Gives the signs on the two sides of an op that adds, subtracts or compares. Returns false for any other op.
static bool sum_signs(const FmaFuser *f, const Op *op, unsigned *left, unsigned *right) {
  if (!is_addition(op) && op->kind != OP_FMA && op->kind != OP_CMPF) return false;
  *left = op->kind == OP_FMA ? product_signs(op) : operand_facts(f, op, 0)->signs;
  *right = operand_facts(f, op, op->operand_count - 1)->signs;
  if (op->kind == OP_SUBF || op->kind == OP_CMPF) *right = negated(*right);
  return true;
}

static bool chooses_operand(const Op *op) {
  return op->kind == OP_SELECT || (op->kind >= OP_MINIMUMF && op->kind <= OP_MAXNUMF);
}

// A value whose origin is unknown may be any product, unless the function has only one.
static unsigned signs_of(const FmaFuser *f, const Value *value) {
  const Op *op = value->op;
  if (!type_is_float(type_element(value->type))) return 0;
  if (op ? op->region_count : !is_argument(value)) return f->product_count > 1 ? EITHER : 0;
  if (!op || !(op_has(op, ELEMENTWISE) || passes_operand(op)))
    return facts_of(f, value)->fingerprint == ANYTHING && f->product_count > 1 ? EITHER : 0;
  unsigned left, right, signs = 0;
  if (op->kind == OP_MULF) return product_signs(op);
  if (is_power(op) || (op->kind == OP_DIVF && operand_facts(f, op, 0)->signs)) return EITHER;
  if (sum_signs(f, op, &left, &right)) return left | right;
  for (int i = 0; (passes_operand(op) || chooses_operand(op)) && i < op->operand_count; i++)
    signs |= operand_facts(f, op, i)->signs;
  return op->kind == OP_NEGF ? negated(signs) : op->kind == OP_ABSF && signs ? POSITIVE : signs;
}

static void learn(const FmaFuser *f, const Value *value) {
  facts_of(f, value)->fingerprint = fingerprint_of(f, value);
  facts_of(f, value)->signs = signs_of(f, value);
}

static void learn_arguments(const FmaFuser *f, const Op *op) {
  FOR_EACH_CHILD_BLOCK (block, op)
    VEC_EACH (argument, block->arguments) learn(f, *argument);
}

// Passes `may_cancel` from a sum down to its terms. Users must be visited first.
static void spread_cancelling(const FmaFuser *f, const Op *op) {
  unsigned left, right;
  bool is_sum = sum_signs(f, op, &left, &right);
  if (!is_sum && !passes_operand(op) && !chooses_operand(op) && op->kind != OP_DIVF) return;
  if (!facts_of(f, op->results)->may_cancel && !(is_sum && left & negated(right))) return;
  for (int i = op->kind == OP_FMA ? 2 : 0; i < op->operand_count; i++) operand_facts(f, op, i)->may_cancel = true;
}

// NOLINTNEXTLINE(performance-no-int-to-ptr)
static const void *as_key(uint64_t hash) { return (const void *)(uintptr_t)(hash | 1); }
static int64_t tally(const Map *counts, uint64_t hash) { return map_get_int(counts, as_key(hash)); }
static void count(Map *counts, uint64_t hash) { map_put_int(counts, as_key(hash), tally(counts, hash) + 1); }

// The scheduler's copies of one product may get their operands in different ways, but they keep its source location.
static uint64_t place_of(const Op *op) { return mix(op->loc.line, op->loc.column); }

static void count_product(FmaFuser *f, const Op *product) {
  Fingerprint a = operand_facts(f, product, 0)->fingerprint, b = operand_facts(f, product, 1)->fingerprint;
  count(&f->pairs, mix_unordered(a, b));
  count(&f->factors, a);
  if (b != a) count(&f->factors, b);
  count(&f->places, place_of(product));
}

static bool is_unique(const FmaFuser *f, const Op *product) {
  Fingerprint a = operand_facts(f, product, 0)->fingerprint, b = operand_facts(f, product, 1)->fingerprint;
  if (tally(&f->places, place_of(product)) > 1) return false;
  if (a == ANYTHING && b == ANYTHING) return f->product_count == 1;
  if (tally(&f->pairs, mix_unordered(ANYTHING, ANYTHING))) return false;
  if (a == ANYTHING || b == ANYTHING)
    return tally(&f->factors, ANYTHING) == 1 && tally(&f->factors, a == ANYTHING ? b : a) == 1;
  return tally(&f->pairs, mix_unordered(a, b)) == 1 && !tally(&f->pairs, mix_unordered(a, ANYTHING)) &&
         !tally(&f->pairs, mix_unordered(b, ANYTHING));
}

// for … { X[i] = X[i] + term }, where `i` does not vary in the loop.
static bool accumulates_in_memory(const Op *addition, int term) {
  const Op *load = op_operand(addition, !term)->op, *loop = op_enclosing(addition, OP_FOR);
  if (!loop || !load || load->kind != OP_LOAD || !value_only_use(addition->results)) return false;
  const Op *store = addition->results->first_use->owner;
  if (store->kind != OP_STORE || store->operand_count != load->operand_count + 1) return false;
  for (int i = 0; i < load->operand_count; i++)
    if (op_operand(load, i) != op_operand(store, 1 + i) || op_defines_inside(loop, op_operand(load, i))) return false;
  return true;
}

// The constant `value`, if it is a power of two of either sign whose reciprocal an f32 holds too; else 0.
static double as_power_of_two(const Value *value) {
  Scalar bits;
  int exponent;
  if (!value_constant(value, &bits)) return 0;
  double number = scalar_to_double(type_element(value->type), bits);
  return frexp(fabs(number), &exponent) == 0.5 && abs(exponent) < -FLT_MIN_EXP ? number : 0;
}

// Scaling by a power of two rounds nothing, so it may fuse whatever else the function holds.
static bool is_scaling(const Op *op) {
  if (op->kind == OP_MULF && as_power_of_two(op_lhs(op)) != 0) return true;
  return (op->kind == OP_MULF || op->kind == OP_DIVF) && as_power_of_two(op_rhs(op)) != 0;
}

static bool may_fuse(const FmaFuser *f, const Op *addition, int term, const Op *product) {
  if (op_attr(addition, MARK_ACCUMULATES) || accumulates_in_memory(addition, term)) return true;
  // A product that is computed further out, or has another user, would cost no less if fused.
  if (product->block != addition->block || !value_only_use(product->results) ||
      !value_only_use(op_operand(addition, term)))
    return false;
  return is_scaling(product) || (!facts_of(f, product->results)->may_cancel && is_unique(f, product));
}

static Value *build_signed(Builder *b, Value *value, bool is_negated) {
  return is_negated ? build_unary(b, OP_NEGF, value) : value;
}

static bool fuse_term(const FmaFuser *f, Op *addition, int term) {
  const Value *value = op_operand(addition, term);
  bool is_negated = value_is(value, OP_NEGF), subtracts = addition->kind == OP_SUBF;
  const Op *product = is_negated ? op_source(value->op)->op : value->op;
  if (!product || (product->kind != OP_MULF && !is_scaling(product)) || !may_fuse(f, addition, term, product))
    return false;
  Builder b = builder_before(f->context, addition);
  Value *factor = op_rhs(product);
  if (product->kind == OP_DIVF)
    factor =
        build_constant(&b, factor->type, scalar_from_double(type_element(factor->type), 1 / as_power_of_two(factor)));
  Value *operands[] = {NULL, factor, build_signed(&b, op_operand(addition, !term), subtracts && !term)};
  operands[0] = build_signed(&b, op_lhs(product), is_negated != (subtracts && term));
  op_replace(addition, &(Value *){build_simple(&b, OP_FMA, operands, 3, value->type)->results});
  return true;
}

static void note_writes(FmaFuser *f, const Op *op) {
  for (int i = 0; op_has(op, WRITES) && i < op->operand_count; i++) {
    if (op_operand(op, i)->type->kind != TYPE_MEMREF || (op->kind == OP_MEMREF_COPY && i == 0)) continue;
    const void *origin = memref_origin(op_operand(op, i));
    if (origin) map_put(&f->written, origin, origin);
    f->writes_anywhere |= !origin;
  }
}

static void fuse_inside(Context *context, Op *root) {
  Arena *arena = arena_child(context->arena);
  FmaFuser f = {context, arena, root, .facts = ARENA_NEW(arena, FloatFacts, op_number(root).values)};
  f.written = f.pairs = f.factors = f.places = (Map){.arena = arena};
  WALK_OPS (op, root) {
    VEC_PUSH(arena, &f.ops, op);
    note_writes(&f, op);
    f.product_count += is_product(op) || is_power(op);
  }
  learn_arguments(&f, root);
  VEC_EACH (op, f.ops) {
    learn_arguments(&f, *op);
    for (int i = 0; i < (*op)->result_count; i++) learn(&f, op_result(*op, i));
    if (is_product(*op)) count_product(&f, *op);
  }
  for (int i = f.ops.count - 1; i >= 0; i--) spread_cancelling(&f, f.ops.items[i]);
  // Users first again, so that no decision looks at a new op. 16-bit floats have no such instruction.
  for (int i = f.ops.count - 1; i >= 0; i--) {
    Op *op = f.ops.items[i];
    if (is_addition(op) && type_element(op->results->type)->bits > 16 && !fuse_term(&f, op, 1)) fuse_term(&f, op, 0);
  }
  arena_destroy(arena);
}

static bool has_inner_calls(Context *context, const Op *module) {
  Map symbols = module_symbols(context->arena, module);
  WALK_OPS (op, module)
    if (op->kind == OP_CALL && !func_is_external(map_get(&symbols, op_attr(op, "callee")->string))) return true;
  return false;
}

void fuse_products(Context *context, Op *module, bool has_fma) {
  if (has_fma && has_inner_calls(context, module)) {
    fuse_inside(context, module);
  } else if (has_fma) {
    FOR_EACH_OP (op, op_body(module))
      if (op->kind == OP_FUNC) fuse_inside(context, op);
  }
  WALK_OPS (op, module)
    if (op_attr(op, MARK_ACCUMULATES)) op_set_attr(context, op, MARK_ACCUMULATES, NULL);
  remove_dead_code(context, module);
}
