// Random ranges, domains, mappings and arguments.
#include "tests/generator/maker.h"

#include "sair/support/support.h"

#include <math.h>

// The limits of a domain, which bound the time that the interpreter takes.
enum { MAX_POINTS = 6000, MAX_LARGE_POINTS = 200000 };

static Value *add_argument(Maker *m, const Type *type, Datum datum) {
  VEC_PUSH(m->context->arena, &m->sample->arguments, datum);
  return build_from_scalar(&m->inside, block_add_argument(m->context, op_body(m->sample->function), type));
}

static Scalar small_scalar(const Type *type, int value) {
  return type_is_float(type) ? scalar_from_double(type, value) : sign_extend((uint64_t)value, type->bits);
}

Value *make_scalar_argument(Maker *m, const Type *type, int value) {
  return add_argument(m, type, (Datum){.scalar = small_scalar(type, value)});
}

static Scalar random_array_element(Maker *m, const Type *type) {
  if (!m->has_special_floats || !type_is_float(type) || random_chance(m->random, 94))
    return small_scalar(type, random_between(m->random, -3, 3));
  return scalar_from_double(type, RANDOM_PICK(m->random, double, NAN, INFINITY, -INFINITY, -0.0));
}

Value *make_array_argument(Maker *m, const Type *element, const int64_t *sizes, int rank, bool spare) {
  Datum datum = {.rank = rank};
  bool is_static = random_chance(m->random, 15), is_strided = rank > 0 && random_chance(m->random, 8);
  int64_t count = 1, declared[MAX_DIMS];
  for (int dim = rank - 1; dim >= 0; dim--) {
    datum.sizes[dim] = sizes[dim] + (spare && random_chance(m->random, 20));
    if (datum.sizes[dim] > 0 && random_below(m->random, 400) == 0) datum.sizes[dim]--; // Both judges must refuse it.
    declared[dim] = is_static ? datum.sizes[dim] : DYNAMIC;
    datum.strides[dim] = count + (is_strided && random_chance(m->random, 50));
    count = datum.strides[dim] * datum.sizes[dim];
  }
  datum.data = (char *)ARENA_NEW(m->context->arena, int64_t, count + 1);
  for (int64_t i = 0; i < count; i++)
    scalar_store(element, datum.data + i * type_bytes(element), random_array_element(m, element));
  static const int64_t unknown[MAX_DIMS] = {DYNAMIC, DYNAMIC, DYNAMIC, DYNAMIC};
  return add_argument(m,
                      is_strided ? type_strided_memref(m->context, element, declared, rank, unknown, 0)
                                 : type_memref(m->context, element, declared, rank),
                      datum);
}

Value *make_covering_argument(Maker *m, const Type *element, const Dims *dims) {
  int64_t sizes[MAX_DIMS];
  for (int dim = 0; dim < dims->rank; dim++) sizes[dim] = dims->ranges[dim]->count;
  return make_array_argument(m, element, sizes, dims->rank, true);
}

void name_buffer(Maker *m, Op *op) {
  const char *name = arena_printf(m->context->arena, "X%d", m->buffer_count++);
  op_set_attr(m->context, op, "buffer_name", attr_string(m->context, name));
}

Value *make_array_input(Maker *m, const Type *element, const Dims *dims) {
  Input memref = input_identity(m->context, make_covering_argument(m, element, dims), dims->rank);
  Op *op = build_domain_op(&m->inside, OP_FROM_MEMREF, dims_domain(m, dims, 0), &memref, 1, &element, 1);
  name_buffer(m, op);
  return op_result(op, 0);
}

static Input index_bound(Maker *m, int64_t value, int user_rank) {
  return input_identity(m->context, make_scalar_argument(m, type_index(m->context), (int)value), user_rank);
}

static MadeRange independent_range(Maker *m) {
  int64_t count = RANDOM_PICK(m->random, int, 0, 0, 1, 2, 3, 3, 4, 5, 5, 7, 7, 8, 11, 13, 16, 17, 37, 67);
  if (m->sample->is_large) count = RANDOM_PICK(m->random, int, 3, 16, 29, 48, 64, 65, 97, 150, 301);
  int64_t step = RANDOM_PICK(m->random, int, 1, 1, 1, 1, 2, 3);
  MadeRange range = {.count = count, .step = step, .upper = count * step - random_below(m->random, (int)step)};
  if (count > 0 && random_chance(m->random, 25)) {
    range.value = build_static_range(&m->inside, range.upper, step);
    return range;
  }
  if (count == 0) range.upper -= random_below(m->random, 3);
  Input bounds[2];
  int bound_count = 0;
  if (random_chance(m->random, 30)) {
    range.lower = random_between(m->random, -6, 4);
    range.upper += range.lower;
    bounds[bound_count++] = index_bound(m, range.lower, 0);
  }
  bounds[bound_count++] = index_bound(m, range.upper, 0);
  range.value = build_dyn_range(&m->inside, domain_of_ranges(m->context, NULL, 0, 0), bounds, bound_count, step);
  return range;
}

// The range starts at 1, so that its coordinates differ from its positions.
static MadeRange shorter_range(Maker *m, const MadeRange *longer) {
  int64_t count = max_int(longer->count - random_below(m->random, 3), 0);
  Input bounds[2] = {index_bound(m, 1, 0)};
  bounds[1] = index_bound(m, 1 + count, 0);
  Value *value = build_dyn_range(&m->inside, domain_of_ranges(m->context, NULL, 0, 0), bounds, 2, 1);
  return (MadeRange){.value = value, .longer = longer, .count = count, .lower = 1, .upper = 1 + count, .step = 1};
}

// A domain of `range`, after those that it depends on.
static Dims dims_down_to(const MadeRange *range) {
  Dims dims = range->parent ? dims_down_to(range->parent) : (Dims){0};
  dims_add(&dims, range, dims.rank - 1);
  return dims;
}

// Over `dims`: min(limit, (the last coordinate * factor + addend) & mask).
static Input computed_bound(Maker *m, const Dims *dims, int64_t factor, int64_t addend, int64_t mask, int64_t limit) {
  const Type *index = type_index(m->context);
  Op *map = build_domain_op(&m->inside, OP_MAP, dims_domain(m, dims, dims->rank), NULL, 0, &index, 1);
  Builder b = builder_at_end(m->context, op_body(map), map->loc);
  Value *bound = build_binary_int(&b, OP_MULI, body_coordinate(map, dims->rank - 1), factor);
  bound = build_binary_int(&b, OP_ANDI, build_binary_int(&b, OP_ADDI, bound, addend), mask);
  if (limit != INT64_MAX) bound = build_binary_int(&b, OP_MINSI, bound, limit);
  build_simple(&b, OP_SAIR_RETURN, &bound, 1, NULL);
  return input_identity(m->context, op_result(map, 0), dims->rank);
}

// One bound is the coordinate of `parent`, or that scrambled into a small number, or comes from an array.
static MadeRange dependent_range(Maker *m, const MadeRange *parent) {
  Dims dims = dims_down_to(parent);
  MadeRange range = {.parent = parent, .lower = parent->lower, .upper = parent->upper};
  bool upper_varies = random_chance(m->random, 50);
  Input bounds[2];
  if (random_chance(m->random, 50)) {
    bounds[upper_varies] = computed_bound(m, &dims, 1, 0, -1, INT64_MAX);
  } else if (dims.rank > 1 || random_chance(m->random, 60)) {
    bounds[upper_varies] = computed_bound(m, &dims, 5, 0, 7, INT64_MAX);
    range = (MadeRange){.parent = parent, .upper = 8};
  } else {
    bounds[upper_varies] = input_identity(m->context, make_array_input(m, type_index(m->context), &dims), 1);
    range = (MadeRange){.parent = parent, .lower = -3, .upper = 3};
  }
  bounds[!upper_varies] = index_bound(m, upper_varies ? range.lower : range.upper, dims.rank);
  range.step = RANDOM_PICK(m->random, int, 1, 1, 1, 2);
  range.value = build_dyn_range(&m->inside, dims_domain(m, &dims, dims.rank), bounds, 2, range.step);
  range.count = ceil_div(max_int(range.upper - range.lower, 0), range.step);
  return range;
}

const MadeRange *make_blocks(Maker *m, const MadeRange *whole, int64_t size) {
  MadeRange *blocks = ARENA_COPY(m->context->arena, MadeRange, whole, 1),
            *points = ARENA_COPY(m->context->arena, MadeRange, whole, 1);
  blocks->longer = points->longer = NULL;
  blocks->step *= size;
  blocks->count = ceil_div(whole->count, size);
  Input bounds[2] = {index_bound(m, whole->lower, 0)};
  bounds[1] = index_bound(m, whole->upper, 0);
  blocks->value = whole->value->type->kind == TYPE_STATIC_RANGE
                      ? build_static_range(&m->inside, whole->upper, blocks->step)
                      : build_dyn_range(&m->inside, domain_of_ranges(m->context, NULL, 0, 0), bounds, 2, blocks->step);
  Dims dims = dims_down_to(blocks);
  bounds[0] = computed_bound(m, &dims, 1, 0, -1, INT64_MAX);
  bounds[1] = computed_bound(m, &dims, 1, blocks->step, -1, whole->upper);
  points->parent = blocks;
  points->count = min_int(size, whole->count);
  points->value = build_dyn_range(&m->inside, dims_domain(m, &dims, 1), bounds, 2, whole->step);
  map_put_int(&m->sample->block_sizes, points->value, size);
  return points;
}

void make_range(Maker *m) {
  const MadeRange *other = m->ranges.count ? m->ranges.items[random_below(m->random, m->ranges.count)] : NULL;
  int kind = other ? random_below(m->random, 10) : 0;
  MadeRange range;
  if (kind >= 7 && dims_down_to(other).rank < 3)
    range = dependent_range(m, other);
  else if (kind == 6 && !other->parent && other->value->type->kind == TYPE_DYN_RANGE)
    range = shorter_range(m, other);
  else
    range = independent_range(m);
  VEC_PUSH(m->context->arena, &m->ranges, ARENA_COPY(m->context->arena, MadeRange, &range, 1));
}

int64_t dims_points(const Dims *dims, int first) {
  int64_t points = 1;
  for (int dim = first; dim < dims->rank; dim++) points *= max_int(dims->ranges[dim]->count, 1);
  return points;
}

bool dims_are_independent(const Dims *dims) {
  for (int dim = 0; dim < dims->rank; dim++)
    if (dims->parents[dim] != INDEPENDENT) return false;
  return true;
}

Dims dims_prefix(Dims dims, int rank) {
  dims.rank = rank;
  return dims;
}

int dims_add(Dims *dims, const MadeRange *range, int parent) {
  dims->ranges[dims->rank] = range;
  dims->parents[dims->rank] = parent;
  return dims->rank++;
}

void dims_widen(Maker *m, Dims *dims) {
  const MadeRange *range = m->ranges.items[random_below(m->random, m->ranges.count)];
  int parent = INDEPENDENT;
  for (int dim = 0; dim < dims->rank; dim++)
    if (dims->ranges[dim] == range->parent) parent = dim;
  bool fits = dims->rank < MAX_DIMS &&
              dims_points(dims, 0) * range->count <= (m->sample->is_large ? MAX_LARGE_POINTS : MAX_POINTS);
  if (fits && (!range->parent || parent != INDEPENDENT)) dims_add(dims, range, parent);
}

static const MadeRange *range_or_shorter(Maker *m, const MadeRange *range) {
  VEC_EACH (other, m->ranges)
    if ((*other)->longer == range && random_chance(m->random, 30)) return *other;
  return range;
}

Dims dims_vary(Maker *m, const Dims *dims) {
  Dims varied = {0};
  int places[MAX_DIMS] = {-1, -1, -1, -1};
  bool shuffles = random_chance(m->random, 40), may_shorten = dims_are_independent(dims);
  while (varied.rank < dims->rank) {
    int dim = shuffles ? random_below(m->random, dims->rank) : varied.rank, parent = dims->parents[dim];
    if (places[dim] >= 0 || (parent != INDEPENDENT && places[parent] < 0)) continue;
    const MadeRange *range = may_shorten ? range_or_shorter(m, dims->ranges[dim]) : dims->ranges[dim];
    places[dim] = dims_add(&varied, range, parent == INDEPENDENT ? INDEPENDENT : places[parent]);
  }
  while (random_chance(m->random, 85 - 25 * varied.rank)) dims_widen(m, &varied);
  return varied;
}

Domain dims_domain(Maker *m, const Dims *dims, int parallel_rank) {
  Value **ranges = ARENA_NEW(m->context->arena, Value *, dims->rank);
  ShapeDim shape[MAX_DIMS];
  for (int dim = 0; dim < dims->rank; dim++) {
    ranges[dim] = dims->ranges[dim]->value;
    int ancestors[MAX_DIMS], first = MAX_DIMS;
    for (int at = dims->parents[dim]; at != INDEPENDENT; at = dims->parents[at]) ancestors[--first] = at;
    shape[dim] = (ShapeDim){ranges[dim]->type, mapping_of_dims(m->context, dim, ancestors + first, MAX_DIMS - first)};
  }
  return (Domain){ranges, parallel_rank, shape_make(m->context, shape, dims->rank)};
}

const Mapping *dims_read(Maker *m, const Dims *dims, const Item *item) {
  int chosen[MAX_DIMS];
  unsigned used = 0;
  for (int entry = 0; entry < item->dims.rank; entry++) {
    const MadeRange *wanted = item->dims.ranges[entry];
    int parent = item->dims.parents[entry] == INDEPENDENT ? INDEPENDENT : chosen[item->dims.parents[entry]];
    int candidates = 0;
    for (int dim = 0; dim < dims->rank; dim++) {
      bool fits = (dims->ranges[dim] == wanted || dims->ranges[dim]->longer == wanted) && dims->parents[dim] == parent;
      if (fits && !(used >> dim & 1) && random_below(m->random, ++candidates) == 0) chosen[entry] = dim;
    }
    if (!candidates) return NULL;
    used |= 1U << chosen[entry];
  }
  return mapping_of_dims(m->context, dims->rank, chosen, item->dims.rank);
}
