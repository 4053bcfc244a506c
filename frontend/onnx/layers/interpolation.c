#include "frontend/onnx/layers/interpolation.h"

Number filter_weight(Filter filter, double a, Number distance) {
  Number d = absolute(distance);
  if (filter == LINEAR) return maximum(sub(1, d), 0);
  Number near = add(mul(sub(mul(d, a + 2), a + 3), square(d)), 1);
  Number far = mul(sub(mul(add(mul(sub(d, 5), d), 8), d), 4), a);
  return choose(at_most(d, 1), near, choose(at_most(2, d), 0, far));
}

static Number brought_inside(Number position, Number count, OutsideMode outside) {
  Number last = sub(count, 1);
  if (outside == ZEROS) return position;
  if (outside != NEAREST_PIXEL) {
    Number period = maximum(mul(outside == MIRRORED_AT_SIDE ? count : last, 2), 1);
    position = modulo(position, period);
    position = minimum(position, sub(sub(period, outside == MIRRORED_AT_SIDE), position));
  }
  return clamp(position, 0, last);
}

Number interpolate(Tensor *x, Numbers leading, Numbers point, Filter filter, OutsideMode outside) {
  if (!point.count) return outside == ZEROS ? at_or(x, leading, zero_of(x)) : at(x, leading);
  // Neighbours of a coordinate that is far out must not wrap round.
  Number coordinate = clamp(point.items[0], -0x1p40, 0x1p40), sum = NULL;
  Number whole = apply(filter == NEAREST ? OP_ROUNDEVEN : OP_FLOOR, coordinate);
  for (int tap = filter == NEAREST ? 0 : 1 - filter_support(filter); tap <= filter_support(filter); tap++) {
    Number position = brought_inside(add(convert(INDEX, whole), tap), size(x, leading.count), outside);
    Number value = interpolate(x, numbers_join(leading, NUMBERS(position)), numbers_without(point, 0), filter, outside);
    if (filter == NEAREST) return value;
    Number weight = filter_weight(filter, -0.75, sub(sub(coordinate, whole), tap));
    Number term = mul(convert(number_element(weight), value), weight);
    sum = sum ? add(sum, term) : term;
  }
  return sum;
}

Number rounded_for(Element element, Number value) {
  return elements[element].is_float || !elements[number_element(value)].is_float ? value : apply(OP_ROUNDEVEN, value);
}

Element interpolated_as(Element element) { return element == F32 || elements[element].bits <= 16 ? F32 : F64; }
