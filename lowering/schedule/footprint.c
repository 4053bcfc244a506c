// Takes the axes by rising stride. The first few lengthen one run. Each of the others repeats what there is so far, or,
// as the rows and the taps of a window do, only lengthens the latest repetition.
#include "lowering/schedule/footprint.h"

#include "sair/support/support.h"

#include <math.h>

static double axis_span(const Stream *stream, const int64_t *spans, int axis) {
  return (double)(spans[axis] + stream->greatest_shift[axis] - stream->least_shift[axis]);
}

Footprint stream_footprint(const Stream *stream, const int64_t *spans) {
  double run = stream->element_bytes, earlier = 1, repeats = 1, crowd = 0;
  int64_t period = 0, first_period = 0;
  for (int i = 0; i < __builtin_popcount(stream->axes); i++) {
    int axis = stream->axes_by_stride[i];
    int64_t stride = stream->strides[axis] * stream->element_bytes;
    double span = axis_span(stream, spans, axis);
    if (span <= 1) continue;
    if (!period && (double)stride <= fmax(run, CACHE_LINE_BYTES)) {
      run += (span - 1) * (double)stride;
    } else if (period && (double)stride <= repeats * (double)period) {
      repeats += (span - 1) * (double)stride / (double)period;
    } else {
      earlier *= repeats;
      repeats = span;
      period = stride;
      if (!first_period) first_period = stride;
    }
    if (period && period == first_period) crowd = repeats * (double)min_int(period & -period, PAGE_BYTES);
  }
  double straddle = first_period % CACHE_LINE_BYTES ? fmin(run, CACHE_LINE_BYTES) : 0;
  double runs = earlier * repeats, bytes = runs * (fmax(run, CACHE_LINE_BYTES) + straddle);
  return (Footprint){bytes, runs, fmax(bytes, crowd)};
}

Footprint packed_footprint(const Stream *stream, const int64_t *spans) {
  double bytes = stream->packed_bytes;
  for (int i = 0; i < __builtin_popcount(stream->axes); i++) bytes *= (double)spans[stream->axes_by_stride[i]];
  return (Footprint){bytes, 1, bytes};
}
