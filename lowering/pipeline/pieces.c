// Strip-mines a unit into *pieces* of a few rows, which a pipeline can then interleave with those of other units.
//   sair.program { Y[i in 1..m, j] = f(i, j) }
//   →  scf.for %y = 1 to %m step 4 { sair.program { Y[%y + i, j] = f(%y + i, j)   for i in 0..min(%m - %y, 4) } }
// A unit that writes just one row gets a loop of one trip. A unit that is a loop stays as it is, if its step suits.
//
// A reduction to a scalar runs in pieces too. Each piece stores its partial result, and a loop after the pipeline folds
// those in order, so that the result does not depend on the threads.
//   %r = sair.program { max[i, j](R[i, j]) }
//   →  for %y { %P[%y] = sair.program { max[j](R[%y, j]) } };  …;  %r = for %y { max(%P[%y]) }
#include "lowering/pipeline/rewrites.h"
#include "lowering/pipeline/stages.h"
#include "lowering/rewrite/rewrite.h"

// Reductions to scalars

// Returns the scalar from around the program that a result of a reduction starts from, or null.
static Value *outer_init(const Value *result) {
  const Value *init = op_input(result->op, result->index).value;
  return outer_scalar(value_is(init, OP_COPY) ? op_input(init->op, 0).value : init);
}

// Whether `op` reduces along all its dimensions, and only the program's exit uses its results.
static bool op_is_scalar_reduction(const Op *op) {
  if (op->kind != OP_MAP_REDUCE || domain_parallel_rank(op) || !op_is_used(op)) return false;
  for (int i = 0; i < op->result_count; i++)
    FOR_EACH_USE (use, op_result(op, i))
      if (use->owner->kind != OP_EXIT || use->next) return false;
  return true;
}

bool yields_scalar_reductions(Arena *arena, const Op *program, bool strict_fp) {
  for (int i = 0; i < program->result_count; i++) {
    const Value *result = op_operand(op_body(program)->last, i);
    if (!op_is_scalar_reduction(result->op) || !outer_init(result) || (op_effects(result->op) & WRITES)) return false;
    const Reduction *reduction = &reductions_find(arena, result->op, NULL)[result->index];
    if (reduction->kind != REDUCTION_PLAIN || (strict_fp && reduction_is_inexact(reduction))) return false;
  }
  return true;
}

// Makes each reduction of `program` start from its identity, and allocates its partial results at the builder.
static ScalarReductions partials_allocate(Builder *b, Arena *arena, Op *program, Value *const *piece_counts,
                                          int levels) {
  Context *context = b->context;
  int64_t sizes[MAX_PIPELINE_LEVELS];
  for (int level = 0; level < levels; level++) sizes[level] = DYNAMIC;
  ScalarReductions reductions = {0};
  for (int i = 0; i < program->result_count; i++) {
    const Value *result = op_operand(op_body(program)->last, i);
    const Reduction *reduction = &reductions_find(arena, result->op, NULL)[result->index];
    Value *partials = build_alloc(b, OP_ALLOC, type_memref(context, reduction->type, sizes, levels), piece_counts);
    partials->name = "shares";
    VEC_PUSH(arena, &reductions, (ScalarReduction){reduction, outer_init(result), partials});
    Builder inside = builder_before(context, result->op);
    Value *identity = build_from_scalar(&inside, build_constant(b, reduction->type, reduction->identity));
    identity = build_copy(&inside, domain_of_ranges(context, NULL, 0, 0), input_identity(context, identity, 0));
    op_set_input(context, result->op, result->index, input_identity(context, identity, domain_rank(result->op)));
  }
  return reductions;
}

// Floats are added in `f64`, so that this second sum adds no error to speak of.
Value *build_final_fold(Builder *b, const ScalarReduction *scalar) {
  const Reduction *reduction = scalar->reduction;
  const Type *wide = reduction_sums_floats(reduction) ? type_float(b->context, TYPE_F64) : reduction->type;
  int levels = (int)scalar->partials->type->rank;
  Value *zero = build_index(b, 0), *one = build_index(b, 1), *piece[MAX_PIPELINE_LEVELS];
  Value *value = build_cast(b, OP_EXTF, scalar->init, wide);
  for (int level = 0; level < levels; level++) {
    Op *loop = build_for_begin(b, zero, build_size(b, scalar->partials, level), one, &value, 1);
    piece[level] = for_index(loop);
    value = for_carried(loop, 0);
  }
  Value *share = build_load(b, scalar->partials, piece);
  share->op->is_in_bounds = true;
  value = reduction_combine(b, reduction, value, build_cast(b, OP_EXTF, share, wide));
  while (levels--) {
    Op *loop = block_parent(b->block);
    build_for_end(b, loop, &value);
    value = loop->results;
  }
  build_simple(b, OP_DEALLOC, &scalar->partials, 1, NULL);
  return build_cast(b, OP_TRUNCF, value, reduction->type);
}

// Finding the rows

// One level of a cut: the rows that it runs over, and where each op of the program has them.
typedef struct {
  Value *lower, *upper;
  Map dims; // From each op that runs along the rows to that dimension of the op, plus 1.
  bool is_one_row;
} CutLevel;

typedef struct {
  Context *context;
  Arena *arena;
  const PipelineUnit *unit;
  const RowCut *cut;
  Builder b; // Stands before the copy.
  Op *copy;  // Of the unit's writer.
  ScalarReductions reductions;
  CutLevel rows[MAX_PIPELINE_LEVELS];
} UnitCutter;

// The dimension of `op` that runs along the rows, or -1.
static int dim_along(const CutLevel *rows, const Op *op) { return (int)map_get_int(&rows->dims, op) - 1; }

// Records that `dim` of `op` runs along the rows, and follows it to the op's producers and users. Fails unless it is
// parallel in all of them, or is reduced to a scalar.
static bool propagate_dim(CutLevel *rows, const Op *op, int dim, const Value *range) {
  if (dim_along(rows, op) >= 0) return dim_along(rows, op) == dim;
  bool is_reduction = op_is_scalar_reduction(op);
  if ((dim >= domain_parallel_rank(op) && !is_reduction) || domain_range(op, dim) != range) return false;
  map_put_int(&rows->dims, op, dim + 1);
  for (int i = 0; i < input_count(op); i++) {
    Input input = op_input(op, i);
    for (int at = 0; at < input.mapping->count; at++)
      if (input.mapping->exprs[at]->dim == dim && !propagate_dim(rows, input.value->op, at, range)) return false;
  }
  for (int i = 0; !is_reduction && i < op->result_count; i++)
    FOR_EACH_USE (use, op_result(op, i))
      if (!propagate_dim(rows, use->owner, use_input(use).mapping->exprs[dim]->dim, range)) return false;
  return true;
}

// The subscript of a write along `dim` of a RowCut. Null if the array has no such dimension.
static const Linear *cut_subscript(const MemoryUse *write, int dim) {
  int64_t rank = write->memref->type->rank, at = dim < 0 ? rank + dim : dim;
  return write->subscripts && at >= 0 && at < rank ? &write->subscripts[at] : NULL;
}

enum { NO_DIM = -1, TOO_COMPLEX = -2 };

// The dimension of `op` whose coordinate the subscript follows, with a coefficient of 1; or else one of the above.
static int stepping_dim(const Op *op, const Linear *subscript) {
  Linear rest = *subscript;
  int found = NO_DIM;
  for (int dim = 0; op_has(op, IN_PROGRAM) && dim < domain_rank(op); dim++) {
    int64_t coefficient = linear_remove(&rest, coordinate_of(op, dim).terms[0].variable);
    if (coefficient && (coefficient != 1 || found >= 0)) return TOO_COMPLEX;
    if (coefficient) found = dim;
  }
  FOR_EACH_TERM (term, &rest)
    if (op_defines_inside(op, term->value)) return TOO_COMPLEX;
  return found;
}

static bool is_in_slice(const PipelineUnit *unit, const Value *value) {
  VEC_EACH (op, unit->slice)
    if (value->op == *op) return true;
  return false;
}

// Takes the one row that a write has. The write must be known to be in bounds, since a row outside its array might lie
// so far off that the pipeline would never get there.
static bool take_one_row(UnitCutter *c, CutLevel *rows, const MemoryUse *write, const Linear *subscript) {
  FOR_EACH_TERM (term, subscript)
    if (is_in_slice(c->unit, term->value)) return false;
  if (rows->lower) {
    Linear row = linear_of(rows->lower);
    return rows->is_one_row && linear_equals(&row, subscript);
  }
  rows->is_one_row = true;
  rows->lower = build_linear(&c->b, subscript);
  rows->upper = build_binary_int(&c->b, OP_ADDI, rows->lower, 1);
  return write->access->is_in_bounds;
}

// Takes the range of one dimension of `op` as the rows. It must equal the rows of the writes before.
static bool take_dim(UnitCutter *c, CutLevel *rows, const Op *op, int dim) {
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
  return !is_in_slice(c->unit, lower) && !is_in_slice(c->unit, upper) && propagate_dim(rows, op, dim, range);
}

static bool take_rows(UnitCutter *c, CutLevel *rows, const MemoryUse *write, const Linear *subscript) {
  int dim = stepping_dim(write->op, subscript);
  return dim >= 0 ? take_dim(c, rows, write->op, dim) : dim == NO_DIM && take_one_row(c, rows, write, subscript);
}

// A reduction that shares no value with any write is cut as if its domain were a written array.
static bool take_reduction(UnitCutter *c, CutLevel *rows, const Op *scalar, int dim) {
  if (dim_along(rows, scalar) >= 0) return true;
  if (dim < 0) dim += domain_rank(scalar);
  return dim >= 0 && dim < domain_rank(scalar) && take_dim(c, rows, scalar, dim);
}

// Fills in one level. Fails unless all writes and reductions of the unit have the same rows.
static bool find_rows(UnitCutter *c, int level) {
  CutLevel *rows = &c->rows[level];
  rows->dims.arena = c->arena;
  MemoryUses uses = {0};
  memory_uses_collect(c->context, c->arena, c->copy, &uses);
  VEC_EACH (use, uses) {
    const Linear *subscript = use->writes ? cut_subscript(use, c->cut->dims[level]) : NULL;
    if (use->writes && (!subscript || !take_rows(c, rows, use, subscript))) return false;
  }
  for (int i = 0; i < c->copy->result_count; i++) {
    const Op *scalar = op_operand(op_body(c->copy)->last, i)->op;
    if (!take_reduction(c, rows, scalar, c->cut->dims[level])) return false;
    if (level && dim_along(rows, scalar) == dim_along(rows - 1, scalar)) return false;
  }
  return rows->lower;
}

// Whether cutting along `level` keeps every dependence. An op keeps the order of its own points if its outermost
// dimensions are the ones that are cut. All other dependences must stay within one row.
static bool keeps_order(const UnitCutter *c, int level) {
  const CutLevel *rows = &c->rows[level];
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

// Whether every op that asserts runs along the rows. Any other would lose its assertion if there were no rows.
static bool keeps_assertions(const UnitCutter *c, int level) {
  FOR_EACH_OP (op, op_body(c->copy))
    if (dim_along(&c->rows[level], op) < 0 && op_holds(op, OP_ASSERT)) return false;
  return true;
}

// Building the loops

// Makes `dim` of `op` run over `range`, which starts at 0, and adds `start` to that coordinate in the body.
static void narrow_op(UnitCutter *c, Op *op, int dim, Value *range, Value *start) {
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

// Restricts the program to the piece that one trip of `loop` runs.
static void narrow_program(UnitCutter *c, const CutLevel *rows, Op *loop, int64_t step) {
  Value *count = build_index(&c->b, 1);
  if (step > 1)
    count = build_binary_int(&c->b, OP_MINSI, build_binary(&c->b, OP_SUBI, rows->upper, for_index(loop)), step);
  Builder b = builder_at_start(c->context, op_body(c->copy), c->copy->loc);
  Value *range = build_range(&b, build_index(&c->b, 0), count);
  FOR_EACH_OP (op, op_body(c->copy))
    if (dim_along(rows, op) >= 0) narrow_op(c, op, dim_along(rows, op), range, for_index(loop));
}

// Builds the test that some op has a point in a row. It lets the stage skip 2^40 empty rows at once, as the unit did.
static Value *build_has_work(UnitCutter *c, const CutLevel *rows) {
  Value *any = build_bool(&c->b, false);
  FOR_EACH_OP (op, op_body(c->copy)) {
    if (!op_has_body(op) || !((op_effects(op) & ~READS) || op_is_scalar_reduction(op))) continue;
    uint32_t others = dim_along(rows, op) < 0 ? UINT32_MAX : ~(UINT32_C(1) << dim_along(rows, op));
    for (int dim = 0; dim < domain_rank(op); dim++)
      for (int is_upper = 0; is_upper < 2; is_upper++)
        if (is_in_slice(c->unit, build_range_bound(&c->b, domain_range(op, dim), is_upper)))
          others &= ~(UINT32_C(1) << dim);
    any = build_binary(&c->b, OP_ORI, any, build_has_points(&c->b, op, others));
  }
  return any;
}

static void mark_stage(Context *context, Op *loop) {
  stage_set_decision(context, loop, &(StageDecision){.shared = {.name = ""}});
}

// Clones the unit's slice at the builder, and makes `user` read the clones.
static void copy_slice(UnitCutter *c, Builder *b, Op *user) {
  Map copies = {.arena = c->arena};
  VEC_EACH (op, c->unit->slice) build_clone(b, *op, &copies);
  for (const Op *part = user; part; part = walk_next(user, part))
    for (int i = 0; i < part->operand_count; i++) use_set(&part->operands[i], value_copy(&copies, op_operand(part, i)));
}

static int64_t level_step(const RowCut *cut, int level) { return level + 1 < cut->levels ? 1 : cut->rows; }

// Fails if the initial value of a reduction comes from the slice, which runs only inside the pieces.
static bool begin_reductions(UnitCutter *c, Value *outer_end) {
  Builder *b = &c->b;
  Value *counts[MAX_PIPELINE_LEVELS];
  for (int level = 0; level < c->cut->levels; level++) {
    const CutLevel *rows = &c->rows[level];
    Value *end = build_binary(b, OP_MAXSI, level ? rows->upper : outer_end, rows->lower);
    counts[level] =
        build_binary_int(b, OP_CEILDIVSI, build_binary(b, OP_SUBI, end, rows->lower), level_step(c->cut, level));
  }
  c->reductions = partials_allocate(b, c->arena, c->copy, counts, c->cut->levels);
  VEC_EACH (scalar, c->reductions)
    if (is_in_slice(c->unit, scalar->init)) return false;
  return true;
}

static void store_partials(UnitCutter *c, Op *const *loops) {
  Value *piece[MAX_PIPELINE_LEVELS];
  for (int level = 0; level < c->cut->levels; level++) {
    Value *offset = build_binary(&c->b, OP_SUBI, for_index(loops[level]), for_lower(loops[level]));
    piece[level] = build_binary_int(&c->b, OP_FLOORDIVSI, offset, level_step(c->cut, level));
  }
  for (int i = 0; i < c->reductions.count; i++)
    build_store(&c->b, op_result(c->copy, i), c->reductions.items[i].partials, piece)->is_in_bounds = true;
}

static Op *build_loops(UnitCutter *c) {
  Builder *b = &c->b;
  const RowCut *cut = c->cut;
  Op *loops[MAX_PIPELINE_LEVELS] = {0};
  Value *outer_end = c->rows[0].upper;
  if (!c->rows[0].is_one_row) {
    Value *has_work = build_has_work(c, &c->rows[0]);
    outer_end = build_select(b, has_work, outer_end, build_index(b, -FARTHEST_COORDINATE));
  }
  if (c->copy->result_count && !begin_reductions(c, outer_end)) return NULL;
  for (int level = 0; level < cut->levels; level++) {
    const CutLevel *rows = &c->rows[level];
    int64_t step = level_step(cut, level);
    loops[level] = build_for_begin(b, rows->lower, level ? rows->upper : outer_end, build_index(b, step), NULL, 0);
    mark_stage(c->context, loops[level]);
    for_index(loops[level])->name = level + 1 < cut->levels ? "plane" : "row";
    if (!rows->is_one_row) narrow_program(c, rows, loops[level], step);
  }
  copy_slice(c, b, c->copy);
  op_move(c->copy, b->block, NULL);
  if (c->reductions.count) store_partials(c, loops);
  for (int level = cut->levels; level--;) build_for_end(b, loops[level], NULL);
  return loops[0];
}

static Op *use_loop_as_stage(UnitCutter *c) {
  if (c->cut->levels > 1 || c->cut->dims[0] || !value_equals(for_step(c->copy), c->cut->rows) ||
      is_in_slice(c->unit, for_lower(c->copy)) || is_in_slice(c->unit, for_upper(c->copy)))
    return NULL;
  Builder b = builder_at_start(c->context, op_body(c->copy), c->copy->loc);
  copy_slice(c, &b, c->copy);
  mark_stage(c->context, c->copy);
  return c->copy;
}

// Whether an op from `first` up to the copy uses the slice, which will exist only inside the pieces. The check of a
// view's size does so, if the slice makes that view.
static bool preamble_uses_slice(const UnitCutter *c, const Op *first) {
  for (const Op *op = first; op != c->copy; op = op->next)
    for (const Op *part = op; part; part = walk_next(op, part))
      for (int i = 0; i < part->operand_count; i++)
        if (is_in_slice(c->unit, op_operand(part, i))) return true;
  return false;
}

Op *build_pieces(Context *context, Arena *arena, const PipelineUnit *unit, const RowCut *cut,
                 ScalarReductions *reductions) {
  UnitCutter c = {context, arena, unit, cut, .copy = op_duplicate(context, unit->writer)};
  c.b = builder_before(context, c.copy);
  bool is_program = c.copy->kind == OP_PROGRAM;
  if (c.copy->kind == OP_FOR) return use_loop_as_stage(&c);
  const Op *before = c.copy->prev;
  if (is_program && !convert_to_memory_form(context, arena, c.copy)) return NULL;
  if (before && preamble_uses_slice(&c, before->next)) return NULL;
  for (int level = 0; level < cut->levels; level++) {
    if (!find_rows(&c, level)) return NULL;
    if (!c.rows[level].is_one_row && (!keeps_order(&c, level) || !keeps_assertions(&c, level))) return NULL;
  }
  Op *loop = build_loops(&c);
  *reductions = c.reductions;
  return loop;
}
