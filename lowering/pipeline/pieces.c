#include "lowering/pipeline/pieces.h"

#include "lowering/pipeline/memory_form.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/dialects/dialects.h"

// One level of a cut.
typedef struct {
  Value *lower, *upper;
  Map dims; // From each op of the program that runs along it to that dimension, counted from 1.
  bool is_one_row;
} Rows;

typedef struct {
  Context *context;
  Arena *arena;
  const Unit *unit;
  const Cut *cut;
  Builder b; // Before the copy.
  Op *copy;
  Totals totals;
  Rows rows[MAX_PIPELINE_LEVELS];
} Cutter;

static int dim_along(const Rows *rows, const Op *op) { return (int)map_get_int(&rows->dims, op) - 1; }

// The rows of a program

// Adds a dimension of an op to the rows, with all that it shares values with. False unless all of these are parallel,
// or go into a total.
static bool spread(Rows *rows, const Op *op, int dim, const Value *range) {
  if (dim_along(rows, op) >= 0) return dim_along(rows, op) == dim;
  bool is_total = op_is_total(op);
  if ((dim >= domain_parallel_rank(op) && !is_total) || domain_range(op, dim) != range) return false;
  map_put_int(&rows->dims, op, dim + 1);
  for (int i = 0; i < input_count(op); i++) {
    Input input = op_input(op, i);
    for (int at = 0; at < input.mapping->count; at++)
      if (input.mapping->exprs[at]->dim == dim && !spread(rows, input.value->op, at, range)) return false;
  }
  for (int i = 0; !is_total && i < op->result_count; i++)
    FOR_EACH_USE (use, op_result(op, i))
      if (!spread(rows, use->owner, use_input(use).mapping->exprs[dim]->dim, range)) return false;
  return true;
}

// Null if the array has no such dimension.
static const Linear *cut_subscript(const MemoryUse *write, int dim) {
  int64_t rank = write->memref->type->rank, at = dim < 0 ? rank + dim : dim;
  return write->subscripts && at >= 0 && at < rank ? &write->subscripts[at] : NULL;
}

// The dimension of `op` whose coordinate `subscript` steps with; -1 if there is none, and -2 if it is harder.
static int stepping_dim(const Op *op, const Linear *subscript) {
  Linear rest = *subscript;
  int found = -1;
  for (int dim = 0; op_has(op, IN_PROGRAM) && dim < domain_rank(op); dim++) {
    int64_t coefficient = linear_remove(&rest, coordinate_of(op, dim).terms[0].variable);
    if (coefficient && (coefficient != 1 || found >= 0)) return -2;
    if (coefficient) found = dim;
  }
  FOR_EACH_TERM (term, &rest)
    if (op_defines_inside(op, term->value)) return -2;
  return found;
}

static bool is_tied(const Unit *unit, const Value *value) {
  VEC_EACH (op, unit->tied)
    if (value->op == *op) return true;
  return false;
}

// A row that is not inside its array might lie so far off that the pipeline would never get there.
static bool take_one_row(Cutter *c, Rows *rows, const MemoryUse *write, const Linear *subscript) {
  FOR_EACH_TERM (term, subscript)
    if (is_tied(c->unit, term->value)) return false;
  if (rows->lower) {
    Linear row = linear_of(rows->lower);
    return rows->is_one_row && linear_equals(&row, subscript);
  }
  rows->is_one_row = true;
  rows->lower = build_linear(&c->b, subscript);
  rows->upper = build_binary_int(&c->b, OP_ADDI, rows->lower, 1);
  return write->access->is_in_bounds;
}

static bool take_dim(Cutter *c, Rows *rows, const Op *op, int dim) {
  const Value *range = domain_range(op, dim);
  Value *lower = build_range_bound(&c->b, range, false), *upper = build_range_bound(&c->b, range, true);
  Linear bounds[] = {linear_whole(lower), linear_whole(upper)};
  if (rows->lower) {
    Linear known[] = {linear_whole(rows->lower), linear_whole(rows->upper)};
    if (rows->is_one_row || !linear_equals(&known[0], &bounds[0]) || !linear_equals(&known[1], &bounds[1]))
      return false;
  }
  rows->lower = lower;
  rows->upper = upper;
  return !is_tied(c->unit, lower) && !is_tied(c->unit, upper) && spread(rows, op, dim, range);
}

static bool take_rows(Cutter *c, Rows *rows, const MemoryUse *write, const Linear *subscript) {
  int dim = stepping_dim(write->op, subscript);
  return dim >= 0 ? take_dim(c, rows, write->op, dim) : dim == -1 && take_one_row(c, rows, write, subscript);
}

// One that shares no value with what is written is cut as if its domain were an array.
static bool take_total(Cutter *c, Rows *rows, const Op *total, int dim) {
  if (dim_along(rows, total) >= 0) return true;
  if (dim < 0) dim += domain_rank(total);
  return dim >= 0 && dim < domain_rank(total) && take_dim(c, rows, total, dim);
}

static bool find_rows(Cutter *c, int level) {
  Rows *rows = &c->rows[level];
  rows->dims.arena = c->arena;
  MemoryUses uses = {0};
  memory_uses_collect(c->context, c->arena, c->copy, &uses);
  VEC_EACH (use, uses) {
    const Linear *subscript = use->writes ? cut_subscript(use, c->cut->dims[level]) : NULL;
    if (use->writes && (!subscript || !take_rows(c, rows, use, subscript))) return false;
  }
  for (int i = 0; i < c->copy->result_count; i++) {
    const Op *total = op_operand(op_body(c->copy)->last, i)->op;
    if (!take_total(c, rows, total, c->cut->dims[level])) return false;
    if (level && dim_along(rows, total) == dim_along(rows - 1, total)) return false;
  }
  return rows->lower;
}

// The points of one op keep their order if its outermost dimensions are cut. Any others must not meet across pieces.
static bool keeps_order(const Cutter *c, int level) {
  const Rows *rows = &c->rows[level];
  VEC(MemoryUses) by_op = {0};
  FOR_EACH_OP (op, op_body(c->copy)) {
    MemoryUses uses = {0};
    memory_uses_collect(c->context, c->arena, op, &uses);
    if (uses.count) VEC_PUSH(c->arena, &by_op, uses);
  }
  VEC_EACH (later, by_op)
    for (const MemoryUses *earlier = by_op.items; earlier <= later; earlier++) {
      bool is_in_order = earlier == later;
      for (int outer = 0; outer <= level; outer++) is_in_order &= dim_along(&c->rows[outer], later->items->op) == outer;
      if (!is_in_order &&
          !memory_uses_agree(*earlier, dim_along(rows, earlier->items->op), *later, dim_along(rows, later->items->op)))
        return false;
    }
  return true;
}

// The loops

static void narrow_op(Cutter *c, Op *op, int dim, Value *range, Value *start) {
  Domain domain = op_domain(c->context, op);
  Value **ranges = ARENA_COPY(c->arena, Value *, domain.ranges, domain_rank(op));
  Input *inputs = ARENA_NEW(c->arena, Input, input_count(op));
  for (int i = 0; i < input_count(op); i++) inputs[i] = op_input(op, i);
  ranges[dim] = range;
  op_set_domain(c->context, op, domain_of_ranges(c->context, ranges, domain_rank(op), domain.parallel_rank), inputs);
  if (!op_has_body(op) || !body_coordinate(op, dim)->first_use) return;
  Value *first = body_capture_outer(c->context, op, start), *within = body_coordinate(op, dim);
  Builder b = builder_at_start(c->context, op_body(op), op->loc);
  Op *sum = build_simple(&b, OP_ADDI, (Value *[]){first, first}, 2, first->type);
  value_replace_uses(within, sum->results);
  use_set(&sum->operands[1], within);
}

static void narrow_program(Cutter *c, const Rows *rows, Op *loop, int64_t step) {
  Value *count = build_index(&c->b, 1);
  if (step > 1)
    count = build_binary_int(&c->b, OP_MINSI, build_binary(&c->b, OP_SUBI, rows->upper, for_index(loop)), step);
  Builder b = builder_at_start(c->context, op_body(c->copy), c->copy->loc);
  Value *range = build_range(&b, build_index(&c->b, 0), count);
  FOR_EACH_OP (op, op_body(c->copy))
    if (dim_along(rows, op) >= 0) narrow_op(c, op, dim_along(rows, op), range, for_index(loop));
}

// So that 2^40 rows without a point still cost one test.
static Value *build_has_work(Cutter *c, const Rows *rows) {
  Value *any = build_bool(&c->b, false);
  FOR_EACH_OP (op, op_body(c->copy)) {
    if (!op_has_body(op) || !((op_effects(op) & ~READS) || op_is_total(op))) continue;
    uint32_t others = dim_along(rows, op) < 0 ? UINT32_MAX : ~(UINT32_C(1) << dim_along(rows, op));
    for (int dim = 0; dim < domain_rank(op); dim++)
      for (int is_upper = 0; is_upper < 2; is_upper++)
        if (is_tied(c->unit, build_range_bound(&c->b, domain_range(op, dim), is_upper)))
          others &= ~(UINT32_C(1) << dim);
    any = build_binary(&c->b, OP_ORI, any, build_has_points(&c->b, op, others));
  }
  return any;
}

static void mark_stage(Context *context, Op *loop) {
  stage_set_decision(context, loop, &(StageDecision){.shared = {.name = ""}});
}

static void copy_tied_ops(Cutter *c, Builder *b, Op *user) {
  Map copies = {.arena = c->arena};
  VEC_EACH (op, c->unit->tied) build_clone(b, *op, &copies);
  for (const Op *part = user; part; part = walk_next(user, part))
    for (int i = 0; i < part->operand_count; i++) use_set(&part->operands[i], value_copy(&copies, op_operand(part, i)));
}

static int64_t level_step(const Cut *cut, int level) { return level + 1 < cut->levels ? 1 : cut->rows; }

// False if one starts from what is read for each piece.
static bool begin_totals(Cutter *c, Value *outer_end) {
  Builder *b = &c->b;
  Value *counts[MAX_PIPELINE_LEVELS];
  for (int level = 0; level < c->cut->levels; level++) {
    const Rows *rows = &c->rows[level];
    Value *end = build_binary(b, OP_MAXSI, level ? rows->upper : outer_end, rows->lower);
    counts[level] =
        build_binary_int(b, OP_CEILDIVSI, build_binary(b, OP_SUBI, end, rows->lower), level_step(c->cut, level));
  }
  c->totals = totals_begin(b, c->arena, c->copy, counts, c->cut->levels);
  VEC_EACH (total, c->totals)
    if (is_tied(c->unit, total->init)) return false;
  return true;
}

static void store_shares(Cutter *c, Op *const *loops) {
  Value *piece[MAX_PIPELINE_LEVELS];
  for (int level = 0; level < c->cut->levels; level++) {
    Value *offset = build_binary(&c->b, OP_SUBI, for_index(loops[level]), for_lower(loops[level]));
    piece[level] = build_binary_int(&c->b, OP_FLOORDIVSI, offset, level_step(c->cut, level));
  }
  for (int i = 0; i < c->totals.count; i++)
    build_store(&c->b, op_result(c->copy, i), c->totals.items[i].shares, piece)->is_in_bounds = true;
}

static Op *build_loops(Cutter *c) {
  Builder *b = &c->b;
  const Cut *cut = c->cut;
  Op *loops[MAX_PIPELINE_LEVELS] = {0};
  Value *outer_end = c->rows[0].upper;
  if (!c->rows[0].is_one_row) {
    Value *has_work = build_has_work(c, &c->rows[0]);
    outer_end = build_select(b, has_work, outer_end, build_index(b, -FARTHEST_COORDINATE));
  }
  if (c->copy->result_count && !begin_totals(c, outer_end)) return NULL;
  for (int level = 0; level < cut->levels; level++) {
    const Rows *rows = &c->rows[level];
    int64_t step = level_step(cut, level);
    loops[level] = build_for_begin(b, rows->lower, level ? rows->upper : outer_end, build_index(b, step), NULL, 0);
    mark_stage(c->context, loops[level]);
    for_index(loops[level])->name = level + 1 < cut->levels ? "plane" : "row";
    if (!rows->is_one_row) narrow_program(c, rows, loops[level], step);
  }
  copy_tied_ops(c, b, c->copy);
  op_move(c->copy, b->block, NULL);
  if (c->totals.count) store_shares(c, loops);
  for (int level = cut->levels; level--;) build_for_end(b, loops[level], NULL);
  return loops[0];
}

static Op *adopt_loop(Cutter *c) {
  if (c->cut->levels > 1 || c->cut->dims[0] || !value_equals(for_step(c->copy), c->cut->rows) ||
      is_tied(c->unit, for_lower(c->copy)) || is_tied(c->unit, for_upper(c->copy)))
    return NULL;
  Builder b = builder_at_start(c->context, op_body(c->copy), c->copy->loc);
  copy_tied_ops(c, &b, c->copy);
  mark_stage(c->context, c->copy);
  return c->copy;
}

Op *build_pieces(Context *context, Arena *arena, const Unit *unit, const Cut *cut, Totals *totals) {
  Cutter c = {context, arena, unit, cut, .copy = op_duplicate(context, unit->writer)};
  c.b = builder_before(context, c.copy);
  bool is_program = c.copy->kind == OP_PROGRAM;
  if (c.copy->kind == OP_FOR) return adopt_loop(&c);
  if (is_program && !take_memory_form(context, arena, c.copy)) return NULL;
  for (int level = 0; level < cut->levels; level++)
    if (!find_rows(&c, level) || (!c.rows[level].is_one_row && !keeps_order(&c, level))) return NULL;
  Op *loop = build_loops(&c);
  *totals = c.totals;
  return loop;
}
