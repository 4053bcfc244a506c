// Reductions under a marked loop. Each lane, or each chunk of iterations that a thread takes, folds into a partial
// result of its own, so that the iterations of the marked loop are independent:
//   P[0…W] = identity;   for chunk { for lane {vectorize} P[lane] += x };   total = init + reduction(P)
#pragma once

#include "lowering/loops/temporaries.h"
#include "sair/analysis/reduction.h"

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

// The accumulators of one map, split along one loop.
struct Split {
  Node *map;
  Loop *loop;  // The marked one.
  Loop *start; // The partial results are set before this loop, and combined after it.
  bool by_lane;
  VEC(Partial) partials;
  Sweep inner; // The map's loops inside `start` that run over parallel dimensions.
  Value *chunk;
};

// Adds the splits that make the iterations of `loop` independent to `found`. False if there are none that do.
bool splits_find(Emitter *e, Loop *loop, bool by_lane, SplitList *found);
// Gives a split that is to be made its arrays, and tells its loops.
void split_adopt(Emitter *e, Split *split);

// From `begin` to `end`, the accumulators are the partial results. `combine` takes the first `count` of them.
void split_begin(Emitter *e, Split *split);
void split_end(Emitter *e, Split *split);
void split_combine(Emitter *e, Split *split, Value *count);

Value *partial_load(Emitter *e, const Partial *partial);
void partial_store(Emitter *e, const Partial *partial, Value *value);
// After the map's body has been emitted with these `copies`.
void partial_note_update(Emitter *e, const Partial *partial, const Map *copies);
