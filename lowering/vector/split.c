// Separates full tiles from edges. A loop whose index decides the count of a tile becomes two: the first runs while the
// tile is full, and sees a constant count.
//   for %t = 0 to %n step 6 { A(min(%n - %t, 6)) }
//   →  for %t = 0 to %m step 6 { A(6) };  if %m < %n { A(%n - %m) }
// Counts that come from further out join the same test, so a register tile has two variants however many dimensions it
// has. Where the full trips do not come first, the body branches instead.
#include "lowering/vector/narrow.h"
#include "lowering/vector/tile.h"

enum { MAX_SPLIT_SIZE = 4000, MAX_COUNT_DEPTH = 12, MAX_STEPPED_SIZE = 12 };

typedef struct {
  const LoopPass *pass;
  Op *loop;
  ValueList own, outer; // The counts that the body computes, and those that come from outside.
  OpList tiles;         // Those with one of these counts.
  int64_t size;         // The first own count, where its tile is full.
} Split;

// Whether the body computes `value` by arithmetic alone; if so, moves that to the top of the body.
static bool raise_to_top(Block *body, Value *value, Op **after_top, Map *raised, int depth) {
  Op *op = value->op;
  if (!op || op->block != body || map_get(raised, op)) return true;
  if (depth == MAX_COUNT_DEPTH || !op_has(op, PURE) || op_effects(op)) return false;
  for (int i = 0; i < op->operand_count; i++)
    if (!raise_to_top(body, op_operand(op, i), after_top, raised, depth + 1)) return false;
  if (op == *after_top)
    *after_top = op->next;
  else
    op_move(op, body, *after_top);
  map_put(raised, op, op);
  return true;
}

// Whether each trip writes an output of its own. If instead the loop only accumulates, it is best kept whole for the
// sake of an outer edge, which can then keep its sums in registers too.
static bool streams_output(const Op *loop) {
  if (loop->kind == OP_PARALLEL) return true;
  WALK_OPS (op, loop)
    for (int dim = 0; op->kind == OP_STORE && dim < access_memref(op)->type->rank; dim++) {
      Linear index = linear_of(access_index(op, dim));
      if (linear_coefficient(&index, for_index(loop))) return true;
    }
  return false;
}

static void add_count(Arena *arena, ValueList *counts, Value *count) {
  VEC_EACH (known, *counts)
    if (*known == count) return;
  VEC_PUSH(arena, counts, count);
}

// Returns the first op of the body after those that compute its counts.
static Op *find_counts(Split *s) {
  Arena *scratch = s->pass->scratch;
  Block *body = op_body(s->loop);
  Op *after_top = body->first;
  Map raised = {.arena = scratch};
  bool takes_outer = streams_output(s->loop);
  OpList loops = op_collect(scratch, s->loop, OP_FOR);
  VEC_EACH (tile, loops) {
    if (!is_tile(*tile) || tile_is_full(*tile) || op_attr(*tile, MARK_EDGE)) continue;
    Value *count = for_upper(*tile);
    bool is_own = value_block(count) == body && raise_to_top(body, count, &after_top, &raised, 0);
    if (!is_own && (!takes_outer || op_defines_inside(s->loop, count))) continue;
    add_count(scratch, is_own ? &s->own : &s->outer, count);
    VEC_PUSH(scratch, &s->tiles, *tile);
  }
  return after_top;
}

static Value *build_all_full(Builder *b, ValueList counts, Value *condition) {
  VEC_EACH (count, counts) {
    Value *is_full = build_compare(b, CMPI_EQ, *count, build_index(b, value_max(*count)));
    condition = build_binary(b, OP_ANDI, condition, is_full);
  }
  return condition;
}

static void assume_full(Builder *b, ValueList counts, Map *copies) {
  VEC_EACH (count, counts) map_put(copies, *count, build_index(b, value_max(*count)));
}

static bool is_multiple(const LinearTerm *term, int64_t size) {
  if (term->coefficient % size == 0) return true;
  if (!loop_of_index(term->value)) return false;
  Induction loop = induction_of(term->value);
  Scalar lower, step;
  return value_constant(loop.lower, &lower) && value_constant(loop.step, &step) && lower % size == 0 &&
         step % size == 0;
}

// What `count` leaves when it is divided by `size`, unless that is nothing; 0 if that is not known.
//   min(min(49 - %block, 24) - %tile, 6)   leaves 1
static int64_t known_remainder(Value *count, int64_t size, int depth) {
  Scalar bound;
  if (!depth || !value_is(count, OP_MINSI) || !value_constant(op_operand(count->op, 1), &bound) || bound % size)
    return 0;
  Linear rest = linear_of(op_operand(count->op, 0));
  int64_t remainder = rest.constant % size;
  FOR_EACH_TERM (term, &rest) {
    if (is_multiple(term, size)) continue;
    if (remainder || term->coefficient != 1 || !(remainder = known_remainder(term->value, size, depth - 1))) return 0;
  }
  return remainder > 0 ? remainder : 0;
}

// If only one count was tested, the edge knows that it is not full, and inner loops need no full variant. Along a
// static range it knows its count, and is just a smaller tile.
static void assume_not_full(const Split *s, Builder *b, const Op *edge) {
  if (s->own.count != 1 || s->outer.count) return;
  Value *count = s->own.items[0];
  FOR_EACH_USE (use, count) {
    Op *test = use->owner;
    if (test->kind == OP_CMPI && compare_predicate(test) == CMPI_EQ && op_contains(edge, test) &&
        value_equals(op_operand(test, 1), s->size))
      value_replace_uses(test->results, build_bool(b, false));
  }
  int64_t remainder = known_remainder(count, s->size, MAX_COUNT_DEPTH);
  VEC_EACH (tile, s->tiles)
    if (remainder && !tile_is_vector(*tile)) use_set(&(*tile)->operands[1], build_index(b, remainder));
}

static void split_loop(const LoopPass *pass, Op *loop);

// In so short a body the masks are much of the work, so the whole registers of an edge run without them.
static void step_down(const Split *s, Op *over_registers) {
  if (code_size(s->pass->machine, over_registers) > MAX_STEPPED_SIZE || s->tiles.count > 1) return;
  WALK_OPS (op, over_registers)
    if (op->kind == OP_IF || op_has(op, MAY_FAIL)) return; // A branch or a division outweighs the masks.
  op_set_attr(s->pass->context, s->tiles.items[0], MARK_EDGE, NULL);
  split_loop(s->pass, over_registers);
}

// Edges run seldom, so their long loops stay rolled. The code starts at `first`, inside `edge`.
static void settle_edge(const Split *s, Op *edge, Op *first) {
  Context *context = s->pass->context;
  Builder b = builder_before(context, edge);
  assume_not_full(s, &b, edge);
  VEC_EACH (tile, s->tiles) op_set_attr(context, *tile, MARK_EDGE, attr_unit(context));
  FOR_EACH_OP (top, first->block)
    for (Op *op = top; op; op = walk_next(top, op))
      if (op->kind == OP_FOR && !is_tile(op)) op_set_attr(context, op, MARK_UNROLL, NULL);
  bool lacks_lanes = false;
  VEC_EACH (tile, s->tiles) lacks_lanes |= tile_is_vector(*tile);
  Op *over_registers = lacks_lanes ? narrow_edge(s->pass, first) : NULL;
  if (over_registers) step_down(s, over_registers);
}

static void branch_in_body(const Split *s, Op *after_top) {
  Op *terminator = op_body(s->loop)->last;
  Builder b = builder_before(s->pass->context, after_top);
  Map copies = {.arena = s->pass->scratch};
  assume_full(&b, s->own, &copies);
  assume_full(&b, s->outer, &copies);
  Value *is_full = build_all_full(&b, s->own, build_all_full(&b, s->outer, build_bool(&b, true)));
  int count = terminator->operand_count;
  Value **yielded = op_operand_values(copies.arena, terminator, 0), **full = ARENA_NEW(copies.arena, Value *, count);
  Op *branch = build_if_begin(&b, is_full, value_types(copies.arena, yielded, count), count);
  for (const Op *op = after_top; op != terminator; op = op->next) build_clone(&b, op, &copies);
  for (int i = 0; i < count; i++) full[i] = value_copy(&copies, yielded[i]);
  build_else(&b, branch, full);
  while (branch->next != terminator) op_move(branch->next, b.block, NULL);
  build_if_end(&b, branch, yielded);
  for (int i = 0; i < count; i++) use_set(&terminator->operands[i], op_result(branch, i));
  settle_edge(s, branch, after_top);
}

// A count of the form min(total - shrink · index, size), where only the index changes with the loop.
typedef struct {
  Linear total;
  int64_t shrink, size;
  int64_t step; // Of the loop.
} ShrinkingCount;

static bool match_shrinking_count(const Split *s, ShrinkingCount *match) {
  const Op *loop = s->loop;
  Value *count = s->own.items[0];
  if (loop->kind != OP_FOR || s->own.count != 1 || !value_constant(for_step(loop), &match->step) ||
      !value_is(count, OP_MINSI) || for_index(loop)->type != count->type ||
      !value_constant(op_operand(count->op, 1), &match->size))
    return false;
  match->total = linear_of(op_operand(count->op, 0));
  match->shrink = -linear_remove(&match->total, for_index(loop));
  for (int i = 0; i < match->total.count; i++)
    if (op_defines_inside(loop, match->total.terms[i].value)) return false;
  return match->shrink > 0 && match->step > 0 && match->size == s->size;
}

// Whether the loop steps through the total a tile at a time, so that only its last trip can be an edge.
static bool steps_by_tiles(const Op *loop, const ShrinkingCount *count) {
  Linear upper = linear_of(for_upper(loop));
  return count->shrink == 1 && count->step == count->size && linear_equals(&upper, &count->total);
}

// The first index whose tile is not full.
static Value *build_first_edge(Builder *b, const Op *loop, const ShrinkingCount *count) {
  if (steps_by_tiles(loop, count)) return build_whole_steps(b, for_lower(loop), for_upper(loop), count->step);
  Value *room = build_binary_int(b, OP_ADDI, build_linear(b, &count->total), count->shrink - count->size);
  Value *limit = build_binary(b, OP_MINSI, build_binary_int(b, OP_FLOORDIVSI, room, count->shrink), for_upper(loop));
  return build_whole_steps(b, for_lower(loop), build_binary_int(b, OP_ADDI, limit, count->step - 1), count->step);
}

// for %t = %first to %n { A(%t) }  →  if %first < %n { A(%first) }
static void run_at_most_once(const LoopPass *pass, Op *loop) {
  Builder b = builder_before(pass->context, loop);
  Value **arguments = op_operand_values(pass->scratch, loop, 2), **inits = arguments + 1;
  arguments[0] = for_lower(loop);
  Value *runs = build_compare(&b, CMPI_SLT, for_lower(loop), for_upper(loop));
  Op *branch = build_if_begin(&b, runs, value_types(pass->scratch, inits, loop->result_count), loop->result_count);
  for (int i = 0; i < loop->result_count; i++) value_replace_uses(op_result(loop, i), op_result(branch, i));
  op_move(loop, b.block, NULL);
  if (loop->result_count) build_else(&b, branch, op_result_values(pass->scratch, loop));
  build_if_end(&b, branch, inits);
  op_inline_block(pass->context, loop, op_body(loop), arguments);
}

static void peel_edge(const Split *s, Op *after_top, const ShrinkingCount *count) {
  Op *edge = s->loop;
  Builder b = builder_before(s->pass->context, edge);
  bool has_one_edge = steps_by_tiles(edge, count) && !s->outer.count;
  Value *is_outer_full = build_all_full(&b, s->outer, build_bool(&b, true));
  Value *first_edge = build_select(&b, is_outer_full, build_first_edge(&b, edge, count), for_lower(edge));
  Map copies = {.arena = s->pass->scratch};
  assume_full(&b, s->outer, &copies);
  Value *size = build_index(&b, count->size);
  // No full tile starts later, and saying so shows the prover that its indices do not wrap round.
  Value *end = steps_by_tiles(edge, count) ? build_binary_int(&b, OP_MINSI, first_edge, INT64_MAX - count->size + 1)
                                           : first_edge;
  Op *full = build_clone(&b, edge, &copies);
  value_replace_uses(value_copy(&copies, s->own.items[0]), size);
  use_set(&full->operands[1], end);
  use_set(&edge->operands[0], first_edge);
  for (int i = 0; i < edge->result_count; i++) use_set(&edge->operands[3 + i], op_result(full, i));
  op_set_attr(b.context, edge, MARK_UNROLL, NULL);
  settle_edge(s, edge, after_top);
  if (has_one_edge) run_at_most_once(s->pass, edge);
}

static void split_loop(const LoopPass *pass, Op *loop) {
  if (is_tile(loop) || code_size(pass->machine, loop) > MAX_SPLIT_SIZE) return;
  Split s = {.pass = pass, .loop = loop};
  Op *after_top = find_counts(&s);
  if (!s.own.count) return;
  s.size = value_max(s.own.items[0]);
  ShrinkingCount count;
  if (match_shrinking_count(&s, &count))
    peel_edge(&s, after_top, &count);
  else
    branch_in_body(&s, after_top);
}

static void split_inside(const LoopPass *pass, Op *parent) {
  FOR_EACH_CHILD_BLOCK (block, parent)
    FOR_EACH_OP (op, block) {
      split_inside(pass, op);
      if (op->kind == OP_FOR || op->kind == OP_PARALLEL) split_loop(pass, op);
    }
}

void split_edges(const LoopPass *pass) { split_inside(pass, pass->function); }
