// What the files of the parser share with each other, and the custom forms do not need.
#pragma once

#include "frontend/mlir/grammar/parser.h"

// literals.c

// `[1, 2]`
bool parse_int_list(Parser *p, Int64List *ints);
// What follows `dense<`, up to and including the `>`.
bool parse_elements(Parser *p, const Type *type, const Attr **attr);
// `<name>`, after `dense_resource`. Fails if there is no such resource.
bool parse_resource_name(Parser *p, const char **name);
bool load_resource(Parser *p, const char *name, const Type *type, Location loc, const Attr **attr);
// An alias or a resource is a short name for much text. Fails once such names have stood for too many bytes in all.
bool charge_expansion(Parser *p, int64_t bytes, Location loc);

// affine.c

// `(d0)[s0] : (d0 - 1 >= 0, d0 == s0)`
bool parse_affine_set(Parser *p, const Attr **attr);
bool affine_has_dim(const AffineExpr *expr);

// mappings.c

// `<10, 3>`, after `static_range`.
bool parse_static_range(Parser *p, const Type **type);
// `d0:static_range<4> x d1:dyn_range(d0)`, or `()`.
bool parse_shape(Parser *p, const Shape **shape);
// What follows `#sair.NAME`. `name` includes the dialect.
bool parse_sair_attr(Parser *p, const char *name, Location loc, const Attr **attr);
bool refuse_old_range(Parser *p, Location loc);

// attributes.c

// `#name = ATTRIBUTE` or `!name = TYPE`.
bool parse_alias_definition(Parser *p);

// drafts.c

// The names of one region.
typedef struct RegionScope {
  struct RegionScope *parent;
  bool is_isolated; // Its names may hide those outside it.
  Map values, blocks;
  Map awaited; // From a name that is not defined yet to its latest ForwardUse.
  VEC(struct ForwardUse *) forward_uses;
  VEC(struct BlockLabel *) labels;
} RegionScope;

void scope_open(Parser *p, RegionScope *scope, bool is_isolated);
// Fails if the region has used a block that it never defined. An isolated region must have defined its values too.
bool scope_close(Parser *p);
// Gives one name to `count` values that lie side by side.
bool scope_define(Parser *p, Ref name, Value *values, int count);
// `^name` as a label, which appends its block to `region`.
bool parse_label(Parser *p, Region *region, Block **block);
