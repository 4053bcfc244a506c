// Computes with integers in the fewest bits that their ranges allow, so that a register holds more lanes. Sums and
// products need only the low bits of their operands, whatever their range; a quotient or a comparison needs them whole.
//   trunci((extui %a + 2 · extui %b) / 3)   in `i32`   →   the same in `i16`
// It starts from the *sinks*, the ops that take wide integers and give something else, and rebuilds what feeds them.
#include "lowering/prepare/narrow_storage.h"
#include "lowering/prepare/prepare.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/dialects/dialects.h"

enum { MOST_BITS = 32 };

typedef struct {
  Context *context;
  const IntegerRanges *found;
  Op *map;
  Map widths; // For each wide value, a bit for each width at which it can be computed.
  int bits;   // The width that is chosen.
  Map narrow; // Each wide value, modulo 2^bits.
} Narrower;

static bool is_integer_cast(const Op *op) {
  return op_has(op, ELEMENTWISE) && op_infos[op->kind].syntax == SYNTAX_CAST && type_is_integer(op->results->type) &&
         type_is_integer(op_operand(op, 0)->type);
}

static bool extends_with_sign(const Op *cast) { return cast->kind != OP_EXTUI && cast->kind != OP_INDEX_CASTUI; }

// What an op on integers does without a sign; OP_UNREGISTERED if it needs only their low bits, or is none that we know.
static OpKind unsigned_kind(OpKind kind) {
  switch (kind) {
  case OP_MINSI:
  case OP_MINUI: return OP_MINUI;
  case OP_MAXSI:
  case OP_MAXUI: return OP_MAXUI;
  case OP_SHRSI:
  case OP_SHRUI: return OP_SHRUI;
  case OP_DIVSI:
  case OP_FLOORDIVSI:
  case OP_DIVUI: return OP_DIVUI;
  case OP_REMSI:
  case OP_REMUI: return OP_REMUI;
  default: return OP_UNREGISTERED;
  }
}

static bool reads_sign(const Op *op) {
  if (op->kind == OP_CMPI) return compare_predicate(op) < CMPI_ULT;
  return op->kind != OP_UITOFP && unsigned_kind(op->kind) != op->kind;
}

static Range operands_range(const Narrower *n, const Op *op) {
  Range range = integer_range(n->found, op_operand(op, 0));
  return op->operand_count > 1 ? range_union(range, integer_range(n->found, op_operand(op, 1))) : range;
}

static bool operands_fit(const Narrower *n, const Op *op, int bits) {
  Range range = operands_range(n, op);
  return (op->kind != OP_ABSI && range_fits_unsigned(range, bits)) ||
         (reads_sign(op) && range_fits_signed(range, bits));
}

static bool can_compute(const Narrower *n, const Value *value, int bits) {
  if (value->type->bits <= bits || value_is(value, OP_CONSTANT)) return true;
  if (value->block != op_body(n->map)) return map_get_int(&n->widths, value) & bits;
  return value->index >= domain_rank(n->map) && !op_input(n->map, value->index - domain_rank(n->map)).mapping->count;
}

static bool operands_can_be_computed(const Narrower *n, const Op *op, int bits) {
  for (int i = 0; i < op->operand_count; i++)
    if (!can_compute(n, op_operand(op, i), bits)) return false;
  return true;
}

static bool has_constant_below(const Op *op, int64_t limit) {
  Scalar constant;
  return value_constant(op_operand(op, 1), &constant) && constant > 0 && constant < limit;
}

static bool op_can_be_computed(const Narrower *n, const Op *op, int bits) {
  if (!is_integer_cast(op) && op->kind != OP_SELECT && op_infos[op->kind].types != TYPES_INTEGER) return false;
  if (!operands_can_be_computed(n, op, bits)) return false;
  switch (op->kind) {
  case OP_ADDI:
  case OP_SUBI:
  case OP_MULI:
  case OP_ANDI:
  case OP_ORI:
  case OP_XORI:
  case OP_SELECT: return true;
  case OP_SHLI: return has_constant_below(op, bits);
  case OP_SHRSI:
  case OP_SHRUI: return has_constant_below(op, bits) && operands_fit(n, op, bits);
  case OP_ABSI: return operands_fit(n, op, bits);
  default:
    if (is_integer_cast(op)) return true;
    return unsigned_kind(op->kind) != OP_UNREGISTERED && operands_fit(n, op, bits) &&
           (!op_has(op, MAY_FAIL) || has_constant_below(op, INT64_MAX));
  }
}

// The message of an assertion shows what it compares.
static bool is_sink(const Op *op) {
  for (const Use *use = op->kind == OP_CMPI ? op->results->first_use : NULL; use; use = use->next)
    if (use->owner->kind == OP_ASSERT) return false;
  bool truncates = is_integer_cast(op) && op->results->type->bits < op_operand(op, 0)->type->bits;
  return (truncates || op->kind == OP_CMPI || op->kind == OP_SITOFP || op->kind == OP_UITOFP) &&
         type_is_integer(op_operand(op, 0)->type);
}

static bool sink_can_take(const Narrower *n, const Op *sink, int bits) {
  if (!operands_can_be_computed(n, sink, bits)) return false;
  return is_integer_cast(sink) ? sink->results->type->bits <= bits : operands_fit(n, sink, bits);
}

static bool is_wide_truncation(const Op *op, int bits) { return is_integer_cast(op) && op->results->type->bits > bits; }

// Whether nothing wider than `bits` would be left, but indices.
static bool body_fits(const Narrower *n, int bits) {
  WALK_OPS (op, n->map) {
    bool is_root = is_sink(op) && !is_wide_truncation(op, bits);
    for (int i = 0; i < op->operand_count; i++) {
      const Value *operand = op_operand(op, i);
      if (!type_is_scalar(operand->type)) continue;
      if (type_is_float(operand->type) && bits < MOST_BITS) return false;
      if (type_is_float(operand->type) || operand->type->bits <= bits) continue;
      bool is_data = operand->type->kind != TYPE_INDEX || (is_root && sink_can_take(n, op, MOST_BITS));
      if (is_data && (is_root ? !sink_can_take(n, op, bits) : !op_has(op, ELEMENTWISE))) return false;
    }
  }
  return true;
}

static Value *narrowed(Narrower *n, Builder *b, Value *value, bool is_signed) {
  Value *known = map_get(&n->narrow, value);
  return known ? known : build_resized(b, value, type_integer(n->context, n->bits), is_signed);
}

// The unsigned forms are the quicker, but a clamp with signs becomes a saturating pack.
static bool drops_sign(const Narrower *n, const Op *op) {
  Range range = operands_range(n, op);
  bool prefers_sign = op->kind == OP_MINSI || op->kind == OP_MAXSI || op->kind == OP_CMPI || op->kind == OP_SITOFP;
  return range_fits_unsigned(range, n->bits) && !(prefers_sign && range_fits_signed(range, n->bits));
}

static Value *build_narrow_op(Narrower *n, Builder *b, const Op *op) {
  if (is_integer_cast(op)) return narrowed(n, b, op_operand(op, 0), extends_with_sign(op));
  Value *operands[3] = {op_operand(op, 0)};
  for (int i = op->kind == OP_SELECT; i < op->operand_count; i++) operands[i] = narrowed(n, b, op_operand(op, i), true);
  OpKind kind = unsigned_kind(op->kind) != OP_UNREGISTERED && drops_sign(n, op) ? unsigned_kind(op->kind) : op->kind;
  return build_elementwise(b, kind, operands, op->operand_count, type_integer(n->context, n->bits), NULL);
}

static Value *build_narrow_sink(Narrower *n, Builder *b, const Op *sink) {
  Value *first = narrowed(n, b, op_operand(sink, 0), true);
  if (is_integer_cast(sink)) return build_resized(b, first, sink->results->type, false);
  if (sink->kind != OP_CMPI)
    return build_cast(b, drops_sign(n, sink) ? OP_UITOFP : OP_SITOFP, first, sink->results->type);
  int predicate = compare_predicate(sink);
  if (predicate >= CMPI_SLT && predicate < CMPI_ULT && drops_sign(n, sink)) predicate += CMPI_ULT - CMPI_SLT;
  return build_compare(b, predicate, first, narrowed(n, b, op_operand(sink, 1), true));
}

// The wide ops stay for as long as anything uses them.
static void rebuild(Narrower *n, OpList ops) {
  VEC_EACH (entry, ops) {
    Op *op = *entry;
    Builder b = builder_before(n->context, op);
    if (op->results->type->bits > n->bits && (map_get_int(&n->widths, op->results) & n->bits))
      map_put(&n->narrow, op->results, build_narrow_op(n, &b, op));
    else if (is_sink(op) && op_operand(op, 0)->type->bits > n->bits && sink_can_take(n, op, n->bits))
      op_replace(op, (Value *[]){build_narrow_sink(n, &b, op)});
  }
}

static void narrow_body(Narrower *n, Arena *arena) {
  OpList ops = {0};
  WALK_OPS (op, n->map) {
    if (!op_has(op, ELEMENTWISE) || !type_is_scalar(op->results->type)) continue;
    VEC_PUSH(arena, &ops, op);
    int widths = 0;
    for (int bits = 8; type_is_integer(op->results->type) && bits < op->results->type->bits && bits <= MOST_BITS;
         bits *= 2)
      if (op_can_be_computed(n, op, bits)) widths |= bits;
    map_put_int(&n->widths, op->results, widths);
  }
  for (n->bits = 8; n->bits < MOST_BITS && !body_fits(n, n->bits);) n->bits *= 2;
  rebuild(n, ops);
}

static bool extends_short_integers(const Op *module) {
  WALK_OPS (op, module)
    if (is_integer_cast(op) && op_operand(op, 0)->type->bits <= 16 && op_operand(op, 0)->type->bits > 1 &&
        op_enclosing(op, OP_PROGRAM))
      return true;
  return false;
}

void narrow_integers(Context *context, Op *module) {
  if (!extends_short_integers(module)) return;
  Arena *scratch = arena_child(context->arena);
  IntegerRanges found = integer_ranges_find(scratch, module);
  narrow_storage(context, module, &found);
  remove_dead_code(context, module);
  OpList programs = op_collect(scratch, module, OP_PROGRAM);
  VEC_EACH (program, programs) {
    if (program_has_decisions(*program)) continue;
    FOR_EACH_OP (op, op_body(*program))
      if (op->region_count && !op_holds(op, OP_PROGRAM))
        narrow_body(&(Narrower){context, &found, op, {.arena = scratch}, .narrow = {.arena = scratch}}, scratch);
  }
  arena_destroy(scratch);
  clean_up(context, module);
}
