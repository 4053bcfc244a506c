// Checks that each `instances` and `copies` attribute is well formed by itself, so that `decisions_read` may trust it.
// These are the rules `known-keys`, `compute-only`, `instances-exist`, `own-expansion`, `nest-covers-domain` and
// `storage-form`.
//   sair.map[d0:%i] … {loop_nest = [{name = "tile", iter = stripe(d0, [8])}]}       skips 7 points in 8, and is refused
#include "sair/analysis/legality.h"
#include "sair/analysis/nests.h"
#include "sair/analysis/rules.h"

#include <inttypes.h>
#include <string.h>

// Dictionaries

static bool attr_is_source(const Attr *attr) {
  return attr->kind == ATTR_INSTANCE || attr->kind == ATTR_COPY || attr->kind == ATTR_UNIT;
}

static bool has_kind(const Attr *attr, AttrKind kind) {
  if (kind == ATTR_INSTANCE) return attr_is_source(attr);
  if (attr->kind != kind) return false;
  return kind != ATTR_SCALAR || (attr->type->kind == TYPE_INTEGER && attr->type->bits == 64);
}

static bool report_unknown_key(Context *context, Location loc, const char *name, const AttrKey *keys,
                               const char *what) {
  Text known = {.arena = context->arena};
  for (const AttrKey *key = keys; key->name; key++) text_printf(&known, "%s'%s'", key == keys ? "" : ", ", key->name);
  return diag_error(context->diags, loc, "%s has no key '%s'; its keys are %s", what, name, text_string(&known));
}

bool check_keys(Context *context, Location loc, const Attr *dict, const AttrKey *keys, const char *what) {
  Diagnostics *diags = context->diags;
  if (dict->kind != ATTR_DICT)
    return diag_error(diags, loc, "%s must be a dictionary, but is %s", what, attr_spelling(context, dict));
  for (const NamedAttr *entry = dict->entries; entry < dict->entries + dict->count; entry++) {
    const AttrKey *key = keys;
    while (key->name && strcmp(key->name, entry->name) != 0) key++;
    if (!key->name) return report_unknown_key(context, loc, entry->name, keys, what);
    if (!has_kind(entry->value, key->kind))
      return diag_error(diags, loc, "'%s' must be %s, but is %s", key->name, key->expected,
                        attr_spelling(context, entry->value));
  }
  for (const AttrKey *key = keys; key->name; key++)
    if (key->is_required && !dict_get(dict, key->name))
      return diag_error(diags, loc, "%s needs a '%s'", what, key->name);
  return true;
}

// Instances and copies

// The op, or the copy of its result, that a dictionary of decisions is about.
typedef struct {
  Context *context;
  Arena *arena;
  const Op *op;
  const Value *copied; // For an entry of `copies`; else null.
} DecisionSite;

#define FORM_ERROR(site, ...) diag_error((site)->context->diags, (site)->op->loc, __VA_ARGS__)

static const AttrKey DECISION_KEYS[] = {
    {"sequence", ATTR_SCALAR, "an i64", false},
    {"loop_nest", ATTR_ARRAY, "an array", false},
    {"storage", ATTR_ARRAY, "an array", false},
    {"expansion", ATTR_STRING, "a string", false},
    {"operands", ATTR_ARRAY, "an array", false},
    {"copy_of", ATTR_INSTANCE, "an instance, a copy or unit", false},
    {0},
};
static const AttrKey LOOP_KEYS[] = {
    {"name", ATTR_STRING, "a string", true},
    {"iter", ATTR_MAPPING_EXPR, "a #sair.mapping_expr", true},
    {"unroll", ATTR_SCALAR, "an i64", false},
    {"vectorize", ATTR_SCALAR, "an i64", false},
    {"align", ATTR_UNIT, "given without a value", false},
    {"parallel", ATTR_UNIT, "given without a value", false},
    {"private", ATTR_SCALAR, "an i64", false},
    {0},
};
static const AttrKey STORAGE_KEYS[] = {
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

static bool check_factor(const DecisionSite *site, const Attr *loop, const char *name, int limit, int64_t *product) {
  const Attr *factor = dict_get(loop, name);
  if (!factor) return true;
  if (factor->integer < 1 || factor->integer > limit)
    return FORM_ERROR(site, "'%s' must be between 1 and %d, but is %" PRId64, name, limit, factor->integer);
  *product *= factor->integer;
  return *product <= MAX_REPLICATION ||
         FORM_ERROR(site, "the 'unroll' and 'vectorize' factors multiply to more than the limit of %d",
                    MAX_REPLICATION);
}

static bool check_loop_keys(const DecisionSite *site, const Attr *loops) {
  if (loops->count > MAX_LOOPS)
    return FORM_ERROR(site, "the loop nest has %d loops, more than the limit of %d", loops->count, MAX_LOOPS);
  int64_t product = 1;
  for (int i = 0; i < loops->count; i++) {
    const Attr *loop = loops->items[i];
    if (!check_keys(site->context, site->op->loc, loop, LOOP_KEYS, "a loop") ||
        !check_factor(site, loop, "unroll", MAX_UNROLL, &product) ||
        !check_factor(site, loop, "vectorize", MAX_VECTORIZE, &product) ||
        !check_factor(site, loop, "private", MAX_PRIVATE_COPIES, &(int64_t){1}))
      return false;
  }
  return true;
}

static bool check_storage_keys(const DecisionSite *site, const Attr *storage) {
  for (int i = 0; i < storage->count; i++) {
    if (storage->items[i]->kind == ATTR_UNIT) continue;
    if (!check_keys(site->context, site->op->loc, storage->items[i], STORAGE_KEYS, "a storage entry")) return false;
    const char *space = dict_get(storage->items[i], "space")->string;
    if (strcmp(space, "register") != 0 && strcmp(space, "memory") != 0)
      return FORM_ERROR(site, "the space must be \"register\" or \"memory\", but is \"%s\"", space);
  }
  return true;
}

// The length of a list that may not have been checked yet. -1 if it is absent, or no list.
static int list_length(const Attr *list) { return list && list->kind == ATTR_ARRAY ? list->count : -1; }

static bool check_source(const DecisionSite *site, const Attr *source, const Value *value) {
  if (!attr_is_source(source))
    return FORM_ERROR(site, "an entry of 'operands' must be an instance, a copy or unit, but is %s",
                      attr_spelling(site->context, source));
  if (source->kind == ATTR_UNIT) return true;
  const Op *producer = value->op && value->op->block == site->op->block ? value->op : NULL;
  int count = 0;
  if (source->kind == ATTR_INSTANCE) {
    count = producer ? list_length(op_attr(producer, "instances")) : 0;
    if (count <= 0) return true;
  } else if (producer && list_length(op_attr(producer, "copies")) > value->index) {
    count = list_length(op_attr(producer, "copies")->items[value->index]);
  }
  if (source->integer >= 0 && source->integer < count) return true;
  FORM_ERROR(site, "there is no %s %" PRId64 " of this value: it has %d",
             source->kind == ATTR_COPY ? "copy" : "instance", source->integer, count < 0 ? 0 : count);
  return diag_note(site->context->diags, value->op ? value->op->loc : value->loc, "the value is defined here");
}

static bool check_sources(const DecisionSite *site, const Decisions *decisions) {
  if (site->copied) {
    if (decisions->operands) return FORM_ERROR(site, "a copy has no 'operands'; 'copy_of' gives its source");
    return !decisions->copy_of || check_source(site, decisions->copy_of, site->copied);
  }
  if (decisions->copy_of) return FORM_ERROR(site, "'copy_of' belongs in 'copies', not in 'instances'");
  const Attr *operands = decisions->operands;
  if (!operands) return true;
  if (operands->count != site->op->operand_count)
    return FORM_ERROR(site, "'operands' has %d entries, but the op has %d operands, counting its dimensions",
                      operands->count, site->op->operand_count);
  for (int i = 0; i < operands->count; i++)
    if (!check_source(site, operands->items[i], op_operand(site->op, i))) return false;
  return true;
}

static bool check_expansion(const DecisionSite *site, const char *expansion) {
  OpKind kind = site->copied ? OP_COPY : site->op->kind;
  const char *own = default_expansion(kind);
  if (!own) return FORM_ERROR(site, "%s has no expansion", site->op->name);
  if (strcmp(expansion, own) != 0)
    return FORM_ERROR(site, "the expansion of %s is \"%s\", not \"%s\"", op_infos[kind].name, own, expansion);
  if (kind == OP_SAIR_ALLOC && site->op->results[0].type->element->strides)
    return FORM_ERROR(site, "the expansion \"alloc\" needs a memref with the default layout");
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

static bool report_misplaced_loop(const DecisionSite *site, const Decisions *decisions, const Shape *shape,
                                  const Mapping *nest) {
  const char *problem = NULL;
  int count = 0;
  while (!problem) problem = nest_problem(site->context, shape, nest_prefix(site->context, nest, ++count));
  const LoopDecision *loop = &decisions->loops[count - 1];
  return FORM_ERROR(site, "loop \"%s\" cannot run over %s here: %s", loop->name,
                    expr_spelling(site->context, loop->iter), problem);
}

static bool check_loop_nest(const DecisionSite *site, const Decisions *decisions) {
  const Shape *shape = site->copied ? site->copied->type->shape : domain_shape(site->context, site->op);
  int rank = (int)shape->rank;
  for (int i = 0; i < decisions->loop_count; i++) {
    const LoopDecision *loop = &decisions->loops[i];
    if (find_loop(decisions, loop->name) != i) return FORM_ERROR(site, "the nest has two loops \"%s\"", loop->name);
    if (expr_contains(loop->iter, EXPR_UNKNOWN)) return FORM_ERROR(site, "loop \"%s\" runs over '?'", loop->name);
    if (!mentions_only(loop->iter, rank))
      return FORM_ERROR(site, "loop \"%s\" runs over %s, but the op has %d dimension%s", loop->name,
                        expr_spelling(site->context, loop->iter), rank, rank == 1 ? "" : "s");
  }
  const Mapping *nest = nest_of_loops(site->context, rank, decisions->loops, decisions->loop_count);
  if (nest_problem(site->context, shape, nest)) return report_misplaced_loop(site, decisions, shape, nest);
  const Mapping *point = mapping_invert(site->context, nest);
  for (int dim = 0; dim < rank; dim++) {
    if (point->exprs[dim]->kind == EXPR_NONE) return FORM_ERROR(site, "no loop runs over d%d", dim);
    if (expr_contains(point->exprs[dim], EXPR_NONE))
      return FORM_ERROR(site, "the loops skip points of d%d: its stripes must go down to a factor of 1", dim);
  }
  return true;
}

static bool check_layout(const DecisionSite *site, const Decisions *decisions, const StorageDecision *storage) {
  const Mapping *layout = storage->layout->mapping;
  if (mapping_contains(layout, EXPR_UNKNOWN)) return FORM_ERROR(site, "a layout cannot hold '?'");
  if (storage->space == SPACE_REGISTER && layout->count)
    return FORM_ERROR(site, "a register holds one element, so its layout must be empty");
  if (layout->count > MAX_RANK)
    return FORM_ERROR(site, "the layout has %d dimensions, more than the limit of %d", layout->count, MAX_RANK);
  for (int i = 0; i < layout->domain_rank; i++) {
    const char *name = storage->layout->names[i];
    if (find_loop(decisions, name) < 0)
      return FORM_ERROR(site, "the layout names loop \"%s\", which the op is not in", name);
    for (int j = 0; j < i; j++)
      if (storage->layout->names[j] == name) return FORM_ERROR(site, "the layout names loop \"%s\" twice", name);
  }
  return true;
}

static bool check_storage_entries(const DecisionSite *site, const Decisions *decisions) {
  int results = site->copied ? 1 : site->op->result_count;
  if (decisions->storage_count != results)
    return FORM_ERROR(site, "'storage' needs one entry for each result: it has %d, not %d", decisions->storage_count,
                      results);
  Map names = {.arena = site->arena};
  for (const StorageDecision *storage = decisions->storage; storage < decisions->storage + results; storage++) {
    if (storage->space == SPACE_MEMORY && !storage->name) return FORM_ERROR(site, "a buffer in memory needs a 'name'");
    if (storage->space == SPACE_REGISTER && storage->name) return FORM_ERROR(site, "a register has no 'name'");
    if (storage->name && map_get(&names, storage->name))
      return FORM_ERROR(site, "two results cannot both be stored in \"%s\"", storage->name);
    if (storage->name) map_put(&names, storage->name, storage);
    if (storage->layout && !check_layout(site, decisions, storage)) return false;
  }
  return true;
}

static bool check_decisions(const DecisionSite *site, const Attr *dict) {
  if (!check_keys(site->context, site->op->loc, dict, DECISION_KEYS, site->copied ? "a copy" : "an instance"))
    return false;
  const Attr *loops = dict_get(dict, "loop_nest"), *storage = dict_get(dict, "storage");
  if ((loops && !check_loop_keys(site, loops)) || (storage && !check_storage_keys(site, storage))) return false;
  Decisions decisions = decisions_read(site->arena, dict);
  if (!check_sources(site, &decisions)) return false;
  if (!site->copied && !op_has(site->op, COMPUTES) && dict->count > (decisions.operands != NULL))
    return FORM_ERROR(site, "%s computes nothing, so its instances take only 'operands'", site->op->name);
  if (decisions.expansion && !check_expansion(site, decisions.expansion)) return false;
  if (loops && !check_loop_nest(site, &decisions)) return false;
  return !storage || check_storage_entries(site, &decisions);
}

static bool check_list(const DecisionSite *site, const Attr *list) {
  if (list->kind != ATTR_ARRAY)
    return FORM_ERROR(site, "%s must be an array of dictionaries",
                      site->copied ? "each list of copies" : "'instances'");
  for (int i = 0; i < list->count; i++)
    if (!check_decisions(site, list->items[i])) return false;
  return true;
}

static bool check_instances(const DecisionSite *site, const Attr *instances) {
  if (!check_list(site, instances)) return false;
  OpKind kind = site->op->kind;
  if (kind == OP_EXIT && instances->count != 1) return FORM_ERROR(site, "sair.exit must have exactly one instance");
  if ((kind == OP_TO_MEMREF || kind == OP_STORE_TO_MEMREF) && instances->count > 1)
    return FORM_ERROR(site, "%s can have only one instance", site->op->name);
  return true;
}

static bool check_copies(DecisionSite site, const Attr *copies) {
  if (list_length(copies) != site.op->result_count)
    return FORM_ERROR(&site, "'copies' must be an array with one list for each result, of which there are %d",
                      site.op->result_count);
  for (int i = 0; i < copies->count; i++) {
    site.copied = op_result(site.op, i);
    if (site.copied->type->kind != TYPE_VALUE) return FORM_ERROR(&site, "a range has no copies");
    if (!check_list(&site, copies->items[i])) return false;
  }
  return true;
}

bool check_decision_form(Context *context, Arena *arena, const Op *op) {
  DecisionSite site = {context, arena, op, NULL};
  const Attr *instances = op_attr(op, "instances"), *copies = op_attr(op, "copies");
  return (!instances || check_instances(&site, instances)) && (!copies || check_copies(site, copies));
}
