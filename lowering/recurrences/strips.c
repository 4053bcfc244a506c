// Vectorises sweeps along the contiguous axis, by running a strip of independent rows as lanes. A run is a sequence of
// nests over the same rows, of which some sweep along each row. Each array is transposed once for all the nests of a
// run, and a temporary that stays within the run never holds more than one strip.
//   for i, j { T[i, j] = X[i, j] + r · T[i, j - 1] };   for i, j downward { Y[i, j] = T[i, j] + r · Y[i, j + 1] }
//   →  parallel top step 16 { x[j, l] = X[top + l, j];   t[j, l] = …;   y[j, l] = …;   Y[top + l, j] = y[j, l] }
// The original nests stay behind a guard, for too few rows, and for rows that lie outside an array.
#include "lowering/recurrences/nests.h"

// The loops that all nests of the run have, outermost first. The last goes from row to row.
typedef struct {
  Op *loops[MAX_RANK];
} RowNest;

// The rows of one array that a strip uses, and their transposed buffer. Their subscripts are sums of the indices of the
// first nest.
typedef struct {
  VEC(PlainAccess) accesses;
  bool is_written;
  bool is_private; // It is a temporary that nothing outside the run uses.
  Value *buffer;
} StagedArray;

typedef struct {
  const Restructuring *pass;
  int depth;
  VEC(RowNest) nests; // In the order in which they run.
  VEC(StagedArray) arrays;
  bool uses_other_rows; // Some access that is not staged may differ from row to row.
} RowNestRun;

enum { STRIP_ROWS = 16 }; // Enough to hide the latency of a chain, and few enough to stay in the cache.

// One strip, as it is built.
typedef struct {
  Builder b;
  RowNestRun *run;
  Value *indices[MAX_RANK]; // Of the shared loops. The last is that of the strip's top row.
  Interval rows;            // Counted from the top row.
  bool is_padded;           // The lanes beyond the last row compute too, on zeros, which needs no masks.
  bool has_prefetched;
  Map buffers; // From a staged access to its buffer.
} RowStrip;

// A run is found by adding neighbours to the sweep's own nest for as long as the rows stay independent. They are, if
// each array that is written has a dimension for each shared loop, which all its accesses subscript by that loop's
// index.

enum { MAX_NESTS = 24, MAX_OPS_BETWEEN = 256 };

// The nest of the run that holds `op`, or null.
static const RowNest *run_nest_of(const RowNestRun *run, const Op *op) {
  VEC_EACH (nest, run->nests)
    if (op_contains(nest->loops[0], op)) return nest;
  return NULL;
}

static Value *shared_index(const RowNestRun *run, int level) { return for_index(run->nests.items[0].loops[level]); }

// Whether the nest allocates nothing but vectors for one row, whose length is the same for all rows.
static bool has_plain_temporaries(const RowNestRun *run, const RowNest *nest) {
  WALK_OPS (op, nest->loops[0]) {
    if (op->kind == OP_DIM && op_defines_inside(nest->loops[0], op_source(op))) return false;
    if (!op_has(op, ALLOCATES)) continue;
    if (op->kind != OP_ALLOC || op_parent(op) != nest->loops[run->depth - 1] || op->results->type->rank != 1 ||
        (op->operand_count && op_defines_inside(nest->loops[0], allocated_size(op->results, 0))))
      return false;
  }
  return true;
}

// Whether a nest of the run allocates `memref` for each row.
static bool is_row_temporary(const RowNestRun *run, const Value *memref) {
  return memref->op && run_nest_of(run, memref->op);
}

// Appends the accesses of a nest, with the indices of the run's first nest in place of its own.
static bool add_accesses(const RowNestRun *run, const RowNest *nest, PlainAccesses *accesses) {
  int first = accesses->count;
  if (!has_plain_temporaries(run, nest) || !nest_accesses(run->pass->arena, nest->loops[0], accesses)) return false;
  for (PlainAccess *access = accesses->items + first; access < accesses->items + accesses->count; access++)
    for (Linear *at = access->at; at < access->at + access->rank; at++)
      for (int level = 0; level < run->depth; level++)
        linear_add_term(at, shared_index(run, level), linear_remove(at, for_index(nest->loops[level])));
  return true;
}

// Whether subscript `dim` has no terms but shared indices, and values from before the run.
static bool selects_row(const RowNestRun *run, const PlainAccess *access, int dim) {
  Linear rest = access->at[dim];
  for (int level = 0; level < run->depth; level++) linear_remove(&rest, shared_index(run, level));
  return sum_is_invariant(run_nest_of(run, access->op)->loops[0], &rest);
}

static int count_shared_indices(const RowNestRun *run, const Linear *sum) {
  int count = 0;
  for (int level = 0; level < run->depth; level++) count += linear_coefficient(sum, shared_index(run, level)) != 0;
  return count;
}

static bool all_keep_to(const PlainAccess *store, int dim, PlainAccesses accesses) {
  VEC_EACH (other, accesses)
    if (may_conflict(store, other) &&
        (other->memref != store->memref || !linear_equals(&other->at[dim], &store->at[dim])))
      return false;
  return true;
}

static bool has_own_rows(const RowNestRun *run, const PlainAccess *store, PlainAccesses accesses) {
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

static bool crosses_rows(const RowNestRun *run, const PlainAccess *access) {
  if (is_row_temporary(run, access->memref)) return true;
  for (int dim = 0; dim + 1 < access->rank; dim++)
    if (linear_coefficient(&access->at[dim], shared_index(run, run->depth - 1))) return true;
  return false;
}

// Under a guard, a shifted row may be one that does not exist.
static bool can_be_staged(const RowNestRun *run, const PlainAccess *access) {
  const Op *nest = run_nest_of(run, access->op)->loops[0], *branch = op_enclosing(access->op, OP_IF);
  bool is_guarded = branch && op_contains(nest, branch);
  for (int dim = 0; dim + 1 < access->rank; dim++) {
    const Linear *at = &access->at[dim];
    if (!selects_row(run, access, dim) || (is_guarded && (at->constant || at->count != 1))) return false;
  }
  const Linear *column = &access->at[access->rank - 1];
  return !count_shared_indices(run, column) && sum_has_hull(nest, column);
}

static bool have_same_rows(const PlainAccess *a, const PlainAccess *b) {
  for (int dim = 0; a->memref == b->memref && dim + 1 < a->rank; dim++)
    if (!linear_equals(&a->at[dim], &b->at[dim])) return false;
  return a->memref == b->memref;
}

static void stage(RowNestRun *run, const PlainAccess *access) {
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
static bool is_staged_once(const StagedArray *array, PlainAccesses accesses) {
  VEC_EACH (access, accesses)
    if (may_conflict(access, array->accesses.items) ||
        (array->is_written && access->memref == array->accesses.items->memref))
      if (!have_same_rows(access, array->accesses.items)) return false;
  return true;
}

// Finds the arrays to stage. Returns false if the nests are no run.
static bool find_arrays(RowNestRun *run) {
  PlainAccesses accesses = {0};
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

static bool match_nest(const RowNestRun *run, Op *op, RowNest *nest) {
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

// Whether `nest` uses a staged array that another nest of the run uses too, so that one transposition serves both.
static bool shares_an_array(const RowNestRun *run, const Op *nest) {
  VEC_EACH (array, run->arrays) {
    int inside = 0;
    VEC_EACH (access, array->accesses) inside += op_contains(nest, access->op);
    if (inside && inside < array->accesses.count) return true;
  }
  return false;
}

static bool try_neighbour(RowNestRun *run, bool is_later) {
  Op *op = (is_later ? VEC_LAST(run->nests) : run->nests.items[0]).loops[0];
  int skipped = 0;
  do op = is_later ? op->next : op->prev;
  while (op && may_lie_between(op) && ++skipped < MAX_OPS_BETWEEN);
  RowNest nest;
  if (run->nests.count == MAX_NESTS || !match_nest(run, op, &nest)) return false;
  RowNestRun longer = {.pass = run->pass, .depth = run->depth};
  if (!is_later) VEC_PUSH(run->pass->arena, &longer.nests, nest);
  VEC_EACH (known, run->nests) VEC_PUSH(run->pass->arena, &longer.nests, *known);
  if (is_later) VEC_PUSH(run->pass->arena, &longer.nests, nest);
  if (!find_arrays(&longer) || !shares_an_array(&longer, op)) return false;
  *run = longer;
  return true;
}

static bool sweeps_along_rows(const RowNestRun *run, const Op *sweep) {
  VEC_EACH (array, run->arrays)
    VEC_EACH (access, array->accesses)
      if (access->writes && linear_coefficient(&access->at[access->rank - 1], for_index(sweep))) return true;
  return false;
}

// The longest run around `sweep`, an innermost loop. It has no nests if there is none.
static RowNestRun run_around(const Restructuring *pass, Op *sweep) {
  Op *outer[MAX_RANK] = {op_parent(sweep)};
  int most = 1;
  while (most < MAX_RANK && is_counted_loop(outer[most - 1]) && (outer[most] = perfect_parent(outer[most - 1]))) most++;
  for (int depth = most; depth; depth--) {
    RowNestRun run = {.pass = pass, .depth = depth};
    RowNest nest;
    if (!match_nest(&run, outer[depth - 1], &nest)) continue;
    VEC_PUSH(pass->arena, &run.nests, nest);
    if (!find_arrays(&run) || !sweeps_along_rows(&run, sweep)) continue;
    while (try_neighbour(&run, true) || try_neighbour(&run, false)) continue;
    return run;
  }
  return (RowNestRun){0};
}

// The loops of one strip. Neighbouring nests share their loop along the row where their dependences allow it, so that
// the arithmetic of one fills the time in which another waits for its chain. Only the ends of the row keep the guards.
//   for k in 0..n { A(k) };   for k in 1..n { B(k) }
//   →  for k in 0..1 { A(k);  if k ≥ 1 { B(k) } };   for k in 1..n { A(k);  B(k) }

enum { MAX_SHIFT = 8, MAX_FUSED_ACCESSES = 48 };

typedef struct {
  const RowNest *nest;
  Op *loop;
  int64_t lower, upper; // Its bounds, less those of the group's first sweep.
  Margins margins;
} RowSweep;

typedef VEC(RowSweep) RowSweepList;

static Op *rows_of(const RowStrip *s, const RowNest *nest) { return nest->loops[s->run->depth - 1]; }

static void redirect(Context *context, Op *access, Value *buffer, Value *lane) {
  int last = (int)access_memref(access)->type->rank - 1;
  access_redirect(context, access, buffer, (Value *[]){access_index(access, last), lane});
}

// Such ops are not copied, since the buffers stand for the temporaries of a row.
static bool is_alloc_or_free(const Op *op) { return op->kind == OP_ALLOC || op->kind == OP_DEALLOC; }

static void copy_body(RowStrip *s, const Op *loop, Value *lane, Map *copies) {
  for (const Op *top = op_body(loop)->first; top->next; top = top->next) {
    if (is_alloc_or_free(top)) continue;
    Op *top_copy = build_clone(&s->b, top, copies), *copy = top_copy;
    for (const Op *op = top; op; op = walk_next(top, op), copy = walk_next(top_copy, copy))
      if (map_get(&s->buffers, op)) redirect(s->b.context, copy, map_get(&s->buffers, op), lane);
  }
}

static Map enter_nest(RowStrip *s, const RowNest *nest, Value *lane) {
  Map copies = {.arena = s->run->pass->arena};
  int last = s->run->depth - 1;
  for (int level = 0; level < last; level++) {
    map_put(&copies, for_index(nest->loops[level]), s->indices[level]);
    build_preamble(&s->b, nest->loops[level + 1], &copies);
  }
  map_put(&copies, for_index(nest->loops[last]), build_binary(&s->b, OP_ADDI, s->indices[last], lane));
  return copies;
}

// Begins a vectorised loop over the rows.
static Op *strip_begin_lanes(RowStrip *s) {
  Value *count = s->is_padded ? build_index(&s->b, STRIP_ROWS) : s->rows.end;
  Op *lanes = build_loop_begin(&s->b, (Interval){s->rows.first, count}, "lane");
  op_set_attr(s->b.context, lanes, MARK_VECTORIZE, attr_i64(s->b.context, STRIP_ROWS));
  return lanes;
}

static void build_whole_nest(RowStrip *s, const RowNest *nest) {
  Op *lanes = strip_begin_lanes(s);
  Map copies = enter_nest(s, nest, for_index(lanes));
  copy_body(s, rows_of(s, nest), for_index(lanes), &copies);
  build_for_end(&s->b, lanes, NULL);
}

// Whether a row has nothing but loops along it, and arithmetic between those.
static bool has_only_sweeps(const RowStrip *s, const RowNest *nest) {
  FOR_EACH_OP (op, op_body(rows_of(s, nest)))
    if (is_counted_loop(op) ? op->result_count || !bounds_are_invariant(nest->loops[0], op)
                            : !is_alloc_or_free(op) && (op->region_count || op_effects(op)))
      return false;
  return true;
}

// Whether no access of `later` conflicts with a later trip of `earlier`, so that the two loops can fuse.
static bool may_follow(const RowStrip *s, const RowSweep *earlier, const RowSweep *later, int *access_count) {
  PlainAccesses firsts = {0}, seconds = {0};
  nest_accesses(s->run->pass->arena, earlier->loop, &firsts);
  nest_accesses(s->run->pass->arena, later->loop, &seconds);
  if ((*access_count += firsts.count) + seconds.count > MAX_FUSED_ACCESSES) return false;
  Distance back = {linear_variable(for_index(earlier->loop)), linear_variable(for_index(later->loop)),
                   .range = {INT64_MIN, -1}};
  VEC_EACH (first, firsts)
    VEC_EACH (second, seconds)
      if (!range_is_empty(distance_between(first, second, earlier->nest->loops[0], (Distance){0}, &back, 1)))
        return false;
  return true;
}

static bool is_close(Value *from, Value *to, int64_t *distance) {
  return value_distance(from, to, distance) && *distance >= -MAX_SHIFT && *distance <= MAX_SHIFT;
}

static bool try_add(const RowStrip *s, RowSweepList *group, const RowNest *nest, Op *loop) {
  RowSweep sweep = {.nest = nest, .loop = loop};
  const Op *first = group->count ? group->items[0].loop : sweep.loop;
  if (!is_close(for_lower(first), for_lower(sweep.loop), &sweep.lower) ||
      !is_close(for_upper(first), for_upper(sweep.loop), &sweep.upper))
    return false;
  int access_count = 0;
  VEC_EACH (earlier, *group)
    if (!may_follow(s, earlier, &sweep, &access_count)) return false;
  sweep.margins = find_margins(s->run->pass->arena, sweep.loop, NULL);
  VEC_PUSH(s->run->pass->arena, group, sweep);
  return true;
}

static void build_point(RowStrip *s, const RowSweep *sweep, Value *column, Op *lanes, bool is_inside) {
  Builder *b = &s->b;
  Op *branch = NULL;
  if (!is_inside) {
    Value *has_begun = build_compare(b, CMPI_SGE, column, build_sum_of(b, for_lower(sweep->loop)));
    Value *has_not_ended = build_compare(b, CMPI_SLT, column, build_sum_of(b, for_upper(sweep->loop)));
    branch = build_if_begin(b, build_binary(b, OP_ANDI, has_begun, has_not_ended), NULL, 0);
  }
  Map copies = enter_nest(s, sweep->nest, for_index(lanes));
  for (const Op *op = sweep->loop->block->first; op != sweep->loop; op = op->next)
    if (op->kind != OP_FOR && !is_alloc_or_free(op)) build_clone(b, op, &copies);
  map_put(&copies, for_index(sweep->loop), column);
  copy_body(s, sweep->loop, for_index(lanes), &copies);
  if (is_inside) drop_guards(b->context, &sweep->margins, &copies, lanes);
  if (branch) build_if_end(b, branch, NULL);
}

// Sets all subscripts of the array but the last.
static void strip_find_row(RowStrip *s, const StagedArray *array, Value *lane, Value **indices) {
  const RowNestRun *run = s->run;
  const PlainAccess *access = array->accesses.items;
  for (int dim = 0; dim + 1 < access->rank; dim++) {
    Linear at = access->at[dim];
    linear_add_term(&at, lane, linear_coefficient(&at, shared_index(run, run->depth - 1)));
    for (int level = 0; level < run->depth; level++)
      linear_add_term(&at, s->indices[level], linear_remove(&at, shared_index(run, level)));
    indices[dim] = build_linear(&s->b, &at);
  }
}

// Asks for a column's worth of the next strip, so that memory works while the chains do.
static void prefetch_next_strip(RowStrip *s, Value *column) {
  Builder *b = &s->b;
  Value *lane = build_binary_int(b, OP_ADDI, build_binary_int(b, OP_ANDI, column, STRIP_ROWS - 1), STRIP_ROWS);
  Value *first = build_binary_int(b, OP_ANDI, column, -STRIP_ROWS), *indices[MAX_RANK];
  VEC_EACH (array, s->run->arrays) {
    const PlainAccess *access = array->accesses.items;
    if (array->is_private) continue;
    strip_find_row(s, array, lane, indices);
    for (int at = 0; at < STRIP_ROWS; at += CACHE_LINE_BYTES / type_bytes(access->memref->type->element)) {
      indices[access->rank - 1] = build_binary_int(b, OP_ADDI, first, at);
      build_prefetch(b, access->memref, indices, 2);
    }
  }
  s->has_prefetched = true;
}

static void build_sweep_columns(RowStrip *s, RowSweepList group, Interval columns, bool are_inside) {
  Op *loop = build_loop_begin(&s->b, columns, for_index(group.items[0].loop)->name);
  if (are_inside && !s->has_prefetched) prefetch_next_strip(s, for_index(loop));
  Op *lanes = strip_begin_lanes(s);
  VEC_EACH (sweep, group) build_point(s, sweep, for_index(loop), lanes, are_inside);
  build_for_end(&s->b, lanes, NULL);
  build_for_end(&s->b, loop, NULL);
}

static void build_group(RowStrip *s, RowSweepList group) {
  Builder *b = &s->b;
  Range all = {0, 0}, inside = {0, 0}; // Added to the bounds of the first.
  VEC_EACH (sweep, group) {
    all = (Range){min_int(all.least, sweep->lower), max_int(all.greatest, sweep->upper)};
    inside = (Range){max_int(inside.least, sweep->lower + sweep->margins.before),
                     min_int(inside.greatest, sweep->upper - sweep->margins.after)};
  }
  Value *lower = build_sum_of(b, for_lower(group.items[0].loop));
  Value *upper = build_sum_of(b, for_upper(group.items[0].loop));
  Value *first = build_binary_int(b, OP_ADDI, lower, all.least);
  Value *end = build_binary_int(b, OP_ADDI, upper, all.greatest);
  Value *inside_first = build_binary_int(b, OP_ADDI, lower, inside.least);
  Value *inside_end = build_binary_int(b, OP_ADDI, upper, inside.greatest);
  if (inside.least > all.least)
    build_sweep_columns(s, group, (Interval){first, build_binary(b, OP_MINSI, inside_first, end)}, false);
  build_sweep_columns(s, group, (Interval){inside_first, inside_end}, true);
  if (inside.greatest < all.greatest)
    build_sweep_columns(s, group, (Interval){build_binary(b, OP_MAXSI, inside_first, inside_end), end}, false);
}

static void end_group(RowStrip *s, RowSweepList *group) {
  if (group->count) build_group(s, *group);
  group->count = 0;
}

// Builds the nests of the run, with their staged accesses in the buffers.
static void strip_build_sweeps(RowStrip *s) {
  RowSweepList group = {0};
  VEC_EACH (nest, s->run->nests) {
    if (!has_only_sweeps(s, nest)) {
      end_group(s, &group);
      build_whole_nest(s, nest);
      continue;
    }
    FOR_EACH_OP (loop, op_body(rows_of(s, nest)))
      while (loop->kind == OP_FOR && !try_add(s, &group, nest, loop)) end_group(s, &group);
  }
  end_group(s, &group);
}

// The transpositions around those loops, and the choice between the strips and the original nests.

enum { LEAST_ROWS = 8, LEAST_COLUMNS = 4, LARGEST_SQUARE = 8 };

static Op *first_loop(const RowNestRun *run, int level) { return run->nests.items[0].loops[level]; }
static const PlainAccess *some_access(const StagedArray *array) { return array->accesses.items; }

// Moves the ops between the nests out of the way: frees after the last nest, and the rest before the first.
static void gather_nests(const RowNestRun *run) {
  Op *first = first_loop(run, 0), *last = VEC_LAST(run->nests).loops[0], *after = last->next;
  for (Op *op = first, *next; op != last; op = next) {
    next = op->next;
    if (!run_nest_of(run, op)) op_move(op, op->block, op->kind == OP_DEALLOC ? after : first);
  }
}

static bool is_private(const RowNestRun *run, const Value *memref) {
  const Block *block = first_loop(run, 0)->block;
  FOR_EACH_USE (use, memref)
    if (use->owner->kind == OP_DEALLOC ? use->owner->block != block : !run_nest_of(run, use->owner)) return false;
  return value_is(memref, OP_ALLOC) && memref->op->block == block;
}

static Value *build_allocated_size(Builder *b, Value *memref, int dim) {
  bool is_given = value_is(memref, OP_ALLOC) && memref->type->sizes[dim] == DYNAMIC;
  return is_given ? allocated_size(memref, dim) : build_dim(b, memref, dim);
}

static Value *build_lies_within(Builder *b, Interval inner, Interval outer) {
  Value *starts_inside = build_compare(b, CMPI_SGE, inner.first, outer.first);
  return build_binary(b, OP_ANDI, starts_inside, build_compare(b, CMPI_SLE, inner.end, outer.end));
}

static Value *build_takes_strips(Builder *b, const RowNestRun *run) {
  const Op *rows = first_loop(run, run->depth - 1);
  Value *lower = build_sum_of(b, for_lower(rows)), *upper = build_sum_of(b, for_upper(rows));
  Value *count = build_binary(b, OP_SUBI, build_binary(b, OP_MAXSI, upper, lower), lower);
  Value *all = build_compare(b, CMPI_SGE, count, build_index(b, LEAST_ROWS));
  VEC_EACH (array, run->arrays) {
    const PlainAccess *access = some_access(array);
    for (int dim = 0; dim + 1 < access->rank; dim++) {
      Interval used = build_hull(b, first_loop(run, 0), &access->at[dim]), existing = {build_index(b, 0), NULL};
      existing.end = build_allocated_size(b, access->memref, dim);
      all = build_binary(b, OP_ANDI, all, build_lies_within(b, used, existing));
      all = build_binary(b, OP_ANDI, all, build_compare(b, CMPI_SLT, used.first, used.end));
    }
  }
  return all;
}

// Columns

static Interval build_own_columns(RowStrip *s, const PlainAccess *access) {
  return build_hull(&s->b, run_nest_of(s->run, access->op)->loops[0], &access->at[access->rank - 1]);
}

// The columns that the stores use, or that all accesses do, as far as they exist.
static Interval build_columns(RowStrip *s, const StagedArray *array, bool of_stores) {
  Interval hull = {0};
  VEC_EACH (access, array->accesses)
    if (access->writes || !of_stores) hull = build_union(&s->b, hull, build_own_columns(s, access));
  Value *size = build_allocated_size(&s->b, some_access(array)->memref, some_access(array)->rank - 1);
  hull.first = build_binary_int(&s->b, OP_MAXSI, hull.first, 0);
  int64_t excess;
  hull.end = value_distance(size, hull.end, &excess) && excess >= 0 && excess < INT32_MAX
                 ? size
                 : build_binary(&s->b, OP_MINSI, hull.end, size);
  return hull;
}

// The first store, if it writes a new column in each trip of a sweep, and no load reads such a column before that. Then
// the array need not be transposed inwards.
static const PlainAccess *filling_store(const RowNestRun *run, const StagedArray *array) {
  const PlainAccess *store = some_access(array), *end = store + array->accesses.count;
  while (store < end && !store->writes) store++;
  const Op *sweep = store < end ? op_parent(store->op) : NULL;
  if (!is_counted_loop(sweep) || op_parent(sweep) != run_nest_of(run, sweep)->loops[run->depth - 1]) return NULL;
  const Linear *column = &store->at[store->rank - 1];
  int64_t direction = linear_coefficient(column, for_index(sweep)), behind;
  if (direction != 1 && direction != -1) return NULL;
  VEC_EACH (load, array->accesses) {
    if (load->writes || (load > store && !op_contains(sweep, load->op))) continue;
    if (!op_contains(sweep, load->op) || !linear_distance(&load->at[load->rank - 1], column, &behind) ||
        (direction > 0 ? behind <= 0 : behind >= 0))
      return NULL;
  }
  return store;
}

// The strip

static void move_element(RowStrip *s, const StagedArray *array, Value *lane, Value *column, bool is_inwards) {
  Value *indices[2][MAX_RANK] = {{column, lane}}, *memrefs[] = {array->buffer, some_access(array)->memref};
  strip_find_row(s, array, lane, indices[1]);
  indices[1][some_access(array)->rank - 1] = column;
  Value *element = build_load(&s->b, memrefs[is_inwards], indices[is_inwards]);
  element->op->is_in_bounds = true;
  build_store(&s->b, element, memrefs[!is_inwards], indices[!is_inwards])->is_in_bounds = true;
}

// Moves squares that fill registers, and then the rows that are left over.
static void build_transposition(RowStrip *s, const StagedArray *array, Interval columns, bool is_inwards) {
  Builder *b = &s->b;
  int64_t bits = 8 * (int64_t)type_bytes(array->buffer->type->element);
  int64_t side = min_int(s->run->pass->machine->vector_bits / bits, LARGEST_SQUARE);
  Value *size = build_index(b, side), *whole = build_binary_int(b, OP_ANDI, s->rows.end, -side);
  Op *squares = build_for_begin(b, s->rows.first, whole, size, NULL, 0);
  Op *along = build_loop_begin(b, columns, "column");
  Op *lanes = build_loop_begin(b, (Interval){s->rows.first, size}, "lane");
  op_set_attr(b->context, along, MARK_UNROLL, attr_i64(b->context, side));
  op_set_attr(b->context, lanes, MARK_VECTORIZE, attr_i64(b->context, side));
  move_element(s, array, build_binary(b, OP_ADDI, for_index(squares), for_index(lanes)), for_index(along), is_inwards);
  build_for_end(b, lanes, NULL);
  build_for_end(b, along, NULL);
  build_for_end(b, squares, NULL);

  lanes = build_loop_begin(b, (Interval){whole, s->rows.end}, "lane");
  along = build_loop_begin(b, columns, "column");
  keep_as_written(b->context, along);
  move_element(s, array, for_index(lanes), for_index(along), is_inwards);
  build_for_end(b, along, NULL);
  build_for_end(b, lanes, NULL);
}

static void clear_if_short(RowStrip *s, const StagedArray *array, Interval columns) {
  Builder *b = &s->b;
  Op *branch = build_if_begin(b, build_compare(b, CMPI_SLT, s->rows.end, build_index(b, STRIP_ROWS)), NULL, 0);
  Op *along = build_loop_begin(b, columns, "column"), *lanes = strip_begin_lanes(s);
  Value *zero = build_constant(b, array->buffer->type->element, 0);
  build_store(b, zero, array->buffer, (Value *[]){for_index(along), for_index(lanes)})->is_in_bounds = true;
  build_for_end(b, lanes, NULL);
  build_for_end(b, along, NULL);
  build_if_end(b, branch, NULL);
}

static void fill_buffer(RowStrip *s, StagedArray *array) {
  Builder *b = &s->b;
  Value *memref = some_access(array)->memref;
  Interval columns = build_columns(s, array, false);
  Value *size = build_binary_int(b, OP_MAXSI, columns.end, 0);
  const Type *type = type_memref(b->context, memref->type->element, (int64_t[]){DYNAMIC, STRIP_ROWS}, 2);
  array->buffer = build_alloc(b, OP_ALLOC, type, &size);
  array->buffer->name = arena_printf(b->context->arena, "%s.strip", memref->name ? memref->name : "rows");
  if (array->is_private) return;
  const PlainAccess *store = filling_store(s->run, array);
  Op *branch = NULL;
  if (store) {
    Value *is_filled = build_lies_within(b, columns, build_own_columns(s, store));
    branch = build_if_begin(b, build_binary_int(b, OP_XORI, is_filled, -1), NULL, 0);
  }
  if (s->is_padded) clear_if_short(s, array, columns);
  build_transposition(s, array, columns, true);
  if (branch) build_if_end(b, branch, NULL);
}

static void build_strip(RowStrip *s) {
  const RowNestRun *run = s->run;
  VEC_EACH (array, run->arrays) {
    fill_buffer(s, array);
    VEC_EACH (access, array->accesses) map_put(&s->buffers, access->op, array->buffer);
  }
  strip_build_sweeps(s);
  VEC_EACH (array, run->arrays)
    if (array->is_written && !array->is_private) build_transposition(s, array, build_columns(s, array, true), false);
  VEC_EACH (array, run->arrays) build_simple(&s->b, OP_DEALLOC, &array->buffer, 1, NULL);
}

static void build_strips(RowStrip *s) {
  Builder *b = &s->b;
  int depth = s->run->depth;
  Value *lowers[MAX_RANK], *uppers[MAX_RANK], *steps[MAX_RANK];
  for (int level = 0; level < depth; level++) {
    lowers[level] = build_sum_of(b, for_lower(first_loop(s->run, level)));
    uppers[level] = build_sum_of(b, for_upper(first_loop(s->run, level)));
    steps[level] = build_index(b, level + 1 < depth ? 1 : STRIP_ROWS);
  }
  Op *strips = build_parallel_begin(b, lowers, uppers, steps, depth);
  for (int level = 0; level < depth; level++) {
    s->indices[level] = block_argument(op_body(strips), level);
    s->indices[level]->name = for_index(first_loop(s->run, level))->name;
  }
  s->rows.first = build_index(b, 0);
  s->rows.end = build_trips_left(b, s->indices[depth - 1], uppers[depth - 1], STRIP_ROWS);
  build_strip(s);
  build_parallel_end(b, strips);
}

// Moves the original nests to the builder's position, along with their private temporaries.
static void move_nests(Builder *b, const RowNestRun *run) {
  ValueList temporaries = {0};
  VEC_EACH (array, run->arrays)
    if (array->is_private && !is_row_temporary(run, some_access(array)->memref))
      VEC_PUSH(run->pass->arena, &temporaries, some_access(array)->memref);
  VEC_EACH (memref, temporaries) op_move((*memref)->op, b->block, NULL);
  VEC_EACH (nest, run->nests) op_move(nest->loops[0], b->block, NULL);
  VEC_EACH (memref, temporaries)
    FOR_EACH_USE (use, *memref)
      if (use->owner->kind == OP_DEALLOC) op_move(use->owner, b->block, NULL);
}

// A chain of integer additions is quicker than the transpositions.
static bool is_slow_sweep(const Restructuring *pass, const Op *loop) {
  if (!is_counted_loop(loop)) return false;
  Linear length = for_extent(loop);
  PlainAccesses accesses = {0};
  return linear_max(&length) >= LEAST_COLUMNS && nest_accesses(pass->arena, loop, &accesses) &&
         recurrence_latency(pass->arena, loop, accesses) >= costs.arithmetic.latency;
}

// The scheduler runs a lone sweep as fast, by gathering its lanes.
static int count_sweeps(const RowNestRun *run) {
  int count = 0;
  VEC_EACH (nest, run->nests)
    WALK_OPS (op, nest->loops[0]) count += count < 2 && !op_holds(op, OP_FOR) && is_slow_sweep(run->pass, op);
  return count;
}

// Whether lanes beyond the last row could neither fault nor have an effect.
static bool may_pad(const RowNestRun *run) {
  VEC_EACH (nest, run->nests)
    WALK_OPS (op, nest->loops[0])
      if (op_own_effects(op) == MAY_FAIL) return false;
  return !run->uses_other_rows;
}

// A strip writes back all the columns between its stores, and beside other threads some may be theirs.
Op *transpose_sweeps(const Restructuring *pass, Op *loop) {
  RowNestRun run = !op_is_concurrent(loop) && is_slow_sweep(pass, loop) ? run_around(pass, loop) : (RowNestRun){0};
  if (!run.nests.count) return NULL;
  Linear height = for_extent(first_loop(&run, run.depth - 1));
  if (linear_max(&height) < LEAST_ROWS || count_sweeps(&run) < 2) return NULL;
  gather_nests(&run);
  VEC_EACH (array, run.arrays)
    array->is_private = is_row_temporary(&run, some_access(array)->memref) ||
                        (array->is_written && is_private(&run, some_access(array)->memref));
  RowStrip s = {
      .b = builder_before(pass->context, first_loop(&run, 0)), .run = &run, .buffers = {.arena = pass->arena}};
  s.is_padded = may_pad(&run);
  Op *branch = build_if_begin(&s.b, build_binary_int(&s.b, OP_XORI, build_takes_strips(&s.b, &run), -1), NULL, 0);
  op_set_attr(pass->context, branch, MARK_RARE, attr_unit(pass->context));
  move_nests(&s.b, &run);
  build_else(&s.b, branch, NULL);
  build_strips(&s);
  build_if_end(&s.b, branch, NULL);
  return branch;
}
