// Finds the dependences between the stages of a pipeline, as distances in rows, and from them how small a window can
// be.
//   for y { T[y] = … } ahead by 1;   for y { … = T[y - 1] + T[y + 1] }
//   at position p the stages reach rows p - 1 to p + 1 of T, so a window of 3 rows will do
#include "sair/analysis/pipeline.h"

#include "sair/analysis/aliasing.h"
#include "sair/analysis/indices.h"

int64_t pipeline_step(const Pipeline *pipeline, int level) {
  Scalar step = 0;
  value_constant(for_step(pipeline->stages.items[0].loops[level]), &step);
  return step;
}

static Op *inner_stage_loop(const Op *loop) {
  FOR_EACH_OP (op, op_body(loop))
    if (loop_is_stage(op)) return op;
  return NULL;
}

int stage_find_loops(Op *loop, PipelineStage *stage) {
  int levels = 0;
  for (; loop; loop = inner_stage_loop(loop), levels++)
    if (levels < MAX_PIPELINE_LEVELS) stage->loops[levels] = loop;
  return levels;
}

static bool is_near(Range range) { return range.least >= -MAX_PIPELINE_ROWS && range.greatest <= MAX_PIPELINE_ROWS; }

// By how much the subscript along `dim` may exceed the index of `loop`. ANY_INTEGER unless it stays near.
static Range offsets_from_row(const MemoryUse *use, int dim, const Op *loop) {
  Linear offset, row = linear_variable(for_index(loop));
  if (!use->subscripts || !linear_difference(&use->subscripts[dim], &row, 0, &offset)) return ANY_INTEGER;
  Range offsets = range_of(&program_space, &offset);
  return is_near(offsets) ? offsets : ANY_INTEGER;
}

static RowSubscript find_row_subscript(const MemoryUse *use, const Op *loop) {
  for (int dim = 0; use->memref && use->subscripts && dim < use->memref->type->rank; dim++) {
    if (linear_coefficient(&use->subscripts[dim], for_index(loop)) != 1) continue;
    Range offsets = offsets_from_row(use, dim, loop);
    if (is_near(offsets) && !range_is_empty(offsets)) return (RowSubscript){dim, offsets};
  }
  return (RowSubscript){.dim = -1};
}

void pipeline_add_stage(Pipeline *pipeline, PipelineStage stage) {
  MemoryUses all = {0};
  memory_uses_collect(pipeline->context, pipeline->arena, stage.loops[0], &all);
  VEC_EACH (use, all) {
    const Value *root = use->memref ? memref_root(use->memref) : NULL;
    if (!root || !value_is_allocation(root) || !op_defines_inside(stage.loops[0], root))
      VEC_PUSH(pipeline->arena, &stage.uses, *use);
  }
  for (int level = 0; level < pipeline->levels; level++) {
    stage.row_subscripts[level] = ARENA_NEW(pipeline->arena, RowSubscript, stage.uses.count);
    for (int i = 0; i < stage.uses.count; i++)
      stage.row_subscripts[level][i] = find_row_subscript(&stage.uses.items[i], stage.loops[level]);
  }
  VEC_PUSH(pipeline->arena, &pipeline->stages, stage);
}

// Tightens a distance in rows. If two loops of one step start a constant apart, their indices always differ by that
// constant plus a multiple of the step.
static Range in_whole_steps(const Op *earlier, const Op *later, int64_t step, Range rows) {
  int64_t gap;
  if (!value_distance(for_lower(earlier), for_lower(later), &gap) || !is_near((Range){gap, gap})) return rows;
  if (is_near((Range){rows.least, rows.least})) rows.least = gap + round_up(rows.least - gap, step);
  if (is_near((Range){rows.greatest, rows.greatest})) rows.greatest = gap + floor_div(rows.greatest - gap, step) * step;
  return rows;
}

// The loop in whose iterations the two uses may differ, like those in the loops inside it.
static const Op *outermost_loop(const StageDependence *d) { return d->time_loop ? d->time_loop : d->earlier->loops[0]; }

// Bounds the distance in rows without the prover, if both uses follow their rows along one dimension.
//   T[y] and T[y′ + k] with k in -1..1      meet only where y′ - y is in -1..1
static Range bound_rows(const StageDependence *d, int level) {
  RowSubscript from = d->earlier->row_subscripts[level][d->from - d->earlier->uses.items];
  RowSubscript to = d->later->row_subscripts[level][d->to - d->later->uses.items];
  Value *memref = d->from->memref;
  if (from.dim < 0 || from.dim != to.dim || memref != d->to->memref || !memref_is_one_to_one(memref) ||
      op_defines_inside(outermost_loop(d), memref))
    return ANY_INTEGER;
  return (Range){from.offsets.least - to.offsets.greatest, from.offsets.greatest - to.offsets.least};
}

static Range prove_rows(const Pipeline *pipeline, const StageDependence *d, int level) {
  const Op *earlier = d->earlier->loops[level], *later = d->later->loops[level];
  Value *index = for_index(outermost_loop(d));
  Distance asked = {linear_variable(for_index(earlier)), linear_variable(for_index(later)), .is_rough = true};
  Distance later_step = {linear_variable(index), linear_variable(index), .range = {1, INT64_MAX}};
  Range rows = memory_uses_distance(d->from, d->to, index, &asked, &later_step, d->time_loop != NULL);
  rows = (Range){max_int(rows.least, d->rows[level].least), min_int(rows.greatest, d->rows[level].greatest)};
  if (range_is_empty(rows) || (d->time_loop && op_defines_inside(d->time_loop, for_lower(earlier)))) return rows;
  return in_whole_steps(earlier, later, pipeline_step(pipeline, level), rows);
}

static int levels_of(const Pipeline *pipeline, const StageDependence *d) { return d->time_loop ? 1 : pipeline->levels; }

bool dependence_refine(const Pipeline *pipeline, StageDependence *d) {
  bool meet = true;
  for (int level = 0; meet && level < levels_of(pipeline, d); level++) {
    if (!d->is_refined) d->rows[level] = prove_rows(pipeline, d, level);
    meet = !range_is_empty(d->rows[level]);
  }
  d->is_refined = true;
  return meet;
}

bool dependence_is_at_least(const Pipeline *pipeline, StageDependence *d, int level, int64_t rows) {
  return d->rows[level].least >= rows || !dependence_refine(pipeline, d) || d->rows[level].least >= rows;
}

static void add_dependence(const Pipeline *pipeline, StageDependence d, StageDependences *found) {
  for (int level = 0; level < levels_of(pipeline, &d); level++) d.rows[level] = bound_rows(&d, level);
  VEC_PUSH(pipeline->arena, found, d);
}

void find_stage_dependences(const Pipeline *pipeline, const PipelineStage *earlier, const PipelineStage *later,
                            StageDependences *found) {
  VEC_EACH (from, earlier->uses)
    VEC_EACH (to, later->uses)
      if (memory_uses_conflict(from, to) && (earlier != later || from->writes))
        add_dependence(pipeline, (StageDependence){earlier, later, from, to, .time_loop = NULL}, found);
}

StageDependences pipeline_dependences(const Pipeline *pipeline) {
  StageDependences found = {0};
  VEC_EACH (later, pipeline->stages)
    for (const PipelineStage *earlier = pipeline->stages.items; earlier <= later; earlier++)
      find_stage_dependences(pipeline, earlier, later, &found);
  return found;
}

static bool lives_for_one_step(const Op *time_loop, const MemoryUse *use) {
  return use->memref && value_is(use->memref, OP_ALLOC) && op_defines_inside(time_loop, use->memref);
}

StageDependences pipeline_carried_dependences(const Pipeline *pipeline) {
  const Op *time_loop = op_parent(pipeline_first(pipeline));
  StageDependences found = {0};
  VEC_EACH (earlier, pipeline->stages)
    VEC_EACH (later, pipeline->stages)
      VEC_EACH (from, earlier->uses)
        VEC_EACH (to, later->uses)
          if (memory_uses_conflict(from, to) && !lives_for_one_step(time_loop, from))
            add_dependence(pipeline, (StageDependence){earlier, later, from, to, .time_loop = time_loop}, &found);
  return found;
}

Range pipeline_reach(const Pipeline *pipeline, const Value *memref, int dim, int level) {
  Range reach = {INT64_MAX, INT64_MIN};
  VEC_EACH (stage, pipeline->stages)
    VEC_EACH (use, stage->uses) {
      if (use->memref != memref) continue;
      Range own = offsets_from_row(use, dim, stage->loops[level]);
      if (!is_near(own)) return ANY_INTEGER;
      int64_t ahead = stage_decision(stage->loops[level]).ahead;
      reach = (Range){min_int(reach.least, own.least + ahead), max_int(reach.greatest, own.greatest + ahead)};
    }
  return reach;
}

// Whether each element of `memref` is written and read at one position of `level`.
static bool stays_at_one_position(const Pipeline *pipeline, const StageDependences *dependences, const Value *memref,
                                  int level) {
  VEC_EACH (d, *dependences) {
    if (d->from->memref != memref || !dependence_refine(pipeline, d)) continue;
    int64_t lead = stage_decision(d->later->loops[level]).ahead - stage_decision(d->earlier->loops[level]).ahead;
    if (d->rows[level].least != lead || d->rows[level].greatest != lead) return false;
  }
  return true;
}

// One trip of the shared loop covers a step's worth of positions. Returns by how much the positions of the stages may
// differ within a trip.
static int64_t position_spread(const Pipeline *pipeline, int level) {
  const Op *first = pipeline->stages.items[0].loops[level];
  int64_t step = pipeline_step(pipeline, level), gap;
  VEC_EACH (stage, pipeline->stages) {
    const Op *loop = stage->loops[level];
    if (!value_distance(for_lower(first), for_lower(loop), &gap) || !is_near((Range){gap, gap}) ||
        (gap - stage_decision(loop).ahead + stage_decision(first).ahead) % step)
      return step - 1;
  }
  return 0;
}

// All entries that one trip reaches need places of their own. An inner level starts anew in each trip of an outer one,
// so it can slide only if nothing is live from one outer trip to the next.
int64_t pipeline_least_window(const Pipeline *pipeline, const StageDependences *dependences, const Value *memref,
                              int dim) {
  for (int level = 0; level < pipeline->levels; level++) {
    Range reach = pipeline_reach(pipeline, memref, dim, level);
    if (range_is_empty(reach)) return 1;
    if (reach.least > INT64_MIN) return reach.greatest - reach.least + 1 + position_spread(pipeline, level);
    if (!stays_at_one_position(pipeline, dependences, memref, level)) break;
  }
  return 0;
}

static bool is_in_stage(const Pipeline *pipeline, const Op *op) {
  VEC_EACH (stage, pipeline->stages)
    if (op_contains(stage->loops[0], op)) return true;
  return false;
}

// The first use of a memref, or of the Sair value that holds it, that does more than reach its elements or sizes.
static const Op *indirect_use(const Use *use) {
  const Op *user = use->owner;
  const Value *inner = user->kind == OP_FROM_SCALAR ? user->results : NULL;
  switch (user->kind) {
  case OP_DIM: return NULL;
  case OP_LOAD:
  case OP_STORE: return use_index(use) == access_memref_position(user) ? NULL : user;
  case OP_FROM_MEMREF:
  case OP_TO_MEMREF: return use_input_index(use) == 0 ? NULL : user;
  case OP_MAP:
  case OP_MAP_REDUCE: inner = block_argument(op_body(user), use_index(use)); break;
  default: break;
  }
  if (!inner) return user;
  FOR_EACH_USE (inner_use, inner) {
    const Op *found = indirect_use(inner_use);
    if (found) return found;
  }
  return NULL;
}

const Op *pipeline_foreign_use(const Pipeline *pipeline, const Value *memref) {
  if (memref->op->block != pipeline_first(pipeline)->block || memref->type->strides) return memref->op;
  FOR_EACH_USE (use, memref) {
    const Op *user = use->owner;
    if (user->kind == OP_DIM || (user->kind == OP_DEALLOC && user->block == memref->op->block)) continue;
    if (!is_in_stage(pipeline, user)) return user;
    if (indirect_use(use)) return indirect_use(use);
  }
  return NULL;
}

bool op_may_move_before(const Pipeline *pipeline, const Op *op, const MemoryUses *uses) {
  if (op_holds(op, OP_CALL) || op->kind == OP_CALL || (op_effects(op) & WRITES)) return false;
  MemoryUses own = {0};
  memory_uses_collect(pipeline->context, pipeline->arena, op, &own);
  VEC_EACH (read, own)
    VEC_EACH (use, *uses)
      if (memory_uses_conflict(read, use)) return false;
  return true;
}

static bool has_fixed_sizes(const Op *time_loop, const Op *alloc) {
  for (int i = 0; i < alloc->operand_count; i++)
    if (op_defines_inside(time_loop, op_operand(alloc, i))) return false;
  return true;
}

// Under a skew, the rest of the time loop's body runs again at each position. So it may only compute with what no stage
// changes.
static bool may_run_again(const Pipeline *pipeline, const Op *time_loop, const Op *op) {
  if (op->kind == OP_ALLOC) return window_sizes(op->results) && has_fixed_sizes(time_loop, op);
  if (op->kind == OP_DEALLOC)
    return window_sizes(dealloc_memref(op)) && op_defines_inside(time_loop, dealloc_memref(op));
  VEC_EACH (stage, pipeline->stages)
    if (stage->loops[0] == op) return true;
  VEC_EACH (stage, pipeline->stages)
    if (!op_may_move_before(pipeline, op, &stage->uses)) return false;
  return !(op_effects(op) & ALLOCATES) && op->kind != OP_PROGRAM && !op_holds(op, OP_PROGRAM);
}

const Op *pipeline_skew_obstacle(const Pipeline *pipeline) {
  const Op *time_loop = op_parent(pipeline_first(pipeline));
  if (time_loop->kind != OP_FOR || time_loop->result_count || time_loop->attrs ||
      for_index(time_loop)->type->kind != TYPE_INDEX || !value_equals(for_step(time_loop), 1))
    return time_loop;
  FOR_EACH_OP (op, op_body(time_loop))
    if (!may_run_again(pipeline, time_loop, op)) return op;
  return NULL;
}
