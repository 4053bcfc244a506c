// Groups the ops of a program into loop nests. Each strongly connected component starts as a nest of its own: a map, a
// reduction or a scan. Then, from the last to the first, each joins the nest of its earliest user if it can. All its
// other users run later, so no cycle arises.
//   T[i] = 0;   S[i] = T[i] + Σ_k A[i, k];   Y[i] = exp(S[i])      →      for i { t = 0;  for k { … };  Y[i] = exp(s) }
// Such fusion repeats nothing, so the fuser has nothing to price, and this file only tests legality.
#include "lowering/prepare/prepare.h"
#include "lowering/rewrite/rewrite.h"
#include "lowering/schedule/nest.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_NEST_MEMBERS = 48 }; // LLVM's time grows faster than the length of a loop body.

int member_dim(const NestMember *member, int axis) {
  for (int dim = 0; dim < member->rank; dim++)
    if (member->axes[dim] == axis) return dim;
  return -1;
}

AxisSet member_axes(const NestMember *member, int rank) {
  AxisSet axes = 0;
  for (int dim = 0; dim < rank; dim++) axes |= axis_set(member->axes[dim]);
  return axes;
}

// Dependences through memory

static void add_operand_uses(Scheduler *scheduler, const Op *op, MemoryUses *uses) {
  for (int i = 0; i < input_count(op); i++) {
    const Op *operand = op_input(op, i).value->op;
    if (!map_get(&scheduler->lifted, operand)) continue;
    MemoryUses own = op_contested_uses(scheduler->context, scheduler->arena, operand, scheduler->writes);
    VEC_EACH (use, own) VEC_PUSH(scheduler->arena, uses, *use);
    add_operand_uses(scheduler, operand, uses);
  }
}

static void member_find_uses(Scheduler *scheduler, NestMember *member) {
  member->uses = op_contested_uses(scheduler->context, scheduler->arena, member->op, scheduler->writes);
  add_operand_uses(scheduler, member->op, &member->operand_uses);
}

// Whether either op meets what the other's lifted operands read. Those may be packed ahead of both ops.
static bool operands_meet(const NestMember *a, const NestMember *b) {
  return memory_uses_meet(a->operand_uses, b->uses) || memory_uses_meet(a->uses, b->operand_uses);
}

static bool members_meet(const NestMember *a, const NestMember *b) {
  return memory_uses_meet(a->uses, b->uses) || operands_meet(a, b);
}

// Each axis is numbered as in its own member's nest.
static bool members_agree(const NestMember *a, int a_axis, const NestMember *b, int b_axis) {
  return !operands_meet(a, b) && memory_uses_agree(a->uses, member_dim(a, a_axis), b->uses, member_dim(b, b_axis));
}

bool nests_meet(const FusedNest *a, const FusedNest *b) {
  for (int i = 0; a->scheduler->writes.count && i < a->members.count; i++)
    VEC_EACH (other, b->members)
      if (members_meet(a->members.items[i], *other)) return true;
  return false;
}

bool nests_agree(const FusedNest *a, int a_axis, const FusedNest *b, int b_axis) {
  for (int i = 0; a->scheduler->writes.count && i < a->members.count; i++)
    VEC_EACH (other, b->members)
      if (!members_agree(a->members.items[i], a_axis, *other, b_axis)) return false;
  return true;
}

// The nest of one component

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

static void take_axes_from(Context *context, FusedNest *nest, NestMember *member) {
  const Shape *shape = domain_shape(context, member->op);
  nest->rank = member->rank;
  for (int dim = 0; dim < member->rank; dim++) {
    member->axes[dim] = dim;
    nest->axes[dim].range = domain_range(member->op, dim);
    *(dim < domain_parallel_rank(member->op) ? &nest->parallel : &nest->carried) |= axis_set(dim);
    nest->bounding |= (AxisSet)mapping_dims(shape->dims[dim].dependency);
  }
}

// Gives the axes of `user` to its producers on the same cycle. Fails unless each is read at the user's own point.
static bool propagate_axes(const Scheduler *scheduler, const NestMember *user, Map *placed, OpList *pending) {
  for (int i = 0; i < input_count(user->op); i++) {
    Input input = op_input(user->op, i);
    NestMember *producer = producer_of(scheduler, input.value);
    if (!producer || producer->nest != user->nest) continue;
    if (input.mapping->count != user->rank || producer->rank != user->rank) return false;
    bool is_placed = map_get(placed, producer);
    for (int dim = 0; dim < producer->rank; dim++) {
      int axis = axis_read(user, input.mapping, dim);
      if (is_placed && producer->axes[dim] != axis) return false;
      if (domain_range(producer->op, dim) != user->nest->axes[axis].range) return false;
      producer->axes[dim] = axis;
    }
    if (!is_placed) VEC_PUSH(scheduler->arena, pending, producer->op);
    map_put(placed, producer, producer);
  }
  return true;
}

// Whether every `fby` runs along the nest's carried axes, in their order.
static bool carries_alike(const FusedNest *nest) {
  int parallel_rank = __builtin_popcount(nest->parallel);
  VEC_EACH (entry, nest->members) {
    const NestMember *member = *entry;
    if (member->op->kind == OP_MAP_REDUCE) return false;
    if (member->op->kind != OP_FBY) continue;
    if (domain_parallel_rank(member->op) != parallel_rank) return false;
    for (int dim = parallel_rank; dim < nest->rank; dim++)
      if (member->axes[dim] != dim) return false;
  }
  return nest->carried;
}

// Finds the axes of a cycle's ops, starting from an `fby`. Fails unless they all share one iteration space.
static bool place_scan(Scheduler *scheduler, FusedNest *nest) {
  NestMember **fby = nest->members.items;
  while ((*fby)->op->kind != OP_FBY) fby++;
  take_axes_from(scheduler->context, nest, *fby);
  Map placed = {.arena = scheduler->arena};
  map_put(&placed, *fby, *fby);
  OpList pending = {0};
  VEC_PUSH(scheduler->arena, &pending, (*fby)->op);
  while (pending.count)
    if (!propagate_axes(scheduler, map_get(&scheduler->members, VEC_POP(&pending)), &placed, &pending)) return false;
  nest->is_scan = true;
  return (int)placed.count == nest->members.count && carries_alike(nest);
}

// Whether the user is a projection or an `fby` that takes its loops from this operand, and so depends on their order.
static bool inherits_loops(const Use *use) {
  const Op *user = use->owner;
  return (op_is_projection(user) || user->kind == OP_FBY) && use_index(use) == user->operand_count - 1;
}

// Whether `projection` takes the last point of a scan's carried axes, and no op inherits loops from it in turn.
static bool ends_scan(const NestMember *member, const Op *projection) {
  if (!member->nest->is_scan || !has_plain_inputs(projection)) return false;
  FOR_EACH_USE (use, op_result(projection, 0))
    if (inherits_loops(use)) return false;
  const Mapping *mapping = op_input(projection, 0).mapping;
  AxisSet projected = 0;
  for (int dim = 0; dim < mapping->count; dim++)
    if (mapping->exprs[dim]->dim >= domain_parallel_rank(projection)) projected |= axis_set(member->axes[dim]);
  return projected == member->nest->carried;
}

// Whether an op outside the nest inherits the member's loops, so that they cannot be chosen freely.
static bool has_inheriting_user(const NestMember *member) {
  for (int i = 0; i < member->op->result_count; i++) {
    FOR_EACH_USE (use, op_result(member->op, i)) {
      if (!inherits_loops(use) || nest_contains(member->nest, use->owner)) continue;
      if (use->owner->kind == OP_FBY || !ends_scan(member, use->owner)) return true;
    }
  }
  return false;
}

static Value *outer_array(const Op *map, const Op *access) {
  const Value *memref = access_memref(access);
  return memref->block == op_body(map) ? outer_scalar(op_operand(map, memref->index)) : NULL;
}

// Whether `op` is a map that stores only through computed indices, and only to arrays that overlap no other.
static bool op_only_scatters(const Op *op) {
  WALK_OPS (store, op)
    if (store->kind == OP_STORE &&
        (!op_is_scatter(op, store) || !outer_array(op, store) || !memref_origin(outer_array(op, store))))
      return false;
  return op->kind == OP_MAP && op_holds(op, OP_STORE);
}

// Tests a nest's dependences on itself. A map whose points depend on each other along one axis becomes a scan through
// memory, and one that only scatters is marked so. With no other axis, or with two such axes, plain loops do as well.
static bool respects_dependences(FusedNest *nest) {
  AxisSet ordered = 0;
  VEC_EACH (member, nest->members) {
    FOR_EACH_AXIS (axis, nest->parallel)
      if (!members_agree(*member, axis, *member, axis)) ordered |= axis_set(axis);
    for (NestMember **other = nest->members.items; other < member; other++)
      if (members_meet(*member, *other)) return false;
  }
  if (!ordered) return true;
  if (!nest->carried && op_only_scatters(nest->members.items[0]->op)) return nest->scatters = true;
  if (nest->carried || ordered == nest->parallel || (ordered & (ordered - 1)) || (ordered & nest->bounding))
    return false;
  nest->parallel &= ~ordered;
  nest->carried = ordered;
  return nest->is_scan = true;
}

// Finds the axes of a new nest. Fails if the nest is irregular.
static bool place_members(Scheduler *scheduler, FusedNest *nest) {
  VEC_EACH (member, nest->members)
    if (!is_regular_op((*member)->op)) return false;
  NestMember *first = nest->members.items[0];
  if (nest->members.count > 1) {
    if (!place_scan(scheduler, nest)) return false;
  } else {
    if (first->op->kind == OP_FBY) return false;
    take_axes_from(scheduler->context, nest, first);
  }
  VEC_EACH (member, nest->members)
    if (has_inheriting_user(*member)) return false;
  return respects_dependences(nest);
}

static FusedNest *nest_of_component(Scheduler *scheduler, OpList component, int place) {
  FusedNest *nest = ARENA_NEW(scheduler->arena, FusedNest, 1);
  nest->scheduler = scheduler;
  VEC_EACH (op, component) {
    NestMember *member = ARENA_NEW(scheduler->arena, NestMember, 1);
    *member = (NestMember){.op = *op, .nest = nest, .phase = PHASE_MAIN, .rank = domain_rank(*op), .place = place};
    member_find_uses(scheduler, member);
    VEC_PUSH(scheduler->arena, &nest->members, member);
    map_put(&scheduler->members, *op, member);
  }
  nest->is_irregular = !place_members(scheduler, nest);
  nest->is_operand = !nest->is_irregular && map_get(&scheduler->lifted, component.items[0]);
  return nest;
}

// Joining a nest to a later one, its target

// Where the axes of a nest lie among those of its target.
typedef struct {
  int axes[MAX_RANK];  // NO_AXIS where no use says.
  AxisSet covered;     // The target's axes that occur in `axes`.
  NestPhase first_use; // The earliest phase of the target that needs the nest.
} AxisPlacement;

static NestMember *user_member(const Scheduler *scheduler, const Use *use) {
  return map_get(&scheduler->members, use->owner);
}

static bool reads_init(const Use *use) {
  const Op *user = use->owner;
  return (user->kind == OP_FBY || user->kind == OP_MAP_REDUCE) && use_input_index(use) < user->result_count;
}

static FusedNest *earliest_user(const Scheduler *scheduler, const FusedNest *nest) {
  FusedNest *earliest = NULL;
  VEC_EACH (member, nest->members)
    for (int i = 0; i < (*member)->op->result_count; i++)
      FOR_EACH_USE (use, op_result((*member)->op, i)) {
        const NestMember *user = user_member(scheduler, use);
        if (user && user->nest != nest && (!earliest || user->nest->position > earliest->position))
          earliest = user->nest;
      }
  return earliest;
}

static bool place_use(const NestMember *producer, const NestMember *user, const Use *use, AxisPlacement *placement) {
  const Mapping *mapping = use_input(use).mapping;
  for (int dim = 0; dim < mapping->count; dim++) {
    int axis = axis_read(user, mapping, dim), *placed = &placement->axes[producer->axes[dim]];
    if (user->nest->axes[axis].range != domain_range(producer->op, dim)) return false;
    if (*placed != NO_AXIS && *placed != axis) return false;
    *placed = axis;
    placement->covered |= axis_set(axis);
  }
  NestPhase phase = reads_init(use) ? PHASE_PROLOGUE : user->phase;
  if (phase < placement->first_use) placement->first_use = phase;
  return true;
}

// Places a nest by the target's uses of it. Fails unless they all read it at the same point.
static bool find_placement(const Scheduler *scheduler, const FusedNest *nest, const FusedNest *target,
                           AxisPlacement *placement) {
  *placement = (AxisPlacement){.first_use = PHASE_EPILOGUE};
  for (int axis = 0; axis < MAX_RANK; axis++) placement->axes[axis] = NO_AXIS;
  VEC_EACH (member, nest->members)
    for (int i = 0; i < (*member)->op->result_count; i++)
      FOR_EACH_USE (use, op_result((*member)->op, i)) {
        const NestMember *user = user_member(scheduler, use);
        if (user && user->nest == target && !place_use(*member, user, use, placement)) return false;
      }
  return true;
}

// Whether two inputs read results of one op, each over all the dimensions of its user. If so, they give the placement.
static bool align_inputs(const NestMember *member, Input input, const NestMember *sibling, Input other,
                         AxisPlacement *placement) {
  if (input.value->op != other.value->op || input.mapping->count != member->rank ||
      other.mapping->count != sibling->rank)
    return false;
  *placement = (AxisPlacement){.first_use = sibling->phase};
  for (int dim = 0; dim < member->rank; dim++) {
    int own = axis_read(member, input.mapping, dim), axis = axis_read(sibling, other.mapping, dim);
    if (member->nest->axes[own].range != sibling->nest->axes[axis].range) return false;
    placement->axes[own] = axis;
    placement->covered |= axis_set(axis);
  }
  return member->rank > 0;
}

// Places a map beside a map of `target` that has the same producer, so that this producer can then join them both.
static bool find_sibling(const FusedNest *nest, const FusedNest *target, AxisPlacement *placement) {
  const NestMember *member = nest->members.items[0];
  if (nest->carried || target->carried) return false;
  VEC_EACH (sibling, target->members)
    for (int i = 0; i < input_count(member->op); i++)
      for (int j = 0; j < input_count((*sibling)->op); j++)
        if (align_inputs(member, op_input(member->op, i), *sibling, op_input((*sibling)->op, j), placement))
          return true;
  return false;
}

// Whether the bodies of two maps of one rank take the same memref, and so are likely to share loads.
static bool share_a_memref(const Op *a, const Op *b) {
  if (a->kind != OP_MAP || b->kind != OP_MAP || domain_rank(a) != domain_rank(b)) return false;
  for (int i = 0; i < input_count(a); i++)
    for (int j = 0; op_input(a, i).value->type->element->rank >= domain_rank(a) && j < input_count(b); j++)
      if (op_input(a, i).value == op_input(b, j).value && op_input(a, i).value->type->element->kind == TYPE_MEMREF)
        return true;
  return false;
}

// Places a map or a scan before the ops of `target` that it meets in memory, or shares loads with. Its ranges must be
// those of the target's first axes.
static bool find_memory_neighbour(const FusedNest *nest, const FusedNest *target, AxisPlacement *placement) {
  if (nest->rank > target->rank || (nest->carried && !nest->is_scan) || nest->bounding || target->bounding)
    return false;
  *placement = (AxisPlacement){.first_use = PHASE_EPILOGUE};
  for (int axis = 0; axis < nest->rank; axis++) {
    if (nest->axes[axis].range != target->axes[axis].range) return false;
    placement->axes[axis] = axis;
    placement->covered |= axis_set(axis);
  }
  bool meets = false;
  VEC_EACH (member, nest->members)
    VEC_EACH (other, target->members) {
      bool shares_loads = !target->carried && !nest->carried && share_a_memref((*member)->op, (*other)->op);
      if (!shares_loads && !members_meet(*member, *other)) continue;
      if ((*other)->phase < placement->first_use) placement->first_use = (*other)->phase;
      meets = true;
    }
  return meets;
}

// Whether `member`, in this phase of the target, would still run before each point of `other` that it meets.
static bool stays_before(const NestMember *member, const NestMember *other, const AxisPlacement *placement,
                         NestPhase phase) {
  if (!members_meet(member, other)) return true;
  if (phase > other->phase || operands_meet(member, other)) return false;
  AxisSet shared = other->nest->parallel | (phase == other->phase ? other->nest->carried : 0);
  for (int axis = 0; axis < member->nest->rank; axis++)
    if (axes_have(shared, placement->axes[axis]) && !members_agree(member, axis, other, placement->axes[axis]))
      return false;
  return true;
}

// A scatter shares its loops only with maps, and keeps the order of its axes.
static bool suits_scatters(const FusedNest *target, const FusedNest *nest, const AxisPlacement *placement) {
  for (int axis = 0; nest->scatters && axis < nest->rank; axis++)
    if (placement->axes[axis] != axis) return false;
  return !(target->scatters || nest->scatters) || !(target->carried | nest->carried);
}

// The target's ops become the epilogue of a reduction, whose carried axes follow the target's own.
static void absorb_reduction(FusedNest *target, const FusedNest *reduction, AxisPlacement *placement) {
  VEC_EACH (member, target->members) (*member)->phase = PHASE_EPILOGUE;
  FOR_EACH_AXIS (axis, reduction->carried) {
    placement->axes[axis] = target->rank;
    target->carried |= axis_set(target->rank);
    target->axes[target->rank++] = reduction->axes[axis];
  }
}

// The target's ops run inside a scan. They take its numbering of the axes, since that gives the order of the carried
// ones.
static void absorb_scan(FusedNest *target, const FusedNest *scan, AxisPlacement *placement) {
  int scan_axis[MAX_RANK] = {0};
  for (int axis = 0; axis < scan->rank; axis++) {
    scan_axis[placement->axes[axis]] = axis;
    placement->axes[axis] = axis;
  }
  VEC_EACH (member, target->members)
    for (int dim = 0; dim < (*member)->rank; dim++) (*member)->axes[dim] = scan_axis[(*member)->axes[dim]];
  memcpy(target->axes, scan->axes, sizeof target->axes);
  target->is_scan = true;
  target->parallel = scan->parallel;
  target->carried = scan->carried;
  target->bounding = 0;
}

static void move_members(Scheduler *scheduler, FusedNest *target, const FusedNest *nest, const AxisPlacement *placement,
                         NestPhase phase) {
  FOR_EACH_AXIS (axis, nest->bounding) target->bounding |= axis_set(placement->axes[axis]);
  VEC_EACH (entry, nest->members) {
    NestMember *member = *entry;
    member->nest = target;
    member->phase = phase;
    for (int dim = 0; dim < member->rank; dim++) member->axes[dim] = placement->axes[member->axes[dim]];
    VEC_PUSH(scheduler->arena, &target->members, member);
  }
}

// A nest over all the axes of its target joins the main phase. A map over just the parallel axes joins the prologue or
// the epilogue.
static bool try_join(Scheduler *scheduler, FusedNest *target, const FusedNest *nest, bool target_uses_it) {
  if (target->is_irregular || nest->is_irregular || target->is_operand || nest->is_operand) return false;
  AxisPlacement placement = {0};
  if (target_uses_it ? !find_placement(scheduler, nest, target, &placement)
                     : !find_sibling(nest, target, &placement) && !find_memory_neighbour(nest, target, &placement))
    return false;
  if (target->members.count >= MAX_NEST_MEMBERS && placement.first_use != PHASE_PROLOGUE) return false;

  if (!suits_scatters(target, nest, &placement)) return false;
  bool is_whole = placement.covered == (target->parallel | target->carried);
  if (is_whole ? nest->carried && target->carried : placement.covered != target->parallel || nest->carried)
    return false;
  NestPhase phase = is_whole ? PHASE_MAIN : placement.first_use == PHASE_EPILOGUE ? PHASE_EPILOGUE : PHASE_PROLOGUE;
  VEC_EACH (member, nest->members)
    VEC_EACH (other, target->members)
      if (!stays_before(*member, *other, &placement, phase)) return false;
  if (nest->is_scan)
    absorb_scan(target, nest, &placement);
  else if (nest->carried)
    absorb_reduction(target, nest, &placement);
  target->scatters |= nest->scatters;
  move_members(scheduler, target, nest, &placement, phase);
  return true;
}

// The nests of a program

// Whether `op` computes nothing in a loop: it has no results, or its results are ready on entry.
static bool needs_no_nest(const Op *op) {
  if (op->kind != OP_DYN_RANGE) return !op_has(op, COMPUTES) && op->kind != OP_FBY && !op_is_projection(op);
  for (int i = 0; i < op->operand_count; i++)
    if (!value_is(op_operand(op, i), OP_FROM_SCALAR)) return false;
  return true;
}

// The strongly connected components of `ops`, whose ids it sets. With `within_point`, a value that an `fby` carries is
// no edge.
static Components find_components(Arena *arena, OpList ops, bool within_point) {
  IntList *edges = ARENA_NEW(arena, IntList, ops.count);
  for (int v = 0; v < ops.count; v++) ops.items[v]->id = v;
  for (int v = 0; v < ops.count; v++) {
    const Op *op = ops.items[v];
    for (int i = 0; i < op->operand_count - (within_point && op->kind == OP_FBY); i++) {
      const Op *producer = op_operand(op, i)->op;
      if (producer->id >= 0 && producer->id < ops.count && ops.items[producer->id] == producer)
        VEC_PUSH(arena, &edges[v], producer->id);
    }
  }
  return components_find(arena, edges, ops.count);
}

// The ops of a component, users before their producers within one point.
static OpList component_ops(Arena *arena, OpList ops, IntList component) {
  OpList members = {0}, sorted = {0};
  VEC_EACH (vertex, component) VEC_PUSH(arena, &members, ops.items[*vertex]);
  if (members.count == 1) return members;
  Components order = find_components(arena, members, true);
  while (order.count) VEC_PUSH(arena, &sorted, members.items[VEC_POP(&order).items[0]]);
  return sorted;
}

static OpList ordered_ops(Arena *arena, const Op *program) {
  OpList ops = {0};
  FOR_EACH_OP (op, op_body(program))
    if (!needs_no_nest(op)) VEC_PUSH(arena, &ops, op);
  return ops;
}

// No op may use a later one, other than as the value of an `fby`. And the order of the components, which the nests
// follow, must not move one effect past another.
bool effects_stay_in_order(Arena *arena, const Op *program) {
  Map defined = {.arena = arena};
  FOR_EACH_OP (op, op_body(program)) {
    for (int i = 0; op->kind != OP_FROM_SCALAR && i < op->operand_count - (op->kind == OP_FBY); i++)
      if (!map_get(&defined, op_operand(op, i)->op)) return false;
    map_put(&defined, op, op);
  }
  OpList ops = ordered_ops(arena, program);
  Components components = find_components(arena, ops, false);
  int latest = -1;
  VEC_EACH (component, components) {
    int before = latest;
    VEC_EACH (vertex, *component) {
      if (!(op_effects(ops.items[*vertex]) & (READS | WRITES | ALLOCATES))) continue;
      if (*vertex < before) return false;
      if (*vertex > latest) latest = *vertex;
    }
  }
  return true;
}

// Whether `nest` may move down to `target`: it must meet none of the nests that lie between them.
static bool may_pass(NestList reversed, const FusedNest *nest, const FusedNest *target) {
  for (int at = reversed.count - 1; nest->scheduler->writes.count && at > target->position; at--)
    if (nests_meet(nest, reversed.items[at])) return false;
  return true;
}

static bool holds_only_maps(const FusedNest *nest) { return !nest->carried && !nest->scatters; }

static int compare_last_first(const void *left, const void *right) {
  return (*(NestMember *const *)right)->place - (*(NestMember *const *)left)->place;
}

// Two outputs start nests of their own, and only their producers show that they share values or loads. So once the
// nests are complete, each nest of maps is offered to the next. Their ops return to the program's order, in which an
// array that is updated in place is read before it is written.
//   R = …;   U += f(R);   V += g(R)      →      { R;  U }  { V }      →      { R;  U;  V }
static NestList merge_neighbours(Scheduler *scheduler, NestList reversed) {
  NestList kept = {0};
  VEC_EACH (entry, reversed) {
    FusedNest *nest = *entry, *next = kept.count ? VEC_LAST(kept) : NULL;
    bool may_merge = next && holds_only_maps(nest) && holds_only_maps(next) && nest->rank == next->rank &&
                     nest->members.count + next->members.count <= MAX_NEST_MEMBERS;
    if (may_merge && try_join(scheduler, next, nest, earliest_user(scheduler, nest) == next))
      qsort((void *)next->members.items, (size_t)next->members.count, sizeof(NestMember *), compare_last_first);
    else
      VEC_PUSH(scheduler->arena, &kept, nest);
  }
  return kept;
}

NestList form_nests(Scheduler *scheduler) {
  Arena *arena = scheduler->arena;
  OpList ops = ordered_ops(arena, scheduler->program);
  Components components = find_components(arena, ops, false);

  NestList reversed = {0}, nests = {0};
  while (components.count) {
    OpList component = component_ops(arena, ops, VEC_POP(&components));
    FusedNest *nest = nest_of_component(scheduler, component, components.count);
    FusedNest *target = earliest_user(scheduler, nest);
    if (target && may_pass(reversed, nest, target) && try_join(scheduler, target, nest, true)) continue;
    if (reversed.count && target != VEC_LAST(reversed) && try_join(scheduler, VEC_LAST(reversed), nest, false))
      continue;
    nest->position = reversed.count;
    VEC_PUSH(arena, &reversed, nest);
  }
  reversed = merge_neighbours(scheduler, reversed);
  while (reversed.count) VEC_PUSH(arena, &nests, VEC_POP(&reversed));
  return nests;
}
