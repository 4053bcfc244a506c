// What stripes and unstripes mean. A stripe is the first coordinate of a tile:
//   at 31 in 0…63, stripe(d0, [29, 3]) is 29, the first of 29, 32, … below 58
#include "runtime/interpreter/sair/points.h"

#include "sair/support/support.h"

#include <inttypes.h>

typedef struct {
  SteppedRange range;
  int64_t position;
} Place;

// A step too large to say is as good as any other that leaves the range at once.
static SteppedRange coarsen(SteppedRange range, int64_t factor) {
  int64_t step;
  return range_make(range.lower, range.upper, __builtin_mul_overflow(range.step, factor, &step) ? INT64_MAX : step);
}

static SteppedRange refine(Interpreter *in, SteppedRange range, int64_t factor) {
  if (range.step % factor)
    fail(in, "a range with step %" PRId64 " cannot be made of tiles of %" PRId64 " points", range.step, factor);
  return range_make(range.lower, range.upper, range.step / factor);
}

// The coordinates from this place up to the next, with the same step.
static SteppedRange tile_at(Place place) {
  int64_t start = range_coordinate(&place.range, place.position);
  bool is_last = place.position + 1 >= place.range.count;
  return range_make(start, is_last ? place.range.upper : start + place.range.step, place.range.step);
}

static Place stripe(Place place, const int64_t *factors, int count) {
  for (int level = 0; level < count - 1; level++) {
    SteppedRange tile = tile_at((Place){coarsen(place.range, factors[level]), place.position / factors[level]});
    place = (Place){range_make(tile.lower, tile.upper, place.range.step), place.position % factors[level]};
  }
  return (Place){coarsen(place.range, factors[count - 1]), place.position / factors[count - 1]};
}

static Place expr_place(Interpreter *in, const Expr *expr, const Point *point) {
  if (expr->kind == EXPR_DIM) return (Place){point->ranges[expr->dim], point->positions[expr->dim]};
  if (!expr->operand_count) fail(in, "a mapping with 'none' or '?' selects no element");
  Place first = expr_place(in, expr->operands[0], point);
  if (expr->kind == EXPR_STRIPE) return stripe(first, expr->factors, expr->factor_count);
  Place last = expr_place(in, expr->operands[expr->operand_count - 1], point);
  SteppedRange range = refine(in, first.range, expr->factors[0]);
  int64_t distance = (int64_t)((uint64_t)range_coordinate(&last.range, last.position) - range.lower);
  return (Place){range, floor_div(distance, range.step)};
}

int64_t expr_position(Interpreter *in, const Expr *expr, const Point *point) {
  return expr_place(in, expr, point).position;
}

SteppedRange part_range(Interpreter *in, const Expr *part, SteppedRange whole, const Mapping *dependency,
                        const Point *point) {
  if (!part) return whole;
  int last = part->factor_count - 1;
  if (part->kind == EXPR_UNSTRIPE)
    return refine(in, part_range(in, part->operands[0], whole, dependency, point), part->factors[0]);
  if (last == 0) return coarsen(part_range(in, part->operands[0], whole, dependency, point), part->factors[0]);
  if (!dependency->count) fail(in, "a placeholder that stands for an inner stripe must depend on the outer one");
  SteppedRange tile = tile_at(expr_place(in, dependency->exprs[dependency->count - 1], point));
  return coarsen(refine(in, tile, part->factors[last - 1]), part->factors[last]);
}
