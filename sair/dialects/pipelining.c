#include "sair/dialects/pipelining.h"

bool op_is_in_pipeline(const Op *op) {
  do op = op_parent(op);
  while (op && !loop_is_stage(op));
  return op;
}

static int64_t integer_entry(const Attr *dict, const char *name) {
  const Attr *entry = dict_get(dict, name);
  return entry ? entry->integer : 0;
}

StageDecision stage_decision(const Op *loop) {
  const Attr *dict = op_attr(loop, MARK_PIPELINE), *overlap = dict_get(dict, "overlap");
  SharedLoop shared = {.name = dict_get(dict, "name")->string,
                       .tile = integer_entry(dict, "tile"),
                       .steps = integer_entry(dict, "steps"),
                       .skew = integer_entry(dict, "skew"),
                       .parallel = dict_get(dict, "parallel")};
  return (StageDecision){shared, integer_entry(dict, "ahead"), overlap ? overlap->ints[0] : 0,
                         overlap ? overlap->ints[1] : 0};
}

bool stage_is_first(const Op *loop) {
  const Op *before = loop->prev;
  while (before && !loop_is_stage(before)) before = before->prev;
  return !before || stage_decision(before).shared.name != stage_decision(loop).shared.name;
}

static const Attr *unless_zero(Context *context, int64_t number) { return number ? attr_i64(context, number) : NULL; }

void stage_set_decision(Context *context, Op *loop, const StageDecision *decision) {
  const SharedLoop *shared = &decision->shared;
  int64_t overlap[] = {decision->before, decision->after};
  NamedAttr entries[] = {
      {"name", attr_string(context, shared->name)},
      {"tile", unless_zero(context, shared->tile)},
      {"steps", unless_zero(context, shared->steps)},
      {"skew", unless_zero(context, shared->skew)},
      {"parallel", shared->parallel ? attr_unit(context) : NULL},
      {"ahead", unless_zero(context, decision->ahead)},
      {"overlap", overlap[0] || overlap[1] ? attr_i64s(context, overlap, 2) : NULL},
  };
  op_set_attr(context, loop, MARK_PIPELINE, attr_dict(context, entries, COUNT_OF(entries)));
}

const int64_t *window_sizes(const Value *memref) {
  const Attr *window = value_is(memref, OP_ALLOC) ? op_attr(memref->op, MARK_WINDOW) : NULL;
  return window && window->kind == ATTR_INTS && window->count == memref->type->rank ? window->ints : NULL;
}
