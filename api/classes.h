// The class of a call: as much of its arguments as a schedule depends on, coarsely, in a few bytes.
//   A: f32[300, 3], transposed      sizes 384 and 3; the first stride is 1
// It follows from the arguments alone, so what a call computes never depends on earlier calls.
#pragma once

#include "runtime/runtime.h"

// What one argument adds to a class.
typedef struct {
  int size_count;       // An array's rank; 1 for an integer that bounds a loop; or else 0.
  int stride_count;     // The rank of an array that can be read in any layout, or else 0.
  const int64_t *fixed; // For each size: what the type or the typical sizes say, or DYNAMIC if each call decides.
  bool is_integer;
  bool needs_unit_stride; // Without one, a copy is faster.
} Facet;

typedef struct {
  int argument_count;
  Facet *facets;
  int words; // Of a class. Zeroed, it is that of empty arrays which lie as their types say.
  bool has_open_sizes;
  bool is_coarse; // The program is large, so sizes have few classes, and strides none.
} Classifier;

// What a version assumes of one argument. The sizes only steer the schedule; the strides go into the type.
typedef struct {
  const int64_t *sizes;   // Null if it has none that matter. DYNAMIC for one that is unknown.
  const int64_t *strides; // Typical ones, in elements. Null if the argument lies as its type says.
} Assumed;

// One size of an array of this type, or an integer's value; DYNAMIC if `typical` does not give it.
int64_t typical_size(const Type *type, const SairArray *typical, int dim);

// `func` has been imported. `typical` may be null.
Classifier classifier_create(Context *context, const Op *func, const SairArray *typical, bool is_scheduled);
// Fills in zeroed `words`. `data` has the value of each integer, and the sizes of each array; where `is_strided`, also
// its strides.
void classify(const Classifier *classifier, const Datum *data, const bool *is_strided, uint64_t *words);
// One for each argument. Without `words`, only the fixed sizes are known.
const Assumed *class_assumptions(Arena *arena, const Classifier *classifier, const uint64_t *words);
