// MLIR's outer grammar: a file holds ops, an op holds regions, and a region holds blocks of ops. Each op is read into
// an OpDraft, and is created once all of it is known. The generic form is read here, and a custom form by its Syntax:
//   %c = "arith.addf"(%a, %b) : (f32, f32) -> f32      %c = arith.addf %a, %b : f32
#include "frontend/mlir/grammar/grammar.h"
#include "frontend/mlir/grammar/parser_internal.h"

#include <string.h>

// `%name` or `%name:count`, before an op's `=`.
typedef struct {
  Ref ref;
  int64_t count;
} ResultName;

typedef VEC(ResultName) ResultNames;

static bool parse_op(Parser *p);

static bool declare_arguments(Parser *p, NamedArgumentList arguments) {
  VEC_EACH (argument, arguments)
    if (!scope_define(p, argument->ref, block_add_argument(p->context, p->block, argument->type), 1)) return false;
  return true;
}

// `^name(%a: T):`
static bool parse_block_header(Parser *p, Region *region) {
  NamedArgumentList arguments = {0};
  return parse_label(p, region, &p->block) && (!sees(p, "(") || parse_arguments(p, &arguments)) && expect(p, ":") &&
         declare_arguments(p, arguments);
}

// Up to and including the `}`. `arguments` are those that the op has declared for the entry block.
static bool parse_blocks(Parser *p, Region *region, NamedArgumentList arguments) {
  if (arguments.count && sees(p, "^"))
    return PARSE_ERROR(p, here(p), "the op has declared the arguments of this block, so it takes no label");
  if (arguments.count || (!sees(p, "^") && !sees(p, "}"))) {
    p->block = block_append(p->context, region);
    if (!declare_arguments(p, arguments)) return false;
  }
  while (!consume(p, "}")) {
    if (lex_at_end(&p->lexer)) return expect(p, "}");
    if (!(sees(p, "^") ? parse_block_header(p, region) : parse_op(p))) return false;
  }
  return true;
}

bool parse_region(Parser *p, OpDraft *op, NamedArgumentList arguments) {
  if (!lex_enter(&p->lexer) || !expect(p, "{")) return false;
  Block *outer_block = p->block;
  RegionScope *scope = ARENA_NEW(p->scratch, RegionScope, 1);
  scope_open(p, scope, op_infos[op->kind].traits & ISOLATED);
  bool ok = parse_blocks(p, add_region(p, op), arguments) && scope_close(p);
  p->block = outer_block;
  return lex_leave(&p->lexer, ok);
}

static bool parse_generic_successors(Parser *p, OpDraft *op) {
  if (!consume(p, "[")) return true;
  do
    if (!parse_successor(p, op)) return false;
  while (consume(p, ","));
  return expect(p, "]");
}

static bool parse_generic_regions(Parser *p, OpDraft *op) {
  if (!consume(p, "(")) return true;
  do
    if (!parse_region(p, op, (NamedArgumentList){0})) return false;
  while (consume(p, ","));
  return expect(p, ")");
}

// (%a, %b)[^next] <{properties}> ({region}) {attributes} : (T, U) -> V
static bool parse_generic_form(Parser *p, OpDraft *op) {
  RefList operands = {0};
  TypeList types = {0};
  return parse(p, "( %V )", &operands) && parse_generic_successors(p, op) &&
         (!consume(p, "<") || (parse_dict(p, &op->attrs) && expect(p, ">"))) && parse_generic_regions(p, op) &&
         parse(p, "%D :", op) && parse_function_type(p, &types, &op->results) &&
         add_typed_operands(p, op, operands, types);
}

// The `transform` dialect scripts MLIR's own passes, and means nothing here.
static bool is_skipped(const Parser *p, const char *name) {
  return p->scope->is_isolated && strncmp(name, "transform.", strlen("transform.")) == 0;
}

// The op's syntax is unknown, so it is taken to end with its line, unless the next line plainly continues it.
static bool skip_op(Parser *p) {
  while (!lex_at_end(&p->lexer) && !sees(p, "}") && !sees(p, "{-#")) {
    bool continues = sees(p, "{") || sees(p, "(") || sees(p, "->") || sees(p, ":") || sees(p, "attributes");
    if (p->lexer.line != p->lexer.previous_line && !continues) break;
    if (!lex_skip_token(&p->lexer)) return false;
  }
  return true;
}

// Stores the segments as `operandSegmentSizes`. Until 2023 that had another name, and until 2022 it was dense elements.
static bool finish_segments(Parser *p, OpDraft *op) {
  const Attr *old = draft_take_attr(op, "operand_segment_sizes");
  if (old && old->kind == ATTR_DENSE && type_element_count(old->type) <= MAX_RANK)
    for (int i = 0; i < type_element_count(old->type); i++) VEC_PUSH(p->scratch, &op->segments, dense_element(old, i));
  else
    add_attr(p, op, "operandSegmentSizes", old);
  if (!op->segments.count) return true;
  const Type *i32 = type_integer(p->context, 32);
  return add_attr(p, op, "operandSegmentSizes", attr_ints(p->context, i32, op->segments.items, op->segments.count));
}

static Op *create_op(Parser *p, const OpDraft *draft, const Attr *attrs) {
  OpState state = {
      .kind = draft->kind,
      .loc = draft->loc,
      .operands = draft->operands.items,
      .operand_count = draft->operands.count,
      .result_types = draft->results.items,
      .result_count = draft->results.count,
      .successors = draft->successors.items,
      .successor_count = draft->successors.count,
      .region_count = draft->regions.count,
      .attrs = attrs,
  };
  Op *op = op_create(p->context, &state);
  if (op->kind == OP_UNREGISTERED) op->name = draft->name;
  for (int i = 0; i < op->region_count; i++) region_take(&op->regions[i], draft->regions.items[i]);
  op_move(op, p->block, NULL);
  return op;
}

static bool parse_result_names(Parser *p, ResultNames *names) {
  if (!sees(p, "%")) return true;
  do {
    ResultName name = {.count = 1};
    if (!parse_new_name(p, &name.ref) || (consume(p, ":") && !lex_integer(&p->lexer, &name.count))) return false;
    if (name.count < 1 || name.count > INT32_MAX)
      return PARSE_ERROR(p, name.ref.loc, "'%%%s' must name at least one result", name.ref.name);
    VEC_PUSH(p->scratch, names, name);
  } while (consume(p, ","));
  return expect(p, "=");
}

static bool define_results(Parser *p, Op *op, ResultNames names) {
  int64_t count = 0;
  VEC_EACH (name, names) count += name->count;
  if (count && count != op->result_count)
    return PARSE_ERROR(p, op->loc, "'%s' has %s, but is given names for %lld", op->name,
                       count_spelling(p->context, op->result_count, "results"), (long long)count);
  Value *next = op->results;
  VEC_EACH (name, names) {
    if (!scope_define(p, name->ref, next, (int)name->count)) return false;
    next += name->count;
  }
  return true;
}

// The standard ops of 2019 to 2022 were written bare, or after `std.`. These have been renamed since.
static const struct {
  const char *name;
  OpKind kind;
} renamed[] = {
    {"divis", OP_DIVSI},
    {"diviu", OP_DIVUI},
    {"remis", OP_REMSI},
    {"remiu", OP_REMUI},
    {"divi_signed", OP_DIVSI},
    {"divi_unsigned", OP_DIVUI},
    {"remi_signed", OP_REMSI},
    {"remi_unsigned", OP_REMUI},
    {"and", OP_ANDI},
    {"or", OP_ORI},
    {"xor", OP_XORI},
    {"shlis", OP_SHLI},
    {"shift_left", OP_SHLI},
    {"shift_right_signed", OP_SHRSI},
    {"shift_right_unsigned", OP_SHRUI},
    {"sexti", OP_EXTSI},
    {"zexti", OP_EXTUI},
    {"fpext", OP_EXTF},
    {"fptrunc", OP_TRUNCF},
    {"tensor_cast", OP_TENSOR_CAST},
    {"memref_cast", OP_MEMREF_CAST},
    {"arith.maxf", OP_MAXIMUMF},
    {"arith.minf", OP_MINIMUMF},
    {"math.abs", OP_ABSF},
    {"vector.fma", OP_FMA},
};

// The other standard ops kept their names, and moved into these dialects.
static const char *const new_dialects[] = {"func", "builtin", "arith", "std", "memref", "cf", "math"};

// Today's name for an op of an older MLIR, interned; `name` itself if there is none.
static const char *modern_op_name(Parser *p, const char *name) {
  const char *bare = strncmp(name, "std.", strlen("std.")) == 0 ? name + strlen("std.") : name;
  for (int i = 0; i < COUNT_OF(renamed); i++)
    if (strcmp(bare, renamed[i].name) == 0) return intern_string(p->context, op_infos[renamed[i].kind].name);
  for (int i = 0; i < COUNT_OF(new_dialects); i++) {
    const char *moved = intern_string(p->context, arena_printf(p->scratch, "%s.%s", new_dialects[i], bare));
    if (map_get(&p->syntax_by_name, moved)) return moved;
  }
  return name;
}

static bool parse_op_name(Parser *p, const char **name) {
  if (!sees(p, "\"")) return (*name = lex_word(&p->lexer)) || lex_expected(&p->lexer, "an op");
  Text text = {.arena = p->scratch};
  Location loc = here(p);
  if (!lex_string(&p->lexer, &text)) return false;
  *name = intern_string(p->context, text_string(&text));
  return **name || PARSE_ERROR(p, loc, "an op needs a name");
}

static bool refuse_unknown_op(Parser *p, const OpDraft *op, bool is_generic) {
  bool could_pass = is_generic && !p->options.allow_unregistered;
  return PARSE_ERROR(p, op->loc, "the op '%s' is not supported%s", op->name,
                     could_pass ? "; 'sair opt --allow-unregistered-dialect' would pass it through" : "");
}

// Creates the op that a draft describes, and gives its results their names. `syntax` is null for an unknown op.
static bool finish_op(Parser *p, const Syntax *syntax, OpDraft *draft, ResultNames names) {
  const Attr *attrs = NULL;
  if (syntax && !(finish_segments(p, draft) && (!syntax->finish || syntax->finish(p, draft)))) return false;
  if (draft->attrs.count && !make_dict(p, draft->attrs, draft->loc, &attrs)) return false;
  Op *op = create_op(p, draft, attrs);
  if (syntax && syntax->expand) VEC_PUSH(p->scratch, &p->pending->ops, (Expansion){op, syntax->expand});
  return define_results(p, op, names);
}

static bool parse_op(Parser *p) {
  ResultNames names = {0};
  if (!parse_result_names(p, &names)) return false;
  OpDraft op = {.loc = here(p)};
  bool is_generic = sees(p, "\"");
  if (!parse_op_name(p, &op.name)) return false;

  const Syntax *syntax = map_get(&p->syntax_by_name, op.name);
  if (!syntax) syntax = map_get(&p->syntax_by_name, modern_op_name(p, op.name));
  if (!syntax && is_skipped(p, op.name)) return skip_op(p);
  bool may_be_unknown = is_generic && p->options.allow_unregistered && strncmp(op.name, "sair.", strlen("sair.")) != 0;
  if (!syntax && !may_be_unknown) return refuse_unknown_op(p, &op, is_generic);
  if (syntax) op.kind = syntax->kind;
  return (is_generic ? parse_generic_form(p, &op) : syntax->parse(p, &op)) && parse_location(p) &&
         finish_op(p, syntax, &op, names);
}

static bool parse_top_level(Parser *p) {
  while (!lex_at_end(&p->lexer)) {
    bool ok = sees(p, "#") || sees(p, "!") ? parse_alias_definition(p)
              : sees(p, "{-#")             ? lex_skip_brackets(&p->lexer, NULL)
                                           : parse_op(p);
    if (!ok) return false;
  }
  return true;
}

Op *parse_ops(Context *context, Arena *scratch, const Source *source, ParseOptions options, Map syntax_by_name,
              PendingExpansions *pending) {
  Op *module = op_create(context, &(OpState){.kind = OP_MODULE, .loc = {source, 1, 1}, .region_count = 1});
  Parser p = {
      .lexer = lexer_make(context, source, options.begin, options.end ? options.end : source->size),
      .context = context,
      .scratch = scratch,
      .options = options,
      .syntax_by_name = syntax_by_name,
      .type_aliases = {.arena = scratch},
      .attr_aliases = {.arena = scratch},
      .resources = {.arena = scratch},
      .expansion_budget = MAX_ALIAS_EXPANSION * ((int64_t)source->size + 100000),
      .block = block_append(context, &module->regions[0]),
      .pending = pending,
  };
  RegionScope scope;
  scope_open(&p, &scope, true);
  return parse_top_level(&p) && scope_close(&p) ? module : NULL;
}
