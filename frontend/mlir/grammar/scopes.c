// The names of values and blocks. Either may be used before it is defined: the use gets a stand-in, and whatever is
// still missing when its region closes is left to the region around it.
#include "frontend/mlir/grammar/grammar.h"
#include "sair/ir/ir.h"

typedef struct {
  Value *values;
  int count;
  Location loc;
} Binding;

typedef struct ForwardUse {
  Ref ref;
  Value stand_in;
  struct ForwardUse *earlier; // Of the same name.
} ForwardUse;

typedef struct Label {
  const char *name;
  Location loc;
  Block *block;
  Region waiting_room; // Holds the block until its label is read.
} Label;

void scope_open(Parser *p, Scope *scope, bool is_isolated) {
  Map empty = {.arena = p->scratch};
  *scope = (Scope){.parent = p->scope, .is_isolated = is_isolated, .values = empty, .blocks = empty, .awaited = empty};
  p->scope = scope;
}

static void await_definition(Parser *p, ForwardUse *use) {
  use->earlier = map_get(&p->scope->awaited, use->ref.name);
  map_put(&p->scope->awaited, use->ref.name, use);
  VEC_PUSH(p->scratch, &p->scope->forward_uses, use);
}

bool scope_close(Parser *p) {
  Scope *scope = p->scope;
  p->scope = scope->parent;
  VEC_EACH (use, scope->forward_uses) {
    Ref ref = (*use)->ref;
    if (map_get(&scope->values, ref.name)) continue;
    if (scope->is_isolated) return PARSE_ERROR(p, ref.loc, "'%%%s' is not defined", ref.name);
    await_definition(p, *use);
  }
  VEC_EACH (label, scope->labels)
    if ((*label)->waiting_room.first)
      return PARSE_ERROR(p, (*label)->loc, "'^%s' is not defined in this region", (*label)->name);
  return true;
}

static const Binding *find_binding(const Scope *scope, const char *name, bool past_isolated) {
  for (; scope; scope = scope->parent) {
    const Binding *binding = map_get(&scope->values, name);
    if (binding || (scope->is_isolated && !past_isolated)) return binding;
  }
  return NULL;
}

static bool select_value(Parser *p, const Binding *binding, Ref ref, const Type *type, Value **value) {
  if (ref.number >= binding->count) {
    PARSE_ERROR(p, ref.loc, "'%%%s#%d' does not exist: the last is #%d", ref.name, ref.number, binding->count - 1);
  } else if (type && binding->values[ref.number].type != type) {
    PARSE_ERROR(p, ref.loc, "'%%%s' has type %s, but is used as %s", ref.name,
                type_spelling(p->context, binding->values[ref.number].type), type_spelling(p->context, type));
  } else {
    *value = &binding->values[ref.number];
    return true;
  }
  return diag_note(p->context->diags, binding->loc, "it is defined here");
}

bool scope_define(Parser *p, Ref name, Value *values, int count) {
  const Binding *earlier = find_binding(p->scope, name.name, false);
  if (earlier) {
    PARSE_ERROR(p, name.loc, "'%%%s' is defined twice", name.name);
    return diag_note(p->context->diags, earlier->loc, "the first definition is here");
  }
  Binding *binding = ARENA_NEW(p->scratch, Binding, 1);
  *binding = (Binding){values, count, name.loc};
  map_put(&p->scope->values, name.name, binding);
  for (int i = 0; i < count; i++) {
    values[i].name = name.name;
    values[i].loc = name.loc;
  }
  for (ForwardUse *use = map_get(&p->scope->awaited, name.name); use; use = use->earlier) {
    Value *value = NULL;
    if (!select_value(p, binding, use->ref, use->stand_in.type, &value)) return false;
    value_replace_uses(&use->stand_in, value);
  }
  return true;
}

bool scope_use(Parser *p, Ref ref, const Type *type, Value **value) {
  const Binding *binding = find_binding(p->scope, ref.name, true);
  if (binding) return select_value(p, binding, ref, type, value);
  ForwardUse *use = ARENA_NEW(p->scratch, ForwardUse, 1);
  *use = (ForwardUse){.ref = ref, .stand_in = {.type = type}};
  await_definition(p, use);
  *value = &use->stand_in;
  return true;
}

static Label *parse_block_name(Parser *p) {
  Location loc = here(p);
  const char *name;
  if (!lex_name(&p->lexer, '^', &name)) return NULL;
  Label *label = map_get(&p->scope->blocks, name);
  if (label) return label;
  label = ARENA_NEW(p->scratch, Label, 1);
  *label = (Label){.name = name, .loc = loc};
  label->block = block_append(p->context, &label->waiting_room);
  map_put(&p->scope->blocks, name, label);
  VEC_PUSH(p->scratch, &p->scope->labels, label);
  return label;
}

bool parse_label(Parser *p, Region *region, Block **block) {
  Location loc = here(p);
  Label *label = parse_block_name(p);
  if (!label) return false;
  if (!label->waiting_room.first) return PARSE_ERROR(p, loc, "'^%s' is defined twice", label->name);
  region_take(region, &label->waiting_room);
  *block = label->block;
  return true;
}

bool parse_successor(Parser *p, Draft *op) {
  Label *label = parse_block_name(p);
  if (label) VEC_PUSH(p->scratch, &op->successors, label->block);
  return label;
}
