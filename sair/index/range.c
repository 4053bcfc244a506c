// Bounds a sum from above by eliminating its variables, innermost first. Each is replaced by what bounds it from the
// side that makes the sum greater, which mentions only variables from further out, and those may then cancel:
//   i + j - n      j ≤ min(n - i, 8) - 1      →      i + min(n - i, 8) - 1 - n      →      -1
// Where several facts bound a variable, each is tried. A lower bound is an upper bound of the negated sum.
#include "sair/index/range.h"

#include <stdlib.h>

enum { QUERY_BUDGET = 160, LEMMA_BUDGET = 48, MAX_LEVELS = 48, MAX_NOTES = 64, MAX_HEIGHT = 8 };

// Holds any sum of 64-bit variables with coefficients below LARGEST_COEFFICIENT.
__extension__ typedef __int128 WideInt;
#define LARGEST_COEFFICIENT (INT64_C(1) << 44)
#define UNBOUNDED ((WideInt)1 << 120)
// A bound beyond this only reflects the width of some type, so a better one is worth seeking.
#define HUGE_BOUND (INT64_C(1) << 60)

// The bound `terms + constant`. It has terms only if it is sought in terms of the variables outside a nest.
// Bounds are passed around far more often than they have terms, so those lie elsewhere.
typedef struct {
  WideInt constant;
  const Linear *terms; // With a constant of 0.
} UpperBound;

typedef enum { OPEN, PROVED, UNPROVED } LemmaVerdict;
// A side condition of a definition: that a sum does not wrap round, or that an operand is not negative.
typedef enum { NO_UNDERFLOW, NO_OVERFLOW, LEFT_IS_NONNEGATIVE, RIGHT_IS_NONNEGATIVE, LEMMA_COUNT } Lemma;

// What a query has learnt about a variable.
typedef struct {
  const void *variable;
  int depth, height;
  LemmaVerdict proved[LEMMA_COUNT], assumed[LEMMA_COUNT];
} VariableNote;

typedef struct {
  const void *subject; // Its innermost variable, which it bounds.
  Linear sum;
} SubjectFact;

typedef struct {
  const IndexSpace *space;
  Preheader *outside; // Null while the bound is to be a number.
  Arena *arena;       // Holds the terms of bounds.
  int budget, level, note_count, fact_count;
  VariableNote notes[MAX_NOTES + 1];
  SubjectFact facts[2 * MAX_SPACE_FACTS];
} RangeProver;

// The elimination of one term from a sum. It may stop at a number that is no greater than `goal`.
typedef struct {
  const Linear *rest;
  LinearTerm term;
  WideInt goal;
  UpperBound best;
} TermElimination;

static const Linear no_terms;
static const UpperBound unbounded = {UNBOUNDED, &no_terms};

static UpperBound upper_bound(RangeProver *p, const Linear *sum, WideInt goal);

// The order of elimination

// Once the table is full, its spare entry serves one variable at a time.
static VariableNote *note_on(RangeProver *p, const void *variable) {
  VariableNote *note = p->notes;
  while (note < p->notes + p->note_count && note->variable != variable) note++;
  if (note < p->notes + p->note_count) return note;
  p->note_count += p->note_count < MAX_NOTES;
  *note = (VariableNote){.variable = variable, .depth = p->space->depth(p->space, variable)};
  return note;
}

// Orders the variables of one depth: each is higher than those in its definition.
static int height_of(RangeProver *p, const void *variable, int room) {
  VariableNote *note = note_on(p, variable);
  if (note->height || !room || note == p->notes + MAX_NOTES) return note->height;
  VariableDefinition definition;
  space_define(p->space, variable, &definition);
  int height = 0;
  for (int i = 0; i < COUNT_OF(definition.operands); i++)
    FOR_EACH_TERM (term, &definition.operands[i])
      if (note_on(p, term->variable)->depth == note->depth)
        height = (int)max_int(height, height_of(p, term->variable, room - 1));
  return note->height = height + 1;
}

static LinearTerm innermost_term(RangeProver *p, const Linear *sum) {
  if (sum->count == 1) return sum->terms[0];
  int depth = 0;
  FOR_EACH_TERM (term, sum) depth = (int)max_int(depth, note_on(p, term->variable)->depth);
  LinearTerm innermost = {0};
  FOR_EACH_TERM (term, sum) {
    if (note_on(p, term->variable)->depth < depth) continue;
    int height = innermost.variable ? height_of(p, innermost.variable, MAX_HEIGHT) : 0;
    if (!innermost.variable || height_of(p, term->variable, MAX_HEIGHT) > height) innermost = *term;
  }
  return innermost;
}

// Arithmetic on bounds

static bool is_bounded(const UpperBound *bound) { return bound->constant < UNBOUNDED; }
static bool is_huge(WideInt number) { return number > HUGE_BOUND || number < -HUGE_BOUND; }

static UpperBound bound_plus(UpperBound bound, WideInt addend) {
  bound.constant += addend;
  return bound.constant > UNBOUNDED / 2 || bound.constant < -UNBOUNDED / 2 ? unbounded : bound;
}

// Leaves out the addend's constant. After a failure, `sum` is meaningless.
static bool add_terms(Linear *sum, const Linear *addend, int64_t scale) {
  int64_t scaled;
  FOR_EACH_TERM (term, addend)
    if (__builtin_mul_overflow(term->coefficient, scale, &scaled) || !linear_add_term(sum, term->variable, scaled))
      return false;
  return true;
}

static UpperBound bound_of(RangeProver *p, const Linear *sum) {
  if (!sum->count) return (UpperBound){sum->constant, &no_terms};
  Linear *terms = ARENA_NEW(p->arena, Linear, 1);
  linear_copy(terms, sum);
  terms->constant = 0;
  return (UpperBound){sum->constant, terms};
}

static bool bound_as_sum(const UpperBound *bound, int64_t scale, Linear *sum) {
  *sum = linear_constant(0);
  return !is_huge(bound->constant) && linear_add_constant(sum, (int64_t)bound->constant * scale) &&
         add_terms(sum, bound->terms, scale);
}

static UpperBound bound_made(RangeProver *p, VariableKind kind, const UpperBound *left, const UpperBound *right) {
  VariableDefinition definition = {.kind = kind};
  bool fits = bound_as_sum(left, 1, &definition.left) && bound_as_sum(right, 1, &definition.right);
  const void *variable = fits ? p->outside->make(p->outside, &definition) : NULL;
  if (!variable) return unbounded;
  Linear sum = linear_variable(variable);
  return bound_of(p, &sum);
}

static UpperBound lesser(RangeProver *p, const UpperBound *a, const UpperBound *b) {
  if (linear_equals(a->terms, b->terms)) return a->constant < b->constant ? *a : *b;
  if (a->constant > HUGE_BOUND || b->constant > HUGE_BOUND) return a->constant > HUGE_BOUND ? *b : *a;
  return bound_made(p, VARIABLE_MIN, a, b);
}

static UpperBound greater(RangeProver *p, const UpperBound *a, const UpperBound *b) {
  if (linear_equals(a->terms, b->terms)) return a->constant > b->constant ? *a : *b;
  return bound_made(p, VARIABLE_MAX, a, b);
}

static UpperBound quotient(RangeProver *p, UpperBound bound, int64_t divisor) {
  if (!is_bounded(&bound)) return bound;
  Linear divided = linear_constant(0);
  FOR_EACH_TERM (term, bound.terms) {
    if (term->coefficient % divisor) return bound_made(p, VARIABLE_QUOTIENT, &bound, &(UpperBound){divisor, &no_terms});
    linear_add_term(&divided, term->variable, term->coefficient / divisor);
  }
  return (UpperBound){bound.constant / divisor - (bound.constant % divisor < 0), bound_of(p, &divided).terms};
}

static UpperBound product(RangeProver *p, const UpperBound *a, const UpperBound *b) {
  if (a->terms->count && b->terms->count) return bound_made(p, VARIABLE_PRODUCT, a, b);
  const UpperBound *number = a->terms->count ? b : a;
  Linear sum;
  if (is_huge(number->constant) || !bound_as_sum(number == a ? b : a, 1, &sum)) return unbounded;
  Linear scaled = linear_constant(0);
  return linear_add(&scaled, &sum, (int64_t)number->constant) ? bound_of(p, &scaled) : unbounded;
}

// Lemmas

static UpperBound upper_bound_of_multiple(RangeProver *p, const Linear *sum, int sign, WideInt goal) {
  Linear multiple = linear_constant(0);
  WideInt constant = (WideInt)sum->constant * sign;
  if (!add_terms(&multiple, sum, sign)) return unbounded;
  return bound_plus(upper_bound(p, &multiple, goal - constant), constant);
}

// Whether `sign · sum` is at most `limit`, whatever lies outside.
static bool prove(RangeProver *p, const Linear *sum, int sign, WideInt limit) {
  Preheader *outside = p->outside;
  int budget = p->budget;
  p->outside = NULL;
  p->budget = LEMMA_BUDGET;
  bool holds = upper_bound_of_multiple(p, sum, sign, limit).constant <= limit;
  p->outside = outside;
  p->budget = budget;
  return holds;
}

static bool assume(RangeProver *p, const UpperBound *bound, WideInt limit) {
  Linear sum;
  if (!bound->terms->count) return bound->constant <= limit;
  return p->outside && bound_as_sum(bound, 1, &sum) &&
         p->outside->assume(p->outside, &sum, limit > INT64_MAX ? INT64_MAX : (int64_t)limit);
}

// Whether the lemma is proved. Failing that, the code before the nest may take on a run-time test of it.
static bool lemma_holds(RangeProver *p, const void *variable, const VariableDefinition *definition, Lemma lemma) {
  const Linear *sum = lemma == RIGHT_IS_NONNEGATIVE ? &definition->right : &definition->left;
  int sign = lemma == NO_OVERFLOW ? 1 : -1;
  WideInt limit = lemma == NO_OVERFLOW    ? definition->range.greatest
                  : lemma == NO_UNDERFLOW ? -(WideInt)definition->range.least
                                          : 0;
  VariableNote *note = note_on(p, variable);
  if (note == p->notes + MAX_NOTES) return false;
  if (note->proved[lemma] == OPEN) {
    note->proved[lemma] = UNPROVED;
    if (prove(p, sum, sign, limit)) note->proved[lemma] = PROVED;
  }
  if (note->proved[lemma] == PROVED || !p->outside) return note->proved[lemma] == PROVED;
  if (note->assumed[lemma] == OPEN) {
    note->assumed[lemma] = UNPROVED;
    UpperBound bound = upper_bound_of_multiple(p, sum, sign, limit);
    if (assume(p, &bound, limit)) note->assumed[lemma] = PROVED;
  }
  return note->assumed[lemma] == PROVED;
}

// Ways to eliminate a variable

static bool has_positive_sign(const TermElimination *step) { return step->term.coefficient > 0; }
static bool is_done(const TermElimination *step) {
  return !step->best.terms->count && step->best.constant <= step->goal;
}
static void offer(RangeProver *p, TermElimination *step, UpperBound bound) {
  step->best = lesser(p, &step->best, &bound);
}

// The bound that follows if `divisor` times the variable is at most `limit + offset`; or at least, if the sum falls.
static UpperBound bound_with(RangeProver *p, const TermElimination *step, const Linear *limit, WideInt offset,
                             int64_t divisor) {
  int64_t scale = divisor, coefficient = step->term.coefficient;
  if (divisor > 1) {
    int64_t common = greatest_common_divisor(llabs(coefficient), divisor);
    scale /= common;
    coefficient /= common;
  }
  Linear sum = linear_constant(0);
  if (scale > LARGEST_COEFFICIENT || !add_terms(&sum, step->rest, scale) || !add_terms(&sum, limit, coefficient))
    return unbounded;
  WideInt constant = (offset + limit->constant) * coefficient;
  WideInt goal = is_huge(step->goal) && scale > 1 ? -UNBOUNDED : step->goal * scale + scale - 1 - constant;
  UpperBound scaled = bound_plus(upper_bound(p, &sum, goal), constant);
  return scale == 1 ? scaled : quotient(p, scaled, scale);
}

static void try_limit(RangeProver *p, TermElimination *step, const Linear *limit, WideInt offset, int64_t divisor) {
  if (!is_done(step)) offer(p, step, bound_with(p, step, limit, offset, divisor));
}

static void try_number(RangeProver *p, TermElimination *step, int64_t number) {
  try_limit(p, step, &no_terms, number, 1);
}

static void try_bound(RangeProver *p, TermElimination *step, const UpperBound *limit) {
  if (is_bounded(limit)) try_limit(p, step, limit->terms, limit->constant, 1);
}

static bool lies_outside(RangeProver *p, const Linear *sum) {
  FOR_EACH_TERM (term, sum)
    if (!p->outside || note_on(p, term->variable)->depth >= p->outside->depth) return false;
  return true;
}

// The last index of a loop may lie short of its end by up to a step.
static void eliminate_index(RangeProver *p, TermElimination *step, const VariableDefinition *index) {
  Linear reach, last;
  linear_copy(&last, &index->left);
  if (has_positive_sign(step) && index->step > 1 && linear_difference(&index->right, &index->left, -1, &reach) &&
      lies_outside(p, &reach)) {
    UpperBound steps = quotient(p, bound_of(p, &reach), index->step);
    if (bound_as_sum(&steps, 1, &reach) && linear_add(&last, &reach, index->step)) try_limit(p, step, &last, 0, 1);
  }
  try_limit(p, step, has_positive_sign(step) ? &index->right : &index->left, -has_positive_sign(step), 1);
}

static UpperBound negated(RangeProver *p, const UpperBound *bound) {
  Linear sum;
  return bound_as_sum(bound, -1, &sum) ? bound_of(p, &sum) : unbounded;
}

// A product is extreme where both factors are.
static void eliminate_product(RangeProver *p, TermElimination *step, const VariableDefinition *definition) {
  UpperBound ends[2][2], extremes[2]; // The greatest, and then the least; `extremes` has the second negated.
  for (int i = 0; i < 2; i++) {
    UpperBound opposite = upper_bound_of_multiple(p, &definition->operands[i], -1, -UNBOUNDED);
    ends[i][0] = upper_bound_of_multiple(p, &definition->operands[i], 1, -UNBOUNDED);
    ends[i][1] = negated(p, &opposite);
  }
  for (int corner = 0; corner < 4; corner++) {
    UpperBound value = product(p, &ends[0][corner / 2], &ends[1][corner % 2]), opposite = negated(p, &value);
    extremes[0] = corner ? greater(p, &extremes[0], &value) : value;
    extremes[1] = corner ? greater(p, &extremes[1], &opposite) : opposite;
  }
  if (!assume(p, &extremes[0], definition->range.greatest) ||
      !assume(p, &extremes[1], -(WideInt)definition->range.least))
    return;
  UpperBound limit = has_positive_sign(step) ? extremes[0] : negated(p, &extremes[1]);
  try_bound(p, step, &limit);
}

static void eliminate_quotient(RangeProver *p, TermElimination *step, const VariableDefinition *definition) {
  int64_t divisor = definition->right.constant;
  bool is_floored = definition->division == DIVISION_FLOORED ||
                    (definition->division == DIVISION_TRUNCATED && !has_positive_sign(step)) ||
                    lemma_holds(p, step->term.variable, definition, LEFT_IS_NONNEGATIVE);
  if (is_floored || definition->division == DIVISION_TRUNCATED)
    try_limit(p, step, &definition->left,
              !has_positive_sign(step) ? 1 - divisor
              : is_floored             ? 0
                                       : divisor - 1,
              divisor);
}

static void eliminate_remainder(RangeProver *p, TermElimination *step, const VariableDefinition *definition) {
  if (!lemma_holds(p, step->term.variable, definition, RIGHT_IS_NONNEGATIVE)) return;
  Linear below = linear_constant(0);
  if (has_positive_sign(step))
    try_limit(p, step, &definition->right, -1, 1);
  else if (definition->division != DIVISION_TRUNCATED ||
           lemma_holds(p, step->term.variable, definition, LEFT_IS_NONNEGATIVE))
    try_number(p, step, 0);
  else if (linear_add(&below, &definition->right, -1))
    try_limit(p, step, &below, 1, 1);
}

// The bound in the case where the variable equals its operand `side`. In that case the condition has a known sign, so
// adding it to the operand is safe.
static UpperBound bound_in_case(RangeProver *p, const TermElimination *step, const VariableDefinition *choice,
                                int side) {
  TermElimination inner = *step;
  Linear eased;
  linear_copy(&eased, &choice->operands[side]);
  int toward = has_positive_sign(step) ? 1 : -1;
  try_limit(p, &inner, &eased, 0, 1);
  if (choice->has_condition && linear_add(&eased, &choice->condition, side ? -toward : toward))
    try_limit(p, &inner, &eased, side ? -toward : 0, 1);
  return inner.best;
}

static void eliminate_choice(RangeProver *p, TermElimination *step, const VariableDefinition *choice) {
  if (choice->kind != VARIABLE_CHOICE && (choice->kind == VARIABLE_MIN) == has_positive_sign(step)) {
    for (int side = 1; side >= 0; side--) try_limit(p, step, &choice->operands[side], 0, 1);
    return;
  }
  UpperBound right = bound_in_case(p, step, choice, 1);
  UpperBound left = is_bounded(&right) ? bound_in_case(p, step, choice, 0) : unbounded;
  step->best = greater(p, &left, &right);
}

static void try_definition(RangeProver *p, TermElimination *step, const VariableDefinition *definition) {
  switch (definition->kind) {
  case VARIABLE_FREE: break;
  case VARIABLE_INDEX: eliminate_index(p, step, definition); break;
  case VARIABLE_SUM:
    if (lemma_holds(p, step->term.variable, definition, has_positive_sign(step) ? NO_UNDERFLOW : NO_OVERFLOW))
      try_limit(p, step, &definition->left, 0, 1);
    break;
  case VARIABLE_PRODUCT: eliminate_product(p, step, definition); break;
  case VARIABLE_QUOTIENT: eliminate_quotient(p, step, definition); break;
  case VARIABLE_REMAINDER: eliminate_remainder(p, step, definition); break;
  default: eliminate_choice(p, step, definition); break;
  }
}

// k·v + others ≥ 0  bounds v from below if k is positive, and from above if it is negative.
static void try_facts(RangeProver *p, TermElimination *step) {
  for (const SubjectFact *fact = p->facts; fact < p->facts + p->fact_count; fact++) {
    if (fact->subject != step->term.variable) continue;
    int64_t coefficient = linear_coefficient(&fact->sum, fact->subject);
    if ((coefficient < 0) != has_positive_sign(step) || coefficient == INT64_MIN) continue;
    Linear limit = linear_constant(0);
    if (!linear_add(&limit, &fact->sum, has_positive_sign(step) ? 1 : -1)) continue;
    linear_remove(&limit, fact->subject);
    try_limit(p, step, &limit, 0, llabs(coefficient));
  }
}

static UpperBound upper_bound(RangeProver *p, const Linear *sum, WideInt goal) {
  if (lies_outside(p, sum)) return bound_of(p, sum);
  Linear rest;
  TermElimination step = {&rest, innermost_term(p, sum), goal, unbounded};
  if (p->level == MAX_LEVELS || step.term.coefficient > LARGEST_COEFFICIENT ||
      step.term.coefficient < -LARGEST_COEFFICIENT)
    return unbounded;
  linear_copy(&rest, sum);
  linear_remove(&rest, step.term.variable);
  VariableDefinition definition;
  space_define(p->space, step.term.variable, &definition);
  int64_t end = has_positive_sign(&step) ? definition.range.greatest : definition.range.least;
  p->level++;
  if (p->budget-- > 0) {
    try_definition(p, &step, &definition);
    try_facts(p, &step);
  }
  bool is_informative = !is_huge(end) && (definition.kind != VARIABLE_SUM || !p->outside);
  if (!is_bounded(&step.best) || (p->budget > 0 && (is_informative || is_huge(step.best.constant))))
    try_number(p, &step, end);
  p->level--;
  return step.best;
}

// Queries

static void add_fact(RangeProver *p, const Linear *sum) {
  SubjectFact *fact = &p->facts[p->fact_count++];
  fact->subject = innermost_term(p, sum).variable;
  linear_copy(&fact->sum, sum);
}

// A guard on `i - 1` also tells of `i`, so each fact is kept a second time, with its sums spelled out.
static void learn(RangeProver *p, const Linear *stated) {
  if (!stated->count) return;
  add_fact(p, stated);
  Linear sum;
  linear_copy(&sum, stated);
  for (int round = 0; round < MAX_HEIGHT && sum.count; round++) {
    LinearTerm term = innermost_term(p, &sum);
    VariableDefinition definition;
    space_define(p->space, term.variable, &definition);
    if (definition.kind != VARIABLE_SUM ||
        !lemma_holds(p, term.variable, &definition, term.coefficient > 0 ? NO_UNDERFLOW : NO_OVERFLOW) ||
        !linear_add(&sum, &definition.left, term.coefficient))
      break;
    linear_remove(&sum, term.variable);
  }
  if (sum.count && !linear_equals(&sum, stated)) add_fact(p, &sum);
}

// The prover's tables are not zeroed, since most queries use only a few entries.
static UpperBound query(const IndexSpace *space, Preheader *outside, Arena *arena, const Linear *sum, int sign,
                        WideInt goal) {
  RangeProver p;
  p.space = space;
  p.outside = NULL;
  p.arena = arena;
  p.budget = QUERY_BUDGET;
  p.level = p.note_count = p.fact_count = 0;
  for (int i = 0; sum->count && i < space->fact_count && i < MAX_SPACE_FACTS; i++) learn(&p, &space->facts[i]);
  p.outside = outside;
  return upper_bound_of_multiple(&p, sum, sign, goal);
}

static int64_t clamped(WideInt number) {
  return number > INT64_MAX ? INT64_MAX : number < INT64_MIN ? INT64_MIN : (int64_t)number;
}

int64_t range_least(const IndexSpace *space, const Linear *sum) {
  return clamped(-query(space, NULL, NULL, sum, -1, -UNBOUNDED).constant);
}

int64_t range_greatest(const IndexSpace *space, const Linear *sum) {
  return clamped(query(space, NULL, NULL, sum, 1, -UNBOUNDED).constant);
}

bool range_is_at_least(const IndexSpace *space, const Linear *sum, int64_t least) {
  return query(space, NULL, NULL, sum, -1, -(WideInt)least).constant <= -(WideInt)least;
}

bool range_is_at_most(const IndexSpace *space, const Linear *sum, int64_t greatest) {
  return query(space, NULL, NULL, sum, 1, greatest).constant <= greatest;
}

Range range_split_off(const IndexSpace *space, Linear *sum, int depth) {
  Linear whole = *sum, inner = linear_constant(sum->constant);
  *sum = linear_constant(0);
  FOR_EACH_TERM (term, &whole)
    linear_add_term(space->depth(space, term->variable) >= depth ? &inner : sum, term->variable, term->coefficient);
  return range_of(space, &inner);
}

bool range_bound_outside(Arena *arena, const IndexSpace *space, Preheader *outside, const Linear *sum, Linear *bound) {
  Arena *scratch = arena_child(arena);
  UpperBound found = query(space, outside, scratch, sum, 1, -UNBOUNDED);
  bool is_found = bound_as_sum(&found, 1, bound);
  arena_destroy(scratch);
  return is_found;
}
