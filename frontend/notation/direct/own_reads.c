// Decides whether a read of the array that is being assigned finds its old contents or its new ones. The two differ
// only where the read looks back: at an element that an earlier point of the statement has written.
//   Y[i] = Y[i - 1]      by a constant: new        Y[i] = Y[i + 1]      never: old
//   Y[i] = Y[i - d]      perhaps: an error, unless it says `new` or `old`
#include "frontend/notation/direct/own_reads.h"

#include "sair/index/dependence.h"
#include "sair/index/range.h"

enum { LONGEST_CARRY = 16 }; // Each step back costs one `fby`.

// How the subscripts of a read differ from the indices on the left side.
typedef struct {
  int count, first; // The dimensions in which they do.
  int64_t delay;    // The constant by which the first of those steps back, or 0.
} Motion;

// Sets `*step` to how far a subscript lies ahead of the left side's. False if that overflows.
static bool find_step(Sums *sums, const Term *access, const Term *target, int dim, Linear *step) {
  Linear there = sum_of_term(sums, access->operands[dim]), here = sum_of_term(sums, target->operands[dim]);
  return linear_difference(&there, &here, 0, step);
}

static Motion motion_of(Sums *sums, const Term *access, const Term *target) {
  Motion motion = {0};
  for (int dim = 0; dim < access->count; dim++) {
    Linear step;
    bool is_constant = find_step(sums, access, target, dim, &step) && !step.count;
    if ((is_constant && !step.constant) || motion.count++) continue;
    motion.first = dim;
    motion.delay = is_constant && step.constant < 0 && step.constant > INT64_MIN ? -step.constant : 0;
  }
  return motion;
}

static bool always_looks_back(Sums *sums, const Term *access, const Term *target) {
  Linear step;
  for (int dim = 0; dim < access->count && find_step(sums, access, target, dim, &step); dim++) {
    int64_t greatest = range_greatest(&notation_space, &step);
    if (greatest) return greatest < 0;
  }
  return false;
}

// Whether the read can meet the write of an earlier iteration of some index. Only a subscript inside the array can,
// which shows that `k + 1` does not wrap round in `A[i in k + 1..n] = A[k]`.
static bool may_look_back(Sums *sums, const Term *access, const Term *target) {
  int rank = access->count;
  Linear written[MAX_RANK], read[MAX_RANK], inside[MAX_RANK], longest = linear_constant(LONGEST_ARRAY);
  Space of_read = notation_space;
  of_read.facts = inside;
  for (int dim = 0; dim < rank; dim++) {
    written[dim] = sum_of_term(sums, target->operands[dim]);
    read[dim] = sum_of_term(sums, access->operands[dim]);
    if (access->array->dims[dim]->size)
      of_read.fact_count += linear_difference(&longest, &read[dim], 0, &inside[of_read.fact_count]);
  }
  Reference from = {&notation_space, rank, written, written, true}, to = {&of_read, rank, read, read, false};
  for (int dim = 0; dim < rank; dim++) {
    Range distances = dependence_distances(&from, &to, variable_of_index(sums, target->operands[dim]->index));
    if (!range_is_empty(distances) && distances.greatest > 0) return true;
  }
  return false;
}

// An `fby` can carry a recurrence if all its reads step back along the same index, and along no other.
static void add_recurrence(Statement *statement, Term *access, Motion motion, bool in_reduction) {
  Index *along = statement->target->operands[motion.first]->index;
  statement->stores |= in_reduction || motion.count > 1 || !motion.delay || motion.delay > LONGEST_CARRY ||
                       (statement->sequential && statement->sequential != along);
  statement->sequential = along;
  access->delay = motion.delay;
  access->is_recurrence = access->reads_new = true;
}

bool classify_own_read(Sums *sums, Statement *statement, Term *access, bool in_reduction) {
  if (access->age == AGE_OLD) return true;
  const Term *target = statement->target;
  Motion motion = motion_of(sums, access, target);
  if (access->array->is_parameter) {
    if (!motion.count) return true;
    // Whether `Y[i - d]` is a recurrence should not hang on where `d` gets its value.
    bool is_plain_step = motion.delay && !access->operands[motion.first]->holds_name;
    if (!is_plain_step && !may_look_back(sums, access, target)) return true;
    access->is_ambiguous = !is_plain_step && access->age == AGE_UNSAID;
    if (access->is_ambiguous) return true;
  } else if (!always_looks_back(sums, access, target)) {
    if (!may_look_back(sums, access, target))
      return diag_error(sums->context->diags, access->loc,
                        "this element of '%s' is not computed yet: the first subscript that differs from the left side "
                        "must look back, as 'i - 1' does",
                        access->array->name);
    access->may_be_early = access->may_fault = true;
  }
  add_recurrence(statement, access, motion, in_reduction);
  return true;
}

// `Y[n - 1 - i]` or `A[j, i]`: each subscript is another of the left side's indices, running up or down its whole
// range.
static bool rearranges(Sums *sums, const Term *access, const Term *target) {
  IndexSet seen = 0;
  for (int dim = 0; dim < access->count; dim++) {
    Linear subscript = sum_of_term(sums, access->operands[dim]);
    for (int i = 0; i < target->count; i++) {
      const Index *index = target->operands[i]->index;
      if (!index->size || index->size != target->operands[dim]->index->size) continue;
      Linear up = sum_of_term(sums, target->operands[i]), down = sum_of_bound(sums, index->upper, NULL);
      if (linear_equals(&subscript, &up) ||
          (linear_difference(&down, &up, -1, &down) && linear_equals(&subscript, &down)))
        seen |= index_bit(index);
    }
  }
  return __builtin_popcount(seen) == target->count;
}

// `A[i, j] = A[i, j] / sum[k](A[i, k])`: the reduction is the same for every `j`, so it comes before all their writes.
static bool is_total(Sums *sums, const Term *access, const Term *target) {
  int dim = motion_of(sums, access, target).first;
  const Term *subscript = access->operands[dim];
  const Term *reduction = subscript->kind == TERM_INDEX ? subscript->index->reduction : NULL;
  return reduction && !reduction->reads_new && !(reduction->uses & index_bit(target->operands[dim]->index));
}

bool check_own_read(Sums *sums, const Statement *statement, const Term *access, bool is_conditional) {
  const Term *target = statement->target;
  if (!access->is_ambiguous) return true;
  if (!is_conditional && !access->fallback && (rearranges(sums, access, target) || is_total(sums, access, target)))
    return true;
  const char *name = access->array->name;
  return diag_error(sums->context->diags, access->loc,
                    "this may read an element of '%s' that the statement has already written; write 'new %s[...]' for "
                    "what it wrote, or 'old %s[...]' for the contents from before",
                    name, name, name);
}
