// The shape that a mapping selects from a Sair domain.
//   from d0:static_range<8> x d1:dyn_range, (d1, stripe(d0, [4])) selects d0:dyn_range x d1:static_range<8, 4>
#pragma once

#include "sair/ir/type.h"

// A dimension that depends on nothing, at `position` in its shape.
ShapeDim shape_independent_dim(Context *context, const Type *range, int position);
// The first `rank` dimensions.
const Shape *shape_prefix(Context *context, const Shape *shape, int rank);

// Null if there is no such shape: the mapping holds `none` or `?`, does not invert, or has an entry that depends on
// something that no earlier entry holds. `*why` then says which, if `why` is not null.
const Shape *shape_accessed(Context *context, const Shape *domain, const Mapping *mapping, const char **why);
