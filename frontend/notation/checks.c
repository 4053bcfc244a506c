// Places the checks that could not be proved. A check moves out of every loop that gives it nothing but an induction
// variable, and to the function's entry if the sizes alone decide it. There it stands in empty copies of the loops
// whose variables it uses, which the lowering turns into one test of their corners. Only a check that depends on data
// or on a condition stays where it is.
//   Y[i, j] = X[i + 1, j] + X[i + 2, j] + X[i + 3, j]   →   for i in 0..m { if n > 0 { assert i + 1, i + 3 < rows } }
#include "frontend/notation/emitter.h"

#include <string.h>

// Deciding where a check goes

// The level of a place is 0 for the function's entry, and else one more than the depth of its block.
enum { ON_ENTRY = 0, MAX_RECOMPUTED_OPS = 200 };

struct DeferredCheck {
  IntPredicate predicate;
  Value *left, *right;
  const char *message;
  Location loc;
  const Block *block; // Where the program asks for it.
  int level;          // Where it goes: in the block of `before`, somewhere before that op.
  Op *before;
  const DeferredCheck
      *other_end; // The check with the greatest constant, among those that differ from this one only by that.
};

static int level_of_block(const Block *block) { return 1 + block_depth(block); }

static int level_of(const NotationEmitter *e, const Value *value) {
  if (value->block == e->entry || value_is(value, OP_CONSTANT) || map_get(&e->on_entry, value)) return ON_ENTRY;
  return level_of_block(value_block(value));
}

static bool can_be_recomputed(const Op *op) {
  return op_has(op, ELEMENTWISE) && !op_own_effects(op) && type_is_integer(op_source(op)->type) &&
         type_is_integer(op->results->type);
}

// How far out some values can be computed. Integer arithmetic can be repeated anywhere, and so can a loop's induction
// variable, in a copy of that loop. Any other value that they need sets a limit.
typedef struct {
  int level;        // The innermost level of any such value.
  const Op *latest; // The last op of that level that gives such a value. It is valid once the ops are numbered.
} HoistLimit;

// Adds the limits that `value` sets. `*budget` bounds the number of ops that may be repeated.
static void tighten_limit(const NotationEmitter *e, HoistLimit *limit, const Value *value, int *budget) {
  if (loop_of_index(value)) return;
  const Op *op = value->op;
  if (op && can_be_recomputed(op) && --*budget >= 0) {
    for (int i = 0; i < op->operand_count; i++) tighten_limit(e, limit, op_operand(op, i), budget);
    return;
  }
  int level = level_of(e, value);
  if (level > limit->level) *limit = (HoistLimit){.level = level};
  if (level == limit->level && op && (!limit->latest || op->id > limit->latest->id)) limit->latest = op;
}

static void tighten_limit_by_both(const NotationEmitter *e, HoistLimit *limit, const Value *first,
                                  const Value *second) {
  int budget = MAX_RECOMPUTED_OPS;
  tighten_limit(e, limit, first, &budget);
  tighten_limit(e, limit, second, &budget);
}

// Sets the check's `level`. Also sets `before`, unless the check must stay in its block.
static void find_place(const NotationEmitter *e, DeferredCheck *check) {
  HoistLimit limit = {0};
  tighten_limit_by_both(e, &limit, check->left, check->right);
  check->level = level_of_block(check->block);
  for (Op *loop = block_parent(check->block); loop->kind == OP_FOR; loop = op_parent(loop)) {
    tighten_limit_by_both(e, &limit, for_lower(loop), for_upper(loop));
    if (limit.level >= check->level) return;
    check->before = loop;
    check->level--;
  }
  if (check->level == level_of_block(e->entry) && limit.level == ON_ENTRY) {
    check->before = e->after_sizes;
    check->level = ON_ENTRY;
  }
}

static bool leaves_nest(const NotationEmitter *e, DeferredCheck *check) {
  find_place(e, check);
  return check->before && (!e->nest || check->level <= level_of_block(e->nest));
}

bool can_check_early(const NotationEmitter *e, Value *subscript, Value *bound) {
  return leaves_nest(e, &(DeferredCheck){.left = subscript, .right = bound, .block = e->b.block});
}

// Records the check for `build_early_checks`. Returns false if it must stay in its statement.
static bool defer(NotationEmitter *e, DeferredCheck check) {
  e->unsafe_ops++;
  if (!leaves_nest(e, &check)) return false;
  VEC_PUSH(e->arena, &e->checks, ARENA_COPY(e->arena, DeferredCheck, &check, 1));
  return true;
}

void require_subscript(NotationEmitter *e, IntPredicate predicate, Value *subscript, Value *bound,
                       const char *message) {
  if (!defer(e, (DeferredCheck){predicate, subscript, bound, message, e->b.loc, .block = e->b.block}))
    build_bounds_check(&e->b, predicate, subscript, bound, "%s", message);
}

void require_sizes(NotationEmitter *e, IntPredicate predicate, Value *left, Value *right, const char *message) {
  Builder b = builder_before_nest(e, e->statement);
  if (!defer(e, (DeferredCheck){predicate, left, right, message, e->b.loc, .block = e->statement}))
    build_check(&b, predicate, left, right, "%s", message);
}

// Building a check that has moved

// The copies of the loops around one check, while they are built.
typedef struct {
  const NotationEmitter *e;
  const DeferredCheck *check;
  Builder b;
  const Op *after; // The op that the copies follow; null at the start of the block.
  Map needed;      // The values that must be computed again.
  Map copies;      // Their new values.
} CheckLoops;

// Whether the value is defined before the check's new place.
static bool is_at_hand(const CheckLoops *s, const Value *value) {
  int level = level_of(s->e, value);
  if (level != s->check->level || level == ON_ENTRY || !value->op) return level <= s->check->level;
  return s->after && value->op->id <= s->after->id;
}

static void mark_needed(CheckLoops *s, const Value *value) {
  if (is_at_hand(s, value) || map_get(&s->needed, value)) return;
  map_put(&s->needed, value, value);
  for (int i = 0; value->op && i < value->op->operand_count; i++) mark_needed(s, op_operand(value->op, i));
}

static Value *recompute(CheckLoops *s, Value *value) {
  if (!is_at_hand(s, value) && !map_get(&s->copies, value)) {
    for (int i = 0; i < value->op->operand_count; i++) recompute(s, op_operand(value->op, i));
    build_clone(&s->b, value->op, &s->copies);
  }
  return value_copy(&s->copies, value);
}

static void assert_end(CheckLoops *s, const DeferredCheck *end) {
  s->b.loc = end->loc;
  Value *left = recompute(s, end->left), *right = recompute(s, end->right);
  build_check(&s->b, end->predicate, left, right, "%s", end->message);
}

// `loops` lists the innermost first. A loop whose induction variable is not needed becomes a test that it is not empty.
static void build_bare_loops(CheckLoops *s, Op *const *loops, int count) {
  Builder *b = &s->b;
  if (!count) {
    assert_end(s, s->check);
    if (s->check->other_end) assert_end(s, s->check->other_end);
    return;
  }
  const Op *loop = loops[count - 1];
  Value *lower = recompute(s, for_lower(loop)), *upper = recompute(s, for_upper(loop));
  if (map_get(&s->needed, for_index(loop))) {
    Op *bare = build_for_begin(b, lower, upper, for_step(loop), NULL, 0);
    for_index(bare)->name = for_index(loop)->name;
    map_put(&s->copies, for_index(loop), for_index(bare));
    build_bare_loops(s, loops, count - 1);
    build_for_end(b, bare, NULL);
    return;
  }
  Value *has_point = build_compare(b, CMPI_SLT, lower, upper);
  Op *branch = value_equals(has_point, -1) ? NULL : build_if_begin(b, has_point, NULL, 0);
  build_bare_loops(s, loops, count - 1);
  if (branch) build_if_end(b, branch, NULL);
}

// The loops that the check moves out of, innermost first.
static OpList loops_left_by(const NotationEmitter *e, const DeferredCheck *check) {
  OpList loops = {0};
  for (const Block *block = check->block; block != check->before->block; block = VEC_LAST(loops)->block)
    VEC_PUSH(e->arena, &loops, block_parent(block));
  return loops;
}

// Puts the two sides in the place of `{0}` and `{1}`.
static const char *fill_in(Arena *arena, const char *message, int64_t left, int64_t right) {
  Text text = {.arena = arena};
  for (const char *at = message; *at; at += *at == '{' ? 3 : 1)
    if (*at == '{')
      text_printf(&text, "%lld", (long long)(at[1] == '0' ? left : right));
    else
      text_add_bytes(&text, at, 1);
  return text_string(&text);
}

static bool holds(IntPredicate predicate, int64_t left, int64_t right) {
  if (predicate == CMPI_EQ) return left == right;
  return predicate == CMPI_SGE ? left >= right : left < right && (predicate == CMPI_SLT || left >= 0);
}

// Where all sizes and ranges are numbers, a linear subscript reaches both ends of its range, so a fault is certain.
static void refuse_certain_fault(NotationEmitter *e, const DeferredCheck *check) {
  Scalar lower, upper, bound;
  if (check->level != ON_ENTRY || !value_constant(check->right, &bound)) return;
  OpList loops = loops_left_by(e, check);
  VEC_EACH (loop, loops)
    if (!value_constant(for_lower(*loop), &lower) || !value_constant(for_upper(*loop), &upper) || lower >= upper)
      return;
  Linear sum = linear_of(check->left);
  FOR_EACH_TERM (term, &sum)
    if (!loop_of_index(term->value)) return;
  Range reach = range_of(&value_space, &sum);
  if (reach.least <= -LONGEST_ARRAY || reach.greatest >= LONGEST_ARRAY) return;
  int64_t end = holds(check->predicate, reach.greatest, bound) ? reach.least : reach.greatest;
  if (!holds(check->predicate, end, bound))
    EMIT_ERROR(e, check->loc, "%s", fill_in(e->arena, check->message, end, bound));
}

// Within its block a check goes as early as it can, so that it does not come between two statements that could be
// fused.
static void find_position(CheckLoops *s, OpList loops) {
  const DeferredCheck *check = s->check;
  HoistLimit limit = {0};
  for (const DeferredCheck *end = check; end; end = end->other_end)
    tighten_limit_by_both(s->e, &limit, end->left, end->right);
  VEC_EACH (loop, loops) tighten_limit_by_both(s->e, &limit, for_lower(*loop), for_upper(*loop));
  Block *block = check->before->block;
  s->after = block == s->e->entry ? s->e->after_sizes : NULL;
  if (check->level != ON_ENTRY && limit.level == check->level && limit.latest) s->after = limit.latest;
  s->b = (Builder){s->e->b.context, block, s->after ? s->after->next : block->first, check->loc};
}

static void build_early_check(NotationEmitter *e, const DeferredCheck *check) {
  CheckLoops s = {e, check, .needed = {.arena = e->arena}, .copies = {.arena = e->arena}};
  OpList loops = loops_left_by(e, check);
  find_position(&s, loops);
  for (const DeferredCheck *end = check; end; end = end->other_end) {
    mark_needed(&s, end->left);
    mark_needed(&s, end->right);
  }
  VEC_EACH (loop, loops) mark_needed(&s, for_lower(*loop)), mark_needed(&s, for_upper(*loop));
  build_bare_loops(&s, loops.items, loops.count);
}

// Checks that differ only by a constant on the left. If the two ends hold, all do.
typedef struct {
  DeferredCheck *low, *high;
  int64_t least, greatest;
} CheckedSpan;

// An interned key that the checks of one span share. A large constant is part of the key, so that a span never wraps
// round.
static const void *shape_of(Context *context, const DeferredCheck *check, const Linear *sum) {
  bool is_small = sum->constant > -LONGEST_ARRAY && sum->constant < LONGEST_ARRAY;
  int64_t words[6 + 2 * MAX_LINEAR_TERMS] = {check->predicate,
                                             (intptr_t)check->right,
                                             (intptr_t)check->block,
                                             (intptr_t)check->before,
                                             (intptr_t)intern_string(context, check->message),
                                             is_small ? 0 : sum->constant};
  memcpy(words + 6, sum->terms, (size_t)sum->count * sizeof *sum->terms);
  return INTERN_ARRAY(context, words, 6 + 2 * sum->count);
}

void build_early_checks(NotationEmitter *e) {
  Map by_shape = {.arena = e->arena};
  VEC(CheckedSpan *) spans = {0};
  VEC_EACH (check, e->checks) {
    refuse_certain_fault(e, *check);
    Linear sum = linear_of((*check)->left);
    const void *shape = shape_of(e->b.context, *check, &sum);
    CheckedSpan *span = map_get(&by_shape, shape);
    if (!span) {
      span = ARENA_COPY(e->arena, CheckedSpan, (&(CheckedSpan){*check, *check, sum.constant, sum.constant}), 1);
      map_put(&by_shape, shape, span);
      VEC_PUSH(e->arena, &spans, span);
    }
    if (sum.constant < span->least) span->low = *check, span->least = sum.constant;
    if (sum.constant > span->greatest) span->high = *check, span->greatest = sum.constant;
  }
  // Each check goes before those that are there already, so building them backwards keeps their order.
  while (spans.count) {
    const CheckedSpan *span = VEC_POP(&spans);
    if (span->high != span->low) span->low->other_end = span->high;
    build_early_check(e, span->low);
  }
}
