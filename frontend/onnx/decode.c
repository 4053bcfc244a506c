// Runs protobuf-c's decoder. It copies every field, so a large one is copied straight into the blob that the IR will
// refer to, and the part of the file that has been passed is given back: the weights are never held twice.
#include "frontend/onnx/importer.h"

// Merging a message that occurs many times takes quadratic time. No honest file comes near this.
enum { MAX_DECODED_GROWTH = 256, DECODED_ALLOWANCE = 1 << 16 };

typedef struct {
  Importer *im;
  size_t allowance;
  Blob *file;                 // Null for a nested graph.
  const Onnx__Tensor *latest; // The last allocation that had the size of one.
  size_t passed;
} Decoding;

// Fields are decoded in the file's order, so the reader is beyond the total of all the raw data that it has copied.
static void discard_passed(Decoding *d, const Onnx__Tensor *next) {
  if (d->latest && d->latest->base.descriptor == &onnx__tensor__descriptor &&
      d->latest->raw_data.len >= LARGE_CONSTANT_BYTES) {
    d->passed += d->latest->raw_data.len;
    blob_discard(d->file, d->passed);
  }
  d->latest = next;
}

static void *allocate(void *data, size_t size) {
  Decoding *d = data;
  if (size > d->allowance) return NULL;
  d->allowance -= size;
  if (size < LARGE_CONSTANT_BYTES) {
    void *memory = arena_alloc(d->im->arena, size, 1, sizeof(int64_t));
    if (d->file && size == sizeof(Onnx__Tensor)) discard_passed(d, memory);
    return memory;
  }
  BlobHold *hold = blob_create(d->im->arena, size);
  map_put(&d->im->blobs, hold->blob->bytes, hold);
  return hold->blob->bytes;
}

static void release(void *data, void *memory) {
  Importer *im = ((Decoding *)data)->im;
  BlobHold *hold = memory ? map_get(&im->blobs, memory) : NULL;
  if (!hold) return;
  map_put(&im->blobs, memory, NULL);
  blob_release(hold);
}

static void *decode(Decoding d, const ProtobufCMessageDescriptor *descriptor, const void *bytes, size_t size) {
  d.allowance = MAX_DECODED_GROWTH * size + DECODED_ALLOWANCE;
  return protobuf_c_message_unpack(descriptor, &(ProtobufCAllocator){allocate, release, &d}, size, bytes);
}

const Onnx__Model *decode_model(Importer *im) {
  Blob *file = im->file->file;
  if (file->size > MAX_MODEL_BYTES)
    refuse(im->t, "the model is longer than the limit of 2 GiB; larger weights must be external data");
  const Onnx__Model *model =
      decode((Decoding){.im = im, .file = file}, &onnx__model__descriptor, file->bytes, file->size);
  blob_discard(file, file->size);
  if (!model) refuse(im->t, "the file is truncated or damaged, or is no ONNX model");
  if (!model->graph || !model->n_opsets)
    refuse(im->t, "the model has no %s; the file may be truncated", model->graph ? "opset" : "graph");
  return model;
}

const Onnx__Graph *decode_subgraph(Importer *im, const Onnx__Attribute *attribute) {
  const Onnx__Graph *graph = map_get(&im->subgraphs, attribute);
  if (graph) return graph;
  Decoding d = {.im = im};
  graph = decode(d, &onnx__graph__descriptor, attribute->graph.data, attribute->graph.len);
  if (!graph) refuse(im->t, "the graph '%.200s' is damaged", attribute->name);
  release(&d, attribute->graph.data);
  map_put(&im->subgraphs, attribute, graph);
  return graph;
}
