// Reductions under a marked loop. Each lane, or each chunk of iterations that a thread takes, folds into a partial
// result of its own, so that the iterations of the marked loop are independent:
//   P[0…W] = identity;   for chunk { for lane {vectorize} P[lane] += x };   total = init + reduction(P)
// The blocks of a long sum are partial results too: see blocks.c.
#pragma once

#include "lowering/loops/temporaries.h"
#include "sair/analysis/analysis.h"

// A thread-shared reduction is cut into at most this many chunks, however many threads there are: so its result is
// always the same.
enum { MAX_CHUNKS = 128 };

// The partial results of one accumulator.
typedef struct Partial {
  Split *split;
  Node *fby;
  Result *next; // The result of the map that is the `value` of `fby`.
  const Reduction *reduction;
  Temporary *array;
  TemporaryList moments; // Of a key: the positions of the sequential loops when it was last replaced, or -1.
  struct Partial *outer; // What it combines into while it is in use; null for the accumulator's own storage.
} Partial;

typedef enum { SPLIT_CHUNKS, SPLIT_LANES, SPLIT_BLOCKS } SplitKind;

// The accumulators of one map, split along one loop.
struct Split {
  SplitKind kind;
  Node *map;
  Loop *loop;  // The marked one, or the one that is cut into blocks; null if all is one block.
  Loop *start; // The partial results are set before this loop, and all combined once it ends.
  Loop *lane_loop; // Each lane of this loop has partial results of its own. May be null.
  VEC(Partial) partials;
  Sweep inner; // The map's loops inside `start` that run over parallel dimensions.
  Value *chunk;
  bool is_compensated; // A block starts from what the one before lost, and not from zero.
  bool ends_late;      // A block ends only when the next window would overfill it, and not after each.
  Value *filling;      // If windows of several runs of `loop` can share one, this memref holds its trips so far.
};

// It has no partial results if they cannot be laid out before `start`.
Split *split_create(Emitter *e, SplitKind kind, Loop *loop, Loop *start, const Node *fby);
// Adds the splits that make the iterations of `loop` independent to `found`. False if there are none that do.
bool splits_find(Emitter *e, Loop *loop, SplitKind kind, SplitList *found);
// Gives a split that is to be made its arrays, and tells its loops.
void split_adopt(Emitter *e, Split *split);

// From `begin` to `end`, the accumulators are the partial results. `combine` takes the first `count` of them.
void split_begin(Emitter *e, Split *split);
void split_end(Emitter *e, Split *split);
void split_combine(Emitter *e, Split *split, Value *count);
// Adds the current block to the total, and starts the next.
void split_add_block(Emitter *e, Split *split);
void split_add_last_block(Emitter *e, Split *split);

Value *partial_load(Emitter *e, const Partial *partial);
void partial_store(Emitter *e, const Partial *partial, Value *value);
// After the map's body has been emitted with these `copies`.
void partial_note_update(Emitter *e, const Partial *partial, const Map *copies);
