// The translation of the loop IR to LLVM IR: its state, and what each file offers the others. The sections below are in
// order, and a file calls only into those before it. Ops with regions come back to the dispatch through `translate_op`
// in the state.
#pragma once

#include "codegen/backend.h"
#include "embedded/embedded.h"
#include "sair/dialects/dialects.h"

typedef LLVMValueRef Ir;
typedef VEC(Ir) IrList;

// A memref in parts; whatever its type fixes is a constant. An unranked memref has MAX_RANK dimensions, of which those
// past its rank have size 1, so it needs no descriptor in memory.
typedef struct {
  Ir allocated, aligned, offset;
  Ir data; // The element whose indices are all 0.
  Ir rank;
  Ir sizes[MAX_RANK], strides[MAX_RANK];
} MemrefParts;

// What a value became. One field is set.
typedef struct {
  Ir ir;
  Ir lanes_in_memory; // For a vector that was put together in memory, and may be too long for registers.
  MemrefParts *memref;
} ValueBinding;

enum { FAULT_OPERANDS = 3 };

// An LLVM function under construction: a function's body, or an outlined loop. It returns 0, or 1 after a fault.
typedef struct {
  Ir function;
  const Op *op;                   // The function or the loop.
  Ir thread;                      // Points at a `Thread` of embedded/embedded.h.
  Ir fuel;                        // A stack slot, if the function burns fuel; see polls.c.
  LLVMBasicBlockRef entry, start; // The entry block holds only stack slots.
  LLVMBasicBlockRef exit, report, unwind;
  Ir report_phis[2 + FAULT_OPERANDS];
  IrList heap_slots;      // Each heads a list of `memref.alloca` arrays that live on the heap.
  Map results_slots;      // By callee.
  int64_t stack_bytes;    // What its arrays take.
  int64_t outlined_bytes; // The most stack that the functions outlined from it take.
  int op_count;           // The ops of the loop IR that it stands for.
  bool is_in_parallel, needs_fence, has_long_set_up;
  const Op *loop; // The innermost `scf.for` around the current op.
  Ir loop_entry;  // The branch into it.
} FunctionFrame;

typedef struct {
  Ir symbol;
  const Op *op; // A function or a global.
  const char *name;
  bool is_bare; // The name is the user's own, without the prefix of a convention.
} ExportedSymbol;

typedef struct Translator {
  Context *context;
  Arena *arena;
  void (*translate_op)(struct Translator *t, const Op *op);
  const Architecture *architecture;
  bool is_x86, is_for_jit, is_object;
  bool chooses_version; // The entries ask the processor what it can do.
  const char *prefix;

  LLVMContextRef llvm;
  LLVMModuleRef module;
  LLVMBuilderRef builder;
  LLVMTypeRef i1, i8, i32, i64, f32, f64, ptr, no_type;

  Map globals; // LLVM's globals by name, since all versions share them; and the offsets of weights, by blob.
  VEC(Blob *) weights;
  int64_t weights_bytes;
  Ir weights_address;
  VEC(ExportedSymbol) exports;
  IrList cold_functions; // Those that only prepare and make calls.
  Ir last_targeted, poll;

  // The version that is being translated.
  const Machine *machine;
  const Probes *probes;
  const Op *module_op;
  int op_count;
  FunctionFrame *frame;
  const Op *op;           // The op that is being translated, which locates faults.
  ValueBinding *bindings; // By value id.
  Map symbols;            // Functions and globals, by name.
  Map definitions;        // What each function and global became.
  Map coordinators;       // See `only_coordinates`.
  Map called, callers;    // The functions that are called, and those that call.
  Map moved;              // Ops that are translated somewhere other than where they stand.
  Map strings, alias_tags;
  Map fuel_costs;                    // See polls.c.
  Map escaping, exposed, dominances; // See survey.c.
  bool stores_memrefs, allocates, checks_stack;
  int64_t largest_frame_bytes, small_frames_bytes; // Together, the most stack that is taken between two checks.
} Translator;

// ---- survey.c

bool check_translatable(Context *context, const Op *func);
int ops_inside(const Translator *t, const Op *op);
// Whether `op` declares a function or a global that is defined elsewhere.
bool is_imported(const Op *op);
// A *part* is the function of a group that the JIT compiles into an object of its own. Whether `func` declares one.
bool is_part(const Translator *t, const Op *func);
// Whether `func`, with all that it calls, is small enough to inline. A recursive function never is.
bool is_small(Translator *t, const Op *func);
// Whether `op` calls the function of a group that is not inlined, and that makes no calls itself.
bool calls_group(Translator *t, const Op *op);
// This comes before the next two, for each module.
void survey_lifetimes(Translator *t, const OpList *exported);
Owner allocation_owner(const Translator *t, const Op *alloc);
// Lists the memrefs that may hold an earlier run's array when `alloca` runs. False if memory may hold one too.
bool alloca_live_aliases(Translator *t, const Op *alloca, ValueList *live);

// ---- values.c

LLVMTypeRef llvm_type(Translator *t, const Type *type);
LLVMTypeRef llvm_struct(Translator *t, const Type *const *types, int count);
LLVMTypeRef descriptor_type(Translator *t, int64_t rank);
Ir llvm_constant(Translator *t, const Attr *attr);

// In memory an integer fills whole bytes, so a value's type there may differ from `llvm_type`.
LLVMTypeRef memory_type(Translator *t, const Type *type);
int64_t memory_bytes(const Type *element);
int alignment_of(const Type *type);
Ir from_memory(Translator *t, const Type *type, Ir stored);
Ir to_memory(Translator *t, const Type *type, Ir ir);
// The load instruction itself, whose value still needs `from_memory`.
Ir load_element(Translator *t, const Type *type, Ir address);
Ir load_from(Translator *t, const Type *type, Ir address);
Ir store_to(Translator *t, const Type *type, Ir address, Ir ir);
// `address` moved on by `count` elements.
Ir advance(Translator *t, const Type *element, Ir address, Ir count);

static inline int stored_rank(const Type *memref) { return memref->rank == UNRANKED ? MAX_RANK : (int)memref->rank; }
void set_row_major_strides(Translator *t, MemrefParts *memref, int rank);
Ir element_address(Translator *t, const Value *memref, const Ir *indices);
// For a message: "'%A'", or "the memref" if it has no name.
const char *memref_name(Translator *t, const Value *memref);
MemrefParts memref_unpack(Translator *t, const Type *type, Ir descriptor);
Ir memref_pack(Translator *t, const Type *type, const MemrefParts *memref);

// Fills in what the value's type fixes, and computes `data`.
void bind_memref(Translator *t, const Value *value, MemrefParts memref);
void bind_ir(Translator *t, const Value *value, Ir ir);
static inline void bind_result(Translator *t, const Op *op, Ir ir) { bind_ir(t, op_result(op, 0), ir); }
Ir value_ir(Translator *t, const Value *value);
static inline const MemrefParts *value_memref(Translator *t, const Value *value) {
  return t->bindings[value->id].memref;
}
static inline Ir operand_ir(Translator *t, const Op *op, int index) { return value_ir(t, op_operand(op, index)); }
Ir *operand_irs(Translator *t, const Op *op, int first, int count);
// A stack slot for the lanes of a vector, in row-major order; and one that holds those of `vector`.
Ir lanes_slot(Translator *t, const Type *vector);
Ir vector_in_memory(Translator *t, const Value *vector);

// ---- frames.c

void frame_begin(Translator *t, FunctionFrame *frame, Ir function);
void frame_end(Translator *t);
// Whether the stack has room for one more call.
Ir frame_has_stack(Translator *t);
Ir fuel_slot(Translator *t);
// These two go around a call of a function that burns fuel. They do nothing outside the JIT.
void fuel_hand_over(Translator *t);
void fuel_take_back(Translator *t);
// `{0}`, `{1}` and `{2}` in the message stand for the operands, which are `i64`.
void fault_unless(Translator *t, Ir condition, const char *message, Ir *operands, int count);
// The line and column of the current op, as `call_report` takes them.
Ir fault_place(Translator *t);
// Passes on a fault that is already recorded, if `status` is not 0.
void unwind_if(Translator *t, Ir status);
void check_step(Translator *t, Ir step);

// ---- intrinsics.c. These serve any target. The floats are `f32` or `f64`.

Ir multiply_integers(Translator *t, const Op *op, Ir a, Ir b);
Ir add_integers(Translator *t, const Op *op, Ir a, Ir b);
// A dot-product instruction that computes `op`, with as many lanes as `like`; null if there is none.
Ir dot_product(Translator *t, const Op *op, Ir like);
// Lane l is lane `offsets[l]` of `table`, which fits a register.
Ir permute(Translator *t, Ir table, Ir offsets, int element_bits);
// `table` has a power of two of bytes, from 16 to 256. `offsets` are bytes too, a power of two from 32 on.
Ir look_up_bytes(Translator *t, Ir table, int size, Ir offsets);
// For an op that zero-extends shuffled bytes to 32 bits: the result, if one shuffle makes it; otherwise null.
Ir extend_shuffled_bytes(Translator *t, const Op *op);
// Converts `f32`s to unsigned integers of 8 or 16 bits by saturating packs. Null if they fill no registers.
Ir pack_floats(Translator *t, Ir x, int bits);
Ir reciprocal_root(Translator *t, Ir x);
// The minimum or the maximum, where NaN wins and -0 is below +0.
Ir extremum(Translator *t, bool is_least, Ir a, Ir b);

// ---- arithmetic.c

bool calls_library(OpKind kind);
// `type` is the result's element; the operands are scalars or vectors.
Ir compute(Translator *t, OpKind kind, const Type *type, Ir *operands, int count);
Ir translate_elementwise(Translator *t, const Op *op);

// ---- polls.c. Outside the JIT, these emit nothing.

// Roughly how many instructions an op without regions runs.
int64_t op_instructions(const Translator *t, const Op *op);
bool burns_fuel(Translator *t, const Op *op);
// Burns the cost of one pass through all blocks of `op`.
void burn_for_pass(Translator *t, const Op *op);
void burn_for_elements(Translator *t, const Value *memref);
// An `scf.for` or `scf.parallel` burns fuel in at most one of these two ways.
void burn_for_iteration(Translator *t, const Op *loop);
void burn_for_strip(Translator *t, const Op *loop);

typedef struct {
  Ir start, stop; // The loop that is built between the two calls below runs over these.
  const Op *loop;
  Ir upper, length;
  LLVMBasicBlockRef header;
} PollStrips;
// Replaces the initial values in `carried` by those of a strip.
PollStrips strips_begin(Translator *t, const Op *loop, Ir lower, Ir upper, Ir step, Ir *carried, int carried_count);
void strips_end(Translator *t, const PollStrips *strips, const Ir *carried, const Ir *results, int carried_count);

// ---- memrefs.c

// An unsigned product that saturates.
Ir multiply_saturating(Translator *t, Ir a, Ir b);
int64_t array_alignment(const Op *op);
void translate_allocation(Translator *t, const Op *op);
void translate_dealloc(Translator *t, const Op *op);
void translate_dim(Translator *t, const Op *op);
void translate_memref_cast(Translator *t, const Op *op);
void translate_subview(Translator *t, const Op *op);
void translate_reinterpret_cast(Translator *t, const Op *op);
void translate_expand_shape(Translator *t, const Op *op);
void translate_collapse_shape(Translator *t, const Op *op);
void translate_strided_metadata(Translator *t, const Op *op);
void translate_byte_view(Translator *t, const Op *op);

// ---- accesses.c

void translate_load(Translator *t, const Op *op);
void translate_store(Translator *t, const Op *op);
void translate_masked_access(Translator *t, const Op *op);
void translate_prefetch(Translator *t, const Op *op);
void translate_copy(Translator *t, const Op *op);
void translate_transfer(Translator *t, const Op *op);

// ---- vectors.c

Ir translate_vector_op(Translator *t, const Op *op);
void translate_print(Translator *t, const Op *op);

// ---- globals.c

// What the globals that have been reached so far take.
typedef struct {
  int64_t bytes, splat_bytes;
} GlobalBytes;
// Defines a global, unless another version has. False, after an error, if the globals exceed a limit.
bool reach_global(Translator *t, const Op *op, GlobalBytes *total);
void translate_get_global(Translator *t, const Op *op);
void append_weights(const Translator *t, Arena *arena, FilePieces *out);

// ---- calls.c

typedef enum {
  CONVENTION_DEFAULT,     // A memref is its fields, one by one; results are returned as one struct.
  CONVENTION_C_INTERFACE, // A memref is a pointer; results, but for one scalar, go where the first argument points.
  CONVENTION_CHECKED,     // The same, with a fault record first, and all results through the pointer.
  CONVENTION_VERSION,     // The same, and a vector is a pointer too, since processors differ in their registers.
  CONVENTION_JIT,         // Every function has one C type: a fault record, the results, and a list of addresses.
} Convention;

// How the results of a function of this type are laid out: as a struct, unless there is just one.
LLVMTypeRef outside_results_type(Translator *t, const Type *function);
bool entry_takes_room(const Type *function, Convention convention);
Ir declare_entry(Translator *t, const Op *func, Convention convention, const char *name);

// The JIT's entry takes a function's own types, since the library has split the complex arrays.
const Type *entry_type(Translator *t, const Op *func);

// Whether entry `index` of a function's `arg_attrs` or `res_attrs` says that an integer is unsigned.
bool is_unsigned_at(const Op *func, const char *list, int index);

// Three kinds of value differ between compiled code and C: a `bf16`; a complex memref, which inside has a last
// dimension for the parts; and an unranked memref, which outside is its rank and the address of its descriptor. If that
// `outlives` the frame, the receiver frees the descriptor.
Ir value_to_outside(Translator *t, const Type *type, Ir inside, bool outlives);
Ir value_to_inside(Translator *t, const Type *type, Ir outside);

// Appends a value in its outside form to the arguments of a call.
void pass_argument(Translator *t, IrList *arguments, Convention convention, Ir outside);
// The inverse: takes a value from the parameters of the current function, from `*next` on.
Ir take_parameter(Translator *t, int *next, Convention convention, const Type *type);
// Escapes a name that would mean something to LLVM.
const char *literal_symbol(Translator *t, const char *name);

// The parameters that a function of the module takes before its own.
enum { PARAMETER_THREAD, PARAMETER_RESULTS, LEADING_PARAMETERS };
Ir declare_body(Translator *t, const Op *func);
Ir declare_part(Translator *t, const Op *func);
// Returns the results. If the call faults, the current function unwinds.
Ir *call_body(Translator *t, const Op *func, const Ir *arguments);
void translate_call(Translator *t, const Op *call);
void translate_return(Translator *t, const Op *op);

// ---- demote.c

// Speeds up the back end on a function whose own speed does not matter. It runs after LLVM's passes, which would undo
// it.
void demote_long_lived_values(Translator *t, Ir function);

// ---- outline.c

typedef struct {
  FunctionFrame frame, *parent;
  LLVMBasicBlockRef call_site;
  LLVMTypeRef record_type;
  Ir record; // In the parent: the values that the function captures.
  VEC(Ir *) places;       // The bindings that hold copies of those meanwhile,
  IrList originals; // and what they held before.
} Outline;
// Moves on to a new function that is a `LoopBody`. Its record holds all that `op` uses from outside, and the `extras`,
// which are replaced by their copies until `outline_end` returns to the parent.
void outline_begin(Translator *t, Outline *outline, const Op *op, Ir *extras, int extra_count);
void outline_end(Translator *t, Outline *outline);
// Whether a parallel loop at this point is shared among threads. One inside another is not.
static inline bool runs_on_threads(const Translator *t) {
  return t->machine->threads != 1 && !t->frame->is_in_parallel;
}
// Whether so much of `func` lies outside its loops that those should all be outlined.
bool has_long_set_up(const Op *func);
// Whether all the work of the current frame, which is the body of `func`, lies in other functions.
bool only_coordinates(Translator *t, const Op *func);
// Translates all but the terminator, and outlines the nests that call for it.
void translate_block(Translator *t, const Block *block);

// ---- parallel.c

void translate_parallel(Translator *t, const Op *loop);

// ---- control.c

// The dispatch. It translates `op` in the current function, and never outlines it.
void translate_op(Translator *t, const Op *op);
void translate_region(Translator *t, const Region *region);

// ---- entries.c

// Sets the processor of the functions that were defined since the last call.
void target_new_functions(Translator *t, const Target *target);
// Returns the entry of the version that is being translated.
Ir define_version(Translator *t, const Op *func);
void define_part(Translator *t, const Op *func);
void define_entries(Translator *t, const Op *func, const Ir *versions, const CodegenOptions *options, int count);
// Gives the exported symbols their names.
bool finish_entries(Translator *t);
