// What the files that make a random program share.
#pragma once

#include "tests/generator/sample.h"

enum { MAX_DIMS = 4, INDEPENDENT = -1 };

typedef struct MadeRange {
  Value *value;
  const struct MadeRange *parent; // What it depends on, or null.
  const struct MadeRange *longer; // Another range whose values can be read along this one, or null.
  int64_t count;                  // Exact, or the most if it is dependent.
  int64_t lower, upper;           // No coordinate lies outside these.
  int64_t step;
} MadeRange;

typedef struct {
  int rank;
  const MadeRange *ranges[MAX_DIMS];
  int parents[MAX_DIMS]; // The dimension that each depends on, or INDEPENDENT.
} Dims;

// A Sair value, or a scalar in a body. Floats hold integers, so they are exact while `magnitude` is small enough.
typedef struct {
  Value *value;
  double magnitude;
  Dims dims;
} Item;

typedef struct {
  Sample *sample;
  Context *context;
  Random *random;
  Builder outside, inside; // Before the program, and at its end.
  const Type *element; // Of most values.
  VEC(const MadeRange *) ranges;
  VEC(Item) items;
  int buffer_count;
  bool has_special_floats; // Arrays hold infinities, NaN and -0 too.
} Maker;

// What an op is going to read.
typedef struct {
  Input inputs[2 * MAX_DIMS];
  double magnitudes[2 * MAX_DIMS];
  int count;
} Operands;

// domains.c

void make_range(Maker *m);
// The range of the blocks of `whole`, and that of the points in one block. Returns the second.
const MadeRange *make_blocks(Maker *m, const MadeRange *whole, int64_t size);
// A `from_memref` of a new argument.
Value *make_array_input(Maker *m, const Type *element, const Dims *dims);
void name_buffer(Maker *m, Op *op);
Value *make_scalar_argument(Maker *m, const Type *type, int value);
// Returns the new argument as a 0-d value. `spare` allows it to be larger than `sizes`.
Value *make_array_argument(Maker *m, const Type *element, const int64_t *sizes, int rank, bool spare);
// A memref argument that covers `dims`, which are independent.
Value *make_covering_argument(Maker *m, const Type *element, const Dims *dims);
int dims_add(Dims *dims, const MadeRange *range, int parent);
int64_t dims_points(const Dims *dims, int first);
bool dims_are_independent(const Dims *dims);
Dims dims_prefix(Dims dims, int rank);
// Adds a random range, if it fits.
void dims_widen(Maker *m, Dims *dims);
// Some order of `dims`, perhaps with more.
Dims dims_vary(Maker *m, const Dims *dims);
Domain dims_domain(Maker *m, const Dims *dims, int parallel_rank);
// A random way for a user over `dims` to read `item`, or null if there is none.
const Mapping *dims_read(Maker *m, const Dims *dims, const Item *item);

// bodies.c

typedef struct {
  Maker *maker;
  Builder b;
  const Dims *dims;
  Op *op;
  const Operands *operands;
  int first_input; // The inputs before this one are accumulators.
} Body;

const Type *random_element(Maker *m);
// A memref that a body over `dims` can load from at any sum of its coordinates.
Value *make_table(Maker *m, const Dims *dims);
Body body_begin(Maker *m, Op *op, const Dims *dims, const Operands *operands, int first_input);
// An expression of all inputs but the accumulators.
Item body_term(Body *body, const Type *type);
// The next value of an accumulator that is updated `steps` times. It is often a reduction that the compiler knows.
Item body_fold(Body *body, int accumulator, int64_t steps);
// Stores into input 0, a memref, at a computed place. That happens `steps` times in all.
void body_scatter(Body *body, int64_t steps);
// Sets the next values of accumulators 0 and 1: an extreme, and where it is.
void body_arg_extreme(Body *body, Item *key, Item *place);
void body_end(Body *body, const Item *results, int count);
