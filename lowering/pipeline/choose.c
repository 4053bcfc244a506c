// Chooses pipelines. From each unit on, it tries a few ways to cut rows, takes as many units as will follow, and weighs
// strips and skews. The one that saves most over running the units apart is kept, if any does.
#include "lowering/fuser/fuser.h"
#include "lowering/pipeline/pieces.h"
#include "lowering/pipeline/pipeline.h"
#include "lowering/pipeline/rewrites.h"
#include "lowering/pipeline/settle.h"
#include "lowering/pipeline/traffic.h"
#include "lowering/schedule/schedule.h"
#include "lowering/sizes/sizes.h"
#include "sair/analysis/analysis.h"

#include <math.h>

enum { MAX_PIECE_ROWS = 256, MAX_PASS_STEPS = 32, GUESSED_ELEMENTS_LOG2 = 22 };
// A later candidate must be this much quicker, so that calls of many sizes share few versions.
static const double WORTHWHILE = 0.97;
// Prefetchers do best on one row at a time, so twice the rows must save this much.
static const double WORTH_MORE_ROWS = 0.75;
// A unit that is this much slower in pieces, as a matrix product is, stays whole.
static const double TOO_SLOW = 2;

static const Cut CUTS[] = {{1, {0}, 1}, {2, {0, 1}, 1}, {1, {-2}, 1}};

typedef struct {
  Cut cut;
  double cycles;
} CutPrice;

// A unit is tried in a pipeline that starts at each of the units before it, so its estimates are kept.
typedef struct {
  double alone, in_cache; // Of the whole unit. NaN until they are needed.
  VEC(CutPrice) in_pieces;
} UnitPrices;

typedef struct {
  Context *context;
  Arena *arena;
  ScheduleOptions options, in_cache; // The second prices arithmetic alone.
  Map *reasons, *estimates;
  Map *prices; // From the writer of each unit in the current block to its UnitPrices.
  OpList chosen;
} Chooser;

typedef struct {
  Cut cut;
  int count; // Of units.
  SharedLoop shared;
  double saving;
} Choice;

// Units that have given way to stages, for now.
typedef struct {
  Draft draft;
  OpList built;
  WithdrawnOps withdrawn;
  ValueList results; // What stands for those of the units, in order.
} Attempt;

// Adds what it builds to `built`, whether or not that is a stage.
static Op *build_stage(const Chooser *c, const Unit *unit, const Cut *cut, OpList *built, Totals *totals) {
  const Op *before = unit->writer->prev;
  Op *loop = build_pieces(c->context, c->arena, unit, cut, totals);
  for (Op *op = before ? before->next : unit->writer->block->first; op != unit->writer; op = op->next)
    VEC_PUSH(c->arena, built, op);
  return loop;
}

static void erase_down_to(OpList *ops, int count) {
  while (ops->count > count) op_erase(VEC_POP(ops));
}

static void fold_totals(const Chooser *c, Attempt *attempt, Totals totals) {
  Op *last = pipeline_last(&attempt->draft.pipeline), *end = last->next;
  Builder b = builder_after(c->context, last);
  VEC_EACH (total, totals) VEC_PUSH(c->arena, &attempt->results, build_total(&b, total));
  for (Op *op = last->next; op != end; op = op->next) VEC_PUSH(c->arena, &attempt->built, op);
}

static Attempt attempt_begin(const Chooser *c, const Unit *units, int count, const Cut *cut) {
  Attempt attempt = {.draft = {.pipeline = {c->context, c->arena}}};
  // Dependences point at the stages, which therefore must not move.
  attempt.draft.pipeline.stages.items = ARENA_NEW(c->arena, PipelineStage, count);
  attempt.draft.pipeline.stages.capacity = count;
  Totals totals = {0};
  for (const Unit *unit = units; unit < units + count; unit++) {
    int built = attempt.built.count;
    Totals own = {0};
    Op *loop = build_stage(c, unit, cut, &attempt.built, &own);
    if (!loop || !draft_add_stage(&attempt.draft, loop)) {
      erase_down_to(&attempt.built, built);
      break;
    }
    unit_withdraw(c->arena, unit, &attempt.withdrawn);
    VEC_EACH (total, own) VEC_PUSH(c->arena, &totals, *total);
  }
  if (!attempt.draft.pipeline.stages.count) return attempt;
  fold_totals(c, &attempt, totals);
  draft_settle(&attempt.draft);
  return attempt;
}

static void attempt_undo(Attempt *attempt) {
  draft_discard(&attempt->draft);
  restore_withdrawn(attempt->withdrawn);
  erase_down_to(&attempt->built, 0);
}

static UnitPrices *prices_of(const Chooser *c, const Unit *unit) {
  if (!map_get(c->prices, unit->writer))
    map_put(c->prices, unit->writer,
            ARENA_COPY(c->arena, UnitPrices, (&(UnitPrices){.alone = NAN, .in_cache = NAN}), 1));
  return map_get(c->prices, unit->writer);
}

static double cycles_whole(const Chooser *c, const Unit *unit, bool in_cache) {
  UnitPrices *prices = prices_of(c, unit);
  double *cycles = in_cache ? &prices->in_cache : &prices->alone;
  if (isnan(*cycles)) *cycles = op_cycles(c->context, in_cache ? &c->in_cache : &c->options, unit->writer);
  return *cycles;
}

static bool cuts_equal(const Cut *a, const Cut *b) {
  bool are_equal = a->levels == b->levels && a->rows == b->rows;
  for (int level = 0; are_equal && level < a->levels; level++) are_equal = a->dims[level] == b->dims[level];
  return are_equal;
}

// Of all its pieces, on one thread. Negative if it cannot be cut so.
static double cycles_in_pieces(const Chooser *c, const Unit *unit, const Cut *cut) {
  UnitPrices *prices = prices_of(c, unit);
  VEC_EACH (known, prices->in_pieces)
    if (cuts_equal(&known->cut, cut)) return known->cycles;
  OpList built = {0};
  Op *loop = build_stage(c, unit, cut, &built, &(Totals){0});
  double cycles = loop ? stage_cycles(c->context, &c->in_cache, loop) : -1;
  erase_down_to(&built, 0);
  VEC_PUSH(c->arena, &prices->in_pieces, (CutPrice){*cut, cycles});
  return cycles;
}

// Doubles the rows of a piece for as long as that pays. Returns how many of the units can be cut so.
static int choose_rows(const Chooser *c, const Unit *units, int count, Cut *cut) {
  double *cycles = ARENA_NEW(c->arena, double, count), total = 0;
  for (int i = 0; i < count; i++)
    if (units[i].writer->kind == OP_FOR && value_constant(for_step(units[i].writer), &cut->rows)) break;
  for (int i = 0; i < count; i++) {
    if ((cycles[i] = cycles_in_pieces(c, &units[i], cut)) < 0) count = i;
    total += fmax(cycles[i], 0);
  }
  for (Cut wider = *cut; count && (wider.rows *= 2) <= MAX_PIECE_ROWS; *cut = wider) {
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

static void weigh(Draft *draft, const Traffic *traffic, SharedLoop shared, SharedLoop *best, double *least) {
  draft_share(draft, shared);
  double cycles = estimate_together(traffic).cycles;
  if (cycles < *least * WORTHWHILE) *best = shared, *least = cycles;
}

static double choose_shared_loop(const Chooser *c, Draft *draft, const Traffic *traffic, SharedLoop *best) {
  double least = INFINITY;
  bool has_threads = machine_team(&c->options.machine) > 1;
  weigh(draft, traffic, (SharedLoop){.name = ""}, best, &least);
  // Several strips for each thread even out what the estimate cannot know.
  int64_t step = pipeline_step(&draft->pipeline, 0), tile = step;
  while ((double)(2 * tile * machine_tasks(&c->options.machine)) <= traffic->rows && 4 * tile <= MAX_PIPELINE_ROWS)
    tile *= 2;
  for (int64_t rows = tile; has_threads && draft->may_tile && rows <= 4 * tile && rows <= MAX_PIPELINE_ROWS; rows *= 2)
    weigh(draft, traffic, (SharedLoop){"", .tile = rows, .parallel = true}, best, &least);
  for (int64_t steps = 1; draft->skew >= 0 && steps <= MAX_PASS_STEPS; steps *= 2)
    for (int parallel = 0; parallel <= has_threads; parallel++)
      weigh(draft, traffic, (SharedLoop){"", .steps = steps, .skew = draft->skew, .parallel = parallel}, best, &least);
  return least;
}

static const double *cycles_alone(const Chooser *c, const Unit *units, int count) {
  double *cycles = ARENA_NEW(c->arena, double, count);
  for (int i = 0; i < count; i++) cycles[i] = cycles_whole(c, &units[i], false);
  return cycles;
}

static bool shares_an_array(const Unit *unit, const Unit *units, int count) {
  for (const Unit *other = units; other < units + count; other++)
    VEC_EACH (own, unit->uses)
      VEC_EACH (use, other->uses)
        if (other != unit && use->memref == own->memref) return true;
  return false;
}

// One at either end that shares nothing is better left to another pipeline, unless the time loop needs them all.
static bool hang_together(const Unit *units, int count, const Draft *draft) {
  return draft->skew >= 0 || (shares_an_array(units, units, count) && shares_an_array(units + count - 1, units, count));
}

static Choice weigh_cut(const Chooser *c, const Unit *units, int count, Cut cut) {
  Choice choice = {.cut = cut};
  count = choose_rows(c, units, count, &choice.cut);
  const double *alone = cycles_alone(c, units, count);
  Attempt attempt = attempt_begin(c, units, count, &choice.cut);
  choice.count = attempt.draft.pipeline.stages.count;
  if (choice.count && hang_together(units, choice.count, &attempt.draft)) {
    Traffic traffic = traffic_measure(&c->options, &attempt.draft.pipeline, alone);
    double together = choose_shared_loop(c, &attempt.draft, &traffic, &choice.shared);
    choice.saving = fusion_gain((FusionPrice){together, cycles_apart(&traffic), attempt.draft.pipeline.windows.count});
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

static void adopt(Chooser *c, const Unit *units, Choice choice) {
  Context *context = c->context;
  const double *alone = c->estimates ? cycles_alone(c, units, choice.count) : NULL;
  Attempt attempt = attempt_begin(c, units, choice.count, &choice.cut);
  Pipeline *pipeline = &attempt.draft.pipeline;
  Value **result = attempt.results.items;
  for (const Unit *unit = units; unit < units + choice.count; unit++)
    for (int i = 0; i < unit->writer->result_count; i++) value_replace_uses(op_result(unit->writer, i), *result++);
  const char *names[MAX_PIPELINE_LEVELS];
  for (int level = 0; level < pipeline->levels; level++)
    names[level] = intern_string(
        context, arena_printf(c->arena, "%s%d", level + 1 < pipeline->levels ? "planes" : "rows", c->chosen.count));
  VEC_PUSH(context->arena, &c->chosen, pipeline_first(pipeline));
  choice.shared.name = names[0];
  draft_share(&attempt.draft, choice.shared);
  VEC_EACH (stage, pipeline->stages)
    for (int level = 1; level < pipeline->levels; level++) {
      StageDecision decision = stage_decision(stage->loops[level]);
      decision.shared.name = names[level];
      stage_set_decision(context, stage->loops[level], &decision);
    }
  if (c->reasons) map_put(c->reasons, names[0], reason_for(&choice.shared));
  if (!c->estimates) return;
  Traffic traffic = traffic_measure(&c->options, pipeline, alone);
  Estimate estimate = estimate_together(&traffic);
  map_put(c->estimates, names[0], ARENA_COPY(context->arena, Estimate, &estimate, 1));
}

static bool outgrow_cache(const Chooser *c, const Unit *units, int count, int64_t *highest_rank) {
  Map seen = {.arena = c->arena};
  double bytes = 0;
  for (const Unit *unit = units; unit < units + count; unit++)
    VEC_EACH (use, unit->uses) {
      if (!map_get(&seen, use->memref)) bytes += typical_bytes(&c->options, use->memref);
      map_put(&seen, use->memref, use);
      if (use->writes) *highest_rank = max_int(*highest_rank, use->memref->type->rank);
    }
  return bytes > (double)c->options.machine.l2_bytes * costs.usable_cache;
}

// Returns how many units it has dealt with.
static int choose_from(Chooser *c, const Unit *units, int count) {
  int64_t rank = 0;
  // A stage alone gains only by a skew, which a total rules out.
  if ((count == 1 && units->writer->result_count) || !outgrow_cache(c, units, count, &rank)) return count;
  Choice best = {0};
  int reach = 1;
  for (const Cut *cut = CUTS; cut < CUTS + (rank > 2 ? COUNT_OF(CUTS) : 1); cut++) {
    Choice choice = weigh_cut(c, units, count, *cut);
    if (choice.saving * WORTHWHILE > best.saving) best = choice;
    reach = (int)max_int(reach, choice.count - 1);
  }
  if (best.count) adopt(c, units, best);
  return best.count ? best.count : reach;
}

static void rewrite_block(const Chooser *c, Block *block) {
  OpList allocs = {0};
  FOR_EACH_OP (op, block)
    if (op->kind == OP_PROGRAM) split_program(c->context, c->arena, op);
  FOR_EACH_OP (op, block)
    if (op->kind == OP_ALLOC) VEC_PUSH(c->arena, &allocs, op);
  // From the last, so that a temporary is weighed with all the readers that it will have.
  while (allocs.count) weigh_recomputing(c->context, c->arena, &c->options, VEC_POP(&allocs));
}

static void choose_in_block(Chooser *c, Block *block) {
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

// Where the author has written a pipeline, all is left as it is.
static void choose_in(Chooser *c, Op *parent) {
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

// Where no sizes are given, the arrays are taken to be large, and the same in each dimension.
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
  Chooser c = {context, scratch, *options, .reasons = options->reasons, .estimates = options->estimates};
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
