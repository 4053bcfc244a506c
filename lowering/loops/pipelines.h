// Obeys the decisions of pipelines, once the programs in their stages have become loops.
#pragma once

#include "sair/analysis/analysis.h"

// Joins the stages into one loop, and leaves none of the pipeline's marks.
void fuse_stages(const Pipeline *pipeline, const Machine *machine);

// windows.c

// Replaces a window by a small array that lives just around `around`. If `copy` is not null, there are `copies` of it,
// and that one is used.
void fold_window(Context *context, Value *window, Op *around, Value *copy, int64_t copies);
