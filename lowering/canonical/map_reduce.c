// Spells out each `map_reduce` as the chain that it stands for, with an `fby` and a `proj_last` for each result:
//   %r = map_reduce %init reduce[Q] %x BODY   →   %acc = fby %init then[Q] %next
//                                                 %next = map[Q] %acc, %x BODY
//                                                 %r = proj_last of[Q] %next
// Instance k of each new op reads instance k of the others. With no reduced dimension the map alone says it all.
#include "lowering/canonical/canonical.h"
#include "lowering/canonical/rewriter.h"
#include "sair/dialects/dialects.h"

typedef struct {
  Builder b;
  Op *reduction, *map;
  Domain domain;
  int rank;
  bool folds; // Whether it has reduced dimensions.
} Lowering;

// What instance `instance` of the reduction reads as its operand `operand`.
static const Attr *old_source(const Lowering *l, int instance, int operand) {
  const Attr *sources = op_decisions(l->b.context->arena, l->reduction, instance).operands;
  return sources ? sources->items[operand] : attr_source(l->b.context, ATTR_INSTANCE, 0);
}

// Gives `op` the instances of the reduction; only the map gets their decisions. Input i of `op` comes from where
// operand `origins[i]` of the reduction did, or if that is negative, from the same instance of another new op.
static void set_instances(const Lowering *l, Op *op, const int *origins) {
  Context *context = l->b.context;
  const Attr *old = op_attr(l->reduction, "instances");
  if (!old || !old->count) return;
  const Attr **instances = ARENA_NEW(context->arena, const Attr *, old->count);
  for (int k = 0; k < old->count; k++) {
    const Attr **sources = ARENA_NEW(context->arena, const Attr *, op->operand_count);
    for (int i = 0; i < op->operand_count; i++) {
      int origin = i < l->rank ? i : origins[i - l->rank];
      sources[i] = origin < 0 ? attr_source(context, ATTR_INSTANCE, k) : old_source(l, k, origin);
    }
    instances[k] = op == l->map ? old->items[k] : attr_dict(context, NULL, 0);
    if (k > 0 || dict_get(old->items[k], "operands"))
      instances[k] = dict_set(context, instances[k], "operands", attr_array(context, sources, op->operand_count));
  }
  op_set_attr(context, op, "instances", attr_array(context, instances, old->count));
}

// Its accumulators are the inits, until `build_accumulator` replaces them.
static void build_map(Lowering *l) {
  Context *context = l->b.context;
  int count = input_count(l->reduction), result_count = l->reduction->result_count;
  Input *inputs = ARENA_NEW(context->arena, Input, count);
  int *origins = ARENA_NEW(context->arena, int, count);
  const Type **elements = ARENA_NEW(context->arena, const Type *, result_count);
  for (int i = 0; i < count; i++) {
    inputs[i] = op_input(l->reduction, i);
    origins[i] = i < result_count && l->folds ? -1 : l->rank + i;
    if (i < result_count) elements[i] = inputs[i].value->type->element;
  }
  Domain whole = {l->domain.ranges, l->rank, l->domain.shape};
  l->map = build_domain_op(&l->b, OP_MAP, whole, inputs, count, elements, result_count);
  l->map->regions[0] = (Region){.op = l->map};
  region_take(&l->map->regions[0], &l->reduction->regions[0]);
  op_inherit_attrs(context, l->map, l->reduction);
  set_instances(l, l->map, origins);
}

static void build_accumulator(const Lowering *l, int result) {
  Context *context = l->b.context;
  Builder b = builder_before(context, l->map);
  Input inputs[] = {op_input(l->reduction, result), input_identity(context, op_result(l->map, result), l->rank)};
  Op *fby = build_domain_op(&b, OP_FBY, l->domain, inputs, 2, &inputs[0].value->type->element, 1);
  set_instances(l, fby, (int[]){l->rank + result, -1});
  op_set_input(context, l->map, result, input_identity(context, op_result(fby, 0), l->rank));
}

static Value *build_last(Lowering *l, int result) {
  Context *context = l->b.context;
  Input next = input_identity(context, op_result(l->map, result), l->rank);
  Op *last = build_domain_op(&l->b, OP_PROJ_LAST, l->domain, &next, 1, &next.value->type->element, 1);
  set_instances(l, last, (int[]){-1});
  const Attr *copies = op_attr(l->reduction, "copies");
  if (copies) op_set_attr(context, last, "copies", attr_array(context, &copies->items[result], 1));
  last->results[0].name = op_result(l->reduction, result)->name;
  return op_result(last, 0);
}

static void lower(Context *context, Op *reduction) {
  Lowering l = {
      .b = builder_before(context, reduction), .reduction = reduction, .domain = op_domain(context, reduction)};
  l.rank = domain_rank(reduction);
  l.folds = l.domain.parallel_rank < l.rank;
  build_map(&l);
  Value **results = op_result_values(context->arena, l.map);
  for (int i = 0; l.folds && i < reduction->result_count; i++) {
    build_accumulator(&l, i);
    results[i] = build_last(&l, i);
  }
  if (!l.folds) op_set_attr(context, l.map, "copies", op_attr(reduction, "copies"));
  op_replace(reduction, results);
}

void lower_map_reduce(Context *context, Op *module) {
  OpList reductions = op_collect(context->arena, module, OP_MAP_REDUCE);
  VEC_EACH (reduction, reductions) lower(context, *reduction);
}
