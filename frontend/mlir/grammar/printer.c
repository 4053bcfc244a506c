// Prints IR as MLIR text: the structure of ops, regions and blocks here, and each custom form in its dialect's file.
#include "frontend/mlir/grammar/names.h"
#include "frontend/mlir/syntax/syntax.h"
#include "sair/ir/ir.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

enum { INDENT = 2, WIDEST_ATTR = 100 };

static void print_braces(Printer *p, const Region *region, RegionStyle style);

static void start_line(Printer *p, int indent) { text_printf(p->out, "\n%*s", indent, ""); }

static void print_value(Printer *p, const Value *value) {
  text_add(p->out, "%");
  text_add(p->out, value ? p->value_names[value->id] : "<<null>>");
}

static void print_operands(Printer *p, Operands operands, bool as_types) {
  for (int i = 0; i < operands.count; i++) {
    const Value *value = op_operand(operands.op, operands.first + i);
    if (i) text_add(p->out, ", ");
    if (as_types && value)
      spell_type(p->out, value->type);
    else
      print_value(p, value);
  }
}

static void print_result_types(Printer *p, const Op *op) {
  for (int i = 0; i < op->result_count; i++) print(p, i ? ", %t" : "%t", op->results[i].type);
}

static void print_ints(Printer *p, const Attr *ints) {
  text_add(p->out, "[");
  for (int i = 0; i < ints->count; i++) print(p, i ? ", %i" : "%i", ints->ints[i]);
  text_add(p->out, "]");
}

static bool lists_word(const char *words, const char *word) {
  for (size_t size; words && *words; words += size + (words[size] == ' ')) {
    size = strcspn(words, " ");
    if (size == strlen(word) && memcmp(words, word, size) == 0) return true;
  }
  return false;
}

// The name has a hash of the bytes, so that a text does not take another's weights for its own.
void print_dense(Printer *p, const Attr *dense) {
  Resources *resources = p->resources;
  if (!resources || !(resources->takes_small ? !dense_is_splat(dense) : dense->blob != NULL)) {
    spell_elements(p->out, dense);
    return;
  }
  if (!map_get(&resources->names, dense->bytes)) {
    Arena *arena = resources->names.arena;
    uint64_t hash = dense->blob ? blob_fingerprint(dense->blob) : 0;
    map_put(&resources->names, dense->bytes, arena_printf(arena, "w%d_%016" PRIx64, resources->list.count, hash));
    VEC_PUSH(arena, &resources->list, (NamedAttr){map_get(&resources->names, dense->bytes), dense});
  }
  print(p, "dense_resource<%s>", map_get(&resources->names, dense->bytes));
}

static void print_attr(Printer *p, const Attr *attr, void (*spell)(Text *, const Attr *)) {
  if (attr->kind != ATTR_DENSE) {
    spell(p->out, attr);
    return;
  }
  print_dense(p, attr);
  print(p, " : %t", attr->type);
}

static void print_entry(Printer *p, NamedAttr entry, bool may_wrap);

// Decisions are there to be read and edited, so a long list of them gets a line for each item.
static void print_wrapped(Printer *p, const Attr *attr) {
  size_t start = p->out->size;
  spell_item(p->out, attr);
  bool is_dict = attr->kind == ATTR_DICT;
  if (p->out->size - start <= WIDEST_ATTR || (!is_dict && attr->kind != ATTR_ARRAY)) return;
  p->out->size = start;
  bool breaks = is_dict ? attr->count > 1 && !dict_get(attr, "name") : attr->count > 1;
  text_add(p->out, is_dict ? "{" : "[");
  p->indent += breaks * INDENT;
  for (int i = 0; i < attr->count; i++) {
    if (i) text_add(p->out, breaks ? "," : ", ");
    if (breaks) start_line(p, p->indent);
    if (is_dict)
      print_entry(p, attr->entries[i], true);
    else
      print_wrapped(p, attr->items[i]);
  }
  p->indent -= breaks * INDENT;
  if (breaks) start_line(p, p->indent);
  text_add(p->out, is_dict ? "}" : "]");
}

static void print_entry(Printer *p, NamedAttr entry, bool may_wrap) {
  spell_name(p->out, entry.name);
  if (entry.value->kind == ATTR_UNIT) return;
  text_add(p->out, " = ");
  if (may_wrap)
    print_wrapped(p, entry.value);
  else
    print_attr(p, entry.value, spell_item);
}

// Prints, between `opener` and `closer`, the attributes that `names` lists, or those that it does not.
static void print_attrs(Printer *p, const Op *op, const char *names, bool listed, const char *opener,
                        const char *closer) {
  bool is_open = false;
  for (int i = 0; op->attrs && i < op->attrs->count; i++) {
    NamedAttr entry = op->attrs->entries[i];
    bool is_segments = op->kind != OP_UNREGISTERED && strcmp(entry.name, "operandSegmentSizes") == 0;
    if ((is_segments || lists_word(names, entry.name)) != listed) continue;
    text_add(p->out, is_open ? ", " : opener);
    is_open = true;
    print_entry(p, entry, !p->generic && lists_word("instances copies", entry.name));
  }
  if (is_open) text_add(p->out, closer);
}

static void print_directive(Printer *p, char directive, va_list *arguments) {
  switch (directive) {
  case 'v': print_value(p, va_arg(*arguments, const Value *)); break;
  case 'V':
  case 'T': print_operands(p, va_arg(*arguments, Operands), directive == 'T'); break;
  case 't': spell_type(p->out, va_arg(*arguments, const Type *)); break;
  case 'R': print_result_types(p, va_arg(*arguments, const Op *)); break;
  case 'a': print_attr(p, va_arg(*arguments, const Attr *), spell_attr); break;
  case 'I': print_ints(p, va_arg(*arguments, const Attr *)); break;
  case 's': text_add(p->out, va_arg(*arguments, const char *)); break;
  case 'i': text_printf(p->out, "%" PRId64, va_arg(*arguments, int64_t)); break;
  case 'b': text_printf(p->out, "^bb%d", p->block_numbers[va_arg(*arguments, const Block *)->id]); break;
  case 'D':
  case 'K': {
    const Op *op = va_arg(*arguments, const Op *);
    print_attrs(p, op, va_arg(*arguments, const char *), false, directive == 'K' ? " attributes {" : " {", "}");
    break;
  }
  default: assert(!"unknown directive");
  }
}

void print(Printer *p, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  for (const char *percent; (percent = strchr(format, '%')); format = percent + 2) {
    text_add_bytes(p->out, format, percent - format);
    print_directive(p, percent[1], &arguments);
  }
  text_add(p->out, format);
  va_end(arguments);
}

void print_typed_operands(Printer *p, Operands operands) {
  if (operands.count) print(p, " %V : %T", operands, operands);
}

static void print_results_after_arrow(Printer *p, const Op *op) {
  bool is_bare = op->result_count == 1 && op->results[0].type->kind != TYPE_FUNCTION;
  print(p, is_bare ? " -> %R" : " -> (%R)", op);
}

void print_arrow_types(Printer *p, const Op *op) {
  if (op->result_count) print_results_after_arrow(p, op);
}

void print_functional_type(Printer *p, const Op *op) {
  print(p, "(%T)", operands_from(op, 0));
  print_results_after_arrow(p, op);
}

void print_mixed_list(Printer *p, const Attr *entries, Operands values) {
  print(p, "[");
  for (int i = 0; i < entries->count; i++) {
    if (i) print(p, ", ");
    if (entries->ints[i] == DYNAMIC)
      print(p, "%v", op_operand(values.op, values.first++));
    else
      print(p, "%i", entries->ints[i]);
  }
  print(p, "]");
}

void print_slice(Printer *p, const Op *op, int first_segment) {
  static const char *const lists[] = {"static_offsets", "static_sizes", "static_strides"};
  for (int i = 0; i < COUNT_OF(lists); i++) {
    if (i) print(p, " ");
    print_mixed_list(p, op_attr(op, lists[i]), operands_in(op, first_segment + i));
  }
}

void print_arguments(Printer *p, const Block *block) {
  print(p, "(");
  for (int i = 0; i < block->arguments.count; i++)
    print(p, i ? ", %v: %t" : "%v: %t", block_argument(block, i), block_argument(block, i)->type);
  print(p, ")");
}

void print_assignments(Printer *p, const Block *block, int first_argument, Operands values) {
  print(p, "(");
  for (int i = 0; i < values.count; i++)
    print(p, i ? ", %v = %v" : "%v = %v", block_argument(block, first_argument + i),
          op_operand(values.op, values.first + i));
  print(p, ")");
}

static void print_generic_form(Printer *p, const Op *op, const char *properties) {
  spell_string(p->out, op->name, strlen(op->name));
  print(p, "(%V)", operands_from(op, 0));
  for (int i = 0; i < op->successor_count; i++) print(p, i ? ", %b" : "[%b", op->successors[i]);
  if (op->successor_count) print(p, "]");
  print_attrs(p, op, properties, true, " <{", "}>");
  for (int i = 0; i < op->region_count; i++) {
    print(p, i ? ", " : " (");
    print_braces(p, &op->regions[i], REGION_PLAIN);
  }
  print(p, op->region_count ? ")%D : " : "%D : ", op, properties);
  print_functional_type(p, op);
}

static void print_result_names(Printer *p, const Op *op) {
  if (!op->result_count) return;
  const char *first = p->value_names[op->results[0].id], *number = strchr(first, '#');
  if (number)
    text_printf(p->out, "%%%.*s:%d", (int)(number - first), first, op->result_count);
  else
    for (int i = 0; i < op->result_count; i++) print(p, i ? ", %v" : "%v", op_result(op, i));
  print(p, " = ");
}

static void print_op(Printer *p, const Op *op) {
  const Syntax *syntax = map_get(&p->syntax_by_name, intern_string(p->context, op->name));
  print_result_names(p, op);
  if (p->generic || !syntax) {
    print_generic_form(p, op, syntax ? syntax->properties : NULL);
    return;
  }
  print(p, op->kind == OP_MODULE ? "module" : op->name);
  syntax->print(p, op);
}

static void print_block(Printer *p, const Block *block, RegionStyle style) {
  bool is_entry = !block->prev;
  if (!is_entry || (block->arguments.count && !(style & HIDE_ARGUMENTS)) || (!block->first && p->generic)) {
    start_line(p, p->indent - INDENT);
    print(p, "%b", block);
    if (block->arguments.count) print_arguments(p, block);
    print(p, ":");
  }
  FOR_EACH_OP (op, block) {
    bool is_bare = !op->operand_count && !op->region_count && (!op->attrs || !op->attrs->count);
    if ((style & HIDE_TERMINATOR) && op_has(op, TERMINATOR) && is_bare) continue;
    start_line(p, p->indent);
    if (p->names_nodes) print_node_comment(p, op);
    print_op(p, op);
  }
}

static void print_braces(Printer *p, const Region *region, RegionStyle style) {
  print(p, "{");
  p->indent += INDENT;
  FOR_EACH_BLOCK (block, region) print_block(p, block, style);
  p->indent -= INDENT;
  start_line(p, p->indent);
  print(p, "}");
}

void print_region(Printer *p, const Region *region, RegionStyle style) {
  print(p, " ");
  print_braces(p, region, style);
}

void print_module_with(Context *context, Text *out, Op *module, PrintOptions options) {
  Arena *scratch = arena_child(context->arena);
  Names names = choose_names(context, scratch, module);
  Printer p = {context,
               scratch,
               out,
               options.generic,
               0,
               syntax_index(context, scratch),
               names.values,
               names.blocks,
               .resources = options.resources,
               .names_nodes = options.names_nodes};
  print_op(&p, module);
  print(&p, "\n");
  arena_destroy(scratch);
}

void print_module(Context *context, Text *out, Op *module, bool generic) {
  print_module_with(context, out, module, (PrintOptions){.generic = generic});
}
