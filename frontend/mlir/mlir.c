// Reads and prints a module of MLIR text. Three folders share the work, and each builds on the one before:
//   grammar/      what all ops have in common: types, attributes, regions, names and the generic form
//   syntax/       the custom form of each op that the IR has
//   expansions/   the ops that the IR lacks, each of which is replaced by a few that it has
#include "frontend/mlir/mlir.h"
#include "frontend/mlir/expansions/expansions.h"
#include "frontend/mlir/syntax/syntax.h"

#include <string.h>

#define NOT_A_PROGRAM(what) what ", and not the text of a program"

static const char utf_16[] = "UTF-16 text; save the file as UTF-8";

// Files that get passed for a program by mistake, by their first bytes.
static const struct {
  const char *magic, *description;
} formats[] = {
    {"ML\xEFR", "MLIR bytecode; 'mlir-opt FILE' prints it as text"},
    {"\x93NUMPY", NOT_A_PROGRAM("a NumPy array")},
    {"PK\x03\x04", NOT_A_PROGRAM("a NumPy or other zip archive")},
    {"\x1F\x8B", NOT_A_PROGRAM("a gzip file")},
    {"\177ELF", NOT_A_PROGRAM("compiled code")},
    {"BC\xC0\xDE", NOT_A_PROGRAM("LLVM bitcode")},
    {"\xFF\xFE", utf_16},
    {"\xFE\xFF", utf_16},
};

static const char *describe_format(const Source *source) {
  for (int i = 0; i < COUNT_OF(formats); i++) {
    size_t size = strlen(formats[i].magic);
    if (source->size >= size && memcmp(source->text, formats[i].magic, size) == 0) return formats[i].description;
  }
  const char *bytes = source->text;
  bool alternates = source->size >= 4 && !bytes[0] != !bytes[1] && !bytes[0] == !bytes[2] && !bytes[1] == !bytes[3];
  return alternates ? utf_16 : NULL;
}

static bool check_is_text(Context *context, const Source *source) {
  const char *description = describe_format(source);
  return !description || diag_error(context->diags, (Location){source, 1, 1}, "this is %s", description);
}

// Refuses an `scf.for` that could never end. The verifier must not, since folding may make one in code that never runs.
static bool check_loop_steps(Context *context, const Op *module) {
  Scalar step;
  WALK_OPS (op, module)
    if (op->kind == OP_FOR && op->operand_count >= 3 && value_constant(for_step(op), &step) && step <= 0)
      return diag_error(context->diags, op->loc, "the step of a loop must be positive, but is %lld", (long long)step);
  return true;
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
  if (!check_is_text(context, source)) return NULL;
  Arena *scratch = arena_child(context->arena);
  Map syntax = syntax_table(context, scratch);
  add_expansions(context, &syntax);
  PendingExpansions pending = {0};
  Op *module = parse_ops(context, scratch, source, options, syntax, &pending);
  bool ok = module && expand_module(context, scratch, module, &pending) && check_loop_steps(context, module);
  if (ok) flatten_modules(module);
  arena_destroy(scratch);
  return ok ? module : NULL;
}

void print_module_with(Context *context, Text *out, Op *module, PrintOptions options) {
  Arena *scratch = arena_child(context->arena);
  Printer p = {context,
               scratch,
               out,
               syntax_table(context, scratch),
               .generic = options.generic,
               .names_nodes = options.names_nodes,
               .resources = options.resources};
  print_ops(&p, module);
  arena_destroy(scratch);
}

void print_module(Context *context, Text *out, Op *module, bool generic) {
  print_module_with(context, out, module, (PrintOptions){.generic = generic});
}
