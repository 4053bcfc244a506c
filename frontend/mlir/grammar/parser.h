// What the custom form of an op is parsed with. A parse function reads the text after the op's name into a Draft:
//   Ref memref; RefList indices = {0}; const Type *type;
//   return parse(p, "%v [ %V ] %D : %t", &memref, &indices, op, &type) && add_operand(p, op, memref, type) && …
// It checks only what it needs to go on; the verifier has the rules. Whatever returns false has reported why.
#pragma once

#include "frontend/mlir/mlir.h"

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
} Argument;

// All lists grow in the parser's `scratch`.
typedef VEC(Ref) RefList;
typedef VEC(Argument) ArgumentList;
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
} Draft;

// An op that its row replaces once the whole file is read.
typedef struct {
  Op *op;
  const struct Syntax *syntax;
} Expansion;

typedef struct {
  Lexer lexer;
  Context *context;
  Arena *scratch;
  ParseOptions options;
  Map syntax_by_name;
  Map type_aliases, attr_aliases, resources;
  int64_t expansion_budget; // The bytes of text that aliases may still stand for.
  struct Scope *scope;
  VEC(Expansion) expansions;           // Inner ops come first.
  bool has_rich_types;      // Some are for `simplify_types`.
  Block *block;             // Receives the op that is being read.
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
//   %D Draft, an optional dictionary                  %K Draft, an optional `attributes {…}`
bool parse(Parser *p, const char *format, ...);

// Types and attributes.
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
// A number, `true` or `false`, which is appended to `bytes` as it lies in memory.
bool parse_scalar_into(Parser *p, const Type *type, Text *bytes);
// `dense<…>` or `dense_resource<…>`, where the type is known and not written.
bool parse_elements_of(Parser *p, const Type *type, const Attr **attr);
// An optional `(EXPR, …)`, over a domain of `rank` dimensions. It selects one element: it has no `none` and no `?`.
bool parse_access(Parser *p, int rank, const Mapping **mapping);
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
bool add_operand(Parser *p, Draft *op, Ref ref, const Type *type);
bool add_operands(Parser *p, Draft *op, RefList refs, const Type *type);
bool add_index_operands(Parser *p, Draft *op, RefList refs);
bool add_typed_operands(Parser *p, Draft *op, RefList refs, TypeList types);
// An optional `%a, %b : T, U`.
bool parse_typed_operands(Parser *p, Draft *op);
// Closes a group of `operandSegmentSizes`: the operands added since the last call.
bool end_segment(Parser *p, Draft *op);
bool add_result(Parser *p, Draft *op, const Type *type);
bool add_attr(Parser *p, Draft *op, const char *name, const Attr *value);
// Null if the draft lacks it. The second also removes it.
const Attr *draft_attr(const Draft *op, const char *name);
const Attr *draft_take_attr(Draft *op, const char *name);
// Each puts an op before the one that is being read, and makes its one result the next operand.
bool add_computed_operand(Parser *p, Draft *op, const Draft *maker);
bool add_constant_operand(Parser *p, Draft *op, const Attr *value);

// `[1, %x]`: adds the attribute `name`, an `array<i64>` with DYNAMIC for each value, and appends the values to `refs`.
bool parse_mixed_list(Parser *p, Draft *op, const char *name, RefList *refs);
// The same after its opening bracket.
bool parse_mixed_entries(Parser *p, Draft *op, const char *name, const char *closer, RefList *refs);
// `[OFFSETS] [SIZES] [STRIDES]`, as `static_offsets`, `static_sizes` and `static_strides`.
typedef struct {
  RefList offsets, sizes, strides;
} SliceRefs;
bool parse_slice(Parser *p, Draft *op, SliceRefs *slice);
// Adds the three lists as three segments.
bool add_slice_operands(Parser *p, Draft *op, SliceRefs slice);

// Regions and blocks.
// `(%a: T, …)`.
bool parse_arguments(Parser *p, ArgumentList *arguments);
// `(%a = %x, …)`. The arguments get no types.
bool parse_assignments(Parser *p, ArgumentList *arguments, RefList *values);
// Adds a region. If there are `arguments`, its entry block has them and no label.
bool parse_region(Parser *p, Draft *op, ArgumentList arguments);
// Adds a region without blocks, for the caller to fill or leave empty.
Region *add_region(Parser *p, Draft *op);
// Ends the draft's last region with a bare `kind` op, unless it has a terminator. An empty region gets a block.
bool ensure_terminator(Parser *p, Draft *op, OpKind kind);
// Gives the terminators of one kind in the draft's regions another.
bool rename_terminators(Draft *op, OpKind from, OpKind to);
bool parse_successor(Parser *p, Draft *op);
