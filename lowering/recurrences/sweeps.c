// The loops of one strip. Neighbouring nests share their loop along the row where their dependences allow it, so that
// one's arithmetic fills the time that another waits for its chain. Only the ends of the row keep the guards.
//   for k in 0..n { A(k) };   for k in 1..n { B(k) }    →    for k in 0..1 { A(k);  if k ≥ 1 B(k) };   for k in 1..n {
//   A(k); B(k) }
#include "lowering/recurrences/strips.h"

#include "sair/support/support.h"

enum { MAX_SHIFT = 8, MAX_FUSED_ACCESSES = 48 };

typedef struct {
  const RowNest *nest;
  Op *loop;
  int64_t lower, upper; // Of its bounds, less those of the group's first.
  Margins margins;
} Sweep;

typedef VEC(Sweep) Sweeps;

static Op *rows_of(const Strip *s, const RowNest *nest) { return nest->loops[s->run->depth - 1]; }

static void redirect(Context *context, Op *access, Value *buffer, Value *lane) {
  int position = access_memref_position(access), last = (int)access_memref(access)->type->rank - 1;
  Value *operands[] = {op_operand(access, 0), buffer, access_index(access, last), lane};
  op_set_operands(context, access, operands + !position, 3 + position);
}

// The buffers stand for the temporaries of a row.
static bool is_lifetime(const Op *op) { return op->kind == OP_ALLOC || op->kind == OP_DEALLOC; }

static void copy_body(Strip *s, const Op *loop, Value *lane, Map *copies) {
  for (const Op *top = op_body(loop)->first; top->next; top = top->next) {
    if (is_lifetime(top)) continue;
    Op *top_copy = build_clone(&s->b, top, copies), *copy = top_copy;
    for (const Op *op = top; op; op = walk_next(top, op), copy = walk_next(top_copy, copy))
      if (map_get(&s->buffers, op)) redirect(s->b.context, copy, map_get(&s->buffers, op), lane);
  }
}

static Map enter_nest(Strip *s, const RowNest *nest, Value *lane) {
  Map copies = {.arena = s->run->pass->arena};
  int last = s->run->depth - 1;
  for (int level = 0; level < last; level++) {
    map_put(&copies, for_index(nest->loops[level]), s->indices[level]);
    build_preamble(&s->b, nest->loops[level + 1], &copies);
  }
  map_put(&copies, for_index(nest->loops[last]), build_binary(&s->b, OP_ADDI, s->indices[last], lane));
  return copies;
}

Op *strip_begin_lanes(Strip *s) {
  Value *count = s->is_padded ? build_index(&s->b, STRIP_ROWS) : s->rows.end;
  Op *lanes = build_loop_begin(&s->b, (Interval){s->rows.first, count}, "lane");
  op_set_attr(s->b.context, lanes, MARK_VECTORIZE, attr_i64(s->b.context, STRIP_ROWS));
  return lanes;
}

static void build_whole_nest(Strip *s, const RowNest *nest) {
  Op *lanes = strip_begin_lanes(s);
  Map copies = enter_nest(s, nest, for_index(lanes));
  copy_body(s, rows_of(s, nest), for_index(lanes), &copies);
  build_for_end(&s->b, lanes, NULL);
}

// Whether a row has nothing but loops along it, and arithmetic between those.
static bool has_only_sweeps(const Strip *s, const RowNest *nest) {
  FOR_EACH_OP (op, op_body(rows_of(s, nest)))
    if (is_counted_loop(op) ? op->result_count || !bounds_are_invariant(nest->loops[0], op)
                            : !is_lifetime(op) && (op->region_count || op_effects(op)))
      return false;
  return true;
}

// Whether nothing in `later` meets a later trip of `earlier`.
static bool may_follow(const Strip *s, const Sweep *earlier, const Sweep *later, int *access_count) {
  NestAccesses firsts = {0}, seconds = {0};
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

static bool try_add(const Strip *s, Sweeps *group, const RowNest *nest, Op *loop) {
  Sweep sweep = {.nest = nest, .loop = loop};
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

static void build_point(Strip *s, const Sweep *sweep, Value *column, Op *lanes, bool is_inside) {
  Builder *b = &s->b;
  Op *branch = NULL;
  if (!is_inside) {
    Value *has_begun = build_compare(b, CMPI_SGE, column, build_sum_of(b, for_lower(sweep->loop)));
    Value *has_not_ended = build_compare(b, CMPI_SLT, column, build_sum_of(b, for_upper(sweep->loop)));
    branch = build_if_begin(b, build_binary(b, OP_ANDI, has_begun, has_not_ended), NULL, 0);
  }
  Map copies = enter_nest(s, sweep->nest, for_index(lanes));
  for (const Op *op = sweep->loop->block->first; op != sweep->loop; op = op->next)
    if (op->kind != OP_FOR && !is_lifetime(op)) build_clone(b, op, &copies);
  map_put(&copies, for_index(sweep->loop), column);
  copy_body(s, sweep->loop, for_index(lanes), &copies);
  if (is_inside) drop_guards(b->context, &sweep->margins, &copies, lanes);
  if (branch) build_if_end(b, branch, NULL);
}

// Asks for a column's worth of the next strip, so that memory works while the chains do.
static void prefetch_next_strip(Strip *s, Value *column) {
  Builder *b = &s->b;
  Value *lane = build_binary_int(b, OP_ADDI, build_binary_int(b, OP_ANDI, column, STRIP_ROWS - 1), STRIP_ROWS);
  Value *first = build_binary_int(b, OP_ANDI, column, -STRIP_ROWS), *indices[MAX_RANK];
  VEC_EACH (array, s->run->arrays) {
    const NestAccess *access = array->accesses.items;
    if (array->is_private) continue;
    strip_find_row(s, array, lane, indices);
    for (int at = 0; at < STRIP_ROWS; at += CACHE_LINE_BYTES / type_bytes(access->memref->type->element)) {
      indices[access->rank - 1] = build_binary_int(b, OP_ADDI, first, at);
      build_prefetch(b, access->memref, indices, 2);
    }
  }
  s->has_prefetched = true;
}

static void build_columns(Strip *s, Sweeps group, Interval columns, bool are_inside) {
  Op *loop = build_loop_begin(&s->b, columns, for_index(group.items[0].loop)->name);
  if (are_inside && !s->has_prefetched) prefetch_next_strip(s, for_index(loop));
  Op *lanes = strip_begin_lanes(s);
  VEC_EACH (sweep, group) build_point(s, sweep, for_index(loop), lanes, are_inside);
  build_for_end(&s->b, lanes, NULL);
  build_for_end(&s->b, loop, NULL);
}

static void build_group(Strip *s, Sweeps group) {
  Builder *b = &s->b;
  Range all = {0, 0}, inside = {0, 0}; // Added to the bounds of the first.
  VEC_EACH (sweep, group) {
    all = (Range){min_int(all.least, sweep->lower), max_int(all.greatest, sweep->upper)};
    inside = (Range){max_int(inside.least, sweep->lower + sweep->margins.before),
                     min_int(inside.greatest, sweep->upper - sweep->margins.after)};
  }
  Value *lower = build_sum_of(b, for_lower(group.items[0].loop)),
        *upper = build_sum_of(b, for_upper(group.items[0].loop));
  Value *first = build_binary_int(b, OP_ADDI, lower, all.least),
        *end = build_binary_int(b, OP_ADDI, upper, all.greatest);
  Value *inside_first = build_binary_int(b, OP_ADDI, lower, inside.least);
  Value *inside_end = build_binary_int(b, OP_ADDI, upper, inside.greatest);
  if (inside.least > all.least)
    build_columns(s, group, (Interval){first, build_binary(b, OP_MINSI, inside_first, end)}, false);
  build_columns(s, group, (Interval){inside_first, inside_end}, true);
  if (inside.greatest < all.greatest)
    build_columns(s, group, (Interval){build_binary(b, OP_MAXSI, inside_first, inside_end), end}, false);
}

static void end_group(Strip *s, Sweeps *group) {
  if (group->count) build_group(s, *group);
  group->count = 0;
}

void strip_build_sweeps(Strip *s) {
  Sweeps group = {0};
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
