// Turns one strongly connected component into a kernel: a map, a reduction, or a scan whose ops all share a space.
#include "lowering/schedule/kernel.h"

#include "lowering/schedule/dependences.h"
#include "lowering/schedule/scatters.h"

static bool has_plain_inputs(const Op *op) {
  for (int i = 0; i < input_count(op); i++) {
    Input input = op_input(op, i);
    if (!mapping_is_plain(input.mapping)) return false;
    if (input.mapping->count && !type_is_scalar(input.value->type->element)) return false;
  }
  return true;
}

static bool writes_only_by_stores(const Op *op) {
  WALK_OPS (inner, op)
    if ((op_own_effects(inner) & WRITES) && (inner->kind != OP_STORE || op->kind != OP_MAP)) return false;
  return true;
}

static bool is_regular_op(const Op *op) {
  if (op->kind != OP_MAP && op->kind != OP_MAP_REDUCE && op->kind != OP_COPY && op->kind != OP_FBY) return false;
  for (int i = 0; i < op->result_count; i++)
    if (!type_is_scalar(op->results[i].type->element)) return false;
  return has_plain_inputs(op) && !(op_effects(op) & ALLOCATES) && writes_only_by_stores(op);
}

static void take_axes_from(Context *context, Kernel *kernel, Member *member) {
  const Shape *shape = domain_shape(context, member->op);
  kernel->rank = member->rank;
  for (int dim = 0; dim < member->rank; dim++) {
    member->axes[dim] = dim;
    kernel->axes[dim].range = domain_range(member->op, dim);
    *(dim < domain_parallel_rank(member->op) ? &kernel->parallel : &kernel->carried) |= axis_set(dim);
    kernel->anchors |= (AxisSet)mapping_dims(shape->dims[dim].dependency);
  }
}

// Spreads the axes of `user` to its producers on the cycle. False unless each reads the other at the same point.
static bool spread_axes(const Scheduler *scheduler, const Member *user, Map *placed, OpList *pending) {
  for (int i = 0; i < input_count(user->op); i++) {
    Input input = op_input(user->op, i);
    Member *producer = producer_of(scheduler, input.value);
    if (!producer || producer->kernel != user->kernel) continue;
    if (input.mapping->count != user->rank || producer->rank != user->rank) return false;
    bool is_placed = map_get(placed, producer);
    for (int dim = 0; dim < producer->rank; dim++) {
      int axis = axis_read(user, input.mapping, dim);
      if (is_placed && producer->axes[dim] != axis) return false;
      if (domain_range(producer->op, dim) != user->kernel->axes[axis].range) return false;
      producer->axes[dim] = axis;
    }
    if (!is_placed) VEC_PUSH(scheduler->arena, pending, producer->op);
    map_put(placed, producer, producer);
  }
  return true;
}

// Whether every `fby` runs along the kernel's carried axes, in their order.
static bool carries_alike(const Kernel *kernel) {
  int parallel_rank = __builtin_popcount(kernel->parallel);
  VEC_EACH (entry, kernel->members) {
    const Member *member = *entry;
    if (member->op->kind == OP_MAP_REDUCE) return false;
    if (member->op->kind != OP_FBY) continue;
    if (domain_parallel_rank(member->op) != parallel_rank) return false;
    for (int dim = parallel_rank; dim < kernel->rank; dim++)
      if (member->axes[dim] != dim) return false;
  }
  return kernel->carried;
}

static bool place_scan(Scheduler *scheduler, Kernel *kernel) {
  Member **fby = kernel->members.items;
  while ((*fby)->op->kind != OP_FBY) fby++;
  take_axes_from(scheduler->context, kernel, *fby);
  Map placed = {.arena = scheduler->arena};
  map_put(&placed, *fby, *fby);
  OpList pending = {0};
  VEC_PUSH(scheduler->arena, &pending, (*fby)->op);
  while (pending.count)
    if (!spread_axes(scheduler, map_get(&scheduler->members, VEC_POP(&pending)), &placed, &pending)) return false;
  kernel->is_scan = true;
  return (int)placed.count == kernel->members.count && carries_alike(kernel);
}

// A projection and an `fby` take their loops from this operand, whose order of points then matters to them.
static bool borrows_loops(const Use *use) {
  const Op *user = use->owner;
  return (op_is_projection(user) || user->kind == OP_FBY) && use_index(use) == user->operand_count - 1;
}

// Whether `projection` takes the last point of a scan's carried axes, and lends its loops no further.
static bool ends_scan(const Member *member, const Op *projection) {
  if (!member->kernel->is_scan || !has_plain_inputs(projection)) return false;
  FOR_EACH_USE (use, op_result(projection, 0))
    if (borrows_loops(use)) return false;
  const Mapping *mapping = op_input(projection, 0).mapping;
  AxisSet projected = 0;
  for (int dim = 0; dim < mapping->count; dim++)
    if (mapping->exprs[dim]->dim >= domain_parallel_rank(projection)) projected |= axis_set(member->axes[dim]);
  return projected == member->kernel->carried;
}

static bool lends_loops(const Member *member) {
  for (int i = 0; i < member->op->result_count; i++) {
    FOR_EACH_USE (use, op_result(member->op, i)) {
      if (!borrows_loops(use) || kernel_contains(member->kernel, use->owner)) continue;
      if (use->owner->kind == OP_FBY || !ends_scan(member, use->owner)) return true;
    }
  }
  return false;
}

// A map whose points depend on each other along one axis is a scan through memory. With no other axis, or with two of
// that kind, plain loops do as well.
static bool respects_dependences(Kernel *kernel) {
  AxisSet ordered = 0;
  VEC_EACH (member, kernel->members) {
    FOR_EACH_AXIS (axis, kernel->parallel)
      if (!members_agree(*member, axis, *member, axis)) ordered |= axis_set(axis);
    for (Member **other = kernel->members.items; other < member; other++)
      if (members_meet(*member, *other)) return false;
  }
  if (!ordered) return true;
  if (!kernel->carried && op_only_scatters(kernel->members.items[0]->op)) return kernel->scatters = true;
  if (kernel->carried || ordered == kernel->parallel || (ordered & (ordered - 1)) || (ordered & kernel->anchors))
    return false;
  kernel->parallel &= ~ordered;
  kernel->carried = ordered;
  return kernel->is_scan = true;
}

static bool place_members(Scheduler *scheduler, Kernel *kernel) {
  VEC_EACH (member, kernel->members)
    if (!is_regular_op((*member)->op)) return false;
  Member *first = kernel->members.items[0];
  if (kernel->members.count > 1) {
    if (!place_scan(scheduler, kernel)) return false;
  } else {
    if (first->op->kind == OP_FBY) return false;
    take_axes_from(scheduler->context, kernel, first);
  }
  VEC_EACH (member, kernel->members)
    if (lends_loops(*member)) return false;
  return respects_dependences(kernel);
}

Kernel *kernel_create(Scheduler *scheduler, OpList component) {
  Kernel *kernel = ARENA_NEW(scheduler->arena, Kernel, 1);
  kernel->scheduler = scheduler;
  VEC_EACH (op, component) {
    Member *member = ARENA_NEW(scheduler->arena, Member, 1);
    *member = (Member){.op = *op, .kernel = kernel, .phase = PHASE_MAIN, .rank = domain_rank(*op)};
    member_find_uses(scheduler, member);
    VEC_PUSH(scheduler->arena, &kernel->members, member);
    map_put(&scheduler->members, *op, member);
  }
  kernel->is_irregular = !place_members(scheduler, kernel);
  kernel->is_operand = !kernel->is_irregular && map_get(&scheduler->lifted, component.items[0]);
  return kernel;
}

int member_dim(const Member *member, int axis) {
  for (int dim = 0; dim < member->rank; dim++)
    if (member->axes[dim] == axis) return dim;
  return -1;
}

AxisSet member_axes(const Member *member, int rank) {
  AxisSet axes = 0;
  for (int dim = 0; dim < rank; dim++) axes |= axis_set(member->axes[dim]);
  return axes;
}

double kernel_points(const Kernel *kernel, AxisSet axes) {
  double points = 1;
  FOR_EACH_AXIS (axis, axes) points *= (double)kernel->axes[axis].extent;
  return points;
}

bool kernel_knows_extents(const Kernel *kernel, AxisSet axes) {
  FOR_EACH_AXIS (axis, axes)
    if (!kernel->axes[axis].is_known) return false;
  return true;
}
