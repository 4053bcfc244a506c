// The scheduler's view of a program: a list of kernels. A kernel is the ops that share one iteration space, whose
// dimensions are its axes. The ops of a dense layer make one kernel over (i, j, k):
//   prologue  %init = 0                        over i, j
//   main      %sum  = %init + Σ A[i, k]·B[k, j]     over i, j, k
//   epilogue  %out  = max(%sum + Bias[j], 0)   over i, j
#pragma once

#include "lowering/sizes/sizes.h"
#include "sair/analysis/analysis.h"

typedef struct Kernel Kernel;
typedef struct Scheduler Scheduler;
typedef struct Trial Trial;

enum { NO_AXIS = -1 };
typedef uint32_t AxisSet;
static inline AxisSet axis_set(int axis) { return axis == NO_AXIS ? 0 : (AxisSet)1 << axis; }
static inline bool axes_have(AxisSet axes, int axis) { return axes & axis_set(axis); }
#define FOR_EACH_AXIS(axis, axes)                     \
  for (int axis = 0; (AxisSet)(axes) >> axis; axis++) \
    if (axes_have(axes, axis))

typedef struct {
  Value *range;
  int64_t extent; // The typical number of points, at least 1. A guess, unless `is_known`.
  bool is_known;
  bool varies;    // With a loop around the program, with another axis or with the call, so the extent is a mean.
  bool is_ragged; // Its bounds are read from an array.
  double reach;   // How far memory moves for one step, over all streams. A write counts double.
} Axis;

typedef enum { PHASE_PROLOGUE, PHASE_MAIN, PHASE_EPILOGUE } Phase;

typedef struct {
  Op *op;
  Kernel *kernel;
  Phase phase;
  int rank;
  int axes[MAX_RANK]; // The kernel's axis for each dimension of the op.
  // Of the memory that the program's bodies write: the op's own, and those of its lifted operands.
  MemoryUses uses, operand_uses;
} Member;

// How a kernel walks through one array. A stencil's loads, which differ only by constants, are one stream.
typedef struct {
  Value *array; // A Sair value; for accesses in a body, the one that holds the memref.
  Phase phase;
  int element_bytes;
  bool is_write, is_in_body, is_indirect;
  bool is_updated;           // One stream reads its lines, and another writes them.
  int table_bytes;           // If it is a table of bytes that lanes search in registers; else 0.
  int address_work;          // If it is indirect: the instructions that make each address.
  bool is_packed;            // Set with the register tile.
  int pack_depth;            // The loops around its packing.
  int packed_bytes;          // Of an element that is packed.
  Kernel *operand;           // If it is an expression that `prepare` has lifted: the kernel that packing stands for.
  bool is_warm;              // An earlier kernel of its band touches the array.
  bool is_cold;              // It comes from main memory at every call.
  bool is_local;             // No kernel outside its band does, so the array holds just one block.
  int8_t dim_axes[MAX_RANK]; // Of a Sair value: the axis of each of its dimensions.
  bool has_border;           // An index is clamped, wrapped or mirrored.
  bool is_widened;           // Each register that is loaded takes a shuffle before a dot instruction can use it.
  bool is_guarded;           // It is loaded under a condition, as in `X[i - 1] else 0`.
  AxisSet axes;              // Those that the address depends on.
  int64_t strides[MAX_RANK]; // By axis, in elements. A stride of 1 is certain; others are typical.
  int axes_by_stride[MAX_RANK];
  double bytes;                                            // That it typically covers. Overlapping windows count once.
  int taps;                                                // The number of loads or stores.
  int64_t least_shift[MAX_RANK], greatest_shift[MAX_RANK]; // Of the taps, along each axis.
} Stream;

// What one trip through the innermost loops computes: `rows` points of one axis, by `width` lanes of another.
typedef struct {
  int vector_axis, unrolled_axis;
  int64_t lanes; // In one register.
  int64_t width, rows;
  double cycles; // Estimated, for each point.
  int64_t steps; // If not 0, so many trips are unrolled, and read as rows that are transposed.
} RegisterTile;

struct Kernel {
  Scheduler *scheduler;
  int position; // Later kernels run first.
  // Its loops are left to the defaults: its points depend on each other in ways that no scan has, or it does not
  // compute.
  bool is_irregular;
  bool scatters;   // Its points may meet in memory, though its axes count as parallel. See scatters.h.
  bool is_operand; // Of one reduction, which decides its loops.
  bool is_bound;   // Of the rows of one kernel, in whose loops it runs.
  bool is_scan; // It carries values by `fby`, or through memory; otherwise `carried` axes are those of a `map_reduce`.
  VEC(Member *) members;     // Users before their producers.

  int rank;
  Axis axes[MAX_RANK]; // Each comes after those that its bounds depend on.
  AxisSet parallel, carried;
  AxisSet anchors; // Those that the bounds of others depend on.

  // Filled in by `kernel_analyze`.
  VEC(Stream) streams;
  int work;            // Of the main phase, in simple instructions for each point.
  int latency;         // Of its longest chain, in cycles.
  WhileLoops whiles;   // In the bodies of the main phase.
  int peak_values;     // The most that it holds at once, for each point.
  int combining_work;  // In instructions, to fold one partial result into another.
  int accumulators;    // The values that pass from one point to the next.
  int widest_bytes;    // Of the elements that it computes with.
  bool may_split;      // Its reduction may keep a partial result for each lane or thread.
  bool adds_at_once;   // Only an addition of integers, and no product, lies between one sum and the next.
  bool is_dot;         // It sums products of narrow integers, which the processor makes in pairs.
  bool may_reorder;    // Its carried axes may run in any order.
  AxisSet kept_narrow; // Its band takes these one point at a time, so the tile has no rows along them.
  RegisterTile tile;
  VEC(const Member *) bounds;          // The maps that compute nothing but the bounds of its rows.
};

typedef VEC(Kernel *) KernelList;

// The extent to plan for, of one axis of a program's only kernel. An extent of 0 assumes nothing.
typedef struct {
  int axis;
  int64_t extent;
} Assumption;

// The scheduling of one program.
struct Scheduler {
  Context *context;
  Arena *arena;
  const ScheduleOptions *options;
  const Machine *machine;
  Op *program;
  Trial *trial;  // If set, loops are only laid out, and left here.
  double cycles; // Estimated, of the bands that are decided.
  Assumption assumption;
  Map members;       // By op.
  Map lifted;        // The maps that `prepare` has made of operands.
  ValueList guarded; // The arrays that must lack tiny numbers for this schedule to be right.
  bool may_guard;
  MemoryUses writes; // Of the bodies.
  Map stores;        // The `to_memref` of each value that has one.
  int64_t next_sequence;
  int *name_count; // Shared by a module's programs, so that a name has one reason.
};

// Null for a value that is ready on entry, such as a `from_memref`.
static inline Member *producer_of(const Scheduler *scheduler, const Value *value) {
  return map_get(&scheduler->members, value->op);
}
static inline bool kernel_contains(const Kernel *kernel, const Op *op) {
  const Member *member = map_get(&kernel->scheduler->members, op);
  return member && member->kernel == kernel;
}
// The axis of `user` that entry `dim` of a mapping selects. Every mapping in a regular kernel is of plain dimensions.
static inline int axis_read(const Member *user, const Mapping *mapping, int dim) {
  return user->axes[mapping->exprs[dim]->dim];
}
// The op's dimension along `axis`, or -1.
int member_dim(const Member *member, int axis);
// The axes of the op's first `rank` dimensions.
AxisSet member_axes(const Member *member, int rank);

// The kernel of one strongly connected component of the program.
Kernel *kernel_create(Scheduler *scheduler, OpList component);
// Whether the order of the kernels keeps that of the ops with effects.
bool effects_stay_in_order(Arena *arena, const Op *program);
// Groups the program's ops into kernels, and returns them in an order in which they can run.
KernelList kernels_fuse(Scheduler *scheduler);
// Finds the extents, streams and costs of a regular kernel.
void kernel_analyze(Scheduler *scheduler, Kernel *kernel);
// The product of the typical extents.
double kernel_points(const Kernel *kernel, AxisSet axes);
bool kernel_knows_extents(const Kernel *kernel, AxisSet axes);
