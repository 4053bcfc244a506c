// A nest as one statement: the loops that are its domain, the *parts* of its body that become Sair ops of their own,
// and how each load and store could be expressed in Sair.
//   for i, j { s = for k iter_args { … X[i, k] … };  Y[i, j] = X[i, j] / s }
// has the domain (i, j), and a part over i alone, which reduces along k.
#pragma once

#include "lowering/raise/accesses.h"
#include "lowering/raise/lengths.h"

// Some of the loops around a place: a bit for the `depth` of each.
typedef uint32_t DimSet;

// An `scf.for` of the nest.
typedef struct NestDim {
  Op *loop;
  struct NestDim *outer;
  int depth;
  DimSet needs;       // The outer loops that its bounds use, directly or not.
  DimSet guard;       // Computing its bounds may fault if one of these loops is empty.
  bool is_raised;     // It becomes a dimension of a Sair op.
  bool follows_check; // An assertion comes before it in the nest.
  Value *range;       // Once it has been built.
} NestDim;

static inline DimSet dim_bit(const NestDim *dim) { return (DimSet)1 << dim->depth; }

// What an op's results depend on.
typedef struct {
  DimSet dims;     // The loops whose indices it uses.
  DimSet carried;  // The loops whose `iter_args` it uses.
  bool reads_back; // It reads what the statement writes, and so must keep its place among the stores.
  bool reads_data; // It depends on more than indices and sizes.
} ValueSources;

// A loop with results, which becomes a `map_reduce` over just the dimensions that it uses; or other long work that an
// inner loop should not repeat, which becomes a `map`.
typedef struct {
  Op *op;
  NestDim *outer; // The innermost loop around it.
  NestDim *inner; // The innermost loop that it reduces along; `outer` if there is none.
  DimSet dims;    // The loops around it that it depends on.
  DimSet guard;   // It may fault if one of these loops around it is empty.
  bool is_raised, follows_check;
  Op *made; // Its Sair op, once that has been built.
} NestPart;

typedef struct NestStatement NestStatement;

// A store that writes one element of its own at each point of the domain, so that a Sair value can stand for them all.
typedef struct {
  ArrayAccess *access;
  NestStatement *statement;
  bool can_map; // A `to_memref` can express it.

  // For a recurrence. Its first steps read memory, or the constant `initial`, or nothing.
  int longest_delay; // How many steps back the statement reads the array, along its `sequential` dimension.
  bool starts_from_memory, has_initial;
  Scalar initial;

  // Set once the program is known.
  bool is_in_body;         // It stays a store in a body, and needs no `to_memref`.
  bool is_forwarded;       // A later statement reads its value.
  bool is_needed;          // The elements must reach memory.
  Value *value, **carried; // The Sair value, and its `fby` for each delay.
} ArrayWrite;

// How a body gets the value of a load.
typedef enum {
  FETCH_LOAD,      // It loads the element itself.
  FETCH_OPERAND,   // From a `from_memref`.
  FETCH_FORWARDED, // The value of an earlier statement's `source`.
  FETCH_CARRIED,   // An `fby` of this statement's `source`.
} FetchKind;

typedef struct {
  Op *load;
  bool reads_back; // It may read what its statement has stored.
  bool can_map;    // A `from_memref` can express it.
  DimSet unsure;   // The dimensions of the array that may be too short, if the statement has no points.
  FetchKind fetch;
  ArrayWrite *source;
  int delay;
  NestDim *along[MAX_RANK]; // For each dimension of the array; if forwarded, for each loop of the source's chain.
} ArrayRead;

struct NestStatement {
  Op *root;
  LoopChain chain; // Empty if the root is a loop with results, which is then a part.
  Op *scan;        // The last loop of the chain, if it carries values. Each becomes one of `scanned`, an `fby`.
  Value **scanned;
  NestDim *innermost;
  NestDim *sequential; // The dimension of its recurrence or scan, or null.
  ArrayAccesses accesses;
  VEC(ArrayRead *) reads;
  VEC(ArrayWrite *) writes;
  Map dims, sources, parts; // By op.
  Map read_of, write_of;    // Likewise. A branch that only pads a recurrence stands for the read in it.
};

// Returns null if `root`, a plain loop, should stay. Its ops must be numbered.
NestStatement *statement_find(Arena *arena, const KnownLengths *lengths, Op *root);
ValueSources statement_sources(const NestStatement *statement, const Value *value);
// Null unless `value` is the index of a loop that is a dimension.
NestDim *statement_dim(const NestStatement *statement, const Value *value);
// Whether the range runs from 0 to a constant.
bool dim_is_static(const NestDim *dim);
