// Gives a `sair.map` each input once and each result once, and none that is not used.
//   %a, %b = map %x(d0), %x(d0), %y(d0) { ^bb0(%i, %p, %q, %r): return %p + %q, %p + %q }
//   →   %a = map %x(d0) { ^bb0(%i, %p): return %p + %p }
#include "lowering/canonical/rewriter.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/support/support.h"

// Equal for two inputs or results exactly if they have one `identity`, and the same entry in each instance's `list`.
static const void *entry_key(Context *context, const Op *map, const void *const identity[2], const char *list,
                             int index) {
  const Attr *instances = op_attr(map, "instances");
  int count = instances ? instances->count : 0;
  const void **parts = ARENA_NEW(context->arena, const void *, 2 + count);
  parts[0] = identity[0];
  parts[1] = identity[1];
  for (int i = 0; i < count; i++) {
    const Attr *entries = dict_get(instances->items[i], list);
    parts[2 + i] = entries ? entries->items[index] : NULL;
  }
  return INTERN_ARRAY(context, parts, 2 + count);
}

// Redirects the uses of each repeated result to the first, and returns the results that are still used.
static IntList merge_results(Rewriter *rewriter, Op *map) {
  Map first = {.arena = rewriter->scratch};
  IntList kept = {0};
  for (int i = 0; i < map->result_count; i++) {
    Value *result = op_result(map, i);
    if (!result->first_use) continue;
    const void *key = entry_key(rewriter->context, map, (const void *[]){body_result(map, i), NULL}, "storage", i);
    Value *same = map_get(&first, key);
    if (same && !replacement_changes_empty_projection(result, same)) {
      value_replace_uses(result, same);
      continue;
    }
    map_put(&first, key, result);
    VEC_PUSH(rewriter->scratch, &kept, i);
  }
  return kept;
}

// Likewise for the arguments of the body. Returns operand numbers, those of the dimensions included.
static IntList merge_operands(Rewriter *rewriter, Op *map) {
  Map first = {.arena = rewriter->scratch};
  IntList kept = {0};
  int rank = domain_rank(map);
  for (int dim = 0; dim < rank; dim++) VEC_PUSH(rewriter->scratch, &kept, dim);
  for (int i = 0; i < input_count(map); i++) {
    Input input = op_input(map, i);
    // An input that the body ignores may still put the map in order, or give a placeholder its range.
    bool matters = map_get(&rewriter->orders_effects, input.value->op) || op_has_placeholder(map);
    if (!body_input(map, i)->first_use && !matters) continue;
    const void *key =
        entry_key(rewriter->context, map, (const void *[]){input.value, input.mapping}, "operands", rank + i);
    Value *same = map_get(&first, key);
    if (same) {
      value_replace_uses(body_input(map, i), same);
      continue;
    }
    map_put(&first, key, body_input(map, i));
    VEC_PUSH(rewriter->scratch, &kept, rank + i);
  }
  return kept;
}

static const Attr *keep_entries(Context *context, const Attr *instance, const char *list, IntList kept) {
  const Attr *old = dict_get(instance, list);
  if (!old) return instance;
  const Attr **entries = ARENA_NEW(context->arena, const Attr *, kept.count);
  for (int i = 0; i < kept.count; i++) entries[i] = old->items[kept.items[i]];
  return dict_set(context, instance, list, attr_array(context, entries, kept.count));
}

static const Attr *kept_instances(Context *context, const Op *map, IntList operands, IntList results) {
  const Attr *old = op_attr(map, "instances");
  if (!old) return NULL;
  const Attr **instances = ARENA_NEW(context->arena, const Attr *, old->count);
  for (int i = 0; i < old->count; i++)
    instances[i] =
        keep_entries(context, keep_entries(context, old->items[i], "operands", operands), "storage", results);
  return attr_array(context, instances, old->count);
}

static Op *build_smaller_map(Context *context, Op *map, IntList operands, IntList results) {
  int rank = domain_rank(map), count = operands.count - rank;
  Input *inputs = ARENA_NEW(context->arena, Input, count);
  for (int i = 0; i < count; i++) inputs[i] = op_input(map, operands.items[rank + i] - rank);
  const Type **elements = ARENA_NEW(context->arena, const Type *, results.count);
  for (int i = 0; i < results.count; i++) elements[i] = op_result(map, results.items[i])->type->element;
  Builder b = builder_before(context, map);
  Op *smaller = build_domain_op(&b, OP_MAP, op_domain(context, map), inputs, count, elements, results.count);
  op_inherit_attrs(context, smaller, map);
  op_set_attr(context, smaller, "instances", kept_instances(context, map, operands, results));
  return smaller;
}

static void take_over(Op *smaller, Op *map, IntList operands, IntList results) {
  for (int i = 0; i < operands.count; i++) {
    Value *old = block_argument(op_body(map), operands.items[i]), *argument = block_argument(op_body(smaller), i);
    argument->name = old->name;
    value_replace_uses(old, argument);
  }
  FOR_EACH_OP (op, op_body(map)) op_move(op, op_body(smaller), NULL);
  for (int i = 0; i < results.count; i++) {
    smaller->results[i].name = map->results[results.items[i]].name;
    value_replace_uses(op_result(map, results.items[i]), op_result(smaller, i));
  }
  op_erase(map);
}

static void keep_returned(Context *context, Op *map, IntList results) {
  Value **returned = ARENA_NEW(context->arena, Value *, results.count);
  for (int i = 0; i < results.count; i++) returned[i] = body_result(map, results.items[i]);
  op_set_operands(context, op_body(map)->last, returned, results.count);
}

void simplify_map(Rewriter *rewriter, Op *map) {
  if (op_attr(map, "copies")) return;
  Context *context = rewriter->context;
  IntList results = merge_results(rewriter, map);
  if (results.count < map->result_count) {
    keep_returned(context, map, results);
    clean_up(context, map);
  }
  IntList operands = merge_operands(rewriter, map);
  if (results.count == map->result_count && operands.count == map->operand_count) return;
  rewriter_touch(rewriter, map);
  Op *smaller = build_smaller_map(context, map, operands, results);
  map_put(&rewriter->orders_effects, smaller, map_get(&rewriter->orders_effects, map));
  take_over(smaller, map, operands, results);
  clean_up(context, smaller);
  rewriter_touch(rewriter, smaller);
}
