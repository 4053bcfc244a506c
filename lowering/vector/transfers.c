// Lowers each transfer to the cheapest real access: a vector load or store if its lanes are consecutive, wide loads and
// shuffles if they are a few elements apart, and otherwise scalar accesses, a gather or a scatter.
#include <stdlib.h>

#include "lowering/vector/access.h"

// A gather instruction is no faster than scalar loads, but is less code.
enum { MAX_SCALAR_LANES = 16 };
enum { MAX_RELOADED_STEPS = 2, SEARCH_LENGTH = 128, SHORT_TRIPS = 32 };

typedef struct {
  Builder b;
  const LoopPass *pass;
  MemoryAccess access;
  Value *stored; // Null for a read.
} TransferLowering;

static bool steps_along_rows(const MemoryAccess *access) {
  int last = access_rank(access) - 1;
  for (int dim = 0; dim < last; dim++)
    if (access->steps[dim]) return false;
  return memref_stride(access->memref->type, last) == 1;
}

static VectorAddress build_first_address(TransferLowering *t) {
  if (steps_along_rows(&t->access)) return address_of(&t->access);
  FlatView flat = build_flat(&t->b, &t->access);
  return (VectorAddress){flat.memref, {flat.start}};
}

// Loads or stores all lanes. A store keeps the transfer's other attributes.
static Value *build_whole_access(TransferLowering *t, const VectorAddress *address, Value *stored) {
  if (!stored) return build_vector_load(&t->b, address, t->access.type);
  const Attr *attrs = dict_set(t->b.context, t->access.op->attrs, TRANSFER_STEPS, NULL);
  build_vector_store(&t->b, stored, address)->attrs = attrs && attrs->count ? attrs : NULL;
  return NULL;
}

// What a masked access stores, or gives its inactive lanes.
static Value *data_operand(TransferLowering *t) {
  return t->stored ? t->stored : build_constant(&t->b, t->access.type, 0);
}

// Whether it is safe, and better, to access the inactive lanes too. On the stack, that lets the slot become a register.
static bool can_drop_mask(const TransferLowering *t) {
  const MemoryAccess *access = &t->access;
  if (!access_lanes_fit(access)) return false;
  return access_is_private(access) || (!t->stored && !t->pass->machine->has_mask_registers);
}

static Value *build_partial_load(TransferLowering *t, const VectorAddress *address, Value *mask) {
  if (!prefix_length(mask) || !loads_past_lanes(t->pass->machine, t->access.memref))
    return build_masked_load(&t->b, address, mask, data_operand(t));
  return build_load_of_lanes(&t->b, address, t->access.type, build_index(&t->b, 0), prefix_length(mask));
}

// Whether `loop` stores rows of an array, as a sweep over a grid does, whose rows each end in a masked store.
static bool stores_rows(const Op *loop) {
  WALK_OPS (op, loop) {
    if (op->kind != OP_VECTOR_STORE && !(is_transfer(op) && op_has(op, WRITES))) continue;
    const Type *array = access_memref(op)->type;
    if (array->rank > 1 && array->sizes[0] == DYNAMIC) return true;
  }
  return false;
}

// Whether a reduction that may be long comes shortly before `op`, as it does before the stores of a product.
static bool follows_long_reduction(const Op *op) {
  for (int i = 0; op && i < SEARCH_LENGTH; i++, op = op->prev ? op->prev : op_parent(op)) {
    if (op->kind != OP_FOR || !op->result_count) continue;
    Linear extent = for_extent(op);
    if (linear_max(&extent) > SHORT_TRIPS) return !stores_rows(op);
  }
  return false;
}

// Pieces are quicker than AVX's masked store, but take longer to compile, which only a frequent store is worth.
static bool stores_in_pieces(const TransferLowering *t) {
  const Machine *machine = t->pass->machine;
  if (!has_masked_loads(machine, t->access.type->element)) return true;
  return !machine->has_mask_registers && !follows_long_reduction(t->access.op);
}

static void build_partial_store(TransferLowering *t, const VectorAddress *address, Value *mask) {
  if (prefix_length(mask) && stores_in_pieces(t))
    build_store_in_pieces(&t->b, t->stored, address, prefix_length(mask));
  else
    build_vector_access(&t->b, OP_VECTOR_MASKEDSTORE, address, (Value *[3]){mask, t->stored});
}

static Value *lower_consecutive(TransferLowering *t) {
  VectorAddress address = build_first_address(t);
  Value *mask = t->access.mask, *stored = t->stored;
  if (mask && !can_drop_mask(t)) {
    if (!stored) return build_partial_load(t, &address, mask);
    build_partial_store(t, &address, mask);
    return NULL;
  }
  if (mask && stored) stored = build_select(&t->b, mask, stored, build_whole_access(t, &address, NULL));
  return build_whole_access(t, &address, stored);
}

// Loads one vector of the span that the lanes lie in, up to the last active lane.
static Value *load_span_part(TransferLowering *t, const VectorAddress *address, int64_t distance, int64_t start) {
  VectorAddress part = build_moved(&t->b, address, build_index(&t->b, start));
  if (!t->access.mask) return build_whole_access(t, &part, NULL);
  Value *end = build_binary_int(&t->b, OP_MULI, prefix_length(t->access.mask), distance);
  end = build_binary_int(&t->b, OP_ADDI, end, 1 - distance - start);
  return build_partial_load(t, &part, build_prefix_mask(&t->b, end, access_lanes(&t->access)));
}

// Loads the span from the lowest lane to the highest, in vectors of which the last may overlap the one before.
static Value *load_and_shuffle(TransferLowering *t, int64_t distance) {
  int lanes = access_lanes(&t->access);
  int64_t lowest = min_int(distance * (lanes - 1), 0), last_start = max_int(distance * (lanes - 1), 0) - (lanes - 1);
  int64_t *picks = ARENA_NEW(t->pass->scratch, int64_t, lanes);
  VectorAddress address = build_first_address(t);
  Value *result = load_span_part(t, &address, distance, lowest);
  for (int l = 0; l < lanes; l++) picks[l] = min_int(l * distance - lowest, lanes - 1);
  if (last_start == lowest) return build_shuffle(&t->b, result, result, picks, lanes);
  for (int64_t start = lowest; start < last_start;) {
    start = min_int(start + lanes, last_start);
    for (int l = 0; l < lanes; l++)
      if (l * distance >= start && l * distance < start + lanes) picks[l] = lanes + l * distance - start;
    result = build_shuffle(&t->b, result, load_span_part(t, &address, distance, start), picks, lanes);
    for (int l = 0; l < lanes; l++) picks[l] = l;
  }
  return result;
}

static bool is_unchanged_until(const Op *load, const Op *user) {
  const Op *op = load->next;
  for (int i = 0; op && op != user && i < SEARCH_LENGTH; i++, op = op->next) {
    if (op_has(op, WRITES)) return false;
    WALK_OPS (inner, op)
      if (op_has(inner, WRITES)) return false;
  }
  return op == user;
}

// Whether the lanes of `index` come, by a step or two, from memory that is unchanged when `user` runs. To load such a
// lane again is quicker than to take it out of its register.
static bool can_reload(const Value *index, const Op *user, int steps) {
  const Op *op = index->op;
  if (!op) return false;
  if (op->kind == OP_VECTOR_BROADCAST || value_constant(index, &(Scalar){0})) return true;
  if (op->kind == OP_VECTOR_LOAD) return is_unchanged_until(op, user);
  for (int i = 0; i < op->operand_count; i++)
    if (!steps || op_operand(op, i)->type->kind != TYPE_VECTOR || !can_reload(op_operand(op, i), user, steps - 1))
      return false;
  return op_has(op, ELEMENTWISE) && !op_effects(op);
}

static Value *build_reloaded(Builder *b, Value *index, int lane) {
  const Op *op = index->op;
  Scalar constant;
  if (value_constant(index, &constant)) return build_constant(b, index->type->element, constant);
  if (op->kind == OP_VECTOR_BROADCAST) return op_source(op);
  if (op->kind == OP_VECTOR_LOAD) {
    VectorAddress first = address_of(&(MemoryAccess){.op = index->op, .memref = access_memref(op)});
    VectorAddress address = build_moved(b, &first, build_index(b, lane));
    return build_load(b, address.memref, address.indices);
  }
  Value *operands[3];
  for (int i = 0; i < op->operand_count; i++) operands[i] = build_reloaded(b, op_operand(op, i), lane);
  return build_elementwise(b, op->kind, operands, op->operand_count, index->type->element, op->attrs);
}

// Only AVX-512 gathers faster than scalar loads with reloaded indices.
static bool should_reload_indices(const TransferLowering *t) {
  const MemoryAccess *access = &t->access;
  if (access->mask || t->pass->machine->has_mask_registers) return false;
  for (int dim = 0; dim < access_rank(access); dim++) {
    const Value *index = access_index(access->op, dim);
    if (index->type->kind == TYPE_VECTOR && !can_reload(index, access->op, MAX_RELOADED_STEPS)) return false;
  }
  return true;
}

static Value *lower_to_scalars(TransferLowering *t) {
  const MemoryAccess *access = &t->access;
  Value *result = data_operand(t), *indices[MAX_RANK];
  for (int lane = 0; lane < access_lanes(access); lane++) {
    build_lane_indices(&t->b, access, lane, indices);
    for (int dim = 0; dim < access_rank(access); dim++)
      if (indices[dim]->type->kind == TYPE_VECTOR) indices[dim] = build_reloaded(&t->b, indices[dim], lane);
    if (t->stored)
      build_store(&t->b, build_lane(&t->b, t->stored, lane), access->memref, indices);
    else
      result = build_with_lane(&t->b, result, lane, build_load(&t->b, access->memref, indices));
  }
  return result;
}

// The distance of each lane from the start.
static Value *build_lane_offsets(TransferLowering *t, const FlatView *flat) {
  Builder *b = &t->b;
  int lanes = access_lanes(&t->access);
  Value *offsets = build_splat(b, build_index(b, 0), lanes);
  for (int dim = 0; dim < access_rank(&t->access); dim++) {
    Value *index = access_index(t->access.op, dim);
    if (t->access.steps[dim]) index = build_ramp(b, offsets->type, t->access.steps[dim]);
    if (index->type->kind != TYPE_VECTOR) continue;
    Value *stride = build_splat(b, flat->strides[dim], lanes);
    offsets = build_binary(b, OP_ADDI, offsets, build_binary(b, OP_MULI, index, stride));
  }
  return offsets;
}

// Without mask registers, a masked gather may take a branch for each lane. But some lane is active, so the array is
// not empty, and the others can read where the shared indices lead.
static bool may_read_start(const TransferLowering *t) {
  for (int dim = 0; dim < access_rank(&t->access); dim++)
    if (t->access.steps[dim]) return false;
  return !t->stored && !t->pass->machine->has_mask_registers;
}

static Value *build_gather(TransferLowering *t, const VectorAddress *start, Value *offsets) {
  Value *mask = t->access.mask;
  if (mask && may_read_start(t)) {
    offsets = build_select(&t->b, mask, offsets, build_constant(&t->b, offsets->type, 0));
    mask = NULL;
  }
  if (!mask) mask = build_splat(&t->b, build_bool(&t->b, true), lane_count(offsets));
  OpKind kind = t->stored ? OP_VECTOR_SCATTER : OP_VECTOR_GATHER;
  const Op *op = build_vector_access(&t->b, kind, start, (Value *[]){offsets, mask, data_operand(t)});
  return t->stored ? NULL : op->results;
}

// Whether the lanes will mostly turn out to be consecutive: they run along a row whose stride is not known, or whose
// index is clamped or mirrored at its ends.
static bool is_likely_consecutive(const MemoryAccess *access) {
  int last = access_rank(access) - 1;
  if (access->mask || last < 0 || access->type->element->bits == 1) return false;
  for (int dim = 0; dim < last; dim++)
    if (access->steps[dim] || access_index(access->op, dim)->type->kind == TYPE_VECTOR) return false;
  const Op *index = access_index(access->op, last)->op;
  if (access->at) return access->steps[last] == 1 && memref_stride(access->memref->type, last) == DYNAMIC;
  if (index && index->kind == OP_INDEX_CAST) index = op_source(index)->op;
  return index && index->results[0].type->kind == TYPE_VECTOR &&
         (index->kind == OP_SELECT || index->kind == OP_ADDI || index->kind == OP_MINSI || index->kind == OP_MAXSI);
}

static Value *lower_to_gather(TransferLowering *t) {
  Builder *b = &t->b;
  FlatView flat = build_flat(b, &t->access);
  VectorAddress start = {flat.memref, {flat.start}};
  Value *offsets = build_lane_offsets(t, &flat);
  if (!is_likely_consecutive(&t->access)) return build_gather(t, &start, offsets);

  Value *first = build_lane(b, offsets, 0), *ramp = build_ramp(b, offsets->type, 1);
  Value *consecutive = build_binary(b, OP_ADDI, build_splat(b, first, lane_count(offsets)), ramp);
  Value *is_consecutive = build_across_lanes(b, OP_ANDI, build_compare(b, CMPI_EQ, offsets, consecutive));
  Op *branch = build_if_begin(b, is_consecutive, &t->access.type, !t->stored);
  VectorAddress run = {flat.memref, {build_binary(b, OP_ADDI, flat.start, first)}};
  build_else(b, branch, (Value *[]){build_whole_access(t, &run, t->stored)});
  build_if_end(b, branch, (Value *[]){build_gather(t, &start, offsets)});
  return t->stored ? NULL : branch->results;
}

// The lanes run downward, so the last one comes first in memory.
static Value *store_reversed(TransferLowering *t) {
  int lanes = access_lanes(&t->access);
  int64_t *picks = ARENA_NEW(t->pass->scratch, int64_t, lanes);
  for (int l = 0; l < lanes; l++) picks[l] = lanes - 1 - l;
  VectorAddress first = build_first_address(t), lowest = build_moved(&t->b, &first, build_index(&t->b, 1 - lanes));
  return build_whole_access(t, &lowest, build_shuffle(&t->b, t->stored, t->stored, picks, lanes));
}

static bool can_load_span(const MemoryAccess *access, int64_t distance) {
  if (access->writes || distance == DYNAMIC || !distance || llabs(distance) > MAX_SHUFFLED_DISTANCE) return false;
  if (access->mask && (distance < 0 || !prefix_length(access->mask))) return false;
  // The gaps of a strided memref are not ours to read.
  return !access->memref->type->strides || steps_along_rows(access);
}

static Value *lower_transfer(TransferLowering *t) {
  const MemoryAccess *access = &t->access;
  if (access->fill) return lower_clipped_read(&t->b, t->pass->machine, access);
  int64_t distance = lane_distance(access);
  if (distance == 1) return lower_consecutive(t);
  if (distance == -1 && t->stored && !access->mask) return store_reversed(t);
  if (can_load_span(access, distance)) return load_and_shuffle(t, distance);
  // Beyond a prefix, a read may as well repeat its last lane.
  bool needs_mask = access->mask && (t->stored || !prefix_length(access->mask) || t->pass->machine->has_mask_registers);
  if (needs_mask || is_likely_consecutive(access)) return lower_to_gather(t);
  bool takes_scalars = access_lanes(access) <= MAX_SCALAR_LANES && (access->at || should_reload_indices(t));
  return takes_scalars ? lower_to_scalars(t) : lower_to_gather(t);
}

void lower_transfers(const LoopPass *pass) {
  OpList transfers = transfers_inside(pass->scratch, pass->function);
  VEC_EACH (op, transfers) {
    TransferLowering t = {builder_before(pass->context, *op), pass, access_of(pass->scratch, *op), NULL};
    if (t.access.writes) t.stored = store_value(*op);
    op_replace(*op, (Value *[]){lower_transfer(&t)});
  }
}
