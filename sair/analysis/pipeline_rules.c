// Checks that a pipeline is well formed, and keeps the order of all uses of memory that may meet. Each rule compares
// the distances of the dependences with the numbers in the decisions:
//   for y { T[y] = … };   for y { … = T[y + 1] }      breaks `stage-order` unless the first stage has `ahead = 1`
#include "sair/analysis/pipeline.h"
#include "sair/analysis/rules.h"

#include <inttypes.h>

#define PIPELINE_ERROR(pipeline, op, ...) diag_error((pipeline)->context->diags, (op)->loc, __VA_ARGS__)
#define PIPELINE_NOTE(pipeline, op, ...) diag_note((pipeline)->context->diags, (op)->loc, __VA_ARGS__)

// The rule `stage-order`: the form of a pipeline

static const AttrKey STAGE_KEYS[] = {
    {"name", ATTR_STRING, "a string", true},
    {"ahead", ATTR_SCALAR, "an i64", false},
    {"tile", ATTR_SCALAR, "an i64", false},
    {"overlap", ATTR_INTS, "an array<i64: before, after>", false},
    {"steps", ATTR_SCALAR, "an i64", false},
    {"skew", ATTR_SCALAR, "an i64", false},
    {"parallel", ATTR_UNIT, "given without a value", false},
    {0},
};

static bool check_number(const Pipeline *pipeline, const Op *op, const char *key, int64_t number, int64_t least) {
  return (number >= least && number <= MAX_PIPELINE_ROWS) ||
         PIPELINE_ERROR(pipeline, op, "'%s' must be between %" PRId64 " and %d, but is %" PRId64, key, least,
                        MAX_PIPELINE_ROWS, number);
}

static bool check_decision(const Pipeline *pipeline, const Op *loop, int level) {
  const Attr *dict = op_attr(loop, MARK_PIPELINE);
  if (!check_keys(pipeline->context, loop->loc, dict, STAGE_KEYS, "'" MARK_PIPELINE "'")) return false;
  if (dict_get(dict, "overlap") && dict_get(dict, "overlap")->count != 2)
    return PIPELINE_ERROR(pipeline, loop, "'overlap' needs two numbers: the rows before each strip, and those after");
  StageDecision own = stage_decision(loop);
  const SharedLoop *shared = &own.shared;
  const struct {
    const char *key;
    int64_t number, least;
  } numbers[] = {{"ahead", own.ahead, -MAX_PIPELINE_ROWS},
                 {"tile", shared->tile, 0},
                 {"overlap", own.before, 0},
                 {"overlap", own.after, 0},
                 {"steps", shared->steps, 0},
                 {"skew", shared->skew, 0}};
  for (int i = 0; i < COUNT_OF(numbers); i++)
    if (!check_number(pipeline, loop, numbers[i].key, numbers[i].number, numbers[i].least)) return false;
  const char *mistake = level && (shared->tile || shared->steps)     ? "only the outermost loop takes 'tile' or 'steps'"
                        : shared->tile && shared->steps              ? "a loop takes 'tile' or 'steps', but not both"
                        : (own.before || own.after) && !shared->tile ? "'overlap' needs a 'tile'"
                        : shared->skew && !shared->steps             ? "'skew' needs 'steps'"
                        : shared->parallel && !shared->tile && !shared->steps ? "'parallel' needs 'tile' or 'steps'"
                                                                              : NULL;
  return !mistake || PIPELINE_ERROR(pipeline, loop, "in a pipeline, %s", mistake);
}

static bool check_loop(const Pipeline *pipeline, const PipelineStage *stage, int level) {
  const Op *loop = stage->loops[level];
  Scalar step;
  if (!check_decision(pipeline, loop, level)) return false;
  if (loop->result_count || for_index(loop)->type->kind != TYPE_INDEX || op_attr(loop, MARK_VECTORIZE) ||
      op_attr(loop, MARK_UNROLL) || !value_constant(for_step(loop), &step) || step < 1 || step > MAX_PIPELINE_ROWS)
    return PIPELINE_ERROR(pipeline, loop,
                          "a stage must count in 'index' by a constant step of 1 to %d, with no results or other marks",
                          MAX_PIPELINE_ROWS);
  if (!level) return true;
  if (op_defines_inside(stage->loops[0], for_lower(loop)) || op_defines_inside(stage->loops[0], for_upper(loop)))
    return PIPELINE_ERROR(pipeline, loop, "the bounds of this loop must be computed before its stage");
  FOR_EACH_OP (op, loop->block)
    if (op != loop && (op_effects(op) || op->region_count))
      return PIPELINE_ERROR(pipeline, op, "only arithmetic can lie between the loops of a stage");
  return true;
}

// What two loops of stages disagree about, or null.
static const char *differing_part(const Op *a, const Op *b) {
  SharedLoop first = stage_decision(a).shared, second = stage_decision(b).shared;
  Scalar step = 0;
  value_constant(for_step(a), &step);
  if (!value_equals(for_step(b), step)) return "step";
  if (first.name != second.name) return "'name'";
  if (first.tile != second.tile) return "'tile'";
  if (first.steps != second.steps) return "'steps'";
  if (first.skew != second.skew) return "'skew'";
  return first.parallel != second.parallel ? "'parallel'" : NULL;
}

static bool add_stage(Pipeline *pipeline, Op *loop) {
  PipelineStage stage = {0};
  int levels = stage_find_loops(loop, &stage);
  if (levels > MAX_PIPELINE_LEVELS || pipeline->stages.count == MAX_PIPELINE_STAGES)
    return PIPELINE_ERROR(pipeline, loop, "a pipeline can have at most %d stages, of %d loops each",
                          MAX_PIPELINE_STAGES, MAX_PIPELINE_LEVELS);
  for (int level = 0; level < levels; level++)
    if (!check_loop(pipeline, &stage, level)) return false;
  WALK_OPS (op, stage.loops[levels - 1])
    if (loop_is_stage(op)) return PIPELINE_ERROR(pipeline, op, "a pipeline cannot lie inside a stage of another");
  if (!pipeline->stages.count) pipeline->levels = levels;
  const char *difference = levels != pipeline->levels ? "number of loops" : NULL;
  for (int level = 0; !difference && pipeline->stages.count && level < levels; level++)
    difference = differing_part(stage.loops[level], pipeline->stages.items[0].loops[level]);
  if (difference) {
    PIPELINE_ERROR(pipeline, loop, "the stages of \"%s\" must agree on their loops, but for 'ahead' and 'overlap'",
                   stage_decision(loop).shared.name);
    return PIPELINE_NOTE(pipeline, pipeline_first(pipeline), "this is the first, which differs in its %s", difference);
  }
  pipeline_add_stage(pipeline, stage);
  return true;
}

static const Attr *name_of(const Op *loop) {
  const Attr *dict = op_attr(loop, MARK_PIPELINE);
  return dict->kind == ATTR_DICT ? dict_get(dict, "name") : NULL;
}

// What lies between the stages will run before them all, but a `dealloc` after.
static bool check_between(const Pipeline *pipeline, const Op *first, const Op *end) {
  for (const Op *op = first; op != end; op = op->next)
    VEC_EACH (stage, pipeline->stages) {
      if (op->kind == OP_DEALLOC || op_may_move_before(pipeline, op, &stage->uses)) continue;
      return PIPELINE_ERROR(pipeline, op, "this lies between two stages of \"%s\", and cannot run before them",
                            pipeline_loop(pipeline).name);
    }
  return true;
}

static bool find_stages(Pipeline *pipeline, Op *first) {
  if (!add_stage(pipeline, first)) return false;
  for (Op *op = first->next; op; op = op->next) {
    if (!loop_is_stage(op)) continue;
    if (name_of(op) != name_of(first)) break;
    if (!check_between(pipeline, pipeline_last(pipeline)->next, op) || !add_stage(pipeline, op)) return false;
  }
  return true;
}

static bool find_windows(Pipeline *pipeline) {
  Map seen = {.arena = pipeline->arena};
  VEC_EACH (stage, pipeline->stages)
    VEC_EACH (use, stage->uses) {
      const Attr *window = use->memref && use->memref->op ? op_attr(use->memref->op, MARK_WINDOW) : NULL;
      if (!window || map_get(&seen, use->memref)) continue;
      const Op *alloc = use->memref->op;
      if (!window_sizes(use->memref) || window->count == MAX_RANK)
        return PIPELINE_ERROR(pipeline, alloc,
                              "'" MARK_WINDOW "' goes on a 'memref.alloc' of fewer than %d dimensions, as an "
                              "array<i64> with an entry for each",
                              MAX_RANK);
      for (int dim = 0; dim < window->count; dim++)
        if (!check_number(pipeline, alloc, MARK_WINDOW, window->ints[dim], 0)) return false;
      map_put(&seen, use->memref, window);
      VEC_PUSH(pipeline->arena, &pipeline->windows, use->memref);
    }
  return true;
}

// The rule `stage-order`: each stage runs far enough ahead

static bool note_uses(const Pipeline *pipeline, const StageDependence *d) {
  PIPELINE_NOTE(pipeline, d->from->access, "this %s an element", d->from->writes ? "writes" : "reads");
  return PIPELINE_NOTE(pipeline, d->to->access, "and this may %s it later", d->to->writes ? "write" : "read");
}

// A distance this large stands for one without a bound, so messages give no number for it.
static bool is_far(int64_t rows) { return rows < -4 * MAX_PIPELINE_ROWS || rows > 4 * MAX_PIPELINE_ROWS; }

static bool check_order(const Pipeline *pipeline, StageDependence *d, int level) {
  const Op *loop = d->earlier->loops[level];
  StageDecision earlier = stage_decision(loop), later = stage_decision(d->later->loops[level]);
  if (d->earlier == d->later || dependence_is_at_least(pipeline, d, level, later.ahead - earlier.ahead)) return true;
  int64_t least = d->rows[level].least;
  if (is_far(least))
    PIPELINE_ERROR(pipeline, loop, "a later stage of \"%s\" may need all of this one to have run", earlier.shared.name);
  else
    PIPELINE_ERROR(pipeline, loop, "this stage of \"%s\" needs 'ahead = %" PRId64 "', but has %" PRId64,
                   earlier.shared.name, later.ahead - least, earlier.ahead);
  return note_uses(pipeline, d);
}

// The rule `window-fits`

static bool check_window_uses(const Pipeline *pipeline, const Value *window) {
  const Op *foreign = pipeline_foreign_use(pipeline, window);
  if (!foreign) return true;
  PIPELINE_ERROR(pipeline, window->op,
                 "a window must be a row-major array beside the stages of \"%s\", which alone load and store it",
                 pipeline_loop(pipeline).name);
  return foreign != window->op && PIPELINE_NOTE(pipeline, foreign, "this uses it otherwise");
}

static bool check_window_sizes(const Pipeline *pipeline, const StageDependences *dependences, const Value *window) {
  for (int dim = 0; dim < window->type->rank; dim++) {
    int64_t size = window_sizes(window)[dim],
            least = size ? pipeline_least_window(pipeline, dependences, window, dim) : 0;
    if (size && !least)
      return PIPELINE_ERROR(pipeline, window->op, "dimension %d of this window does not slide with the loop \"%s\"",
                            dim, pipeline_loop(pipeline).name);
    if (size < least)
      return PIPELINE_ERROR(pipeline, window->op,
                            "dimension %d of this window keeps %" PRId64 " entries, but %" PRId64
                            " may be alive at once",
                            dim, size, least);
  }
  return true;
}

// The rule `independent-strips`

static bool is_private(const MemoryUse *use) { return use->memref && window_sizes(use->memref); }

static bool overlaps(const PipelineStage *stage) {
  StageDecision decision = stage_decision(stage->loops[0]);
  return decision.before || decision.after;
}

static bool stays_in_strip(const StageDependence *d) { return !is_private(d->from) || d->earlier == d->later; }

// Each strip has windows of its own, and computes all that it reads from them. In other memory, strips never meet.
static bool rows_suit_strips(const StageDependence *d) {
  StageDecision writer = stage_decision(d->earlier->loops[0]), reader = stage_decision(d->later->loops[0]);
  Range rows = d->rows[0];
  if (stays_in_strip(d))
    return !rows.least && !rows.greatest && (is_private(d->from) || (!overlaps(d->earlier) && !overlaps(d->later)));
  return !d->from->writes || d->to->writes ||
         (rows.greatest <= writer.before - reader.before && rows.least >= reader.after - writer.after);
}

bool strips_preserve(const Pipeline *pipeline, StageDependence *d) {
  return rows_suit_strips(d) || !dependence_refine(pipeline, d) || rows_suit_strips(d);
}

static bool check_strips(const Pipeline *pipeline, StageDependence *d) {
  if (strips_preserve(pipeline, d)) return true;
  const Op *loop = d->earlier->loops[0];
  StageDecision reader = stage_decision(d->later->loops[0]);
  const char *name = reader.shared.name;
  if (stays_in_strip(d))
    PIPELINE_ERROR(pipeline, loop, "one strip of \"%s\" may write memory that another one uses", name);
  else if (is_far(d->rows[0].least) || is_far(d->rows[0].greatest))
    PIPELINE_ERROR(pipeline, loop, "a strip of \"%s\" may need any row of this stage", name);
  else
    PIPELINE_ERROR(pipeline, loop, "this stage of \"%s\" needs 'overlap = array<i64: %" PRId64 ", %" PRId64 ">'", name,
                   max_int(reader.before + d->rows[0].greatest, 0), max_int(reader.after - d->rows[0].least, 0));
  return note_uses(pipeline, d);
}

// The rule `skew-order`

static bool check_skew(const Pipeline *pipeline) {
  SharedLoop shared = pipeline_loop(pipeline);
  const Op *obstacle = pipeline_skew_obstacle(pipeline);
  if (obstacle) {
    PIPELINE_ERROR(pipeline, pipeline_first(pipeline),
                   "'steps' needs \"%s\" to be all that a plain 'scf.for' does, in steps of 1 and with no results",
                   shared.name);
    return PIPELINE_NOTE(pipeline, obstacle, "this is in the way");
  }
  StageDependences carried =
      rule_applies(pipeline->context, RULE_SKEW_ORDER) ? pipeline_carried_dependences(pipeline) : (StageDependences){0};
  VEC_EACH (d, carried) {
    int64_t lead = stage_decision(d->later->loops[0]).ahead - stage_decision(d->earlier->loops[0]).ahead;
    if (dependence_is_at_least(pipeline, d, 0, lead - shared.skew)) continue;
    if (is_far(d->rows[0].least))
      PIPELINE_ERROR(pipeline, d->later->loops[0], "a step of \"%s\" may need all of the step before it", shared.name);
    else
      PIPELINE_ERROR(pipeline, d->later->loops[0], "\"%s\" needs 'skew = %" PRId64 "', but has %" PRId64, shared.name,
                     lead - d->rows[0].least, shared.skew);
    return note_uses(pipeline, d);
  }
  return true;
}

bool pipeline_build(Pipeline *pipeline, Context *context, Arena *arena, Op *first) {
  *pipeline = (Pipeline){.context = context, .arena = arena};
  if (!find_stages(pipeline, first) || !find_windows(pipeline)) return false;
  SharedLoop shared = pipeline_loop(pipeline);
  StageDependences dependences = pipeline_dependences(pipeline);
  VEC_EACH (d, dependences) {
    for (int level = 0; rule_applies(pipeline->context, RULE_STAGE_ORDER) && level < pipeline->levels; level++)
      if (!check_order(pipeline, d, level)) return false;
    if (rule_applies(pipeline->context, RULE_INDEPENDENT_STRIPS) && shared.tile && !check_strips(pipeline, d))
      return false;
  }
  VEC_EACH (window, pipeline->windows)
    if (!check_window_uses(pipeline, *window) ||
        (rule_applies(pipeline->context, RULE_WINDOW_FITS) && !check_window_sizes(pipeline, &dependences, *window)))
      return false;
  return !shared.steps || check_skew(pipeline);
}

bool find_pipelines(Context *context, Arena *arena, Op *root, Pipelines *found) {
  for (Op *op = walk_next(root, root); op;) {
    Pipeline pipeline;
    if (!loop_is_stage(op)) {
      op = walk_next(root, op);
    } else if (pipeline_build(&pipeline, context, arena, op)) {
      VEC_PUSH(arena, found, pipeline);
      op = walk_skip(root, pipeline_last(&pipeline));
    } else {
      return false;
    }
  }
  return true;
}
