// Fits the users of a tile of a memref to the view that it becomes.
#pragma once

#include "sair/ir/ir.h"

// `view` has replaced a memref of the type `declared`, which has another layout. False if a user cannot take that.
bool adapt_users_to_layout(Context *context, Arena *scratch, Value *view, const Type *declared, bool is_written);
