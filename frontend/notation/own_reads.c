// Reads of the array that is being assigned. Its old and new contents differ only where a read looks back, at an
// element that an earlier point of the statement has written:
//   Y[i] = Y[i - 1]      by a constant: new        Y[i] = Y[i + 1]      never: it does not matter
//   Y[i] = Y[i - d]      perhaps: an error, unless it says `new` or `old`
// Plain loops see the new contents. For the old contents, the smallest term around the read is lifted: it is computed
// before the statement, for only the indices that it uses.
//   D[i, j] min= old D[i, k] + old D[k, j]     →     a[i] = D[i, k];  b[j] = D[k, j];  D[i, j] min= a[i] + b[j]
#include "frontend/notation/emitter.h"

// A load or the store, as the dependence test takes it.
typedef struct {
  ProofSite place;
  Linear subscripts[MAX_RANK];
  ArrayReference reference;
} OwnAccess;

typedef struct {
  NotationEmitter *e;
  ArrayAssignment *a;
  const Term *target;
  OwnAccess write, read;
  Map implicit; // The `OldReadCondition` of each read that is taken as old without saying so.
} OwnReadPlanner;

// Which contents each read means

// Only subscripts inside the array can meet, so each is assumed to be below LONGEST_ARRAY. That shows that `k + 1` does
// not wrap round in `A[i in k + 1..n] = A[k]`.
static void own_access_begin(OwnAccess *site, const NotationEmitter *e, const Op *access) {
  int rank = (int)access_memref(access)->type->rank;
  Linear longest = linear_constant(LONGEST_ARRAY), room;
  proof_site_begin(&site->place, e, access->block, true);
  for (int dim = 0; dim < rank; dim++) {
    site->subscripts[dim] = linear_of(access_index(access, dim));
    if (linear_difference(&longest, &site->subscripts[dim], 0, &room)) proof_site_assume(&site->place, &room);
  }
  site->reference =
      (ArrayReference){&site->place.space, rank, site->subscripts, site->subscripts, access->kind == OP_STORE};
}

// Tests the loops around the load. A load in the range of an index lies outside that index's loop.
static bool may_look_back(const OwnReadPlanner *p, const Op *load) {
  for (int i = 0; i < p->a->count && op_contains(loop_of_index(p->a->counters[i]), load); i++) {
    Range distances = dependence_distances(&p->write.reference, &p->read.reference, p->a->counters[i]);
    if (!range_is_empty(distances) && distances.greatest > 0) return true;
  }
  return false;
}

static bool differs(const OwnReadPlanner *p, int dim) {
  return !linear_equals(&p->write.subscripts[dim], &p->read.subscripts[dim]);
}

// Whether the first subscript that differs from the left side's lies a constant behind it, as in a recurrence.
static bool steps_back(const OwnReadPlanner *p, const Term *access) {
  int dim = 0;
  while (dim < access->count && !differs(p, dim)) dim++;
  int64_t step, stride = 0;
  // A named constant does not count: the meaning of `Y[i - d]` should not depend on where `d` gets its value.
  if (dim == access->count || access->operands[dim]->holds_name ||
      !linear_distance(&p->write.subscripts[dim], &p->read.subscripts[dim], &step))
    return false;
  for (int i = p->a->count; i-- && !stride;) stride = linear_coefficient(&p->write.subscripts[dim], p->a->counters[i]);
  return stride && (step < 0) == (stride > 0);
}

// Whether the read is a reversal or a transpose, as `Y[n - 1 - i]` and `A[j, i]` are: each subscript is a different
// index of the left side, running up or down its whole range.
static bool rearranges(const OwnReadPlanner *p) {
  IndexSet seen = 0;
  for (int dim = 0; dim < p->target->count; dim++) {
    const Term *written = p->target->operands[dim];
    if (!written->mentions && !differs(p, dim)) continue;
    const Invariant *size = written->kind == TERM_INDEX ? written->index->size : NULL;
    for (int i = 0; size && i < p->a->count; i++) {
      IndexVar *index = p->a->indices[i];
      Linear up = linear_of(index->coordinate), down = linear_of(emit_size(p->e, size));
      if (index->size == size &&
          (linear_equals(&p->read.subscripts[dim], &up) ||
           (linear_difference(&down, &up, -1, &down) && linear_equals(&p->read.subscripts[dim], &down))))
        seen |= index_bit(index);
    }
    if (!size) return false;
  }
  return __builtin_popcount(seen) == p->a->count;
}

static void refuse_ambiguous(const OwnReadPlanner *p, const Term *term) {
  const char *name = term->array->name, *rest = term->kind == TERM_ARRAY ? "" : "[...]";
  EMIT_ERROR(p->e, term->loc,
             "this may read an element of '%s' that the statement has already written; write 'new %s%s' for what it "
             "wrote, or 'old %s%s' for the contents from before",
             name, name, rest, name, rest);
}

// A read that looks back, and says neither `new` nor `old`, is old only if it is unconditional, and only under this
// condition.
typedef struct {
  IndexSet along;
  const IndexVar *reduced; // Null for a rearrangement. Else the reduction over this index must not depend on `along`.
} OldReadCondition;

// Whether the read is like the one in `A[i, j] = A[i, j] / sum[k](A[i, k])`. If the reduction is the same for every
// `j`, it is meant to come before all their writes.
static bool could_be_total(const OwnReadPlanner *p, const Term *access, OldReadCondition *condition) {
  for (int dim = 0; dim < access->count; dim++) {
    const Term *subscript = access->operands[dim];
    if (!differs(p, dim) || !p->target->operands[dim]->mentions) continue;
    *condition =
        (OldReadCondition){p->target->operands[dim]->mentions, subscript->kind == TERM_INDEX ? subscript->index : NULL};
    return condition->reduced && condition->reduced->depth >= p->a->count;
  }
  return false;
}

// Whether the load is part of the range of one of the statement's indices.
static bool is_in_range(const OwnReadPlanner *p, const Op *load) {
  return !op_contains(loop_of_index(p->a->counters[p->a->count - 1]), load);
}

// Records the contents that the read needs, or reports that this is unclear.
static void classify(OwnReadPlanner *p, const OwnRead *read) {
  const Term *term = read->term;
  own_access_begin(&p->read, p->e, read->load);
  bool is_access = term->kind == TERM_ACCESS;
  ReadAge age = term->age;
  if (!may_look_back(p, read->load)) {
    // A call may give sizes for which the read never runs.
    if (read->may_be_early && !p->e->open_calls)
      EMIT_ERROR(p->e, term->loc,
                 "this element of '%s' is not computed yet: the first subscript that differs from the left side must "
                 "look back, as 'i - 1' does, or 'i + 1' after 'i in reverse 0..n'",
                 term->array->name);
    return;
  }
  OldReadCondition condition = {0};
  if (!age && is_in_range(p, read->load)) age = AGE_OLD;
  if (!age && (p->a->statement->defines || (is_access && steps_back(p, term)))) age = AGE_NEW;
  if (!age && is_access && !term->fallback && (rearranges(p) || could_be_total(p, term, &condition))) {
    map_put(&p->implicit, term, ARENA_COPY(p->e->arena, OldReadCondition, &condition, 1));
    age = AGE_OLD;
  }
  if (!age) refuse_ambiguous(p, term);
  map_put_int(&p->a->contents, term, age);
}

// Lifting the reads of old contents

// The terms around a term, from the innermost outward.
typedef struct EnclosingTerms {
  const struct EnclosingTerms *outer;
  const Term *reduction;
  bool is_conditional, is_fixed; // A fixed term cannot be lifted by itself.
} EnclosingTerms;

enum { READS_OLD = 1 << AGE_OLD, READS_NEW = 1 << AGE_NEW };

static bool is_total(const OldReadCondition *condition, const EnclosingTerms *around) {
  for (; around; around = around->outer) {
    const Term *reduction = around->reduction;
    if (reduction && (reduced_indices(reduction) & index_bit(condition->reduced)))
      return !(with_needed_indices(reduction->index, reduction->mentions) & condition->along);
  }
  return false;
}

// The copy leaves out each index that the term does not use, unless the range of that index depends on another.
static void lift(OwnReadPlanner *p, const Term *term) {
  LiftedTerm *lifted = ARENA_NEW(p->e->arena, LiftedTerm, 1);
  *lifted = (LiftedTerm){term, .indices = term->mentions};
  for (int i = 0; i < p->a->count; i++)
    if (range_mentions(p->a->indices[i])) lifted->indices |= index_bit(p->a->indices[i]);
  lifted->indices = with_needed_indices(p->a->statement->index, lifted->indices);
  VEC_PUSH(p->e->arena, &p->a->lifted, lifted);
}

// Lifts the parts of the term that read only old contents. Returns which contents the rest still reads.
static unsigned lift_old_parts(OwnReadPlanner *p, const Term *term, const EnclosingTerms *around) {
  if (term->frozen) return 0;
  ReadAge age = (ReadAge)map_get_int(&p->a->contents, term);
  const OldReadCondition *condition = map_get(&p->implicit, term);
  if (condition && (around->is_conditional || (condition->reduced && !is_total(condition, around))))
    refuse_ambiguous(p, term);
  unsigned reads = age ? 1U << age : 0;
  EnclosingTerms inside = {around, term->kind == TERM_REDUCTION ? term : NULL, around->is_conditional,
                           around->is_fixed || term->kind == TERM_REDUCTION},
                 guarded = {around, NULL, true, true};
  const IndexVar *index = term->index;
  for (int i = 0; i < term->index_count; i++, index = index->outer)
    if (index->has_own_range)
      reads |= lift_old_parts(p, index->lower, &inside) | lift_old_parts(p, index->upper, &inside);
  for (int i = 0; i < term->count; i++)
    reads |= lift_old_parts(p, term->operands[i], term->kind == TERM_CHOICE && i ? &guarded : &inside);
  if (term->fallback) reads |= lift_old_parts(p, term->fallback, &guarded);
  if (reads != READS_OLD || around->is_fixed || term->kind == TERM_ARRAY) return reads;
  lift(p, term);
  return 0;
}

// If some part needs a copy for all the statement's indices, the whole right side is lifted in its place, which costs
// no more.
static unsigned lift_from_value(OwnReadPlanner *p) {
  ArrayAssignment *a = p->a;
  int first = a->lifted.count;
  unsigned reads = lift_old_parts(p, a->statement->value, &(EnclosingTerms){0});
  for (int i = first; !reads && i < a->lifted.count; i++) {
    if (a->lifted.items[i]->indices != indices_up_to(a->statement->index)) continue;
    a->lifted.count = first;
    lift(p, a->statement->value);
    break;
  }
  return reads;
}

bool plan_old_contents(NotationEmitter *e, ArrayAssignment *a) {
  OwnReadPlanner planner, *p = &planner;
  p->e = e;
  p->a = a;
  p->target = a->statement->target;
  p->implicit = (Map){.arena = e->arena};
  own_access_begin(&p->write, e, a->store);
  VEC_EACH (read, a->reads)
    if (op_contains(a->nest, read->load)) classify(p, read);
  unsigned reads = 0;
  for (int i = 0; i < a->count; i++)
    for (int is_upper = 0; a->indices[i]->has_own_range && is_upper < 2; is_upper++)
      reads |= lift_old_parts(p, is_upper ? a->indices[i]->upper : a->indices[i]->lower,
                              &(EnclosingTerms){.is_fixed = true});
  for (int dim = 0; dim < p->target->count; dim++)
    reads |= lift_old_parts(p, p->target->operands[dim], &(EnclosingTerms){0});
  a->needs_snapshot = (reads | lift_from_value(p)) & READS_OLD;
  if (a->needs_snapshot) a->lifted.count = 0;
  return !e->has_failed && (a->needs_snapshot || a->lifted.count);
}

// Reads of a temporary in its own definition

// A temporary's dimensions are the indices of its statement, so their coordinates are the point being computed.
static bool always_looks_back(NotationEmitter *e, const ArrayDecl *array, Value *const *subscripts) {
  for (int dim = 0; dim < array->rank; dim++) {
    const IndexVar *index = array->dims[dim];
    Linear here = linear_of(index->coordinate), there = linear_of(subscripts[dim]), behind;
    if (!linear_difference(index->is_reversed ? &there : &here, index->is_reversed ? &here : &there, -1, &behind))
      return false;
    if (prove_nonnegative(e, &behind)) return true;
    if (!linear_add_constant(&behind, 1) || !prove_nonnegative(e, &behind)) return false;
  }
  return false;
}

bool check_computed(NotationEmitter *e, const ArrayDecl *array, Value *const *subscripts) {
  if (always_looks_back(e, array, subscripts)) return false;
  Builder *b = &e->b;
  Value *is_earlier = build_bool(b, false);
  for (int dim = array->rank; dim--;) {
    const IndexVar *index = array->dims[dim];
    is_earlier = build_binary(b, OP_ANDI, is_earlier, build_compare(b, CMPI_EQ, subscripts[dim], index->coordinate));
    Value *is_behind = build_compare(b, index->is_reversed ? CMPI_SGT : CMPI_SLT, subscripts[dim], index->coordinate);
    is_earlier = build_binary(b, OP_ORI, is_earlier, is_behind);
  }
  build_assert(b, is_earlier, arena_printf(e->arena, "this element of %s is not computed yet", array->name));
  e->unsafe_ops++;
  return true;
}
