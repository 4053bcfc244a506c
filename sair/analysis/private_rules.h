// `private-updates`: what a loop must leave alone while the arrays that it scatters to have private copies.
#pragma once

#include "sair/analysis/scatters.h"
#include "sair/analysis/touches.h"

static inline bool touch_scatters(const Touch *touch) { return op_is_scatter(touch->node->op, touch->op); }

// Whether all that `loop` does with the array of `scatter` is to update it as that does. Silent.
bool loop_only_updates(const Plan *plan, const Loop *loop, const Touch *scatter);
bool check_private_copies(const Plan *plan, const Loop *loop);
