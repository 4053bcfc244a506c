// Weights come from main memory at every call, and only the first tile of rows to pass a panel would wait for it, while
// memory then idles through all the others. So each of those tiles fetches its share of the next block of panels.
//   for %block { for %rows { for %k { … W[%block, %k, 0..16] …   prefetch W[%block + 1, (%rows · K + %k) / R] } } }
#include "lowering/vector/steps.h"
#include "sair/analysis/analysis.h"

enum { MOST_LINES = 8 }; // That one trip reads.

typedef struct {
  Op *load;
  int rank;
  Linear *at;
  Op *trips, *rows; // The loop along the panel, and the nearest one that reads it again.
  Value *block;     // The index that moves on to the next panels, outside those.
} Walk;

// In elements, for one step of the index.
static int64_t stride_along(const Walk *w, const Value *index) {
  int64_t stride = 0;
  for (int dim = 0; dim < w->rank; dim++)
    stride = dynamic_sum(stride, dynamic_product(linear_coefficient(&w->at[dim], index),
                                                 memref_stride(access_memref(w->load)->type, dim)));
  return stride;
}

static bool is_loop(const Op *op) { return op->kind == OP_FOR || op->kind == OP_PARALLEL; }

// False unless the tile reads one panel, a row after another, and other tiles read it again.
static bool find_walk(Walk *w) {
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

static void prefetch_next_block(Context *context, const Walk *w) {
  Value *memref = access_memref(w->load), *trip = for_index(w->trips), *indices[MAX_RANK];
  int64_t width = stride_along(w, trip), line = CACHE_LINE_BYTES / type_bytes(memref->type->element);
  if (width > MOST_LINES * line) return;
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

void prefetch_cold_panels(const LoopPass *pass) {
  OpList loads = op_collect(pass->scratch, pass->function, OP_LOAD);
  VEC_EACH (load, loads) {
    const Value *memref = access_memref(*load);
    if (!memref_is_cold(memref)) continue;
    Walk walk = {*load, (int)memref->type->rank, .at = access_subscripts(pass->scratch, *load)};
    if (walk.rank && find_walk(&walk)) prefetch_next_block(pass->context, &walk);
  }
}
