// Obeys the decisions of pipelines, once the programs in their stages have become loops. The stages become guarded
// parts of one loop over positions. Around that loop go strips or passes:
//   for strip { for position { stage; stage } }                          each strip is a whole pipeline of its own
//   for pass { for position { await; for step { stage; stage } } }       a pass is a few steps of the time loop
#include "lowering/loops/steps.h"

// From `first` to before `end`.
typedef struct {
  Value *first, *end;
} RowInterval;

typedef struct {
  const Pipeline *pipeline;
  const Machine *machine;
  Builder b;
} StageFuser;

static int stage_count(const StageFuser *f) { return f->pipeline->stages.count; }
static Op *stage_loop(const StageFuser *f, int stage, int level) {
  return f->pipeline->stages.items[stage].loops[level];
}
static RowInterval loop_interval(const Op *loop) { return (RowInterval){for_lower(loop), for_upper(loop)}; }
static bool has_threads(const StageFuser *f) { return pipeline_loop(f->pipeline).parallel && f->machine->threads != 1; }

static RowInterval *stage_rows(const StageFuser *f, int level) {
  RowInterval *rows = ARENA_NEW(f->pipeline->arena, RowInterval, stage_count(f));
  for (int i = 0; i < stage_count(f); i++) rows[i] = loop_interval(stage_loop(f, i, level));
  return rows;
}

// The verifier's rules assume that no position wraps round.
static void check_reach(Builder *b, RowInterval interval) {
  Value *is_near =
      build_binary(b, OP_ANDI, build_compare(b, CMPI_SGE, interval.first, build_index(b, -FARTHEST_COORDINATE / 2)),
                   build_compare(b, CMPI_SLE, interval.end, build_index(b, FARTHEST_COORDINATE / 2)));
  build_assert(b, build_binary(b, OP_ORI, is_near, build_compare(b, CMPI_SGE, interval.first, interval.end)),
               "a loop of a pipeline must stay between -2^61 and 2^61");
}

static RowInterval no_interval(Builder *b) {
  Value *first = build_index(b, FARTHEST_COORDINATE);
  return (RowInterval){first, build_index(b, -FARTHEST_COORDINATE / 2)};
}

static bool lies_near(Value *from, Value *to, int64_t *distance) {
  return value_distance(from, to, distance) && *distance > -MAX_PIPELINE_ROWS && *distance < MAX_PIPELINE_ROWS;
}

static int64_t lead_of(const StageFuser *f, int stage, int level) {
  return stage_decision(stage_loop(f, stage, level)).ahead;
}

// Extends `hull` to the positions at which the stages compute `rows`, if they all lag by `lag`; or to the rows
// themselves, if `lag` is null. Stages whose bounds differ by constants are taken together, which keeps the loop's
// bounds simple enough for later proofs.
static RowInterval extend_hull(StageFuser *f, RowInterval hull, const RowInterval *rows, int level, Value *lag) {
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

static RowInterval all_positions(StageFuser *f, int level) {
  return extend_hull(f, no_interval(&f->b), stage_rows(f, level), level, build_index(&f->b, 0));
}

// The first value of the loop's index from `start` on, as if the loop had no bounds.
static Value *build_next_index(Builder *b, const Op *loop, int64_t step, Value *start) {
  Value *distance = build_binary(b, OP_SUBI, for_lower(loop), start);
  if (is_power_of_two(step)) return build_binary(b, OP_ADDI, start, build_binary_int(b, OP_ANDI, distance, step - 1));
  Value *whole = build_binary_int(b, OP_MULI, build_binary_int(b, OP_FLOORDIVSI, distance, step), step);
  return build_binary(b, OP_SUBI, for_lower(loop), whole);
}

// Where a stage is at the positions of the loops that are open, and whether it runs there.
typedef struct {
  Value *indices[MAX_PIPELINE_LEVELS];
  Value *runs;
} StagePoint;

static void build_stage(StageFuser *f, int stage, const StagePoint *point) {
  Op *guard = build_if_begin(&f->b, point->runs, NULL, 0);
  Op *inlined = stage_loop(f, stage, 0);
  for (int level = 0; level < f->pipeline->levels; level++) {
    Op *loop = stage_loop(f, stage, level);
    if (loop == inlined) op_move(loop, f->b.block, f->b.before);
    op_inline_block(f->b.context, loop, op_body(loop), &point->indices[level]);
  }
  build_if_end(&f->b, guard, NULL);
}

static void build_positions(StageFuser *f, RowInterval positions, const RowInterval *rows, int level,
                            StagePoint *points);

static void build_trip(StageFuser *f, const RowInterval *rows, int level, Value *position, StagePoint *points) {
  Builder *b = &f->b;
  for (int i = 0; i < stage_count(f); i++) {
    const Op *loop = stage_loop(f, i, level);
    Value *start = build_binary_int(b, OP_ADDI, position, lead_of(f, i, level));
    Value *row = points[i].indices[level] = build_next_index(b, loop, pipeline_step(f->pipeline, level), start);
    if (!level) points[i].runs = build_bool(b, true);
    points[i].runs = build_binary(b, OP_ANDI, points[i].runs, build_compare(b, CMPI_SGE, row, rows[i].first));
    points[i].runs = build_binary(b, OP_ANDI, points[i].runs, build_compare(b, CMPI_SLT, row, rows[i].end));
  }
  if (level + 1 < f->pipeline->levels)
    build_positions(f, all_positions(f, level + 1), stage_rows(f, level + 1), level + 1, points);
  else
    for (int i = 0; i < stage_count(f); i++) build_stage(f, i, &points[i]);
}

static Op *begin_positions(StageFuser *f, RowInterval positions, int level) {
  return build_for_begin(&f->b, positions.first, positions.end, build_index(&f->b, pipeline_step(f->pipeline, level)),
                         NULL, 0);
}

static void build_positions(StageFuser *f, RowInterval positions, const RowInterval *rows, int level,
                            StagePoint *points) {
  Op *loop = begin_positions(f, positions, level);
  build_trip(f, rows, level, for_index(loop), points);
  build_for_end(&f->b, loop, NULL);
}

static Op *begin_threaded_loop(StageFuser *f, RowInterval interval, Value *step) {
  return has_threads(f) ? build_parallel_begin(&f->b, &interval.first, &interval.end, &step, 1)
                        : build_for_begin(&f->b, interval.first, interval.end, step, NULL, 0);
}

static void end_threaded_loop(StageFuser *f, Op *loop) {
  if (loop->kind == OP_PARALLEL)
    build_parallel_end(&f->b, loop);
  else
    build_for_end(&f->b, loop, NULL);
}

static RowInterval clip(Builder *b, RowInterval interval, Value *start, Range offsets) {
  Value *first = build_binary(b, OP_MAXSI, interval.first, build_binary_int(b, OP_ADDI, start, offsets.least));
  return (RowInterval){first,
                       build_binary(b, OP_MINSI, interval.end, build_binary_int(b, OP_ADDI, start, offsets.greatest))};
}

// Opens the loop over strips, and clips the positions and the rows to the current strip.
static Op *begin_strips(StageFuser *f, RowInterval *positions, RowInterval *rows, int64_t tile) {
  Builder *b = &f->b;
  RowInterval all = extend_hull(f, no_interval(b), rows, 0, NULL);
  Op *strips = begin_threaded_loop(f, all, build_index(b, tile));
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

// A window keeps only the entries that are alive, each at its index modulo the window's size.
//   %T = memref.alloc(%h, %w) {sair.window = array<i64: 3, 0>}      T[y + 1, x]
//   %T = memref.alloc(%w) : memref<3x?xf32>                          T[(y + 1) mod 3, x]

// Avoids `remui`, which the vectoriser would take for a periodic border.
static Value *build_wrapped(Builder *b, Value *index, int64_t size) {
  if (is_power_of_two(size)) return build_binary_int(b, OP_ANDI, index, size - 1);
  return build_binary(b, OP_SUBI, index,
                      build_binary_int(b, OP_MULI, build_binary_int(b, OP_DIVUI, index, size), size));
}

static void redirect_access(Context *context, Op *access, Value *folded, const int64_t *window, Value *copy) {
  Builder b = builder_before(context, access);
  Value *indices[MAX_RANK] = {copy};
  int count = copy != NULL;
  for (int dim = 0; dim < access_memref(access)->type->rank; dim++)
    indices[count++] =
        window[dim] ? build_wrapped(&b, access_index(access, dim), window[dim]) : access_index(access, dim);
  access_redirect(context, access, folded, indices);
}

// Replaces a window by a small array that lives just around `around`. If `copy` is not null, there are `copies` such
// arrays, and the accesses go to that one.
static void fold_window(Context *context, Value *window, Op *around, Value *copy, int64_t copies) {
  const int64_t *kept = window_sizes(window);
  int rank = (int)window->type->rank, count = 0;
  Builder b = builder_before(context, around);
  b.loc = window->op->loc;
  Value *sizes[MAX_RANK], *lengths[MAX_RANK];
  int64_t shape[MAX_RANK];
  build_sizes(&b, window, sizes);
  if (copy) shape[count++] = copies;
  for (int dim = 0, dynamic = 0; dim < rank; dim++, count++) {
    shape[count] = kept[dim] ? kept[dim] : window->type->sizes[dim];
    if (shape[count] == DYNAMIC) lengths[dynamic++] = sizes[dim];
  }
  Value *folded = build_alloc(&b, OP_ALLOC, type_memref(context, window->type->element, shape, count), lengths);
  folded->name = window->name;
  b = builder_after(context, around);
  build_simple(&b, OP_DEALLOC, &folded, 1, NULL);

  FOR_EACH_USE (use, window) {
    Op *user = use->owner;
    b = builder_before(context, user);
    if (user->kind == OP_DEALLOC) {
      op_erase(user);
    } else if (user->kind == OP_DIM) {
      build_sizes(&b, window, sizes);
      op_replace(user, (Value *[]){build_list_entry(&b, sizes, rank, dim_index(user))});
    } else {
      redirect_access(context, user, folded, kept, copy);
    }
  }
  op_erase(window->op);
}

static void fuse_in_place(StageFuser *f, StagePoint *points) {
  const Pipeline *pipeline = f->pipeline;
  int64_t tile = pipeline_loop(pipeline).tile;
  RowInterval *rows = stage_rows(f, 0), covered = all_positions(f, 0);
  Op *strips = tile ? begin_strips(f, &covered, rows, tile) : NULL;
  build_positions(f, covered, rows, 0, points);
  Op *positions = f->b.before ? f->b.before->prev : f->b.block->last;
  if (strips) end_threaded_loop(f, strips);
  VEC_EACH (window, pipeline->windows) fold_window(f->b.context, *window, positions, NULL, 0);
}

// Skewing

// As many steps as the decision allows, but so that the passes are equally long, and divide among the threads.
static Value *build_steps_per_pass(StageFuser *f, RowInterval time) {
  Builder *b = &f->b;
  int64_t team = has_threads(f) ? machine_team(f->machine) : 1, most = pipeline_loop(f->pipeline).steps;
  Value *count = build_binary(b, OP_SUBI, build_binary(b, OP_MAXSI, time.end, time.first), time.first);
  count = build_binary_int(b, OP_MAXSI, count, 1);
  Value *passes = build_binary_int(b, OP_MULI, build_binary_int(b, OP_CEILDIVSI, count, most * team), team);
  return build_binary(b, OP_CEILDIVSI, count, passes);
}

static Value *build_lag(StageFuser *f, RowInterval time, Value *step) {
  return build_binary_int(&f->b, OP_MULI, build_binary(&f->b, OP_SUBI, step, time.first),
                          pipeline_loop(f->pipeline).skew);
}

// Goes through the steps of a pass once, to find the positions that they cover. The checks of those steps move into
// this loop.
static RowInterval build_pass_positions(StageFuser *f, Op *time_loop, RowInterval time, RowInterval pass) {
  Builder *b = &f->b;
  RowInterval hull = no_interval(b);
  Op *loop = build_for_begin(b, pass.first, pass.end, for_step(time_loop), (Value *[]){hull.first, hull.end}, 2);
  Map copies = {.arena = f->pipeline->arena};
  map_put(&copies, for_index(time_loop), for_index(loop));
  FOR_EACH_OP (op, op_body(time_loop)) {
    if (loop_is_stage(op) || op->kind == OP_DEALLOC || op_has(op, TERMINATOR)) continue;
    build_clone(b, op, &copies);
    if (!op->result_count) op_erase(op);
  }
  RowInterval *rows = stage_rows(f, 0);
  for (int i = 0; i < stage_count(f); i++)
    rows[i] = (RowInterval){value_copy(&copies, rows[i].first), value_copy(&copies, rows[i].end)};
  hull = (RowInterval){for_carried(loop, 0), for_carried(loop, 1)};
  hull = extend_hull(f, hull, rows, 0, build_lag(f, time, for_index(loop)));
  build_for_end(b, loop, (Value *[]){hull.first, hull.end});
  return (RowInterval){op_result(loop, 0), op_result(loop, 1)};
}

// The function that waits for the pass before. Its body is empty, so that the loops mean the same to whoever runs them
// in order.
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

static void fuse_skewed(StageFuser *f, StagePoint *points) {
  const Pipeline *pipeline = f->pipeline;
  Builder *b = &f->b;
  Op *time_loop = op_parent(pipeline_first(pipeline)), *first_stage = pipeline_first(pipeline);
  int64_t most_steps = pipeline_loop(pipeline).steps;
  RowInterval time = loop_interval(time_loop);
  VEC_EACH (window, pipeline->windows) op_move((*window)->op, time_loop->block, time_loop);
  *b = builder_before(b->context, time_loop);
  check_reach(b, time);
  Value *steps = build_steps_per_pass(f, time);
  Op *passes = begin_threaded_loop(f, time, steps);
  RowInterval pass = {.first = block_argument(op_body(passes), 0)};
  pass.end = build_binary(b, OP_MINSI, build_binary(b, OP_ADDI, pass.first, steps), time.end);
  Op *positions = begin_positions(f, build_pass_positions(f, time_loop, time, pass), 0);
  if (has_threads(f)) build_await(b, passes, build_binary(b, OP_ADDI, for_index(positions), for_step(positions)));
  Block *trip = b->block;
  build_for_end(b, positions, NULL);
  end_threaded_loop(f, passes);
  op_move(time_loop, trip, trip->last);
  op_set_operands(b->context, time_loop, (Value *[]){pass.first, pass.end, for_step(time_loop)}, 3);

  *b = builder_at_end(b->context, op_body(time_loop), first_stage->loc);
  Value *copy = build_binary(b, OP_SUBI, for_index(time_loop), pass.first);
  Value *position = build_binary(b, OP_SUBI, for_index(positions), build_lag(f, time, for_index(time_loop)));
  build_trip(f, stage_rows(f, 0), 0, position, points);
  VEC_EACH (window, pipeline->windows) fold_window(b->context, *window, positions, copy, most_steps);
}

// Moves the ops between the stages out of the way: frees after the last stage, and the rest before the first.
static void gather_stages(const Pipeline *pipeline) {
  Op *first = pipeline_first(pipeline), *last = pipeline_last(pipeline);
  for (Op *op = first, *next; op != last; op = next) {
    next = op->next;
    if (!loop_is_stage(op)) op_move(op, op->block, op->kind == OP_DEALLOC ? last->next : first);
  }
}

void fuse_stages(const Pipeline *pipeline, const Machine *machine) {
  gather_stages(pipeline);
  StageFuser f = {pipeline, machine, builder_before(pipeline->context, pipeline_first(pipeline))};
  VEC_EACH (stage, pipeline->stages)
    for (int level = 0; level < pipeline->levels; level++) check_reach(&f.b, loop_interval(stage->loops[level]));
  f.b = builder_after(pipeline->context, pipeline_last(pipeline));
  StagePoint *points = ARENA_NEW(pipeline->arena, StagePoint, pipeline->stages.count);
  (pipeline_loop(pipeline).steps ? fuse_skewed : fuse_in_place)(&f, points);
}
