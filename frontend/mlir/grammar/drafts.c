// The pieces from which a parse function fills in an OpDraft: operands, results, attributes and regions. parser.h says
// what each does. Operands are named in the text, so this file also keeps the names of each region.
#include "frontend/mlir/grammar/parser_internal.h"

#include <assert.h>
#include <string.h>

// Names. A value or a block may be used before it is defined. The use then gets a placeholder, which the definition
// replaces. A value that is still missing when its region closes is looked for in the region around it.

// What a name stands for: one value, or several results of one op.
typedef struct {
  Value *values;
  int count;
  Location loc;
} NameBinding;

// A use of a name that is not defined yet.
typedef struct ForwardUse {
  Ref ref;
  Value placeholder;
  struct ForwardUse *earlier; // The previous use of the same name.
} ForwardUse;

typedef struct BlockLabel {
  const char *name;
  Location loc;
  Block *block;
  Region pending; // Holds the block from its first mention until its label is read.
} BlockLabel;

void scope_open(Parser *p, RegionScope *scope, bool is_isolated) {
  Map empty = {.arena = p->scratch};
  *scope =
      (RegionScope){.parent = p->scope, .is_isolated = is_isolated, .values = empty, .blocks = empty, .awaited = empty};
  p->scope = scope;
}

static void await_definition(Parser *p, ForwardUse *use) {
  use->earlier = map_get(&p->scope->awaited, use->ref.name);
  map_put(&p->scope->awaited, use->ref.name, use);
  VEC_PUSH(p->scratch, &p->scope->forward_uses, use);
}

bool scope_close(Parser *p) {
  RegionScope *scope = p->scope;
  p->scope = scope->parent;
  VEC_EACH (use, scope->forward_uses) {
    Ref ref = (*use)->ref;
    if (map_get(&scope->values, ref.name)) continue;
    if (scope->is_isolated) return PARSE_ERROR(p, ref.loc, "'%%%s' is not defined", ref.name);
    await_definition(p, *use);
  }
  VEC_EACH (label, scope->labels)
    if ((*label)->pending.first)
      return PARSE_ERROR(p, (*label)->loc, "'^%s' is not defined in this region", (*label)->name);
  return true;
}

static const NameBinding *find_binding(const RegionScope *scope, const char *name, bool past_isolated) {
  for (; scope; scope = scope->parent) {
    const NameBinding *binding = map_get(&scope->values, name);
    if (binding || (scope->is_isolated && !past_isolated)) return binding;
  }
  return NULL;
}

// Picks result `ref.number` of a name, and checks its type.
static bool select_value(Parser *p, const NameBinding *binding, Ref ref, const Type *type, Value **value) {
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
  const NameBinding *earlier = find_binding(p->scope, name.name, false);
  if (earlier) {
    PARSE_ERROR(p, name.loc, "'%%%s' is defined twice", name.name);
    return diag_note(p->context->diags, earlier->loc, "the first definition is here");
  }
  NameBinding *binding = ARENA_NEW(p->scratch, NameBinding, 1);
  *binding = (NameBinding){values, count, name.loc};
  map_put(&p->scope->values, name.name, binding);
  for (int i = 0; i < count; i++) {
    values[i].name = name.name;
    values[i].loc = name.loc;
  }
  for (ForwardUse *use = map_get(&p->scope->awaited, name.name); use; use = use->earlier) {
    Value *value = NULL;
    if (!select_value(p, binding, use->ref, use->placeholder.type, &value)) return false;
    value_replace_uses(&use->placeholder, value);
  }
  return true;
}

// A name that is not defined yet gives a placeholder, which its definition replaces. A null `type` accepts any.
static bool scope_use(Parser *p, Ref ref, const Type *type, Value **value) {
  const NameBinding *binding = find_binding(p->scope, ref.name, true);
  if (binding) return select_value(p, binding, ref, type, value);
  ForwardUse *use = ARENA_NEW(p->scratch, ForwardUse, 1);
  *use = (ForwardUse){.ref = ref, .placeholder = {.type = type}};
  await_definition(p, use);
  *value = &use->placeholder;
  return true;
}

static BlockLabel *parse_block_name(Parser *p) {
  Location loc = here(p);
  const char *name;
  if (!lex_name(&p->lexer, '^', &name)) return NULL;
  BlockLabel *label = map_get(&p->scope->blocks, name);
  if (label) return label;
  label = ARENA_NEW(p->scratch, BlockLabel, 1);
  *label = (BlockLabel){.name = name, .loc = loc};
  label->block = block_append(p->context, &label->pending);
  map_put(&p->scope->blocks, name, label);
  VEC_PUSH(p->scratch, &p->scope->labels, label);
  return label;
}

bool parse_label(Parser *p, Region *region, Block **block) {
  Location loc = here(p);
  BlockLabel *label = parse_block_name(p);
  if (!label) return false;
  if (!label->pending.first) return PARSE_ERROR(p, loc, "'^%s' is defined twice", label->name);
  region_take(region, &label->pending);
  *block = label->block;
  return true;
}

bool parse_successor(Parser *p, OpDraft *op) {
  BlockLabel *label = parse_block_name(p);
  if (label) VEC_PUSH(p->scratch, &op->successors, label->block);
  return label;
}

// Operands, results and attributes

bool parse_new_name(Parser *p, Ref *ref) {
  *ref = (Ref){.loc = here(p)};
  return lex_name(&p->lexer, '%', &ref->name) && parse_location(p);
}

bool parse_ref(Parser *p, Ref *ref) {
  *ref = (Ref){.loc = here(p)};
  if (!lex_name(&p->lexer, '%', &ref->name)) return false;
  if (!sees(p, "#") || lex_word_size(&p->lexer, 1)) return true;
  int64_t number;
  if (!parse(p, "# %i", &number)) return false;
  ref->number = (int)number;
  return (number >= 0 && number <= INT32_MAX) || PARSE_ERROR(p, ref->loc, "'%%%s' has no such result", ref->name);
}

bool parse_refs(Parser *p, RefList *refs) {
  if (!sees(p, "%")) return true;
  do {
    Ref ref;
    if (!parse_ref(p, &ref)) return false;
    VEC_PUSH(p->scratch, refs, ref);
  } while (consume(p, ","));
  return true;
}

static bool parse_directive(Parser *p, char directive, void *into) {
  switch (directive) {
  case 'v': return parse_ref(p, into);
  case 'n': return parse_new_name(p, into);
  case 'V': return parse_refs(p, into);
  case 't': return parse_type(p, into);
  case 'T': return parse_types(p, into);
  case 'a': return parse_attr(p, into);
  case 'i': return lex_integer(&p->lexer, into);
  case 'I': return parse_int_list(p, into);
  case 's': return parse_attr_of(p, ATTR_SYMBOL, "a symbol such as '@f'", into);
  case 'D': return !sees_brace(p) || parse_dict(p, &((OpDraft *)into)->attrs);
  case 'K': return !consume(p, "attributes") || parse_dict(p, &((OpDraft *)into)->attrs);
  default: assert(!"unknown directive"); return false;
  }
}

bool parse(Parser *p, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  bool ok = true;
  while (ok && *(format += strspn(format, " "))) {
    char item[32] = {0};
    size_t size = strcspn(format, " ");
    assert(size < sizeof item);
    memcpy(item, format, size);
    format += size;
    ok = item[0] == '%' ? parse_directive(p, item[1], va_arg(arguments, void *)) : expect(p, item);
  }
  va_end(arguments);
  return ok;
}

bool add_operand(Parser *p, OpDraft *op, Ref ref, const Type *type) {
  Value *value;
  if (!scope_use(p, ref, type, &value)) return false;
  VEC_PUSH(p->scratch, &op->operands, value);
  return true;
}

bool add_operands(Parser *p, OpDraft *op, RefList refs, const Type *type) {
  VEC_EACH (ref, refs)
    if (!add_operand(p, op, *ref, type)) return false;
  return true;
}

bool add_index_operands(Parser *p, OpDraft *op, RefList refs) {
  return add_operands(p, op, refs, type_index(p->context));
}

bool add_typed_operands(Parser *p, OpDraft *op, RefList refs, TypeList types) {
  if (refs.count != types.count)
    return PARSE_ERROR(p, op->loc, "'%s' needs %s, one for each operand, but lists %d", op->name,
                       count_spelling(p->context, refs.count, "types"), types.count);
  for (int i = 0; i < refs.count; i++)
    if (!add_operand(p, op, refs.items[i], types.items[i])) return false;
  return true;
}

bool parse_typed_operands(Parser *p, OpDraft *op) {
  RefList refs = {0};
  TypeList types = {0};
  return !sees(p, "%") || (parse(p, "%V : %T", &refs, &types) && add_typed_operands(p, op, refs, types));
}

bool end_segment(Parser *p, OpDraft *op) {
  int64_t count = op->operands.count;
  VEC_EACH (earlier, op->segments) count -= *earlier;
  VEC_PUSH(p->scratch, &op->segments, count);
  return true;
}

bool add_result(Parser *p, OpDraft *op, const Type *type) {
  VEC_PUSH(p->scratch, &op->results, type);
  return true;
}

bool add_attr(Parser *p, OpDraft *op, const char *name, const Attr *value) {
  if (value) VEC_PUSH(p->scratch, &op->attrs, (NamedAttr){intern_string(p->context, name), value});
  return true;
}

static NamedAttr *find_attr(const OpDraft *op, const char *name) {
  VEC_EACH (entry, op->attrs)
    if (strcmp(entry->name, name) == 0) return entry;
  return NULL;
}

const Attr *draft_attr(const OpDraft *op, const char *name) {
  const NamedAttr *entry = find_attr(op, name);
  return entry ? entry->value : NULL;
}

const Attr *draft_take_attr(OpDraft *op, const char *name) {
  NamedAttr *entry = find_attr(op, name);
  if (!entry) return NULL;
  const Attr *value = entry->value;
  *entry = VEC_POP(&op->attrs);
  return value;
}

bool add_computed_operand(Parser *p, OpDraft *op, const OpDraft *maker) {
  OpState state = {
      maker->kind,      maker->loc, maker->operands.items, maker->results.items, .operand_count = maker->operands.count,
      .result_count = 1};
  if (!make_dict(p, maker->attrs, maker->loc, &state.attrs)) return false;
  Op *made = op_create(p->context, &state);
  op_move(made, p->block, NULL);
  VEC_PUSH(p->scratch, &op->operands, op_result(made, 0));
  return true;
}

bool add_constant_operand(Parser *p, OpDraft *op, const Attr *value) {
  OpDraft constant = {OP_CONSTANT, .loc = op->loc};
  return add_attr(p, &constant, "value", value) && add_result(p, &constant, value->type) &&
         add_computed_operand(p, op, &constant);
}

// Lists that mix integers and values

static bool parse_mixed_entry(Parser *p, Int64List *entries, RefList *refs) {
  int64_t entry = DYNAMIC;
  if (sees(p, "%")) {
    Ref ref;
    if (!parse_ref(p, &ref)) return false;
    VEC_PUSH(p->scratch, refs, ref);
  } else if (!lex_integer(&p->lexer, &entry)) {
    return false;
  }
  VEC_PUSH(p->scratch, entries, entry);
  return true;
}

bool parse_mixed_entries(Parser *p, OpDraft *op, const char *name, const char *closer, RefList *refs) {
  Int64List entries = {0};
  for (bool more = !sees(p, closer); more; more = consume(p, ","))
    if (!parse_mixed_entry(p, &entries, refs)) return false;
  return expect(p, closer) && add_attr(p, op, name, attr_i64s(p->context, entries.items, entries.count));
}

bool parse_mixed_list(Parser *p, OpDraft *op, const char *name, RefList *refs) {
  return expect(p, "[") && parse_mixed_entries(p, op, name, "]", refs);
}

bool parse_slice(Parser *p, OpDraft *op, SliceRefs *slice) {
  *slice = (SliceRefs){0};
  return parse_mixed_list(p, op, "static_offsets", &slice->offsets) &&
         parse_mixed_list(p, op, "static_sizes", &slice->sizes) &&
         parse_mixed_list(p, op, "static_strides", &slice->strides);
}

bool add_slice_operands(Parser *p, OpDraft *op, SliceRefs slice) {
  return add_index_operands(p, op, slice.offsets) && end_segment(p, op) && add_index_operands(p, op, slice.sizes) &&
         end_segment(p, op) && add_index_operands(p, op, slice.strides) && end_segment(p, op);
}

// Regions

static bool parse_argument(Parser *p, NamedArgument *argument) {
  return parse(p, "%n : %t", &argument->ref, &argument->type) && parse_location(p);
}

bool parse_arguments(Parser *p, NamedArgumentList *arguments) {
  if (!expect(p, "(")) return false;
  for (bool more = !sees(p, ")"); more; more = consume(p, ",")) {
    NamedArgument argument;
    if (!parse_argument(p, &argument)) return false;
    VEC_PUSH(p->scratch, arguments, argument);
  }
  return expect(p, ")");
}

bool parse_assignments(Parser *p, NamedArgumentList *arguments, RefList *values) {
  if (!expect(p, "(")) return false;
  for (bool more = !sees(p, ")"); more; more = consume(p, ",")) {
    NamedArgument argument = {0};
    Ref value;
    if (!parse(p, "%n = %v", &argument.ref, &value)) return false;
    VEC_PUSH(p->scratch, arguments, argument);
    VEC_PUSH(p->scratch, values, value);
  }
  return expect(p, ")");
}

Region *add_region(Parser *p, OpDraft *op) {
  VEC_PUSH(p->scratch, &op->regions, ARENA_NEW(p->scratch, Region, 1));
  return VEC_LAST(op->regions);
}

bool ensure_terminator(Parser *p, OpDraft *op, OpKind kind) {
  Region *region = VEC_LAST(op->regions);
  Block *block = region->last ? region->last : block_append(p->context, region);
  if (!block->last || !op_has(block->last, TERMINATOR))
    op_move(op_create(p->context, &(OpState){.kind = kind, .loc = op->loc}), block, NULL);
  return true;
}

bool rename_terminators(OpDraft *op, OpKind from, OpKind to) {
  VEC_EACH (region, op->regions)
    FOR_EACH_BLOCK (block, *region)
      if (block->last && block->last->kind == from) {
        block->last->kind = to;
        block->last->name = op_infos[to].name;
      }
  return true;
}
