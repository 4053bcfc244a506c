// Transfers whose lanes are a few elements apart, and which together fill the gaps, as the channels of pixels do,
// become transfers of the whole run, and shuffles.
//   %r = A[3·l];  %g = A[3·l + 1];  %b = A[3·l + 2]   →   (r₀, g₀, b₀, r₁, …) = A[0…]
#include "lowering/rewrite/rewrite.h"
#include "lowering/vector/columns.h"
#include "lowering/vector/flat.h"
#include "sair/support/support.h"

#include <string.h>

enum { WORD_BYTES = 4, MAX_ALIKE_DEPTH = 32, MAX_ALIKE_OPS = 256 };

// False unless `first` is the first of all the channels.
static bool find_channels(Arena *arena, Op *first, Columns *channels) {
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

static Value *build_run_read(Builder *b, const Flat *flat, int64_t start, int lanes, Value *mask) {
  Value *index = build_binary_int(b, OP_ADDI, flat->start, start);
  const Type *type = type_vector(b->context, flat->memref->type->element, lanes);
  return build_transfer_read(b, type, flat->memref, &index, (int64_t[]){1}, mask);
}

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
static Value *build_blocks_read(Builder *b, const Flat *flat, int lanes, int count, int64_t *places) {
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
  Flat flat = build_flat(&b, channels);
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
  for (int i = 0; i < MAX_SHUFFLED_DISTANCE; i++) parts[i] = op_operand(channels[i < count ? i : 0].op, 0);
  Value *low = build_joined(&b, parts, 1, half), *high = build_joined(&b, parts + half, 1, half);
  int64_t *picks = ARENA_NEW(pass->scratch, int64_t, (size_t)(count * lanes));
  for (int l = 0; l < count * lanes; l++) picks[l] = l % count * lanes + l / count;
  Flat flat = build_flat(&b, channels);
  Value *run = build_shuffle(&b, low, high, picks, count * lanes);
  build_transfer_write(&b, run, flat.memref, &flat.start, (int64_t[]){1}, build_run_mask(&b, channels, count));
  for (int i = 0; i < count; i++) op_erase(channels[i].op);
}

// Channels that are all computed alike need never be parted. What they share is repeated for each instead.
//   Y[3·l + c] = f(X[3·l + c], s[l])   for each c   →   Y[k] = f(X[k], s[k / 3])
typedef struct {
  Value *of[MAX_SHUFFLED_DISTANCE]; // One value for each channel, or for each part of the run.
} Tuple;

typedef struct {
  const LoopPass *pass;
  int count, lanes, budget;
  Map channels, parts; // The tuples that are known to be alike, and those built for them, by their first value.
} Alike;

static bool is_shared(const Alike *a, const Tuple *values) {
  for (int i = 1; i < a->count; i++)
    if (values->of[i] != values->of[0]) return false;
  return true;
}

static bool are_constants(const Alike *a, const Tuple *values) {
  for (int i = 0; i < a->count; i++)
    if (!value_constant(values->of[i], &(Scalar){0})) return false;
  return true;
}

static Tuple operands_of(const Alike *a, const Tuple *values, int index) {
  Tuple operands = {0};
  for (int i = 0; i < a->count; i++) operands.of[i] = op_operand(values->of[i]->op, index);
  return operands;
}

static bool reads_channels(const Alike *a, const Tuple *values) {
  Columns channels;
  if (!find_channels(a->pass->scratch, values->of[0]->op, &channels) || channels.count != a->count) return false;
  for (int i = 0; i < a->count; i++)
    if (channels.items[i].op != values->of[i]->op) return false;
  return !channels.items[0].mask;
}

static bool are_alike(Alike *a, const Tuple *values, int depth) {
  const Tuple *known = map_get(&a->channels, values->of[0]);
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
    Tuple operands = operands_of(a, values, i);
    for (int c = 1; c < a->count; c++)
      if (operands.of[c]->type != operands.of[0]->type) return false;
    if (!are_alike(a, &operands, depth - 1)) return false;
  }
  map_put(&a->channels, values->of[0], ARENA_COPY(a->pass->scratch, Tuple, values, 1));
  return true;
}

static Value *build_repeated(const Alike *a, Builder *b, Value *shared, int part) {
  if (value_is(shared, OP_VECTOR_BROADCAST) || value_constant(shared, &(Scalar){0})) return shared;
  int64_t *picks = ARENA_NEW(a->pass->scratch, int64_t, a->lanes);
  for (int l = 0; l < a->lanes; l++) picks[l] = (part * a->lanes + l) / a->count;
  return build_shuffle(b, shared, shared, picks, a->lanes);
}

static Value *build_pattern(const Alike *a, Builder *b, const Tuple *constants, int part) {
  Scalar *lanes = ARENA_NEW(a->pass->scratch, Scalar, a->lanes);
  for (int l = 0; l < a->lanes; l++) value_constant(constants->of[(part * a->lanes + l) % a->count], &lanes[l]);
  return build_constant_lanes(b, constants->of[0]->type, lanes);
}

static Tuple build_parts(Alike *a, Builder *b, const Tuple *values) {
  Tuple parts = {0};
  if (is_shared(a, values) || are_constants(a, values)) {
    for (int part = 0; part < a->count; part++)
      parts.of[part] =
          is_shared(a, values) ? build_repeated(a, b, values->of[0], part) : build_pattern(a, b, values, part);
    return parts;
  }
  const Tuple *known = map_get(&a->parts, values->of[0]);
  if (known) return *known;
  Op *op = values->of[0]->op;
  if (is_transfer(op)) {
    Builder before = builder_before(b->context, op);
    MemoryAccess read = access_of(a->pass->scratch, op);
    Flat flat = build_flat(&before, &read);
    for (int part = 0; part < a->count; part++)
      parts.of[part] = build_run_read(&before, &flat, (int64_t)part * a->lanes, a->lanes, NULL);
  } else {
    Value *operands[MAX_SHUFFLED_DISTANCE][3];
    for (int i = 0; i < op->operand_count; i++) {
      Tuple channels = operands_of(a, values, i), operand = build_parts(a, b, &channels);
      for (int part = 0; part < a->count; part++) operands[part][i] = operand.of[part];
    }
    for (int part = 0; part < a->count; part++)
      parts.of[part] = build_elementwise(b, op->kind, operands[part], op->operand_count, op->results->type, op->attrs);
  }
  map_put(&a->parts, values->of[0], ARENA_COPY(a->pass->scratch, Tuple, &parts, 1));
  return parts;
}

static bool write_alike_channels(const LoopPass *pass, const MemoryAccess *channels, int count) {
  Alike a = {pass, count, access_lanes(channels), MAX_ALIKE_OPS, {.arena = pass->scratch}, {.arena = pass->scratch}};
  Tuple stored = {0};
  for (int i = 0; i < count; i++) stored.of[i] = op_operand(channels[i].op, 0);
  if (channels->mask || !are_alike(&a, &stored, MAX_ALIKE_DEPTH)) return false;
  Builder b = builder_before(pass->context, channels[count - 1].op);
  Tuple parts = build_parts(&a, &b, &stored);
  Flat flat = build_flat(&b, channels);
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
  Value **indices = access_indices(pass->scratch, read), *channels[MAX_SHUFFLED_DISTANCE];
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
  Columns channels;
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
