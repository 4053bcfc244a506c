// Derives the decisions of a pipeline from the distances of its dependences. Each is the least that the rules allow.
//   for y { T[y] = … }   for y { Out[y] = T[y - 1] + T[y + 1] }
// The first stage runs 1 row ahead, and T becomes a window of 3 rows. In strips, the first stage also computes 1 row
// before and 1 row after each strip.
#include "lowering/pipeline/stages.h"

// In rows. Stages that lie further apart share nothing in a cache.
enum { MAX_HALO = 64 };

static bool is_near(int64_t rows, int64_t step) { return rows >= -MAX_HALO - step && rows <= MAX_HALO + step; }

// Whether the later use never has to wait for distant rows of the earlier one.
static bool waits_little(const Pipeline *pipeline, StageDependence *d, int level) {
  return dependence_is_at_least(pipeline, d, level, -MAX_HALO - pipeline_step(pipeline, level));
}

bool draft_add_stage(PipelineDraft *draft, Op *loop) {
  Pipeline *pipeline = &draft->pipeline;
  PipelineStage stage = {0};
  pipeline->levels = stage_find_loops(loop, &stage);
  pipeline_add_stage(pipeline, stage);
  const PipelineStage *added = &VEC_LAST(pipeline->stages);
  int known = draft->dependences.count;
  for (const PipelineStage *earlier = pipeline->stages.items; earlier <= added; earlier++)
    find_stage_dependences(pipeline, earlier, added, &draft->dependences);
  for (StageDependence *d = draft->dependences.items + known; d < draft->dependences.items + draft->dependences.count;
       d++)
    for (int level = 0; d->earlier != added && level < pipeline->levels; level++) {
      if (waits_little(pipeline, d, level)) continue;
      draft->dependences.count = known;
      pipeline->stages.count--;
      return false;
    }
  return true;
}

// Makes the earlier stage of a dependence run far enough ahead of the later one.
static void keep_ahead(const Pipeline *pipeline, StageDependence *d, int level) {
  StageDecision earlier = stage_decision(d->earlier->loops[level]), later = stage_decision(d->later->loops[level]);
  int64_t lead = later.ahead - earlier.ahead;
  if (lead <= MAX_HALO && dependence_is_at_least(pipeline, d, level, lead)) return;
  if (!dependence_refine(pipeline, d)) return;
  earlier.ahead = later.ahead - min_int(d->rows[level].least, MAX_HALO);
  stage_set_decision(pipeline->context, d->earlier->loops[level], &earlier);
}

// Goes from the last stage to the first, so that each lead is final by the time that it is read. A stage meets its
// nearest dependents first. They mostly settle its lead, so the other dependences need not be refined.
static void settle_leads(PipelineDraft *draft, int level) {
  for (int i = draft->pipeline.stages.count; i--;) {
    const PipelineStage *stage = &draft->pipeline.stages.items[i];
    VEC_EACH (d, draft->dependences)
      if (d->earlier == stage && d->later != stage) keep_ahead(&draft->pipeline, d, level);
  }
}

// Turns a temporary that only the pipeline uses into a sliding window, if few of its rows are live at once.
static void try_window(PipelineDraft *draft, Value *memref) {
  Pipeline *pipeline = &draft->pipeline;
  if (!value_is(memref, OP_ALLOC) || window_sizes(memref) || memref->type->rank == MAX_RANK ||
      pipeline_foreign_use(pipeline, memref))
    return;
  int64_t sizes[MAX_RANK] = {0};
  bool slides = false;
  // The last dimension stays whole, so that vectors along it never wrap round.
  for (int dim = 0; dim + 1 < memref->type->rank && dim < pipeline->levels + 1; dim++) {
    for (int level = 0; !sizes[dim] && level < pipeline->levels; level++)
      if (pipeline_reach(pipeline, memref, dim, level).least > INT64_MIN)
        sizes[dim] = pipeline_least_window(pipeline, &draft->dependences, memref, dim);
    if (sizes[dim] > MAX_PIPELINE_ROWS) return;
    slides |= sizes[dim];
  }
  if (!slides) return;
  op_set_attr(pipeline->context, memref->op, MARK_WINDOW, attr_i64s(pipeline->context, sizes, (int)memref->type->rank));
  VEC_PUSH(pipeline->arena, &pipeline->windows, memref);
}

// Gives all stages `shared`, and widens each writer's strips by the rows that its readers need from a window. Fails if
// those rows lie too far off.
static bool set_overlaps(PipelineDraft *draft, SharedLoop shared) {
  Context *context = draft->pipeline.context;
  VEC_EACH (stage, draft->pipeline.stages)
    stage_set_decision(context, stage->loops[0],
                       &(StageDecision){shared, .ahead = stage_decision(stage->loops[0]).ahead});
  for (int i = shared.tile ? draft->dependences.count : 0; i--;) {
    StageDependence *d = &draft->dependences.items[i];
    if (!window_sizes(d->from->memref) || d->earlier == d->later || !d->from->writes || d->to->writes) continue;
    if (!dependence_refine(&draft->pipeline, d)) continue;
    int64_t step = pipeline_step(&draft->pipeline, 0);
    if (!is_near(d->rows[0].least, step) || !is_near(d->rows[0].greatest, step)) return false;
    StageDecision writer = stage_decision(d->earlier->loops[0]), reader = stage_decision(d->later->loops[0]);
    writer.before = max_int(writer.before, reader.before + d->rows[0].greatest);
    writer.after = max_int(writer.after, reader.after - d->rows[0].least);
    stage_set_decision(context, d->earlier->loops[0], &writer);
  }
  return true;
}

static bool may_tile(PipelineDraft *draft) {
  bool is_legal = set_overlaps(draft, (SharedLoop){"", .tile = 1});
  VEC_EACH (d, draft->dependences) is_legal = is_legal && strips_preserve(&draft->pipeline, d);
  return is_legal;
}

// The least skew that keeps each time step behind what it needs of the step before, or -1.
static int64_t least_skew(const Pipeline *pipeline) {
  if (pipeline_skew_obstacle(pipeline)) return -1;
  // If the time loop is one block of a longer loop, its data is in the cache already.
  const Op *steps = op_parent(pipeline_first(pipeline)), *blocks = loop_of_index(for_lower(steps));
  if (blocks && blocks->kind == OP_FOR && !value_equals(for_step(blocks), 1)) return -1;
  int64_t skew = 0;
  StageDependences carried = pipeline_carried_dependences(pipeline);
  VEC_EACH (d, carried) {
    int64_t lead = stage_decision(d->later->loops[0]).ahead - stage_decision(d->earlier->loops[0]).ahead;
    if (!waits_little(pipeline, d, 0)) return -1;
    if (!dependence_is_at_least(pipeline, d, 0, lead - skew)) skew = lead - d->rows[0].least;
  }
  return skew;
}

void draft_settle(PipelineDraft *draft) {
  Pipeline *pipeline = &draft->pipeline;
  for (int level = 0; level < pipeline->levels; level++) settle_leads(draft, level);
  VEC_EACH (stage, pipeline->stages)
    VEC_EACH (use, stage->uses) try_window(draft, use->memref);
  draft->may_tile = may_tile(draft);
  draft->skew = least_skew(pipeline);
}

void draft_set_shared_loop(PipelineDraft *draft, SharedLoop shared) { set_overlaps(draft, shared); }

void draft_discard(PipelineDraft *draft) {
  VEC_EACH (window, draft->pipeline.windows) op_set_attr(draft->pipeline.context, (*window)->op, MARK_WINDOW, NULL);
}
