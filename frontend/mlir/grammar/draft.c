// The pieces from which a dialect's parse function fills in its Draft.
#include "frontend/mlir/grammar/grammar.h"
#include "sair/ir/ir.h"

#include <assert.h>
#include <string.h>

static bool parse_int_list(Parser *p, Int64List *ints) {
  if (!expect(p, "[")) return false;
  if (consume(p, "]")) return true;
  do {
    int64_t value;
    if (!lex_integer(&p->lexer, &value)) return false;
    VEC_PUSH(p->scratch, ints, value);
  } while (consume(p, ","));
  return expect(p, "]");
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
  case 'D': return !sees_brace(p) || parse_dict(p, &((Draft *)into)->attrs);
  case 'K': return !consume(p, "attributes") || parse_dict(p, &((Draft *)into)->attrs);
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

bool add_operand(Parser *p, Draft *op, Ref ref, const Type *type) {
  Value *value;
  if (!scope_use(p, ref, type, &value)) return false;
  VEC_PUSH(p->scratch, &op->operands, value);
  return true;
}

bool add_operands(Parser *p, Draft *op, RefList refs, const Type *type) {
  VEC_EACH (ref, refs)
    if (!add_operand(p, op, *ref, type)) return false;
  return true;
}

bool add_index_operands(Parser *p, Draft *op, RefList refs) {
  return add_operands(p, op, refs, type_index(p->context));
}

bool add_typed_operands(Parser *p, Draft *op, RefList refs, TypeList types) {
  if (refs.count != types.count)
    return PARSE_ERROR(p, op->loc, "'%s' needs %s, one for each operand, but lists %d", op->name,
                       count_spelling(p->context, refs.count, "types"), types.count);
  for (int i = 0; i < refs.count; i++)
    if (!add_operand(p, op, refs.items[i], types.items[i])) return false;
  return true;
}

bool parse_typed_operands(Parser *p, Draft *op) {
  RefList refs = {0};
  TypeList types = {0};
  return !sees(p, "%") || (parse(p, "%V : %T", &refs, &types) && add_typed_operands(p, op, refs, types));
}

bool end_segment(Parser *p, Draft *op) {
  int64_t count = op->operands.count;
  VEC_EACH (earlier, op->segments) count -= *earlier;
  VEC_PUSH(p->scratch, &op->segments, count);
  return true;
}

bool add_result(Parser *p, Draft *op, const Type *type) {
  VEC_PUSH(p->scratch, &op->results, type);
  return true;
}

bool add_attr(Parser *p, Draft *op, const char *name, const Attr *value) {
  if (value) VEC_PUSH(p->scratch, &op->attrs, (NamedAttr){intern_string(p->context, name), value});
  return true;
}

static NamedAttr *find_attr(const Draft *op, const char *name) {
  VEC_EACH (entry, op->attrs)
    if (strcmp(entry->name, name) == 0) return entry;
  return NULL;
}

const Attr *draft_attr(const Draft *op, const char *name) {
  const NamedAttr *entry = find_attr(op, name);
  return entry ? entry->value : NULL;
}

const Attr *draft_take_attr(Draft *op, const char *name) {
  NamedAttr *entry = find_attr(op, name);
  if (!entry) return NULL;
  const Attr *value = entry->value;
  *entry = VEC_POP(&op->attrs);
  return value;
}

bool add_computed_operand(Parser *p, Draft *op, const Draft *maker) {
  OpState state = {
      maker->kind,      maker->loc, maker->operands.items, maker->results.items, .operand_count = maker->operands.count,
      .result_count = 1};
  if (!make_dict(p, maker->attrs, maker->loc, &state.attrs)) return false;
  Op *made = op_create(p->context, &state);
  op_move(made, p->block, NULL);
  VEC_PUSH(p->scratch, &op->operands, op_result(made, 0));
  return true;
}

bool add_constant_operand(Parser *p, Draft *op, const Attr *value) {
  Draft constant = {OP_CONSTANT, .loc = op->loc};
  return add_attr(p, &constant, "value", value) && add_result(p, &constant, value->type) &&
         add_computed_operand(p, op, &constant);
}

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

bool parse_mixed_entries(Parser *p, Draft *op, const char *name, const char *closer, RefList *refs) {
  Int64List entries = {0};
  for (bool more = !sees(p, closer); more; more = consume(p, ","))
    if (!parse_mixed_entry(p, &entries, refs)) return false;
  return expect(p, closer) && add_attr(p, op, name, attr_i64s(p->context, entries.items, entries.count));
}

bool parse_mixed_list(Parser *p, Draft *op, const char *name, RefList *refs) {
  return expect(p, "[") && parse_mixed_entries(p, op, name, "]", refs);
}

bool parse_slice(Parser *p, Draft *op, SliceRefs *slice) {
  *slice = (SliceRefs){0};
  return parse_mixed_list(p, op, "static_offsets", &slice->offsets) &&
         parse_mixed_list(p, op, "static_sizes", &slice->sizes) &&
         parse_mixed_list(p, op, "static_strides", &slice->strides);
}

bool add_slice_operands(Parser *p, Draft *op, SliceRefs slice) {
  return add_index_operands(p, op, slice.offsets) && end_segment(p, op) && add_index_operands(p, op, slice.sizes) &&
         end_segment(p, op) && add_index_operands(p, op, slice.strides) && end_segment(p, op);
}

static bool parse_argument(Parser *p, Argument *argument) {
  return parse(p, "%n : %t", &argument->ref, &argument->type) && parse_location(p);
}

bool parse_arguments(Parser *p, ArgumentList *arguments) {
  if (!expect(p, "(")) return false;
  for (bool more = !sees(p, ")"); more; more = consume(p, ",")) {
    Argument argument;
    if (!parse_argument(p, &argument)) return false;
    VEC_PUSH(p->scratch, arguments, argument);
  }
  return expect(p, ")");
}

bool parse_assignments(Parser *p, ArgumentList *arguments, RefList *values) {
  if (!expect(p, "(")) return false;
  for (bool more = !sees(p, ")"); more; more = consume(p, ",")) {
    Argument argument = {0};
    Ref value;
    if (!parse(p, "%n = %v", &argument.ref, &value)) return false;
    VEC_PUSH(p->scratch, arguments, argument);
    VEC_PUSH(p->scratch, values, value);
  }
  return expect(p, ")");
}

Region *add_region(Parser *p, Draft *op) {
  VEC_PUSH(p->scratch, &op->regions, ARENA_NEW(p->scratch, Region, 1));
  return VEC_LAST(op->regions);
}

bool ensure_terminator(Parser *p, Draft *op, OpKind kind) {
  Region *region = VEC_LAST(op->regions);
  Block *block = region->last ? region->last : block_append(p->context, region);
  if (!block->last || !op_has(block->last, TERMINATOR))
    op_move(op_create(p->context, &(OpState){.kind = kind, .loc = op->loc}), block, NULL);
  return true;
}

bool rename_terminators(Draft *op, OpKind from, OpKind to) {
  VEC_EACH (region, op->regions)
    FOR_EACH_BLOCK (block, *region)
      if (block->last && block->last->kind == from) {
        block->last->kind = to;
        block->last->name = op_infos[to].name;
      }
  return true;
}
