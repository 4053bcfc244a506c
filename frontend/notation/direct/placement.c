// Statements share one `sair.program` for as long as they can pass each other Sair values, so that the scheduler sees
// them together. A read that no mapping can say, such as `T[i + 1]`, goes through memory, and so starts a new program
// if the current one computes that array.
#include "frontend/notation/direct/bounds.h"
#include "frontend/notation/direct/own_reads.h"
#include "sair/support/integers.h"

typedef struct {
  Arena *arena;
  Sums *sums;
  EntryChecks checks;
  Statement *statement;
  int program;
  bool must_break;    // The statement reads from memory what the current program computes.
  bool is_in_range; // Of the statement, which is known before anything is written.
  VEC(Term *) recurrences;
  VEC(Array *) loaded, passed; // By this statement: with `memref.load`, and as Sair values.
} Placer;

// Where a term is evaluated.
typedef struct {
  Index *innermost;
  IndexSet points; // The text has it at every point of these indices, unless it is conditional.
  IndexSet loops;  // Those of them that are loops inside its op's body.
  bool is_conditional;
  bool is_guarded;  // It was hoisted out of some of those, and is skipped where they have no point.
  bool is_portable; // It may be evaluated in any program, or in none, so it can only load.
} Site;

static bool measure(Placer *p, Term *term, bool in_reduction);

static bool absorb(Placer *p, Term *term, Term *part, bool in_reduction) {
  if (!measure(p, part, in_reduction)) return false;
  term->uses |= part->uses;
  term->reads_data |= part->reads_data;
  term->reads_new |= part->reads_new;
  term->may_fault |= part->may_fault;
  return true;
}

// Measures the bounds of `count` indices, from the outermost, as parts of `owner`.
static bool measure_ranges(Placer *p, Term *owner, Index *index, int count) {
  if (!count) return true;
  if (!measure_ranges(p, owner, index->outer, count - 1) || !absorb(p, owner, index->lower, true) ||
      !absorb(p, owner, index->upper, true))
    return false;
  index->reduction = owner->kind == TERM_REDUCTION ? owner : NULL;
  index->needs = index->lower->uses | index->upper->uses;
  return true;
}

static bool has_risky_operation(const Term *term) {
  if (term->kind == TERM_OPERATION) return operation_may_fault(&term->operation, term->operands[term->count - 1]);
  for (int i = 1; term->kind == TERM_CHAIN && i < term->count; i++)
    if (operation_may_fault(term->links[i - 1].operation, term->operands[i])) return true;
  return false;
}

static bool measure_access(Placer *p, Term *access, bool in_reduction) {
  access->reads_data = true;
  prove_bounds(p->sums, access);
  if (access->fallback ? !absorb(p, access, access->fallback, in_reduction) : !require_lengths(&p->checks, access))
    return false;
  access->may_fault |= !access->fallback && (access->may_be_low || access->may_be_high);
  bool is_own = access->array == p->statement->target->array && access != p->statement->target;
  if (is_own && p->is_in_range && !access->age) access->age = AGE_OLD;
  if (is_own && !classify_own_read(p->sums, p->statement, access, in_reduction)) return false;
  if (access->is_recurrence) VEC_PUSH(p->arena, &p->recurrences, access);
  return true;
}

// Finds what a term uses and risks, whatever surrounds it.
static bool measure(Placer *p, Term *term, bool in_reduction) {
  term->uses = term->kind == TERM_INDEX ? index_bit(term->index) | term->index->needs : 0;
  term->may_fault = has_risky_operation(term);
  in_reduction |= term->kind == TERM_REDUCTION;
  if (!measure_ranges(p, term, term->index, term->index_count)) return false;
  for (int i = 0; i < term->count; i++)
    if (!absorb(p, term, term->operands[i], in_reduction)) return false;
  if (term->kind == TERM_REDUCTION) {
    term->uses &= ~reduced_indices(term);
    term->reads_data = true;
  }
  return term->kind != TERM_ACCESS || measure_access(p, term, in_reduction);
}

static bool place(Placer *p, Term *term, Site site);

// Whether the subscripts are different dimensions of the op, each of which runs from 0. An operand is read whatever its
// op's body does, so an access that needs a guard cannot be one.
static bool could_be_mapping(const Term *access, Site site) {
  IndexSet taken = site.loops;
  for (int dim = 0; dim < access->count; dim++) {
    const Term *subscript = access->operands[dim];
    if (subscript->kind != TERM_INDEX || !subscript->index->size || (taken & index_bit(subscript->index))) return false;
    taken |= index_bit(subscript->index);
  }
  return !site.is_portable && !(site.is_guarded && access->may_fault) && array_is_plain(access->array);
}

static bool is_mapping(const Term *access, Site site) {
  return could_be_mapping(access, site) && !access->may_be_low && !access->may_be_high;
}

static bool has_ranges_of_value(const Term *access) {
  for (int dim = 0; dim < access->count; dim++)
    if (access->operands[dim]->index->size != access->array->dims[dim]->size) return false;
  return true;
}

static bool is_own_point(const Term *access, const Term *target) {
  for (int dim = 0; dim < access->count; dim++)
    if (access->operands[dim]->kind != TERM_INDEX || access->operands[dim]->index != target->operands[dim]->index)
      return false;
  return true;
}

static Fetch fetch_own(Statement *statement, const Term *access, Site site) {
  if (access->is_recurrence) return statement->stores ? FETCH_LOAD : FETCH_CARRIED;
  if (!statement->stores && is_mapping(access, site)) return FETCH_OPERAND;
  if (statement->stores && is_own_point(access, statement->target)) return FETCH_LOAD;
  statement->needs_snapshot = true;
  return FETCH_SNAPSHOT;
}

static void choose_fetch(Placer *p, Term *access, Site site) {
  Array *array = access->array;
  if (array == p->statement->target->array) {
    access->fetch = fetch_own(p->statement, access, site);
    return;
  }
  access->fetch = is_mapping(access, site) ? FETCH_OPERAND : FETCH_LOAD;
  if (access->fetch == FETCH_LOAD) VEC_PUSH(p->arena, &p->loaded, array);
  VEC_PUSH(p->arena, &p->passed, array);
  if (array->defining_program == p->program && (access->fetch == FETCH_LOAD || !has_ranges_of_value(access)))
    p->must_break = true;
}

// An operand's array must hold the ranges of its own subscripts, even if another range is empty.
static void check_on_entry(Placer *p, Term *access, Site site) {
  if (site.is_conditional || access->fallback) return;
  require_inside(&p->checks, access, (Indices){site.innermost, site.points},
                 could_be_mapping(access, site) ? access->uses : site.points);
}

// The indices around a site that a term which uses only `used` is hoisted out of, as far as their ranges can be
// evaluated anywhere.
static Indices testable_indices(Site site, IndexSet used) {
  Index *skipped[MAX_RANK];
  int count = list_indices(site.innermost, site.points & ~used, skipped);
  IndexSet testable = 0;
  for (int i = 0; i < count; i++) {
    const Term *lower = skipped[i]->lower, *upper = skipped[i]->upper;
    bool is_pure = !lower->reads_data && !lower->may_fault && !upper->reads_data && !upper->may_fault;
    if (is_pure && !(skipped[i]->needs & ~(used | testable))) testable |= index_bit(skipped[i]);
  }
  return (Indices){site.innermost, testable};
}

// Places a term that is evaluated even where the indices of `guard` have no point, and keeps it from faulting there.
static bool place_hoisted(Placer *p, Term *term, Site site, Indices guard) {
  if (term->may_fault && guard.set) {
    term->guard = guard;
    site.is_guarded = true;
  }
  return place(p, term, site);
}

// Declares `count` indices. Unless they are loops, the bounds of each are an op of their own. Those on the left side of
// a statement give a temporary its shape, so they are always evaluated.
static bool place_ranges(Placer *p, Index *index, int count, bool are_loops, Site *site) {
  if (!count) return true;
  if (!place_ranges(p, index->outer, count - 1, are_loops, site)) return false;
  Site of_bounds = *site;
  if (!index->reduction) of_bounds.points = index->needs;
  site->innermost = index;
  site->points |= index_bit(index);
  if (are_loops) site->loops |= index_bit(index);
  for (int is_upper = 0; is_upper < 2; is_upper++) {
    Term *bound = is_upper ? index->upper : index->lower;
    Indices guard = are_loops || !index->reduction ? (Indices){0} : testable_indices(of_bounds, bound->uses);
    if (!place_hoisted(p, bound, of_bounds, guard)) return false;
  }
  return true;
}

// A reduction is an op of its own, over the indices that it uses, unless that could not wait for what guards it.
static bool place_reduction(Placer *p, Term *term, Site site) {
  Indices guard = testable_indices(site, term->uses);
  bool has_other_guard = site.is_conditional || guard.set != (site.points & ~term->uses);
  term->is_loop = (term->uses & site.loops) || term->reads_new || (has_other_guard && term->may_fault);
  if (!term->is_loop) site.loops = 0, site.is_portable = false;
  return place_ranges(p, term->index, term->index_count, term->is_loop, &site) &&
         place_hoisted(p, term->operands[0], site, term->is_loop ? (Indices){0} : guard);
}

static bool place(Placer *p, Term *term, Site site) {
  if (term->kind == TERM_REDUCTION) return place_reduction(p, term, site);
  Site conditional = site;
  conditional.is_conditional = true;
  for (int i = 0; i < term->count; i++)
    if (!place(p, term->operands[i], term->kind == TERM_CHOICE && i ? conditional : site)) return false;
  if (term->kind != TERM_ACCESS) return true;
  if (!check_own_read(p->sums, p->statement, term, site.is_conditional)) return false;
  check_on_entry(p, term, site);
  choose_fetch(p, term, site);
  return !term->fallback || place(p, term->fallback, conditional);
}

// An `fby` that starts from the padding needs no test for its first points.
static void plan_carry(Placer *p) {
  Statement *statement = p->statement;
  VEC_EACH (access, p->recurrences) {
    const Term *fallback = (*access)->fallback;
    statement->longest_delay = max_int(statement->longest_delay, (*access)->delay);
    if (!fallback || fallback->kind != TERM_LITERAL || fallback->type != statement->target->type) continue;
    if (access == p->recurrences.items) statement->initial = fallback->bits;
    if (fallback->bits == statement->initial) (*access)->may_be_low = (*access)->may_be_high = 0;
  }
}

static bool measure_statement(Placer *p, Statement *statement) {
  Term *target = statement->target;
  Term ranges = {0};
  p->is_in_range = true;
  if (!measure_ranges(p, &ranges, statement->index, target->count)) return false;
  p->is_in_range = false;
  if (ranges.reads_new) return diag_error(p->sums->context->diags, target->loc, "a range cannot read what it defines");
  if ((target->array->is_parameter && !measure(p, target, false)) || !measure(p, statement->value, false)) return false;
  for (int dim = 0; dim < target->count; dim++) statement->stores |= !target->operands[dim]->index->size;
  if (statement->stores) statement->sequential = NULL;
  if (statement->sequential) plan_carry(p);
  return true;
}

// Whether the statement covers its array, so that its Sair value can stand for it.
static bool covers_target(const Statement *statement) {
  return !statement->stores && has_ranges_of_value(statement->target);
}

static bool place_statement(Placer *p, Statement *statement) {
  Term *target = statement->target;
  Array *array = target->array;
  if (!measure_statement(p, statement)) return false;
  Site site = {.is_portable = !array->is_parameter};
  if (!place_ranges(p, statement->index, target->count, false, &site)) return false;
  site.is_portable = false;
  check_on_entry(p, target, site);
  if (!place(p, statement->value, site) || !direct_entry_checks(&p->checks)) return false;

  p->program += p->must_break || statement->stores || array->loading_program == p->program;
  statement->program = array->defining_program = p->program;
  VEC_EACH (read, p->loaded) (*read)->loading_program = p->program;
  VEC_EACH (read, p->passed) (*read)->needs_buffer |= (*read)->defining_program != p->program;
  array->needs_buffer = statement->stores;
  p->program += !covers_target(statement);
  return true;
}

bool place_statements(Builder *entry, Arena *arena, Kernel *kernel) {
  Sums sums = {entry->context, arena, {.arena = arena}};
  int program = 1;
  VEC_EACH (statement, kernel->statements) {
    Placer p = {arena, &sums, {entry, &sums, .spans_by_shape = {.arena = arena}}, statement, .program = program};
    if (!place_statement(&p, statement)) return false;
    program = p.program;
  }
  for (int i = kernel->statements.count - kernel->result_types.count; i < kernel->statements.count; i++)
    kernel->statements.items[i].target->array->needs_buffer = kernel->statements.items[i].program != program;
  return true;
}

static bool has_reversed_index(const Index *index) {
  return index && (index->is_reversed || has_reversed_index(index->outer));
}

static bool term_has_direct_form(const Term *term) {
  if (type_is_complex(term->type->ir)) return false;
  if (term->kind == TERM_REDUCTION && has_reversed_index(term->index)) return false;
  for (int i = 0; i < term->count; i++)
    if (!term_has_direct_form(term->operands[i])) return false;
  return term->kind != TERM_TABLE && (!term->fallback || term_has_direct_form(term->fallback));
}

static bool statement_has_direct_form(Map *assigned, const Statement *statement) {
  const Term *target = statement->target;
  if (statement->kind != STATEMENT_ASSIGN || statement->update || map_get(assigned, target->array)) return false;
  map_put(assigned, target->array, target);
  for (int dim = 0; dim < target->count; dim++)
    if (target->operands[dim]->kind != TERM_INDEX || target->operands[dim]->index->depth != dim) return false;
  return !has_reversed_index(statement->index) && term_has_direct_form(statement->value);
}

bool has_direct_form(Arena *arena, const Kernel *kernel) {
  Map assigned = {.arena = arena};
  VEC_EACH (parameter, kernel->parameters)
    for (int dim = 0; parameter->array && dim < parameter->array->rank; dim++)
      if (parameter->array->dims[dim]->size->formula) return false;
  VEC_EACH (statement, kernel->statements)
    if (!statement_has_direct_form(&assigned, statement)) return false;
  return !kernel->calls && !kernel->is_called;
}
