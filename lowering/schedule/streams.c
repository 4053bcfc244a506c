#include "lowering/schedule/streams.h"

#include "lowering/rewrite/rewrite.h"
#include "sair/analysis/analysis.h"

#include <math.h>
#include <string.h>

enum { UNKNOWN_STRIDE = 8, LARGEST_STRIDE = 1 << 30, SLIGHT_REUSE = 16, BORDER_DEPTH = 3 };

static int64_t clamped(double stride) { return (int64_t)fmin(fabs(stride), LARGEST_STRIDE); }

// `array` is the Sair value of a memref, if it is not made in a body.
static int64_t known_stride(const Kernel *kernel, const Type *memref, const Value *array, int dim) {
  const Map *typical = kernel->scheduler->options->typical_strides;
  const int64_t *strides = typical && outer_scalar(array) ? map_get(typical, outer_scalar(array)) : NULL;
  return strides ? strides[dim] : memref_stride(memref, dim);
}

// The variables of the subscripts are the kernel's axes. Without a memref, the array is row-major.
static void set_strides(const Kernel *kernel, const Value *array, const Linear *subscripts, int rank, Stream *stream) {
  const Type *memref = !array ? NULL : array->type->kind == TYPE_VALUE ? array->type->element : array->type;
  double dense_stride = 1;
  stream->bytes = stream->element_bytes;
  for (int dim = rank - 1; dim >= 0; dim--) {
    int64_t typed = memref ? known_stride(kernel, memref, array, dim) : clamped(dense_stride);
    double stride = typed != DYNAMIC ? (double)typed : fmax(dense_stride, UNKNOWN_STRIDE), size = 1;
    for (int axis = 0; axis < kernel->rank; axis++) {
      double coefficient = (double)linear_coefficient(&subscripts[dim], &kernel->axes[axis]);
      if (coefficient == 0 || stride == 0) continue;
      stream->axes |= axis_set(axis);
      stream->strides[axis] += clamped(coefficient * stride);
      size += fabs(coefficient) * (double)(kernel->axes[axis].extent - 1);
      if (coefficient == 1)
        stream->least_shift[axis] = stream->greatest_shift[axis] = subscripts[dim].constant % LARGEST_STRIDE;
    }
    dense_stride = fabs(stride) * size;
    stream->bytes *= size;
  }
}

static bool streams_match(const Stream *a, const Stream *b) {
  return a->array == b->array && a->phase == b->phase && a->is_write == b->is_write && !a->is_indirect &&
         !b->is_indirect && !memcmp(a->strides, b->strides, sizeof a->strides);
}

static void add_stream(Scheduler *scheduler, Kernel *kernel, Stream stream) {
  if (!stream.axes) return;
  VEC_EACH (other, kernel->streams) {
    if (!streams_match(other, &stream)) continue;
    other->taps += stream.is_in_body;
    other->has_border |= stream.has_border;
    for (int axis = 0; axis < kernel->rank; axis++) {
      other->least_shift[axis] = min_int(other->least_shift[axis], stream.least_shift[axis]);
      other->greatest_shift[axis] = max_int(other->greatest_shift[axis], stream.greatest_shift[axis]);
    }
    return;
  }
  int count = 0;
  FOR_EACH_AXIS (axis, stream.axes) {
    int at = count++;
    for (; at && stream.strides[stream.axes_by_stride[at - 1]] > stream.strides[axis]; at--)
      stream.axes_by_stride[at] = stream.axes_by_stride[at - 1];
    stream.axes_by_stride[at] = axis;
  }
  if (!stream.packed_bytes) stream.packed_bytes = stream.element_bytes;
  VEC_PUSH(scheduler->arena, &kernel->streams, stream);
}

// A temporary is row-major, except that the lanes of its producer are contiguous.
static int temporary_position(const Member *producer, int dim, int rank) {
  int lanes_dim = rank - 1;
  for (int d = 0; producer && producer->kernel->tile.width > 1 && d < rank; d++)
    if (producer->axes[d] == producer->kernel->tile.vector_axis) lanes_dim = d;
  return dim == lanes_dim ? rank - 1 : dim - (dim > lanes_dim);
}

// Where the dimensions of `value` lie: in the memref that it comes from or goes to, if there is one.
static void set_value_strides(const Member *user, const Value *value, const int *axes, Stream *stream) {
  int rank = (int)value->type->shape->rank;
  const Op *writer = map_get(&user->kernel->scheduler->stores, value);
  const Op *boundary = value_is(value, OP_FROM_MEMREF) ? value->op : writer;
  const Mapping *stored = writer && boundary == writer ? op_input(writer, 1).mapping : NULL;
  const Member *producer = producer_of(user->kernel->scheduler, value);
  if (producer && producer->kernel == user->kernel) producer = NULL;
  int first = boundary ? domain_parallel_rank(boundary) : 0;
  int stored_rank = boundary ? domain_rank(boundary) - first : rank;
  Linear subscripts[MAX_RANK];
  for (int dim = 0; dim < stored_rank; dim++) subscripts[dim] = linear_constant(0);
  for (int dim = 0; dim < rank; dim++) {
    int position =
        boundary ? (stored ? stored->exprs[dim]->dim : dim) - first : temporary_position(producer, dim, rank);
    if (position >= 0) subscripts[position] = linear_variable(&user->kernel->axes[axes[dim]]);
  }
  set_strides(user->kernel, boundary ? op_input(boundary, 0).value : NULL, subscripts, stored_rank, stream);
}

static Stream value_stream(const Member *member, Value *value, const int *axes, bool is_write) {
  Stream stream = {.array = value,
                   .phase = member->phase,
                   .element_bytes = type_bytes(value->type->element),
                   .is_write = is_write,
                   .taps = 1};
  for (int dim = 0; dim < value->type->shape->rank; dim++) stream.dim_axes[dim] = (int8_t)axes[dim];
  set_value_strides(member, value, axes, &stream);
  stream.is_cold = value_is(value, OP_FROM_MEMREF) && memref_is_cold(outer_scalar(op_input(value->op, 0).value));
  return stream;
}

// Packing reads what the operand's own kernel would, so the largest stream of that says how it lies.
static void follow_operand(Stream *stream, const Member *operand, const int *axes) {
  const Stream *source = NULL;
  VEC_EACH (read, operand->kernel->streams)
    if (!read->is_write && (!source || read->bytes > source->bytes)) source = read;
  stream->operand = operand->kernel;
  stream->packed_bytes = stream->element_bytes;
  if (!source) return;
  stream->element_bytes = source->element_bytes;
  for (int dim = 0; dim < operand->rank; dim++) stream->strides[axes[dim]] = source->strides[operand->axes[dim]];
}

static Stream input_stream(const Member *member, int index) {
  Input input = op_input(member->op, index);
  int axes[MAX_RANK] = {0};
  for (int dim = 0; dim < input.mapping->count; dim++) axes[dim] = axis_read(member, input.mapping, dim);
  Stream stream = value_stream(member, input.value, axes, false);
  const Member *producer = producer_of(member->kernel->scheduler, input.value);
  if (producer && producer->kernel->is_operand) follow_operand(&stream, producer, axes);
  return stream;
}

// The axes that each value of a body varies along.
static Map find_variation(Scheduler *scheduler, const Member *member) {
  Map variation = {.arena = scheduler->arena};
  for (int dim = 0; dim < member->rank; dim++)
    map_put_int(&variation, body_coordinate(member->op, dim), axis_set(member->axes[dim]));
  for (int i = 0; i < input_count(member->op); i++)
    map_put_int(&variation, body_input(member->op, i), input_stream(member, i).axes);
  WALK_OPS (op, member->op) {
    int64_t axes = op->region_count ? member->kernel->parallel | member->kernel->carried : 0;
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

// As `max(i, k)` does, which has no interior.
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

// Away from the borders, an index that is clamped, wrapped or mirrored moves as the plain one inside it does. One that
// is divided moves no faster.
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

static bool is_guarded(const Op *load) {
  const Use *use = load->results->first_use;
  return op_parent(load)->kind == OP_IF && use && use->owner == load->block->last;
}

static Stream access_stream(const Member *member, const Op *access, const Map *variation) {
  Value *memref = access_memref(access);
  if (memref->block == op_body(member->op)) memref = op_input(member->op, memref->index - member->rank).value;
  const Type *type = access_memref(access)->type;
  Stream stream = {.array = memref, .phase = member->phase, .element_bytes = type_bytes(type->element), .taps = 1};
  stream.is_in_body = true;
  stream.is_write = access->kind == OP_STORE;
  stream.is_guarded = !stream.is_write && is_guarded(access);
  const Axis *axes = member->kernel->axes;
  Linear subscripts[MAX_RANK];
  for (int dim = 0; dim < type->rank; dim++) {
    Linear index = interior_index(member->op, access_index(access, dim), BORDER_DEPTH);
    Linear written = linear_of(access_index(access, dim));
    stream.has_border |= coordinates_in(member->op, &index) && !coordinates_in(member->op, &written);
    subscripts[dim] = linear_constant(index.constant);
    for (int d = 0; d < member->rank; d++)
      linear_add_term(&subscripts[dim], &axes[member->axes[d]], linear_remove(&index, body_coordinate(member->op, d)));
    FOR_EACH_TERM (term, &index) {
      AxisSet varying = (AxisSet)map_get_int(variation, term->value);
      FOR_EACH_AXIS (axis, varying) {
        linear_remove(&subscripts[dim], &axes[axis]);
        linear_add_term(&subscripts[dim], &axes[axis], UNKNOWN_STRIDE);
      }
      if (varying) stream.address_work += dim == type->rank - 1 ? 1 : 2;
      stream.is_indirect |= varying != 0;
    }
  }
  if (stream.is_indirect && !stream.is_write && type->rank == 1 && !type->strides && type->element->bits == 8 &&
      machine_permutes_table(member->kernel->scheduler->machine, type->sizes[0]))
    stream.table_bytes = (int)type->sizes[0];
  set_strides(member->kernel, memref, subscripts, (int)type->rank, &stream);
  return stream;
}

static bool leaves_kernel(const Kernel *kernel, const Value *value) {
  FOR_EACH_USE (use, value)
    if (!kernel_contains(kernel, use->owner) && use->owner->kind != OP_PROJ_LAST) return true;
  return false;
}

static void add_member_streams(Scheduler *scheduler, const Member *member) {
  Kernel *kernel = member->kernel;
  const Op *op = member->op;
  for (int i = 0; i < input_count(op); i++)
    if (!kernel_contains(kernel, op_input(op, i).value->op)) add_stream(scheduler, kernel, input_stream(member, i));
  for (int i = 0; i < op->result_count; i++) {
    if (!leaves_kernel(kernel, op_result(op, i))) continue;
    Stream stream = value_stream(member, op_result(op, i), member->axes, true);
    if (op->kind == OP_MAP_REDUCE) stream.phase = PHASE_EPILOGUE;
    add_stream(scheduler, kernel, stream);
  }
  if (!(op_effects(op) & (READS | WRITES))) return;
  Map variation = find_variation(scheduler, member);
  WALK_OPS (access, op)
    if (access->kind == OP_LOAD || access->kind == OP_STORE)
      add_stream(scheduler, kernel, access_stream(member, access, &variation));
}

static bool is_updated(const Kernel *kernel, const Stream *stream) {
  VEC_EACH (other, kernel->streams)
    if (other->is_write != stream->is_write && other->array == stream->array &&
        !memcmp(other->strides, stream->strides, sizeof stream->strides))
      return true;
  return false;
}

void kernel_find_streams(Scheduler *scheduler, Kernel *kernel) {
  VEC_EACH (member, kernel->members) add_member_streams(scheduler, *member);
  VEC_EACH (stream, kernel->streams) {
    stream->is_updated = is_updated(kernel, stream);
    FOR_EACH_AXIS (axis, stream->axes)
      kernel->axes[axis].reach += (double)stream->strides[axis] * (stream->is_write ? 2 : 1);
  }
}

bool stream_is_input(const Kernel *kernel, const Stream *stream, const Member *member, int index) {
  if (member->kernel != kernel || op_input(member->op, index).value != stream->array) return false;
  Stream read = input_stream(member, index);
  // Not by strides: those of a temporary follow its producer's tile, which the search may have changed since.
  return read.phase == stream->phase && !memcmp(read.dim_axes, stream->dim_axes, sizeof read.dim_axes);
}

double stream_bytes(const Kernel *kernel, const Stream *stream, AxisSet axes) {
  return stream->element_bytes * kernel_points(kernel, stream->axes & axes);
}

double stream_reuse(const Kernel *kernel, const Stream *stream) {
  return kernel_points(kernel, kernel->parallel & ~stream->axes);
}

bool stream_is_reused(const Kernel *kernel, const Stream *stream) {
  return stream_reuse(kernel, stream) > SLIGHT_REUSE;
}

int kernel_order_axes(const Kernel *kernel, AxisSet axes, int *order) {
  int count = 0;
  FOR_EACH_AXIS (axis, axes) {
    bool may_move = !kernel->anchors && (kernel->may_reorder || !axes_have(kernel->carried, axis));
    int at = count++;
    for (; may_move && at > 0 && kernel->axes[order[at - 1]].reach < kernel->axes[axis].reach; at--)
      order[at] = order[at - 1];
    order[at] = axis;
  }
  return count;
}

int kernel_order_lanes_last(const Kernel *kernel, AxisSet axes, int *order) {
  int across = kernel->tile.vector_axis, count = kernel_order_axes(kernel, axes & ~axis_set(across), order);
  if (axes_have(axes, across)) order[count++] = across;
  return count;
}
