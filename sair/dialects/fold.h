// Local simplification of one op. Every fold gives the bits that running gives.
#pragma once

#include "sair/dialects/builder.h"

// A value that equals the only result of the op that `state` describes: one that exists, or one built with `b`.
// Null if there is nothing simpler.
Value *fold_state(Builder *b, const OpState *state);
// The same for an op that exists. It stays in place.
Value *op_fold(Context *context, Op *op);
