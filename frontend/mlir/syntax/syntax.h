// The custom forms of ops. Each dialect has one file, and one table of rows that ends in `{0}`.
#pragma once

#include "frontend/mlir/grammar/parser.h"
#include "frontend/mlir/grammar/printer.h"
#include "sair/dialects/dialects.h"

// An op whose `OpInfo` names a regular syntax needs no row.
typedef struct Syntax {
  OpKind kind;
  bool (*parse)(Parser *p, Draft *op);
  void (*print)(Printer *p, const Op *op);
  const char *properties; // The attributes that the generic form prints in `<{…}>`, as in "callee value"; may be null.
  const char *other_name; // If set, the row only reads this further spelling of the op.
  // If set, runs on what either form has read, to bring the attributes into their stored form.
  bool (*finish)(Parser *p, Draft *op);
  // If set, runs once the whole file is read, and may replace the op; see frontend/mlir/expansions.
  bool (*expand)(Verifier *v, Op *op);
} Syntax;

extern const Syntax func_syntax[], scf_syntax[], cf_syntax[], arith_syntax[], memref_syntax[], vector_syntax[],
    program_syntax[], std_syntax[], linalg_syntax[], tensor_syntax[], gml_st_syntax[], affine_syntax[],
    borrowed_syntax[], forall_syntax[], bufferization_syntax[];
// Those of frontend/mlir/expansions.
extern const Syntax atomic_syntax[], cast_syntax[], contraction_syntax[], lane_syntax[], mask_syntax[],
    memref_expansions[], region_syntax[], scalar_expansions[], subscript_syntax[], switch_syntax[], tensor_expansions[],
    tm_tensor_syntax[];

// Every `const Syntax *`, by the interned name of its op.
Map syntax_index(Context *context, Arena *arena);
// Today's name for an op of an older MLIR, interned; `name` itself if there is none.
const char *modern_op_name(Parser *p, const char *name);

// The regular forms of `OpSyntax`.
bool parse_arithmetic(Parser *p, Draft *op);
void print_arithmetic(Printer *p, const Op *op);
// `{attributes} %a, %b : T, U`
bool parse_yield(Parser *p, Draft *op);
// `slt`, as the `predicate` of `arith.cmpi` or `arith.cmpf`.
bool parse_predicate(Parser *p, Draft *op);
// The same from a word. False, with no error, if that names none.
bool add_predicate(Parser *p, Draft *op, const char *word);
// An optional `fastmath<…>`, `overflow<…>`, `exact` or `nneg`.
bool parse_flags(Parser *p, Draft *op);
bool finish_flags(Parser *p, Draft *op);
// `<case>`, as the opaque attribute `PREFIX<case>`. It is printed after `keyword`, if the op has it.
bool parse_enum(Parser *p, Draft *op, const char *name, const char *prefix);
void print_enum(Printer *p, const Op *op, const char *name, const char *keyword);
// `@name`, as `sym_name`.
bool parse_symbol_name(Parser *p, Draft *op);
void print_symbol_name(Printer *p, const Op *op);
// An `i1` operand.
bool parse_condition(Parser *p, Draft *op);
// `^block(%a, %b : T, U)`
bool parse_target(Parser *p, Draft *op);
// A region without arguments, whose `scf.yield` may be left out.
bool parse_arm(Parser *p, Draft *op);
// `(%i, %j)`
bool parse_loop_indices(Parser *p, ArgumentList *indices);
void print_loop_indices(Printer *p, const Op *op, int rank);
// An optional `KEYWORD(%a = %x, …) -> (T, …)`, which adds operands, results and arguments.
bool parse_carried_values(Parser *p, Draft *op, const char *keyword, ArgumentList *arguments);
// `(%i, %j) = (LOWER) to (UPPER) step (STEPS)`, as three segments.
bool parse_loop_space(Parser *p, Draft *op, ArgumentList *indices);
void print_loop_space(Printer *p, const Op *op);

// Forms that several dialects share.
// A keyword that stands for a unit attribute, and may be absent.
bool parse_unit_attr(Parser *p, Draft *op, const char *name);
void print_unit_attr(Printer *p, const Op *op, const char *name);
// `: T`
bool parse_result_type(Parser *p, Draft *op);
// `%x : T`
bool parse_operand_and_type(Parser *p, Draft *op);
void print_operand_and_type(Printer *p, const Op *op);
// `: (T, U) -> V`, for the operands `refs`.
bool parse_functional_signature(Parser *p, Draft *op, RefList refs);
void print_functional_signature(Printer *p, const Op *op, const char *elided);
// `: T KEYWORD U`, which adds `source` and the result.
bool parse_view_types(Parser *p, Draft *op, Ref source, const char *keyword);
void print_view_types(Printer *p, const Op *op, const char *elided, const char *keyword);
// `%x, %d : T`
bool parse_dim(Parser *p, Draft *op);
void print_dim(Printer *p, const Op *op);
// `%x : T`, which gives an index.
bool parse_rank(Parser *p, Draft *op);
// `%x[OFFSETS] [SIZES] [STRIDES] : T to U`
#define SLICE_LISTS "static_offsets static_sizes static_strides"
bool parse_subview(Parser *p, Draft *op);
void print_subview(Printer *p, const Op *op);
// `%x [[0, 1], [2]] : T into U`
bool parse_collapse_shape(Parser *p, Draft *op);
void print_collapse_shape(Printer *p, const Op *op);
// `%x [[0, 1], [2]] output_shape [%m, 3, 4] : T into U`
bool parse_expand_shape(Parser *p, Draft *op);
void print_expand_shape(Printer *p, const Op *op);
// `%x[%i, %j] : T`, which gives an element.
bool parse_load(Parser *p, Draft *op);
void print_load(Printer *p, const Op *op);
// `name = [0, 2]`, which adds the attribute `name` as an `array<i64>`.
bool parse_int_list_attr(Parser *p, Draft *op, const char *name);
// `ins(%a : T) outs(%b : U)`, as two segments. Either may be absent.
bool parse_ins_and_outs(Parser *p, Draft *op);
// `[%i + 1, symbol(%n)]`, as the attribute `map`. Appends the map's operands to `mentions`.
bool parse_subscripts(Parser *p, Draft *op, RefList *mentions);
// `, read, locality<3>, data`
bool parse_prefetch_hints(Parser *p, Draft *op);
// `%m[%i][%offsets], %mask, %vector : MEMREF, OFFSETS, MASK, VECTOR into VECTOR`. Only gathers and scatters have
// offsets, and only loads a result.
bool parse_masked_access(Parser *p, Draft *op);

// Each replaces an op that later stages know, if it has a form that they do not; see frontend/mlir/expansions.
// An `scf.parallel` or an `affine.parallel` with reductions.
bool expand_parallel_reductions(Verifier *v, Op *loop);
bool expand_affine_parallel(Verifier *v, Op *loop);
// These four, on a vector of other than one dimension, or in a `vector.mask`.
bool expand_block_access(Verifier *v, Op *op);
bool expand_scattered_access(Verifier *v, Op *op);
bool expand_shuffle(Verifier *v, Op *op);
bool expand_reduction(Verifier *v, Op *op);

// Refuses an `scf.for` that could never end. This is no rule of the verifier, since folding may make one in code that
// never runs.
bool check_loop_steps(Context *context, const Op *module);
