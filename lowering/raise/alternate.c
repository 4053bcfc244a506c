// A round that rewrites an array from itself must read all of it before it writes any, so its statements cannot fuse.
// With two buffers they can, and the buffers may as well hold the channels of the array apart, which spares shuffles.
//   for t { T[j] = A[mod(j - 1, n)];  A[j] += T[j] }
//   →  now = A;  for t { T[j] = now[mod(j - 1, n)];  next[j] = now[j] + T[j];  swap now, next };  A = now
// No two stores meet, so they fill the buffer if they are as many as its elements. If not, the rest is copied.
#include "lowering/raise/rounds.h"
#include "lowering/rewrite/rewrite.h"
#include "lowering/sizes/sizes.h"
#include "sair/analysis/analysis.h"

#include <math.h>

enum { MAX_CHANNELS = 4, MAX_ARRAY_ACCESSES = 128 };

typedef struct {
  Rewriter *r;
  Rounds *rounds;
  Accesses accesses;
  Value *array;
  VEC(ArrayAccess *) uses;                 // Of the array, in text order.
  Op *last_writer;          // A statement.
  Value *fixed[MAX_RANK];   // The subscript of each dimension in which the loop keeps to one place; else null.
  int dims[MAX_RANK], rank; // Of a buffer: the other dimensions, with the channels first.
  bool has_channels;
  int64_t margin;   // Unused elements before each row.
  bool writes_vary; // Rounds may write different elements.
} Alternation;

static Op *statement_of(const Alternation *a, const ArrayAccess *access) {
  return ancestor_in(rounds_body(a->rounds), access->op);
}

static bool find_uses(Alternation *a) {
  VEC_EACH (access, a->accesses.all) {
    if (!memrefs_may_overlap(access->memref, a->array)) continue;
    if (access->memref != a->array || !statement_of(a, access) || a->uses.count == MAX_ARRAY_ACCESSES) return false;
    VEC_PUSH(a->r->arena, &a->uses, access);
    if (access_writes(access)) a->last_writer = statement_of(a, access);
  }
  return memref_is_one_to_one(a->array);
}

static void lay_out(Alternation *a) {
  int last = (int)a->array->type->rank - 1;
  a->has_channels = last > 0 && a->array->type->sizes[last] > 1 && a->array->type->sizes[last] <= MAX_CHANNELS;
  VEC_EACH (use, a->uses) a->has_channels = a->has_channels && !(*use)->reference.first[last].count;
  if (a->has_channels) a->dims[a->rank++] = last;
  for (int dim = 0; dim <= last - a->has_channels; dim++) {
    Value *subscript = access_index(a->uses.items[0]->op, dim);
    a->fixed[dim] = varies_by_round(a->rounds, subscript) ? NULL : subscript;
    VEC_EACH (use, a->uses)
      if (access_index((*use)->op, dim) != subscript) a->fixed[dim] = NULL;
    if (!a->fixed[dim]) a->dims[a->rank++] = dim;
  }
}

// Whether it pays

// The remainder that `value` is made of, if its dividend moves within a round; else null.
static const Op *find_remainder(const Rounds *rounds, const Value *value, int depth) {
  enum { MAX_DEPTH = 4 };
  if (!value->op || !op_has(value->op, ELEMENTWISE) || is_control(rounds, value) || depth == MAX_DEPTH) return NULL;
  const Op *found = value_is(value, OP_REMSI) || value_is(value, OP_REMUI) ? value->op : NULL;
  for (int i = 0; !found && i < value->op->operand_count; i++)
    found = find_remainder(rounds, op_operand(value->op, i), depth + 1);
  return found;
}

// An earlier statement reads elements that a pipeline could not keep in a window.
static bool is_read_from_afar(const Alternation *a) {
  VEC_EACH (use, a->uses) {
    if (access_writes(*use)) break;
    for (int dim = 0; dim < a->array->type->rank; dim++) {
      Value *subscript = access_index((*use)->op, dim);
      if (run_time_stride(a->rounds, subscript) || find_remainder(a->rounds, subscript, 0)) return true;
    }
  }
  return false;
}

// A pipeline would keep planes in flight, and so go through L2 twice. Two buffers go through L3 once, if it holds them.
static bool is_quicker_than_a_window(const Alternation *a) {
  const ScheduleOptions *options = a->r->options;
  if (a->rank - a->has_channels < 3 || !has_many_rounds(a->r, a->rounds)) return false;
  double plane = type_bytes(a->array->type->element), planes = 0;
  for (int i = 0; i < a->rank; i++) {
    double length = typical_length(options->typical_sizes, a->array, a->dims[i]).value;
    if (i == a->has_channels)
      planes = length;
    else
      plane *= length;
  }
  return 4 * plane > (double)options->machine.l1_bytes &&
         2 * plane * planes < (double)options->machine.l3_bytes * costs.usable_cache;
}

static bool is_read_at_another_plane(const Alternation *a) {
  int dim = a->dims[a->has_channels];
  const ArrayAccess *store = a->uses.items[a->uses.count - 1];
  VEC_EACH (use, a->uses) {
    if (access_writes(*use)) break;
    if (!linear_equals(&(*use)->reference.first[dim], &store->reference.first[dim])) return true;
  }
  return false;
}

static bool covers_most(const Alternation *a, const Op *loop, int64_t stride, int dim) {
  const Map *sizes = a->r->options->typical_sizes;
  Typical trips = typical_trip_count(sizes, loop), length = typical_length(sizes, a->array, dim);
  return !trips.is_known || (length.is_known && 2 * trips.value * fabs((double)stride) >= length.value);
}

// Along each dimension a store goes over the same range in each round, or over blocks whose size and number both vary.
// So the rest, which has to be copied, is likely to be small, or to stay as it is.
static bool sweeps_array(Alternation *a, const Chain *chain, const ArrayAccess *store) {
  int varying = 0;
  for (int level = 0; level < chain->count; level++) {
    const Op *loop = chain->loops[level];
    if (!is_control(a->rounds, for_lower(loop)) || !is_control(a->rounds, for_upper(loop)) ||
        !value_equals(for_step(loop), 1))
      return false;
    varying += varies_by_round(a->rounds, for_lower(loop)) || varies_by_round(a->rounds, for_upper(loop));
  }
  int strided = 0;
  for (int i = a->has_channels; i < a->rank; i++) {
    const Linear *subscript = &store->reference.first[a->dims[i]];
    if (run_time_stride(a->rounds, access_index(store->op, a->dims[i])))
      strided++;
    else if (subscript->count != 1 || chain_find(chain, subscript->terms->value) < 0 ||
             !covers_most(a, loop_of_index(subscript->terms->value), subscript->terms->coefficient, a->dims[i]))
      return false;
  }
  a->writes_vary |= strided;
  return varying == 2 * strided;
}

// Whether it is right

static bool store_is_injective(Alternation *a, const Chain *chain, ArrayAccess *store) {
  for (int level = 0; level < chain->count; level++) {
    Range distances = accesses_distances(&a->accesses, store, store, chain->loops[level]);
    if (!range_is_empty(distances) && (distances.least || distances.greatest)) return false;
  }
  return true;
}

// A load that is to read `now` must see nothing that its round has stored.
static bool store_is_alone(Alternation *a, ArrayAccess *store) {
  Op *statement = statement_of(a, store);
  bool is_earlier = true, is_past_writers = false;
  VEC_EACH (use, a->uses) {
    ArrayAccess *other = *use;
    Op *own = statement_of(a, other);
    is_earlier &= other != store;
    if (is_past_writers && own != a->last_writer) break;
    is_past_writers = own == a->last_writer;
    bool reads_first = is_earlier && !access_writes(other) && (own != statement || accesses_are_equal(other, store));
    if (other != store && !reads_first && accesses_meet_in_one_trip(&a->accesses, store, other, a->rounds->loop))
      return false;
  }
  return true;
}

static bool stores_suit(Alternation *a) {
  VEC_EACH (use, a->uses) {
    if (!access_writes(*use)) continue;
    Chain chain = chain_of(statement_of(a, *use));
    if (!chain.count || (*use)->op->block != chain_body(&chain) || !sweeps_array(a, &chain, *use) ||
        !store_is_injective(a, &chain, *use) || !store_is_alone(a, *use))
      return false;
  }
  return true;
}

static bool fixes_index(const Alternation *a, const Value *index) {
  for (int dim = 0; dim < a->array->type->rank; dim++) {
    Linear rest = a->fixed[dim] ? linear_of(a->fixed[dim]) : linear_constant(0);
    bool is_fixed = linear_remove(&rest, index);
    FOR_EACH_TERM (term, &rest) is_fixed &= !op_defines_inside(block_parent(index->block), term->value);
    if (is_fixed) return true;
  }
  return false;
}

// The copies go over all but the fixed dimensions. Where the trips of a loop around share the array in another way,
// each would copy the parts of the others too, while their threads write them.
static bool owns_what_it_copies(const Alternation *a) {
  for (const Op *op = op_parent(a->rounds->loop); op && !op_defines_inside(op, a->array); op = op_parent(op)) {
    if (op->kind != OP_PARALLEL && op != a->rounds->batch) continue;
    VEC_EACH (index, op_body(op)->arguments)
      if (!fixes_index(a, *index)) return false;
  }
  return true;
}

// The rewrite

static int64_t line_elements(const Alternation *a) { return CACHE_LINE_BYTES / type_bytes(a->array->type->element); }

// The lanes start at the first point of a row that does not wrap round, so that is to start a cache line.
static void choose_margin(Alternation *a) {
  int64_t wrapped = 0;
  VEC_EACH (use, a->uses) {
    const Op *remainder = find_remainder(a->rounds, access_index((*use)->op, a->dims[a->rank - 1]), 0);
    int64_t shift = remainder ? linear_of(op_operand(remainder, 0)).constant : 0;
    if (shift < 0 && shift > -line_elements(a)) wrapped = max_int(wrapped, -shift);
  }
  a->margin = wrapped ? line_elements(a) - wrapped : 0;
}

// `point` has an index for each dimension of a buffer.
static void build_subscripts(const Alternation *a, Builder *b, const Value *memref, Value *const *point,
                             Value **subscripts) {
  for (int dim = 0; memref == a->array && dim < memref->type->rank; dim++) subscripts[dim] = a->fixed[dim];
  for (int i = 0; i < a->rank; i++) subscripts[memref == a->array ? a->dims[i] : i] = point[i];
  if (memref != a->array) subscripts[a->rank - 1] = build_binary_int(b, OP_ADDI, point[a->rank - 1], a->margin);
}

// Each of the two is the array or a buffer.
static void build_copy_nest(const Alternation *a, Builder *b, Value *to, Value *from, Value *const *sizes) {
  Value *zero = build_index(b, 0), *one = build_index(b, 1), *point[MAX_RANK], *subscripts[MAX_RANK];
  for (int i = a->has_channels; i < a->rank; i++)
    point[i] = for_index(build_for_begin(b, zero, sizes[i], one, NULL, 0));
  for (int channel = 0; channel < (a->has_channels ? a->array->type->sizes[a->dims[0]] : 1); channel++) {
    if (a->has_channels) point[0] = build_index(b, channel);
    build_subscripts(a, b, from, point, subscripts);
    Value *element = build_load(b, from, subscripts);
    build_subscripts(a, b, to, point, subscripts);
    element->op->is_in_bounds = build_store(b, element, to, subscripts)->is_in_bounds = true;
  }
  for (int i = a->has_channels; i < a->rank; i++) build_for_end(b, block_parent(b->block), NULL);
}

static void build_copy_of_rest(const Alternation *a, Builder *b, Value *const *buffers, Value *const *sizes) {
  Value *unwritten = build_index(b, 1);
  for (int i = 0; i < a->rank; i++) unwritten = build_binary(b, OP_MULI, unwritten, sizes[i]);
  VEC_EACH (use, a->uses) {
    if (!access_writes(*use)) continue;
    Chain chain = chain_of(statement_of(a, *use));
    Value *count = build_index(b, 1);
    for (int level = 0; level < chain.count; level++) {
      Value *lower = for_lower(chain.loops[level]),
            *end = build_binary(b, OP_MAXSI, for_upper(chain.loops[level]), lower);
      count = build_binary(b, OP_MULI, count, build_binary(b, OP_SUBI, end, lower));
    }
    unwritten = build_binary(b, OP_SUBI, unwritten, count);
  }
  Op *branch = build_if_begin(b, build_compare(b, CMPI_NE, unwritten, build_index(b, 0)), NULL, 0);
  op_set_attr(b->context, branch, MARK_RARE, attr_unit(b->context));
  build_copy_nest(a, b, buffers[1], buffers[0], sizes);
  build_if_end(b, branch, NULL);
}

static void append_operands(Rewriter *r, Op *op, Value *first, Value *second) {
  Value **operands = ARENA_NEW(r->arena, Value *, op->operand_count + 2);
  for (int i = 0; i < op->operand_count; i++) operands[i] = op_operand(op, i);
  operands[op->operand_count] = first;
  operands[op->operand_count + 1] = second;
  op_set_operands(r->context, op, operands, op->operand_count + 2);
}

// Has the loop carry the buffers, which it swaps after each round. They become those of its body.
static void carry_buffers(Rewriter *r, Rounds *rounds, Value **buffers) {
  Op *old = rounds->loop;
  append_operands(r, old, buffers[0], buffers[1]);
  const Type **types = ARENA_NEW(r->arena, const Type *, old->result_count + 2);
  for (int i = 0; i < old->result_count + 2; i++)
    types[i] = i < old->result_count ? old->results[i].type : buffers[0]->type;
  ValueList operands = {op_operand_values(r->arena, old, 0), old->operand_count, old->operand_count};
  rounds->loop = op_rebuild(r->context, old, operands, types, old->result_count + 2);
  op_set_attr(r->context, rounds->loop, MARK_UNSHARED, attr_unit(r->context));
  op_replace(old, op_result_values(r->arena, rounds->loop));
  FOR_EACH_CHILD_BLOCK (block, rounds->loop) {
    for (int i = 0; i < 2; i++) {
      const char *name = buffers[i]->name;
      buffers[i] = block_add_argument(r->context, block, buffers[i]->type);
      buffers[i]->name = name;
    }
    bool swaps = block == rounds_body(rounds);
    append_operands(r, block->last, buffers[swaps], buffers[!swaps]);
  }
}

static void redirect_uses(const Alternation *a, Value *const *buffers) {
  bool has_met_last_writer = false;
  VEC_EACH (use, a->uses) {
    Op *access = (*use)->op;
    bool is_in_last_writer = statement_of(a, *use) == a->last_writer, writes = access_writes(*use);
    has_met_last_writer |= is_in_last_writer;
    Value *operands[2 + MAX_RANK] = {op_operand(access, 0)}, *point[MAX_RANK];
    operands[writes] = buffers[writes || (has_met_last_writer && !is_in_last_writer)];
    for (int i = 0; i < a->rank; i++) point[i] = access_index(access, a->dims[i]);
    Builder b = builder_before(a->r->context, access);
    build_subscripts(a, &b, operands[writes], point, operands + writes + 1);
    op_set_operands(a->r->context, access, operands, writes + 1 + a->rank);
  }
}

// A fixed subscript is checked only where the loop uses it, which may be never. Then there is nothing to copy.
static void build_buffer_sizes(const Alternation *a, Builder *b, Value **sizes) {
  Value *is_inside = build_bool(b, true);
  for (int dim = 0; dim < a->array->type->rank; dim++)
    if (a->fixed[dim])
      is_inside =
          build_binary(b, OP_ANDI, is_inside, build_compare(b, CMPI_ULT, a->fixed[dim], build_size(b, a->array, dim)));
  for (int i = 0; i < a->rank; i++) sizes[i] = build_size(b, a->array, a->dims[i]);
  sizes[a->has_channels] = build_select(b, is_inside, sizes[a->has_channels], build_index(b, 0));
}

static Value *build_buffer(const Alternation *a, Builder *b, Value *const *sizes, const char *suffix) {
  Value *padded[MAX_RANK];
  int64_t static_sizes[MAX_RANK];
  for (int i = 0; i < a->rank; i++) {
    padded[i] = sizes[i];
    if (a->margin && i == a->rank - 1) {
      Value *reach = build_binary_int(b, OP_ADDI, sizes[i], a->margin + line_elements(a) - 1);
      padded[i] = build_binary_int(b, OP_ANDI, reach, -line_elements(a));
    }
    if (!value_constant(padded[i], &static_sizes[i])) static_sizes[i] = DYNAMIC;
  }
  Value *buffer =
      build_uninitialized(b, type_memref(b->context, a->array->type->element, static_sizes, a->rank), padded);
  buffer->name = a->array->name ? arena_printf(b->context->arena, "%s.%s", a->array->name, suffix) : NULL;
  return buffer;
}

static void alternate(Alternation *a) {
  Context *context = a->r->context;
  Builder b = builder_before(context, a->rounds->loop);
  Value *sizes[MAX_RANK], *buffers[2];
  choose_margin(a);
  build_buffer_sizes(a, &b, sizes);
  for (int i = 0; i < 2; i++) buffers[i] = build_buffer(a, &b, sizes, i ? "next" : "now");
  build_copy_nest(a, &b, buffers[0], a->array, sizes);
  if (!a->writes_vary) build_copy_of_rest(a, &b, buffers, sizes);
  carry_buffers(a->r, a->rounds, buffers);
  b = builder_before(context, a->rounds->work);
  if (a->writes_vary) build_copy_of_rest(a, &b, buffers, sizes);
  redirect_uses(a, buffers);
  b = builder_after(context, a->rounds->loop);
  Value *finals = op_result(a->rounds->loop, a->rounds->loop->result_count - 2);
  build_copy_nest(a, &b, a->array, finals, sizes);
  for (int i = 0; i < 2; i++) build_simple(&b, OP_DEALLOC, (Value *[]){finals + i}, 1, NULL);
}

void alternate_buffers(Rewriter *r, Rounds *rounds) {
  Accesses accesses;
  if (!accesses_find(r->arena, rounds->loop, &accesses)) return;
  Map is_judged = {.arena = r->arena};
  VEC_EACH (store, accesses.all) {
    if (!access_writes(store) || varies_by_round(rounds, store->memref) || map_get(&is_judged, store->memref)) continue;
    map_put(&is_judged, store->memref, store);
    Alternation a = {r, rounds, accesses, .array = store->memref};
    if (!find_uses(&a)) continue;
    lay_out(&a);
    bool pays = is_read_from_afar(&a) || (is_quicker_than_a_window(&a) && is_read_at_another_plane(&a));
    if (pays && a.rank > a.has_channels && owns_what_it_copies(&a) && stores_suit(&a)) alternate(&a);
  }
}
