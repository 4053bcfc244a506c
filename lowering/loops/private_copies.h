// The private copies of an array that a loop updates through a computed index. Each chunk of a threaded loop has its
// own, and the iterations of another loop take turns, so that an update seldom waits for the one before.
//   for i { H[X[i]] += 1 }   →   P[0…4, :] = 0;   for i { P[i mod 4, X[i]] += 1 };   H[b] += Σ_c P[c, b]
// The copies live around as many loops as do nothing else with the array.
#pragma once

#include "lowering/loops/emitter.h"

// Whether the updates in `loop` may all go to copies. Strict floats may not be reordered.
bool loop_can_keep_copies(Emitter *e, const Loop *loop);
// Once the marks are settled.
void settle_copies(Emitter *e);

void copies_begin(Emitter *e, const Loop *loop);
void copies_end(Emitter *e, const Loop *loop);
// `clones` is the emitted code of a map's body. Sends its updates to their copies, and marks the scatters whose lanes
// may meet.
void emit_scatters(Emitter *e, const Node *map, const Map *clones);
