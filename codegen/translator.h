// The translation of the loop IR to LLVM IR: its state, and what each of its files offers the others.
// It is plain. The loops arrive optimised, and `check_translatable` has refused whatever cannot be translated.
#pragma once

#include "codegen/codegen.h"
#include "sair/dialects/dialects.h"

#include <llvm-c/Core.h>

typedef LLVMValueRef Ir;
typedef VEC(Ir) IrList;

// A memref, taken apart; what its type fixes is a constant. An unranked one has MAX_RANK dimensions, of which those
// past its rank have size 1, so it needs no descriptor in memory.
typedef struct {
  Ir allocated, aligned, offset;
  Ir data; // The element whose indices are all 0.
  Ir rank;
  Ir sizes[MAX_RANK], strides[MAX_RANK];
} Memref;

// What a value became. One field is set.
typedef struct {
  Ir ir;
  Ir lanes_in_memory; // Of a vector that was put together in memory, and may be too long for registers.
  Memref *memref;
} Binding;

enum { FAULT_OPERANDS = 3 };

// An LLVM function under construction: a function's body, or an outlined loop. It returns 0, or 1 after a fault.
typedef struct {
  Ir function;
  const Op *op;                   // The function or the loop.
  Ir thread;                      // Points at a `Thread` of embedded/embedded.h.
  Ir fuel;                        // A stack slot, if it burns any; see polls.c.
  LLVMBasicBlockRef entry, start; // The entry block holds only stack slots.
  LLVMBasicBlockRef exit, report, unwind;
  Ir report_phis[2 + FAULT_OPERANDS];
  IrList heap_slots;      // Each heads a list of "stack" arrays that live on the heap.
  Map results_slots;      // By callee.
  int64_t stack_bytes;    // Of its arrays.
  int64_t outlined_bytes; // The most that the functions which are split off it take.
  int op_count;           // Of the loop IR that it stands for.
  bool is_in_parallel, needs_fence;
  const Op *loop; // The innermost `scf.for` around the current op.
  Ir loop_entry;  // The branch into it.
} Frame;

typedef struct {
  Ir symbol;
  const Op *op; // A function or a global.
  const char *name;
  bool is_bare; // Its name says no convention.
} Export;

typedef struct {
  Context *context;
  Arena *arena;
  bool is_x86, is_for_jit, is_object;
  bool chooses_version; // The entries ask the processor what it can do.
  const char *prefix;

  LLVMContextRef llvm;
  LLVMModuleRef module;
  LLVMBuilderRef builder;
  LLVMTypeRef i1, i8, i32, i64, f32, f64, ptr, no_type;

  Map globals; // By name, since all versions share them; by blob, the offset of weights.
  VEC(Blob *) weights;
  int64_t weights_bytes;
  Ir weights_address;
  VEC(Export) exports;
  IrList cold_functions; // They only prepare and make calls.
  Ir last_targeted, poll;

  // The version that is being translated.
  const Machine *machine;
  const Probes *probes;
  const Op *module_op;
  int op_count;
  Frame *frame;
  const Op *op;        // The one being translated, to locate faults.
  Binding *bindings;   // By value id.
  Map symbols;         // Functions and globals, by name.
  Map definitions;     // What each of those became.
  Map coordinators;    // See `only_coordinates`.
  Map called, callers; // The functions that another one calls, and those that call.
  Map moved;           // Ops that are translated elsewhere than they stand.
  Map strings, alias_tags;
  Map stretches;                     // See polls.c.
  Map escaping, exposed, dominances; // See lifetimes.c.
  bool stores_memrefs, allocates, checks_stack;
  int64_t largest_frame_bytes, small_frames_bytes; // Together, the most stack that is taken between two checks.
} Translator;

// codegen.c: makes the functions that were defined since the last time be for this processor.
void target_new_functions(Translator *t, const Target *target);

// module.c: functions, globals and calls. It lists the functions that need entries.
bool translate_module(Translator *t, Op *module, const char *jit_entry, OpList *exported);
Op *referenced_symbol(Translator *t, const Op *op);
// Whether `func`, with all that it calls, is small enough to inline. A recursive one never is.
bool is_small(Translator *t, const Op *func);
// Whether `op` declares a function or a global that is defined elsewhere.
bool is_imported(const Op *op);
// Whether `op` calls the function of a group, which is not inlined, and calls no other.
bool calls_group(Translator *t, const Op *op);
// A part is the function of a group that the JIT compiles by itself. This says whether `func` declares one.
bool is_part(const Translator *t, const Op *func);
Ir declare_part(Translator *t, const Op *func);
void translate_call(Translator *t, const Op *call);
// Returns the results, unless the call fails.
Ir *call_body(Translator *t, const Op *func, const Ir *arguments);
void translate_return(Translator *t, const Op *op);
void translate_get_global(Translator *t, const Op *op);

// weights.c: the globals whose bytes LLVM never sees.
bool lies_in_weights(const Translator *t, const Op *global);
bool reach_weights(Translator *t, const Op *global);
Ir weights_address(Translator *t, const Op *global);
void append_weights(const Translator *t, Arena *arena, Pieces *out);

// check.c
bool check_translatable(Context *context, const Op *func);

// support.c: the functions of embedded/.
Ir call_support(Translator *t, const char *name, Ir *arguments, int count);
#define CALL_SUPPORT(t, name, ...) call_support(t, name, IR_LIST(__VA_ARGS__))
#define THREAD_FIELD(t, field) ir_bytes_on(t, (t)->frame->thread, offsetof(Thread, field))
// These give an object those that it calls: the one before LLVM writes it, and the other after.
bool link_support_bitcode(Translator *t);
void link_support_code(Translator *t, const Text *object, Text *out);

// entries.c and conventions.c: calls from outside, and to outside.
Ir define_version(Translator *t, const Op *func);
void define_part(Translator *t, const Op *func);
void define_entries(Translator *t, const Op *func, const Ir *versions, const CodegenOptions *options, int count);
bool finish_entries(Translator *t);
Ir *call_external(Translator *t, const Op *func, const Ir *arguments);
// Escapes a name that would mean something to LLVM.
const char *literal_symbol(Translator *t, const char *name);

// values.c: types, constants, and what each value became.
LLVMTypeRef llvm_type(Translator *t, const Type *type);
LLVMTypeRef llvm_struct(Translator *t, const Type *const *types, int count);
LLVMTypeRef descriptor_type(Translator *t, int64_t rank);
Ir llvm_constant(Translator *t, const Attr *attr);
Ir value_ir(Translator *t, const Value *value);
Ir *operand_irs(Translator *t, const Op *op, int first, int count);
void bind_ir(Translator *t, const Value *value, Ir ir);
// Puts in what the type fixes, and works out `data`.
void bind_memref(Translator *t, const Value *value, Memref memref);
Memref memref_unpack(Translator *t, const Type *type, Ir descriptor);
Ir memref_pack(Translator *t, const Type *type, const Memref *memref);
static inline int stored_rank(const Type *memref) { return memref->rank == UNRANKED ? MAX_RANK : (int)memref->rank; }
static inline Ir operand_ir(Translator *t, const Op *op, int index) { return value_ir(t, op_operand(op, index)); }
static inline void bind_result(Translator *t, const Op *op, Ir ir) { bind_ir(t, op_result(op, 0), ir); }
static inline const Memref *value_memref(Translator *t, const Value *value) { return t->bindings[value->id].memref; }

// frames.c: starting and finishing an LLVM function, and the ways out of it.
void frame_begin(Translator *t, Frame *frame, Ir function);
void frame_end(Translator *t);
// Whether the stack has room for one more call.
Ir frame_has_stack(Translator *t);
Ir frame_slot(Translator *t, LLVMTypeRef type);
// `{0}`, `{1}` and `{2}` in the message stand for the operands, which are `i64`.
void fault_unless(Translator *t, Ir condition, const char *message, Ir *operands, int count);
// The line and column of the current op, as `call_report` takes them.
Ir fault_place(Translator *t);
// Passes on a fault that is already recorded, if `status` is not 0.
void unwind_if(Translator *t, Ir status);

// control.c
void translate_region(Translator *t, const Region *region);
// All but the terminator.
void translate_block(Translator *t, const Block *block);
// Never as a function of its own.
void translate_in_place(Translator *t, const Op *op);
void check_step(Translator *t, Ir step);

// outline.c
typedef struct {
  Frame frame, *parent;
  LLVMBasicBlockRef call_site;
  LLVMTypeRef record_type;
  Ir record; // In the parent: what the function captures.
  VEC(Ir *) places;
  IrList originals;
} Outline;
// Moves on to a new function that is a `LoopBody`. Its record holds all that `op` uses from outside, and
// the `extras`, which are replaced by their copies until `outline_end` returns to the parent.
void outline_begin(Translator *t, Outline *outline, const Op *op, Ir *extras, int extra_count);
void outline_end(Translator *t, Outline *outline);
// Leaves a `memref.alloca` to the outlined nest that alone uses it, if there is one.
bool sink_into_outline(Translator *t, const Op *alloca);
bool should_outline(const Translator *t, const Op *op);
// Whether all the work of the current frame, which is the body of `func`, lies in functions that are split off.
bool only_coordinates(Translator *t, const Op *func);
void translate_outlined(Translator *t, const Op *op);
int ops_inside(const Translator *t, const Op *op);

// polls.c. Where nothing polls, these do nothing.
bool burns_fuel(Translator *t, const Op *op);
// These two go around a call of a function that burns fuel.
void fuel_hand_over(Translator *t);
void fuel_take_back(Translator *t);
// For one pass through all blocks of `op`.
void burn_for_pass(Translator *t, const Op *op);
void burn_for_elements(Translator *t, const Value *memref);
// An `scf.for` or `scf.parallel` burns fuel at most one of these two ways.
void burn_for_iteration(Translator *t, const Op *loop);
void burn_for_strip(Translator *t, const Op *loop);
typedef struct {
  Ir start, stop; // The loop that is built between the two calls below runs over these.
  const Op *loop;
  Ir upper, length;
  LLVMBasicBlockRef header;
} Strips;
// Replaces the initial values in `carried` by those of a strip.
Strips strips_begin(Translator *t, const Op *loop, Ir lower, Ir upper, Ir step, Ir *carried, int carried_count);
void strips_end(Translator *t, const Strips *strips, const Ir *carried, const Ir *results, int carried_count);

// parallel.c and work.c
void translate_parallel(Translator *t, const Op *loop);
void translate_await(Translator *t, const Op *call);
// Whether a parallel loop at this point is shared among threads. One inside another is not.
bool runs_on_threads(const Translator *t);
// Roughly how many instructions a loop or a branch will run, as a `float`.
Ir estimate_work(Translator *t, const Op *op);
// The same for an op without regions.
int64_t op_instructions(const Translator *t, const Op *op);

// arithmetic.c and floats.c. `type` is the result's element; the operands are scalars or vectors.
Ir translate_elementwise(Translator *t, const Op *op);
Ir compute(Translator *t, OpKind kind, const Type *type, Ir *operands, int count);
Ir compute_float(Translator *t, OpKind kind, const Type *type, Ir *operands, int count);
Ir convert_float(Translator *t, OpKind kind, const Type *from, const Type *to, Ir operand);
Ir compare_floats(Translator *t, FloatPredicate predicate, const Type *type, Ir a, Ir b);
Ir raise_to_integer(Translator *t, const Type *type, Ir base, Ir exponent);
bool calls_library(OpKind kind);

// x86.c, for any target. The floats are `f32` or `f64`.
Ir multiply_integers(Translator *t, const Op *op, Ir a, Ir b);
Ir add_integers(Translator *t, const Op *op, Ir a, Ir b);
// The dot instruction for `op`, which has as many lanes as `like`; null if there is none.
Ir multiply_words(Translator *t, const Op *op, Ir like);
// Lane l is lane `offsets[l]` of `table`, which fits a register.
Ir permute(Translator *t, Ir table, Ir offsets, int element_bits);
// `table` has a power of two of bytes, from 16 to 256. `offsets` are bytes too, a power of two from 32 on.
Ir look_up_bytes(Translator *t, Ir table, int size, Ir offsets);
// For an op that takes bytes to 32 bits without a sign: their words, if one shuffle makes them; or null.
Ir extend_shuffled_bytes(Translator *t, const Op *op);
// `f32`s as integers of 8 or 16 bits without a sign, by saturating packs; null if they fill no registers.
Ir pack_floats(Translator *t, Ir x, int bits);
Ir reciprocal_root(Translator *t, Ir x);
// NaN wins, and -0 is below +0.
Ir extremum(Translator *t, bool is_least, Ir a, Ir b);

// views.c, allocation.c, accesses.c, transfers.c, vectors.c and print.c: one op each.
void translate_dim(Translator *t, const Op *op);
void translate_memref_cast(Translator *t, const Op *op);
void translate_subview(Translator *t, const Op *op);
void translate_reinterpret_cast(Translator *t, const Op *op);
void translate_byte_view(Translator *t, const Op *op);
void translate_expand_shape(Translator *t, const Op *op);
void translate_collapse_shape(Translator *t, const Op *op);
void translate_strided_metadata(Translator *t, const Op *op);
void translate_allocation(Translator *t, const Op *op);
void translate_dealloc(Translator *t, const Op *op);
void translate_load(Translator *t, const Op *op);
void translate_store(Translator *t, const Op *op);
void translate_masked_access(Translator *t, const Op *op);
void translate_prefetch(Translator *t, const Op *op);
void translate_copy(Translator *t, const Op *op);
void translate_transfer(Translator *t, const Op *op);
void translate_print(Translator *t, const Op *op);
Ir translate_vector_op(Translator *t, const Op *op);

// views.c and allocation.c
int64_t array_alignment(const Op *op);
// Sticks at the largest unsigned value.
Ir multiply_saturating(Translator *t, Ir a, Ir b);
void set_row_major_strides(Translator *t, Memref *memref, int rank);

// accesses.c: elements in memory, where an integer fills whole bytes.
LLVMTypeRef memory_type(Translator *t, const Type *type);
int64_t element_bytes(const Type *element);
Ir advance(Translator *t, const Type *element, Ir address, Ir count);
Ir element_address(Translator *t, const Value *memref, const Ir *indices);
Ir load_from(Translator *t, const Type *type, Ir address);
Ir store_to(Translator *t, const Type *type, Ir address, Ir ir);
// The address of the lanes of a vector, in row-major order.
Ir vector_in_memory(Translator *t, const Value *vector);
// "'%A'", or "the memref" if it has no name.
const char *memref_name(Translator *t, const Value *memref);
