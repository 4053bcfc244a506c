// An ONNX model to one function on tensors. Its arguments are the graph's inputs that are not initializers, and its
// results are the graph's outputs.
//   input ids: int64[batch, length]      %arg0: tensor<?x?xi64> {sair.label = "ids", sair.type = "i64[batch, length]"}
#include "frontend/onnx/internal.h"

// Null for a size that is fixed or has no name. Exporters write a few placeholders for the second kind.
static const char *size_name(const Onnx__Dimension *dimension) {
  int position;
  if (dimension->value_case != ONNX__DIMENSION__VALUE_NAME) return NULL;
  return !*dimension->name || find_word("? * -1 None", dimension->name, &position) ? NULL : dimension->name;
}

static bool is_fixed(const Onnx__Dimension *dimension) {
  return dimension->value_case == ONNX__DIMENSION__VALUE_SIZE && dimension->size >= 0;
}

static const Onnx__TensorType *input_type(TensorBuilder *t, const Onnx__Port *port) {
  const Onnx__TensorType *type = port->type ? port->type->tensor : NULL;
  if (!*port->name) refuse(t, "an input has no name");
  if (!type) refuse(t, "the input '%.200s' is not a tensor", port->name);
  if (!type->shape) refuse(t, "the input '%.200s' has no shape; its rank is needed", port->name);
  if (type->shape->n_dims > MAX_RANK)
    refuse(t, "the input '%.200s' has %zu dimensions, but the limit is %d", port->name, type->shape->n_dims, MAX_RANK);
  return type;
}

static const char *shape_spelling(Arena *arena, Element element, const Onnx__Shape *shape) {
  Text text = {.arena = arena};
  text_printf(&text, "%s[", elements[element].name);
  for (size_t dim = 0; dim < shape->n_dims; dim++) {
    const Onnx__Dimension *dimension = shape->dims[dim];
    text_add(&text, dim ? ", " : "");
    if (is_fixed(dimension))
      text_printf(&text, "%" PRId64, dimension->size);
    else
      text_printf(&text, "%.200s", size_name(dimension) ? dimension->name : "?");
  }
  text_add(&text, "]");
  return as_utf_8(arena, text_string(&text));
}

// Where a symbolic size is first named.
typedef struct {
  Number size;
  const char *input;
} NamedSize;

// Sizes of one name must be equal. Returns the first of them.
static Number named_size(OnnxImporter *im, Map *symbols, const char *name, NamedSize here) {
  const NamedSize *first = map_get(symbols, interned_name(im, name));
  if (!first) {
    map_put(symbols, interned_name(im, name), ARENA_COPY(im->arena, NamedSize, &here, 1));
    return here.size;
  }
  require(equal(first->size, here.size), "the size '%.200s' is {0} in '%.200s', but {1} in '%.200s'", name,
          first->input, here.input);
  return first->size;
}

static Tensor *import_input(OnnxImporter *im, Map *symbols, const Onnx__Port *port) {
  TensorBuilder *t = im->t;
  const Onnx__TensorType *type = input_type(t, port);
  Onnx__Dimension *const *dims = type->shape->dims;
  Element element = element_of_data_type(t, type->data_type);
  Numbers shape = {.count = (int)type->shape->n_dims};
  for (int dim = 0; dim < shape.count; dim++)
    if (is_fixed(dims[dim])) shape.items[dim] = number_index(t, dims[dim]->size);
  Tensor *x = function_argument(t, as_utf_8(im->arena, port->name), shape_spelling(im->arena, element, type->shape),
                                element, shape);
  shape = x->shape;
  for (int dim = 0; dim < shape.count; dim++)
    if (size_name(dims[dim]))
      shape.items[dim] = named_size(im, symbols, dims[dim]->name, (NamedSize){size(x, dim), port->name});
  return tensor_of_value(t, element, shape, tensor_value(x));
}

// Exporters often get the sizes of an output wrong, so only its element is held to what the file says.
static void import_output(OnnxImporter *im, const Onnx__Port *port, OnnxValue item) {
  TensorBuilder *t = im->t;
  if (!item.tensor) refuse(t, "the output '%.200s' is a sequence; only tensors can be returned", port->name);
  const Onnx__TensorType *type = port->type ? port->type->tensor : NULL;
  if (type && type->data_type && element_of_data_type(t, type->data_type) != item.tensor->element)
    refuse(t, "the output '%.200s' is declared to hold %s, but is %s", port->name,
           elements[element_of_data_type(t, type->data_type)].name, tensor_spelling(item.tensor));
  function_result(as_utf_8(im->arena, port->name), item.tensor);
}

// Old files list the initializers among the inputs too.
static void import_inputs(OnnxScope *scope, const Onnx__Graph *graph) {
  OnnxImporter *im = scope->im;
  bool *is_weight = ARENA_NEW(im->arena, bool, graph->n_inputs);
  for (size_t i = 0; i < graph->n_inputs; i++) is_weight[i] = scope_has(scope, graph->inputs[i]->name);
  Map symbols = {.arena = im->arena};
  for (size_t i = 0; i < graph->n_inputs; i++)
    if (!is_weight[i])
      scope_bind(scope, graph->inputs[i]->name, (OnnxValue){.tensor = import_input(im, &symbols, graph->inputs[i])});
}

typedef struct {
  const ModelFile *file;
  NodeNames *node_names;
} ModelRequest;

static void import_model(TensorBuilder *t, Arena *scratch, void *data) {
  const ModelRequest *request = data;
  const ModelFile *file = request->file;
  OnnxImporter *im = ARENA_NEW(scratch, OnnxImporter, 1);
  *im = (OnnxImporter){t,
                       scratch,
                       ir_builder(t)->context,
                       file->name,
                       file->folder,
                       &file->weights,
                       &file->unsigned_weights,
                       .names = {.arena = scratch}};
  im->blobs = im->subgraphs = im->constants = im->targets = (Map){.arena = scratch};
  const Onnx__Model *model = decode_model(im, file->file);
  const Onnx__Graph *graph = model->graph;
  survey_model(im, model, file, request->node_names);
  OnnxScope *scope = scope_inside(im, NULL);
  import_initializers(scope, graph);
  import_inputs(scope, graph);
  if (!graph->n_outputs) refuse(t, "the graph has no outputs");
  const OnnxValue *outputs = import_graph(scope, graph);
  for (size_t i = 0; i < graph->n_outputs; i++) import_output(im, graph->outputs[i], outputs[i]);
}

Op *parse_onnx(Context *context, const ModelFile *model, NodeNames *nodes) {
  return build_tensor_function(context, (Location){.source = &nodes->source}, model->function_name, import_model,
                               &(ModelRequest){model, nodes});
}
