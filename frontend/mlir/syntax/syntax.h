// The custom forms of the ops that the IR has. Each dialect has a file, with a function to parse and one to print each
// of its forms, and a table of rows. An op whose row in sair/ops names a regular syntax needs none of those.
#pragma once

#include "frontend/mlir/grammar/grammar.h"

// Maps the interned name of each op to its `const Syntax *`.
Map syntax_table(Context *context, Arena *arena);

// Forms and parts of forms, which the expansions are written with too

// `{attributes} %a, %b : T, U`
bool parse_yield(Parser *p, OpDraft *op);
// An optional `fastmath<…>`, `overflow<…>`, `exact` or `nneg`.
bool parse_flags(Parser *p, OpDraft *op);
// `<case>`, as the attribute `name`, which is the opaque `PREFIX<case>`.
bool parse_enum(Parser *p, OpDraft *op, const char *name, const char *prefix);
// An optional keyword, as the unit attribute of the same name.
bool parse_unit_attr(Parser *p, OpDraft *op, const char *name);
// `: T`
bool parse_result_type(Parser *p, OpDraft *op);
// `%x : T`
bool parse_operand_and_type(Parser *p, OpDraft *op);
// `: (T, U) -> V`, which adds the operands `refs` and the results.
bool parse_functional_signature(Parser *p, OpDraft *op, RefList refs);
// `: T KEYWORD U`, which adds the operand `source` and the result.
bool parse_view_types(Parser *p, OpDraft *op, Ref source, const char *keyword);
// `%x[%i, %j] : T`, which gives an element.
bool parse_load(Parser *p, OpDraft *op);
// `^block(%a, %b : T, U)`
bool parse_target(Parser *p, OpDraft *op);
// A region without arguments, whose `scf.yield` may be left out.
bool parse_arm(Parser *p, OpDraft *op);
// `ins(%a : T) outs(%b : U)`, as two segments. Either may be absent.
bool parse_ins_and_outs(Parser *p, OpDraft *op);
// `[%i + 1, symbol(%n)]`, as the attribute `map`. Appends the map's operands to `mentions`.
bool parse_subscripts(Parser *p, OpDraft *op, RefList *mentions);
// `, read, locality<3>, data`
bool parse_prefetch_hints(Parser *p, OpDraft *op);
// `%m[%i][%offsets], %mask, %vector : MEMREF, OFFSETS, MASK, VECTOR into VECTOR`. Only gathers and scatters have
// offsets, and only loads have a result.
bool parse_masked_access(Parser *p, OpDraft *op);
