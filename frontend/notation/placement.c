// Statements share one `sair.program` for as long as they can pass each other Sair values, so that the scheduler sees
// them together. A read that no mapping can say, such as `T[i + 1]`, goes through memory, and so starts a new program
// if the current one computes that array.
#include "frontend/notation/bounds.h"
#include "sair/support/integers.h"

enum { LONGEST_CARRY = 16 }; // Each step back costs one `fby`.

typedef struct {
  Builder *entry;
  Arena *arena;
  Statement *statement;
  int program;
  bool must_break; // The statement reads from memory what the current program computes.
  VEC(Term *) recurrences;
  VEC(Array *) loaded, passed; // By this statement: with `memref.load`, and as Sair values.
} Placer;

// Where a term is evaluated.
typedef struct {
  Index *innermost;
  IndexSet points; // It runs at every point of these indices, unless it is conditional.
  IndexSet loops;  // Those of them that are loops inside a body, and no dimensions of its op.
  bool is_conditional;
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
  index->needs = index->lower->uses | index->upper->uses;
  return true;
}

// How a subscript of the statement's own array relates to the index on the left side.
typedef enum { STAYS, STEPS_BACK, LOOKS_BACK, STRAYS } Motion;

static Motion motion_along(const Statement *statement, Term *access, int dim) {
  const Index *index = statement->target->operands[dim]->index;
  int64_t offset;
  if (!is_offset_from(access->operands[dim], index, &offset))
    return !access->array->is_parameter && is_below(access->operands[dim], index) ? LOOKS_BACK : STRAYS;
  if (offset < 0) access->delay = -offset;
  return offset < 0 ? STEPS_BACK : offset ? STRAYS : STAYS;
}

// An access to the statement's own array is a recurrence if it looks back in the order of the statement's points. An
// `fby` can carry it if all such accesses step back along the same index, and along no other.
static bool classify_own_access(Placer *p, Term *access, bool in_reduction) {
  Statement *statement = p->statement;
  Motion first = STAYS;
  int moved_count = 0, first_dim = 0;
  for (int dim = 0; dim < access->count; dim++) {
    Motion motion = motion_along(statement, access, dim);
    if (motion != STAYS && !moved_count++) first = motion, first_dim = dim;
  }
  if (access->array->is_parameter && !access->delay) return true;
  if (first != STEPS_BACK && first != LOOKS_BACK)
    return diag_error(p->entry->context->diags, access->loc,
                      "this element of '%s' may not be computed yet: the first subscript that differs from the left "
                      "side must look back, as 'i - 1' does",
                      access->array->name);
  Index *along = statement->target->operands[first_dim]->index;
  statement->stores |= in_reduction || moved_count > 1 || first == LOOKS_BACK || access->delay > LONGEST_CARRY ||
                       (statement->sequential && statement->sequential != along);
  statement->sequential = along;
  access->is_recurrence = access->reads_new = true;
  VEC_PUSH(p->arena, &p->recurrences, access);
  return true;
}

static bool measure_access(Placer *p, Term *access, bool in_reduction) {
  access->reads_data = true;
  prove_bounds(access);
  if (access->fallback ? !absorb(p, access, access->fallback, in_reduction) : !require_lengths(p->entry, access))
    return false;
  access->may_fault |= !access->fallback && (access->may_be_low || access->may_be_high);
  bool is_own = access->array == p->statement->target->array && access != p->statement->target;
  return !is_own || classify_own_access(p, access, in_reduction);
}

static bool may_divide_by_zero(const Term *term) {
  if (term->kind != TERM_OPERATION || !type_is_integer(term->type)) return false;
  const Term *divisor = term->operands[term->count - 1];
  return (op_infos[term->operation.on_integers].traits & MAY_FAIL) &&
         (divisor->kind != TERM_LITERAL || divisor->bits < 1);
}

// Finds what a term uses and risks, whatever surrounds it.
static bool measure(Placer *p, Term *term, bool in_reduction) {
  term->uses = term->kind == TERM_INDEX ? index_bit(term->index) | term->index->needs : 0;
  term->may_fault = may_divide_by_zero(term);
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

// Whether the subscripts are different dimensions of the op, each of which runs from 0.
static bool is_mapping(const Term *access, Site site) {
  IndexSet taken = site.loops;
  for (int dim = 0; dim < access->count; dim++) {
    const Term *subscript = access->operands[dim];
    if (subscript->kind != TERM_INDEX || !subscript->index->size || (taken & index_bit(subscript->index))) return false;
    taken |= index_bit(subscript->index);
  }
  return !site.is_portable && !access->may_be_low && !access->may_be_high && array_is_plain(access->array);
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

static bool check_on_entry(Placer *p, Term *access, Site site) {
  Index *indices[MAX_RANK];
  return site.is_conditional || access->fallback ||
         require_extremes(p->entry, access, indices, list_indices(site.innermost, site.points, indices));
}

// Declares `count` indices. Unless they are loops, the bounds of each are an op of their own.
static bool place_ranges(Placer *p, Index *index, int count, bool are_loops, Site *site) {
  if (!count) return true;
  if (!place_ranges(p, index->outer, count - 1, are_loops, site)) return false;
  Site of_bounds = *site;
  if (!are_loops) of_bounds.points = index->needs;
  site->innermost = index;
  site->points |= index_bit(index);
  if (are_loops) site->loops |= index_bit(index);
  return place(p, index->lower, of_bounds) && place(p, index->upper, of_bounds);
}

static bool place_reduction(Placer *p, Term *term, Site site) {
  term->is_loop = (term->uses & site.loops) || term->reads_new || (site.is_conditional && term->may_fault);
  if (!term->is_loop) site = (Site){site.innermost, .points = term->uses};
  return place_ranges(p, term->index, term->index_count, term->is_loop, &site) && place(p, term->operands[0], site);
}

static bool place(Placer *p, Term *term, Site site) {
  if (term->kind == TERM_REDUCTION) return place_reduction(p, term, site);
  Site conditional = site;
  conditional.is_conditional = true;
  for (int i = 0; i < term->count; i++)
    if (!place(p, term->operands[i], term->kind == TERM_CHOICE && i ? conditional : site)) return false;
  if (term->kind != TERM_ACCESS) return true;
  if (!check_on_entry(p, term, site)) return false;
  choose_fetch(p, term, site);
  return !term->fallback || place(p, term->fallback, conditional);
}

// An `fby` that starts from the padding needs no test for its first points.
static void plan_carry(Placer *p) {
  Statement *statement = p->statement;
  VEC_EACH (access, p->recurrences) {
    const Term *fallback = (*access)->fallback;
    statement->longest_delay = max_int(statement->longest_delay, (*access)->delay);
    if (!fallback || fallback->kind != TERM_LITERAL) continue;
    if (access == p->recurrences.items) statement->initial = fallback->bits;
    if (fallback->bits == statement->initial) (*access)->may_be_low = (*access)->may_be_high = 0;
  }
}

static bool measure_statement(Placer *p, Statement *statement) {
  Term *target = statement->target;
  Term ranges = {0};
  if (!measure_ranges(p, &ranges, statement_innermost(statement), target->count)) return false;
  if (ranges.reads_new) return diag_error(p->entry->context->diags, target->loc, "a range cannot read what it defines");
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
  if (!place_ranges(p, statement_innermost(statement), target->count, false, &site)) return false;
  site.is_portable = false;
  if (!check_on_entry(p, target, site) || !place(p, statement->value, site)) return false;

  p->program += p->must_break || statement->stores || array->loading_program == p->program;
  statement->program = array->defining_program = p->program;
  VEC_EACH (read, p->loaded) (*read)->loading_program = p->program;
  VEC_EACH (read, p->passed) (*read)->needs_buffer |= (*read)->defining_program != p->program;
  array->needs_buffer = statement->stores;
  p->program += !covers_target(statement);
  return true;
}

bool place_statements(Builder *entry, Arena *arena, Kernel *kernel) {
  int program = 1;
  VEC_EACH (statement, kernel->statements) {
    Placer p = {entry, arena, statement, .program = program};
    if (!place_statement(&p, statement)) return false;
    program = p.program;
  }
  for (int i = kernel->statements.count - kernel->result_types.count; i < kernel->statements.count; i++)
    kernel->statements.items[i].target->array->needs_buffer = kernel->statements.items[i].program != program;
  return true;
}
