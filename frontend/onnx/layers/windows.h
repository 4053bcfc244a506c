// The window that a convolution or a pool slides over an image, from the attributes that they all share. Along each
// axis, tap `r` at place `o` reads element  o·stride + r·dilation - before.
#pragma once

#include "frontend/onnx/layers/layers.h"

typedef struct {
  Numbers image, taps, places;
  Numbers before, after; // The padding.
  int64_t strides[MAX_RANK], dilations[MAX_RANK];
} Window;

// The attribute `kernel_shape`.
Numbers kernel_shape(const Node *n, int count);
// The sizes of a filter after its channels, which `kernel_shape` may repeat.
Numbers filter_taps(const Node *n, const Tensor *filter);

Window window_over(const Node *n, Numbers image, Numbers taps);
// For an op that undoes a window, and so knows its places but not the image.
Window window_under(const Node *n, Numbers places, Numbers taps);

// The image `x`, with all that the window reads around it.
Tensor *window_pad(const Window *w, Tensor *x, Number padding);
// Subscripts into that.
Numbers window_reads(const Window *w, Numbers places, Numbers taps);
// The reverse of reading: sums `columns[batch, channel, taps…, places…]` where they lie in the image.
Tensor *window_fold(const Window *w, Tensor *columns);
