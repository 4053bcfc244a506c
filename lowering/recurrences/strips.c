// Runs sweeps along the contiguous axis with a strip of rows as lanes. Each array is transposed once for all the nests
// of a run, and a temporary that stays within the run is never more than one strip.
//   for i, j { T[i, j] = X[i, j] + r · T[i, j - 1] };   for i, j downward { Y[i, j] = T[i, j] + r · Y[i, j + 1] }
//   →  parallel top step 16 { x[j, l] = X[top + l, j];   t[j, l] = …;   y[j, l] = …;   Y[top + l, j] = y[j, l] }
// The nests also stay as they were, for too few rows, and for rows that lie outside an array, behind a guard.
#include "lowering/recurrences/strips.h"

#include "sair/support/support.h"

enum { LEAST_ROWS = 8, LEAST_COLUMNS = 4, LARGEST_SQUARE = 8 };

static Op *first_loop(const Run *run, int level) { return run->nests.items[0].loops[level]; }
static const NestAccess *some_access(const StagedArray *array) { return array->accesses.items; }

// Leaves nothing between the nests.
static void gather_nests(const Run *run) {
  Op *first = first_loop(run, 0), *last = VEC_LAST(run->nests).loops[0], *after = last->next;
  for (Op *op = first, *next; op != last; op = next) {
    next = op->next;
    if (!run_nest_of(run, op)) op_move(op, op->block, op->kind == OP_DEALLOC ? after : first);
  }
}

static bool is_private(const Run *run, const Value *memref) {
  const Block *block = first_loop(run, 0)->block;
  FOR_EACH_USE (use, memref)
    if (use->owner->kind == OP_DEALLOC ? use->owner->block != block : !run_nest_of(run, use->owner)) return false;
  return value_is(memref, OP_ALLOC) && memref->op->block == block;
}

static Value *build_row_size(Builder *b, Value *memref, int dim) {
  if (!value_is(memref, OP_ALLOC) || memref->type->sizes[dim] != DYNAMIC) return build_dim(b, memref, dim);
  int position = 0;
  for (int i = 0; i < dim; i++) position += memref->type->sizes[i] == DYNAMIC;
  return op_operand(memref->op, position);
}

static Value *build_lies_within(Builder *b, Interval inner, Interval outer) {
  Value *starts_inside = build_compare(b, CMPI_SGE, inner.first, outer.first);
  return build_binary(b, OP_ANDI, starts_inside, build_compare(b, CMPI_SLE, inner.end, outer.end));
}

static Value *build_takes_strips(Builder *b, const Run *run) {
  const Op *rows = first_loop(run, run->depth - 1);
  Value *lower = build_sum_of(b, for_lower(rows)), *upper = build_sum_of(b, for_upper(rows));
  Value *count = build_binary(b, OP_SUBI, build_binary(b, OP_MAXSI, upper, lower), lower);
  Value *all = build_compare(b, CMPI_SGE, count, build_index(b, LEAST_ROWS));
  VEC_EACH (array, run->arrays) {
    const NestAccess *access = some_access(array);
    for (int dim = 0; dim + 1 < access->rank; dim++) {
      Interval used = build_hull(b, first_loop(run, 0), &access->at[dim]), existing = {build_index(b, 0), NULL};
      existing.end = build_row_size(b, access->memref, dim);
      all = build_binary(b, OP_ANDI, all, build_lies_within(b, used, existing));
      all = build_binary(b, OP_ANDI, all, build_compare(b, CMPI_SLT, used.first, used.end));
    }
  }
  return all;
}

// Columns

static Interval build_own_columns(Strip *s, const NestAccess *access) {
  return build_hull(&s->b, run_nest_of(s->run, access->op)->loops[0], &access->at[access->rank - 1]);
}

// Those that exist, of the columns that the stores use, or that all accesses do.
static Interval build_columns(Strip *s, const StagedArray *array, bool of_stores) {
  Interval hull = {0};
  VEC_EACH (access, array->accesses)
    if (access->writes || !of_stores) hull = build_union(&s->b, hull, build_own_columns(s, access));
  Value *size = build_row_size(&s->b, some_access(array)->memref, some_access(array)->rank - 1);
  hull.first = build_binary_int(&s->b, OP_MAXSI, hull.first, 0);
  int64_t excess;
  hull.end = value_distance(size, hull.end, &excess) && excess >= 0 && excess < INT32_MAX
                 ? size
                 : build_binary(&s->b, OP_MINSI, hull.end, size);
  return hull;
}

// The first store, if it writes a new column in each trip of a sweep, and no load finds such a column before that.
static const NestAccess *filling_store(const Run *run, const StagedArray *array) {
  const NestAccess *store = some_access(array), *end = store + array->accesses.count;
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

void strip_find_row(Strip *s, const StagedArray *array, Value *lane, Value **indices) {
  const Run *run = s->run;
  const NestAccess *access = some_access(array);
  for (int dim = 0; dim + 1 < access->rank; dim++) {
    Linear at = access->at[dim];
    linear_add_term(&at, lane, linear_coefficient(&at, for_index(first_loop(run, run->depth - 1))));
    for (int level = 0; level < run->depth; level++)
      linear_add_term(&at, s->indices[level], linear_remove(&at, for_index(first_loop(run, level))));
    indices[dim] = build_linear(&s->b, &at);
  }
}

static void move_element(Strip *s, const StagedArray *array, Value *lane, Value *column, bool is_inwards) {
  Value *indices[2][MAX_RANK] = {{column, lane}}, *memrefs[] = {array->buffer, some_access(array)->memref};
  strip_find_row(s, array, lane, indices[1]);
  indices[1][some_access(array)->rank - 1] = column;
  Value *element = build_load(&s->b, memrefs[is_inwards], indices[is_inwards]);
  element->op->is_in_bounds = true;
  build_store(&s->b, element, memrefs[!is_inwards], indices[!is_inwards])->is_in_bounds = true;
}

// Moves squares that fill registers, and then the rows that are left over.
static void build_transposition(Strip *s, const StagedArray *array, Interval columns, bool is_inwards) {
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

static void clear_if_short(Strip *s, const StagedArray *array, Interval columns) {
  Builder *b = &s->b;
  Op *branch = build_if_begin(b, build_compare(b, CMPI_SLT, s->rows.end, build_index(b, STRIP_ROWS)), NULL, 0);
  Op *along = build_loop_begin(b, columns, "column"), *lanes = strip_begin_lanes(s);
  Value *zero = build_constant(b, array->buffer->type->element, 0);
  build_store(b, zero, array->buffer, (Value *[]){for_index(along), for_index(lanes)})->is_in_bounds = true;
  build_for_end(b, lanes, NULL);
  build_for_end(b, along, NULL);
  build_if_end(b, branch, NULL);
}

static void fill_buffer(Strip *s, StagedArray *array) {
  Builder *b = &s->b;
  Value *memref = some_access(array)->memref;
  Interval columns = build_columns(s, array, false);
  Value *size = build_binary_int(b, OP_MAXSI, columns.end, 0);
  const Type *type = type_memref(b->context, memref->type->element, (int64_t[]){DYNAMIC, STRIP_ROWS}, 2);
  array->buffer = build_alloc(b, OP_ALLOC, type, &size);
  array->buffer->name = arena_printf(b->context->arena, "%s.strip", memref->name ? memref->name : "rows");
  if (array->is_private) return;
  const NestAccess *store = filling_store(s->run, array);
  Op *branch = NULL;
  if (store) {
    Value *is_filled = build_lies_within(b, columns, build_own_columns(s, store));
    branch = build_if_begin(b, build_binary_int(b, OP_XORI, is_filled, -1), NULL, 0);
  }
  if (s->is_padded) clear_if_short(s, array, columns);
  build_transposition(s, array, columns, true);
  if (branch) build_if_end(b, branch, NULL);
}

static void build_strip(Strip *s) {
  const Run *run = s->run;
  VEC_EACH (array, run->arrays) {
    fill_buffer(s, array);
    VEC_EACH (access, array->accesses) map_put(&s->buffers, access->op, array->buffer);
  }
  strip_build_sweeps(s);
  VEC_EACH (array, run->arrays)
    if (array->is_written && !array->is_private) build_transposition(s, array, build_columns(s, array, true), false);
  VEC_EACH (array, run->arrays) build_simple(&s->b, OP_DEALLOC, &array->buffer, 1, NULL);
}

static void build_strips(Strip *s) {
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

// The whole temporaries go with the nests.
static void move_nests(Builder *b, const Run *run) {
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
  NestAccesses accesses = {0};
  return linear_max(&length) >= LEAST_COLUMNS && nest_accesses(pass->arena, loop, &accesses) &&
         recurrence_latency(pass->arena, loop, accesses) >= costs.arithmetic.latency;
}

// The scheduler runs a lone sweep as fast, by gathering its lanes.
static int count_sweeps(const Run *run) {
  int count = 0;
  VEC_EACH (nest, run->nests)
    WALK_OPS (op, nest->loops[0]) count += count < 2 && !op_holds(op, OP_FOR) && is_slow_sweep(run->pass, op);
  return count;
}

// Whether rows that do not exist could neither fault nor leave a trace.
static bool may_pad(const Run *run) {
  VEC_EACH (nest, run->nests)
    WALK_OPS (op, nest->loops[0])
      if (op_own_effects(op) == MAY_FAIL) return false;
  return !run->uses_other_rows;
}

Op *transpose_sweeps(const Restructuring *pass, Op *loop) {
  Run run = is_slow_sweep(pass, loop) ? run_around(pass, loop) : (Run){0};
  if (!run.nests.count) return NULL;
  Linear height = for_extent(first_loop(&run, run.depth - 1));
  if (linear_max(&height) < LEAST_ROWS || count_sweeps(&run) < 2) return NULL;
  gather_nests(&run);
  VEC_EACH (array, run.arrays)
    array->is_private = is_row_temporary(&run, some_access(array)->memref) ||
                        (array->is_written && is_private(&run, some_access(array)->memref));
  Strip s = {.b = builder_before(pass->context, first_loop(&run, 0)), .run = &run, .buffers = {.arena = pass->arena}};
  s.is_padded = may_pad(&run);
  Op *branch = build_if_begin(&s.b, build_binary_int(&s.b, OP_XORI, build_takes_strips(&s.b, &run), -1), NULL, 0);
  op_set_attr(pass->context, branch, MARK_RARE, attr_unit(pass->context));
  move_nests(&s.b, &run);
  build_else(&s.b, branch, NULL);
  build_strips(&s);
  build_if_end(&s.b, branch, NULL);
  return branch;
}
