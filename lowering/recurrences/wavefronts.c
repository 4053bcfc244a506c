// Runs several rows of an in-place sweep as lanes, each a few columns behind the row above. Every operation stays as it
// was written, but the chain through a row's left neighbour now serves them all.
//   for i, j { A[i, j] = f(A[i - 1, j + 1], A[i, j - 1]) }
//   →  for top step 8 { the triangle at the left;  for w { lanes l { i = top + l;  j = w - 4·l;  … } };  that at the
//   right }
#include "lowering/recurrences/margins.h"
#include "lowering/recurrences/nests.h"
#include "sair/support/costs.h"
#include "sair/support/integers.h"

enum {
  ROWS = 8,      // Each takes a general register.
  SLACK = 2,     // Columns, so that a lane does not wait for what the one above has just stored.
  MAX_SKEW = 12, // Columns. Beyond that, the triangles are too much of a row.
};

typedef struct {
  const Restructuring *pass;
  Op *rows, *columns;
  int64_t skew;
  Margins margins; // The lanes keep clear of them, on all four sides.
} Wavefront;

// False if the rows are independent, or if no small skew keeps their order.
static bool find_skew(Wavefront *w, NestAccesses accesses) {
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

// Each lane moves by itself. About half of the loads find their element left in a register by the column before.
static bool lanes_pay(const Wavefront *w, NestAccesses accesses) {
  double cycles = 0;
  VEC_EACH (access, accesses) cycles += access->writes ? costs.lane + costs.issue : costs.lane / 2;
  return recurrence_latency(w->pass->arena, w->columns, accesses) > cycles;
}

static bool stores_under_mask(const Wavefront *w) {
  WALK_OPS (op, w->columns) {
    bool stays = op->kind == OP_IF && (op_effects(op) & WRITES);
    VEC_EACH (condition, w->margins.conditions) stays = stays && *condition != op_operand(op, 0);
    if (stays) return true;
  }
  return false;
}

static void build_point(Builder *b, const Wavefront *w, Value *row, Value *column, Map *copies) {
  map_put(copies, for_index(w->rows), row);
  build_preamble(b, w->columns, copies);
  map_put(copies, for_index(w->columns), column);
  build_block_copy(b, op_body(w->columns), copies);
}

// The column of row `lane` when the top row is at `front`.
static Value *build_column(Builder *b, const Wavefront *w, Value *front, Value *lane) {
  return build_binary(b, OP_SUBI, front, build_binary_int(b, OP_MULI, lane, w->skew));
}

// Runs `count` rows in order. A null bound is that of the front.
static void build_rows(Builder *b, const Wavefront *w, Value *top, Value *count, Interval bounds, Value *front) {
  Op *rows = build_loop_begin(b, (Interval){build_index(b, 0), count}, for_index(w->rows)->name);
  Value *row = build_binary(b, OP_ADDI, top, for_index(rows));
  if (front) *(bounds.first ? &bounds.end : &bounds.first) = build_column(b, w, front, for_index(rows));
  Op *columns = build_loop_begin(b, bounds, for_index(w->columns)->name);
  build_point(b, w, row, for_index(columns), &(Map){.arena = w->pass->arena});
  build_for_end(b, columns, NULL);
  keep_as_written(b->context, columns);
  build_for_end(b, rows, NULL);
}

static void build_waves(Builder *b, const Wavefront *w, Value *top, Interval fronts) {
  Value *zero = build_index(b, 0), *count = build_index(b, ROWS);
  Op *waves = build_loop_begin(b, fronts, "front"), *lanes = build_loop_begin(b, (Interval){zero, count}, "lane");
  op_set_attr(b->context, lanes, MARK_VECTORIZE, attr_i64(b->context, ROWS));
  Map copies = {.arena = w->pass->arena};
  Value *row = build_binary(b, OP_ADDI, top, for_index(lanes));
  build_point(b, w, row, build_column(b, w, for_index(waves), for_index(lanes)), &copies);
  drop_guards(b->context, &w->margins, &copies, lanes);
  build_for_end(b, lanes, NULL);
  build_for_end(b, waves, NULL);
}

// Whether `end` lies at least `least` beyond `first`.
static Value *build_has_room(Builder *b, Value *first, Value *end, int64_t least) {
  Value *room = build_binary(b, OP_SUBI, build_binary(b, OP_MAXSI, end, first), first);
  return build_compare(b, CMPI_SGE, room, build_index(b, least));
}

static Op *rewrite(const Wavefront *w) {
  Builder b = builder_before(w->pass->context, w->rows);
  Value *left = build_sum_of(&b, for_lower(w->columns)), *right = build_sum_of(&b, for_upper(w->columns));
  int64_t lag = w->skew * (ROWS - 1), before = w->margins.before, after = w->margins.after;
  Value *fits = build_has_room(&b, left, right, lag + before + after), *count = build_index(&b, ROWS);
  Interval fronts = {build_binary_int(&b, OP_ADDI, left, lag + before), NULL};
  fronts.end = build_binary_int(&b, OP_ADDI, right, -after);
  Op *strips = build_for_begin(&b, for_lower(w->rows), for_upper(w->rows), count, NULL, 0);
  Value *top = for_index(strips);
  top->name = for_index(w->rows)->name;
  fits = build_binary(&b, OP_ANDI, fits, build_has_room(&b, for_lower(strips), top, before));
  fits = build_binary(&b, OP_ANDI, fits, build_has_room(&b, top, for_upper(strips), ROWS + after));
  Op *branch = build_if_begin(&b, fits, NULL, 0);
  build_rows(&b, w, top, count, (Interval){left, NULL}, fronts.first);
  build_waves(&b, w, top, fronts);
  build_rows(&b, w, top, count, (Interval){NULL, right}, fronts.end);
  build_else(&b, branch, NULL);
  build_rows(&b, w, top, build_trips_left(&b, top, for_upper(strips), ROWS), (Interval){left, right}, NULL);
  build_if_end(&b, branch, NULL);
  build_for_end(&b, strips, NULL);
  op_erase(w->rows);
  return strips;
}

Op *form_wavefront(const Restructuring *pass, Op *loop) {
  Wavefront w = {.pass = pass, .rows = perfect_parent(loop), .columns = loop};
  if (!w.rows || (op_effects(loop) & ALLOCATES) || !is_counted_loop(loop) || !bounds_are_invariant(w.rows, loop))
    return NULL;
  Linear height = for_extent(w.rows), width = for_extent(loop);
  NestAccesses accesses = {0};
  if (linear_max(&height) < ROWS || linear_max(&width) < (int64_t)ROWS * ROWS ||
      !nest_accesses(pass->arena, w.rows, &accesses) || !lanes_pay(&w, accesses) || !find_skew(&w, accesses))
    return NULL;
  w.margins = find_margins(pass->arena, loop, w.rows);
  return stores_under_mask(&w) ? NULL : rewrite(&w);
}
