// A pass over the model before anything is built. It numbers the nodes, and finds the row or the function that each
// node stands for, so that one message can list all the ops that are not supported. The main graph's nodes get the
// first numbers, in order.
#include "frontend/onnx/internal.h"
#include "frontend/onnx/ops/ops.h"

enum { MAX_LISTED_NODES = 8 }; // For each unsupported op.

// The nodes of a graph or a function.
typedef struct {
  Onnx__Node *const *nodes;
  size_t count;
  const Map *opsets; // The version of each domain, by its name.
  int depth;
} SurveyedBody;

typedef struct {
  const char *op;
  Text nodes;
  int count;
} UnsupportedOp;

// The rows of one op, for its different opsets.
typedef VEC(const OnnxOp *) OpVersions;

typedef struct {
  OnnxImporter *im;
  const ModelFile *file;
  NodeNames *node_names;
  Map ops; // The `OpVersions` of each op, by its name.
  Map functions; // By `function_key`.
  VEC(SurveyedBody) bodies;
  Map reached; // The functions that are in `bodies`.
  VEC(UnsupportedOp *) unsupported;
  Map unsupported_by_op;
  Map tensors;   // The tensors that the file holds, by name.
  Map locations; // The files of external data that have been listed.
} ModelSurvey;

static const char *domain_of(const char *domain) { return strcmp(domain, "ai.onnx") == 0 ? "" : domain; }

static const char *full_name(OnnxImporter *im, const char *domain, const char *name) {
  return interned_name(im, *domain_of(domain) ? arena_printf(im->arena, "%s.%s", domain, name) : name);
}

static const void *function_key(OnnxImporter *im, const char *domain, const char *name, const char *overload) {
  const char *parts[] = {interned_name(im, domain_of(domain)), interned_name(im, name), interned_name(im, overload)};
  return interner_add(&im->names, parts, sizeof parts);
}

static const Map *opsets_of(OnnxImporter *im, Onnx__Opset *const *opsets, size_t count) {
  Map *versions = ARENA_COPY(im->arena, Map, &(Map){.arena = im->arena}, 1);
  for (size_t i = 0; i < count; i++) {
    const char *domain = domain_of(opsets[i]->domain);
    int64_t version = opsets[i]->version;
    if (!*domain && (version < 1 || version > NEWEST_OPSET))
      refuse(im->t, "the model has opset %" PRId64 ", but the newest that is supported is %d", version, NEWEST_OPSET);
    map_put_int(versions, interned_name(im, domain), version < 1 || version > INT32_MAX ? 0 : version);
  }
  return versions;
}

static void index_ops(ModelSurvey *s) {
  OnnxImporter *im = s->im;
#define TABLE_ADDRESS(name) onnx_##name##_ops,
  static const OnnxOp *const tables[] = {ONNX_TABLES(TABLE_ADDRESS)};
  for (int i = 0; i < COUNT_OF(tables); i++)
    for (const OnnxOp *op = tables[i]; op->name; op++) {
      const char *name = interned_name(im, op->name);
      if (!map_get(&s->ops, name)) map_put(&s->ops, name, ARENA_NEW(im->arena, OpVersions, 1));
      VEC_PUSH(im->arena, (OpVersions *)map_get(&s->ops, name), op);
    }
}

// The latest row that is not after `opset`, or null.
static const OnnxOp *find_op(const OpVersions *rows, int opset) {
  const OnnxOp *found = NULL;
  VEC_EACH (op, *rows)
    if ((*op)->since <= opset && (!found || (*op)->since > found->since)) found = *op;
  return found;
}

static void add_unsupported(ModelSurvey *s, const char *op, const Onnx__Node *node, Location loc) {
  Arena *arena = s->im->arena;
  op = interned_name(s->im, op);
  UnsupportedOp *entry = map_get(&s->unsupported_by_op, op);
  if (!entry) {
    entry = ARENA_COPY(arena, UnsupportedOp, (&(UnsupportedOp){op, {.arena = arena}, 0}), 1);
    map_put(&s->unsupported_by_op, op, entry);
    VEC_PUSH(arena, &s->unsupported, entry);
  }
  if (entry->count++ >= MAX_LISTED_NODES) return;
  text_printf(&entry->nodes, "%snode %d", entry->count > 1 ? ", " : "", loc.line);
  if (*node->name) text_printf(&entry->nodes, " '%.200s'", node->name);
}

// Bodies wait in a queue, so nested graphs take no stack.
static void add_body(ModelSurvey *s, SurveyedBody body) {
  check_nesting(s->im, body.depth);
  VEC_PUSH(s->im->arena, &s->bodies, body);
}

static void add_tensor(ModelSurvey *s, const Onnx__Tensor *tensor) {
  if (!tensor) return;
  OnnxImporter *im = s->im;
  map_put(&s->tensors, interned_name(im, tensor->name), tensor);
  const char *location = s->file->folder ? external_location(tensor) : NULL;
  if (!location || map_get(&s->locations, interned_name(im, location))) return;
  map_put(&s->locations, interned_name(im, location), location);
  Arena *lasting = ir_builder(im->t)->context->arena;
  VEC_PUSH(lasting, s->file->data_files, arena_printf(lasting, "%s/%s", s->file->folder, location));
}

static void add_graph(ModelSurvey *s, const Onnx__Graph *graph, const Map *opsets, int depth) {
  for (size_t i = 0; i < graph->n_initializers; i++) add_tensor(s, graph->initializers[i]);
  add_body(s, (SurveyedBody){graph->nodes, graph->n_nodes, opsets, depth});
}

static void add_attributes(ModelSurvey *s, Onnx__Attribute *const *attributes, size_t count, SurveyedBody outer) {
  for (size_t i = 0; i < count; i++) {
    add_tensor(s, attributes[i]->tensor);
    if (attributes[i]->type == ATTRIBUTE_GRAPH && !*attributes[i]->reference)
      add_graph(s, decode_subgraph(s->im, attributes[i]), outer.opsets, outer.depth + 1);
  }
}

static void add_function(ModelSurvey *s, const Onnx__Function *function) {
  if (map_get(&s->reached, function)) return;
  map_put(&s->reached, function, function);
  SurveyedBody body = {function->nodes, function->n_nodes, opsets_of(s->im, function->opsets, function->n_opsets), 0};
  add_body(s, body);
  add_attributes(s, function->defaults, function->n_defaults, body);
}

static void survey_node(ModelSurvey *s, const Onnx__Node *node, SurveyedBody body) {
  OnnxImporter *im = s->im;
  const char *name = full_name(im, node->domain, node->op_type);
  const OpVersions *rows = map_get(&s->ops, name);
  NodeTarget *target = ARENA_NEW(im->arena, NodeTarget, 1);
  map_put(&im->targets, node, target);
  ir_builder(im->t)->loc = target->loc =
      node_names_add(s->node_names, as_utf_8(im->arena, node->op_type), as_utf_8(im->arena, node->name));
  target->function = map_get(&s->functions, function_key(im, node->domain, node->op_type, node->overload));
  target->opset = (int)map_get_int(body.opsets, interned_name(im, domain_of(node->domain)));
  if (target->function)
    add_function(s, target->function);
  else if (!rows)
    add_unsupported(s, name, node, target->loc);
  else if (!target->opset)
    refuse(im->t, "no opset is imported for the domain '%.200s'", node->domain);
  else if (!(target->op = find_op(rows, target->opset)))
    add_unsupported(s, arena_printf(im->arena, "%s of opset %d", name, target->opset), node, target->loc);
  add_attributes(s, node->attributes, node->n_attributes, body);
}

static void report_unsupported(const ModelSurvey *s) {
  Text list = {.arena = s->im->arena};
  VEC_EACH (entry, s->unsupported) {
    text_printf(&list, "%s%.200s (%s", list.size ? "; " : "", (*entry)->op, text_string(&(*entry)->nodes));
    if ((*entry)->count > MAX_LISTED_NODES) text_printf(&list, " and %d more", (*entry)->count - MAX_LISTED_NODES);
    text_add(&list, ")");
  }
  if (list.size) refuse(s->im->t, "unsupported op%s: %s", s->unsupported.count > 1 ? "s" : "", text_string(&list));
}

// Counts the parts that inlining will give, so that a small file that stands for a vast model is refused at once.
static int64_t inlined_parts(OnnxImporter *im, Map *counted, Onnx__Node *const *nodes, size_t count, int depth) {
  if (!count || map_get(counted, nodes)) return count ? map_get_int(counted, nodes) : 0;
  check_nesting(im, depth);
  int64_t parts = 0;
  for (size_t i = 0; i < count; i++) {
    const Onnx__Node *node = nodes[i];
    const Onnx__Function *function = ((const NodeTarget *)map_get(&im->targets, node))->function;
    parts += (int64_t)(1 + node->n_inputs + node->n_outputs + node->n_attributes);
    if (function) parts += inlined_parts(im, counted, function->nodes, function->n_nodes, depth + 1);
    for (size_t k = 0; k < node->n_attributes; k++) {
      const Onnx__Graph *graph = map_get(&im->subgraphs, node->attributes[k]);
      if (graph) parts += inlined_parts(im, counted, graph->nodes, graph->n_nodes, depth + 1);
    }
    if (parts > MAX_MODEL_PARTS) count_parts(im, parts);
  }
  map_put_int(counted, nodes, parts);
  return parts;
}

void survey_model(OnnxImporter *im, const Onnx__Model *model, const ModelFile *file, NodeNames *node_names) {
  Location whole = ir_builder(im->t)->loc;
  ModelSurvey s = {.im = im, .file = file, .node_names = node_names};
  s.ops = s.functions = s.reached = s.unsupported_by_op = s.tensors = s.locations = (Map){.arena = im->arena};
  index_ops(&s);
  for (size_t i = 0; i < model->n_functions; i++) {
    const Onnx__Function *function = model->functions[i];
    const void *key = function_key(im, function->domain, function->name, function->overload);
    if (map_get(&s.functions, key)) refuse(im->t, "the function '%.200s' is defined twice", function->name);
    map_put(&s.functions, key, function);
  }
  add_graph(&s, model->graph, opsets_of(im, model->opsets, model->n_opsets), 0);
  for (int next = 0; next < s.bodies.count; next++) {
    SurveyedBody body = s.bodies.items[next];
    for (size_t i = 0; i < body.count; i++) survey_node(&s, body.nodes[i], body);
  }
  ir_builder(im->t)->loc = whole;
  report_unsupported(&s);
  // With a misspelt name, the model would silently run on the weights that it came with.
  VEC_EACH (name, file->weight_names)
    if (!map_get(&s.tensors, interned_name(im, *name)))
      refuse(im->t, "the weight '%.200s' was given, but the model has no initializer of that name", *name);
  inlined_parts(im, &(Map){.arena = im->arena}, model->graph->nodes, model->graph->n_nodes, 0);
}
