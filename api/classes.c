// The *class* of a call: as much of its arguments as a schedule depends on, coarsely, in a byte for each size and each
// stride. A kernel is scheduled once for each class that it meets.
//   A: f32[300, 3], transposed      →      sizes 384 and 3; the first stride is 1
// The class follows from the arguments alone, so what a call computes never depends on earlier calls.
#include "api/pipeline.h"
#include "sair/dialects/dialects.h"

#include <stdlib.h>
#include <string.h>

// Sizes. A size up to 8 decides the register tile, so it is exact. Larger ones round up to a *step*: 12, 16, 24, 32,
// 48, … Up to 128, the last partial tile is much of the work, so two more classes lie between two steps: the size
// halfway, which some tiles divide, and all the others, which are taken to be the odd size after that.

enum { EXACT_BITS = 3, LARGEST_EXACT = 1 << EXACT_BITS, FINE_STEPS = 8, LARGEST_BITS = 40 };
// The first code of each kind of class.
enum { BETWEEN = LARGEST_EXACT + 1, HALFWAY = BETWEEN + FINE_STEPS, ROUNDED = HALFWAY + FINE_STEPS };

static inline int64_t size_of_step(int step) { return (int64_t)(3 + step % 2) << (EXACT_BITS - 1 + step / 2); }
static inline int64_t halfway_to_step(int step) { return size_of_step(step) - (INT64_C(2) << step / 2); }

static inline int8_t size_code(int64_t size) {
  uint64_t magnitude = size < 0 ? -(uint64_t)size : (uint64_t)size, most = UINT64_C(1) << LARGEST_BITS;
  if (magnitude <= LARGEST_EXACT) return (int8_t)size;
  uint64_t below = (magnitude < most ? magnitude : most) - 1;
  int octave = 63 - __builtin_clzll(below), step = 2 * (octave - EXACT_BITS) + (int)(below >> (octave - 1) & 1);
  bool is_rounded = step >= FINE_STEPS || (int64_t)magnitude == size_of_step(step);
  int code = step + (is_rounded ? ROUNDED : (int64_t)magnitude == halfway_to_step(step) ? HALFWAY : BETWEEN);
  return (int8_t)(size < 0 ? -code : code);
}

static int64_t size_of_code(int code) {
  if (code < 0) return -size_of_code(-code);
  if (code >= ROUNDED) return size_of_step(code - ROUNDED);
  if (code >= HALFWAY) return halfway_to_step(code - HALFWAY);
  return code >= BETWEEN ? halfway_to_step(code - BETWEEN) + 1 : code;
}

// A large program takes seconds to compile, so its sizes have four classes: one, a few, some tens, and many.
static inline int64_t coarse_size(int64_t size) { return size <= 1 ? 1 : size <= 8 ? 4 : size <= 64 ? 32 : 192; }

// Strides. The least stride is exact if it is short, and so is a stride of 0. Only the order of the others counts.

enum { AS_TYPED, UNMOVING, EXACT = UNMOVING + 1 + MAX_SHORT_STRIDE, FAR = EXACT + MAX_SHORT_STRIDE + 1 };

static bool moves(const Datum *array, int dim) { return array->sizes[dim] > 1 && array->strides[dim]; }

static bool has_unit_stride(const Datum *array) {
  for (int dim = 0; dim < array->rank; dim++)
    if (moves(array, dim) && array->strides[dim] == 1) return true;
  return false;
}

static int8_t stride_code(const Datum *array, int dim) {
  if (array->sizes[dim] <= 1) return UNMOVING;
  int64_t stride = array->strides[dim];
  int shorter = 0;
  for (int other = 0; other < array->rank; other++)
    shorter += moves(array, other) && llabs(array->strides[other]) < llabs(stride) + (other > dim);
  return (int8_t)(!shorter && llabs(stride) <= MAX_SHORT_STRIDE ? EXACT + stride : FAR + shorter);
}

// Typical strides for a class. The array is taken to have no gaps but those between its nearest elements.
static const int64_t *strides_of_codes(Arena *arena, const int8_t *codes, const int64_t *sizes, int rank) {
  if (!rank || codes[0] == AS_TYPED) return NULL;
  int64_t *strides = ARENA_NEW(arena, int64_t, rank), extent = 1;
  for (int code = UNMOVING + 1; code < FAR + rank; code++) {
    for (int dim = 0; dim < rank; dim++) {
      if (codes[dim] != code || code == EXACT) continue;
      strides[dim] = code < FAR ? code - EXACT : max_int(extent, code == FAR ? FAR_STRIDE : MAX_SHORT_STRIDE + 1);
      extent = min_int(llabs(strides[dim]) * min_int(max_int(sizes[dim], 1), INT32_MAX), INT32_MAX);
    }
  }
  for (int dim = 0; dim < rank; dim++)
    if (codes[dim] == UNMOVING) strides[dim] = max_int(extent, FAR_STRIDE);
  return strides;
}

// Classes

// The set of integers from which the bounds of a range are computed. Only those arguments count for a class.
static Map find_bounds(Arena *arena, const Map *symbols, const Op *func) {
  Map bounds = {.arena = arena};
  OpList pending = op_collect(arena, func, OP_DYN_RANGE);
  WALK_OPS (op, func)
    if (op->kind == OP_CALL && op_attr(referenced_by(symbols, op), MARK_GROUP)) VEC_PUSH(arena, &pending, op);
  while (pending.count) {
    const Op *op = VEC_POP(&pending);
    for (int i = 0; i < op->operand_count; i++) {
      const Value *operand = op_operand(op, i);
      if (map_get(&bounds, operand)) continue;
      map_put(&bounds, operand, operand);
      if (operand->op && !(op_effects(operand->op) & READS)) VEC_PUSH(arena, &pending, operand->op);
    }
  }
  return bounds;
}

int64_t typical_size(const Type *type, const SairArray *typical, int dim) {
  SairArray known = *typical;
  for (int d = 0; d < SAIR_MAX_RANK; d++)
    if (known.sizes[d] == SAIR_DYNAMIC) known.sizes[d] = 0;
  if (!array_is_valid(&known)) return DYNAMIC;
  if (type_is_shaped(type)) return typical->rank == type->rank ? typical->sizes[dim] : DYNAMIC;
  bool is_integer = type_is_integer(type) && type_is_integer(element_type(typical->element));
  return is_integer && typical->rank == 0 && typical->data ? element_load(typical, typical->data) : DYNAMIC;
}

static int64_t fixed_size(const Type *type, const SairArray *typical, int dim) {
  if (type->kind == TYPE_MEMREF && type->sizes[dim] != DYNAMIC) return type->sizes[dim];
  return typical ? typical_size(type, typical, dim) : DYNAMIC;
}

// Counts loop nests, up to just past the limit. The nests of a group count once for each call of it.
static int count_nests(const Map *symbols, const Op *func) {
  int count = 0;
  for (const Op *op = func; op && count <= MOST_FINE_NESTS; op = walk_next(func, op)) {
    const Op *callee = symbols && op->kind == OP_CALL ? referenced_by(symbols, op) : NULL;
    if (callee && op_attr(callee, MARK_GROUP)) count += count_nests(NULL, callee);
    count += op_has(op, COMPUTES) && domain_rank(op) > 0;
  }
  return count;
}

Classifier classifier_create(Context *context, const Op *func, const SairArray *typical, bool is_scheduled) {
  Arena *arena = context->arena, *scratch = arena_child(arena);
  int count = func_type(func)->input_count, bytes = 0;
  Classifier classifier = {count, .codings = ARENA_NEW(arena, ArgumentCoding, count)};
  Map symbols = module_symbols(scratch, op_parent(func));
  int nests = is_scheduled ? count_nests(&symbols, func) : 0;
  is_scheduled = is_scheduled && (nests || op_holds(func, OP_PROGRAM));
  classifier.is_coarse = nests > MOST_FINE_NESTS;
  bool may_retype = is_scheduled && !classifier.is_coarse && func_may_be_retyped(func);
  Map bounds = find_bounds(scratch, &symbols, func);
  for (int i = 0; is_scheduled && i < count; i++) {
    const Value *argument = block_argument(op_body(func), i);
    const Type *type = argument->type;
    bool is_integer = type_is_integer(type) && map_get(&bounds, argument);
    int size_count = type->kind == TYPE_MEMREF ? (int)max_int(type->rank, 0) : is_integer;
    int stride_count = may_retype && takes_any_layout(argument) ? size_count : 0;
    int64_t *fixed = ARENA_NEW(arena, int64_t, size_count);
    for (int dim = 0; dim < size_count; dim++) fixed[dim] = fixed_size(type, typical ? &typical[i] : NULL, dim);
    for (int dim = 0; dim < size_count; dim++) classifier.has_open_sizes |= fixed[dim] == DYNAMIC;
    classifier.codings[i] =
        (ArgumentCoding){size_count, stride_count, fixed, is_integer, stride_count && is_loaded_repeatedly(argument)};
    bytes += size_count + stride_count;
  }
  classifier.words = (int)ceil_div(bytes, sizeof(uint64_t));
  arena_destroy(scratch);
  return classifier;
}

void classify(const Classifier *classifier, const Datum *data, const bool *is_strided, uint64_t *words) {
  int8_t *restrict codes = (int8_t *)words;
  for (int i = 0, count = classifier->argument_count; i < count; i++) {
    ArgumentCoding coding = classifier->codings[i];
    const int64_t *sizes = coding.is_integer ? &data[i].scalar : data[i].sizes;
    for (int dim = 0; dim < coding.size_count; dim++)
      if (coding.fixed[dim] == DYNAMIC)
        codes[dim] = size_code(classifier->is_coarse ? coarse_size(sizes[dim]) : sizes[dim]);
    codes += coding.size_count;
    if (is_strided[i] && (!coding.needs_unit_stride || has_unit_stride(&data[i])))
      for (int dim = 0; dim < coding.stride_count; dim++) codes[dim] = stride_code(&data[i], dim);
    codes += coding.stride_count;
  }
}

const ArgumentAssumptions *class_assumptions(Arena *arena, const Classifier *classifier, const uint64_t *words) {
  ArgumentAssumptions *assumed = ARENA_NEW(arena, ArgumentAssumptions, classifier->argument_count);
  const int8_t *codes = (const int8_t *)words;
  for (int i = 0; i < classifier->argument_count; i++) {
    const ArgumentCoding *coding = &classifier->codings[i];
    if (!coding->size_count) continue;
    int64_t *sizes = ARENA_COPY(arena, int64_t, coding->fixed, coding->size_count);
    assumed[i].sizes = sizes;
    if (!codes) continue;
    for (int dim = 0; dim < coding->size_count; dim++)
      if (sizes[dim] == DYNAMIC) sizes[dim] = size_of_code(codes[dim]);
    assumed[i].strides = strides_of_codes(arena, codes + coding->size_count, sizes, coding->stride_count);
    codes += coding->size_count + coding->stride_count;
  }
  return assumed;
}
