// Spells out each `map_reduce` as the chain that it stands for, with an `fby` and a `proj_last` for each result:
//   %r = map_reduce %init reduce[Q] %x BODY   →   %acc = fby %init then[Q] %next
//                                                 %next = map[Q] %acc, %x BODY
//                                                 %r = proj_last of[Q] %next
// Instance k of each new op reads instance k of the others. With no reduced dimension the map alone says it all.
#include "lowering/canonical/canonical.h"
#include "lowering/rewrite/rewrite.h"

typedef struct {
  Builder b;
  Op *reduction, *map;
  Domain domain;
  int rank;
  bool folds; // Whether the reduction has reduced dimensions.
} ReduceExpansion;

// What instance `instance` of the reduction reads as its operand `operand`.
static const Attr *old_source(const ReduceExpansion *e, int instance, int operand) {
  const Attr *sources = op_decisions(e->b.context->arena, e->reduction, instance).operands;
  return sources ? sources->items[operand] : attr_source(e->b.context, ATTR_INSTANCE, 0);
}

// Gives `op` the instances of the reduction; only the map gets their decisions. Input i of `op` comes from where
// operand `origins[i]` of the reduction did, or if that is negative, from the same instance of another new op.
static void set_instances(const ReduceExpansion *e, Op *op, const int *origins) {
  Context *context = e->b.context;
  const Attr *old = op_attr(e->reduction, "instances");
  if (!old || !old->count) return;
  const Attr **instances = ARENA_NEW(context->arena, const Attr *, old->count);
  for (int k = 0; k < old->count; k++) {
    const Attr **sources = ARENA_NEW(context->arena, const Attr *, op->operand_count);
    for (int i = 0; i < op->operand_count; i++) {
      int origin = i < e->rank ? i : origins[i - e->rank];
      sources[i] = origin < 0 ? attr_source(context, ATTR_INSTANCE, k) : old_source(e, k, origin);
    }
    instances[k] = op == e->map ? old->items[k] : attr_dict(context, NULL, 0);
    if (k > 0 || dict_get(old->items[k], "operands"))
      instances[k] = dict_set(context, instances[k], "operands", attr_array(context, sources, op->operand_count));
  }
  op_set_attr(context, op, "instances", attr_array(context, instances, old->count));
}

// The map reads the inits as its accumulators, until `build_accumulator` replaces them.
static void build_map(ReduceExpansion *e) {
  Context *context = e->b.context;
  int count = input_count(e->reduction), result_count = e->reduction->result_count;
  Input *inputs = ARENA_NEW(context->arena, Input, count);
  int *origins = ARENA_NEW(context->arena, int, count);
  const Type **elements = ARENA_NEW(context->arena, const Type *, result_count);
  for (int i = 0; i < count; i++) {
    inputs[i] = op_input(e->reduction, i);
    origins[i] = i < result_count && e->folds ? -1 : e->rank + i;
    if (i < result_count) elements[i] = inputs[i].value->type->element;
  }
  Domain whole = {e->domain.ranges, e->rank, e->domain.shape};
  e->map = build_domain_op(&e->b, OP_MAP, whole, inputs, count, elements, result_count);
  e->map->regions[0] = (Region){.op = e->map};
  region_take(&e->map->regions[0], &e->reduction->regions[0]);
  op_inherit_attrs(context, e->map, e->reduction);
  set_instances(e, e->map, origins);
}

static void build_accumulator(const ReduceExpansion *e, int result) {
  Context *context = e->b.context;
  Builder b = builder_before(context, e->map);
  Input inputs[] = {op_input(e->reduction, result), input_identity(context, op_result(e->map, result), e->rank)};
  Op *fby = build_domain_op(&b, OP_FBY, e->domain, inputs, 2, &inputs[0].value->type->element, 1);
  set_instances(e, fby, (int[]){e->rank + result, -1});
  op_set_input(context, e->map, result, input_identity(context, op_result(fby, 0), e->rank));
}

static Value *build_last(ReduceExpansion *e, int result) {
  Context *context = e->b.context;
  Input next = input_identity(context, op_result(e->map, result), e->rank);
  Op *last = build_domain_op(&e->b, OP_PROJ_LAST, e->domain, &next, 1, &next.value->type->element, 1);
  set_instances(e, last, (int[]){-1});
  const Attr *copies = op_attr(e->reduction, "copies");
  if (copies) op_set_attr(context, last, "copies", attr_array(context, &copies->items[result], 1));
  last->results[0].name = op_result(e->reduction, result)->name;
  return op_result(last, 0);
}

static void expand_reduction(Context *context, Op *reduction) {
  ReduceExpansion e = {
      .b = builder_before(context, reduction), .reduction = reduction, .domain = op_domain(context, reduction)};
  e.rank = domain_rank(reduction);
  e.folds = e.domain.parallel_rank < e.rank;
  build_map(&e);
  Value **results = op_result_values(context->arena, e.map);
  for (int i = 0; e.folds && i < reduction->result_count; i++) {
    build_accumulator(&e, i);
    results[i] = build_last(&e, i);
  }
  if (!e.folds) op_set_attr(context, e.map, "copies", op_attr(reduction, "copies"));
  op_replace(reduction, results);
}

void lower_map_reduce(Context *context, Op *module) {
  OpList reductions = op_collect(context->arena, module, OP_MAP_REDUCE);
  VEC_EACH (reduction, reductions) expand_reduction(context, *reduction);
}
