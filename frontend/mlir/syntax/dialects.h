// The dialects' tables, and the forms that only they share. A `print_` function writes what its `parse_` reads.
#pragma once

#include "frontend/mlir/syntax/syntax.h"

extern const Syntax affine_syntax[], arith_syntax[], bufferization_syntax[], func_syntax[], gml_st_syntax[],
    linalg_syntax[], memref_syntax[], dialect_syntax[], scf_syntax[], tensor_syntax[], vector_syntax[];

// forms.c

void print_yield(Printer *p, const Op *op);
// Prints ` KEYWORD<case>`, if the op has the attribute.
void print_enum(Printer *p, const Op *op, const char *name, const char *keyword);
void print_unit_attr(Printer *p, const Op *op, const char *name);
void print_operand_and_type(Printer *p, const Op *op);
// In these two, `elided` lists the attributes to leave out of the dictionary.
void print_functional_signature(Printer *p, const Op *op, const char *elided);
void print_view_types(Printer *p, const Op *op, const char *elided, const char *keyword);
void print_load(Printer *p, const Op *op);
// `@name`, as the attribute `sym_name`.
bool parse_symbol_name(Parser *p, OpDraft *op);
void print_symbol_name(Printer *p, const Op *op);
// An operand of type `i1`.
bool parse_condition(Parser *p, OpDraft *op);
// `name = [0, 2]`, as the attribute `name`, which is an `array<i64>`.
bool parse_int_list_attr(Parser *p, OpDraft *op, const char *name);
// `%x, %d : T`
bool parse_dim(Parser *p, OpDraft *op);
void print_dim(Printer *p, const Op *op);
// `%x : T`, which gives an index.
bool parse_rank(Parser *p, OpDraft *op);
// `%x[OFFSETS] [SIZES] [STRIDES] : T to U`
bool parse_subview(Parser *p, OpDraft *op);
void print_subview(Printer *p, const Op *op);
#define SLICE_LISTS "static_offsets static_sizes static_strides"
// `%x [[0, 1], [2]] : T into U`
bool parse_collapse_shape(Parser *p, OpDraft *op);
void print_collapse_shape(Printer *p, const Op *op);
// `%x [[0, 1], [2]] output_shape [%m, 3, 4] : T into U`
bool parse_expand_shape(Parser *p, OpDraft *op);
void print_expand_shape(Printer *p, const Op *op);

// arith.c

// The regular forms of element-wise ops and casts, which `OpSyntax` lists.
bool parse_arithmetic(Parser *p, OpDraft *op);
void print_arithmetic(Printer *p, const Op *op);
bool finish_flags(Parser *p, OpDraft *op);

// scf.c

// `(%i, %j)`
bool parse_loop_indices(Parser *p, NamedArgumentList *indices);
// `(%i, %j) = (LOWER) to (UPPER) step (STEPS)`, as three segments.
bool parse_loop_space(Parser *p, OpDraft *op, NamedArgumentList *indices);
void print_loop_space(Printer *p, const Op *op);
// An optional `KEYWORD(%a = %x, …) -> (T, …)`, which adds operands, results and arguments.
bool parse_carried_values(Parser *p, OpDraft *op, const char *keyword, NamedArgumentList *arguments);
