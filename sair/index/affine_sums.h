// The results of an affine map, as sums. Their variables are its dimensions, and its quotients and remainders.
#pragma once

#include "sair/index/space.h"

Linear linear_of_affine(const AffineExpr *expr);
// Whether `expr` has one value; if so, sets `*value`.
bool affine_is_constant(const AffineExpr *expr, int64_t *value);
// A bit for each dimension that `expr` mentions.
uint32_t affine_dims(const AffineExpr *expr);
// The range of `expr`, where each dimension runs from 0 to its extent, which may be DYNAMIC.
Range affine_range(const AffineExpr *expr, const int64_t *extents);
