#include "api/cache.h"

enum { CLASS_BITS = 10, CLASS_ROWS = 1 << CLASS_BITS, PROBES = 8 };

// The place of a version. One word says who uses it and which version it holds, so one addition claims it.
typedef struct Berth {
  _Atomic uint64_t state;
  const Version *version;
} Berth;
// From the lowest bit, a state has the number of leases, a flag, and the number of versions that it has held.
static const uint64_t being_replaced = UINT64_C(1) << 24, one_generation = UINT64_C(1) << 25;

// The words of a row. The stamp is 0 until it is written, and odd while it is; a reader checks that it has not moved.
enum { ROW_STAMP, ROW_TICKET, ROW_CLASS };
typedef _Atomic uint64_t Word;

struct Cache {
  int class_words, row_count;
  Word *rows;
  Word *_Atomic latest;
  atomic_uint turn; // Counts through the berths, so that the oldest version goes first.
  Berth berths[MAX_VERSIONS];
};

static void free_versions(void *data) {
  Cache *cache = data;
  for (Berth *berth = cache->berths; berth < cache->berths + MAX_VERSIONS; berth++)
    if (berth->version && !(berth->state & being_replaced)) arena_destroy(berth->version->arena);
}

Cache *cache_create(Arena *arena, int class_words) {
  Cache *cache = ARENA_NEW(arena, Cache, 1);
  cache->class_words = class_words;
  cache->row_count = class_words ? CLASS_ROWS : 1;
  cache->rows = ARENA_NEW(arena, Word, (size_t)cache->row_count * (ROW_CLASS + class_words));
  arena_on_destroy(arena, free_versions, cache);
  return cache;
}

// Versions

// A ticket names one version for ever: it is a berth's generation, with the berth's index in place of the leases.
static uint64_t generation_of(uint64_t state) { return state & -being_replaced; }

static Lease lease_begin(Berth *berth, uint64_t generation) {
  if (generation_of(berth->state++) == generation) return (Lease){berth->version, berth};
  berth->state--;
  return (Lease){0};
}

void lease_end(Lease lease) {
  if (lease.berth)
    lease.berth->state--;
  else if (lease.version)
    arena_destroy(lease.version->arena);
}

Lease cache_find_schedule(Cache *cache, const Digest *schedule) {
  for (Berth *berth = cache->berths; berth < cache->berths + MAX_VERSIONS; berth++) {
    uint64_t generation = generation_of(berth->state);
    if (!generation || generation & being_replaced) continue;
    Lease lease = lease_begin(berth, generation);
    if (lease.version && digests_equal(&lease.version->schedule, schedule)) return lease;
    lease_end(lease);
  }
  return (Lease){0};
}

Lease cache_add_version(Cache *cache, const Version *version) {
  for (int tried = 0; tried < MAX_VERSIONS; tried++) {
    Berth *berth = &cache->berths[cache->turn++ % MAX_VERSIONS];
    uint64_t idle = berth->state & -one_generation;
    if (!atomic_compare_exchange_strong(&berth->state, &idle, idle | being_replaced)) continue;
    const Version *old = berth->version;
    berth->version = version;
    berth->state += one_generation - being_replaced + 1;
    if (old) arena_destroy(old->arena);
    return (Lease){version, berth};
  }
  return (Lease){version, NULL};
}

// Classes

static uint64_t class_hash(const Cache *cache, const uint64_t *words) {
  uint64_t hash = 0;
  for (int i = 0; i < cache->class_words; i++) hash = (hash ^ (hash >> 32) ^ words[i]) * 0x9E3779B97F4A7C15U;
  return hash;
}

static Word *row_at(const Cache *cache, uint64_t hash, uint64_t probe) {
  uint64_t row = ((hash >> (64 - CLASS_BITS)) + probe) & (cache->row_count - 1);
  return cache->rows + row * (ROW_CLASS + cache->class_words);
}

// The row's ticket if it holds this class, or else 0.
static uint64_t row_ticket(const Cache *cache, Word *row, const uint64_t *words) {
  uint64_t stamp = row[ROW_STAMP], ticket = row[ROW_TICKET];
  for (int i = 0; i < cache->class_words; i++)
    if (row[ROW_CLASS + i] != words[i]) return 0;
  return stamp % 2 == 0 && stamp == row[ROW_STAMP] ? ticket : 0;
}

Lease cache_find_class(Cache *cache, const uint64_t *words) {
  uint64_t hash = class_hash(cache, words);
  for (int probe = 0; probe < PROBES; probe++) {
    Word *row = row_at(cache, hash, probe);
    uint64_t ticket = row_ticket(cache, row, words);
    if (!ticket) continue;
    if (cache->latest != row) cache->latest = row;
    return lease_begin(&cache->berths[ticket - generation_of(ticket)], generation_of(ticket));
  }
  return (Lease){0};
}

// The class's own row, or else a free one, or else any.
static Word *choose_row(Cache *cache, const uint64_t *words) {
  uint64_t hash = class_hash(cache, words), writes = 0;
  for (int probe = 0; probe < PROBES; probe++) {
    Word *row = row_at(cache, hash, probe);
    if (!row[ROW_STAMP] || row_ticket(cache, row, words)) return row;
    writes += row[ROW_STAMP] / 2;
  }
  return row_at(cache, hash, writes % PROBES);
}

void cache_add_class(Cache *cache, const uint64_t *words, Lease lease) {
  Word *row = choose_row(cache, words);
  uint64_t stamp = row[ROW_STAMP] & -UINT64_C(2);
  if (!lease.berth || !atomic_compare_exchange_strong(&row[ROW_STAMP], &stamp, stamp + 1)) return;
  row[ROW_TICKET] = generation_of(lease.berth->state) + (uint64_t)(lease.berth - cache->berths);
  for (int i = 0; i < cache->class_words; i++) row[ROW_CLASS + i] = words[i];
  row[ROW_STAMP]++;
  cache->latest = row;
}

bool cache_latest_class(Cache *cache, uint64_t *words) {
  Word *row = cache->latest;
  for (int i = 0; row && i < cache->class_words; i++) words[i] = row[ROW_CLASS + i];
  return row && row_ticket(cache, row, words);
}
