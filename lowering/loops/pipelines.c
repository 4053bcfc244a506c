// The stages of a pipeline become guarded parts of one loop over positions. Around that go strips or passes:
//   for strip { for position { stage; stage } }                          each strip is a whole pipeline of its own
//   for pass { for position { await; for step { stage; stage } } }       a pass is a few steps of the time loop
#include "lowering/loops/pipelines.h"

#include "lowering/rewrite/rewrite.h"
#include "sair/analysis/analysis.h"

// From `first` to before `end`.
typedef struct {
  Value *first, *end;
} Interval;

typedef struct {
  const Pipeline *pipeline;
  const Machine *machine;
  Builder b;
} Fuser;

static int stage_count(const Fuser *f) { return f->pipeline->stages.count; }
static Op *stage_loop(const Fuser *f, int stage, int level) { return f->pipeline->stages.items[stage].loops[level]; }
static Interval loop_interval(const Op *loop) { return (Interval){for_lower(loop), for_upper(loop)}; }
static bool has_threads(const Fuser *f) { return pipeline_loop(f->pipeline).parallel && f->machine->threads != 1; }

static Interval *stage_rows(const Fuser *f, int level) {
  Interval *rows = ARENA_NEW(f->pipeline->arena, Interval, stage_count(f));
  for (int i = 0; i < stage_count(f); i++) rows[i] = loop_interval(stage_loop(f, i, level));
  return rows;
}

// The rules took it that no position wraps round.
static void check_reach(Builder *b, Interval interval) {
  Value *is_near =
      build_binary(b, OP_ANDI, build_compare(b, CMPI_SGE, interval.first, build_index(b, -FARTHEST_COORDINATE / 2)),
                   build_compare(b, CMPI_SLE, interval.end, build_index(b, FARTHEST_COORDINATE / 2)));
  build_assert(b, build_binary(b, OP_ORI, is_near, build_compare(b, CMPI_SGE, interval.first, interval.end)),
               "a loop of a pipeline must stay between -2^61 and 2^61");
}

static Interval no_interval(Builder *b) {
  Value *first = build_index(b, FARTHEST_COORDINATE);
  return (Interval){first, build_index(b, -FARTHEST_COORDINATE / 2)};
}

static bool lies_near(Value *from, Value *to, int64_t *distance) {
  return value_distance(from, to, distance) && *distance > -MAX_PIPELINE_ROWS && *distance < MAX_PIPELINE_ROWS;
}

static int64_t lead_of(const Fuser *f, int stage, int level) {
  return stage_decision(stage_loop(f, stage, level)).ahead;
}

// `hull`, and the positions at which the stages have these rows if they all lag by `lag`; without that, the rows.
// Stages whose bounds differ by constants count as one, since every later question about the loop goes through its
// bounds.
static Interval widen(Fuser *f, Interval hull, const Interval *rows, int level, Value *lag) {
  Builder *b = &f->b;
  bool *is_counted = ARENA_NEW(f->pipeline->arena, bool, stage_count(f));
  for (int i = 0; i < stage_count(f); i++) {
    if (is_counted[i]) continue;
    Value *is_filled = build_bool(b, false), *shift = lag ? lag : build_index(b, 0);
    Range offsets = {INT64_MAX, INT64_MIN};
    for (int j = i; j < stage_count(f); j++) {
      int64_t to_first, to_end, lead = lag ? lead_of(f, j, level) : 0;
      if (!lies_near(rows[i].first, rows[j].first, &to_first) || !lies_near(rows[i].end, rows[j].end, &to_end))
        continue;
      is_counted[j] = true;
      is_filled = build_binary(b, OP_ORI, is_filled, build_compare(b, CMPI_SLT, rows[j].first, rows[j].end));
      offsets = (Range){min_int(offsets.least, to_first - lead), max_int(offsets.greatest, to_end - lead)};
    }
    Value *first = build_binary(b, OP_ADDI, build_binary_int(b, OP_ADDI, rows[i].first, offsets.least), shift);
    Value *end = build_binary(b, OP_ADDI, build_binary_int(b, OP_ADDI, rows[i].end, offsets.greatest), shift);
    hull.first = build_select(b, is_filled, build_binary(b, OP_MINSI, hull.first, first), hull.first);
    hull.end = build_select(b, is_filled, build_binary(b, OP_MAXSI, hull.end, end), hull.end);
  }
  return hull;
}

static Interval all_positions(Fuser *f, int level) {
  return widen(f, no_interval(&f->b), stage_rows(f, level), level, build_index(&f->b, 0));
}

// The first value of the loop's index from `start` on, were it to run for ever both ways.
static Value *build_next_index(Builder *b, const Op *loop, int64_t step, Value *start) {
  Value *distance = build_binary(b, OP_SUBI, for_lower(loop), start);
  if (is_power_of_two(step)) return build_binary(b, OP_ADDI, start, build_binary_int(b, OP_ANDI, distance, step - 1));
  Value *whole = build_binary_int(b, OP_MULI, build_binary_int(b, OP_FLOORDIVSI, distance, step), step);
  return build_binary(b, OP_SUBI, for_lower(loop), whole);
}

// What the stages do at the positions of the loops so far.
typedef struct {
  Value *indices[MAX_PIPELINE_LEVELS];
  Value *runs;
} Turn;

static void build_stage(Fuser *f, int stage, const Turn *turn) {
  Op *guard = build_if_begin(&f->b, turn->runs, NULL, 0);
  Op *inlined = stage_loop(f, stage, 0);
  for (int level = 0; level < f->pipeline->levels; level++) {
    Op *loop = stage_loop(f, stage, level);
    if (loop == inlined) op_move(loop, f->b.block, f->b.before);
    op_inline_block(f->b.context, loop, op_body(loop), &turn->indices[level]);
  }
  build_if_end(&f->b, guard, NULL);
}

static void build_positions(Fuser *f, Interval positions, const Interval *rows, int level, Turn *turns);

static void build_trip(Fuser *f, const Interval *rows, int level, Value *position, Turn *turns) {
  Builder *b = &f->b;
  for (int i = 0; i < stage_count(f); i++) {
    const Op *loop = stage_loop(f, i, level);
    Value *start = build_binary_int(b, OP_ADDI, position, lead_of(f, i, level));
    Value *row = turns[i].indices[level] = build_next_index(b, loop, pipeline_step(f->pipeline, level), start);
    if (!level) turns[i].runs = build_bool(b, true);
    turns[i].runs = build_binary(b, OP_ANDI, turns[i].runs, build_compare(b, CMPI_SGE, row, rows[i].first));
    turns[i].runs = build_binary(b, OP_ANDI, turns[i].runs, build_compare(b, CMPI_SLT, row, rows[i].end));
  }
  if (level + 1 < f->pipeline->levels)
    build_positions(f, all_positions(f, level + 1), stage_rows(f, level + 1), level + 1, turns);
  else
    for (int i = 0; i < stage_count(f); i++) build_stage(f, i, &turns[i]);
}

static Op *begin_positions(Fuser *f, Interval positions, int level) {
  return build_for_begin(&f->b, positions.first, positions.end, build_index(&f->b, pipeline_step(f->pipeline, level)),
                         NULL, 0);
}

static void build_positions(Fuser *f, Interval positions, const Interval *rows, int level, Turn *turns) {
  Op *loop = begin_positions(f, positions, level);
  build_trip(f, rows, level, for_index(loop), turns);
  build_for_end(&f->b, loop, NULL);
}

static Op *begin_shared(Fuser *f, Interval interval, Value *step) {
  return has_threads(f) ? build_parallel_begin(&f->b, &interval.first, &interval.end, &step, 1)
                        : build_for_begin(&f->b, interval.first, interval.end, step, NULL, 0);
}

static void end_shared(Fuser *f, Op *loop) {
  if (loop->kind == OP_PARALLEL)
    build_parallel_end(&f->b, loop);
  else
    build_for_end(&f->b, loop, NULL);
}

static Interval clip(Builder *b, Interval interval, Value *start, Range offsets) {
  Value *first = build_binary(b, OP_MAXSI, interval.first, build_binary_int(b, OP_ADDI, start, offsets.least));
  return (Interval){first,
                    build_binary(b, OP_MINSI, interval.end, build_binary_int(b, OP_ADDI, start, offsets.greatest))};
}

// Cuts the positions and the rows down to those of the strip.
static Op *begin_strips(Fuser *f, Interval *positions, Interval *rows, int64_t tile) {
  Builder *b = &f->b;
  Interval all = widen(f, no_interval(b), rows, 0, NULL);
  Op *strips = begin_shared(f, all, build_index(b, tile));
  Value *start = block_argument(op_body(strips), 0);
  Range reach = {INT64_MAX, INT64_MIN};
  for (int i = 0; i < stage_count(f); i++) {
    StageDecision decision = stage_decision(stage_loop(f, i, 0));
    Range own = {-decision.before, tile + decision.after};
    rows[i] = clip(b, rows[i], start, own);
    reach = (Range){min_int(reach.least, own.least - decision.ahead),
                    max_int(reach.greatest, own.greatest - decision.ahead)};
  }
  *positions = clip(b, *positions, start, reach);
  return strips;
}

static void fuse_in_place(Fuser *f, Turn *turns) {
  const Pipeline *pipeline = f->pipeline;
  int64_t tile = pipeline_loop(pipeline).tile;
  Interval *rows = stage_rows(f, 0), covered = all_positions(f, 0);
  Op *strips = tile ? begin_strips(f, &covered, rows, tile) : NULL;
  build_positions(f, covered, rows, 0, turns);
  Op *positions = f->b.before ? f->b.before->prev : f->b.block->last;
  if (strips) end_shared(f, strips);
  VEC_EACH (window, pipeline->windows) fold_window(f->b.context, *window, positions, NULL, 0);
}

// Skewing

// As many as the decision allows, but so that the passes are even, and divide among the threads.
static Value *build_steps_per_pass(Fuser *f, Interval time) {
  Builder *b = &f->b;
  int64_t team = has_threads(f) ? machine_team(f->machine) : 1, most = pipeline_loop(f->pipeline).steps;
  Value *count = build_binary(b, OP_SUBI, build_binary(b, OP_MAXSI, time.end, time.first), time.first);
  count = build_binary_int(b, OP_MAXSI, count, 1);
  Value *passes = build_binary_int(b, OP_MULI, build_binary_int(b, OP_CEILDIVSI, count, most * team), team);
  return build_binary(b, OP_CEILDIVSI, count, passes);
}

static Value *build_lag(Fuser *f, Interval time, Value *step) {
  return build_binary_int(&f->b, OP_MULI, build_binary(&f->b, OP_SUBI, step, time.first),
                          pipeline_loop(f->pipeline).skew);
}

// Goes through the steps of a pass once, for the positions that they cover. What only checks them moves here.
static Interval survey_pass(Fuser *f, Op *time_loop, Interval time, Interval pass) {
  Builder *b = &f->b;
  Interval hull = no_interval(b);
  Op *loop = build_for_begin(b, pass.first, pass.end, for_step(time_loop), (Value *[]){hull.first, hull.end}, 2);
  Map copies = {.arena = f->pipeline->arena};
  map_put(&copies, for_index(time_loop), for_index(loop));
  FOR_EACH_OP (op, op_body(time_loop)) {
    if (loop_is_stage(op) || op->kind == OP_DEALLOC || op_has(op, TERMINATOR)) continue;
    build_clone(b, op, &copies);
    if (!op->result_count) op_erase(op);
  }
  Interval *rows = stage_rows(f, 0);
  for (int i = 0; i < stage_count(f); i++)
    rows[i] = (Interval){value_copy(&copies, rows[i].first), value_copy(&copies, rows[i].end)};
  hull = (Interval){for_carried(loop, 0), for_carried(loop, 1)};
  hull = widen(f, hull, rows, 0, build_lag(f, time, for_index(loop)));
  build_for_end(b, loop, (Value *[]){hull.first, hull.end});
  return (Interval){op_result(loop, 0), op_result(loop, 1)};
}

// An empty function, so that the loops mean the same to whoever runs them in order.
static const Attr *declare_await(Builder *b, Op *module) {
  Context *context = b->context;
  const Type *index = type_index(context), *type = type_function(context, &index, 1, NULL, 0);
  Map symbols = module_symbols(context->arena, module);
  const char *name = intern_string(context, MARK_AWAIT);
  for (const Op *taken; (taken = map_get(&symbols, name));
       name = intern_string(context, arena_printf(context->arena, "%s_", name)))
    if (taken->kind == OP_FUNC && op_attr(taken, MARK_AWAIT) && func_type(taken) == type)
      return attr_symbol(context, name);
  Builder top = builder_at_end(context, op_body(module), b->loc);
  Op *func = build_op(&top, (OpState){.kind = OP_FUNC, .region_count = 1});
  op_set_attr(context, func, "sym_name", attr_string(context, name));
  op_set_attr(context, func, "sym_visibility", attr_string(context, "private"));
  op_set_attr(context, func, "function_type", attr_type(context, type));
  op_set_attr(context, func, MARK_AWAIT, attr_unit(context));
  top = builder_at_end(context, block_append(context, func->regions), b->loc);
  block_add_argument(context, top.block, index);
  build_simple(&top, OP_RETURN, NULL, 0, NULL);
  return attr_symbol(context, name);
}

static void build_await(Builder *b, Op *passes, Value *position) {
  const Attr *callee = declare_await(b, op_enclosing(passes, OP_MODULE));
  op_set_attr(b->context, build_simple(b, OP_CALL, &position, 1, NULL), "callee", callee);
  op_set_attr(b->context, passes, MARK_ORDERED, attr_unit(b->context));
}

static void fuse_skewed(Fuser *f, Turn *turns) {
  const Pipeline *pipeline = f->pipeline;
  Builder *b = &f->b;
  Op *time_loop = op_parent(pipeline_first(pipeline)), *first_stage = pipeline_first(pipeline);
  int64_t most_steps = pipeline_loop(pipeline).steps;
  Interval time = loop_interval(time_loop);
  VEC_EACH (window, pipeline->windows) op_move((*window)->op, time_loop->block, time_loop);
  *b = builder_before(b->context, time_loop);
  check_reach(b, time);
  Value *steps = build_steps_per_pass(f, time);
  Op *passes = begin_shared(f, time, steps);
  Interval pass = {.first = block_argument(op_body(passes), 0)};
  pass.end = build_binary(b, OP_MINSI, build_binary(b, OP_ADDI, pass.first, steps), time.end);
  Op *positions = begin_positions(f, survey_pass(f, time_loop, time, pass), 0);
  if (has_threads(f)) build_await(b, passes, build_binary(b, OP_ADDI, for_index(positions), for_step(positions)));
  Block *trip = b->block;
  build_for_end(b, positions, NULL);
  end_shared(f, passes);
  op_move(time_loop, trip, trip->last);
  op_set_operands(b->context, time_loop, (Value *[]){pass.first, pass.end, for_step(time_loop)}, 3);

  *b = builder_at_end(b->context, op_body(time_loop), first_stage->loc);
  Value *copy = build_binary(b, OP_SUBI, for_index(time_loop), pass.first);
  Value *position = build_binary(b, OP_SUBI, for_index(positions), build_lag(f, time, for_index(time_loop)));
  build_trip(f, stage_rows(f, 0), 0, position, turns);
  VEC_EACH (window, pipeline->windows) fold_window(b->context, *window, positions, copy, most_steps);
}

// Leaves nothing between the stages.
static void gather_stages(const Pipeline *pipeline) {
  Op *first = pipeline_first(pipeline), *last = pipeline_last(pipeline);
  for (Op *op = first, *next; op != last; op = next) {
    next = op->next;
    if (!loop_is_stage(op)) op_move(op, op->block, op->kind == OP_DEALLOC ? last->next : first);
  }
}

void fuse_stages(const Pipeline *pipeline, const Machine *machine) {
  gather_stages(pipeline);
  Fuser f = {pipeline, machine, builder_before(pipeline->context, pipeline_first(pipeline))};
  VEC_EACH (stage, pipeline->stages)
    for (int level = 0; level < pipeline->levels; level++) check_reach(&f.b, loop_interval(stage->loops[level]));
  f.b = builder_after(pipeline->context, pipeline_last(pipeline));
  Turn *turns = ARENA_NEW(pipeline->arena, Turn, pipeline->stages.count);
  (pipeline_loop(pipeline).steps ? fuse_skewed : fuse_in_place)(&f, turns);
}
