// Packs an operand: copies it into panels, in the order in which the register tiles read it.
//   B[k, j]  →  P[j / width][k][j % width]
// The copy is an ordinary `sair.copy`, or a lifted operand's map. Its loops and its layout are ordinary decisions.
#include "lowering/schedule/register_tile.h"
#include "lowering/schedule/tiling.h"

// Makes the copy, and redirects the nest's reads of `ref` to it. A lifted operand needs no new op: its map is the copy.
static NestMember insert_copy(Scheduler *scheduler, const FusedNest *nest, const ReferenceGroup *ref) {
  Context *context = scheduler->context;
  NestMember copy = {.rank = (int)ref->array->type->shape->rank};
  VEC_EACH (entry, nest->members) {
    const NestMember *user = *entry;
    for (int i = 0; i < input_count(user->op); i++) {
      if (!ref_is_input(nest, ref, user, i)) continue;
      const Mapping *mapping = op_input(user->op, i).mapping;
      if (!copy.op) {
        Value *ranges[MAX_RANK];
        for (int dim = 0; dim < copy.rank; dim++) {
          copy.axes[dim] = axis_read(user, mapping, dim);
          ranges[dim] = nest->axes[copy.axes[dim]].range;
        }
        copy.op = ref->array->op;
        if (ref->operand) return copy;
        Builder b = builder_before(context, user->op);
        copy.op = build_copy(&b, domain_of_ranges(context, ranges, copy.rank, copy.rank),
                             input_identity(context, ref->array, copy.rank))
                      ->op;
      }
      op_set_input(context, user->op, i, (Input){op_result(copy.op, 0), mapping});
    }
  }
  return copy;
}

// The shape of a panel, as a tile of one row. An operand that the tile broadcasts has panels as wide as the tile's
// rows, if its source is contiguous along those. Otherwise it is copied as whole rows.
static RegisterTile panel_of(const Tiling *outer, const ReferenceGroup *ref) {
  const FusedNest *nest = outer->nest;
  const RegisterTile *tile = &nest->tile;
  if (axes_have(ref->axes, tile->vector_axis)) return *tile;
  int across = broadcast_panel_axis(nest, ref, tile);
  if (across == tile->unrolled_axis) return (RegisterTile){across, NO_AXIS, tile->rows, tile->rows, 1, 0, 0};
  return (RegisterTile){tiling_step(outer, across) > 1 ? across : NO_AXIS, NO_AXIS, tile->lanes, WHOLE, 1, 0, 0};
}

// The loops of the copy follow the source. If the source is contiguous along another axis than the panel, they
// transpose squares in registers.
static void add_copy_loops(Scheduler *scheduler, Tiling *tiling, const RegisterTile *tile, const ReferenceGroup *ref,
                           const int *order, int count) {
  int across = tile->vector_axis, contiguous = ref_contiguous_axis(tiling->nest, ref, tile->lanes);
  bool follows_panels = tile->width != WHOLE && ref->strides[across] != 1,
       transposes = follows_panels && contiguous != NO_AXIS;
  if (follows_panels) tiling_narrow(scheduler, tiling, across, tile->width, "packs one panel at a time");
  if (transposes) tiling_narrow(scheduler, tiling, across, tile->lanes, "packs one register's width of a panel");
  for (int i = 0; i < count; i++)
    tiling_narrow(scheduler, tiling, order[i], transposes && order[i] == contiguous ? tile->lanes : 1,
                  "packs in the order of the source");
  if (!follows_panels)
    tiling_narrow(scheduler, tiling, across, tile->width, "spreads a row of the source over the panels");
  TilingLevel *rows =
      transposes ? tiling_narrow(scheduler, tiling, contiguous, 1, "transposes a square in registers") : NULL;
  if (rows) rows->loop.unroll = tile->lanes;
  TilingLevel *lanes = tiling_narrow(scheduler, tiling, across, 1, "is contiguous in the panel");
  if (lanes) lanes->loop.vectorize = transposes || tile->width == WHOLE ? tile->lanes : tile->width;
}

// The dimensions of the packed buffer, as expressions of the copy's dimensions: the other parallel axes, the panel, the
// carried axes, and the place in the panel. An axis that `outer` has narrowed to one point is left out.
static const Mapping *panel_layout(Context *context, const Tiling *outer, const Tiling *tiling,
                                   const RegisterTile *tile, const NestMember *copy, const int *order, int count) {
  const FusedNest *nest = outer->nest;
  int across = tile->vector_axis, across_dim = member_dim(copy, across), rank = 0;
  Tiling panels = *outer;
  for (int i = outer->count; i < tiling->count; i++)
    if (tiling->levels[i].axis == across && tiling->levels[i].step == tile->width)
      panels.levels[panels.count++] = tiling->levels[i];

  const Expr *exprs[MAX_RANK + 1];
  bool has_panels = panels.count > outer->count;
  for (int i = 0; i < count; i++) {
    if (has_panels && axes_have(nest->carried, order[i])) {
      exprs[rank++] = tiling_stripe(context, &panels, panels.count, across, 0, across_dim);
      has_panels = false;
    }
    if (tiling_step(outer, order[i]) > 1)
      exprs[rank++] = tiling_stripe(context, outer, outer->count, order[i], 1, member_dim(copy, order[i]));
  }
  if (has_panels) exprs[rank++] = tiling_stripe(context, &panels, panels.count, across, 0, across_dim);
  if (across != NO_AXIS) exprs[rank++] = tiling_stripe(context, &panels, panels.count, across, 1, across_dim);
  return mapping_make(context, copy->rank, exprs, rank);
}

// The same layout over the names of the copy's loops, as a storage decision has it.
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

void pack_reference(Scheduler *scheduler, const Tiling *outer, const ReferenceGroup *ref, bool is_threaded) {
  Context *context = scheduler->context;
  const FusedNest *nest = outer->nest;
  NestMember copy = insert_copy(scheduler, nest, ref);
  RegisterTile panel = panel_of(outer, ref);
  AxisSet axes = member_axes(&copy, copy.rank) & ~axis_set(panel.vector_axis);
  int order[MAX_RANK], count = nest_order_axes(nest, axes & nest->parallel, order);
  count += nest_order_axes(nest, axes & nest->carried, order + count);

  Tiling tiling = *outer;
  add_copy_loops(scheduler, &tiling, &panel, ref, order, count);
  for (int i = outer->count; is_threaded && i < tiling.count && i < outer->count + 2; i++) {
    LoopDecision *loop = &tiling.levels[i].loop;
    loop->parallel = !loop->vectorize && !loop->unroll &&
                     (i == outer->count || tiling_trips(&tiling, i - 1) < (double)machine_tasks(scheduler->machine));
    if (loop->parallel) name_add_reason(scheduler, loop->name, "threads share the packing, as they will the panels");
  }
  Decisions decisions = decide_member(scheduler, &tiling, &copy);
  const char *reason = panel.vector_axis == NO_AXIS || ref->strides[panel.vector_axis] == 1
                           ? "the register tile reads this operand many times, and panels keep it dense in the cache"
                           : "the register tile reads this operand many times, across its layout";
  const Attr *layout =
      name_layout(context, &decisions, panel_layout(context, outer, &tiling, &panel, &copy, order, count));
  decisions.storage = &(StorageDecision){SPACE_MEMORY, name_create(scheduler, "packed", reason), layout};
  decisions.storage_count = 1;
  op_set_decisions(context, copy.op, &decisions);
}
