// Reading a column takes a load for each lane. But an unrolled loop often reads several adjacent columns, and then
// whole rows can be loaded and transposed in registers. Likewise for writing.
//   %a = A[0…3, %i];  %b = A[0…3, %i + 1];  …   →   %a, %b, … = transpose(A[0, %i…], A[1, %i…], …)
#include "lowering/vector/flat.h"
#include "lowering/vector/lanes.h"
#include "sair/analysis/aliasing.h"
#include "sair/support/integers.h"
#include "sair/support/limits.h"

// Shuffles are cheapest if they stay within blocks of 128 bits, or else move whole blocks.
enum { BLOCK_BITS = 128, LEAST_ROW_BITS = 64, MAX_SIDE = 16, SEARCH_LENGTH = 1000 };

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

typedef struct {
  int count;
  MemoryAccess items[MAX_SIDE];
} Columns;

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

// The mask of the run of elements that interleaved columns fill.
static Value *build_run_mask(Builder *b, const Columns *columns) {
  const MemoryAccess *first = &columns->items[0];
  if (!first->mask) return NULL;
  Value *active = build_binary_int(b, OP_MULI, prefix_length(first->mask), columns->count);
  return build_prefix_mask(b, active, columns->count * access_lanes(first));
}

// %x = A[2·l];  %y = A[2·l + 1]   →   (x₀, y₀, x₁, y₁, …) = A[0…]
static void read_interleaved(const LoopPass *pass, const Columns *columns) {
  const MemoryAccess *first = &columns->items[0];
  int count = columns->count, lanes = access_lanes(first);
  Builder b = builder_before(pass->context, first->op);
  Flat flat = build_flat(&b, first);
  const Type *type = type_vector(b.context, first->type->element, (int64_t)count * lanes);
  Value *run = build_transfer_read(&b, type, flat.memref, &flat.start, (int64_t[]){1}, build_run_mask(&b, columns));
  int64_t *picks = ARENA_NEW(pass->scratch, int64_t, lanes);
  for (int i = count - 1; i >= 0; i--) {
    for (int l = 0; l < lanes; l++) picks[l] = l * count + i;
    op_replace(columns->items[i].op, (Value *[]){build_shuffle(&b, run, run, picks, lanes)});
  }
}

// A[2·l] = %x;  A[2·l + 1] = %y   →   A[0…] = (x₀, y₀, x₁, y₁, …)
static void write_interleaved(const LoopPass *pass, const Columns *columns) {
  const MemoryAccess *first = &columns->items[0];
  int count = columns->count, lanes = access_lanes(first);
  Builder b = builder_before(pass->context, columns->items[count - 1].op);
  Value *parts[MAX_SHUFFLED_DISTANCE];
  for (int i = 0; i < MAX_SHUFFLED_DISTANCE; i++) parts[i] = op_operand(columns->items[i < count ? i : 0].op, 0);
  int half = count == 2 ? 1 : 2;
  Value *low = build_joined(&b, parts, 1, half), *high = build_joined(&b, parts + half, 1, half);
  int64_t *picks = ARENA_NEW(pass->scratch, int64_t, (size_t)(count * lanes));
  for (int l = 0; l < count * lanes; l++) picks[l] = l % count * lanes + l / count;
  Flat flat = build_flat(&b, first);
  Value *run = build_shuffle(&b, low, high, picks, count * lanes);
  build_transfer_write(&b, run, flat.memref, &flat.start, (int64_t[]){1}, build_run_mask(&b, columns));
  for (int i = 0; i < count; i++) op_erase(columns->items[i].op);
}

// Whether the next element of each lane's row lies right after it.
static bool may_have_neighbours(const MemoryAccess *access) {
  return access->at && !access->fill && (!access->mask || prefix_length(access->mask)) &&
         access->type->element->bits >= 8 && memref_stride(access->memref->type, access_rank(access) - 1) == 1;
}

static bool is_next_column(Arena *arena, const Columns *columns, const MemoryAccess *access) {
  MemoryAccess expected = columns->items[0];
  Linear *at = ARENA_COPY(arena, Linear, expected.at, access_rank(&expected));
  at[access_rank(&expected) - 1].constant += columns->count;
  expected.at = at;
  return access->mask == expected.mask && access->writes == expected.writes && accesses_coincide(access, &expected);
}

// Reads will move up to the first, and writes down to the last, so nothing in between may depend on them, or
// guard them.
static void find_columns(const LoopPass *pass, Columns *columns, int most) {
  Arena *scratch = pass->scratch;
  const MemoryAccess *first = &columns->items[0];
  Op *op = first->op->next;
  for (int i = 0; op && !op->region_count && i < SEARCH_LENGTH && columns->count < most; i++, op = op->next) {
    if (op->kind == OP_ASSERT) break;
    if (!op_has(op, first->writes ? READS | WRITES : WRITES) && op->kind != first->op->kind) continue;
    MemoryAccess access = access_of(scratch, op);
    if (is_next_column(scratch, columns, &access))
      columns->items[columns->count++] = access;
    else if ((first->writes || access.writes) && memrefs_may_alias(first->memref, access.memref))
      break;
  }
}

static void transpose_from(const LoopPass *pass, Op *transfer) {
  Columns columns = {1, {access_of(pass->scratch, transfer)}};
  const MemoryAccess *first = &columns.items[0];
  if (!may_have_neighbours(first)) return;
  int64_t distance = lane_distance(first);
  if (distance > 0 && distance <= MAX_SHUFFLED_DISTANCE) {
    find_columns(pass, &columns, (int)distance);
    if (columns.count == distance && distance > 1)
      (first->writes ? write_interleaved : read_interleaved)(pass, &columns);
    return;
  }
  if ((first->mask && first->writes) || first->steps[access_rank(first) - 1] || !is_power_of_two(access_lanes(first)))
    return;
  if (first->writes && !memref_is_one_to_one(first->memref)) return; // Where rows overlap, the last column must win.
  int64_t register_lanes = pass->machine->vector_bits / first->type->element->bits;
  find_columns(pass, &columns, (int)min_int(min_int(MAX_SIDE, register_lanes), access_lanes(first)));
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
