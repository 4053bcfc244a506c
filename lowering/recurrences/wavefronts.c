// Skews an in-place sweep into a wavefront: several rows run as lanes, each a few columns behind the row above. Every
// operation stays as it was written, but one chain of latencies now serves all those rows.
//   for i, j { A[i, j] = f(A[i - 1, j + 1], A[i, j - 1]) }
//   →  for top step 8 { the triangle at the left;
//                       for w { lanes l { i = top + l;  j = w - 4·l;  … } };
//                       the triangle at the right }
#include "lowering/recurrences/nests.h"

enum {
  ROWS = 8,      // Each row takes a general register.
  SLACK = 2,     // Columns, so that a lane does not wait for what the one above has just stored.
  MAX_SKEW = 12, // Columns. Beyond that, the triangles are too much of a row.
  MAX_TOTALS = 4,
};

typedef struct {
  const Restructuring *pass;
  Op *rows, *columns;
  int64_t skew;
  Margins margins;                  // The lanes keep clear of the margins, on all four sides.
  Reduction reductions[MAX_TOTALS]; // Of what the loops carry, such as a residual.
  Value *totals[MAX_TOTALS];        // Their values at the builder's position.
} Wavefront;

// Returns false unless all that the two loops carry are reductions over both, which may be reordered.
static bool find_totals(Wavefront *w) {
  int count = w->columns->result_count;
  for (int i = 0; i < count && count == w->rows->result_count && count <= MAX_TOTALS; i++) {
    Reduction *reduction = &w->reductions[i];
    *reduction =
        reduction_between(w->pass->arena, for_carried(w->columns, i), block_yielded_use(op_body(w->columns), i));
    if (reduction->kind != REDUCTION_PLAIN || (w->pass->machine->strict_fp && reduction_is_inexact(reduction)) ||
        value_only_use(for_carried(w->rows, i)) != for_init_use(w->columns, i) ||
        value_only_use(op_result(w->columns, i)) != block_yielded_use(op_body(w->rows), i))
      return false;
    w->totals[i] = for_init(w->rows, i);
  }
  return count == w->rows->result_count && count <= MAX_TOTALS;
}

// Returns false if the rows are independent, or if no small skew keeps their order.
static bool find_skew(Wavefront *w, PlainAccesses accesses) {
  Distance below = distance_along(w->rows, (Range){1, ROWS - 1}), across = distance_along(w->columns, ANY_INTEGER);
  VEC_EACH (from, accesses)
    VEC_EACH (to, accesses) {
      Range distance = distance_between(from, to, w->rows, across, &below, 1);
      if (range_is_empty(distance)) continue;
      if (distance.least < 1 + SLACK - MAX_SKEW) return false;
      w->skew = max_int(w->skew, 1 + SLACK - min_int(distance.least, 0));
    }
  return w->skew;
}

// Whether the chain takes longer than moving each lane's elements one by one. About half of the loads find their
// element in a register, left by the column before.
static bool lanes_pay(const Wavefront *w, PlainAccesses accesses) {
  double cycles = 0;
  VEC_EACH (access, accesses) cycles += access->writes ? costs.lane + costs.issue : costs.lane / 2;
  return recurrence_latency(w->pass->arena, w->columns, accesses) > cycles;
}

static bool stores_under_mask(const Wavefront *w) {
  WALK_OPS (op, w->columns) {
    bool stays = op->kind == OP_IF && (op_effects(op) & WRITES);
    VEC_EACH (condition, w->margins.conditions) stays = stays && *condition != if_condition(op);
    if (stays) return true;
  }
  return false;
}

static void set_totals(Wavefront *w, Value *const *totals) {
  for (int i = 0; i < w->rows->result_count; i++) w->totals[i] = totals[i];
}

// Opens a loop that carries the totals.
static Op *begin_loop(Builder *b, Wavefront *w, Interval interval, int64_t step, const char *name) {
  Op *loop = build_for_begin(b, interval.first, interval.end, build_index(b, step), w->totals, w->rows->result_count);
  for_index(loop)->name = name;
  set_totals(w, op_body(loop)->arguments.items + 1);
  return loop;
}

static void end_loop(Builder *b, Wavefront *w, Op *loop) {
  build_for_end(b, loop, w->totals);
  set_totals(w, op_result_values(w->pass->arena, loop));
}

// Copies the body for one point, and returns what `totals` become.
static Value **build_point(Builder *b, const Wavefront *w, Value *row, Value *column, Value *const *totals,
                           Map *copies) {
  map_put(copies, for_index(w->rows), row);
  build_preamble(b, w->columns, copies);
  map_put(copies, for_index(w->columns), column);
  for (int i = 0; i < w->rows->result_count; i++) map_put(copies, for_carried(w->columns, i), totals[i]);
  return build_block_copy(b, op_body(w->columns), copies);
}

// The column of row `lane` when the top row is at `front`.
static Value *build_column(Builder *b, const Wavefront *w, Value *front, Value *lane) {
  return build_binary(b, OP_SUBI, front, build_binary_int(b, OP_MULI, lane, w->skew));
}

// Runs `count` rows in order. A null bound stands for the row's column at `front`.
static void build_rows(Builder *b, Wavefront *w, Value *top, Value *count, Interval bounds, Value *front) {
  Op *rows = begin_loop(b, w, (Interval){build_index(b, 0), count}, 1, for_index(w->rows)->name);
  Value *row = build_binary(b, OP_ADDI, top, for_index(rows));
  if (front) *(bounds.first ? &bounds.end : &bounds.first) = build_column(b, w, front, for_index(rows));
  Op *columns = begin_loop(b, w, bounds, 1, for_index(w->columns)->name);
  set_totals(w, build_point(b, w, row, for_index(columns), w->totals, &(Map){.arena = w->pass->arena}));
  end_loop(b, w, columns);
  keep_as_written(b->context, columns);
  end_loop(b, w, rows);
}

static Op *begin_lanes(Builder *b) {
  Value *zero = build_index(b, 0);
  Op *lanes = build_loop_begin(b, (Interval){zero, build_index(b, ROWS)}, "lane");
  op_set_attr(b->context, lanes, MARK_VECTORIZE, attr_i64(b->context, ROWS));
  return lanes;
}

// Each lane has a slot in `partials` for each total.
static void build_waves(Builder *b, const Wavefront *w, Value *top, Interval fronts, Value *const *partials) {
  Op *waves = build_loop_begin(b, fronts, "front"), *lanes = begin_lanes(b);
  Map copies = {.arena = w->pass->arena};
  Value *lane = for_index(lanes), *row = build_binary(b, OP_ADDI, top, lane), *own[MAX_TOTALS];
  for (int i = 0; i < w->rows->result_count; i++) own[i] = build_load(b, partials[i], &lane);
  Value **next = build_point(b, w, row, build_column(b, w, for_index(waves), lane), own, &copies);
  for (int i = 0; i < w->rows->result_count; i++) build_store(b, next[i], partials[i], &lane);
  drop_guards(b->context, &w->margins, &copies, lanes);
  build_for_end(b, lanes, NULL);
  build_for_end(b, waves, NULL);
}

// The lanes add their partial results to the totals after each block of a long sum.
static void build_reducing_waves(Builder *b, Wavefront *w, Value *top, Interval fronts) {
  int count = w->rows->result_count;
  Value *partials[MAX_TOTALS] = {0};
  Op *blocks = begin_loop(b, w, fronts, SUM_BLOCK, "front");
  for (int i = 0; i < count; i++) {
    const Reduction *reduction = &w->reductions[i];
    partials[i] = build_alloc(b, OP_ALLOCA, type_memref(b->context, reduction->type, (int64_t[]){ROWS}, 1), NULL);
    Op *lanes = begin_lanes(b);
    build_store(b, build_constant(b, reduction->type, reduction->identity), partials[i],
                op_body(lanes)->arguments.items);
    build_for_end(b, lanes, NULL);
  }
  Value *first = for_index(blocks), *length = build_trips_left(b, first, fronts.end, SUM_BLOCK);
  build_waves(b, w, top, (Interval){first, build_binary(b, OP_ADDI, first, length)}, partials);
  for (int i = 0; i < count; i++) {
    Value *block = build_load(b, partials[i], (Value *[]){build_index(b, 0)});
    for (int lane = 1; lane < ROWS; lane++)
      block =
          reduction_combine(b, &w->reductions[i], block, build_load(b, partials[i], (Value *[]){build_index(b, lane)}));
    w->totals[i] = reduction_combine(b, &w->reductions[i], w->totals[i], block);
  }
  end_loop(b, w, blocks);
}

// Whether `end` lies at least `least` beyond `first`.
static Value *build_has_room(Builder *b, Value *first, Value *end, int64_t least) {
  Value *room = build_binary(b, OP_SUBI, build_binary(b, OP_MAXSI, end, first), first);
  return build_compare(b, CMPI_SGE, room, build_index(b, least));
}

static Op *rewrite(Wavefront *w) {
  Builder b = builder_before(w->pass->context, w->rows);
  Value *left = build_sum_of(&b, for_lower(w->columns)), *right = build_sum_of(&b, for_upper(w->columns));
  int64_t lag = w->skew * (ROWS - 1), before = w->margins.before, after = w->margins.after;
  Value *fits = build_has_room(&b, left, right, lag + before + after), *count = build_index(&b, ROWS);
  Interval fronts = {build_binary_int(&b, OP_ADDI, left, lag + before), NULL};
  fronts.end = build_binary_int(&b, OP_ADDI, right, -after);
  Op *strips = begin_loop(&b, w, (Interval){for_lower(w->rows), for_upper(w->rows)}, ROWS, for_index(w->rows)->name);
  Value *top = for_index(strips);
  fits = build_binary(&b, OP_ANDI, fits, build_has_room(&b, for_lower(strips), top, before));
  fits = build_binary(&b, OP_ANDI, fits, build_has_room(&b, top, for_upper(strips), ROWS + after));
  int total_count = w->rows->result_count;
  Op *branch = build_if_begin(&b, fits, value_types(w->pass->arena, w->totals, total_count), total_count);
  build_rows(&b, w, top, count, (Interval){left, NULL}, fronts.first);
  if (total_count)
    build_reducing_waves(&b, w, top, fronts);
  else
    build_waves(&b, w, top, fronts, NULL);
  build_rows(&b, w, top, count, (Interval){NULL, right}, fronts.end);
  build_else(&b, branch, w->totals);
  set_totals(w, op_body(strips)->arguments.items + 1);
  build_rows(&b, w, top, build_trips_left(&b, top, for_upper(strips), ROWS), (Interval){left, right}, NULL);
  build_if_end(&b, branch, w->totals);
  set_totals(w, op_result_values(w->pass->arena, branch));
  end_loop(&b, w, strips);
  op_replace(w->rows, w->totals);
  return strips;
}

Op *form_wavefront(const Restructuring *pass, Op *loop) {
  Wavefront w = {.pass = pass, .rows = perfect_parent(loop), .columns = loop};
  if (!w.rows || (op_effects(loop) & ALLOCATES) || !is_counted_loop(loop) || !bounds_are_invariant(w.rows, loop) ||
      !find_totals(&w))
    return NULL;
  Linear height = for_extent(w.rows), width = for_extent(loop);
  PlainAccesses accesses = {0};
  if (linear_max(&height) < ROWS || linear_max(&width) < (int64_t)ROWS * ROWS ||
      !nest_accesses(pass->arena, w.rows, &accesses) || !lanes_pay(&w, accesses) || !find_skew(&w, accesses))
    return NULL;
  w.margins = find_margins(pass->arena, loop, w.rows);
  return stores_under_mask(&w) ? NULL : rewrite(&w);
}
