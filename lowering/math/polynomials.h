// The minimax polynomials of the vector math functions. Each comment says what P stands for, and where.
#pragma once

typedef struct {
  int count;
  double coefficients[20]; // From the constant term up.
} Polynomial;

typedef struct {
  Polynomial exp;      // exp(r) = 1 + r·P(r), for |r| ≤ log(2) / 2.
  Polynomial exp2;     // 2^r = 1 + r·P(r), for |r| ≤ 1/2.
  Polynomial expm1;    // exp(r) - 1 = r + r²·P(r), for |r| ≤ log(2) / 2.
  Polynomial log;      // log((1 + s) / (1 - s)) = 2s + s³·P(s²), for |s| ≤ 3 - 2√2.
  Polynomial long_log; // The same is 2s + 2s³/3 + s⁵·P(s²), to more bits than an `f64` has. Not for `f32`.
  Polynomial sin;      // sin(r) = r + r³·P(r²), for |r| up to a little over π/2.
  Polynomial atan;     // atan(r) = r + r³·P(r²), for |r| ≤ 1.
  Polynomial erf;      // erf(x) = x + x·P(x²), for |x| ≤ 1.
  Polynomial erfc;     // erf(x) = 1 - exp(P(x - 1)), from 1 to where that rounds to 1.
} Polynomials;

extern const Polynomials f32_polynomials, f64_polynomials;
