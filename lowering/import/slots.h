// An array that takes the terms of a total in its place, with a slot for each trip of the inner loops that choose the
// element. A slot that nothing was added to stays -0, and a flush passes it over. So only the elements that the program
// updates are ever touched, however many slots there are: the others may belong to another thread, or not exist.
#pragma once

#include "lowering/rewrite/rewrite.h"
#include "sair/analysis/analysis.h"

// The first dimensions follow the walkers, and the others are those of a linalg op's init.
typedef struct {
  const Op *loop;
  Accumulation total;
  ValueList walkers; // The indices of the inner loops that choose the element, outermost first.
  int rank;
  Value *first[MAX_RANK], *step[MAX_RANK], *count[MAX_RANK];
  Value *whole; // The array that the total is part of.
  Value *array;
  bool has_every_view; // The loop makes the view of each tile of slots, so a flush may too without asking.
  const Attr *lanes;   // For the last dimension, or null.
} Slots;

// Each is false if the total can have no slots. The second builds their numbers before the loop.
bool slots_find_walkers(Arena *scratch, Slots *slots);
bool slots_find_shape(Hulls *hulls, Slots *slots);
// Slots far outnumber elements where inner loops overlap, as in Y[%j + %k]. Of slots with a rank.
Value *slots_are_few(Builder *b, const Slots *slots);

void slots_allocate(Builder *b, Slots *slots);
// Adds each slot to its element, and leaves it what that sum has lost.
void slots_flush(Builder *b, Arena *scratch, const Slots *slots);
// Makes the loop add to the slots. No flush can be built after this.
void slots_redirect(Context *context, const Slots *slots);
