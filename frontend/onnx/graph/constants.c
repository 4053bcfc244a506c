// The tensors that a model holds: as raw bytes, as lists of numbers, or in files beside it. Bytes that lie as the IR
// wants them are used where the decoder has put them.
#include "frontend/onnx/graph/graph.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

// External data. A model may come from a stranger, so a file is read only if its real path lies in the model's folder.
// A model that is a symbolic link has two folders, its own and its target's: Hugging Face's cache keeps both the model
// and its data as links into one folder of files.

// The file that was read last. It stays open, since the next tensor is likely to lie in it too.
typedef struct DataFile {
  const char *location;
  int descriptor;
  uint64_t size;
} DataFile;

static void close_file(void *data) {
  DataFile *file = data;
  if (file->descriptor >= 0) close(file->descriptor);
  *file = (DataFile){.descriptor = -1};
}

// Whether `path` is below the folder whose name is the first `length` bytes of `folder`.
static bool lies_in(const char *path, const char *folder, size_t length) {
  return strncmp(path, folder, length) == 0 && (path[length] == '/' || !strcmp(folder, "/"));
}

static bool lies_with_model(OnnxImporter *im, const char *path) {
  char real[PATH_MAX];
  const char *folder = im->folder, *slash = strrchr(im->file_name, '/');
  if (realpath(folder, real) && lies_in(path, real, strlen(real))) return true;
  const char *model = arena_printf(im->arena, "%s/%s", folder, slash ? slash + 1 : im->file_name);
  return realpath(model, real) && lies_in(path, real, strrchr(real, '/') - real);
}

// Whether some part of the path is `..`.
static bool climbs(const char *location) {
  for (const char *dots = location; (dots = strstr(dots, "..")); dots++)
    if ((dots == location || dots[-1] == '/') && (!dots[2] || dots[2] == '/')) return true;
  return false;
}

static _Noreturn void refuse_file(OnnxImporter *im, const char *location, const char *reason) {
  refuse(im->t, "cannot read the external data '%.200s': %s", location, reason);
}

static const DataFile *open_file(OnnxImporter *im, const char *location) {
  if (!im->data_file) {
    im->data_file = ARENA_COPY(im->arena, DataFile, &(DataFile){.descriptor = -1}, 1);
    arena_on_destroy(im->arena, close_file, im->data_file);
  }
  DataFile *file = im->data_file;
  if (file->location && !strcmp(file->location, location)) return file;
  close_file(file);
  if (!im->folder) refuse_file(im, location, "the model was not read from a file");
  char path[PATH_MAX];
  if (*location == '/' || climbs(location)) refuse_file(im, location, "it lies outside the model's folder");
  if (!realpath(arena_printf(im->arena, "%s/%s", im->folder, location), path))
    refuse_file(im, location, strerror(errno));
  if (!lies_with_model(im, path)) refuse_file(im, location, "it is a link that leads outside the model's folder");
  struct stat status;
  // Opening a pipe would wait for its writer.
  file->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (file->descriptor < 0 || fstat(file->descriptor, &status)) refuse_file(im, location, strerror(errno));
  if (!S_ISREG(status.st_mode)) refuse_file(im, location, "it is not a plain file");
  file->location = location;
  file->size = status.st_size;
  return file;
}

// Returns null if the key is absent. Of several entries the last counts, as it does for other readers.
static const char *entry_of(const Onnx__Tensor *tensor, const char *key) {
  for (size_t i = tensor->n_external_data; i--;)
    if (!strcmp(tensor->external_data[i]->key, key)) return tensor->external_data[i]->value;
  return NULL;
}

const char *external_location(const Onnx__Tensor *tensor) { return entry_of(tensor, "location"); }

static uint64_t number_of(OnnxImporter *im, const Onnx__Tensor *tensor, const char *key, uint64_t absent) {
  enum { MAX_DIGITS = 18 };
  const char *text = entry_of(tensor, key);
  if (!text) return absent;
  size_t digits = strspn(text, "0123456789");
  if (!digits || digits > MAX_DIGITS || text[digits])
    refuse(im->t, "the external data of '%.200s' has the %s '%.30s'; expected a number", tensor->name, key, text);
  return strtoull(text, NULL, 10);
}

static BlobRef *read_external_data(OnnxImporter *im, const Onnx__Tensor *tensor, size_t size) {
  const char *location = external_location(tensor);
  if (!location || !*location) refuse(im->t, "the external data of '%.200s' has no location", tensor->name);
  uint64_t offset = number_of(im, tensor, "offset", 0), length = number_of(im, tensor, "length", size);
  if (length != size)
    refuse(im->t, "the tensor '%.200s' has %" PRIu64 " bytes, but its shape needs %zu", tensor->name, length, size);
  const DataFile *file = open_file(im, location);
  if (offset > file->size || size > file->size - offset)
    refuse(im->t, "the tensor '%.200s' needs %zu bytes from offset %" PRIu64 " on, but '%.200s' has only %" PRIu64,
           tensor->name, size, offset, location, file->size);
  BlobRef *hold = blob_create(im->arena, size);
  for (size_t done = 0; done < size;) {
    ssize_t count = pread(file->descriptor, hold->blob->bytes + done, size - done, (off_t)(offset + done));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) refuse_file(im, location, count ? strerror(errno) : "it has become shorter");
    done += count;
  }
  return hold;
}

// Tensors

enum { DATA_IS_EXTERNAL = 1 };

// The elements, by the standard's numbers for data types.
static const struct {
  const char *name;
  bool is_supported;
  Element element;
} data_types[] = {
    {.name = "undefined"},      {"float", true, F32},     {"uint8", true, U8},        {"int8", true, I8},
    {"uint16", true, U16},      {"int16", true, I16},     {"int32", true, I32},       {"int64", true, I64},
    {.name = "string"},         {"bool", true, BOOL},     {"float16", true, F16},     {"double", true, F64},
    {"uint32", true, U32},      {"uint64", true, U64},    {.name = "complex64"},      {.name = "complex128"},
    {"bfloat16", true, BF16},   {.name = "float8e4m3fn"}, {.name = "float8e4m3fnuz"}, {.name = "float8e5m2"},
    {.name = "float8e5m2fnuz"}, {"uint4", true, U4},      {"int4", true, I4},         {.name = "float4e2m1"},
    {.name = "float8e8m0"},     {"uint2", true, U2},      {"int2", true, I2},         {.name = "float6e2m3"},
    {.name = "float6e3m2"},
};

Element element_of_data_type(TensorBuilder *t, int64_t data_type) {
  if (data_type < 0 || data_type >= COUNT_OF(data_types)) refuse(t, "the data type %" PRId64 " is unknown", data_type);
  if (!data_types[data_type].is_supported) refuse(t, "the data type %s is not supported", data_types[data_type].name);
  return data_types[data_type].element;
}

static const Type *checked_type(OnnxImporter *im, const char *name, Element element, const int64_t *dims, size_t rank) {
  if (rank > MAX_RANK)
    refuse(im->t, "the tensor '%.200s' has %zu dimensions, but the limit is %d", name, rank, MAX_RANK);
  int64_t bytes = sizeof(int64_t);
  for (size_t dim = 0; dim < rank; dim++)
    if (dims[dim] < 0 || __builtin_mul_overflow(bytes, max_int(dims[dim], 1), &bytes))
      refuse(im->t, "the tensor '%.200s' has the impossible size %" PRId64, name, dims[dim]);
  return type_tensor(im->context, element_ir_type(im->t, element), dims, (int)rank);
}

// Whether several elements share a byte in the file.
static bool is_packed(Element element) { return element != BOOL && elements[element].bits < 8; }

static char *allocate_bytes(OnnxImporter *im, size_t size) {
  return size < LARGE_CONSTANT_BYTES ? ARENA_NEW(im->arena, char, size) : adopt_blob(im, blob_create(im->arena, size));
}

static void check_length(OnnxImporter *im, const Onnx__Tensor *tensor, size_t found, size_t needed, const char *unit) {
  if (found != needed)
    refuse(im->t, "the tensor '%.200s' has %zu %s, but its shape needs %zu", tensor->name, found, unit, needed);
}

// Reads the list of numbers that the standard assigns to the element. A narrow element takes the low bytes of each
// entry.
static char *listed_bytes(OnnxImporter *im, const Onnx__Tensor *tensor, Element element, size_t size) {
  struct List {
    void *items;
    size_t count, width;
  } list = {tensor->int32_data, tensor->n_int32_data, sizeof(int32_t)};
  if (element == F32) list = (struct List){tensor->float_data, tensor->n_float_data, sizeof(float)};
  if (element == F64) list = (struct List){tensor->double_data, tensor->n_double_data, sizeof(double)};
  if (element == I64) list = (struct List){tensor->int64_data, tensor->n_int64_data, sizeof(int64_t)};
  if (element == U32 || element == U64)
    list = (struct List){tensor->uint64_data, tensor->n_uint64_data, sizeof(uint64_t)};
  size_t width = type_bytes(element_ir_type(im->t, element));
  check_length(im, tensor, list.count, size / width, "values");
  if (width == list.width) return list.items;
  char *bytes = allocate_bytes(im, size);
  for (size_t i = 0; i < list.count; i++) memcpy(bytes + i * width, (char *)list.items + i * list.width, width);
  return bytes;
}

static char *stored_bytes(OnnxImporter *im, const Onnx__Tensor *tensor, Element element, size_t size) {
  if (tensor->data_location == DATA_IS_EXTERNAL) return adopt_blob(im, read_external_data(im, tensor, size));
  if (!tensor->has_raw_data) return listed_bytes(im, tensor, element, size);
  check_length(im, tensor, tensor->raw_data.len, size, "bytes");
  return (char *)tensor->raw_data.data;
}

// Gives each element a byte. The first element lies in the lowest bits.
static char *unpacked(OnnxImporter *im, Element element, const char *packed, int64_t count) {
  int bits = elements[element].bits;
  char *bytes = allocate_bytes(im, count);
  for (int64_t i = 0; i < count; i++) {
    uint64_t field = (unsigned char)packed[i * bits / 8] >> (i * bits % 8);
    bytes[i] = (char)(elements[element].is_unsigned ? (int64_t)zero_extend(field, bits) : sign_extend(field, bits));
  }
  return bytes;
}

// Refers to the blob that holds the bytes, if there is one, and else copies them.
static const Attr *dense_of(OnnxImporter *im, const Type *type, const char *bytes) {
  size_t size = type_element_count(type) * type_bytes(type->element);
  const BlobRef *hold = size ? map_get(&im->blobs, bytes) : NULL;
  if (hold && hold->blob->size == size) return attr_dense_blob(im->context, type, hold->blob);
  return attr_dense(im->context, type, size ? bytes : "", size);
}

static const Attr *read_dense(OnnxImporter *im, const Onnx__Tensor *tensor, Element element, const Type *type) {
  int64_t count = type_element_count(type);
  size_t size = is_packed(element) ? ceil_div(count * elements[element].bits, 8) : count * type_bytes(type->element);
  char *bytes = stored_bytes(im, tensor, element, size);
  if (is_packed(element)) bytes = unpacked(im, element, bytes, count);
  for (int64_t i = 0; element == BOOL && i < count; i++) bytes[i] = (char)(bytes[i] != 0);
  return dense_of(im, type, bytes);
}

Tensor *import_tensor(OnnxImporter *im, const Onnx__Tensor *tensor) {
  Tensor *x = map_get(&im->constants, tensor);
  if (x) return x;
  Element element = element_of_data_type(im->t, tensor->data_type);
  const Type *type = checked_type(im, tensor->name, element, tensor->dims, tensor->n_dims);
  if (tensor->has_segment) refuse(im->t, "the tensor '%.200s' is in segments, which are not supported", tensor->name);
  const char *name = intern_string(im->context, tensor->name);
  const Attr *given = map_get(im->weights, name);
  bool has_sign = element != BOOL && !elements[element].is_float, is_unsigned = map_get(im->unsigned_weights, name);
  if (given && (given->type != type || (has_sign && is_unsigned != elements[element].is_unsigned)))
    refuse(im->t, "the weight '%.200s' was given with another type or shape than the model says", tensor->name);
  x = tensor_constant(im->t, element, given ? given : read_dense(im, tensor, element, type));
  map_put(&im->constants, tensor, x);
  return x;
}

// `indices` has the position of each value, or a row of subscripts for each.
Tensor *import_sparse_tensor(OnnxImporter *im, const Onnx__SparseTensor *sparse) {
  TensorBuilder *t = im->t;
  if (!sparse->values || !sparse->indices) refuse(t, "a sparse tensor lacks its values or its indices");
  Tensor *values = import_tensor(im, sparse->values), *indices = import_tensor(im, sparse->indices);
  const Type *type = checked_type(im, sparse->values->name, values->element, sparse->dims, sparse->n_dims);
  Numbers shape = {0}, place = {0};
  Number i = loop_over(require_equal(size(values, 0), size(indices, 0), "numbers of values and indices"));
  for (int dim = 0; dim < type->rank; dim++) {
    numbers_push(&shape, number_index(t, type->sizes[dim]));
    if (rank(indices) != 1) numbers_push(&place, AT(indices, i, number_index(t, dim)));
  }
  if (rank(indices) == 1) place = NUMBERS(AT(indices, i));
  Tensor *zeros =
      tensor_fill(values->element, rank(indices) == 1 ? NUMBERS(numbers_product(t, shape)) : shape, number_index(t, 0));
  return tensor_reshape(scatter(zeros, NUMBERS(i), place, NULL, AT(values, i)), shape);
}
