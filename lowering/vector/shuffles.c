// Strided transfers that together cover whole runs of memory become consecutive transfers and shuffles. Both steps
// start from adjacent columns: transfers of one block whose lanes each access the element after that of the transfer
// before.
//   A[%l, %i],  A[%l, %i + 1],  A[%l, %i + 2]
#include "lowering/vector/access.h"

#include <string.h>

enum { MAX_COLUMNS = 16 };

typedef struct {
  int count;
  MemoryAccess items[MAX_COLUMNS];
} AdjacentColumns;

enum { SEARCH_LENGTH = 1000, MAX_PASSED_WRITES = 16 };

// Whether the next element of each lane's row lies right after it.
static bool may_have_neighbours(const MemoryAccess *access) {
  return access->at && !access->fill && (!access->mask || prefix_length(access->mask)) &&
         access->type->element->bits >= 8 && memref_stride(access->memref->type, access_rank(access) - 1) == 1;
}

static bool is_next_column(Arena *arena, const AdjacentColumns *columns, const MemoryAccess *access) {
  MemoryAccess expected = columns->items[0];
  Linear *at = ARENA_COPY(arena, Linear, expected.at, access_rank(&expected));
  at[access_rank(&expected) - 1].constant += columns->count;
  expected.at = at;
  return access->mask == expected.mask && access->writes == expected.writes && accesses_coincide(access, &expected);
}

static bool overlaps_any(const MemoryAccess *access, const MemoryAccess *others, int count) {
  for (int i = 0; i < count; i++)
    if (accesses_may_overlap(access, &others[i])) return true;
  return false;
}

// Adds columns after the first, up to `most` in all. The reads may then move up to the first, and the writes down to
// the last: no column passes what it depends on, or what guards it.
static void find_columns(Arena *arena, AdjacentColumns *columns, int most) {
  const MemoryAccess *first = &columns->items[0];
  AccessList passed = {0};
  Op *op = first->op->next;
  for (int i = 0; op && !op->region_count && i < SEARCH_LENGTH && columns->count < most; i++, op = op->next) {
    if (op->kind == OP_ASSERT || passed.count == MAX_PASSED_WRITES) return;
    if (!op_has(op, first->writes ? READS | WRITES : WRITES) && op->kind != first->op->kind) continue;
    MemoryAccess access = access_of(arena, op);
    if (is_next_column(arena, columns, &access)) {
      if (overlaps_any(&access, passed.items, passed.count)) return;
      columns->items[columns->count++] = access;
    } else if (first->writes) {
      if (overlaps_any(&access, columns->items, columns->count)) return;
    } else if (access.writes && memrefs_may_alias(first->memref, access.memref)) {
      VEC_PUSH(arena, &passed, access);
    }
  }
}

// Channels. Transfers whose lanes are a few elements apart, and which together fill the gaps, as the channels of pixels
// do, become transfers of the whole run.
//   %r = A[3·l];  %g = A[3·l + 1];  %b = A[3·l + 2]   →   (r₀, g₀, b₀, r₁, …) = A[0…]

enum { WORD_BYTES = 4, MAX_ALIKE_DEPTH = 32, MAX_ALIKE_OPS = 256 };

// Returns false unless `first` is the first of all the channels.
static bool find_channels(Arena *arena, Op *first, AdjacentColumns *channels) {
  channels->count = 1;
  channels->items[0] = access_of(arena, first);
  int64_t distance = may_have_neighbours(channels->items) ? lane_distance(channels->items) : 0;
  if (distance < 2 || distance > MAX_SHUFFLED_DISTANCE) return false;
  find_columns(arena, channels, (int)distance);
  return channels->count == distance;
}

static Value *build_run_mask(Builder *b, const MemoryAccess *first, int count) {
  if (!first->mask) return NULL;
  Value *active = build_binary_int(b, OP_MULI, prefix_length(first->mask), count);
  return build_prefix_mask(b, active, count * access_lanes(first));
}

static Value *build_run_read(Builder *b, const FlatView *flat, int64_t start, int lanes, Value *mask) {
  Value *index = build_binary_int(b, OP_ADDI, flat->start, start);
  const Type *type = type_vector(b->context, flat->memref->type->element, lanes);
  return build_transfer_read(b, type, flat->memref, &index, (int64_t[]){1}, mask);
}

// Whether the channels are bytes that all their users extend to 32 bits.
static bool become_words(const MemoryAccess *channels, int count) {
  int lanes = access_lanes(channels);
  for (int i = 0; i < count; i++)
    FOR_EACH_USE (use, channels[i].op->results)
      if ((use->owner->kind != OP_EXTUI && use->owner->kind != OP_UITOFP) ||
          use->owner->results->type->element->bits != 8 * WORD_BYTES)
        return false;
  return channels->type->element->bits == 8 && !channels->mask && is_power_of_two(lanes) && lanes >= 2 * WORD_BYTES;
}

// Where bytes are to become words, each block of a register is loaded with the pixels that it will hold. One shuffle
// within the blocks then both picks a channel and extends it.
static Value *build_blocks_read(Builder *b, const FlatView *flat, int lanes, int count, int64_t *places) {
  enum { BLOCK_LANES = SHUFFLE_BYTES / WORD_BYTES };
  Value **blocks = ARENA_NEW(b->context->arena, Value *, lanes / BLOCK_LANES);
  for (int l = 0, start = 0; l < lanes; l++) {
    if (l % BLOCK_LANES == 0) {
      start = (int)min_int((int64_t)l * count, lanes * count - SHUFFLE_BYTES);
      blocks[l / BLOCK_LANES] = build_run_read(b, flat, start, SHUFFLE_BYTES, NULL);
    }
    places[l] = l / BLOCK_LANES * SHUFFLE_BYTES + l * count - start;
  }
  return build_joined(b, blocks, 1, lanes / BLOCK_LANES);
}

static void read_channels(const LoopPass *pass, const MemoryAccess *channels, int count) {
  int lanes = access_lanes(channels);
  Builder b = builder_before(pass->context, channels->op);
  FlatView flat = build_flat(&b, channels);
  int64_t *picks = ARENA_NEW(pass->scratch, int64_t, lanes);
  for (int l = 0; l < lanes; l++) picks[l] = (int64_t)l * count;
  Value *run = pass->machine->has_permutes && become_words(channels, count)
                   ? build_blocks_read(&b, &flat, lanes, count, picks)
                   : build_run_read(&b, &flat, 0, count * lanes, build_run_mask(&b, channels, count));
  Value *picked[MAX_SHUFFLED_DISTANCE];
  for (int i = 0; i < count; i++) {
    picked[i] = build_shuffle(&b, run, run, picks, lanes);
    for (int l = 0; l < lanes; l++) picks[l]++;
  }
  for (int i = 0; i < count; i++) op_replace(channels[i].op, &picked[i]);
}

static void write_channels(const LoopPass *pass, const MemoryAccess *channels, int count) {
  int lanes = access_lanes(channels), half = count == 2 ? 1 : 2;
  Builder b = builder_before(pass->context, channels[count - 1].op);
  Value *parts[MAX_SHUFFLED_DISTANCE];
  for (int i = 0; i < MAX_SHUFFLED_DISTANCE; i++) parts[i] = store_value(channels[i < count ? i : 0].op);
  Value *low = build_joined(&b, parts, 1, half), *high = build_joined(&b, parts + half, 1, half);
  int64_t *picks = ARENA_NEW(pass->scratch, int64_t, (size_t)(count * lanes));
  for (int l = 0; l < count * lanes; l++) picks[l] = l % count * lanes + l / count;
  FlatView flat = build_flat(&b, channels);
  Value *run = build_shuffle(&b, low, high, picks, count * lanes);
  build_transfer_write(&b, run, flat.memref, &flat.start, (int64_t[]){1}, build_run_mask(&b, channels, count));
  for (int i = 0; i < count; i++) op_erase(channels[i].op);
}

// Channels that are all computed alike need never be separated. What they share is repeated for each instead.
//   Y[3·l + c] = f(X[3·l + c], s[l])   for each c   →   Y[k] = f(X[k], s[k / 3])
typedef struct {
  Value *of[MAX_SHUFFLED_DISTANCE]; // One value for each channel, or for each part of the run.
} ChannelValues;

typedef struct {
  const LoopPass *pass;
  int count, lanes, budget;
  Map channels, parts; // By their first value: the channels known to be alike, and the parts built for them.
} AlikeChannels;

static bool is_shared(const AlikeChannels *a, const ChannelValues *values) {
  for (int i = 1; i < a->count; i++)
    if (values->of[i] != values->of[0]) return false;
  return true;
}

static bool are_constants(const AlikeChannels *a, const ChannelValues *values) {
  for (int i = 0; i < a->count; i++)
    if (!value_constant(values->of[i], &(Scalar){0})) return false;
  return true;
}

static ChannelValues operands_of(const AlikeChannels *a, const ChannelValues *values, int index) {
  ChannelValues operands = {0};
  for (int i = 0; i < a->count; i++) operands.of[i] = op_operand(values->of[i]->op, index);
  return operands;
}

static bool reads_channels(const AlikeChannels *a, const ChannelValues *values) {
  AdjacentColumns channels;
  if (!find_channels(a->pass->scratch, values->of[0]->op, &channels) || channels.count != a->count) return false;
  for (int i = 0; i < a->count; i++)
    if (channels.items[i].op != values->of[i]->op) return false;
  return !channels.items[0].mask;
}

static bool are_alike(AlikeChannels *a, const ChannelValues *values, int depth) {
  const ChannelValues *known = map_get(&a->channels, values->of[0]);
  const Type *type = values->of[0]->type;
  if (type->kind != TYPE_VECTOR || is_shared(a, values)) return is_shared(a, values) && type_element(type)->bits > 1;
  if (are_constants(a, values)) return true;
  if (known) return !memcmp(known, values, sizeof *known);
  const Op *first = values->of[0]->op;
  for (int i = 0; i < a->count; i++) {
    const Op *op = values->of[i]->op;
    if (!op || op->kind != first->kind || op->attrs != first->attrs || values->of[i]->type != type) return false;
  }
  if (!depth || a->budget-- <= 0) return false;
  if (is_transfer(first) ? !reads_channels(a, values) : !op_has(first, ELEMENTWISE) || op_effects(first)) return false;
  for (int i = 0; !is_transfer(first) && i < first->operand_count; i++) {
    ChannelValues operands = operands_of(a, values, i);
    for (int c = 1; c < a->count; c++)
      if (operands.of[c]->type != operands.of[0]->type) return false;
    if (!are_alike(a, &operands, depth - 1)) return false;
  }
  map_put(&a->channels, values->of[0], ARENA_COPY(a->pass->scratch, ChannelValues, values, 1));
  return true;
}

static Value *build_repeated(const AlikeChannels *a, Builder *b, Value *shared, int part) {
  if (value_is(shared, OP_VECTOR_BROADCAST) || value_constant(shared, &(Scalar){0})) return shared;
  int64_t *picks = ARENA_NEW(a->pass->scratch, int64_t, a->lanes);
  for (int l = 0; l < a->lanes; l++) picks[l] = (part * a->lanes + l) / a->count;
  return build_shuffle(b, shared, shared, picks, a->lanes);
}

static Value *build_pattern(const AlikeChannels *a, Builder *b, const ChannelValues *constants, int part) {
  Scalar *lanes = ARENA_NEW(a->pass->scratch, Scalar, a->lanes);
  for (int l = 0; l < a->lanes; l++) value_constant(constants->of[(part * a->lanes + l) % a->count], &lanes[l]);
  return build_constant_lanes(b, constants->of[0]->type, lanes);
}

static ChannelValues build_parts(AlikeChannels *a, Builder *b, const ChannelValues *values) {
  ChannelValues parts = {0};
  if (is_shared(a, values) || are_constants(a, values)) {
    for (int part = 0; part < a->count; part++)
      parts.of[part] =
          is_shared(a, values) ? build_repeated(a, b, values->of[0], part) : build_pattern(a, b, values, part);
    return parts;
  }
  const ChannelValues *known = map_get(&a->parts, values->of[0]);
  if (known) return *known;
  Op *op = values->of[0]->op;
  if (is_transfer(op)) {
    Builder before = builder_before(b->context, op);
    MemoryAccess read = access_of(a->pass->scratch, op);
    FlatView flat = build_flat(&before, &read);
    for (int part = 0; part < a->count; part++)
      parts.of[part] = build_run_read(&before, &flat, (int64_t)part * a->lanes, a->lanes, NULL);
  } else {
    Value *operands[MAX_SHUFFLED_DISTANCE][3];
    for (int i = 0; i < op->operand_count; i++) {
      ChannelValues channels = operands_of(a, values, i), operand = build_parts(a, b, &channels);
      for (int part = 0; part < a->count; part++) operands[part][i] = operand.of[part];
    }
    for (int part = 0; part < a->count; part++)
      parts.of[part] = build_elementwise(b, op->kind, operands[part], op->operand_count, op->results->type, op->attrs);
  }
  map_put(&a->parts, values->of[0], ARENA_COPY(a->pass->scratch, ChannelValues, &parts, 1));
  return parts;
}

static bool write_alike_channels(const LoopPass *pass, const MemoryAccess *channels, int count) {
  AlikeChannels a = {
      pass, count, access_lanes(channels), MAX_ALIKE_OPS, {.arena = pass->scratch}, {.arena = pass->scratch}};
  ChannelValues stored = {0};
  for (int i = 0; i < count; i++) stored.of[i] = store_value(channels[i].op);
  if (channels->mask || !are_alike(&a, &stored, MAX_ALIKE_DEPTH)) return false;
  Builder b = builder_before(pass->context, channels[count - 1].op);
  ChannelValues parts = build_parts(&a, &b, &stored);
  FlatView flat = build_flat(&b, channels);
  for (int part = 0; part < count; part++) {
    Value *index = build_binary_int(&b, OP_ADDI, flat.start, (int64_t)part * a.lanes);
    build_transfer_write(&b, parts.of[part], flat.memref, &index, (int64_t[]){1}, NULL);
  }
  for (int i = 0; i < count; i++) op_erase(channels[i].op);
  return true;
}

static void read_whole_pixel(const LoopPass *pass, const MemoryAccess *read) {
  int last = access_rank(read) - 1;
  int64_t count = read->memref->type->sizes[last];
  Scalar channel;
  if (!may_have_neighbours(read) || count < 2 || count > MAX_SHUFFLED_DISTANCE || lane_distance(read) != count ||
      read->steps[last] || !value_constant(access_index(read->op, last), &channel) || channel < 0 || channel >= count)
    return;
  Builder b = builder_before(pass->context, read->op);
  Value **indices = access_index_values(pass->scratch, read->op), *channels[MAX_SHUFFLED_DISTANCE];
  for (int i = 0; i < count; i++) {
    indices[last] = build_index(&b, i);
    channels[i] = build_transfer_read(&b, read->type, read->memref, indices, read->steps, read->mask);
  }
  op_replace(read->op, &channels[channel]);
}

void read_whole_pixels(const LoopPass *pass) {
  OpList transfers = transfers_inside(pass->scratch, pass->function);
  VEC_EACH (transfer, transfers) {
    MemoryAccess access = access_of(pass->scratch, *transfer);
    if (!access.writes && access_rank(&access) > 1) read_whole_pixel(pass, &access);
  }
}

static void shuffle_from(const LoopPass *pass, Op *first) {
  AdjacentColumns channels;
  if (!find_channels(pass->scratch, first, &channels)) return;
  if (!channels.items[0].writes)
    read_channels(pass, channels.items, channels.count);
  else if (!write_alike_channels(pass, channels.items, channels.count))
    write_channels(pass, channels.items, channels.count);
}

// The writes come first, while the reads that they are computed from are still apart.
void shuffle_channels(const LoopPass *pass) {
  OpList transfers = transfers_inside(pass->scratch, pass->function);
  for (int writes = 1; writes >= 0; writes--)
    VEC_EACH (transfer, transfers) {
      if (!(*transfer)->block || op_has(*transfer, WRITES) != writes) continue;
      LoopPass search = *pass;
      search.scratch = arena_child(pass->scratch);
      shuffle_from(&search, *transfer);
      arena_destroy(search.scratch);
    }
}

// Transposes. Reading a column takes a load for each lane. But an unrolled loop often reads several adjacent columns,
// and then whole rows can be loaded and transposed in registers. The same goes for writing.
//   %a = A[0…3, %i];  %b = A[0…3, %i + 1];  …   →   %a, %b, … = transpose(A[0, %i…], A[1, %i…], …)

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

static void read_as_rows(const LoopPass *pass, const AdjacentColumns *columns, const int64_t *row_steps) {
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

static void write_as_rows(const LoopPass *pass, const AdjacentColumns *columns, const int64_t *row_steps) {
  const MemoryAccess *first = &columns->items[0];
  int side = columns->count, lanes = access_lanes(first);
  Builder b = builder_before(pass->context, columns->items[side - 1].op);
  Value *rows[MAX_SIDE], *indices[MAX_RANK];
  for (int top = 0; top < lanes; top += side) {
    for (int i = 0; i < side; i++) {
      Value *column = store_value(columns->items[i].op);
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
  AdjacentColumns columns = {1, {access_of(pass->scratch, transfer)}};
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
    if (!(*transfer)->block) continue; // It was replaced along with an earlier column.
    LoopPass search = *pass;
    search.scratch = arena_child(pass->scratch);
    transpose_from(&search, *transfer);
    arena_destroy(search.scratch);
  }
}
