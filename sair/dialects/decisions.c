// Converts decisions between attributes and structs. An absent key is zero in the struct, and a zero is left out of the
// attribute.
#include "sair/dialects/decisions.h"

#include <string.h>

// Instances and copies

static const char *string_entry(const Attr *dict, const char *name) {
  const Attr *entry = dict_get(dict, name);
  return entry ? entry->string : NULL;
}

static int64_t integer_entry(const Attr *dict, const char *name) {
  const Attr *entry = dict_get(dict, name);
  return entry ? entry->integer : 0;
}

static LoopDecision loop_read(const Attr *dict) {
  return (LoopDecision){
      .name = string_entry(dict, "name"),
      .iter = dict_get(dict, "iter")->expr,
      .unroll = integer_entry(dict, "unroll"),
      .vectorize = integer_entry(dict, "vectorize"),
      .parallel = dict_get(dict, "parallel"),
      .align = dict_get(dict, "align"),
      .private_copies = integer_entry(dict, "private"),
  };
}

static StorageDecision storage_read(const Attr *entry) {
  if (entry->kind == ATTR_UNIT) return (StorageDecision){0};
  MemorySpace space = strcmp(string_entry(entry, "space"), "memory") ? SPACE_REGISTER : SPACE_MEMORY;
  return (StorageDecision){space, string_entry(entry, "name"), dict_get(entry, "layout")};
}

Decisions decisions_read(Arena *arena, const Attr *dict) {
  const Attr *loops = dict_get(dict, "loop_nest"), *storage = dict_get(dict, "storage");
  Decisions decisions = {
      .has_sequence = dict_get(dict, "sequence"),
      .has_loops = loops,
      .sequence = integer_entry(dict, "sequence"),
      .expansion = string_entry(dict, "expansion"),
      .operands = dict_get(dict, "operands"),
      .copy_of = dict_get(dict, "copy_of"),
  };
  if (loops) {
    decisions.loop_count = loops->count;
    decisions.loops = ARENA_NEW(arena, LoopDecision, loops->count);
    for (int i = 0; i < loops->count; i++) decisions.loops[i] = loop_read(loops->items[i]);
  }
  if (storage) {
    decisions.storage_count = storage->count;
    decisions.storage = ARENA_NEW(arena, StorageDecision, storage->count);
    for (int i = 0; i < storage->count; i++) decisions.storage[i] = storage_read(storage->items[i]);
  }
  return decisions;
}

static const Attr *optional_string(Context *context, const char *string) {
  return string ? attr_string(context, string) : NULL;
}

static const Attr *loop_attr(Context *context, const LoopDecision *loop) {
  NamedAttr entries[] = {
      {"name", attr_string(context, loop->name)},
      {"iter", attr_mapping_expr(context, loop->iter)},
      {"unroll", loop->unroll ? attr_i64(context, loop->unroll) : NULL},
      {"vectorize", loop->vectorize ? attr_i64(context, loop->vectorize) : NULL},
      {"align", loop->align ? attr_unit(context) : NULL},
      {"parallel", loop->parallel ? attr_unit(context) : NULL},
      {"private", loop->private_copies ? attr_i64(context, loop->private_copies) : NULL},
  };
  return attr_dict(context, entries, COUNT_OF(entries));
}

static const Attr *storage_attr(Context *context, const StorageDecision *storage) {
  if (storage->space == SPACE_UNDECIDED) return attr_unit(context);
  NamedAttr entries[] = {
      {"space", attr_string(context, storage->space == SPACE_MEMORY ? "memory" : "register")},
      {"name", optional_string(context, storage->name)},
      {"layout", storage->layout},
  };
  return attr_dict(context, entries, COUNT_OF(entries));
}

const Attr *decisions_attr(Context *context, const Decisions *decisions) {
  const Attr **loops = ARENA_NEW(context->arena, const Attr *, decisions->loop_count);
  for (int i = 0; i < decisions->loop_count; i++) loops[i] = loop_attr(context, &decisions->loops[i]);
  const Attr **storage = ARENA_NEW(context->arena, const Attr *, decisions->storage_count);
  for (int i = 0; i < decisions->storage_count; i++) storage[i] = storage_attr(context, &decisions->storage[i]);
  NamedAttr entries[] = {
      {"sequence", decisions->has_sequence ? attr_i64(context, decisions->sequence) : NULL},
      {"loop_nest", decisions->has_loops ? attr_array(context, loops, decisions->loop_count) : NULL},
      {"storage", decisions->storage ? attr_array(context, storage, decisions->storage_count) : NULL},
      {"expansion", optional_string(context, decisions->expansion)},
      {"operands", decisions->operands},
      {"copy_of", decisions->copy_of},
  };
  return attr_dict(context, entries, COUNT_OF(entries));
}

int instance_count(const Op *op) {
  const Attr *instances = op_attr(op, "instances");
  return instances && instances->count ? instances->count : 1;
}

Decisions op_decisions(Arena *arena, const Op *op, int instance) {
  const Attr *instances = op_attr(op, "instances");
  return decisions_read(arena, instances && instances->count ? instances->items[instance] : NULL);
}

void op_set_decisions(Context *context, Op *op, const Decisions *decisions) {
  const Attr *instance = decisions_attr(context, decisions);
  op_set_attr(context, op, "instances", attr_array(context, &instance, 1));
}

static bool has_decisions(const Op *op) {
  const Attr *instances = op_attr(op, "instances"), *copies = op_attr(op, "copies");
  if (instances && instances->count && (instances->count > 1 || instances->items[0]->count)) return true;
  for (int i = 0; copies && i < copies->count; i++)
    if (copies->items[i]->count) return true;
  return false;
}

bool program_has_decisions(const Op *program) {
  FOR_EACH_OP (op, op_body(program))
    if (has_decisions(op)) return true;
  return false;
}

// Pipelines

bool op_is_in_pipeline(const Op *op) {
  do op = op_parent(op);
  while (op && !loop_is_stage(op));
  return op;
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
