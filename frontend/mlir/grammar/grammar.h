// What the files of the MLIR parser share with each other, and the dialects do not need.
#pragma once

#include "frontend/mlir/grammar/parser.h"

// The names of one region.
typedef struct Scope {
  struct Scope *parent;
  bool is_isolated; // Its names may hide those outside it.
  Map values, blocks;
  Map awaited; // From a name to the latest of its ForwardUses.
  VEC(struct ForwardUse *) forward_uses;
  VEC(struct Label *) labels;
} Scope;

void scope_open(Parser *p, Scope *scope, bool is_isolated);
// Fails if the region has used a block, or an isolated region a value, that it never defined.
bool scope_close(Parser *p);
// Names `count` values that lie side by side.
bool scope_define(Parser *p, Ref name, Value *values, int count);
// A value that is not defined yet gets a stand-in, which its definition replaces. A null `type` accepts any.
bool scope_use(Parser *p, Ref ref, const Type *type, Value **value);
// `^name` as a label, which appends its block to `region`.
bool parse_label(Parser *p, Region *region, Block **block);

// `#name = …` or `!name = …`.
typedef struct {
  const Attr *value; // A type is wrapped in ATTR_TYPE.
  Lexer definition;  // Rests on the value.
  int64_t size;      // Of the text that it stands for, with all aliases in it expanded.
  int depth;
} Alias;

bool parse_alias_definition(Parser *p);
// Fails once short names have stood for too many bytes.
bool charge_expansion(Parser *p, int64_t bytes, Location loc);
// `aliases` is one of the parser's two tables. Charges the use to the limits on expansion and nesting.
bool use_alias(Parser *p, const Map *aliases, const char *name, Location loc, const Alias **alias);
// `sigil`, `name`, and any `<…>` that follows, as the text of an opaque type or attribute.
bool parse_opaque(Parser *p, const char *sigil, const char *name, Text *text);

// `(d0)[s0] : (d0 - 1 >= 0, d0 == s0)`.
bool parse_affine_set(Parser *p, const Attr **attr);
bool affine_has_dim(const AffineExpr *expr);

// A number, `true` or `false`.
bool parse_scalar(Parser *p, const Type *type, Scalar *scalar);
// What follows `dense` or `splat`.
bool parse_dense(Parser *p, const Attr **attr);
// What follows `dense_resource`. The type is written only if `type` is null.
bool parse_dense_resource(Parser *p, const Type *type, const Attr **attr);
bool parse_dense_type(Parser *p, const Type **type);
// "0x0A0B"
bool parse_hex_string(Parser *p, Text *bytes);
// From raw data, which may hold one element for all.
bool make_dense(Parser *p, const Type *type, char *bytes, size_t size, Location loc, const Attr **attr);

// `dN`, with N below `rank`. `what` names all that could stand here, for the message.
bool parse_dim_name(Parser *p, int rank, const char *what, int *dim);
// What follows `!sair.NAME` and `#sair.NAME`; `name` includes the dialect.
bool parse_sair_type(Parser *p, const char *name, Location loc, const Type **type);
bool parse_sair_attr(Parser *p, const char *name, Location loc, const Attr **attr);

// Fails, and says what the file is, if it has a format that we know not to be a program.
bool check_is_text(Context *context, const Source *source);
