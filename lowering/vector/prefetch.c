// A register tile that walks down a column lands in another page on each trip, where the processor's own prefetcher
// does not follow it.
//   for %k iter_args(…) { %a = load A[%k, %i];  … }   →   for %k iter_args(…) { prefetch A[%k + 16, %i];  %a = …  }
#include "lowering/vector/access.h"
#include "lowering/vector/tile.h"
#include "sair/support/support.h"

#include <stdlib.h>

enum {
  TRIPS_AHEAD = 16,
  LEAST_TRIPS = 4 * TRIPS_AHEAD,
  FAR_STRIDE_BYTES = 1024,
  LEAST_WORK_FOR_EACH = 12, // Instructions in the body. In less, a prefetch costs more than it saves.
  MAX_LINES = 4,
};

// Whether it moves by whole rows, each of which may be long.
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

// One load for each cache line that a trip jumps to; more than MAX_LINES only to say that there are too many.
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
