// Whether two references to one array can meet at an element, and how many iterations apart.
//   for i { for j in 0..i { A[i, j] = A[j, i] } }      never: one stays below the diagonal, and the other above
// Both lie inside the array, so their subscripts are taken for what they say, and not to wrap round.
#pragma once

#include "sair/index/space.h"

// A box of elements: in each dimension, from `first` to `last`.
typedef struct {
  const IndexSpace *space; // Where it occurs. A variable that two references share means the same in both spaces.
  int rank;
  const Linear *first, *last; // The same for a single element.
  bool writes;
} ArrayReference;

// Whether two references may meet when all their variables have the same values. This looks only at the subscripts, and
// is quick.
bool references_may_overlap(const ArrayReference *a, const ArrayReference *b);

// Whether two references may meet, if each has its own values for the variables of this depth or more.
bool references_may_meet(const ArrayReference *a, const ArrayReference *b, int depth);

// The iterations of one loop. The variables as deep as its index, or deeper, differ from one to the next.
typedef struct {
  const void *index;
  Linear step; // Positive.
} Iterations;

// By how much a sum at one reference exceeds a sum at an earlier one.
typedef struct {
  Linear from, to;
  Range range;   // For a given distance: the range that it lies in.
  bool is_rough; // For a distance that is asked for: the range prover's answer will do, without isl.
} Distance;
enum { MAX_GIVEN_DISTANCES = 32 };

// The range of the distance `asked`, over all cases in which the two references meet and the `givens` hold. Each has
// its own values for the variables of this depth or more. Empty if there is no such case.
Range dependence_range(const ArrayReference *from, const ArrayReference *to, int depth, const Distance *asked,
                       const Distance *givens, int given_count);
// By how much the index at `to` can exceed that at `from`, where the two meet. Empty if they never do.
Range dependence_distances(const ArrayReference *from, const ArrayReference *to, const void *index);

// Two references, the first a write, that may meet in different iterations. They may be the same reference. Both are
// null if the loop carries no dependence.
typedef struct {
  const ArrayReference *write, *other;
} Dependence;
Dependence dependence_carried(const ArrayReference *references, int count, const Iterations *iterations);
