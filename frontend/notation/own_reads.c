// Decides whether a read of the array that is being assigned finds its old contents or its new ones. The two differ
// only where the read looks back: at an element that an earlier point of the statement has written.
//   Y[i] = Y[i - 1]      by a constant: new        Y[i] = Y[i + 1]      never: old
//   Y[i] = Y[i - d]      perhaps: an error, unless it says `new` or `old`
#include "frontend/notation/own_reads.h"

#include "frontend/notation/bounds.h"

enum { LONGEST_CARRY = 16 }; // Each step back costs one `fby`.

// How the subscripts of a read differ from the indices on the left side.
typedef struct {
  int count, first; // The dimensions in which they do.
  int64_t delay;    // The constant by which the first of those steps back, or 0.
} Motion;

static Motion motion_of(const Term *target, const Term *access) {
  Motion motion = {0};
  for (int dim = 0; dim < access->count; dim++) {
    int64_t offset;
    bool is_constant = is_offset_from(access->operands[dim], target->operands[dim]->index, &offset);
    if ((is_constant && !offset) || motion.count++) continue;
    motion.first = dim;
    motion.delay = is_constant && offset < 0 ? -offset : 0;
  }
  return motion;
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

bool classify_own_read(Context *context, Statement *statement, Term *access, bool in_reduction) {
  if (access->age == AGE_OLD) return true;
  const Term *target = statement->target;
  Motion motion = motion_of(target, access);
  if (access->array->is_parameter) {
    // Whether `Y[i - d]` is a recurrence should not hang on where `d` gets its value.
    bool is_plain_step = motion.delay && !access->operands[motion.first]->holds_name;
    if (!is_plain_step && !may_look_back(access, target)) return true;
    access->is_ambiguous = !is_plain_step && access->age == AGE_UNSAID;
    if (access->is_ambiguous) return true;
  } else if (!always_looks_back(access, target)) {
    if (!may_look_back(access, target))
      return diag_error(context->diags, access->loc,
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
static bool rearranges(const Term *access, const Term *target) {
  IndexSet seen = 0;
  for (int dim = 0; dim < access->count; dim++) {
    const Term *subscript = access->operands[dim];
    for (int i = 0; i < target->count; i++) {
      const Index *index = target->operands[i]->index;
      if (!index->size || index->size != target->operands[dim]->index->size) continue;
      if ((subscript->kind == TERM_INDEX && subscript->index == index) || is_mirror_of(subscript, index))
        seen |= index_bit(index);
    }
  }
  return __builtin_popcount(seen) == target->count;
}

// `A[i, j] = A[i, j] / sum[k](A[i, k])`: the reduction is the same for every `j`, so it comes before all their writes.
static bool is_total(const Term *access, const Term *target) {
  int dim = motion_of(target, access).first;
  const Term *subscript = access->operands[dim];
  const Term *reduction = subscript->kind == TERM_INDEX ? subscript->index->reduction : NULL;
  return reduction && !reduction->reads_new && !(reduction->uses & index_bit(target->operands[dim]->index));
}

bool check_own_read(Context *context, const Statement *statement, const Term *access, bool is_conditional) {
  const Term *target = statement->target;
  if (!access->is_ambiguous) return true;
  if (!is_conditional && !access->fallback && (rearranges(access, target) || is_total(access, target))) return true;
  const char *name = access->array->name;
  return diag_error(context->diags, access->loc,
                    "this may read an element of '%s' that the statement has already written; write 'new %s[...]' for "
                    "what it wrote, or 'old %s[...]' for the contents from before",
                    name, name, name);
}
