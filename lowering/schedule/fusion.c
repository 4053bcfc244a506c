// Fuses ops into kernels. Going from the last op to the first, each joins the kernel of its earliest user if it can.
// All its other users then run later, so fusing never makes a cycle.
#include "lowering/schedule/kernel.h"

#include "sair/support/components.h"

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

static bool try_join(Scheduler *scheduler, Kernel *host, const Kernel *kernel, bool host_uses_it) {
  if (host->is_irregular || kernel->is_irregular || host->is_operand || kernel->is_operand) return false;
  Placement placement = {0};
  if (host_uses_it ? !find_placement(scheduler, kernel, host, &placement) : !find_sibling(kernel, host, &placement))
    return false;
  if (host->members.count >= MAX_KERNEL_MEMBERS && placement.first_use != PHASE_PROLOGUE) return false;

  Phase phase = PHASE_MAIN;
  if (placement.covered == (host->parallel | host->carried)) {
    if (kernel->carried && host->carried) return false;
    if (kernel->is_scan)
      host_scan(host, kernel, &placement);
    else if (kernel->carried)
      host_reduction(host, kernel, &placement);
  } else if (placement.covered == host->parallel && !kernel->carried) {
    phase = placement.first_use == PHASE_EPILOGUE ? PHASE_EPILOGUE : PHASE_PROLOGUE;
  } else {
    return false;
  }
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

static unsigned component_effects(OpList component) {
  unsigned effects = 0;
  VEC_EACH (op, component) effects |= op_effects(*op);
  return effects;
}

KernelList kernels_fuse(Scheduler *scheduler) {
  Arena *arena = scheduler->arena;
  OpList ops = {0};
  FOR_EACH_OP (op, op_body(scheduler->program))
    if (!is_boundary(op)) VEC_PUSH(arena, &ops, op);
  Components components = find_components(arena, ops, false);

  KernelList reversed = {0}, kernels = {0};
  int next_writer = -1; // A kernel that reads memory may not move past this position.
  while (components.count) {
    OpList component = component_ops(arena, ops, VEC_POP(&components));
    unsigned effects = component_effects(component);
    Kernel *kernel = kernel_create(scheduler, component), *host = earliest_user(scheduler, kernel);
    bool may_move = host && (!(effects & READS) || host->position > next_writer);
    if (may_move && try_join(scheduler, host, kernel, true)) continue;
    if (reversed.count && host != VEC_LAST(reversed) && try_join(scheduler, VEC_LAST(reversed), kernel, false))
      continue;
    kernel->position = reversed.count;
    if (effects & WRITES) next_writer = kernel->position;
    VEC_PUSH(arena, &reversed, kernel);
  }
  while (reversed.count) VEC_PUSH(arena, &kernels, VEC_POP(&reversed));
  return kernels;
}
