// Bounds a sum from above by eliminating its variables, innermost first. Each is replaced by what bounds it from the
// side that makes the sum greater, which mentions only variables from further out, and those may then cancel:
//   i + j - n      j ≤ min(n - i, 8) - 1      →      i + min(n - i, 8) - 1 - n      →      -1
// Where several facts bound a variable, each is tried. A lower bound is an upper bound of the negated sum.
#include "sair/index/range.h"

#include "sair/support/support.h"

#include <stdlib.h>

enum { QUERY_BUDGET = 160, LEMMA_BUDGET = 48, MAX_LEVELS = 48, MAX_NOTES = 64, MAX_HEIGHT = 8 };

// Holds any sum of 64-bit variables with coefficients below LARGEST_COEFFICIENT.
__extension__ typedef __int128 Wide;
#define LARGEST_COEFFICIENT (INT64_C(1) << 44)
#define UNBOUNDED ((Wide)1 << 120)
// A bound beyond this only reflects the width of some type, so a better one is worth seeking.
#define VAST (INT64_C(1) << 60)

// `terms + constant`. It has terms only if it is for the outside.
typedef struct {
  Wide constant;
  Linear terms;
} Bound;

typedef enum { OPEN, PROVED, UNPROVED } Verdict;
// What a definition may need to be of use: that a sum does not wrap round, or that an operand is not negative.
typedef enum { NO_UNDERFLOW, NO_OVERFLOW, LEFT_HAS_NO_SIGN, RIGHT_HAS_NO_SIGN, LEMMA_COUNT } Lemma;

// What a query has learnt about a variable.
typedef struct {
  const void *variable;
  int depth, height;
  Verdict proved[LEMMA_COUNT], assumed[LEMMA_COUNT];
} Note;

typedef struct {
  const void *subject; // Its innermost variable, which it bounds.
  Linear sum;
} Fact;

typedef struct {
  const Space *space;
  Outside *outside; // Null while the bound is to be a number.
  int budget, level, note_count, fact_count;
  Note notes[MAX_NOTES + 1];
  Fact facts[2 * MAX_SPACE_FACTS];
} Prover;

// One elimination. It may stop at a number that is no greater than `goal`.
typedef struct {
  Linear rest;
  LinearTerm term;
  Wide goal;
  Bound best;
} Step;

static const Bound unbounded = {.constant = UNBOUNDED};

static Bound upper_bound(Prover *p, const Linear *sum, Wide goal);

// The order of elimination

// Once the table is full, its spare entry serves one variable at a time.
static Note *note_on(Prover *p, const void *variable) {
  Note *note = p->notes;
  while (note < p->notes + p->note_count && note->variable != variable) note++;
  if (note < p->notes + p->note_count) return note;
  p->note_count += p->note_count < MAX_NOTES;
  *note = (Note){.variable = variable, .depth = p->space->depth(p->space, variable)};
  return note;
}

// Among variables of one depth, each is higher than those that define it.
static int height_of(Prover *p, const void *variable, int room) {
  Note *note = note_on(p, variable);
  if (note->height || !room || note == p->notes + MAX_NOTES) return note->height;
  Definition definition = space_define(p->space, variable);
  int height = 0;
  for (int i = 0; i < COUNT_OF(definition.operands); i++)
    FOR_EACH_TERM (term, &definition.operands[i])
      if (note_on(p, term->variable)->depth == note->depth)
        height = (int)max_int(height, height_of(p, term->variable, room - 1));
  return note->height = height + 1;
}

static LinearTerm innermost_term(Prover *p, const Linear *sum) {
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

static bool is_bounded(const Bound *bound) { return bound->constant < UNBOUNDED; }
static bool is_vast(Wide number) { return number > VAST || number < -VAST; }

static Bound bound_plus(Bound bound, Wide addend) {
  bound.constant += addend;
  return bound.constant > UNBOUNDED / 2 || bound.constant < -UNBOUNDED / 2 ? unbounded : bound;
}

static Bound bound_of(const Linear *sum) {
  Bound bound = {sum->constant, *sum};
  bound.terms.constant = 0;
  return bound;
}

static bool bound_as_sum(const Bound *bound, int64_t scale, Linear *sum) {
  *sum = linear_constant(0);
  return !is_vast(bound->constant) && linear_add_constant(sum, (int64_t)bound->constant * scale) &&
         linear_add(sum, &bound->terms, scale);
}

static Bound bound_made(Prover *p, VariableKind kind, const Bound *left, const Bound *right) {
  Definition definition = {.kind = kind};
  bool fits = bound_as_sum(left, 1, &definition.left) && bound_as_sum(right, 1, &definition.right);
  const void *variable = fits ? p->outside->make(p->outside, &definition) : NULL;
  return variable ? (Bound){0, linear_variable(variable)} : unbounded;
}

static Bound lesser(Prover *p, const Bound *a, const Bound *b) {
  if (linear_equals(&a->terms, &b->terms)) return a->constant < b->constant ? *a : *b;
  if (a->constant > VAST || b->constant > VAST) return a->constant > VAST ? *b : *a;
  return bound_made(p, VARIABLE_MIN, a, b);
}

static Bound greater(Prover *p, const Bound *a, const Bound *b) {
  if (linear_equals(&a->terms, &b->terms)) return a->constant > b->constant ? *a : *b;
  return bound_made(p, VARIABLE_MAX, a, b);
}

static Bound quotient(Prover *p, Bound bound, int64_t divisor) {
  if (divisor == 1 || !is_bounded(&bound)) return bound;
  for (int i = 0; i < bound.terms.count; i++)
    if (bound.terms.terms[i].coefficient % divisor)
      return bound_made(p, VARIABLE_QUOTIENT, &bound, &(Bound){.constant = divisor});
  for (int i = 0; i < bound.terms.count; i++) bound.terms.terms[i].coefficient /= divisor;
  bound.constant = bound.constant / divisor - (bound.constant % divisor < 0);
  return bound;
}

static Bound product(Prover *p, const Bound *a, const Bound *b) {
  if (a->terms.count && b->terms.count) return bound_made(p, VARIABLE_PRODUCT, a, b);
  const Bound *number = a->terms.count ? b : a;
  Linear sum;
  if (is_vast(number->constant) || !bound_as_sum(number == a ? b : a, 1, &sum)) return unbounded;
  Linear scaled = linear_constant(0);
  return linear_add(&scaled, &sum, (int64_t)number->constant) ? bound_of(&scaled) : unbounded;
}

// Lemmas

static Bound upper_bound_of_multiple(Prover *p, const Linear *sum, int sign, Wide goal) {
  Linear terms = *sum, multiple = linear_constant(0);
  Wide constant = (Wide)sum->constant * sign;
  terms.constant = 0;
  if (!linear_add(&multiple, &terms, sign)) return unbounded;
  return bound_plus(upper_bound(p, &multiple, goal - constant), constant);
}

// Whether `sign · sum` is at most `limit`, whatever lies outside.
static bool prove(Prover *p, const Linear *sum, int sign, Wide limit) {
  Outside *outside = p->outside;
  int budget = p->budget;
  p->outside = NULL;
  p->budget = LEMMA_BUDGET;
  bool holds = upper_bound_of_multiple(p, sum, sign, limit).constant <= limit;
  p->outside = outside;
  p->budget = budget;
  return holds;
}

static bool assume(Prover *p, const Bound *bound, Wide limit) {
  Linear sum;
  if (!bound->terms.count) return bound->constant <= limit;
  return p->outside && bound_as_sum(bound, 1, &sum) &&
         p->outside->assume(p->outside, &sum, limit > INT64_MAX ? INT64_MAX : (int64_t)limit);
}

// What cannot be proved may be left for the outside to test.
static bool holds(Prover *p, const void *variable, const Definition *definition, Lemma lemma) {
  const Linear *sum = lemma == RIGHT_HAS_NO_SIGN ? &definition->right : &definition->left;
  int sign = lemma == NO_OVERFLOW ? 1 : -1;
  Wide limit = lemma == NO_OVERFLOW    ? definition->range.greatest
               : lemma == NO_UNDERFLOW ? -(Wide)definition->range.least
                                       : 0;
  Note *note = note_on(p, variable);
  if (note == p->notes + MAX_NOTES) return false;
  if (note->proved[lemma] == OPEN) {
    note->proved[lemma] = UNPROVED;
    if (prove(p, sum, sign, limit)) note->proved[lemma] = PROVED;
  }
  if (note->proved[lemma] == PROVED || !p->outside) return note->proved[lemma] == PROVED;
  if (note->assumed[lemma] == OPEN) {
    note->assumed[lemma] = UNPROVED;
    Bound bound = upper_bound_of_multiple(p, sum, sign, limit);
    if (assume(p, &bound, limit)) note->assumed[lemma] = PROVED;
  }
  return note->assumed[lemma] == PROVED;
}

// Ways to eliminate a variable

static bool rises(const Step *step) { return step->term.coefficient > 0; }
static bool is_done(const Step *step) { return !step->best.terms.count && step->best.constant <= step->goal; }
static void offer(Prover *p, Step *step, Bound bound) { step->best = lesser(p, &step->best, &bound); }

// The bound that follows if `divisor` times the variable is at most `limit + offset`; or at least, if the sum falls.
static Bound bound_with(Prover *p, const Step *step, const Linear *limit, Wide offset, int64_t divisor) {
  int64_t common = greatest_common_divisor(llabs(step->term.coefficient), divisor);
  int64_t scale = divisor / common, coefficient = step->term.coefficient / common;
  Linear sum = linear_constant(0), terms = *limit;
  terms.constant = 0;
  if (scale > LARGEST_COEFFICIENT || !linear_add(&sum, &step->rest, scale) || !linear_add(&sum, &terms, coefficient))
    return unbounded;
  Wide constant = (offset + limit->constant) * coefficient;
  Wide goal = is_vast(step->goal) && scale > 1 ? -UNBOUNDED : step->goal * scale + scale - 1 - constant;
  return quotient(p, bound_plus(upper_bound(p, &sum, goal), constant), scale);
}

static void try_limit(Prover *p, Step *step, const Linear *limit, Wide offset, int64_t divisor) {
  if (!is_done(step)) offer(p, step, bound_with(p, step, limit, offset, divisor));
}

static void try_number(Prover *p, Step *step, int64_t number) { try_limit(p, step, &(Linear){0}, number, 1); }

static void try_bound(Prover *p, Step *step, const Bound *limit) {
  if (is_bounded(limit)) try_limit(p, step, &limit->terms, limit->constant, 1);
}

static bool lies_outside(Prover *p, const Linear *sum) {
  FOR_EACH_TERM (term, sum)
    if (!p->outside || note_on(p, term->variable)->depth >= p->outside->depth) return false;
  return true;
}

// The last index of a loop may lie short of its end by up to a step.
static void eliminate_index(Prover *p, Step *step, const Definition *index) {
  Linear reach, last = index->left;
  if (rises(step) && index->step > 1 && linear_difference(&index->right, &index->left, -1, &reach) &&
      lies_outside(p, &reach)) {
    Bound steps = quotient(p, bound_of(&reach), index->step);
    if (bound_as_sum(&steps, 1, &reach) && linear_add(&last, &reach, index->step)) try_limit(p, step, &last, 0, 1);
  }
  try_limit(p, step, rises(step) ? &index->right : &index->left, -rises(step), 1);
}

static Bound negated(const Bound *bound) {
  Linear sum;
  return bound_as_sum(bound, -1, &sum) ? bound_of(&sum) : unbounded;
}

// A product is extreme where both factors are.
static void eliminate_product(Prover *p, Step *step, const Definition *definition) {
  Bound ends[2][2], extremes[2]; // The greatest, and then the least; `extremes` has the second negated.
  for (int i = 0; i < 2; i++) {
    Bound opposite = upper_bound_of_multiple(p, &definition->operands[i], -1, -UNBOUNDED);
    ends[i][0] = upper_bound_of_multiple(p, &definition->operands[i], 1, -UNBOUNDED);
    ends[i][1] = negated(&opposite);
  }
  for (int corner = 0; corner < 4; corner++) {
    Bound value = product(p, &ends[0][corner / 2], &ends[1][corner % 2]), opposite = negated(&value);
    extremes[0] = corner ? greater(p, &extremes[0], &value) : value;
    extremes[1] = corner ? greater(p, &extremes[1], &opposite) : opposite;
  }
  if (!assume(p, &extremes[0], definition->range.greatest) || !assume(p, &extremes[1], -(Wide)definition->range.least))
    return;
  Bound limit = rises(step) ? extremes[0] : negated(&extremes[1]);
  try_bound(p, step, &limit);
}

static void eliminate_quotient(Prover *p, Step *step, const Definition *definition) {
  int64_t divisor = definition->right.constant;
  bool is_floored = definition->division == DIVISION_FLOORED ||
                    (definition->division == DIVISION_TRUNCATED && !rises(step)) ||
                    holds(p, step->term.variable, definition, LEFT_HAS_NO_SIGN);
  if (is_floored || definition->division == DIVISION_TRUNCATED)
    try_limit(p, step, &definition->left, !rises(step) ? 1 - divisor : is_floored ? 0 : divisor - 1, divisor);
}

static void eliminate_remainder(Prover *p, Step *step, const Definition *definition) {
  if (!holds(p, step->term.variable, definition, RIGHT_HAS_NO_SIGN)) return;
  Linear below = linear_constant(0);
  if (rises(step))
    try_limit(p, step, &definition->right, -1, 1);
  else if (definition->division != DIVISION_TRUNCATED || holds(p, step->term.variable, definition, LEFT_HAS_NO_SIGN))
    try_number(p, step, 0);
  else if (linear_add(&below, &definition->right, -1))
    try_limit(p, step, &below, 1, 1);
}

// The bound where the variable is its operand `side`. There the condition has a known sign, so adding it is safe.
static Bound bound_in_case(Prover *p, const Step *step, const Definition *choice, int side) {
  Step inner = *step;
  Linear eased = choice->operands[side];
  int toward = rises(step) ? 1 : -1;
  try_limit(p, &inner, &eased, 0, 1);
  if (choice->has_condition && linear_add(&eased, &choice->condition, side ? -toward : toward))
    try_limit(p, &inner, &eased, side ? -toward : 0, 1);
  return inner.best;
}

static void eliminate_choice(Prover *p, Step *step, const Definition *choice) {
  if (choice->kind != VARIABLE_CHOICE && (choice->kind == VARIABLE_MIN) == rises(step)) {
    for (int side = 1; side >= 0; side--) try_limit(p, step, &choice->operands[side], 0, 1);
    return;
  }
  Bound right = bound_in_case(p, step, choice, 1);
  Bound left = is_bounded(&right) ? bound_in_case(p, step, choice, 0) : unbounded;
  step->best = greater(p, &left, &right);
}

static void try_definition(Prover *p, Step *step, const Definition *definition) {
  switch (definition->kind) {
  case VARIABLE_FREE: break;
  case VARIABLE_INDEX: eliminate_index(p, step, definition); break;
  case VARIABLE_SUM:
    if (holds(p, step->term.variable, definition, rises(step) ? NO_UNDERFLOW : NO_OVERFLOW))
      try_limit(p, step, &definition->left, 0, 1);
    break;
  case VARIABLE_PRODUCT: eliminate_product(p, step, definition); break;
  case VARIABLE_QUOTIENT: eliminate_quotient(p, step, definition); break;
  case VARIABLE_REMAINDER: eliminate_remainder(p, step, definition); break;
  default: eliminate_choice(p, step, definition); break;
  }
}

// k·v + others ≥ 0  bounds v from below if k is positive, and from above if it is negative.
static void try_facts(Prover *p, Step *step) {
  for (const Fact *fact = p->facts; fact < p->facts + p->fact_count; fact++) {
    if (fact->subject != step->term.variable) continue;
    Linear others = fact->sum, limit = linear_constant(0);
    int64_t coefficient = linear_remove(&others, fact->subject);
    if ((coefficient < 0) == rises(step) && coefficient != INT64_MIN &&
        linear_add(&limit, &others, rises(step) ? 1 : -1))
      try_limit(p, step, &limit, 0, llabs(coefficient));
  }
}

static Bound upper_bound(Prover *p, const Linear *sum, Wide goal) {
  if (lies_outside(p, sum)) return bound_of(sum);
  Step step = {*sum, innermost_term(p, sum), goal, unbounded};
  if (p->level == MAX_LEVELS || step.term.coefficient > LARGEST_COEFFICIENT ||
      step.term.coefficient < -LARGEST_COEFFICIENT)
    return unbounded;
  linear_remove(&step.rest, step.term.variable);
  Definition definition = space_define(p->space, step.term.variable);
  int64_t end = rises(&step) ? definition.range.greatest : definition.range.least;
  p->level++;
  if (p->budget-- > 0) {
    try_definition(p, &step, &definition);
    try_facts(p, &step);
  }
  bool is_telling = !is_vast(end) && (definition.kind != VARIABLE_SUM || !p->outside);
  if (!is_bounded(&step.best) || (p->budget > 0 && (is_telling || is_vast(step.best.constant))))
    try_number(p, &step, end);
  p->level--;
  return step.best;
}

// Queries

// A guard on `i - 1` also tells of `i`, so each fact is kept a second time, with its sums spelled out.
static void learn(Prover *p, Linear sum) {
  if (!sum.count) return;
  const Fact *stated = &p->facts[p->fact_count++];
  p->facts[stated - p->facts] = (Fact){innermost_term(p, &sum).variable, sum};
  for (int round = 0; round < MAX_HEIGHT && sum.count; round++) {
    LinearTerm term = innermost_term(p, &sum);
    Definition definition = space_define(p->space, term.variable);
    if (definition.kind != VARIABLE_SUM ||
        !holds(p, term.variable, &definition, term.coefficient > 0 ? NO_UNDERFLOW : NO_OVERFLOW) ||
        !linear_add(&sum, &definition.left, term.coefficient))
      break;
    linear_remove(&sum, term.variable);
  }
  if (sum.count && !linear_equals(&sum, &stated->sum))
    p->facts[p->fact_count++] = (Fact){innermost_term(p, &sum).variable, sum};
}

// The tables are left as they are, since most queries need a few entries.
static Bound query(const Space *space, Outside *outside, const Linear *sum, int sign, Wide goal) {
  Prover p;
  p.space = space;
  p.outside = NULL;
  p.budget = QUERY_BUDGET;
  p.level = p.note_count = p.fact_count = 0;
  for (int i = 0; sum->count && i < space->fact_count && i < MAX_SPACE_FACTS; i++) learn(&p, space->facts[i]);
  p.outside = outside;
  return upper_bound_of_multiple(&p, sum, sign, goal);
}

static int64_t clamped(Wide number) {
  return number > INT64_MAX ? INT64_MAX : number < INT64_MIN ? INT64_MIN : (int64_t)number;
}

int64_t range_least(const Space *space, const Linear *sum) {
  return clamped(-query(space, NULL, sum, -1, -UNBOUNDED).constant);
}

int64_t range_greatest(const Space *space, const Linear *sum) {
  return clamped(query(space, NULL, sum, 1, -UNBOUNDED).constant);
}

bool range_is_at_least(const Space *space, const Linear *sum, int64_t least) {
  return query(space, NULL, sum, -1, -(Wide)least).constant <= -(Wide)least;
}

bool range_is_at_most(const Space *space, const Linear *sum, int64_t greatest) {
  return query(space, NULL, sum, 1, greatest).constant <= greatest;
}

Range range_split_off(const Space *space, Linear *sum, int depth) {
  Linear whole = *sum, inner = linear_constant(sum->constant);
  *sum = linear_constant(0);
  FOR_EACH_TERM (term, &whole)
    linear_add_term(space->depth(space, term->variable) >= depth ? &inner : sum, term->variable, term->coefficient);
  return range_of(space, &inner);
}

bool range_bound_outside(const Space *space, Outside *outside, const Linear *sum, Linear *bound) {
  Bound found = query(space, outside, sum, 1, -UNBOUNDED);
  return bound_as_sum(&found, 1, bound);
}
