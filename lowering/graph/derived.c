#include "lowering/graph/derived.h"

#include "lowering/graph/scope.h"

const Extent *derive_extent(Graph *graph, OpKind kind, const Extent *left, const Extent *right) {
  const void *parts[] = {&op_infos[kind], left, right}, *key = INTERN_ARRAY(graph->context, parts, COUNT_OF(parts));
  if (map_get(&graph->derived, key)) return map_get(&graph->derived, key);
  Scope scope = scope_create(graph, NULL, builder_before(graph->context, graph->call), NULL);
  Value *first = scope_extent(&scope, left), *value = build_binary(&scope.b, kind, first, scope_extent(&scope, right));
  Scalar number;
  const Extent *extent = value == first ? left
                         : value_constant(value, &number)
                             ? extent_of(graph->context, number)
                             : extent_of_new_symbol(graph->context, graph->arena, &graph->symbols, value);
  map_put(&graph->derived, key, extent);
  return extent;
}
