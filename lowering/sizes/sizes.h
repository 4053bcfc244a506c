// What a compilation may assume about the arguments of a call: their typical sizes, and their layouts. Every pass that
// weighs alternatives receives these in `ScheduleOptions`.
#pragma once

#include "sair/ir/ir.h"

// The resource that limits the speed of a loop nest.
typedef enum { BOUND_UNKNOWN, BOUND_ARITHMETIC, BOUND_LATENCY, BOUND_L1, BOUND_L2, BOUND_L3, BOUND_MEMORY } Bottleneck;

// What the cost model expects of one loop nest, in one run of its program at the typical sizes.
typedef struct {
  double cycles;    // Of elapsed time, so threads make them fewer.
  Bottleneck bound; // What takes most of the time: arithmetic, a chain of latencies, or traffic at one level.
} Estimate;

typedef struct {
  Machine machine;
  // Typical sizes: maps an array argument of a function to `int64_t[rank]`, and an integer argument to one `int64_t`.
  // The code stays right for all sizes. May be null.
  const Map *typical_sizes;
  // The same for strides, in elements, of arguments that are known to lie in that order. May be null.
  const Map *typical_strides;
  bool serves_classes;  // The function is scheduled once for each class of calls; equal schedules share code.
  bool sizes_are_rough; // Each size stands for a wide class, so no tile can count on dividing it.
  int candidate;        // 0 for the model's choice; `sair tune` counts up from there through its neighbours.
  // If not null, receives for the name of each loop and buffer a sentence that gives the reason for it.
  Map *reasons;
  // If not null, receives an `Estimate` for one computing op of each loop nest. Where ops share loops, their estimates
  // add up. A pipeline's name maps to the estimate of all its stages.
  Map *estimates;
} ScheduleOptions;

// The value that an integer typically has. If it varies with a loop, that is its mean.
typedef struct {
  double value;
  bool is_known;
  bool varies;
} Typical;

// The number of points of a Sair range. Here and below, `sizes` is `ScheduleOptions.typical_sizes`.
Typical typical_extent(const Map *sizes, const Value *range);
// The number of trips of an `scf.for`.
Typical typical_trip_count(const Map *sizes, const Op *loop);
// The size of a dimension of a memref. If it is unknown, its value is 0.
Typical typical_length(const Map *sizes, const Value *memref, int dim);
// The number of elements of a memref.
Typical typical_elements(const Map *sizes, const Value *memref);
// Adds to `sizes` the typical values that `call` passes as `index` arguments. A callee that serves several sizes is
// scheduled for the largest.
void spread_to_callee(Context *context, Map *sizes, const Op *call, const Op *callee);
// A copy of `sizes`, extended to the arguments of the functions that hold a graph's groups.
Map spread_typical_sizes(Context *context, const Op *module, const Map *sizes);
// Decides each `scf.if` with MARK_ALTERNATIVES as the typical sizes would. If they are unknown, it takes the else arm.
void choose_alternatives(Context *context, Op *module, const Map *sizes);

// A function with more loop nests is slow to compile, so it gets few versions, and none for other layouts.
enum { MOST_FINE_NESTS = 64 };

// Strides, in elements. A short stride goes into the argument's type. If an array's least stride is longer, the
// scheduler takes it to be FAR_STRIDE.
enum { MAX_SHORT_STRIDE = 4, FAR_STRIDE = 64 };

// Whether a memref that a program holds as the Sair value `value` can change its type, while every result keeps its
// own.
bool program_only_accesses(const Value *value);
void program_retype(Context *context, Value *value, const Type *memref);

// Whether nothing calls `func`, and it has no decisions, which would have been written for its present layouts.
bool func_may_be_retyped(const Op *func);
// Whether `argument` is an array that is only accessed, inside programs and outside.
bool takes_any_layout(const Value *argument);
// Whether programs load each element of such an argument many times, as a window does. With a strided layout each of
// those loads is a gather, whereas a reused operand would be packed once.
bool is_loaded_repeatedly(const Value *argument);
// Gives `argument` a type that admits all arrays with strides like these. It must take any layout, and its function
// must be one that may be retyped.
void adopt_strides(Context *context, Value *argument, const int64_t *strides);
