// Runs protobuf-c's decoder. It copies every field, so our allocator has a large one copied straight into the blob that
// the IR will refer to, and gives back the part of the file that has been passed: the weights are never held twice. The
// decoder keeps no state but what it allocates, so a lack of memory may jump out of it.
#include "frontend/onnx/internal.h"

// A message may occur many times, and is then merged, which takes protobuf-c quadratic time and memory. So the memory
// is limited to a multiple of the file's size. A file of nothing but empty tensors needs about half of that.
enum { MAX_DECODED_GROWTH = 256, DECODED_ALLOWANCE = 1 << 16 };

typedef struct {
  OnnxImporter *im;
  size_t allowance; // The bytes that may still be allocated.
  bool is_exhausted;
  Blob *file;                 // Null for a nested graph.
  const Onnx__Tensor *latest; // The last allocation that had the size of a tensor's message.
  Map counted;                // The raw data that `passed` includes, by address.
  size_t passed;
} Decoding;

// Fields are decoded in the file's order, so the decoder is beyond the total of all the raw data that it has copied.
// Merging hands raw data on from one message to the next, where it must not count again.
static void discard_passed(Decoding *d, const Onnx__Tensor *next) {
  const Onnx__Tensor *tensor = d->latest;
  d->latest = next;
  if (!tensor || tensor->base.descriptor != &onnx__tensor__descriptor || tensor->raw_data.len < LARGE_CONSTANT_BYTES ||
      map_get(&d->counted, tensor->raw_data.data))
    return;
  map_put(&d->counted, tensor->raw_data.data, tensor);
  d->passed += tensor->raw_data.len;
  blob_discard(d->file, d->passed);
}

// A small allocation has its size in the word before it.
static void *allocate(void *data, size_t size) {
  Decoding *d = data;
  d->is_exhausted |= size > d->allowance;
  if (d->is_exhausted) return NULL;
  d->allowance -= size;
  if (size >= LARGE_CONSTANT_BYTES) return adopt_blob(d->im, blob_create(d->im->arena, size));
  uint64_t *words = arena_alloc(d->im->arena, sizeof *words + size, 1, sizeof *words);
  words[0] = size;
  void *memory = words + 1;
  if (d->file && size == sizeof(Onnx__Tensor)) discard_passed(d, memory);
  return memory;
}

static size_t allocated_size(const OnnxImporter *im, const void *memory) {
  const BlobRef *hold = map_get(&im->blobs, memory);
  return hold ? hold->blob->size : ((const uint64_t *)memory)[-1];
}

// Small allocations last as long as the arena.
static void release(void *data, void *memory) {
  OnnxImporter *im = ((Decoding *)data)->im;
  BlobRef *hold = memory ? map_get(&im->blobs, memory) : NULL;
  if (!hold) return;
  map_put(&im->blobs, memory, NULL);
  blob_release(hold);
}

// A protobuf string may hold a NUL, but protobuf-c keeps no length, so two different names would pass for one. The
// schema has no cycle, which bounds this recursion.
static void check_strings(OnnxImporter *im, const ProtobufCMessage *message) {
  const ProtobufCMessageDescriptor *descriptor = message->descriptor;
  for (unsigned f = 0; f < descriptor->n_fields; f++) {
    const ProtobufCFieldDescriptor *field = &descriptor->fields[f];
    if (field->type != PROTOBUF_C_TYPE_STRING && field->type != PROTOBUF_C_TYPE_MESSAGE) continue;
    const void *quantifier = (const char *)message + field->quantifier_offset;
    if ((field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) && *(const uint32_t *)quantifier != field->id) continue;
    bool is_repeated = field->label == PROTOBUF_C_LABEL_REPEATED;
    const void *const *member = (const void *const *)((const char *)message + field->offset);
    const void *const *items = is_repeated ? (const void *const *)*member : member;
    for (size_t i = 0; i < (is_repeated ? *(const size_t *)quantifier : 1); i++) {
      if (items[i] == field->default_value) continue;
      if (field->type == PROTOBUF_C_TYPE_MESSAGE)
        check_strings(im, items[i]);
      else if (strlen(items[i]) + 1 != allocated_size(im, items[i]))
        refuse(im->t, "a name in the model has a NUL byte after '%.200s'", (const char *)items[i]);
    }
  }
}

// Returns null if the bytes are not a message of this type.
static void *decode(Decoding *d, const ProtobufCMessageDescriptor *descriptor, const void *bytes, size_t size) {
  d->allowance = MAX_DECODED_GROWTH * size + DECODED_ALLOWANCE;
  d->counted.arena = d->im->arena;
  ProtobufCMessage *message =
      protobuf_c_message_unpack(descriptor, &(ProtobufCAllocator){allocate, release, d}, size, bytes);
  if (d->is_exhausted)
    refuse(d->im->t, "the file holds one message in too many pieces; load it with 'onnx' and save it again");
  if (message) check_strings(d->im, message);
  return message;
}

const Onnx__Model *decode_model(OnnxImporter *im, Blob *file) {
  if (file->size > MAX_MODEL_BYTES)
    refuse(im->t, "the model is longer than the limit of 2 GiB; larger weights must be external data");
  const Onnx__Model *model =
      decode(&(Decoding){.im = im, .file = file}, &onnx__model__descriptor, file->bytes, file->size);
  blob_discard(file, file->size);
  if (!model) refuse(im->t, "the file is truncated or damaged, or is no ONNX model");
  if (!model->graph || !model->n_opsets)
    refuse(im->t, "the model has no %s; the file may be truncated", model->graph ? "opset" : "graph");
  return model;
}

// A message that occurs several times means the same as one that has the bytes of all.
static ProtobufCBinaryData joined_pieces(Arena *arena, const ProtobufCBinaryData *pieces, size_t count) {
  if (count == 1) return pieces[0];
  Text whole = {.arena = arena};
  for (size_t i = 0; i < count; i++)
    if (pieces[i].len) text_add_bytes(&whole, (const char *)pieces[i].data, pieces[i].len);
  return (ProtobufCBinaryData){whole.size, (uint8_t *)whole.chars};
}

const Onnx__Graph *decode_subgraph(OnnxImporter *im, const Onnx__Attribute *attribute) {
  const Onnx__Graph *graph = map_get(&im->subgraphs, attribute);
  if (graph) return graph;
  Decoding d = {.im = im};
  ProtobufCBinaryData bytes = joined_pieces(im->arena, attribute->graph, attribute->n_graph);
  graph = decode(&d, &onnx__graph__descriptor, bytes.data, bytes.len);
  if (!graph) refuse(im->t, "the graph '%.200s' is damaged", attribute->name);
  for (size_t i = 0; i < attribute->n_graph; i++) release(&d, attribute->graph[i].data);
  map_put(&im->subgraphs, attribute, graph);
  return graph;
}

// The number of bytes in the UTF-8 character at `at`, or 0 if there is none.
static int character_size(const unsigned char *at) {
  static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
  if (*at < 0x80) return 1;
  if (*at < 0xC0 || *at >= 0xF8) return 0;
  int size = *at < 0xE0 ? 2 : *at < 0xF0 ? 3 : 4;
  uint32_t code = *at & (0x7FU >> size);
  for (int i = 1; i < size; i++) {
    if ((at[i] & 0xC0) != 0x80) return 0;
    code = code << 6 | (at[i] & 0x3F);
  }
  bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  return code >= least[size] && code <= 0x10FFFF && !is_surrogate ? size : 0;
}

// ONNX is proto2, whose readers do not validate strings, so files with such names exist and run elsewhere.
const char *as_utf_8(Arena *arena, const char *name) {
  Text text = {.arena = arena};
  const char *copied = name;
  for (const char *at = name; *at;) {
    int size = character_size((const unsigned char *)at);
    at += size;
    if (size) continue;
    text_printf(&text, "%.*s%%%02X", (int)(at - copied), copied, (unsigned char)*at);
    copied = ++at;
  }
  if (copied == name) return name;
  text_add(&text, copied);
  return text_string(&text);
}
