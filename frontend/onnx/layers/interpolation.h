// Reading an image between its pixels, whose centres lie at whole numbers.
#pragma once

#include "frontend/onnx/layers/layers.h"

typedef enum { NEAREST, LINEAR, CUBIC } Filter;
// What lies outside an image. It is mirrored about the centre of its last pixel, or about that pixel's far side.
typedef enum { ZEROS, NEAREST_PIXEL, MIRRORED_AT_CENTRE, MIRRORED_AT_SIDE } OutsideMode;

// How many pixels on each side have a weight.
static inline int filter_support(Filter filter) { return (int)filter; }
// The weight of a pixel at this signed distance. `a` is the parameter of Keys' cubic.
Number filter_weight(Filter filter, double a, Number distance);

// `x[leading…, point…]`, in the type of the point's coordinates.
Number interpolate(Tensor *x, Numbers leading, Numbers point, Filter filter, OutsideMode outside);
// An interpolated value, rounded if `element` is an integer.
Number rounded_for(Element element, Number value);
// The type in which elements are interpolated.
Element interpolated_as(Element element);
