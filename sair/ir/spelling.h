// Types and attributes as MLIR writes them, for the printer and for messages.
#pragma once

#include "sair/ir/attr.h"

void spell_type(Text *out, const Type *type);
void spell_attr(Text *out, const Attr *attr);
void spell_shape(Text *out, const Shape *shape);
void spell_expr(Text *out, const Expr *expr);

const char *type_spelling(Context *context, const Type *type);
const char *attr_spelling(Context *context, const Attr *attr);
const char *shape_spelling(Context *context, const Shape *shape);
const char *expr_spelling(Context *context, const Expr *expr);
