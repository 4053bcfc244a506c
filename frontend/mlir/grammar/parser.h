// The pieces that the custom form of an op is parsed with. A parse function reads the text after the op's name into an
// OpDraft. Every piece returns false once it has reported an error, so a form is mostly one chain:
//   Ref memref; RefList indices = {0}; const Type *type;
//   return parse(p, "%v [ %V ] %D : %t", &memref, &indices, op, &type) && add_operand(p, op, memref, type) && …
// A parse function checks only what it needs to go on. The rules of an op belong to the verifier.
#pragma once

#include "frontend/text/text.h"
#include "sair/dialects/dialects.h"

// A mention of an SSA value, `%name` or `%name#number`, which may be defined later.
typedef struct {
  const char *name;
  int number;
  Location loc;
} Ref;

// An argument that an op declares for the entry block of its region.
typedef struct {
  Ref ref;
  const Type *type;
} NamedArgument;

// All lists grow in the parser's `scratch`.
typedef VEC(Ref) RefList;
typedef VEC(NamedArgument) NamedArgumentList;
typedef VEC(const Type *) TypeList;
typedef VEC(const Attr *) AttrList;
typedef VEC(NamedAttr) NamedAttrList;
typedef VEC(int64_t) Int64List;

// An op that is being read. A parse function may change its `kind`.
typedef struct {
  OpKind kind;
  const char *name; // As it was written.
  Location loc;
  ValueList operands;
  TypeList results;
  NamedAttrList attrs;
  Int64List segments; // Becomes `operandSegmentSizes`; see `end_segment`.
  VEC(Region *) regions;
  VEC(Block *) successors;
} OpDraft;

// An op, and the `expand` function of its Syntax.
typedef struct {
  Op *op;
  bool (*expand)(Verifier *v, Op *op);
} Expansion;

// What the parser leaves for frontend/mlir/expansions to replace, once the whole file is read.
typedef struct {
  VEC(Expansion) ops;             // Inner ops come first.
  bool has_rich_types; // Some integer has a signedness, or some memref holds vectors.
} PendingExpansions;

typedef struct {
  Lexer lexer;
  Context *context;
  Arena *scratch;
  ParseOptions options;
  Map syntax_by_name;
  Map type_aliases, attr_aliases, resources;
  int64_t expansion_budget;  // The bytes of text that aliases may still stand for.
  struct RegionScope *scope; // Of the innermost region.
  PendingExpansions *pending;
  Block *block; // Receives the op that is being read.
} Parser;

#define PARSE_ERROR(p, loc, ...) diag_error((p)->context->diags, loc, __VA_ARGS__)
static inline Location here(const Parser *p) { return lex_location(&p->lexer); }
static inline bool sees(const Parser *p, const char *token) { return lex_sees(&p->lexer, token); }
// `{-#` opens the resources at the end of a file, and neither a dictionary nor a region.
static inline bool sees_brace(const Parser *p) { return sees(p, "{") && !sees(p, "{-#"); }
static inline bool consume(Parser *p, const char *token) { return lex_accept(&p->lexer, token); }
static inline bool expect(Parser *p, const char *token) { return lex_expect(&p->lexer, token); }

// Reads the items of `format`, which spaces separate. An item is a literal token, or takes a pointer to fill in:
//   %v Ref, a use     %V RefList, of none or more     %n Ref, a definition
//   %t const Type *   %T TypeList, of one or more     %i int64_t      %I Int64List, `[1, 2]`
//   %a const Attr *   %s const Attr *, a symbol
//   %D OpDraft, an optional dictionary                %K OpDraft, an optional `attributes {…}`
bool parse(Parser *p, const char *format, ...);

// Types and attributes

bool parse_type(Parser *p, const Type **type);
bool parse_types(Parser *p, TypeList *types);
// `T` or `(T, …)`, as after an arrow.
bool parse_result_types(Parser *p, TypeList *types);
// An optional `-> T` or `-> (T, …)`.
bool parse_arrow_types(Parser *p, TypeList *types);
// `(T, …) -> U`.
bool parse_function_type(Parser *p, TypeList *inputs, TypeList *results);
// A type of this kind; `what` names the kind for the message, as in "a memref type".
bool parse_type_of(Parser *p, TypeKind kind, const char *what, const Type **type);
bool parse_attr(Parser *p, const Attr **attr);
bool parse_attr_of(Parser *p, AttrKind kind, const char *what, const Attr **attr);
bool parse_dict(Parser *p, NamedAttrList *entries);
// Fails if a name occurs twice.
bool make_dict(Parser *p, NamedAttrList entries, Location loc, const Attr **dict);
// A bare word or a string, interned.
bool parse_key(Parser *p, const char *what, const char **key);
// An optional `loc(…)`, which is dropped.
bool parse_location(Parser *p);
// A number, `true` or `false`.
bool parse_scalar(Parser *p, const Type *type, Scalar *scalar);
// Reads a scalar, and appends it to `bytes` as it would lie in memory.
bool parse_scalar_into(Parser *p, const Type *type, Text *bytes);
// `dense<…>` or `dense_resource<…>`, where the type is known and not written.
bool parse_elements_of(Parser *p, const Type *type, const Attr **attr);
// An optional `(EXPR, …)`, over a domain of `rank` dimensions. It selects one element: it has no `none` and no `?`.
bool parse_access(Parser *p, int rank, const Mapping **mapping);
// `dN`, with N below `rank`. `what` names all that could stand here, for the message.
bool parse_dim_name(Parser *p, int rank, const char *what, int *dim);
// `dN:`, where N must be `position`.
bool parse_dim_label(Parser *p, int position);
// `(d0, d1)[s0] -> (d0 + s0, d1)`.
bool parse_affine_map(Parser *p, const AffineMap **map);
// One affine expression whose leaves, apart from integers and parentheses, `leaf` reads.
typedef bool AffineLeafParser(Parser *p, void *state, const AffineExpr **leaf);
bool parse_affine_expr(Parser *p, AffineLeafParser *leaf, void *state, const AffineExpr **expr);

// Operands, results and attributes. The `add_` functions that cannot fail return true, so that they chain.

// The name of a value that is being defined.
bool parse_new_name(Parser *p, Ref *ref);
bool parse_ref(Parser *p, Ref *ref);
bool parse_refs(Parser *p, RefList *refs);
// A null `type` accepts a value of any type.
bool add_operand(Parser *p, OpDraft *op, Ref ref, const Type *type);
bool add_operands(Parser *p, OpDraft *op, RefList refs, const Type *type);
bool add_index_operands(Parser *p, OpDraft *op, RefList refs);
bool add_typed_operands(Parser *p, OpDraft *op, RefList refs, TypeList types);
// An optional `%a, %b : T, U`.
bool parse_typed_operands(Parser *p, OpDraft *op);
// Closes a segment, which is one entry of `operandSegmentSizes`: the operands that were added since the last call.
bool end_segment(Parser *p, OpDraft *op);
bool add_result(Parser *p, OpDraft *op, const Type *type);
bool add_attr(Parser *p, OpDraft *op, const char *name, const Attr *value);
// Both return null if the draft lacks the attribute. `draft_take_attr` also removes it.
const Attr *draft_attr(const OpDraft *op, const char *name);
const Attr *draft_take_attr(OpDraft *op, const char *name);
// Both create an op before the one that is being read, and add its one result as the next operand.
bool add_computed_operand(Parser *p, OpDraft *op, const OpDraft *maker);
bool add_constant_operand(Parser *p, OpDraft *op, const Attr *value);

// `[1, %x]`: adds the attribute `name`, an `array<i64>` with DYNAMIC for each value, and appends the values to `refs`.
bool parse_mixed_list(Parser *p, OpDraft *op, const char *name, RefList *refs);
// Reads such a list after its opening bracket, up to and including `closer`.
bool parse_mixed_entries(Parser *p, OpDraft *op, const char *name, const char *closer, RefList *refs);
// `[OFFSETS] [SIZES] [STRIDES]`, as `static_offsets`, `static_sizes` and `static_strides`.
typedef struct {
  RefList offsets, sizes, strides;
} SliceRefs;
bool parse_slice(Parser *p, OpDraft *op, SliceRefs *slice);
// Adds the three lists as three segments.
bool add_slice_operands(Parser *p, OpDraft *op, SliceRefs slice);

// Regions and blocks

// `(%a: T, …)`.
bool parse_arguments(Parser *p, NamedArgumentList *arguments);
// `(%a = %x, …)`. The arguments get no types.
bool parse_assignments(Parser *p, NamedArgumentList *arguments, RefList *values);
// Adds a region. If there are `arguments`, its entry block has them and no label.
bool parse_region(Parser *p, OpDraft *op, NamedArgumentList arguments);
// Adds a region without blocks, for the caller to fill or leave empty.
Region *add_region(Parser *p, OpDraft *op);
// Ends the draft's last region with a bare `kind` op, unless it has a terminator. An empty region gets a block.
bool ensure_terminator(Parser *p, OpDraft *op, OpKind kind);
// In the draft's regions, turns each terminator of the kind `from` into one of the kind `to`.
bool rename_terminators(OpDraft *op, OpKind from, OpKind to);
bool parse_successor(Parser *p, OpDraft *op);
