// Hints for the caches, where the processor's own guesses fail: two kinds of prefetch, and non-temporal stores.
//
// Weights come from main memory at every call. Only the first tile of rows to pass a panel would wait for it, and
// memory would then idle through all the other tiles. So each tile prefetches its share of the next block of panels.
//   for %block { for %rows { for %k { … W[%block, %k, 0..16] …   prefetch W[%block + 1, (%rows · K + %k) / R] } } }
#include "lowering/vector/access.h"
#include "lowering/vector/tile.h"

#include <stdlib.h>

enum { MAX_PANEL_LINES = 8 }; // The most cache lines that one trip may read.

typedef struct {
  Op *load;
  int rank;
  Linear *at;
  Op *trips, *rows; // The loop along the panel, and the nearest one that reads it again.
  Value *block;     // The index that moves on to the next panels, outside those.
} PanelWalk;

// How many elements the load moves for one step of `index`.
static int64_t stride_along(const PanelWalk *w, const Value *index) {
  int64_t stride = 0;
  for (int dim = 0; dim < w->rank; dim++)
    stride = dynamic_sum(stride, dynamic_product(linear_coefficient(&w->at[dim], index),
                                                 memref_stride(access_memref(w->load)->type, dim)));
  return stride;
}

static bool is_loop(const Op *op) { return op->kind == OP_FOR || op->kind == OP_PARALLEL; }

// Returns false unless the tile reads one panel, a row after another, and other tiles read it again.
static bool find_walk(PanelWalk *w) {
  int64_t width = 1;
  Op *loop = op_parent(w->load);
  for (; loop->kind == OP_FOR && (op_attr(loop, MARK_VECTORIZE) || op_attr(loop, MARK_UNROLL));
       loop = op_parent(loop)) {
    int64_t stride = stride_along(w, for_index(loop));
    if (stride && (stride != 1 || !op_attr(loop, MARK_VECTORIZE))) return false;
    if (stride) width = op_int_attr(loop, MARK_VECTORIZE, 1);
    for (int dim = 0; dim < w->rank; dim++) linear_remove(&w->at[dim], for_index(loop));
  }
  w->trips = loop;
  if (loop->kind != OP_FOR || !value_equals(for_step(loop), 1) || width == 1 ||
      stride_along(w, for_index(loop)) != width)
    return false;
  for (loop = op_parent(loop); is_loop(loop) && !w->block; loop = op_parent(loop))
    for (int i = loop->kind == OP_FOR ? 0 : parallel_rank(loop) - 1; i >= 0 && !w->block; i--) {
      Value *index = block_argument(op_body(loop), i);
      if (w->rows && stride_along(w, index)) w->block = index;
      if (!w->rows && !stride_along(w, index) && loop->kind == OP_FOR) w->rows = loop;
    }
  for (int dim = 0; dim < w->rank; dim++)
    FOR_EACH_TERM (term, &w->at[dim])
      if (term->value != for_index(w->trips) && op_defines_inside(w->trips, term->value)) return false;
  return w->block && value_is(induction_of(w->block).step, OP_CONSTANT) && value_is(for_step(w->rows), OP_CONSTANT);
}

static void prefetch_next_block(Context *context, const PanelWalk *w) {
  Value *memref = access_memref(w->load), *trip = for_index(w->trips), *indices[MAX_RANK];
  int64_t width = stride_along(w, trip), line = CACHE_LINE_BYTES / type_bytes(memref->type->element);
  if (width > MAX_PANEL_LINES * line) return;
  Builder b = builder_before(context, w->rows);
  Value *span = build_binary(&b, OP_SUBI, for_upper(w->rows), for_lower(w->rows));
  Value *tiles = build_binary_int(&b, OP_MAXSI, build_binary(&b, OP_CEILDIVSI, span, for_step(w->rows)), 1);
  Value *share = build_binary(&b, OP_CEILDIVSI, build_index(&b, width), tiles); // Of a row, in elements.

  b = builder_before(context, w->trips);
  Value *tile =
      build_binary(&b, OP_DIVSI, build_binary(&b, OP_SUBI, for_index(w->rows), for_lower(w->rows)), for_step(w->rows));
  Value *first = build_binary(&b, OP_MULI, tile, share);
  first = build_binary(&b, OP_MINSI, first, build_binary(&b, OP_SUBI, build_index(&b, width), share));
  first = build_binary(&b, OP_MULI, first, build_binary(&b, OP_SUBI, for_upper(w->trips), for_lower(w->trips)));
  for (int dim = 0; dim < w->rank; dim++) {
    Linear start = w->at[dim];
    int64_t along = linear_remove(&start, trip), ahead = linear_coefficient(&start, w->block);
    indices[dim] =
        build_binary(&b, OP_ADDI, build_linear(&b, &start), build_binary_int(&b, OP_MULI, for_lower(w->trips), along));
    indices[dim] =
        build_binary(&b, OP_ADDI, indices[dim], build_binary_int(&b, OP_MULI, induction_of(w->block).step, ahead));
  }
  first = build_binary(&b, OP_ADDI, indices[w->rank - 1], first);

  b = builder_at_start(context, op_body(w->trips), w->load->loc);
  Value *done = build_binary(&b, OP_SUBI, trip, for_lower(w->trips));
  Value *place = build_binary(&b, OP_ADDI, first, build_binary(&b, OP_MULI, done, share));
  for (int64_t offset = 0; offset < max_int(width / 2, 1); offset += line) {
    indices[w->rank - 1] = build_binary_int(&b, OP_ADDI, place, offset);
    build_prefetch(&b, memref, indices, 2);
  }
}

void prefetch_next_panels(const LoopPass *pass) {
  OpList loads = op_collect(pass->scratch, pass->function, OP_LOAD);
  VEC_EACH (load, loads) {
    const Value *memref = access_memref(*load);
    if (!memref_is_cold(memref)) continue;
    PanelWalk walk = {*load, (int)memref->type->rank, .at = access_subscripts(pass->scratch, *load)};
    if (walk.rank && find_walk(&walk)) prefetch_next_block(pass->context, &walk);
  }
}

// A register tile that walks down a column lands in another page on each trip, where the processor's own prefetcher
// does not follow it.
//   for %k iter_args(…) { %a = load A[%k, %i];  … }   →   for %k iter_args(…) { prefetch A[%k + 16, %i];  %a = …  }

enum {
  TRIPS_AHEAD = 16,
  LEAST_TRIPS = 4 * TRIPS_AHEAD,
  FAR_STRIDE_BYTES = 1024,
  LEAST_WORK_FOR_EACH = 12, // Instructions in the body. In less, a prefetch costs more than it saves.
  MAX_LINES = 4,
};

// Whether `load` moves by whole rows with `index`, each of which may be long.
static bool jumps_far(const MemoryAccess *load, const Value *index) {
  for (int dim = 0; dim < access_rank(load) - 1; dim++) {
    int64_t stride = memref_stride(load->memref->type, dim);
    bool is_far = stride == DYNAMIC || llabs(stride) >= FAR_STRIDE_BYTES / type_bytes(load->memref->type->element);
    if (is_far && linear_coefficient(&load->at[dim], index)) return true;
  }
  return false;
}

static bool share_a_line(const MemoryAccess *a, const MemoryAccess *b) {
  if (a->memref != b->memref) return false;
  int64_t distance, line = CACHE_LINE_BYTES / type_bytes(a->memref->type->element);
  for (int dim = 0, last = access_rank(a) - 1; dim <= last; dim++) {
    int64_t reach = dim == last ? line : 1;
    if (!linear_distance(&a->at[dim], &b->at[dim], &distance) || distance <= -reach || distance >= reach) return false;
  }
  return true;
}

// One load for each cache line that a trip jumps to. It stops once it has found more than MAX_LINES.
static AccessList find_far_loads(Arena *arena, const Op *loop) {
  AccessList loads = {0};
  FOR_EACH_OP (op, op_body(loop)) {
    if (op->region_count) return (AccessList){0};
    if (op->kind != OP_LOAD || loads.count > MAX_LINES) continue;
    MemoryAccess load = access_of(arena, op);
    bool is_new = load.at && jumps_far(&load, for_index(loop));
    VEC_EACH (other, loads) is_new = is_new && !share_a_line(other, &load);
    if (is_new) VEC_PUSH(arena, &loads, load);
  }
  return loads;
}

static void prefetch_ahead(Context *context, const MemoryAccess *load, const Value *index) {
  Builder b = builder_before(context, load->op);
  Value *indices[MAX_RANK];
  for (int dim = 0; dim < access_rank(load); dim++) {
    uint64_t ahead = (uint64_t)linear_coefficient(&load->at[dim], index) * TRIPS_AHEAD;
    indices[dim] = build_binary_int(&b, OP_ADDI, access_index(load->op, dim), (int64_t)ahead);
  }
  build_prefetch(&b, load->memref, indices, 1);
}

static bool is_long_register_tile(const Op *loop) {
  Linear extent = for_extent(loop);
  return loop->result_count && loop->results[0].type->kind == TYPE_VECTOR && value_equals(for_step(loop), 1) &&
         linear_max(&extent) >= LEAST_TRIPS;
}

void prefetch_columns(const LoopPass *pass) {
  OpList loops = op_collect(pass->scratch, pass->function, OP_FOR);
  VEC_EACH (loop, loops) {
    if (!is_long_register_tile(*loop)) continue;
    Arena *scratch = arena_child(pass->scratch);
    AccessList loads = find_far_loads(scratch, *loop);
    if (loads.count && loads.count <= MAX_LINES && code_size(pass->machine, *loop) / LEAST_WORK_FOR_EACH >= loads.count)
      VEC_EACH (load, loads) prefetch_ahead(pass->context, load, for_index(*loop));
    arena_destroy(scratch);
  }
}

// A transpose writes one cache line in each of many rows, and the processor would first read every one of them. If the
// array is too large to stay cached anyway, such stores are better sent straight to memory. That takes whole, aligned
// lines, which only a test at run time can show.
//   B[%i, %j…] = %a;  B[%i + 1, %j…] = %b;  …   →   if large and aligned { the same, nontemporal } else { the same }

enum { MIN_ROWS = 8 };

static bool are_whole_lines(const MemoryAccess *access, int64_t elements) {
  return elements % (CACHE_LINE_BYTES / type_bytes(access->type->element)) == 0;
}

// Whether `access` fills whole cache lines of an argument, provided that it starts at one.
static bool writes_lines(const MemoryAccess *access) {
  return is_transfer(access->op) && access->writes && !access->mask && lane_distance(access) == 1 &&
         access->steps[access_rank(access) - 1] == 1 && are_whole_lines(access, access_lanes(access)) &&
         !memref_root(access->memref)->op && memref_root(access->memref)->type->element == access->type->element;
}

// Whether the two start at the same place in a line, provided that all rows do.
static bool are_aligned_alike(const MemoryAccess *first, const MemoryAccess *other) {
  int last = access_rank(first) - 1;
  int64_t distance;
  return other->memref == first->memref && linear_distance(&first->at[last], &other->at[last], &distance) &&
         are_whole_lines(first, distance);
}

// The stores of whole lines that follow shuffles in the body. They will move down to the last, so there are none if
// anything else among them may access their array.
static AccessList find_stores(Arena *arena, const Op *loop) {
  AccessList stores = {0}, none = {0};
  bool has_shuffles = false;
  FOR_EACH_OP (op, op_body(loop)) {
    if (op->region_count) return none;
    has_shuffles |= op->kind == OP_VECTOR_SHUFFLE;
    if (!op_has(op, READS | WRITES)) continue;
    MemoryAccess access = access_of(arena, op);
    if (stores.count && !memrefs_may_alias(access.memref, stores.items->memref)) continue;
    if (has_shuffles && writes_lines(&access) && (!stores.count || are_aligned_alike(stores.items, &access)))
      VEC_PUSH(arena, &stores, access);
    else if (stores.count)
      return none;
  }
  return stores;
}

static Value *build_is_worthwhile(Builder *b, const Machine *machine, const MemoryAccess *store) {
  int bytes = type_bytes(store->type->element);
  FlatView flat = build_flat(b, store);
  Value *elements = build_binary(b, OP_ADDI, op_result(build_strided_metadata(b, store->memref), 1), flat.start);
  for (int dim = 0; dim < access_rank(store) - 1; dim++)
    elements = build_binary(b, OP_ORI, elements, flat.strides[dim]);
  Value *base = build_simple(b, OP_EXTRACT_POINTER, &store->memref, 1, type_index(b->context))->results;
  Value *bits = build_binary(b, OP_ORI, base, build_binary_int(b, OP_MULI, elements, bytes));
  Value *zero = build_index(b, 0), *least = build_index(b, machine->l3_bytes / 4 / bytes);
  Value *is_aligned = build_compare(b, CMPI_EQ, build_binary_int(b, OP_ANDI, bits, CACHE_LINE_BYTES - 1), zero);
  return build_binary(b, OP_ANDI, is_aligned, build_compare(b, CMPI_SGE, flat.size, least));
}

static void make_nontemporal_in_loop(const LoopPass *pass, const Op *loop) {
  AccessList stores = find_stores(pass->scratch, loop);
  if (stores.count < MIN_ROWS) return;
  Builder b = builder_after(pass->context, VEC_LAST(stores).op);
  Op *branch = build_if_begin(&b, build_is_worthwhile(&b, pass->machine, stores.items), NULL, 0);

  Map copies = {.arena = pass->scratch};
  VEC_EACH (store, stores) {
    Op *copy = build_clone(&b, store->op, &copies);
    op_set_attr(b.context, copy, "nontemporal", attr_bool(b.context, true));
    op_set_attr(b.context, copy, "alignment", attr_i64(b.context, CACHE_LINE_BYTES));
  }
  build_else(&b, branch, NULL);
  VEC_EACH (store, stores) op_move(store->op, b.block, NULL);
  build_if_end(&b, branch, NULL);
}

void make_stores_nontemporal(const LoopPass *pass) {
  // Lines that are streamed in parts are slower than ordinary stores, at any size.
  if (pass->machine->vector_bits < 8 * CACHE_LINE_BYTES) return;
  OpList loops = op_collect(pass->scratch, pass->function, OP_FOR);
  VEC_EACH (loop, loops) make_nontemporal_in_loop(pass, *loop);
}
