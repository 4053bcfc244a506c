// Reading a column takes a load for each lane. But an unrolled loop often reads several adjacent columns, and then
// whole rows can be loaded and transposed in registers. Likewise for writing.
//   %a = A[0…3, %i];  %b = A[0…3, %i + 1];  …   →   %a, %b, … = transpose(A[0, %i…], A[1, %i…], …)
#include "lowering/rewrite/rewrite.h"
#include "lowering/vector/columns.h"
#include "lowering/vector/flat.h"
#include "sair/analysis/analysis.h"

// Shuffles are cheapest if they stay within blocks of 128 bits, or else move whole blocks.
enum { BLOCK_BITS = 128, LEAST_ROW_BITS = 64, MAX_SIDE = MAX_COLUMNS };

// Within each run of `block` lanes, interleaves the low or the high halves of the two vectors.
static Value *build_interleave(Builder *b, Value *first, Value *second, int block, int half) {
  int64_t picks[MAX_SIDE];
  int side = lane_count(first);
  for (int l = 0; l < side; l++) picks[l] = l / block * block + half * block / 2 + l % block / 2 + l % 2 * side;
  return build_shuffle(b, first, second, picks, side);
}

// Every other run of `block` lanes, from both vectors.
static Value *build_alternate_blocks(Builder *b, Value *first, Value *second, int block, int parity) {
  int64_t picks[MAX_SIDE];
  int side = lane_count(first);
  for (int l = 0; l < side; l++) picks[l] = (l / block * 2 + parity) * block + l % block;
  return build_shuffle(b, first, second, picks, side);
}

// First transposes each small square of `block` rows in place, and then the grid of those squares.
static void transpose_square(Builder *b, Value **rows, int side) {
  int block = (int)min_int(side, BLOCK_BITS / (8 * type_bytes(rows[0]->type->element))), blocks = side / block;
  Value *next[MAX_SIDE];
  for (int stage = 1; stage < side; stage *= 2) {
    for (int row = 0; row < side; row++) {
      int within = row % block, across = row / block;
      if (stage < block) {
        int source = across * block + within / 2;
        next[row] = build_interleave(b, rows[source], rows[source + block / 2], block, within % 2);
      } else {
        int source = across % (blocks / 2) * 2 * block + within;
        next[row] = build_alternate_blocks(b, rows[source], rows[source + block], block, across >= blocks / 2);
      }
    }
    for (int row = 0; row < side; row++) rows[row] = next[row];
  }
}

static void read_as_rows(const LoopPass *pass, const Columns *columns, const int64_t *row_steps) {
  const MemoryAccess *first = &columns->items[0];
  int side = columns->count, lanes = access_lanes(first);
  Builder b = builder_before(pass->context, first->op);
  const Type *type = type_vector(b.context, first->type->element, side);
  Value **rows = ARENA_NEW(pass->scratch, Value *, lanes), *indices[MAX_RANK];
  for (int lane = 0; lane < lanes; lane++) {
    build_lane_indices(&b, first, lane, indices);
    rows[lane] = build_transfer_read(&b, type, first->memref, indices, row_steps, NULL);
    if ((lane + 1) % side == 0) transpose_square(&b, &rows[lane + 1 - side], side);
  }
  for (int i = side - 1; i >= 0; i--)
    op_replace(columns->items[i].op, (Value *[]){build_joined(&b, rows + i, side, lanes / side)});
}

static void write_as_rows(const LoopPass *pass, const Columns *columns, const int64_t *row_steps) {
  const MemoryAccess *first = &columns->items[0];
  int side = columns->count, lanes = access_lanes(first);
  Builder b = builder_before(pass->context, columns->items[side - 1].op);
  Value *rows[MAX_SIDE], *indices[MAX_RANK];
  for (int top = 0; top < lanes; top += side) {
    for (int i = 0; i < side; i++) {
      Value *column = op_operand(columns->items[i].op, 0);
      rows[i] = lanes == side ? column : build_lanes(&b, column, column, top, side);
    }
    transpose_square(&b, rows, side);
    for (int i = 0; i < side; i++) {
      build_lane_indices(&b, first, top + i, indices);
      build_transfer_write(&b, rows[i], first->memref, indices, row_steps, NULL);
    }
  }
  for (int i = 0; i < side; i++) op_erase(columns->items[i].op);
}

static void transpose_from(const LoopPass *pass, Op *transfer) {
  Columns columns = {1, {access_of(pass->scratch, transfer)}};
  const MemoryAccess *first = &columns.items[0];
  if (!may_have_neighbours(first)) return;
  int64_t distance = lane_distance(first);
  if (distance > 0 && distance <= MAX_SHUFFLED_DISTANCE) return;
  if ((first->mask && first->writes) || first->steps[access_rank(first) - 1] || !is_power_of_two(access_lanes(first)))
    return;
  if (first->writes && !memref_is_one_to_one(first->memref)) return; // Where rows overlap, the last column must win.
  int64_t register_lanes = pass->machine->vector_bits / first->type->element->bits;
  find_columns(pass->scratch, &columns, (int)min_int(min_int(MAX_SIDE, register_lanes), access_lanes(first)));
  while (!is_power_of_two(columns.count)) columns.count--;
  if (columns.count == 1 || columns.count * first->type->element->bits < LEAST_ROW_BITS) return;
  int64_t row_steps[MAX_RANK] = {0};
  row_steps[access_rank(first) - 1] = 1;
  if (first->writes)
    write_as_rows(pass, &columns, row_steps);
  else
    read_as_rows(pass, &columns, row_steps);
}

void transpose_columns(const LoopPass *pass) {
  OpList transfers = transfers_inside(pass->scratch, pass->function);
  VEC_EACH (transfer, transfers) {
    if (!(*transfer)->block) continue; // It has gone with an earlier column.
    LoopPass search = *pass;
    search.scratch = arena_child(pass->scratch);
    transpose_from(&search, *transfer);
    arena_destroy(search.scratch);
  }
}
