// `known-keys` to `storage-form`: what each `instances` and `copies` attribute must look like by itself. After this,
// `decisions_read` may trust it.
#include "sair/analysis/attribute_keys.h"
#include "sair/analysis/nests.h"
#include "sair/analysis/stages.h"
#include "sair/ir/ir.h"

#include <inttypes.h>
#include <string.h>

// One dictionary of decisions, and what it decides about.
typedef struct {
  Context *context;
  Arena *arena;
  const Op *op;
  const Value *copied; // For an entry of `copies`; else null.
} Form;

#define FORM_ERROR(form, ...) diag_error((form)->context->diags, (form)->op->loc, __VA_ARGS__)

static const Key DECISION_KEYS[] = {
    {"sequence", ATTR_SCALAR, "an i64", false},
    {"loop_nest", ATTR_ARRAY, "an array", false},
    {"storage", ATTR_ARRAY, "an array", false},
    {"expansion", ATTR_STRING, "a string", false},
    {"operands", ATTR_ARRAY, "an array", false},
    {"copy_of", ATTR_INSTANCE, "an instance, a copy or unit", false},
    {0},
};
static const Key LOOP_KEYS[] = {
    {"name", ATTR_STRING, "a string", true},
    {"iter", ATTR_MAPPING_EXPR, "a #sair.mapping_expr", true},
    {"unroll", ATTR_SCALAR, "an i64", false},
    {"vectorize", ATTR_SCALAR, "an i64", false},
    {"align", ATTR_UNIT, "given without a value", false},
    {"parallel", ATTR_UNIT, "given without a value", false},
    {"private", ATTR_SCALAR, "an i64", false},
    {0},
};
static const Key STORAGE_KEYS[] = {
    {"space", ATTR_STRING, "a string", true},
    {"name", ATTR_STRING, "a string", false},
    {"layout", ATTR_NAMED_MAPPING, "a #sair.named_mapping", false},
    {0},
};

const char *default_expansion(OpKind kind) {
  switch (kind) {
  case OP_MAP: return "map";
  case OP_COPY: return "copy";
  case OP_LOAD_FROM_MEMREF: return "load";
  case OP_STORE_TO_MEMREF: return "store";
  case OP_SAIR_ALLOC: return "alloc";
  case OP_SAIR_FREE: return "free";
  default: return NULL;
  }
}

static bool check_factor(const Form *form, const Attr *loop, const char *name, int limit, int64_t *product) {
  const Attr *factor = dict_get(loop, name);
  if (!factor) return true;
  if (factor->integer < 1 || factor->integer > limit)
    return FORM_ERROR(form, "'%s' must be between 1 and %d, but is %" PRId64, name, limit, factor->integer);
  *product *= factor->integer;
  return *product <= MAX_REPLICATION ||
         FORM_ERROR(form, "the 'unroll' and 'vectorize' factors multiply to more than the limit of %d",
                    MAX_REPLICATION);
}

static bool check_loop_keys(const Form *form, const Attr *loops) {
  if (loops->count > MAX_LOOPS)
    return FORM_ERROR(form, "the loop nest has %d loops, more than the limit of %d", loops->count, MAX_LOOPS);
  int64_t product = 1;
  for (int i = 0; i < loops->count; i++) {
    const Attr *loop = loops->items[i];
    if (!check_keys(form->context, form->op->loc, loop, LOOP_KEYS, "a loop") ||
        !check_factor(form, loop, "unroll", MAX_UNROLL, &product) ||
        !check_factor(form, loop, "vectorize", MAX_VECTORIZE, &product) ||
        !check_factor(form, loop, "private", MAX_PRIVATE_COPIES, &(int64_t){1}))
      return false;
  }
  return true;
}

static bool check_storage_keys(const Form *form, const Attr *storage) {
  for (int i = 0; i < storage->count; i++) {
    if (storage->items[i]->kind == ATTR_UNIT) continue;
    if (!check_keys(form->context, form->op->loc, storage->items[i], STORAGE_KEYS, "a storage entry")) return false;
    const char *space = dict_get(storage->items[i], "space")->string;
    if (strcmp(space, "register") != 0 && strcmp(space, "memory") != 0)
      return FORM_ERROR(form, "the space must be \"register\" or \"memory\", but is \"%s\"", space);
  }
  return true;
}

// Of an op that may not have been checked yet. -1 if it has no such list.
static int list_length(const Attr *list) { return list && list->kind == ATTR_ARRAY ? list->count : -1; }

static bool check_source(const Form *form, const Attr *source, const Value *value) {
  if (!attr_is_source(source))
    return FORM_ERROR(form, "an entry of 'operands' must be an instance, a copy or unit, but is %s",
                      attr_spelling(form->context, source));
  if (source->kind == ATTR_UNIT) return true;
  const Op *producer = value->op && value->op->block == form->op->block ? value->op : NULL;
  int count = 0;
  if (source->kind == ATTR_INSTANCE) {
    count = producer ? list_length(op_attr(producer, "instances")) : 0;
    if (count <= 0) return true;
  } else if (producer && list_length(op_attr(producer, "copies")) > value->index) {
    count = list_length(op_attr(producer, "copies")->items[value->index]);
  }
  if (source->integer >= 0 && source->integer < count) return true;
  FORM_ERROR(form, "there is no %s %" PRId64 " of this value: it has %d",
             source->kind == ATTR_COPY ? "copy" : "instance", source->integer, count < 0 ? 0 : count);
  return diag_note(form->context->diags, value->op ? value->op->loc : value->loc, "the value is defined here");
}

static bool check_sources(const Form *form, const Decisions *decisions) {
  if (form->copied) {
    if (decisions->operands) return FORM_ERROR(form, "a copy has no 'operands'; 'copy_of' gives its source");
    return !decisions->copy_of || check_source(form, decisions->copy_of, form->copied);
  }
  if (decisions->copy_of) return FORM_ERROR(form, "'copy_of' belongs in 'copies', not in 'instances'");
  const Attr *operands = decisions->operands;
  if (!operands) return true;
  if (operands->count != form->op->operand_count)
    return FORM_ERROR(form, "'operands' has %d entries, but the op has %d operands, counting its dimensions",
                      operands->count, form->op->operand_count);
  for (int i = 0; i < operands->count; i++)
    if (!check_source(form, operands->items[i], op_operand(form->op, i))) return false;
  return true;
}

static bool check_expansion(const Form *form, const char *expansion) {
  OpKind kind = form->copied ? OP_COPY : form->op->kind;
  const char *own = default_expansion(kind);
  if (!own) return FORM_ERROR(form, "%s has no expansion", form->op->name);
  if (strcmp(expansion, own) != 0)
    return FORM_ERROR(form, "the expansion of %s is \"%s\", not \"%s\"", op_infos[kind].name, own, expansion);
  if (kind == OP_SAIR_ALLOC && form->op->results[0].type->element->strides)
    return FORM_ERROR(form, "the expansion \"alloc\" needs a memref with the default layout");
  return true;
}

static bool mentions_only(const Expr *expr, int rank) {
  for (int i = 0; i < expr->operand_count; i++)
    if (!mentions_only(expr->operands[i], rank)) return false;
  return expr->kind != EXPR_DIM || expr->dim < rank;
}

static int find_loop(const Decisions *decisions, const char *name) {
  for (int i = 0; i < decisions->loop_count; i++)
    if (decisions->loops[i].name == name) return i;
  return -1;
}

static bool report_misplaced_loop(const Form *form, const Decisions *decisions, const Shape *shape,
                                  const Mapping *nest) {
  const char *problem = NULL;
  int count = 0;
  while (!problem) problem = nest_problem(form->context, shape, nest_prefix(form->context, nest, ++count));
  const LoopDecision *loop = &decisions->loops[count - 1];
  return FORM_ERROR(form, "loop \"%s\" cannot run over %s here: %s", loop->name,
                    expr_spelling(form->context, loop->iter), problem);
}

static bool check_loop_nest(const Form *form, const Decisions *decisions) {
  const Shape *shape = form->copied ? form->copied->type->shape : domain_shape(form->context, form->op);
  int rank = (int)shape->rank;
  for (int i = 0; i < decisions->loop_count; i++) {
    const LoopDecision *loop = &decisions->loops[i];
    if (find_loop(decisions, loop->name) != i) return FORM_ERROR(form, "the nest has two loops \"%s\"", loop->name);
    if (expr_contains(loop->iter, EXPR_UNKNOWN)) return FORM_ERROR(form, "loop \"%s\" runs over '?'", loop->name);
    if (!mentions_only(loop->iter, rank))
      return FORM_ERROR(form, "loop \"%s\" runs over %s, but the op has %d dimension%s", loop->name,
                        expr_spelling(form->context, loop->iter), rank, rank == 1 ? "" : "s");
  }
  const Mapping *nest = nest_of_loops(form->context, rank, decisions->loops, decisions->loop_count);
  if (nest_problem(form->context, shape, nest)) return report_misplaced_loop(form, decisions, shape, nest);
  const Mapping *point = mapping_invert(form->context, nest);
  for (int dim = 0; dim < rank; dim++) {
    if (point->exprs[dim]->kind == EXPR_NONE) return FORM_ERROR(form, "no loop runs over d%d", dim);
    if (expr_contains(point->exprs[dim], EXPR_NONE))
      return FORM_ERROR(form, "the loops skip points of d%d: its stripes must go down to a factor of 1", dim);
  }
  return true;
}

static bool check_layout(const Form *form, const Decisions *decisions, const StorageDecision *storage) {
  const Mapping *layout = storage->layout->mapping;
  if (mapping_contains(layout, EXPR_UNKNOWN)) return FORM_ERROR(form, "a layout cannot hold '?'");
  if (storage->space == SPACE_REGISTER && layout->count)
    return FORM_ERROR(form, "a register holds one element, so its layout must be empty");
  if (layout->count > MAX_RANK)
    return FORM_ERROR(form, "the layout has %d dimensions, more than the limit of %d", layout->count, MAX_RANK);
  for (int i = 0; i < layout->domain_rank; i++) {
    const char *name = storage->layout->names[i];
    if (find_loop(decisions, name) < 0)
      return FORM_ERROR(form, "the layout names loop \"%s\", which the op is not in", name);
    for (int j = 0; j < i; j++)
      if (storage->layout->names[j] == name) return FORM_ERROR(form, "the layout names loop \"%s\" twice", name);
  }
  return true;
}

static bool check_storage_entries(const Form *form, const Decisions *decisions) {
  int results = form->copied ? 1 : form->op->result_count;
  if (decisions->storage_count != results)
    return FORM_ERROR(form, "'storage' needs one entry for each result: it has %d, not %d", decisions->storage_count,
                      results);
  Map names = {.arena = form->arena};
  for (const StorageDecision *storage = decisions->storage; storage < decisions->storage + results; storage++) {
    if (storage->space == SPACE_MEMORY && !storage->name) return FORM_ERROR(form, "a buffer in memory needs a 'name'");
    if (storage->space == SPACE_REGISTER && storage->name) return FORM_ERROR(form, "a register has no 'name'");
    if (storage->name && map_get(&names, storage->name))
      return FORM_ERROR(form, "two results cannot both be stored in \"%s\"", storage->name);
    if (storage->name) map_put(&names, storage->name, storage);
    if (storage->layout && !check_layout(form, decisions, storage)) return false;
  }
  return true;
}

static bool check_decisions(const Form *form, const Attr *dict) {
  if (!check_keys(form->context, form->op->loc, dict, DECISION_KEYS, form->copied ? "a copy" : "an instance"))
    return false;
  const Attr *loops = dict_get(dict, "loop_nest"), *storage = dict_get(dict, "storage");
  if ((loops && !check_loop_keys(form, loops)) || (storage && !check_storage_keys(form, storage))) return false;
  Decisions decisions = decisions_read(form->arena, dict);
  if (!check_sources(form, &decisions)) return false;
  if (!form->copied && !op_has(form->op, COMPUTES) && dict->count > (decisions.operands != NULL))
    return FORM_ERROR(form, "%s computes nothing, so its instances take only 'operands'", form->op->name);
  if (decisions.expansion && !check_expansion(form, decisions.expansion)) return false;
  if (loops && !check_loop_nest(form, &decisions)) return false;
  return !storage || check_storage_entries(form, &decisions);
}

static bool check_list(const Form *form, const Attr *list) {
  if (list->kind != ATTR_ARRAY)
    return FORM_ERROR(form, "%s must be an array of dictionaries",
                      form->copied ? "each list of copies" : "'instances'");
  for (int i = 0; i < list->count; i++)
    if (!check_decisions(form, list->items[i])) return false;
  return true;
}

static bool check_instances(const Form *form, const Attr *instances) {
  if (!check_list(form, instances)) return false;
  OpKind kind = form->op->kind;
  if (kind == OP_EXIT && instances->count != 1) return FORM_ERROR(form, "sair.exit must have exactly one instance");
  if ((kind == OP_TO_MEMREF || kind == OP_STORE_TO_MEMREF) && instances->count > 1)
    return FORM_ERROR(form, "%s can have only one instance", form->op->name);
  return true;
}

static bool check_copies(Form form, const Attr *copies) {
  if (list_length(copies) != form.op->result_count)
    return FORM_ERROR(&form, "'copies' must be an array with one list for each result, of which there are %d",
                      form.op->result_count);
  for (int i = 0; i < copies->count; i++) {
    form.copied = op_result(form.op, i);
    if (form.copied->type->kind != TYPE_VALUE) return FORM_ERROR(&form, "a range has no copies");
    if (!check_list(&form, copies->items[i])) return false;
  }
  return true;
}

bool check_decision_form(Context *context, Arena *arena, const Op *op) {
  Form form = {context, arena, op, NULL};
  const Attr *instances = op_attr(op, "instances"), *copies = op_attr(op, "copies");
  return (!instances || check_instances(&form, instances)) && (!copies || check_copies(form, copies));
}
