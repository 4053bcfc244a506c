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

void pipeline_add_stage(Pipeline *pipeline, PipelineStage stage) {
  MemoryUses all = {0};
  memory_uses_collect(pipeline->context, pipeline->arena, stage.loops[0], &all);
  VEC_EACH (use, all) {
    const Value *root = use->memref ? memref_root(use->memref) : NULL;
    if (!root || !value_is_allocation(root) || !op_defines_inside(stage.loops[0], root))
      VEC_PUSH(pipeline->arena, &stage.uses, *use);
  }
  VEC_PUSH(pipeline->arena, &pipeline->stages, stage);
}

static bool is_near(Range range) { return range.least >= -MAX_PIPELINE_ROWS && range.greatest <= MAX_PIPELINE_ROWS; }

// Tightens a distance in rows. If two loops of one step start a constant apart, their indices always differ by that
// constant plus a multiple of the step.
static Range in_whole_steps(const Op *earlier, const Op *later, int64_t step, Range rows) {
  int64_t gap;
  if (!value_distance(for_lower(earlier), for_lower(later), &gap) || !is_near((Range){gap, gap})) return rows;
  if (is_near((Range){rows.least, rows.least})) rows.least = gap + round_up(rows.least - gap, step);
  if (is_near((Range){rows.greatest, rows.greatest})) rows.greatest = gap + floor_div(rows.greatest - gap, step) * step;
  return rows;
}

// The distance in rows between the two uses: within one time step if `time_loop` is null, and otherwise from one of its
// steps to a later one.
static Range rows_between(const Pipeline *pipeline, const StageDependence *d, int level, const Op *time_loop) {
  const Op *earlier = d->earlier->loops[level], *later = d->later->loops[level];
  Value *index = for_index(time_loop ? time_loop : d->earlier->loops[0]);
  Distance asked = {linear_variable(for_index(earlier)), linear_variable(for_index(later)), .is_rough = true};
  Distance later_step = {linear_variable(index), linear_variable(index), .range = {1, INT64_MAX}};
  Range rows = memory_uses_distance(d->from, d->to, index, &asked, &later_step, time_loop != NULL);
  if (range_is_empty(rows) || (time_loop && op_defines_inside(time_loop, for_lower(earlier)))) return rows;
  return in_whole_steps(earlier, later, pipeline_step(pipeline, level), rows);
}

void find_stage_dependences(const Pipeline *pipeline, const PipelineStage *earlier, const PipelineStage *later,
                            StageDependences *found) {
  VEC_EACH (from, earlier->uses)
    VEC_EACH (to, later->uses) {
      if (!memory_uses_conflict(from, to) || (earlier == later && !from->writes)) continue;
      StageDependence dependence = {earlier, later, from, to, .rows = {{0}}};
      bool meet = true;
      for (int level = 0; meet && level < pipeline->levels; level++) {
        dependence.rows[level] = rows_between(pipeline, &dependence, level, NULL);
        meet = !range_is_empty(dependence.rows[level]);
      }
      if (meet) VEC_PUSH(pipeline->arena, found, dependence);
    }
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
        VEC_EACH (to, later->uses) {
          if (!memory_uses_conflict(from, to) || lives_for_one_step(time_loop, from)) continue;
          StageDependence dependence = {earlier, later, from, to, .rows = {{0}}};
          dependence.rows[0] = rows_between(pipeline, &dependence, 0, time_loop);
          if (!range_is_empty(dependence.rows[0])) VEC_PUSH(pipeline->arena, &found, dependence);
        }
  return found;
}

Range pipeline_reach(const Pipeline *pipeline, const Value *memref, int dim, int level) {
  Range reach = {INT64_MAX, INT64_MIN};
  VEC_EACH (stage, pipeline->stages)
    VEC_EACH (use, stage->uses) {
      if (use->memref != memref) continue;
      Linear offset, row = linear_variable(for_index(stage->loops[level]));
      if (!use->subscripts || !linear_difference(&use->subscripts[dim], &row, 0, &offset)) return ANY_INTEGER;
      Range own = range_of(&program_space, &offset);
      if (!is_near(own)) return ANY_INTEGER;
      int64_t ahead = stage_decision(stage->loops[level]).ahead;
      reach = (Range){min_int(reach.least, own.least + ahead), max_int(reach.greatest, own.greatest + ahead)};
    }
  return reach;
}

// Whether each element of `memref` is written and read at one position of `level`.
static bool stays_at_one_position(const StageDependences *dependences, const Value *memref, int level) {
  VEC_EACH (d, *dependences) {
    int64_t lead = stage_decision(d->later->loops[level]).ahead - stage_decision(d->earlier->loops[level]).ahead;
    if (d->from->memref == memref && (d->rows[level].least != lead || d->rows[level].greatest != lead)) return false;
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
    if (!stays_at_one_position(dependences, memref, level)) break;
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
