// Forms kernels: ops over one iteration space share all their loops. That repeats nothing, so the fuser has nothing to
// price, and this file only tests legality. Going from the last op to the first, each joins the kernel of its earliest
// user if it can. All its other users then run later, so no cycle arises. An op that uses written memory passes no
// kernel that it meets.
#include "lowering/schedule/kernel.h"

#include "lowering/schedule/dependences.h"
#include "sair/support/support.h"

#include <string.h>

enum { MAX_KERNEL_MEMBERS = 48 }; // LLVM's time grows faster than the length of a loop body.

// The ways in which the axes of a producer's kernel lie in its user's.
typedef struct {
  int axes[MAX_RANK]; // NO_AXIS where no use says.
  AxisSet covered;
  Phase first_use;
} Placement;

static Member *user_member(const Scheduler *scheduler, const Use *use) {
  return map_get(&scheduler->members, use->owner);
}

static bool reads_init(const Use *use) {
  const Op *user = use->owner;
  return (user->kind == OP_FBY || user->kind == OP_MAP_REDUCE) && use_input_index(use) < user->result_count;
}

static Kernel *earliest_user(const Scheduler *scheduler, const Kernel *kernel) {
  Kernel *earliest = NULL;
  VEC_EACH (member, kernel->members)
    for (int i = 0; i < (*member)->op->result_count; i++)
      FOR_EACH_USE (use, op_result((*member)->op, i)) {
        const Member *user = user_member(scheduler, use);
        if (user && user->kernel != kernel && (!earliest || user->kernel->position > earliest->position))
          earliest = user->kernel;
      }
  return earliest;
}

static bool place_use(const Member *producer, const Member *user, const Use *use, Placement *placement) {
  const Mapping *mapping = use_input(use).mapping;
  for (int dim = 0; dim < mapping->count; dim++) {
    int axis = axis_read(user, mapping, dim), *placed = &placement->axes[producer->axes[dim]];
    if (user->kernel->axes[axis].range != domain_range(producer->op, dim)) return false;
    if (*placed != NO_AXIS && *placed != axis) return false;
    *placed = axis;
    placement->covered |= axis_set(axis);
  }
  Phase phase = reads_init(use) ? PHASE_PROLOGUE : user->phase;
  if (phase < placement->first_use) placement->first_use = phase;
  return true;
}

// False unless all uses of `kernel` by `host` read it at the same point.
static bool find_placement(const Scheduler *scheduler, const Kernel *kernel, const Kernel *host, Placement *placement) {
  *placement = (Placement){.first_use = PHASE_EPILOGUE};
  for (int axis = 0; axis < MAX_RANK; axis++) placement->axes[axis] = NO_AXIS;
  VEC_EACH (member, kernel->members)
    for (int i = 0; i < (*member)->op->result_count; i++)
      FOR_EACH_USE (use, op_result((*member)->op, i)) {
        const Member *user = user_member(scheduler, use);
        if (user && user->kernel == host && !place_use(*member, user, use, placement)) return false;
      }
  return true;
}

// The host's ops become the epilogue of a reduction, whose carried axes follow the host's own.
static void host_reduction(Kernel *host, const Kernel *reduction, Placement *placement) {
  VEC_EACH (member, host->members) (*member)->phase = PHASE_EPILOGUE;
  FOR_EACH_AXIS (axis, reduction->carried) {
    placement->axes[axis] = host->rank;
    host->carried |= axis_set(host->rank);
    host->axes[host->rank++] = reduction->axes[axis];
  }
}

// The host's ops run inside a scan, and take its numbering of axes, which is the order of the carried ones.
static void host_scan(Kernel *host, const Kernel *scan, Placement *placement) {
  int scan_axis[MAX_RANK] = {0};
  for (int axis = 0; axis < scan->rank; axis++) {
    scan_axis[placement->axes[axis]] = axis;
    placement->axes[axis] = axis;
  }
  VEC_EACH (member, host->members)
    for (int dim = 0; dim < (*member)->rank; dim++) (*member)->axes[dim] = scan_axis[(*member)->axes[dim]];
  memcpy(host->axes, scan->axes, sizeof host->axes);
  host->is_scan = true;
  host->parallel = scan->parallel;
  host->carried = scan->carried;
  host->anchors = 0;
}

static void move_members(Scheduler *scheduler, Kernel *host, const Kernel *kernel, const Placement *placement,
                         Phase phase) {
  FOR_EACH_AXIS (axis, kernel->anchors) host->anchors |= axis_set(placement->axes[axis]);
  VEC_EACH (entry, kernel->members) {
    Member *member = *entry;
    member->kernel = host;
    member->phase = phase;
    for (int dim = 0; dim < member->rank; dim++) member->axes[dim] = placement->axes[member->axes[dim]];
    VEC_PUSH(scheduler->arena, &host->members, member);
  }
}

// Whether two inputs read results of one op over all their users' dimensions. If so, they say where those correspond.
static bool align_inputs(const Member *member, Input input, const Member *sibling, Input other, Placement *placement) {
  if (input.value->op != other.value->op || input.mapping->count != member->rank ||
      other.mapping->count != sibling->rank)
    return false;
  *placement = (Placement){.first_use = sibling->phase};
  for (int dim = 0; dim < member->rank; dim++) {
    int own = axis_read(member, input.mapping, dim), axis = axis_read(sibling, other.mapping, dim);
    if (member->kernel->axes[own].range != sibling->kernel->axes[axis].range) return false;
    placement->axes[own] = axis;
    placement->covered |= axis_set(axis);
  }
  return member->rank > 0;
}

// Places a map beside one in `host` that reads the same op, so that this op can join them both.
static bool find_sibling(const Kernel *kernel, const Kernel *host, Placement *placement) {
  const Member *member = kernel->members.items[0];
  if (kernel->carried || host->carried) return false;
  VEC_EACH (sibling, host->members)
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

// Places a map or a scan before the ops of `host` that it meets in memory, or shares loads with, if it has the ranges
// of the host's first axes.
static bool find_meeting(const Kernel *kernel, const Kernel *host, Placement *placement) {
  if (kernel->rank > host->rank || (kernel->carried && !kernel->is_scan) || kernel->anchors || host->anchors)
    return false;
  *placement = (Placement){.first_use = PHASE_EPILOGUE};
  for (int axis = 0; axis < kernel->rank; axis++) {
    if (kernel->axes[axis].range != host->axes[axis].range) return false;
    placement->axes[axis] = axis;
    placement->covered |= axis_set(axis);
  }
  bool meets = false;
  VEC_EACH (member, kernel->members)
    VEC_EACH (other, host->members) {
      bool shares_loads = !host->carried && !kernel->carried && share_a_memref((*member)->op, (*other)->op);
      if (!shares_loads && !members_meet(*member, *other)) continue;
      if ((*other)->phase < placement->first_use) placement->first_use = (*other)->phase;
      meets = true;
    }
  return meets;
}

// Whether `member`, in this phase of the host, still comes before each point of `other` that it meets.
static bool stays_before(const Member *member, const Member *other, const Placement *placement, Phase phase) {
  if (!members_meet(member, other)) return true;
  if (phase > other->phase || operands_meet(member, other)) return false;
  AxisSet shared = other->kernel->parallel | (phase == other->phase ? other->kernel->carried : 0);
  for (int axis = 0; axis < member->kernel->rank; axis++)
    if (axes_have(shared, placement->axes[axis]) && !members_agree(member, axis, other, placement->axes[axis]))
      return false;
  return true;
}

// A scatter shares its loops only with maps, and keeps the order of its axes.
static bool suits_scatters(const Kernel *host, const Kernel *kernel, const Placement *placement) {
  for (int axis = 0; kernel->scatters && axis < kernel->rank; axis++)
    if (placement->axes[axis] != axis) return false;
  return !(host->scatters || kernel->scatters) || !(host->carried | kernel->carried);
}

static bool try_join(Scheduler *scheduler, Kernel *host, const Kernel *kernel, bool host_uses_it) {
  if (host->is_irregular || kernel->is_irregular || host->is_operand || kernel->is_operand) return false;
  Placement placement = {0};
  if (host_uses_it ? !find_placement(scheduler, kernel, host, &placement)
                   : !find_sibling(kernel, host, &placement) && !find_meeting(kernel, host, &placement))
    return false;
  if (host->members.count >= MAX_KERNEL_MEMBERS && placement.first_use != PHASE_PROLOGUE) return false;

  if (!suits_scatters(host, kernel, &placement)) return false;
  bool is_whole = placement.covered == (host->parallel | host->carried);
  if (is_whole ? kernel->carried && host->carried : placement.covered != host->parallel || kernel->carried)
    return false;
  Phase phase = is_whole ? PHASE_MAIN : placement.first_use == PHASE_EPILOGUE ? PHASE_EPILOGUE : PHASE_PROLOGUE;
  VEC_EACH (member, kernel->members)
    VEC_EACH (other, host->members)
      if (!stays_before(*member, *other, &placement, phase)) return false;
  if (kernel->is_scan)
    host_scan(host, kernel, &placement);
  else if (kernel->carried)
    host_reduction(host, kernel, &placement);
  host->scatters |= kernel->scatters;
  move_members(scheduler, host, kernel, &placement, phase);
  return true;
}

// Whether `op` needs no place in the order: it has no results, or its results are ready on entry.
static bool is_boundary(const Op *op) {
  if (op->kind != OP_DYN_RANGE) return !op_has(op, COMPUTES) && op->kind != OP_FBY && !op_is_projection(op);
  for (int i = 0; i < op->operand_count; i++)
    if (!value_is(op_operand(op, i), OP_FROM_SCALAR)) return false;
  return true;
}

// The components of `ops`, which are numbered by `id`. With `within_point`, values carried by an `fby` are no edges.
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
    if (!is_boundary(op)) VEC_PUSH(arena, &ops, op);
  return ops;
}

// Effects run in text order, unless an op uses a later one other than as the value of an `fby`.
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

// Whether `kernel` may run after all those that have been placed before `host`.
static bool may_pass(KernelList reversed, const Kernel *kernel, const Kernel *host) {
  for (int at = reversed.count - 1; kernel->scheduler->writes.count && at > host->position; at--)
    if (kernels_meet(kernel, reversed.items[at])) return false;
  return true;
}

KernelList kernels_fuse(Scheduler *scheduler) {
  Arena *arena = scheduler->arena;
  OpList ops = ordered_ops(arena, scheduler->program);
  Components components = find_components(arena, ops, false);

  KernelList reversed = {0}, kernels = {0};
  while (components.count) {
    Kernel *kernel = kernel_create(scheduler, component_ops(arena, ops, VEC_POP(&components)));
    Kernel *host = earliest_user(scheduler, kernel);
    if (host && may_pass(reversed, kernel, host) && try_join(scheduler, host, kernel, true)) continue;
    if (reversed.count && host != VEC_LAST(reversed) && try_join(scheduler, VEC_LAST(reversed), kernel, false))
      continue;
    kernel->position = reversed.count;
    VEC_PUSH(arena, &reversed, kernel);
  }
  while (reversed.count) VEC_PUSH(arena, &kernels, VEC_POP(&reversed));
  return kernels;
}
