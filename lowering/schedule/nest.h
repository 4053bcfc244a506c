// The scheduler sees a program as a list of loop nests. A *nest* holds the ops that share one iteration space, whose
// dimensions are the nest's *axes*. It has at most one reduction or scan. A dense layer is one nest over (i, j, k):
//   prologue  %init = 0                              over i, j
//   main      %sum  = %init + Σ A[i, k] · B[k, j]    over i, j, k
//   epilogue  %out  = max(%sum + Bias[j], 0)         over i, j
#pragma once

#include "lowering/sizes/sizes.h"
#include "sair/analysis/analysis.h"

typedef struct FusedNest FusedNest;
typedef struct Scheduler Scheduler;
typedef struct TrialLayout TrialLayout;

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
  bool varies;       // The extent is a mean: it varies with a loop around the program, another axis or the call.
  bool is_ragged;    // Its bounds are read from an array.
  double stride_sum; // Over all references, with writes counted double. Axes with a larger sum go further out.
} NestAxis;

typedef enum { PHASE_PROLOGUE, PHASE_MAIN, PHASE_EPILOGUE } NestPhase;

// An op in a nest.
typedef struct {
  Op *op;
  FusedNest *nest;
  NestPhase phase;
  int rank;
  int axes[MAX_RANK];      // The nest's axis for each dimension of the op.
  MemoryUses uses;         // The op's uses of the memory that the program's bodies write.
  MemoryUses operand_uses; // The same for the op's lifted operands.
  int place;               // Of its component, among those of the program.
} NestMember;

// How a nest walks through one array; a *reference*, for short. It is a Sair value that enters or leaves the nest, or a
// group of loads or of stores whose subscripts differ only by constants. Those are its *taps*: `X[i - 1] + X[i + 1]` is
// one reference with two taps.
typedef struct {
  Value *array; // A Sair value. For loads and stores, the value that holds the memref.
  NestPhase phase;
  int element_bytes;
  int taps;
  bool is_write;
  bool is_in_body;      // It consists of loads or stores.
  bool is_updated;      // The nest both reads and writes these elements, through two references.
  bool is_guarded;      // It is loaded under a condition, as in `X[i - 1] else 0`.
  AxisSet wrapped_axes; // An index along these is taken modulo a period.
  bool has_border;      // An index is clamped, wrapped or mirrored.
  bool is_widened;      // Each loaded register needs a shuffle before a dot instruction can use it.
  bool is_cold;         // It comes from main memory at every call.
  bool is_indirect;     // An index is not affine.
  int address_work;     // If it is indirect, the instructions that compute each address.
  int table_bytes;      // The size of the array, if it is a table of bytes that lanes look up in registers; else 0.

  AxisSet axes;                                            // The axes that the address depends on.
  int8_t dim_axes[MAX_RANK];                               // Of a Sair value: the axis of each of its dimensions.
  int64_t strides[MAX_RANK];                               // By axis, in elements. 1 is certain; others are typical.
  int axes_by_stride[MAX_RANK];                            // The least stride comes first.
  int64_t least_shift[MAX_RANK], greatest_shift[MAX_RANK]; // By axis: the range of the taps' constants.
  double bytes;                                            // The bytes that it typically covers, each counted once.

  // If `prepare` has lifted this operand out of a body, the nest that computes it. Packing then runs that nest.
  FusedNest *operand;
  int packed_bytes; // The size of an element once it is packed.

  // The search sets these for each candidate.
  bool is_packed;
  int pack_depth; // The number of loops around the packing.
  bool is_warm;   // An earlier nest of the band accesses the array.
  bool is_local;  // No nest outside the band accesses the array, so it holds just one block.
} ReferenceGroup;

// The points that one trip through the innermost loops computes: `rows` of one axis, by `width` of another.
typedef struct {
  int vector_axis, unrolled_axis; // Either may be NO_AXIS.
  int64_t lanes;                  // In one register.
  int64_t width, rows;
  double cycles; // Estimated, for each point.
  int64_t steps; // If not 0, so many trips of the reduction are unrolled, and their loads are transposed in registers.
} RegisterTile;

struct FusedNest {
  Scheduler *scheduler;
  VEC(NestMember *) members;  // Users come before their producers.
  int position; // Counted from the end of the program.
  // The defaults choose its loops, since it computes nothing, or has dependences or effects that no scan models.
  bool is_irregular;
  bool is_scan;    // It carries values by `fby` or through memory. Otherwise the carried axes belong to a `map_reduce`.
  bool scatters;   // It stores through computed indices, so its points may conflict even along `parallel` axes.
  bool is_operand; // It is a lifted operand of one reduction, and gets its loops from that.
  bool is_bound;   // It computes a bound of another nest's rows, and runs in that nest's loops.

  int rank;
  NestAxis axes[MAX_RANK]; // Each comes after the axes that its bounds depend on.
  AxisSet parallel;
  AxisSet carried;  // The axes of the reduction or the scan.
  AxisSet bounding; // The axes that the bounds of other axes depend on, such as i in `j in 0..i`.

  // Filled in by `nest_find_properties`. The costs are those of the main phase.
  VEC(ReferenceGroup) refs;
  int work;           // In simple instructions, for each point.
  int latency;        // Of the longest chain of ops, in cycles.
  WhileLoops whiles;  // The `scf.while` loops in the bodies.
  int peak_values;    // The most values that are live at once, for each point.
  int accumulators;   // The values that pass from one point to the next.
  int combining_work; // The instructions that fold one partial result into another.
  int widest_bytes;   // Of the elements that it computes with.
  bool may_split;     // Its reduction may keep a partial result for each lane or thread.
  bool may_reorder;   // Its carried axes may run in any order.
  bool is_dot;        // It sums products of narrow integers, which the processor computes in pairs.
  bool adds_at_once;  // Only an integer addition, and no product, lies between one sum and the next.

  RegisterTile tile;
  AxisSet kept_narrow; // Its band takes these axes one point at a time, so the tile has no rows along them.
  VEC(const NestMember *) bounds; // The maps that compute nothing but the bounds of its rows.
};

typedef VEC(FusedNest *) NestList;

// The extent to plan for, along one axis of a program's only nest. An extent of 0 assumes nothing.
typedef struct {
  int axis;
  int64_t extent;
} AssumedExtent;

// The state of scheduling one program.
struct Scheduler {
  Context *context;
  Arena *arena;
  const ScheduleOptions *options;
  const Machine *machine;
  Op *program;
  bool is_in_threads; // A pipeline or an `scf.parallel` around the program takes the threads, so `machine` has one.
  AssumedExtent assumption;
  Map members;           // From each op to its NestMember.
  Map lifted;            // The set of maps that `prepare` has made from operands.
  Map stores;            // From a value to the `to_memref` that stores it.
  MemoryUses writes;     // The writes in the program's bodies.
  bool may_guard;        // The schedule may use dot instructions that flush tiny numbers to zero.
  ValueList guarded;     // The arrays that must then hold no tiny numbers.
  TrialLayout *trial;    // While this is set, loops are collected in it for an estimate, and no decision is written.
  double cycles;         // The estimate of the loops that are decided so far.
  int64_t next_sequence; // The `sequence` of the next op that is decided.
  int *name_count;       // Shared by the programs of a module, so that each name has one reason.
};

// Null for a value that is ready on entry, such as a `from_memref`.
static inline NestMember *producer_of(const Scheduler *scheduler, const Value *value) {
  return map_get(&scheduler->members, value->op);
}

static inline bool nest_contains(const FusedNest *nest, const Op *op) {
  const NestMember *member = map_get(&nest->scheduler->members, op);
  return member && member->nest == nest;
}

// The axis of `user` that entry `dim` of a mapping selects. In a regular nest, every entry is a plain dimension.
static inline int axis_read(const NestMember *user, const Mapping *mapping, int dim) {
  return user->axes[mapping->exprs[dim]->dim];
}

// fusion.c

// The op's dimension along `axis`, or -1.
int member_dim(const NestMember *member, int axis);
// The axes of the op's first `rank` dimensions.
AxisSet member_axes(const NestMember *member, int rank);
// Two nests *meet* where they access one element, and one of them writes it. They *agree* along an axis if they meet
// only at equal coordinates of it. They may then share the loops of that axis, in any order.
//   A[i, k] /= A[k, k]      A[i, j] -= A[i, k] · A[k, j]      with i and j above k, agree along i
bool nests_meet(const FusedNest *a, const FusedNest *b);
bool nests_agree(const FusedNest *a, int a_axis, const FusedNest *b, int b_axis);
// Whether `form_nests` would keep the ops with effects in their order.
bool effects_stay_in_order(Arena *arena, const Op *program);
// Groups the program's ops into nests, and returns those in an order in which they can run.
NestList form_nests(Scheduler *scheduler);

// properties.c

// Finds the extents, the references and the costs of a regular nest.
void nest_find_properties(Scheduler *scheduler, FusedNest *nest);
// The product of the typical extents of `axes`.
double nest_typical_points(const FusedNest *nest, AxisSet axes);
bool nest_knows_extents(const FusedNest *nest, AxisSet axes);
// Whether input `index` of `member` is `ref`.
bool ref_is_input(const FusedNest *nest, const ReferenceGroup *ref, const NestMember *member, int index);
// The bytes that a reference typically covers along `axes`.
double ref_bytes(const FusedNest *nest, const ReferenceGroup *ref, AxisSet axes);
// How many of the nest's results use each element of a reference.
double ref_reuse(const FusedNest *nest, const ReferenceGroup *ref);
// Whether that reuse is enough to repay a copy of a contiguous array, or to plan the loops around it.
bool ref_is_reused(const FusedNest *nest, const ReferenceGroup *ref);
// Lists `axes` in the legal order that walks memory best, outermost first, and returns their number.
int nest_order_axes(const FusedNest *nest, AxisSet axes, int *order);
// The same, but with the vector axis last.
int nest_order_lanes_last(const FusedNest *nest, AxisSet axes, int *order);
