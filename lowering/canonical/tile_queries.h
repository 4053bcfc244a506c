// Folds `gml_st.size`, `gml_st.dim` and `gml_st.offset`.
#pragma once

#include "sair/ir/ir.h"

// A value that equals the result of `op`. Null unless it is such a query, of a constant dimension of a tile in sight.
Value *fold_tile_query(Context *context, Op *op);
