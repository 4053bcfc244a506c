#include "lowering/schedule/packing.h"

#include "lowering/schedule/register_tile.h"
#include "lowering/schedule/streams.h"

// Makes the copy, as a member of the kernel, and redirects the reads of `stream` to it. A lifted operand is its own.
static Member insert_copy(Scheduler *scheduler, const Kernel *kernel, const Stream *stream) {
  Context *context = scheduler->context;
  Member copy = {.rank = (int)stream->array->type->shape->rank};
  VEC_EACH (entry, kernel->members) {
    const Member *user = *entry;
    for (int i = 0; i < input_count(user->op); i++) {
      if (!stream_is_input(kernel, stream, user, i)) continue;
      const Mapping *mapping = op_input(user->op, i).mapping;
      if (!copy.op) {
        Value *ranges[MAX_RANK];
        for (int dim = 0; dim < copy.rank; dim++) {
          copy.axes[dim] = axis_read(user, mapping, dim);
          ranges[dim] = kernel->axes[copy.axes[dim]].range;
        }
        copy.op = stream->array->op;
        if (stream->operand) return copy;
        Builder b = builder_before(context, user->op);
        copy.op = build_copy(&b, domain_of_ranges(context, ranges, copy.rank, copy.rank),
                             input_identity(context, stream->array, copy.rank))
                      ->op;
      }
      op_set_input(context, user->op, i, (Input){op_result(copy.op, 0), mapping});
    }
  }
  return copy;
}

// The shape of a panel, as a tile of one row. An operand that is broadcast has panels of the tile's rows if its source
// is contiguous along them, and otherwise none.
static RegisterTile panel_of(const Nest *outer, const Stream *stream) {
  const Kernel *kernel = outer->kernel;
  const RegisterTile *tile = &kernel->tile;
  if (axes_have(stream->axes, tile->vector_axis)) return *tile;
  int across = broadcast_panel_axis(kernel, stream, tile);
  if (across == tile->unrolled_axis) return (RegisterTile){across, NO_AXIS, tile->rows, tile->rows, 1, 0, 0};
  return (RegisterTile){nest_step(outer, across) > 1 ? across : NO_AXIS, NO_AXIS, tile->lanes, WHOLE, 1, 0, 0};
}

// The loops of the copy follow the source. Across a source that is contiguous along another axis, they copy squares.
static void add_copy_loops(Scheduler *scheduler, Nest *nest, const RegisterTile *tile, const Stream *stream,
                           const int *order, int count) {
  int across = tile->vector_axis, contiguous = stream_contiguous_axis(nest->kernel, stream, tile->lanes);
  bool follows_panels = tile->width != WHOLE && stream->strides[across] != 1,
       transposes = follows_panels && contiguous != NO_AXIS;
  if (follows_panels) nest_narrow(scheduler, nest, across, tile->width, "packs one panel at a time");
  if (transposes) nest_narrow(scheduler, nest, across, tile->lanes, "packs one register's width of a panel");
  for (int i = 0; i < count; i++)
    nest_narrow(scheduler, nest, order[i], transposes && order[i] == contiguous ? tile->lanes : 1,
                "packs in the order of the source");
  if (!follows_panels) nest_narrow(scheduler, nest, across, tile->width, "spreads a row of the source over the panels");
  Level *rows = transposes ? nest_narrow(scheduler, nest, contiguous, 1, "transposes a square in registers") : NULL;
  if (rows) rows->loop.unroll = tile->lanes;
  Level *lanes = nest_narrow(scheduler, nest, across, 1, "is contiguous in the panel");
  if (lanes) lanes->loop.vectorize = transposes || tile->width == WHOLE ? tile->lanes : tile->width;
}

// The panels' dimensions as expressions of the copy's own.
static const Mapping *panel_layout(Context *context, const Nest *outer, const Nest *nest, const RegisterTile *tile,
                                   const Member *copy, const int *order, int count) {
  const Kernel *kernel = outer->kernel;
  int across = tile->vector_axis, across_dim = member_dim(copy, across), rank = 0;
  Nest panels = *outer;
  for (int i = outer->count; i < nest->count; i++)
    if (nest->levels[i].axis == across && nest->levels[i].step == tile->width)
      panels.levels[panels.count++] = nest->levels[i];

  const Expr *exprs[MAX_RANK + 1];
  bool has_panels = panels.count > outer->count;
  for (int i = 0; i < count; i++) {
    if (has_panels && axes_have(kernel->carried, order[i])) {
      exprs[rank++] = nest_stripe(context, &panels, panels.count, across, 0, across_dim);
      has_panels = false;
    }
    if (nest_step(outer, order[i]) > 1)
      exprs[rank++] = nest_stripe(context, outer, outer->count, order[i], 1, member_dim(copy, order[i]));
  }
  if (has_panels) exprs[rank++] = nest_stripe(context, &panels, panels.count, across, 0, across_dim);
  if (across != NO_AXIS) exprs[rank++] = nest_stripe(context, &panels, panels.count, across, 1, across_dim);
  return mapping_make(context, copy->rank, exprs, rank);
}

// The same layout over the names of the copy's loops.
static const Attr *name_layout(Context *context, const Decisions *decisions, const Mapping *layout) {
  const Expr *iterators[MAX_LOOPS];
  const char *names[MAX_LOOPS];
  for (int i = 0; i < decisions->loop_count; i++) {
    iterators[i] = decisions->loops[i].iter;
    names[i] = decisions->loops[i].name;
  }
  const Mapping *point =
      mapping_invert(context, mapping_make(context, layout->domain_rank, iterators, decisions->loop_count));
  return attr_named_mapping(context, names, mapping_compose(context, point, layout));
}

void stream_pack(Scheduler *scheduler, const Nest *outer, const Stream *stream, bool is_threaded) {
  Context *context = scheduler->context;
  const Kernel *kernel = outer->kernel;
  Member copy = insert_copy(scheduler, kernel, stream);
  RegisterTile panel = panel_of(outer, stream);
  AxisSet axes = member_axes(&copy, copy.rank) & ~axis_set(panel.vector_axis);
  int order[MAX_RANK], count = kernel_order_axes(kernel, axes & kernel->parallel, order);
  count += kernel_order_axes(kernel, axes & kernel->carried, order + count);

  Nest nest = *outer;
  add_copy_loops(scheduler, &nest, &panel, stream, order, count);
  for (int i = outer->count; is_threaded && i < nest.count && i < outer->count + 2; i++) {
    LoopDecision *loop = &nest.levels[i].loop;
    loop->parallel = !loop->vectorize && !loop->unroll &&
                     (i == outer->count || nest_trips(&nest, i - 1) < (double)machine_tasks(scheduler->machine));
  }
  Decisions decisions = nest_decide(scheduler, &nest, &copy);
  const char *reason = panel.vector_axis == NO_AXIS || stream->strides[panel.vector_axis] == 1
                           ? "the register tile reads this operand many times, and panels keep it dense in the cache"
                           : "the register tile reads this operand many times, across its layout";
  const Attr *layout =
      name_layout(context, &decisions, panel_layout(context, outer, &nest, &panel, &copy, order, count));
  decisions.storage = &(StorageDecision){SPACE_MEMORY, name_create(scheduler, "packed", reason), layout};
  decisions.storage_count = 1;
  op_set_decisions(context, copy.op, &decisions);
}
