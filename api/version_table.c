// The versions that a kernel keeps, and which of them serves each class. A call looks its class up here, so the lookup
// takes no lock. Both tables have a fixed size, and forget the old to admit the new. Nobody ever waits for a place in
// them, so neither a signal handler nor the child of a `fork` can hang.
#include "api/kernel.h"

enum { CLASS_BITS = 10, CLASS_ROWS = 1 << CLASS_BITS, PROBES = 8 };

// The place of a version. One word says how many references it has and which version it holds, so one addition claims
// it.
typedef struct VersionSlot {
  _Atomic uint64_t state;
  const Version *version;
} VersionSlot;
// From the lowest bit, a state has the number of references, a flag, and the generation: how many versions the slot has
// held.
static const uint64_t being_replaced = UINT64_C(1) << 24, one_generation = UINT64_C(1) << 25;

// The words of a class's row, which is a seqlock. The stamp is 0 until the row is written, and odd during a write; a
// reader checks that it has not changed.
enum { ROW_STAMP, ROW_HANDLE, ROW_CLASS };
typedef _Atomic uint64_t AtomicWord;

struct VersionTable {
  int class_words, row_count;
  AtomicWord *rows;
  AtomicWord *_Atomic latest;
  atomic_uint turn; // Counts through the slots, so that the oldest version is replaced first.
  VersionSlot slots[MAX_VERSIONS];
};

static void free_versions(void *data) {
  VersionTable *table = data;
  for (VersionSlot *slot = table->slots; slot < table->slots + MAX_VERSIONS; slot++)
    if (slot->version && !(slot->state & being_replaced)) arena_destroy(slot->version->arena);
}

VersionTable *versions_create(Arena *arena, int class_words) {
  VersionTable *table = ARENA_NEW(arena, VersionTable, 1);
  table->class_words = class_words;
  table->row_count = class_words ? CLASS_ROWS : 1;
  table->rows = ARENA_NEW(arena, AtomicWord, (size_t)table->row_count * (ROW_CLASS + class_words));
  arena_on_destroy(arena, free_versions, table);
  return table;
}

// Versions

// A *handle* names one version for ever: it is a slot's generation, with the slot's index in place of the references.
static uint64_t generation_of(uint64_t state) { return state & -being_replaced; }

static VersionRef slot_acquire(VersionSlot *slot, uint64_t generation) {
  if (generation_of(slot->state++) == generation) return (VersionRef){slot->version, slot};
  slot->state--;
  return (VersionRef){0};
}

void version_release(VersionRef ref) {
  if (ref.slot)
    ref.slot->state--;
  else if (ref.version)
    arena_destroy(ref.version->arena);
}

VersionRef versions_find_schedule(VersionTable *table, const Digest *schedule) {
  for (VersionSlot *slot = table->slots; slot < table->slots + MAX_VERSIONS; slot++) {
    uint64_t generation = generation_of(slot->state);
    if (!generation || generation & being_replaced) continue;
    VersionRef ref = slot_acquire(slot, generation);
    if (ref.version && digests_equal(&ref.version->schedule, schedule)) return ref;
    version_release(ref);
  }
  return (VersionRef){0};
}

VersionRef versions_add(VersionTable *table, const Version *version) {
  for (int tried = 0; tried < MAX_VERSIONS; tried++) {
    VersionSlot *slot = &table->slots[table->turn++ % MAX_VERSIONS];
    uint64_t idle = slot->state & -one_generation;
    if (!atomic_compare_exchange_strong(&slot->state, &idle, idle | being_replaced)) continue;
    const Version *old = slot->version;
    slot->version = version;
    slot->state += one_generation - being_replaced + 1;
    if (old) arena_destroy(old->arena);
    return (VersionRef){version, slot};
  }
  return (VersionRef){version, NULL};
}

// Classes

static uint64_t class_hash(const VersionTable *table, const uint64_t *words) {
  uint64_t hash = 0;
  for (int i = 0; i < table->class_words; i++) hash = (hash ^ (hash >> 32) ^ words[i]) * 0x9E3779B97F4A7C15U;
  return hash;
}

static AtomicWord *row_at(const VersionTable *table, uint64_t hash, uint64_t probe) {
  uint64_t row = ((hash >> (64 - CLASS_BITS)) + probe) & (table->row_count - 1);
  return table->rows + row * (ROW_CLASS + table->class_words);
}

// The row's handle if it holds this class, or else 0.
static uint64_t row_handle(const VersionTable *table, AtomicWord *row, const uint64_t *words) {
  uint64_t stamp = row[ROW_STAMP], handle = row[ROW_HANDLE];
  for (int i = 0; i < table->class_words; i++)
    if (row[ROW_CLASS + i] != words[i]) return 0;
  return stamp % 2 == 0 && stamp == row[ROW_STAMP] ? handle : 0;
}

VersionRef versions_find_class(VersionTable *table, const uint64_t *words) {
  uint64_t hash = class_hash(table, words);
  for (int probe = 0; probe < PROBES; probe++) {
    AtomicWord *row = row_at(table, hash, probe);
    uint64_t handle = row_handle(table, row, words);
    if (!handle) continue;
    if (table->latest != row) table->latest = row;
    return slot_acquire(&table->slots[handle - generation_of(handle)], generation_of(handle));
  }
  return (VersionRef){0};
}

// The class's own row, or else a free one, or else any.
static AtomicWord *choose_row(VersionTable *table, const uint64_t *words) {
  uint64_t hash = class_hash(table, words), writes = 0;
  for (int probe = 0; probe < PROBES; probe++) {
    AtomicWord *row = row_at(table, hash, probe);
    if (!row[ROW_STAMP] || row_handle(table, row, words)) return row;
    writes += row[ROW_STAMP] / 2;
  }
  return row_at(table, hash, writes % PROBES);
}

void versions_add_class(VersionTable *table, const uint64_t *words, VersionRef ref) {
  AtomicWord *row = choose_row(table, words);
  uint64_t stamp = row[ROW_STAMP] & -UINT64_C(2);
  if (!ref.slot || !atomic_compare_exchange_strong(&row[ROW_STAMP], &stamp, stamp + 1)) return;
  row[ROW_HANDLE] = generation_of(ref.slot->state) + (uint64_t)(ref.slot - table->slots);
  for (int i = 0; i < table->class_words; i++) row[ROW_CLASS + i] = words[i];
  row[ROW_STAMP]++;
  table->latest = row;
}

bool versions_latest_class(VersionTable *table, uint64_t *words) {
  AtomicWord *row = table->latest;
  for (int i = 0; row && i < table->class_words; i++) words[i] = row[ROW_CLASS + i];
  return row && row_handle(table, row, words);
}
