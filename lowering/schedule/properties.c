// Finds the facts about a nest that the search rests on: the typical extent of each axis, its references to arrays with
// their strides, and the cost of its arithmetic. For C[i, j] += A[i, k] · B[k, j] on matrices of 512 × 512:
//   A: strides i 512, k 1      B: strides k 512, j 1      C: strides i 512, j 1, written in the epilogue
// A load or a store with affine subscripts is described just as a Sair value is.
#include "lowering/rewrite/rewrite.h"
#include "lowering/schedule/nest.h"

#include <math.h>
#include <string.h>

// Extents

double nest_typical_points(const FusedNest *nest, AxisSet axes) {
  double points = 1;
  FOR_EACH_AXIS (axis, axes) points *= (double)nest->axes[axis].extent;
  return points;
}

bool nest_knows_extents(const FusedNest *nest, AxisSet axes) {
  FOR_EACH_AXIS (axis, axes)
    if (!nest->axes[axis].is_known) return false;
  return true;
}

// Unknown extents are guessed to be equal, and to make a problem that is large enough to be worth tuning. A single pass
// over arrays is large once it leaves the caches. A nest that reuses its arrays takes more points to get there.
enum { SINGLE_PASS_POINTS_LOG2 = 22, REUSING_POINTS_LOG2 = 30, LEAST_GUESS_LOG2 = 6, MAX_EXTENT_LOG2 = 40 };

enum { SPARSE_ROW_POINTS = 16 }; // Where nothing says how long the rows are.

// Whether the bounds are read from an array, as a sparse row's are, rather than computed from coordinates.
static bool is_data_dependent(const Value *range) {
  for (int i = 0; i < input_count(range->op); i++) {
    const Op *source = op_input(range->op, i).value->op;
    if (op_effects(source) & READS) return true;
    for (int j = 0; j < input_count(source); j++)
      if (op_input(source, j).mapping->count) return true;
  }
  return false;
}

// The typical length of a vector that `axis` indexes, or 0.
static int64_t indexed_length(const FusedNest *nest, int axis) {
  const Map *typical = nest->scheduler->options->typical_sizes;
  VEC_EACH (member, nest->members) {
    const Op *op = (*member)->op;
    int dim = op->region_count ? member_dim(*member, axis) : -1;
    if (dim < 0) continue;
    FOR_EACH_USE (use, body_coordinate(op, dim)) {
      const Value *vector =
          use->owner->kind == OP_LOAD || (use->owner->kind == OP_STORE && use != store_value_use(use->owner))
              ? access_memref(use->owner)
              : NULL;
      if (!vector || vector->block != op_body(op) || vector->type->rank != 1) continue;
      if (vector->type->sizes[0] != DYNAMIC) return vector->type->sizes[0];
      vector = outer_scalar(op_input(op, vector->index - domain_rank(op)).value);
      const int64_t *sizes = typical && vector ? map_get(typical, vector) : NULL;
      if (sizes && sizes[0] != DYNAMIC) return sizes[0];
    }
  }
  return 0;
}

// Takes each extent from the types or from the caller's typical sizes, and guesses the others.
static void nest_find_extents(const Scheduler *scheduler, FusedNest *nest) {
  bool may_reuse = nest->carried && !nest->is_scan && __builtin_popcount(nest->parallel) > 1;
  double open_log2 = may_reuse ? REUSING_POINTS_LOG2 : SINGLE_PASS_POINTS_LOG2;
  int unknown_count = 0;
  for (NestAxis *axis = nest->axes; axis < nest->axes + nest->rank; axis++) {
    Typical typical = typical_extent(scheduler->options->typical_sizes, axis->range);
    double count = typical.is_known ? typical.value : 1;
    axis->is_known = typical.is_known;
    bool is_rough = scheduler->options->sizes_are_rough && count > 1 && value_is(axis->range, OP_DYN_RANGE);
    axis->varies = typical.is_known && (typical.varies || is_rough);
    if (scheduler->assumption.extent && axis == &nest->axes[scheduler->assumption.axis]) {
      axis->is_known = true;
      count = (double)scheduler->assumption.extent;
    }
    axis->extent = (int64_t)fmin(fmax(count, 1), ldexp(1, MAX_EXTENT_LOG2));
    open_log2 -= log2((double)axis->extent);
    unknown_count += !axis->is_known;
  }
  for (NestAxis *axis = nest->axes; axis < nest->axes + nest->rank; axis++) {
    if (axis->is_known) continue;
    int64_t share_log2 = max_int((int64_t)(open_log2 / unknown_count), LEAST_GUESS_LOG2);
    axis->varies = axis->is_ragged = is_data_dependent(axis->range);
    // No axis is longer than a vector that it indexes. Ragged rows usually cover that vector exactly once, as a sparse
    // matrix's rows cover its values.
    double length = (double)indexed_length(nest, (int)(axis - nest->axes));
    if (axis->is_ragged) length /= nest_typical_points(nest, nest->bounding);
    int64_t guess = axis->is_ragged ? SPARSE_ROW_POINTS : INT64_C(1) << share_log2;
    axis->extent = length > 0 ? (int64_t)ceil(fmin(length, axis->is_ragged ? INT32_MAX : (double)guess)) : guess;
  }
}

// References

enum {
  UNKNOWN_STRIDE = 8, // In elements.
  LARGEST_STRIDE = 1 << 30,
  SLIGHT_REUSE = 16,
  BORDER_DEPTH = 3 // The most clamps, wraps and divisions that are looked through in one index.
};

static int64_t clamped(double stride) { return (int64_t)fmin(fabs(stride), LARGEST_STRIDE); }

// The stride that the caller or the type gives, or DYNAMIC. `array` is the Sair value that holds the memref, if any
// does.
static int64_t known_stride(const FusedNest *nest, const Type *memref, const Value *array, int dim) {
  const Map *typical = nest->scheduler->options->typical_strides;
  const int64_t *strides = typical && outer_scalar(array) ? map_get(typical, outer_scalar(array)) : NULL;
  return strides ? strides[dim] : memref_stride(memref, dim);
}

// Sets the axes, strides, shifts and size of `ref` from its subscripts, whose variables are the nest's axes. If `array`
// is null, the layout is row-major.
static void set_strides(const FusedNest *nest, const Value *array, const Linear *subscripts, int rank,
                        ReferenceGroup *ref) {
  const Type *memref = !array ? NULL : array->type->kind == TYPE_VALUE ? array->type->element : array->type;
  double dense_stride = 1;
  ref->bytes = ref->element_bytes;
  for (int dim = rank - 1; dim >= 0; dim--) {
    int64_t typed = memref ? known_stride(nest, memref, array, dim) : clamped(dense_stride);
    double stride = typed != DYNAMIC ? (double)typed : fmax(dense_stride, UNKNOWN_STRIDE), size = 1;
    for (int axis = 0; axis < nest->rank; axis++) {
      double coefficient = (double)linear_coefficient(&subscripts[dim], &nest->axes[axis]);
      if (coefficient == 0 || stride == 0) continue;
      ref->axes |= axis_set(axis);
      ref->strides[axis] += clamped(coefficient * stride);
      size += fabs(coefficient) * (double)(nest->axes[axis].extent - 1);
      if (coefficient == 1)
        ref->least_shift[axis] = ref->greatest_shift[axis] = subscripts[dim].constant % LARGEST_STRIDE;
    }
    dense_stride = fabs(stride) * size;
    ref->bytes *= size;
  }
}

static bool refs_match(const ReferenceGroup *a, const ReferenceGroup *b) {
  return a->array == b->array && a->phase == b->phase && a->is_write == b->is_write && !a->is_indirect &&
         !b->is_indirect && !memcmp(a->strides, b->strides, sizeof a->strides);
}

// Adds `ref` to the nest, or makes it one more tap of a reference that differs from it only by constants.
static void add_ref(Scheduler *scheduler, FusedNest *nest, ReferenceGroup ref) {
  if (!ref.axes) return;
  VEC_EACH (other, nest->refs) {
    if (!refs_match(other, &ref)) continue;
    other->taps += ref.is_in_body;
    other->has_border |= ref.has_border;
    other->wrapped_axes |= ref.wrapped_axes;
    for (int axis = 0; axis < nest->rank; axis++) {
      other->least_shift[axis] = min_int(other->least_shift[axis], ref.least_shift[axis]);
      other->greatest_shift[axis] = max_int(other->greatest_shift[axis], ref.greatest_shift[axis]);
    }
    return;
  }
  int count = 0;
  FOR_EACH_AXIS (axis, ref.axes) {
    int at = count++;
    for (; at && ref.strides[ref.axes_by_stride[at - 1]] > ref.strides[axis]; at--)
      ref.axes_by_stride[at] = ref.axes_by_stride[at - 1];
    ref.axes_by_stride[at] = axis;
  }
  if (!ref.packed_bytes) ref.packed_bytes = ref.element_bytes;
  VEC_PUSH(scheduler->arena, &nest->refs, ref);
}

// Where `dim` lies in a temporary. The layout is row-major, except that the producer's vector axis comes last.
static int temporary_position(const NestMember *producer, int dim, int rank) {
  int lanes_dim = rank - 1;
  for (int d = 0; producer && producer->nest->tile.width > 1 && d < rank; d++)
    if (producer->axes[d] == producer->nest->tile.vector_axis) lanes_dim = d;
  return dim == lanes_dim ? rank - 1 : dim - (dim > lanes_dim);
}

// A value has the layout of the memref that it comes from or goes to. Any other value is a temporary.
static void set_value_strides(const NestMember *user, const Value *value, const int *axes, ReferenceGroup *ref) {
  int rank = (int)value->type->shape->rank;
  const Op *writer = map_get(&user->nest->scheduler->stores, value);
  const Op *boundary = value_is(value, OP_FROM_MEMREF) ? value->op : writer;
  const Mapping *stored = writer && boundary == writer ? op_input(writer, 1).mapping : NULL;
  const NestMember *producer = producer_of(user->nest->scheduler, value);
  if (producer && producer->nest == user->nest) producer = NULL;
  int first = boundary ? domain_parallel_rank(boundary) : 0;
  int stored_rank = boundary ? domain_rank(boundary) - first : rank;
  Linear subscripts[MAX_RANK];
  for (int dim = 0; dim < stored_rank; dim++) subscripts[dim] = linear_constant(0);
  for (int dim = 0; dim < rank; dim++) {
    int position =
        boundary ? (stored ? stored->exprs[dim]->dim : dim) - first : temporary_position(producer, dim, rank);
    if (position >= 0) subscripts[position] = linear_variable(&user->nest->axes[axes[dim]]);
  }
  set_strides(user->nest, boundary ? op_input(boundary, 0).value : NULL, subscripts, stored_rank, ref);
}

static ReferenceGroup value_ref(const NestMember *member, Value *value, const int *axes, bool is_write) {
  ReferenceGroup ref = {.array = value,
                        .phase = member->phase,
                        .element_bytes = type_bytes(value->type->element),
                        .is_write = is_write,
                        .taps = 1};
  for (int dim = 0; dim < value->type->shape->rank; dim++) ref.dim_axes[dim] = (int8_t)axes[dim];
  set_value_strides(member, value, axes, &ref);
  ref.is_cold = value_is(value, OP_FROM_MEMREF) && memref_is_cold(outer_scalar(op_input(value->op, 0).value));
  return ref;
}

// Packing a lifted operand reads what the operand's own nest reads, so `ref` takes the strides of the largest of those.
static void follow_operand(ReferenceGroup *ref, const NestMember *operand, const int *axes) {
  const ReferenceGroup *source = NULL;
  VEC_EACH (read, operand->nest->refs)
    if (!read->is_write && (!source || read->bytes > source->bytes)) source = read;
  ref->operand = operand->nest;
  ref->packed_bytes = ref->element_bytes;
  if (!source) return;
  ref->element_bytes = source->element_bytes;
  for (int dim = 0; dim < operand->rank; dim++) ref->strides[axes[dim]] = source->strides[operand->axes[dim]];
}

static ReferenceGroup input_ref(const NestMember *member, int index) {
  Input input = op_input(member->op, index);
  int axes[MAX_RANK] = {0};
  for (int dim = 0; dim < input.mapping->count; dim++) axes[dim] = axis_read(member, input.mapping, dim);
  ReferenceGroup ref = value_ref(member, input.value, axes, false);
  const NestMember *producer = producer_of(member->nest->scheduler, input.value);
  if (producer && producer->nest->is_operand) follow_operand(&ref, producer, axes);
  return ref;
}

// Maps each value of a body to the axes that it varies along.
static Map find_variation(Scheduler *scheduler, const NestMember *member) {
  Map variation = {.arena = scheduler->arena};
  for (int dim = 0; dim < member->rank; dim++)
    map_put_int(&variation, body_coordinate(member->op, dim), axis_set(member->axes[dim]));
  for (int i = 0; i < input_count(member->op); i++)
    map_put_int(&variation, body_input(member->op, i), input_ref(member, i).axes);
  WALK_OPS (op, member->op) {
    int64_t axes = op->region_count ? member->nest->parallel | member->nest->carried : 0;
    for (int i = 0; i < op->operand_count; i++) axes |= map_get_int(&variation, op_operand(op, i));
    for (int i = 0; i < op->result_count; i++) map_put_int(&variation, op_result(op, i), axes);
  }
  return variation;
}

// A bit for each dimension whose coordinate is a term.
static uint32_t coordinates_in(const Op *map, const Linear *index) {
  uint32_t dims = 0;
  for (int dim = 0; dim < domain_rank(map); dim++)
    if (linear_coefficient(index, body_coordinate(map, dim))) dims |= UINT32_C(1) << dim;
  return dims;
}

// Whether a min, a max or a select has different coordinates on its two sides, as `max(i, k)` has. That is no border.
static bool chooses_between_coordinates(const Op *map, const Op *choice) {
  Linear first = linear_of(op_operand(choice, choice->operand_count - 2)),
         second = linear_of(op_operand(choice, choice->operand_count - 1));
  uint32_t a = coordinates_in(map, &first), b = coordinates_in(map, &second);
  return a && b && a != b;
}

static bool divides(const Op *op) {
  return op->kind == OP_REMSI || op->kind == OP_REMUI || op->kind == OP_DIVSI || op->kind == OP_DIVUI ||
         op->kind == OP_FLOORDIVSI;
}

// The affine index that `value` follows away from the borders: `i - 1` for `max(i - 1, 0)` or for `mod(i - 1, n)`. An
// index that is divided moves no faster than its dividend, so it is treated alike.
static Linear interior_index(const Op *map, Value *value, int depth) {
  Linear index = linear_of(value);
  for (int i = 0; depth && i < index.count; i++) {
    LinearTerm term = index.terms[i];
    const Op *op = term.value->op;
    bool chooses = op && (op->kind == OP_MINSI || op->kind == OP_MAXSI || op->kind == OP_SELECT);
    if (chooses ? chooses_between_coordinates(map, op) : !op || !divides(op)) continue;
    for (int at = chooses ? op->operand_count - 1 : 0; at >= 0; at--) {
      Linear inner = interior_index(map, op_operand(op, at), depth - 1);
      if (!coordinates_in(map, &inner) || !linear_add(&index, &inner, term.coefficient)) continue;
      linear_remove(&index, term.value);
      return index;
    }
  }
  return index;
}

// Whether `value` holds a remainder, either as it is or floored, as `mod` gives it.
static bool wraps_round(Value *value) {
  Linear index = linear_of(value);
  FOR_EACH_TERM (term, &index) {
    const Value *plain = value_is(term->value, OP_SELECT) ? select_arm(term->value->op, false) : term->value;
    if (value_is(plain, OP_REMSI)) return true;
  }
  return false;
}

static bool is_guarded(const Op *load) {
  const Use *use = load->results->first_use;
  return op_parent(load)->kind == OP_IF && use && use->owner == load->block->last;
}

// The reference of one load or store. Along an axis that an indirect index varies with, the stride is UNKNOWN_STRIDE.
static ReferenceGroup access_ref(const NestMember *member, const Op *access, const Map *variation) {
  Value *memref = access_memref(access);
  if (memref->block == op_body(member->op)) memref = op_input(member->op, memref->index - member->rank).value;
  const Type *type = access_memref(access)->type;
  ReferenceGroup ref = {.array = memref, .phase = member->phase, .element_bytes = type_bytes(type->element), .taps = 1};
  ref.is_in_body = true;
  ref.is_write = access->kind == OP_STORE;
  ref.is_guarded = !ref.is_write && is_guarded(access);
  const NestAxis *axes = member->nest->axes;
  Linear subscripts[MAX_RANK];
  for (int dim = 0; dim < type->rank; dim++) {
    Linear index = interior_index(member->op, access_index(access, dim), BORDER_DEPTH);
    Linear written = linear_of(access_index(access, dim));
    ref.has_border |= coordinates_in(member->op, &index) && !coordinates_in(member->op, &written);
    uint32_t hidden = coordinates_in(member->op, &index) & ~coordinates_in(member->op, &written);
    for (int d = 0; d < member->rank; d++)
      if (hidden >> d & 1 && wraps_round(access_index(access, dim))) ref.wrapped_axes |= axis_set(member->axes[d]);
    subscripts[dim] = linear_constant(index.constant);
    for (int d = 0; d < member->rank; d++)
      linear_add_term(&subscripts[dim], &axes[member->axes[d]], linear_remove(&index, body_coordinate(member->op, d)));
    FOR_EACH_TERM (term, &index) {
      AxisSet varying = (AxisSet)map_get_int(variation, term->value);
      FOR_EACH_AXIS (axis, varying) {
        linear_remove(&subscripts[dim], &axes[axis]);
        linear_add_term(&subscripts[dim], &axes[axis], UNKNOWN_STRIDE);
      }
      if (varying) ref.address_work += dim == type->rank - 1 ? 1 : 2;
      ref.is_indirect |= varying != 0;
    }
  }
  if (ref.is_indirect && !ref.is_write && type->rank == 1 && !type->strides && type->element->bits == 8 &&
      machine_permutes_table(member->nest->scheduler->machine, type->sizes[0]))
    ref.table_bytes = (int)type->sizes[0];
  set_strides(member->nest, memref, subscripts, (int)type->rank, &ref);
  return ref;
}

static bool leaves_nest(const FusedNest *nest, const Value *value) {
  FOR_EACH_USE (use, value)
    if (!nest_contains(nest, use->owner) && use->owner->kind != OP_PROJ_LAST) return true;
  return false;
}

static void add_member_refs(Scheduler *scheduler, const NestMember *member) {
  FusedNest *nest = member->nest;
  const Op *op = member->op;
  for (int i = 0; i < input_count(op); i++)
    if (!nest_contains(nest, op_input(op, i).value->op)) add_ref(scheduler, nest, input_ref(member, i));
  for (int i = 0; i < op->result_count; i++) {
    if (!leaves_nest(nest, op_result(op, i))) continue;
    ReferenceGroup ref = value_ref(member, op_result(op, i), member->axes, true);
    if (op->kind == OP_MAP_REDUCE) ref.phase = PHASE_EPILOGUE;
    add_ref(scheduler, nest, ref);
  }
  if (!(op_effects(op) & (READS | WRITES))) return;
  Map variation = find_variation(scheduler, member);
  WALK_OPS (access, op)
    if (access->kind == OP_LOAD || access->kind == OP_STORE)
      add_ref(scheduler, nest, access_ref(member, access, &variation));
}

static bool is_updated(const FusedNest *nest, const ReferenceGroup *ref) {
  VEC_EACH (other, nest->refs)
    if (other->is_write != ref->is_write && other->array == ref->array &&
        !memcmp(other->strides, ref->strides, sizeof ref->strides))
      return true;
  return false;
}

static void nest_find_refs(Scheduler *scheduler, FusedNest *nest) {
  VEC_EACH (member, nest->members) add_member_refs(scheduler, *member);
  VEC_EACH (ref, nest->refs) {
    ref->is_updated = is_updated(nest, ref);
    FOR_EACH_AXIS (axis, ref->axes) nest->axes[axis].stride_sum += (double)ref->strides[axis] * (ref->is_write ? 2 : 1);
  }
}

bool ref_is_input(const FusedNest *nest, const ReferenceGroup *ref, const NestMember *member, int index) {
  if (member->nest != nest || op_input(member->op, index).value != ref->array) return false;
  ReferenceGroup read = input_ref(member, index);
  // Strides cannot be compared, since a temporary's follow its producer's tile, which the search may have changed.
  return read.phase == ref->phase && !memcmp(read.dim_axes, ref->dim_axes, sizeof read.dim_axes);
}

double ref_bytes(const FusedNest *nest, const ReferenceGroup *ref, AxisSet axes) {
  return ref->element_bytes * nest_typical_points(nest, ref->axes & axes);
}

double ref_reuse(const FusedNest *nest, const ReferenceGroup *ref) {
  return nest_typical_points(nest, nest->parallel & ~ref->axes);
}

bool ref_is_reused(const FusedNest *nest, const ReferenceGroup *ref) { return ref_reuse(nest, ref) > SLIGHT_REUSE; }

int nest_order_axes(const FusedNest *nest, AxisSet axes, int *order) {
  int count = 0;
  FOR_EACH_AXIS (axis, axes) {
    bool may_move = !nest->bounding && (nest->may_reorder || !axes_have(nest->carried, axis));
    int at = count++;
    for (; may_move && at > 0 && nest->axes[order[at - 1]].stride_sum < nest->axes[axis].stride_sum; at--)
      order[at] = order[at - 1];
    order[at] = axis;
  }
  return count;
}

int nest_order_lanes_last(const FusedNest *nest, AxisSet axes, int *order) {
  int across = nest->tile.vector_axis, count = nest_order_axes(nest, axes & ~axis_set(across), order);
  if (axes_have(axes, across)) order[count++] = across;
  return count;
}

// Arithmetic

static bool sums_narrow_products(const Op *reduction) {
  const Value *sum = body_result(reduction, 0);
  if (reduction->result_count != 1 || !value_is(sum, OP_ADDI)) return false;
  const Value *term = op_other_side(sum->op, body_input(reduction, 0));
  return value_is(term, OP_MULI) && multiplies_halves(term->op);
}

static void classify_reduction(const Scheduler *scheduler, FusedNest *nest, const Op *op) {
  const Reduction *reductions = reductions_find(scheduler->arena, op, NULL);
  nest->accumulators = op->result_count;
  nest->may_split = nest->may_reorder = true;
  for (const Reduction *reduction = reductions; reduction < reductions + op->result_count; reduction++) {
    bool is_free =
        reduction->kind != REDUCTION_NONE && !(scheduler->machine->strict_fp && reduction_is_inexact(reduction));
    if (reduction->links.count) nest->combining_work += op_cost(reduction->links.items[0]).instructions;
    nest->may_split &= is_free;
    nest->may_reorder &= is_free && reduction->kind == REDUCTION_PLAIN;
  }
  nest->is_dot = nest->may_reorder && sums_narrow_products(op);
}

// For each member, the values that wait in registers while it runs: the results that pass it by, and the elements that
// members on both sides of it read. A memref counts as one element.
static int *count_waiting_values(Arena *arena, const FusedNest *nest) {
  Map after_last_use = {.arena = arena}; // A position among the members.
  int *waiting = ARENA_NEW(arena, int, nest->members.count);
  for (int position = 0; position < nest->members.count; position++) {
    const Op *op = nest->members.items[position]->op;
    for (int i = 0; op->region_count && i < op->result_count + input_count(op); i++) {
      const Value *value = i < op->result_count ? op_result(op, i) : op_input(op, i - op->result_count).value;
      if (!value->type->shape->rank && value->type->element->kind != TYPE_MEMREF) continue;
      for (int64_t passed = map_get_int(&after_last_use, value); passed && passed < position; passed++)
        waiting[passed]++;
      map_put_int(&after_last_use, value, position + 1);
    }
  }
  return waiting;
}

void nest_find_properties(Scheduler *scheduler, FusedNest *nest) {
  nest_find_extents(scheduler, nest);
  nest_find_refs(scheduler, nest);
  const int *waiting = count_waiting_values(scheduler->arena, nest);
  VEC_EACH (member, nest->members) {
    const Op *op = (*member)->op;
    if ((*member)->phase != PHASE_MAIN) continue;
    bool has_dot = op->kind == OP_MAP_REDUCE && holds_dot(op);
    VEC_EACH (ref, nest->refs) ref->is_widened |= has_dot && ref->phase == PHASE_MAIN && ref->element_bytes == 2;
    nest->adds_at_once |= has_dot && type_is_integer(body_result(op, 0)->type) && !scheduler->machine->has_mixed_dots &&
                          !scheduler->machine->has_byte_dots;
    nest->work += has_dot ? costs.dot.instructions : op_work(op);
    nest->latency += has_dot ? costs.dot.latency : op_latency(scheduler->arena, op);
    int live = op_peak_values(scheduler->arena, op) + waiting[member - nest->members.items];
    nest->peak_values = (int)max_int(nest->peak_values, live);
    nest->widest_bytes = (int)max_int(nest->widest_bytes, op_widest_bytes(op));
    add_while_loops(scheduler->arena, op, &nest->whiles);
    if (op->kind == OP_FBY) nest->accumulators++;
    if (op->kind == OP_MAP_REDUCE && nest->carried) classify_reduction(scheduler, nest, op);
  }
  VEC_EACH (ref, nest->refs)
    if (ref->is_in_body && ref->is_write && ref->phase == PHASE_MAIN)
      nest->widest_bytes = (int)max_int(nest->widest_bytes, ref->element_bytes);
  if (nest->is_scan && !nest->accumulators) nest->accumulators = 1; // The carried value is in memory.
}
