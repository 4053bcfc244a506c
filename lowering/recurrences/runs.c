// Finds a run, by adding neighbours to the sweep's own nest for as long as the rows stay independent. They are, if each
// array that is written has a dimension for each shared loop, which all its accesses subscript by that loop's index.
#include "lowering/recurrences/strips.h"

#include "sair/analysis/analysis.h"

enum { MAX_NESTS = 24, MAX_OPS_BETWEEN = 256 };

const RowNest *run_nest_of(const Run *run, const Op *op) {
  VEC_EACH (nest, run->nests)
    if (op_contains(nest->loops[0], op)) return nest;
  return NULL;
}

static Value *shared_index(const Run *run, int level) { return for_index(run->nests.items[0].loops[level]); }

// Whether all that the nest allocates are vectors for one row, of a length that is the same for all.
static bool has_plain_temporaries(const Run *run, const RowNest *nest) {
  WALK_OPS (op, nest->loops[0]) {
    if (op->kind == OP_DIM && op_defines_inside(nest->loops[0], op_operand(op, 0))) return false;
    if (!op_has(op, ALLOCATES)) continue;
    if (op->kind != OP_ALLOC || op_parent(op) != nest->loops[run->depth - 1] || op->results->type->rank != 1 ||
        (op->operand_count && op_defines_inside(nest->loops[0], op_operand(op, 0))))
      return false;
  }
  return true;
}

bool is_row_temporary(const Run *run, const Value *memref) { return memref->op && run_nest_of(run, memref->op); }

// Adds the accesses of a nest, with the indices of the first one in place of its own.
static bool add_accesses(const Run *run, const RowNest *nest, NestAccesses *accesses) {
  int first = accesses->count;
  if (!has_plain_temporaries(run, nest) || !nest_accesses(run->pass->arena, nest->loops[0], accesses)) return false;
  for (NestAccess *access = accesses->items + first; access < accesses->items + accesses->count; access++)
    for (Linear *at = access->at; at < access->at + access->rank; at++)
      for (int level = 0; level < run->depth; level++)
        linear_add_term(at, shared_index(run, level), linear_remove(at, for_index(nest->loops[level])));
  return true;
}

// Whether it has no terms but shared indices, and values from before the run.
static bool selects_row(const Run *run, const NestAccess *access, int dim) {
  Linear rest = access->at[dim];
  for (int level = 0; level < run->depth; level++) linear_remove(&rest, shared_index(run, level));
  return sum_is_invariant(run_nest_of(run, access->op)->loops[0], &rest);
}

static int count_shared_indices(const Run *run, const Linear *sum) {
  int count = 0;
  for (int level = 0; level < run->depth; level++) count += linear_coefficient(sum, shared_index(run, level)) != 0;
  return count;
}

static bool all_keep_to(const NestAccess *store, int dim, NestAccesses accesses) {
  VEC_EACH (other, accesses)
    if (may_conflict(store, other) &&
        (other->memref != store->memref || !linear_equals(&other->at[dim], &store->at[dim])))
      return false;
  return true;
}

static bool has_own_rows(const Run *run, const NestAccess *store, NestAccesses accesses) {
  for (int level = 0; level < run->depth; level++) {
    bool is_owned = false;
    for (int dim = 0; dim < store->rank && !is_owned; dim++)
      is_owned = linear_coefficient(&store->at[dim], shared_index(run, level)) &&
                 count_shared_indices(run, &store->at[dim]) == 1 && selects_row(run, store, dim) &&
                 all_keep_to(store, dim, accesses);
    if (!is_owned) return false;
  }
  return memref_is_one_to_one(store->memref);
}

static bool crosses_rows(const Run *run, const NestAccess *access) {
  if (is_row_temporary(run, access->memref)) return true;
  for (int dim = 0; dim + 1 < access->rank; dim++)
    if (linear_coefficient(&access->at[dim], shared_index(run, run->depth - 1))) return true;
  return false;
}

// Under a guard, a shifted row may be one that does not exist.
static bool can_be_staged(const Run *run, const NestAccess *access) {
  const Op *nest = run_nest_of(run, access->op)->loops[0], *branch = op_enclosing(access->op, OP_IF);
  bool is_guarded = branch && op_contains(nest, branch);
  for (int dim = 0; dim + 1 < access->rank; dim++) {
    const Linear *at = &access->at[dim];
    if (!selects_row(run, access, dim) || (is_guarded && (at->constant || at->count != 1))) return false;
  }
  const Linear *column = &access->at[access->rank - 1];
  return !count_shared_indices(run, column) && sum_has_hull(nest, column);
}

static bool have_same_rows(const NestAccess *a, const NestAccess *b) {
  for (int dim = 0; a->memref == b->memref && dim + 1 < a->rank; dim++)
    if (!linear_equals(&a->at[dim], &b->at[dim])) return false;
  return a->memref == b->memref;
}

static void stage(Run *run, const NestAccess *access) {
  StagedArray *array = NULL;
  VEC_EACH (known, run->arrays)
    if (have_same_rows(known->accesses.items, access)) array = known;
  if (!array) {
    VEC_PUSH(run->pass->arena, &run->arrays, (StagedArray){0});
    array = &VEC_LAST(run->arrays);
  }
  VEC_PUSH(run->pass->arena, &array->accesses, *access);
  array->is_written |= access->writes;
}

// An array that is written must have one copy, which all its accesses use.
static bool is_staged_once(const StagedArray *array, NestAccesses accesses) {
  VEC_EACH (access, accesses)
    if (may_conflict(access, array->accesses.items) ||
        (array->is_written && access->memref == array->accesses.items->memref))
      if (!have_same_rows(access, array->accesses.items)) return false;
  return true;
}

// Finds the arrays, or returns false if the nests are no run.
static bool find_arrays(Run *run) {
  NestAccesses accesses = {0};
  VEC_EACH (nest, run->nests)
    if (!add_accesses(run, nest, &accesses)) return false;
  VEC_EACH (access, accesses) {
    if (access->writes && !is_row_temporary(run, access->memref) && !has_own_rows(run, access, accesses)) return false;
    for (int dim = 0; !crosses_rows(run, access) && dim < access->rank; dim++)
      run->uses_other_rows |= linear_coefficient(&access->at[dim], shared_index(run, run->depth - 1)) ||
                              !sum_has_hull(run_nest_of(run, access->op)->loops[0], &access->at[dim]);
    if (!crosses_rows(run, access)) continue;
    if (!can_be_staged(run, access)) return false;
    stage(run, access);
  }
  VEC_EACH (array, run->arrays)
    if (!is_staged_once(array, accesses)) return false;
  return run->arrays.count;
}

static bool match_nest(const Run *run, Op *op, RowNest *nest) {
  for (int level = 0; level < run->depth; level++) {
    if (!is_counted_loop(op) || op->result_count || (level && !perfect_parent(op))) return false;
    nest->loops[level] = op;
    if (!bounds_are_invariant(nest->loops[0], op) ||
        (run->nests.count && !loops_have_equal_bounds(op, run->nests.items[0].loops[level])))
      return false;
    op = for_yield(op)->prev;
  }
  return true;
}

// Such ops can run before the whole run, or a `dealloc` after it.
static bool may_lie_between(const Op *op) { return op->kind == OP_DEALLOC || !(op_effects(op) & (READS | WRITES)); }

// Whether an array passes between `nest` and the others, or one that they read is now transposed for two.
static bool shares_an_array(const Run *run, const Op *nest) {
  VEC_EACH (array, run->arrays) {
    int inside = 0;
    VEC_EACH (access, array->accesses) inside += op_contains(nest, access->op);
    if (inside && inside < array->accesses.count) return true;
  }
  return false;
}

static bool try_neighbour(Run *run, bool is_later) {
  Op *op = (is_later ? VEC_LAST(run->nests) : run->nests.items[0]).loops[0];
  int skipped = 0;
  do op = is_later ? op->next : op->prev;
  while (op && may_lie_between(op) && ++skipped < MAX_OPS_BETWEEN);
  RowNest nest;
  if (run->nests.count == MAX_NESTS || !match_nest(run, op, &nest)) return false;
  Run longer = {.pass = run->pass, .depth = run->depth};
  if (!is_later) VEC_PUSH(run->pass->arena, &longer.nests, nest);
  VEC_EACH (known, run->nests) VEC_PUSH(run->pass->arena, &longer.nests, *known);
  if (is_later) VEC_PUSH(run->pass->arena, &longer.nests, nest);
  if (!find_arrays(&longer) || !shares_an_array(&longer, op)) return false;
  *run = longer;
  return true;
}

static bool sweeps_along_rows(const Run *run, const Op *sweep) {
  VEC_EACH (array, run->arrays)
    VEC_EACH (access, array->accesses)
      if (access->writes && linear_coefficient(&access->at[access->rank - 1], for_index(sweep))) return true;
  return false;
}

Run run_around(const Restructuring *pass, Op *sweep) {
  Op *outer[MAX_RANK] = {op_parent(sweep)};
  int most = 1;
  while (most < MAX_RANK && is_counted_loop(outer[most - 1]) && (outer[most] = perfect_parent(outer[most - 1]))) most++;
  for (int depth = most; depth; depth--) {
    Run run = {.pass = pass, .depth = depth};
    RowNest nest;
    if (!match_nest(&run, outer[depth - 1], &nest)) continue;
    VEC_PUSH(pass->arena, &run.nests, nest);
    if (!find_arrays(&run) || !sweeps_along_rows(&run, sweep)) continue;
    while (try_neighbour(&run, true) || try_neighbour(&run, false)) continue;
    return run;
  }
  return (Run){0};
}
