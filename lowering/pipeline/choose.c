// Chooses the pipelines of each block, greedily. Starting from one unit, it tries a few ways to cut rows, takes as many
// of the next units as can follow, and weighs strips and skews. The fuser compares each such pipeline with its units
// run apart, and the pipeline that saves most is kept. The search then goes on after it.
//
// A pipeline is tried by building it in the place of its units, and then undoing that. Since this is slow, a few tests
// prune the search first: `outgrow_cache`, `choose_rows` and `ends_share_arrays`. None of them ever accepts a pipeline.
#include "lowering/fuser/fuser.h"
#include "lowering/pipeline/pipeline.h"
#include "lowering/pipeline/rewrites.h"
#include "lowering/pipeline/stages.h"

#include <math.h>

enum {
  MAX_PIECE_ROWS = 256,
  MAX_PASS_STEPS = 32,       // Of a time loop, in one skewed pass over the rows.
  GUESSED_ELEMENTS_LOG2 = 22 // Of an array whose size is not given.
};
// A later candidate must take less than this share of the time, so that calls of many sizes share few versions.
static const double WORTHWHILE = 0.97;
// Prefetchers do best on one row at a time, so pieces of twice the rows must take less than this share of the time.
static const double WORTH_MORE_ROWS = 0.75;
// A unit that is this many times slower in pieces, as a matrix product is, stays whole.
static const double TOO_SLOW = 2;

// Along the first dimension; into planes and then rows; and along the last dimension but one.
static const RowCut CUTS[] = {{1, {0}, 1}, {2, {0, 1}, 1}, {1, {-2}, 1}};

typedef struct {
  RowCut cut;
  double cycles;
} CutPrice;

// A unit is tried in the pipelines that start at each of the units before it, so its estimates are cached.
typedef struct {
  double alone, in_cache; // Of the uncut unit, with and without traffic. NaN until they are needed.
  VEC(CutPrice) in_pieces;
} UnitPrices;

typedef struct {
  Context *context;
  Arena *arena;
  ScheduleOptions options;
  ScheduleOptions in_cache; // Prices arithmetic alone.
  Map *reasons, *estimates; // The caller's. They are null in `options`, so that trials report nothing.
  Map *prices;              // From the writer of each unit in the current block to its UnitPrices.
  OpList chosen;            // The first stage of each pipeline so far.
} PipelineChooser;

typedef struct {
  RowCut cut;
  int count; // Of units.
  SharedLoop shared;
  double saving; // In cycles, as `fusion_gain` gives it.
} PipelineChoice;

// Building a pipeline, and undoing it

// A pipeline that stands in the place of its units, until it is undone or kept.
typedef struct {
  PipelineDraft draft;
  OpList built;         // The new ops.
  DetachedOps detached; // The ops of the units.
  ValueList results;    // The values that replace the results of the units, in order.
} PipelineAttempt;

// Cuts a unit into pieces. The new ops are added to `built` even if that fails.
static Op *build_stage(const PipelineChooser *c, const PipelineUnit *unit, const RowCut *cut, OpList *built,
                       ScalarReductions *reductions) {
  const Op *before = unit->writer->prev;
  Op *loop = build_pieces(c->context, c->arena, unit, cut, reductions);
  for (Op *op = before ? before->next : unit->writer->block->first; op != unit->writer; op = op->next)
    VEC_PUSH(c->arena, built, op);
  return loop;
}

static void erase_down_to(OpList *ops, int count) {
  while (ops->count > count) op_erase(VEC_POP(ops));
}

static void fold_partials(const PipelineChooser *c, PipelineAttempt *attempt, ScalarReductions reductions) {
  Op *last = pipeline_last(&attempt->draft.pipeline), *end = last->next;
  Builder b = builder_after(c->context, last);
  VEC_EACH (scalar, reductions) VEC_PUSH(c->arena, &attempt->results, build_final_fold(&b, scalar));
  for (Op *op = last->next; op != end; op = op->next) VEC_PUSH(c->arena, &attempt->built, op);
}

// Turns units into stages, up to the first that cannot become one.
static PipelineAttempt attempt_begin(const PipelineChooser *c, const PipelineUnit *units, int count,
                                     const RowCut *cut) {
  PipelineAttempt attempt = {.draft = {.pipeline = {.context = c->context, .arena = c->arena}}};
  // Dependences point at the stages, which therefore must not move.
  attempt.draft.pipeline.stages.items = ARENA_NEW(c->arena, PipelineStage, count);
  attempt.draft.pipeline.stages.capacity = count;
  ScalarReductions reductions = {0};
  for (const PipelineUnit *unit = units; unit < units + count; unit++) {
    int built = attempt.built.count;
    ScalarReductions own = {0};
    Op *loop = build_stage(c, unit, cut, &attempt.built, &own);
    if (!loop || !draft_add_stage(&attempt.draft, loop)) {
      erase_down_to(&attempt.built, built);
      break;
    }
    unit_detach(c->arena, unit, &attempt.detached);
    VEC_EACH (scalar, own) VEC_PUSH(c->arena, &reductions, *scalar);
  }
  if (!attempt.draft.pipeline.stages.count) return attempt;
  fold_partials(c, &attempt, reductions);
  draft_settle(&attempt.draft);
  return attempt;
}

static void attempt_undo(PipelineAttempt *attempt) {
  draft_discard(&attempt->draft);
  reattach_ops(attempt->detached);
  erase_down_to(&attempt->built, 0);
}

// The size of a piece

static UnitPrices *prices_of(const PipelineChooser *c, const PipelineUnit *unit) {
  if (!map_get(c->prices, unit->writer))
    map_put(c->prices, unit->writer,
            ARENA_COPY(c->arena, UnitPrices, (&(UnitPrices){.alone = NAN, .in_cache = NAN}), 1));
  return map_get(c->prices, unit->writer);
}

static double cycles_whole(const PipelineChooser *c, const PipelineUnit *unit, bool in_cache) {
  UnitPrices *prices = prices_of(c, unit);
  double *cycles = in_cache ? &prices->in_cache : &prices->alone;
  if (isnan(*cycles)) *cycles = op_cycles(c->context, in_cache ? &c->in_cache : &c->options, unit->writer);
  return *cycles;
}

static bool cuts_equal(const RowCut *a, const RowCut *b) {
  bool are_equal = a->levels == b->levels && a->rows == b->rows;
  for (int level = 0; are_equal && level < a->levels; level++) are_equal = a->dims[level] == b->dims[level];
  return are_equal;
}

// The arithmetic of all the pieces of a unit, on one thread. Negative if it cannot be cut in this way.
static double cycles_in_pieces(const PipelineChooser *c, const PipelineUnit *unit, const RowCut *cut) {
  UnitPrices *prices = prices_of(c, unit);
  VEC_EACH (known, prices->in_pieces)
    if (cuts_equal(&known->cut, cut)) return known->cycles;
  OpList built = {0};
  Op *loop = build_stage(c, unit, cut, &built, &(ScalarReductions){0});
  double cycles = loop ? stage_cycles(c->context, &c->in_cache, loop) : -1;
  erase_down_to(&built, 0);
  VEC_PUSH(c->arena, &prices->in_pieces, (CutPrice){*cut, cycles});
  return cycles;
}

// Doubles the rows of a piece for as long as that pays. It starts from the step of the first unit that is a loop, if
// there is one. Returns how many of the leading units can be cut in this way without becoming too slow.
static int choose_rows(const PipelineChooser *c, const PipelineUnit *units, int count, RowCut *cut) {
  double *cycles = ARENA_NEW(c->arena, double, count), total = 0;
  for (int i = 0; i < count; i++)
    if (units[i].writer->kind == OP_FOR && value_constant(for_step(units[i].writer), &cut->rows)) break;
  for (int i = 0; i < count; i++) {
    if ((cycles[i] = cycles_in_pieces(c, &units[i], cut)) < 0) count = i;
    total += fmax(cycles[i], 0);
  }
  for (RowCut wider = *cut; count && (wider.rows *= 2) <= MAX_PIECE_ROWS; *cut = wider) {
    double *trial = ARENA_NEW(c->arena, double, count), sum = 0;
    for (int i = 0; i < count && isfinite(sum); i++)
      sum += (trial[i] = cycles_in_pieces(c, &units[i], &wider)) < 0 ? INFINITY : trial[i];
    if (sum > total * WORTH_MORE_ROWS) break;
    total = sum;
    cycles = trial;
  }
  for (int i = 0; i < count; i++)
    if (cycles[i] > TOO_SLOW * cycles_whole(c, &units[i], true) + total / 4) return i;
  return count;
}

// Strips and skews

static void weigh_shared_loop(PipelineDraft *draft, const PipelineTraffic *traffic, SharedLoop shared, SharedLoop *best,
                              double *least) {
  draft_set_shared_loop(draft, shared);
  double cycles = estimate_together(traffic).cycles;
  if (cycles < *least * WORTHWHILE) *best = shared, *least = cycles;
}

// Sets `*best` to the quickest form of the outermost shared loop, and returns its cycles.
static double choose_shared_loop(const PipelineChooser *c, PipelineDraft *draft, const PipelineTraffic *traffic,
                                 SharedLoop *best) {
  double least = INFINITY;
  bool has_threads = machine_team(&c->options.machine) > 1;
  weigh_shared_loop(draft, traffic, (SharedLoop){.name = ""}, best, &least);
  // Several strips for each thread even out what the estimate cannot know.
  int64_t step = pipeline_step(&draft->pipeline, 0), tile = step;
  while ((double)(2 * tile * machine_tasks(&c->options.machine)) <= traffic->rows && 4 * tile <= MAX_PIPELINE_ROWS)
    tile *= 2;
  for (int64_t rows = tile; has_threads && draft->may_tile && rows <= 4 * tile && rows <= MAX_PIPELINE_ROWS; rows *= 2)
    weigh_shared_loop(draft, traffic, (SharedLoop){"", .tile = rows, .parallel = true}, best, &least);
  for (int64_t steps = 1; draft->skew >= 0 && steps <= MAX_PASS_STEPS; steps *= 2)
    for (int parallel = 0; parallel <= has_threads; parallel++)
      weigh_shared_loop(draft, traffic, (SharedLoop){"", .steps = steps, .skew = draft->skew, .parallel = parallel},
                        best, &least);
  return least;
}

// The units of one pipeline

static const double *cycles_alone(const PipelineChooser *c, const PipelineUnit *units, int count) {
  double *cycles = ARENA_NEW(c->arena, double, count);
  for (int i = 0; i < count; i++) cycles[i] = cycles_whole(c, &units[i], false);
  return cycles;
}

static bool shares_an_array(const PipelineUnit *unit, const PipelineUnit *units, int count) {
  for (const PipelineUnit *other = units; other < units + count; other++)
    VEC_EACH (own, unit->uses)
      VEC_EACH (use, other->uses)
        if (other != unit && use->memref == own->memref) return true;
  return false;
}

// A first or last unit that shares no array with the others is better left to another pipeline, unless a skew of the
// time loop needs them all.
static bool ends_share_arrays(const PipelineUnit *units, int count, const PipelineDraft *draft) {
  return draft->skew >= 0 || (shares_an_array(units, units, count) && shares_an_array(units + count - 1, units, count));
}

// Finds the best pipeline with this cut that starts at `units[0]`. If it saves nothing, it is tried again without any
// unrelated units at its end.
static PipelineChoice weigh_cut(const PipelineChooser *c, const PipelineUnit *units, int count, RowCut cut) {
  PipelineChoice choice = {.cut = cut};
  count = choose_rows(c, units, count, &choice.cut);
  const double *alone = cycles_alone(c, units, count);
  PipelineAttempt attempt = attempt_begin(c, units, count, &choice.cut);
  choice.count = attempt.draft.pipeline.stages.count;
  if (choice.count && ends_share_arrays(units, choice.count, &attempt.draft)) {
    PipelineTraffic traffic = traffic_measure(&c->options, &attempt.draft.pipeline, alone);
    double together = choose_shared_loop(c, &attempt.draft, &traffic, &choice.shared);
    bool has_windows = attempt.draft.pipeline.windows.count;
    choice.saving = fusion_gain((FusionPrice){together, cycles_apart(&traffic), .spares_memory = has_windows});
  }
  attempt_undo(&attempt);
  int trimmed = choice.count;
  while (choice.saving <= 0 && trimmed > 1 && !shares_an_array(units + trimmed - 1, units, trimmed)) trimmed--;
  if (trimmed > 1 && trimmed < choice.count) return weigh_cut(c, units, trimmed, cut);
  if (choice.count && !shares_an_array(units, units, choice.count) && choice.saving <= 0) choice.count = 1;
  return choice;
}

static const char *reason_for(const SharedLoop *shared) {
  if (shared->steps)
    return shared->parallel ? "each thread takes some steps while the rows are in its cache, just behind the one before"
                            : "several steps run while the rows are in the cache";
  return shared->tile ? "each thread has its own windows, and computes again the rows at the ends of its strips"
                      : "what passes between the stages stays in the cache";
}

// Gives the shared loops names that are new in the module, such as `planes0` and `rows0`. Returns the outermost name.
static const char *name_shared_loops(const PipelineChooser *c, PipelineDraft *draft, SharedLoop outermost) {
  const Pipeline *pipeline = &draft->pipeline;
  for (int level = 0; level < pipeline->levels; level++) {
    const char *stem = level + 1 < pipeline->levels ? "planes" : "rows";
    const char *name = intern_string(c->context, arena_printf(c->arena, "%s%d", stem, c->chosen.count));
    if (level == 0) {
      outermost.name = name;
      draft_set_shared_loop(draft, outermost);
      continue;
    }
    VEC_EACH (stage, pipeline->stages) {
      StageDecision decision = stage_decision(stage->loops[level]);
      decision.shared.name = name;
      stage_set_decision(c->context, stage->loops[level], &decision);
    }
  }
  return outermost.name;
}

// Builds the chosen pipeline for good, and reports its reason and its estimate.
static void commit_pipeline(PipelineChooser *c, const PipelineUnit *units, PipelineChoice choice) {
  const double *alone = c->estimates ? cycles_alone(c, units, choice.count) : NULL;
  PipelineAttempt attempt = attempt_begin(c, units, choice.count, &choice.cut);
  const Pipeline *pipeline = &attempt.draft.pipeline;
  Value **result = attempt.results.items;
  for (const PipelineUnit *unit = units; unit < units + choice.count; unit++)
    for (int i = 0; i < unit->writer->result_count; i++) value_replace_uses(op_result(unit->writer, i), *result++);
  const char *name = name_shared_loops(c, &attempt.draft, choice.shared);
  VEC_PUSH(c->context->arena, &c->chosen, pipeline_first(pipeline));
  if (c->reasons) map_put(c->reasons, name, reason_for(&choice.shared));
  if (!c->estimates) return;
  PipelineTraffic traffic = traffic_measure(&c->options, pipeline, alone);
  Estimate estimate = estimate_together(&traffic);
  map_put(c->estimates, name, ARENA_COPY(c->context->arena, Estimate, &estimate, 1));
}

// Whether the arrays of the units overflow L2. If not, a pipeline has little traffic to spare. Also raises
// `*highest_rank` to that of the written arrays.
static bool outgrow_cache(const PipelineChooser *c, const PipelineUnit *units, int count, int64_t *highest_rank) {
  Map seen = {.arena = c->arena};
  double bytes = 0;
  for (const PipelineUnit *unit = units; unit < units + count; unit++)
    VEC_EACH (use, unit->uses) {
      if (!map_get(&seen, use->memref)) bytes += typical_bytes(&c->options, use->memref);
      map_put(&seen, use->memref, use);
      if (use->writes) *highest_rank = max_int(*highest_rank, use->memref->type->rank);
    }
  return bytes > (double)c->options.machine.l2_bytes * costs.usable_cache;
}

// Keeps the best pipeline that starts at `units[0]`, if any pays. Returns how many units the search may skip.
static int choose_from(PipelineChooser *c, const PipelineUnit *units, int count) {
  int64_t rank = 0;
  // A lone stage gains only from a skew, which a reduction to a scalar rules out.
  if ((count == 1 && units->writer->result_count) || !outgrow_cache(c, units, count, &rank)) return count;
  PipelineChoice best = {0};
  int reach = 1;
  for (const RowCut *cut = CUTS; cut < CUTS + (rank > 2 ? COUNT_OF(CUTS) : 1); cut++) {
    PipelineChoice choice = weigh_cut(c, units, count, *cut);
    if (choice.saving * WORTHWHILE > best.saving) best = choice;
    reach = (int)max_int(reach, choice.count - 1);
  }
  if (best.count) commit_pipeline(c, units, best);
  return best.count ? best.count : reach;
}

// Blocks and functions

static void rewrite_block(const PipelineChooser *c, Block *block) {
  OpList allocs = {0};
  FOR_EACH_OP (op, block)
    if (op->kind == OP_PROGRAM) split_program(c->context, c->arena, op);
  FOR_EACH_OP (op, block)
    if (op->kind == OP_ALLOC) VEC_PUSH(c->arena, &allocs, op);
  // From the last, so that a temporary is weighed with all the readers that it will have.
  while (allocs.count) weigh_recomputing(c->context, c->arena, &c->options, VEC_POP(&allocs));
}

static void choose_in_block(PipelineChooser *c, Block *block) {
  Arena *outer = c->arena;
  c->arena = arena_child(c->context->arena);
  c->prices = ARENA_COPY(c->arena, Map, &(Map){.arena = c->arena}, 1);
  rewrite_block(c, block);
  UnitRuns runs = find_unit_runs(c->context, c->arena, block, c->options.machine.strict_fp);
  VEC_EACH (run, runs)
    for (int at = 0; at < run->count;)
      at += choose_from(c, run->items + at, (int)min_int(run->count - at, MAX_PIPELINE_STAGES));
  arena_destroy(c->arena);
  c->arena = outer;
}

// Visits the blocks inside `parent`, outermost first. It skips a block whose author has written a pipeline, the strips
// of a graph, and code that rarely runs.
static void choose_in(PipelineChooser *c, Op *parent) {
  ScheduleOptions around = c->options;
  if (parent->kind == OP_PARALLEL) c->options.machine.threads = 1;
  FOR_EACH_CHILD_BLOCK (block, parent) {
    int programs = 0;
    bool has_stages = false;
    FOR_EACH_OP (op, block) {
      programs += op->kind == OP_PROGRAM || op_holds(op, OP_PROGRAM);
      has_stages |= loop_is_stage(op);
    }
    if (has_stages || op_attr(parent, MARK_STRIPS) || (op_attr(parent, MARK_RARE) && block == op_body(parent)))
      continue;
    if (programs > 1 || (programs && parent->kind == OP_FOR)) choose_in_block(c, block);
    FOR_EACH_OP (op, block)
      if (programs && !loop_is_stage(op) && op->kind != OP_PROGRAM) choose_in(c, op);
  }
  c->options = around;
}

// An array whose sizes are not given is taken to be large, and equally long in each dimension.
static Map guess_sizes(Arena *arena, const Op *func, const Map *given) {
  Map sizes = {.arena = arena};
  int64_t rank = 1;
  VEC_EACH (argument, op_body(func)->arguments) rank = max_int(rank, (*argument)->type->rank);
  VEC_EACH (argument, op_body(func)->arguments) {
    int count = (*argument)->type->kind == TYPE_MEMREF ? (int)max_int((*argument)->type->rank, 0) : 1;
    const int64_t *known = given ? map_get(given, *argument) : NULL;
    int64_t *guessed = ARENA_NEW(arena, int64_t, count);
    for (int dim = 0; dim < count; dim++)
      guessed[dim] = known && known[dim] != DYNAMIC ? known[dim] : INT64_C(1) << GUESSED_ELEMENTS_LOG2 / rank;
    map_put(&sizes, *argument, guessed);
  }
  return sizes;
}

OpList choose_pipelines(Context *context, Op *module, const ScheduleOptions *options) {
  Arena *scratch = arena_child(context->arena);
  PipelineChooser c = {context, scratch, *options, .reasons = options->reasons, .estimates = options->estimates};
  c.options.reasons = c.options.estimates = NULL;
  c.options.candidate = 0;
  OpList functions = op_collect(scratch, module, OP_FUNC);
  VEC_EACH (func, functions) {
    if (func_is_external(*func)) continue;
    Map sizes = guess_sizes(scratch, *func, options->typical_sizes);
    c.options.typical_sizes = &sizes;
    c.in_cache = options_in_cache(&c.options);
    choose_in(&c, *func);
  }
  arena_destroy(scratch);
  return c.chosen;
}

static void dissolve(Context *context, Op *first) {
  const char *name = stage_decision(first).shared.name;
  for (Op *loop = first; loop; loop = loop->next)
    for (Op *part = loop_is_stage(loop) && stage_decision(loop).shared.name == name ? loop : NULL; part;
         part = walk_next(loop, part))
      if (loop_is_stage(part)) op_set_attr(context, part, MARK_PIPELINE, NULL);
}

void dissolve_refused(Context *context, OpList chosen) {
  Arena *scratch = arena_child(context->arena);
  int reported = context->diags->count;
  VEC_EACH (first, chosen)
    if (!pipeline_build(&(Pipeline){0}, context, scratch, *first)) dissolve(context, *first);
  context->diags->count = reported;
  arena_destroy(scratch);
}
