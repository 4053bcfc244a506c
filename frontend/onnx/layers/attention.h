// Scaled dot-product attention, and the rotation of its queries and keys. Tensors are `[batch, head, position,
// feature]`.
#pragma once

#include "frontend/onnx/layers/layers.h"

// What an op may give besides its result.
typedef enum { NO_SCORES, PRODUCTS, CAPPED, BIASED, PROBABILITIES } Scores;

// Any but the first three may be null, or 0.
typedef struct {
  Tensor *queries, *keys, *values; // Neighbouring heads of the queries may share one of the keys.
  Number scale;                    // By default, 1 / √features.
  double cap;
  Tensor *masks[2]; // Broadcast to `[batch, head, query, key]`. Booleans say which keys are seen; numbers are added.
  Tensor *lengths;  // How many keys each batch has.
  Tensor *starts;   // The position among them of the first query: for each batch, or for all.
  Number behind, ahead; // How far a query sees.
  bool in_doubles;
  Scores shown;
  Tensor *scores; // What `attend` shows.
} Attention;

// A query that sees no key gives zeros.
Tensor *attend(Attention *a);

// From `[batch, position, head·feature]`, and back.
Tensor *split_heads(Tensor *x, Number heads);
Tensor *join_heads(Tensor *x);
// `x` after `past`, which may be null.
Tensor *after_past(Tensor *past, Tensor *x);

// Turns pairs of the first `2·size(cosines, -1)` features. The tables have a row for each of `positions[batch,
// position]`; without those, they are `[batch, position, pair]`.
Tensor *rotate_features(Tensor *x, Tensor *cosines, Tensor *sines, Tensor *positions, bool is_interleaved);
