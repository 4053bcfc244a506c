// Prints IR as MLIR text. This file names the values, and prints the structure of ops, regions and blocks, and the
// generic form. An op's custom form is printed by its Syntax, with the pieces that printer.h describes.
#include "frontend/mlir/grammar/grammar.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

// Names. A region names all its own values before those of the regions inside it, and frees the names when it ends. So
// no name hides another, and sibling bodies can each have their `%a`.

typedef struct {
  Printer *p;
  Map taken; // From each visible name to the next suffix to try for it.
  VEC(const char *) visible; // The same names, those of the innermost region last.
} ValueNamer;

// The next numbers for results, as in `%7`, and for arguments, as in `%arg7`.
typedef struct {
  int result, argument;
} NameCounters;

// Whether a value is printed under the name that it has. A mere number is replaced.
static bool is_kept(const char *name) {
  static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$.-";
  return name && !strchr("0123456789", name[0]) && !name[strspn(name, allowed)];
}

// Returns null if a visible value has the name already.
static const char *try_name(ValueNamer *n, const char *name) {
  name = intern_string(n->p->context, name);
  if (map_get_int(&n->taken, name)) return NULL;
  map_put_int(&n->taken, name, 1);
  VEC_PUSH(n->p->scratch, &n->visible, name);
  return name;
}

// Returns `wanted`, or else the first of `wanted_1`, `wanted_2`, … that is free.
static const char *claim_name(ValueNamer *n, const char *wanted) {
  wanted = intern_string(n->p->context, wanted);
  const char *name = try_name(n, wanted);
  while (!name) {
    int64_t suffix = map_get_int(&n->taken, wanted);
    map_put_int(&n->taken, wanted, suffix + 1);
    name = try_name(n, arena_printf(n->p->scratch, "%s_%lld", wanted, (long long)suffix));
  }
  return name;
}

static const char *name_argument(ValueNamer *n, const Value *argument, NameCounters *next) {
  if (is_kept(argument->name)) return claim_name(n, argument->name);
  const char *name = NULL;
  while (!name) name = try_name(n, arena_printf(n->p->scratch, "arg%d", next->argument++));
  return name;
}

static const char *name_result(ValueNamer *n, const Value *result, NameCounters *next) {
  return is_kept(result->name) ? claim_name(n, result->name) : arena_printf(n->p->scratch, "%d", next->result++);
}

static bool results_share_name(const Op *op) {
  const char *first = op->results[0].name;
  for (int i = 1; i < op->result_count; i++) {
    const char *name = op->results[i].name;
    if (is_kept(name) != is_kept(first) || (is_kept(name) && strcmp(name, first) != 0)) return false;
  }
  return true;
}

// Results that share a name print as `%x:2`, and are used as `%x#0` and `%x#1`.
static void name_results(ValueNamer *n, const Op *op, NameCounters *next) {
  const char *shared = op->result_count > 1 && results_share_name(op) ? name_result(n, op->results, next) : NULL;
  for (int i = 0; i < op->result_count; i++)
    n->p->value_names[op->results[i].id] =
        shared ? arena_printf(n->p->scratch, "%s#%d", shared, i) : name_result(n, &op->results[i], next);
}

static void name_region(ValueNamer *n, const Region *region, NameCounters next) {
  int outer_count = n->visible.count, block_number = 0;
  FOR_EACH_BLOCK (block, region) {
    n->p->block_numbers[block->id] = block_number++;
    VEC_EACH (argument, block->arguments) n->p->value_names[(*argument)->id] = name_argument(n, *argument, &next);
    FOR_EACH_OP (op, block) name_results(n, op, &next);
  }
  FOR_EACH_BLOCK (block, region)
    FOR_EACH_OP (op, block)
      for (int i = 0; i < op->region_count; i++) name_region(n, &op->regions[i], next);
  while (n->visible.count > outer_count) map_put_int(&n->taken, VEC_POP(&n->visible), 0);
}

static void choose_names(Printer *p, Op *module) {
  IdCounts counts = op_number(module);
  p->value_names = ARENA_NEW(p->scratch, const char *, counts.values);
  p->block_numbers = ARENA_NEW(p->scratch, int, counts.blocks);
  ValueNamer n = {p, .taken = {.arena = p->scratch}};
  NameCounters next = {0};
  name_results(&n, module, &next);
  for (int i = 0; i < module->region_count; i++) name_region(&n, &module->regions[i], next);
}

// Values, types and attributes

enum { INDENT = 2, WIDEST_ATTR = 100 };

static void print_braces(Printer *p, const Region *region, RegionStyle style);

static void start_line(Printer *p, int indent) { text_printf(p->out, "\n%*s", indent, ""); }

static void print_value(Printer *p, const Value *value) {
  text_add(p->out, "%");
  text_add(p->out, value ? p->value_names[value->id] : "<<null>>");
}

static void print_operands(Printer *p, OperandRange operands, bool as_types) {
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

// Whether `word` is among `words`, which are separated by spaces.
static bool lists_word(const char *words, const char *word) {
  for (size_t size; words && *words; words += size + (words[size] == ' ')) {
    size = strcspn(words, " ");
    if (size == strlen(word) && memcmp(words, word, size) == 0) return true;
  }
  return false;
}

// A resource is named after a hash of its bytes, so a text cannot take another text's weights for its own.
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

// People edit decisions, so a long list or dictionary of them gets a line for each item.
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

// Prints attributes between `opener` and `closer`: those among `names` if `listed`, and else the others.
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

// What the custom forms are printed with

static void print_directive(Printer *p, char directive, va_list *arguments) {
  switch (directive) {
  case 'v': print_value(p, va_arg(*arguments, const Value *)); break;
  case 'V':
  case 'T': print_operands(p, va_arg(*arguments, OperandRange), directive == 'T'); break;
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

void print_typed_operands(Printer *p, OperandRange operands) {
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

void print_mixed_list(Printer *p, const Attr *entries, OperandRange values) {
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

void print_assignments(Printer *p, const Block *block, int first_argument, OperandRange values) {
  print(p, "(");
  for (int i = 0; i < values.count; i++)
    print(p, i ? ", %v = %v" : "%v = %v", block_argument(block, first_argument + i),
          op_operand(values.op, values.first + i));
  print(p, ")");
}

// Ops, blocks and regions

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

// The source of a model has a line for each node. The result is indexed by the number of a line.
static const char **split_lines(Arena *arena, const Source *source) {
  VEC(const char *) lines = {0};
  VEC_PUSH(arena, &lines, "");
  char *rest = arena_printf(arena, "%.*s", (int)source->size, source->text);
  while (rest) VEC_PUSH(arena, &lines, strsep(&rest, "\n"));
  return lines.items;
}

// Writes a line such as `// node 3, Conv '/conv1'` before the first op of each node of a model.
static void print_node_comment(Printer *p, const Op *op) {
  if (op->kind == OP_FUNC) p->node = 0;
  if (op->kind == OP_FUNC || !location_is_node(op->loc) || op->loc.line == p->node) return;
  if (!p->node_names) p->node_names = split_lines(p->scratch, op->loc.source);
  p->node = op->loc.line;
  text_printf(p->out, NODE_COMMENT "%d, %s\n%*s", p->node, p->node_names[p->node], p->indent, "");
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

void print_ops(Printer *p, Op *module) {
  choose_names(p, module);
  print_op(p, module);
  print(p, "\n");
}
