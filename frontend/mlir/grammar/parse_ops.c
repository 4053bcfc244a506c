// MLIR's outer grammar: a file holds ops, an op regions, and a region blocks of ops. An op is read into a Draft,
// either here in the generic form or by its dialect in the custom form, and is created once all of it is known.
#include "frontend/mlir/expansions/expansions.h"
#include "frontend/mlir/grammar/grammar.h"
#include "sair/ir/ir.h"

#include <string.h>

// `%name` or `%name:count`, before an op's `=`.
typedef struct {
  Ref ref;
  int64_t count;
} ResultName;

typedef VEC(ResultName) ResultNames;

static bool parse_op(Parser *p);

static bool declare_arguments(Parser *p, ArgumentList arguments) {
  VEC_EACH (argument, arguments)
    if (!scope_define(p, argument->ref, block_add_argument(p->context, p->block, argument->type), 1)) return false;
  return true;
}

static bool parse_block_header(Parser *p, Region *region) {
  ArgumentList arguments = {0};
  return parse_label(p, region, &p->block) && (!sees(p, "(") || parse_arguments(p, &arguments)) && expect(p, ":") &&
         declare_arguments(p, arguments);
}

static bool parse_blocks(Parser *p, Region *region, ArgumentList arguments) {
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

bool parse_region(Parser *p, Draft *op, ArgumentList arguments) {
  if (!lex_enter(&p->lexer) || !expect(p, "{")) return false;
  Block *outer_block = p->block;
  Scope *scope = ARENA_NEW(p->scratch, Scope, 1);
  scope_open(p, scope, op_infos[op->kind].traits & ISOLATED);
  bool ok = parse_blocks(p, add_region(p, op), arguments) && scope_close(p);
  p->block = outer_block;
  return lex_leave(&p->lexer, ok);
}

static bool parse_generic_successors(Parser *p, Draft *op) {
  if (!consume(p, "[")) return true;
  do
    if (!parse_successor(p, op)) return false;
  while (consume(p, ","));
  return expect(p, "]");
}

static bool parse_generic_regions(Parser *p, Draft *op) {
  if (!consume(p, "(")) return true;
  do
    if (!parse_region(p, op, (ArgumentList){0})) return false;
  while (consume(p, ","));
  return expect(p, ")");
}

// (%a, %b)[^next] <{properties}> ({region}) {attributes} : (T, U) -> V
static bool parse_generic_form(Parser *p, Draft *op) {
  RefList operands = {0};
  TypeList types = {0};
  return parse(p, "( %V )", &operands) && parse_generic_successors(p, op) &&
         (!consume(p, "<") || (parse_dict(p, &op->attrs) && expect(p, ">"))) && parse_generic_regions(p, op) &&
         parse(p, "%D :", op) && parse_function_type(p, &types, &op->results) &&
         add_typed_operands(p, op, operands, types);
}

// A script for MLIR's own passes means nothing here.
static bool is_skipped(const Parser *p, const char *name) {
  return p->scope->is_isolated && strncmp(name, "transform.", strlen("transform.")) == 0;
}

// The op's syntax is unknown, so it is taken to end with its line, unless the next plainly continues it.
static bool skip_op(Parser *p) {
  while (!lex_at_end(&p->lexer) && !sees(p, "}") && !sees(p, "{-#")) {
    bool continues = sees(p, "{") || sees(p, "(") || sees(p, "->") || sees(p, ":") || sees(p, "attributes");
    if (p->lexer.line != p->lexer.previous_line && !continues) break;
    if (!lex_skip_token(&p->lexer)) return false;
  }
  return true;
}

// Until 2023 the sizes had another name, and until 2022 they were dense elements.
static bool finish_segments(Parser *p, Draft *op) {
  const Attr *old = draft_take_attr(op, "operand_segment_sizes");
  if (old && old->kind == ATTR_DENSE && type_element_count(old->type) <= MAX_RANK)
    for (int i = 0; i < type_element_count(old->type); i++) VEC_PUSH(p->scratch, &op->segments, dense_element(old, i));
  else
    add_attr(p, op, "operandSegmentSizes", old);
  if (!op->segments.count) return true;
  const Type *i32 = type_integer(p->context, 32);
  return add_attr(p, op, "operandSegmentSizes", attr_ints(p->context, i32, op->segments.items, op->segments.count));
}

static Op *create_op(Parser *p, const Draft *draft, const Attr *attrs) {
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

static bool parse_op_name(Parser *p, const char **name) {
  if (!sees(p, "\"")) return (*name = lex_word(&p->lexer)) || lex_expected(&p->lexer, "an op");
  Text text = {.arena = p->scratch};
  Location loc = here(p);
  if (!lex_string(&p->lexer, &text)) return false;
  *name = intern_string(p->context, text_string(&text));
  return **name || PARSE_ERROR(p, loc, "an op needs a name");
}

static bool refuse_unknown_op(Parser *p, const Draft *op, bool is_generic) {
  bool could_pass = is_generic && !p->options.allow_unregistered;
  return PARSE_ERROR(p, op->loc, "the op '%s' is not supported%s", op->name,
                     could_pass ? "; 'sair opt --allow-unregistered-dialect' would pass it through" : "");
}

// `syntax` is null for an op that we do not know.
static bool finish_op(Parser *p, const Syntax *syntax, Draft *draft, ResultNames names) {
  const Attr *attrs = NULL;
  if (syntax && !(finish_segments(p, draft) && (!syntax->finish || syntax->finish(p, draft)))) return false;
  if (draft->attrs.count && !make_dict(p, draft->attrs, draft->loc, &attrs)) return false;
  Op *op = create_op(p, draft, attrs);
  if (syntax && syntax->expand) VEC_PUSH(p->scratch, &p->expansions, (Expansion){op, syntax});
  return define_results(p, op, names);
}

static bool parse_op(Parser *p) {
  ResultNames names = {0};
  if (!parse_result_names(p, &names)) return false;
  Draft op = {.loc = here(p)};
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

// The builder folds by looking at the ops that define its operands, so those must be sound before it runs.
static bool check_foldable_ops(Verifier *v, const Op *module) {
  const OpRule *rules[OP_KIND_COUNT];
  gather_rules(rules);
  WALK_OPS (op, module) {
    bool is_foldable = op_has(op, ELEMENTWISE) || op->kind == OP_CONSTANT || op->kind == OP_VECTOR_SHAPE_CAST ||
                       op->kind == OP_ALLOC || op->kind == OP_ALLOCA;
    if (is_foldable && !check_rule(v, op, rules[op->kind])) return false;
  }
  return true;
}

static bool expand_op(Verifier *v, Expansion expansion) {
  Op *op = expansion.op;
  if (!op->block) return true; // An access to a memref of vectors is replaced already.
  for (int i = 0; i < op->operand_count; i++)
    if (!op_operand(op, i) || op_operand(op, i)->op == op || op_defines_inside(op, op_operand(op, i)))
      return op_error(v, op, "uses a value that is not defined before it");
  return expansion.syntax->expand(v, op);
}

static bool expand_ops(Parser *p, Op *module) {
  Verifier v = {.context = p->context, .scratch = p->scratch};
  if (p->has_rich_types && !simplify_types(&v, module)) return false;
  if (!p->expansions.count) return true;
  if (!check_foldable_ops(&v, module)) return false;
  VEC_EACH (expansion, p->expansions)
    if (!expand_op(&v, *expansion)) return false;
  return serialize_atomics(&v, module);
}

static bool is_plain_module(const Op *op) {
  return op->kind == OP_MODULE && op->region_count == 1 && op_body(op) && !op_body(op)->next && !op->operand_count &&
         !op->result_count && !op_body(op)->arguments.count;
}

// All later stages see one table of symbols, so the contents of inner modules move into the outermost.
static void flatten_modules(Op *root) {
  Block *body = op_body(root);
  if (body->first && body->first == body->last && is_plain_module(body->first)) root->attrs = body->first->attrs;
  for (Op *op = body->first, *next; op; op = next) {
    bool is_module = is_plain_module(op);
    if (is_module)
      FOR_EACH_OP_REVERSED (inner, op_body(op)) op_move(inner, body, op->next);
    next = op->next;
    if (is_module) op_erase(op);
  }
}

Op *parse_module(Context *context, const Source *source, ParseOptions options) {
  Arena *scratch = arena_child(context->arena);
  Op *module = op_create(context, &(OpState){.kind = OP_MODULE, .loc = {source, 1, 1}, .region_count = 1});
  Parser p = {
      .lexer = lexer_make(context, source, options.begin, options.end ? options.end : source->size),
      .context = context,
      .scratch = scratch,
      .options = options,
      .syntax_by_name = syntax_index(context, scratch),
      .type_aliases = {.arena = scratch},
      .attr_aliases = {.arena = scratch},
      .resources = {.arena = scratch},
      .expansion_budget = MAX_ALIAS_EXPANSION * ((int64_t)source->size + 100000),
      .block = block_append(context, &module->regions[0]),
  };
  Scope scope;
  scope_open(&p, &scope, true);
  bool ok = check_is_text(context, source) && parse_top_level(&p) && scope_close(&p) && expand_ops(&p, module) &&
            check_loop_steps(context, module);
  if (ok) flatten_modules(module);
  arena_destroy(scratch);
  return ok ? module : NULL;
}
