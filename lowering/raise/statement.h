// A nest as one statement: the loops that are its domain, the parts of its body that are ops of their own, and how each
// load and store could be said in Sair.
//   for i, j { s = for k iter_args { … X[i, k] … };  Y[i, j] = X[i, j] / s }
// has the domain (i, j), and a part over i alone, which reduces along k.
#pragma once

#include "lowering/raise/accesses.h"
#include "lowering/raise/lengths.h"

// Some of the loops around a place: a bit for the `depth` of each.
typedef uint32_t DimSet;

// An `scf.for` of the nest.
typedef struct Dim {
  Op *loop;
  struct Dim *outer;
  int depth;
  DimSet needs; // Those that its bounds use, directly or not.
  DimSet guard; // Those without whose points its bounds may fault.
  bool is_raised, follows_check;
  Value *range;
} Dim;

static inline DimSet dim_bit(const Dim *dim) { return (DimSet)1 << dim->depth; }

// What an op's results depend on.
typedef struct {
  DimSet dims, carried; // The loops of whose indices, and of whose `iter_args`.
  bool is_tied;         // It reads what the statement writes, and so must keep its place among the stores.
  bool reads_data;
} Sources;

// A loop with results, which becomes a `map_reduce` over just the dimensions that it uses; or other long work that an
// inner loop must not repeat, which becomes a `map`.
typedef struct {
  Op *op;
  Dim *outer, *inner; // The innermost loop around it, and the innermost that it reduces along, or else the same.
  DimSet dims;
  DimSet guard; // The loops around it without whose points it may fault.
  bool is_raised, follows_check;
  Op *made;
} Part;

typedef struct NestStatement NestStatement;

// A store that writes one element of its own at each point of the domain, so that a Sair value can stand for them all.
typedef struct {
  ArrayAccess *access;
  NestStatement *statement;
  bool can_map; // A `to_memref` can say it.

  int longest_delay; // At which the statement reads it back, along its `sequential` dimension.
  bool starts_from_memory, has_initial;
  Scalar initial;

  // Set once the program is known.
  bool is_in_body, is_forwarded, is_needed;
  Value *value, **carried;
} ArrayWrite;

typedef enum {
  FETCH_LOAD,
  FETCH_OPERAND,   // From a `from_memref`.
  FETCH_FORWARDED, // The value of an earlier statement's `source`.
  FETCH_CARRIED,   // An `fby` of this statement's `source`.
} Fetch;

typedef struct {
  Op *load;
  bool is_tied, can_map;
  DimSet unsure; // The dimensions of the array that may be too short, if the statement has no points.
  Fetch fetch;
  ArrayWrite *source;
  int delay;
  Dim *along[MAX_RANK]; // For each dimension of the array; if forwarded, for each loop of the source's chain.
} ArrayRead;

struct NestStatement {
  Op *root;
  Chain chain; // Empty if the root is a loop with results, which is then a part.
  Op *scan;    // The last loop of the chain, if it carries values. Each becomes one of `scanned`, an `fby`.
  Value **scanned;
  Dim *innermost, *sequential;
  Accesses accesses;
  VEC(ArrayRead *) reads;
  VEC(ArrayWrite *) writes;
  Map dims, sources, parts; // By op.
  Map read_of, write_of;    // Likewise. A branch that only pads a recurrence stands for the read in it.
};

// Null if `root`, a plain loop, should stay. Its ops must be numbered.
NestStatement *statement_find(Arena *arena, const Lengths *lengths, Op *root);
Sources statement_sources(const NestStatement *statement, const Value *value);
// Null unless `value` is the index of a loop that is a dimension.
Dim *statement_dim(const NestStatement *statement, const Value *value);
// Whether the range runs from 0 to a constant.
bool dim_is_static(const Dim *dim);

// recurrences.c: has `fby` carry the reads of the statement's own results, if all look back along one dimension.
void find_recurrences(NestStatement *statement);
