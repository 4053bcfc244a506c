// Walks a graph's nodes in order. For each node it looks up the inputs by name, has the op's row build it, and gives
// the outputs their names. A call of one of the model's functions is inlined.
#include "frontend/onnx/graph/graph.h"

OnnxScope *scope_inside(OnnxImporter *im, const OnnxScope *outer) {
  OnnxScope scope = {im, outer, outer ? outer->attributes : NULL, 0, {.arena = im->arena}, {.arena = im->arena}};
  return ARENA_COPY(im->arena, OnnxScope, &scope, 1);
}

void count_parts(OnnxImporter *im, size_t count) {
  im->parts += 1 + (int64_t)count;
  if (im->parts > MAX_MODEL_PARTS)
    refuse(im->t, "the model has more nodes, edges and attributes than the limit of %d", MAX_MODEL_PARTS);
}

void check_nesting(OnnxImporter *im, int depth) {
  if (depth > MAX_MODEL_NESTING) refuse(im->t, "graphs and calls nest deeper than the limit of %d", MAX_MODEL_NESTING);
}

static void define_in(OnnxScope *scope, Map *map, const char *name, const void *meaning) {
  count_parts(scope->im, 0);
  if (!*name) return;
  name = interned_name(scope->im, name);
  if (map_get(&scope->items, name) || map_get(&scope->initializers, name))
    refuse(scope->im->t, "'%.200s' is defined twice", name);
  map_put(map, name, meaning);
}

void scope_bind(OnnxScope *scope, const char *name, OnnxValue item) {
  define_in(scope, &scope->items, name, ARENA_COPY(scope->im->arena, OnnxValue, &item, 1));
}

// An empty name stands for an optional input that is left out.
static OnnxValue scope_find(const OnnxScope *scope, const char *name) {
  OnnxImporter *im = scope->im;
  count_parts(im, 0);
  if (!*name) return (OnnxValue){0};
  for (name = interned_name(im, name); scope; scope = scope->outer) {
    const OnnxValue *item = map_get(&scope->items, name);
    if (item) return *item;
    const Onnx__Tensor *initializer = map_get(&scope->initializers, name);
    if (initializer) return (OnnxValue){.tensor = import_tensor(im, initializer)};
  }
  refuse(im->t, "'%.200s' is not an input, an initializer or the output of an earlier node", name);
}

// Inside a function, an attribute may refer to one of the call's. If the call lacks that, the node lacks it too.
static void bind_attributes(NodeSource *source) {
  const OnnxScope *scope = source->scope;
  OnnxImporter *im = scope->im;
  count_parts(im, source->message->n_attributes);
  for (size_t i = 0; i < source->message->n_attributes; i++) {
    const Onnx__Attribute *attribute = source->message->attributes[i];
    const BoundAttribute *bound = &(BoundAttribute){.value = attribute, .scope = scope};
    if (*attribute->reference && !scope->attributes)
      refuse(im->t, "the attribute '%.200s' is a reference, but lies in no function", attribute->name);
    if (*attribute->reference) bound = map_get(scope->attributes, interned_name(im, attribute->reference));
    if (bound) VEC_PUSH(im->arena, &source->attributes, (BoundAttribute){attribute->name, bound->value, bound->scope});
  }
}

static void import_nodes(OnnxScope *scope, Onnx__Node *const *nodes, size_t count);

static void import_call(const NodeSource *call, const Onnx__Function *function) {
  OnnxImporter *im = call->scope->im;
  const Onnx__Node *node = call->message;
  if (node->n_inputs > function->n_inputs || node->n_outputs > function->n_outputs)
    refuse(im->t, "has more inputs or outputs than its function, which has %zu and %zu", function->n_inputs,
           function->n_outputs);
  OnnxScope *scope = scope_inside(im, NULL);
  Map *attributes = ARENA_COPY(im->arena, Map, &(Map){.arena = im->arena}, 1);
  scope->attributes = attributes;
  scope->depth = call->scope->depth + 1;
  check_nesting(scope->im, scope->depth);
  count_parts(im, function->n_defaults);
  for (size_t i = 0; i < function->n_defaults; i++) {
    BoundAttribute bound = {function->defaults[i]->name, function->defaults[i], scope};
    map_put(attributes, interned_name(im, bound.name), ARENA_COPY(im->arena, BoundAttribute, &bound, 1));
  }
  VEC_EACH (bound, call->attributes) map_put(attributes, interned_name(im, bound->name), bound);
  for (size_t i = 0; i < function->n_inputs; i++)
    scope_bind(scope, function->inputs[i], i < node->n_inputs ? call->inputs[i] : (OnnxValue){0});
  import_nodes(scope, function->nodes, function->n_nodes);
  for (size_t i = 0; i < node->n_outputs; i++) call->outputs[i] = scope_find(scope, function->outputs[i]);
}

// An attribute that the row does not list is refused, since it might change the meaning.
static void check_against_row(const OnnxNode *n) {
  const OnnxOp *op = n->op;
  if (n->input_count < op->inputs.least || n->input_count > op->inputs.most) {
    bool is_short = n->input_count < op->inputs.least;
    refuse(n->t, "has %d inputs, but takes at %s %d in opset %d", n->input_count, is_short ? "least" : "most",
           is_short ? op->inputs.least : op->inputs.most, n->opset);
  }
  if (n->output_count - 1 > op->more_outputs)
    refuse(n->t, "has %d outputs, but gives at most %d", n->output_count, 1 + op->more_outputs);
  uint64_t seen = 0;
  VEC_EACH (attribute, n->source->attributes) {
    int position;
    if (!find_word(op->attributes, attribute->name, &position))
      refuse(n->t, "the attribute '%.200s' is not supported in opset %d", attribute->name, n->opset);
    if (seen >> position & 1) refuse(n->t, "has the attribute '%s' twice", attribute->name);
    seen |= UINT64_C(1) << position;
  }
}

static void import_op(NodeSource *source, const NodeTarget *target) {
  OnnxImporter *im = source->scope->im;
  const Onnx__Node *node = source->message;
  OnnxNode n = {im->t, im->arena, target->op, target->opset, (int)node->n_inputs, (int)node->n_outputs, source};
  check_against_row(&n);
  Tensor *first = n.op->import(&n);
  if (first) set_output(&n, 0, first);
  for (int i = 0; i < n.output_count; i++)
    if (wants_output(&n, i) && !source->outputs[i].tensor && !source->outputs[i].sequence)
      refuse(n.t, "does not give output %d", i);
}

static void import_nodes(OnnxScope *scope, Onnx__Node *const *nodes, size_t count) {
  OnnxImporter *im = scope->im;
  Location *loc = &ir_builder(im->t)->loc, outer = *loc;
  for (size_t next = 0; next < count; next++) {
    const Onnx__Node *node = nodes[next];
    const NodeTarget *target = map_get(&im->targets, node);
    *loc = target->loc;
    NodeSource source = {.scope = scope, .message = node};
    source.inputs = ARENA_NEW(im->arena, OnnxValue, node->n_inputs);
    source.outputs = ARENA_NEW(im->arena, OnnxValue, node->n_outputs);
    for (size_t i = 0; i < node->n_inputs; i++) source.inputs[i] = scope_find(scope, node->inputs[i]);
    bind_attributes(&source);
    if (target->function)
      import_call(&source, target->function);
    else
      import_op(&source, target);
    for (size_t i = 0; i < node->n_outputs; i++) scope_bind(scope, node->outputs[i], source.outputs[i]);
  }
  *loc = outer;
}

void import_initializers(OnnxScope *scope, const Onnx__Graph *graph) {
  for (size_t i = 0; i < graph->n_initializers; i++)
    define_in(scope, &scope->initializers, graph->initializers[i]->name, graph->initializers[i]);
  for (size_t i = 0; i < graph->n_sparse_initializers; i++) {
    Tensor *x = import_sparse_tensor(scope->im, graph->sparse_initializers[i]);
    scope_bind(scope, graph->sparse_initializers[i]->values->name, (OnnxValue){.tensor = x});
  }
}

bool scope_has(const OnnxScope *scope, const char *name) {
  name = interned_name(scope->im, name);
  return map_get(&scope->initializers, name) || map_get(&scope->items, name);
}

OnnxValue *import_graph(OnnxScope *scope, const Onnx__Graph *graph) {
  import_nodes(scope, graph->nodes, graph->n_nodes);
  OnnxValue *outputs = ARENA_NEW(scope->im->arena, OnnxValue, graph->n_outputs);
  for (size_t i = 0; i < graph->n_outputs; i++) {
    outputs[i] = scope_find(scope, graph->outputs[i]->name);
    if (!outputs[i].tensor && !outputs[i].sequence) refuse(scope->im->t, "output %zu of the graph has no value", i);
  }
  return outputs;
}

Subgraph graph_attribute(const OnnxNode *n, const char *name) {
  const BoundAttribute *attribute = find_attribute(n, name, ATTRIBUTE_GRAPH);
  if (!attribute) refuse(n->t, "needs the attribute '%s'", name);
  const OnnxScope *scope = n->source->scope;
  const Onnx__Graph *graph = map_get(&scope->im->subgraphs, attribute->value);
  return (Subgraph){graph, attribute->scope, scope->depth + 1, (int)graph->n_outputs};
}

// Old files list a graph's initializers after its inputs, as further inputs.
OnnxValue *import_subgraph(Subgraph subgraph, const OnnxValue *inputs, int input_count) {
  const Onnx__Graph *graph = subgraph.graph;
  OnnxScope *scope = scope_inside(subgraph.scope->im, subgraph.scope);
  scope->depth = subgraph.depth;
  check_nesting(scope->im, scope->depth);
  count_parts(scope->im, graph->n_inputs);
  import_initializers(scope, graph);
  int count = (int)graph->n_inputs;
  while (count > input_count && scope_has(scope, graph->inputs[count - 1]->name)) count--;
  if (count != input_count) refuse(scope->im->t, "gives its graph %d inputs, but that takes %d", input_count, count);
  for (int i = 0; i < count; i++) scope_bind(scope, graph->inputs[i]->name, inputs[i]);
  return import_graph(scope, graph);
}
