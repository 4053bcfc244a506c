// One line for a loop or a buffer, with sizes in the user's terms:
//   for j in 0..n, step 64, on threads
//   buffer B.packed: f32[4, k, 16], 256 KiB
#pragma once

#include "api/explain/forecast.h"
#include "api/explain/names.h"

const char *loop_label(Names *names, const Loop *loop);
const char *buffer_label(Names *names, Forecaster *forecaster, const Buffer *buffer);
// The same for a loop that runs as written, and for a `memref.alloc` or `alloca`.
const char *plain_loop_label(Context *context, const Op *loop);
const char *allocation_label(Forecaster *forecaster, const Op *allocation);
// For the loop that a stage shares, and for its own.
const char *pipeline_label(Context *context, const Op *stage);
const char *stage_label(Context *context, const Op *loop);
