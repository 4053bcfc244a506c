// Recognises reductions through memory. It pairs a store with the earlier load of the same element, and asks whether
// the ops between the two are a reduction:
//   %old = load %Y[%j];   %new = addf %old, %x;   store %new, %Y[%j]      adds %x to Y[j]
#include "sair/analysis/updates.h"

#include "sair/analysis/aliasing.h"
#include "sair/analysis/indices.h"

enum { MAX_UPDATE_OPS = 256, MAX_INDEX_DEPTH = 8, MAX_VARIATION_DEPTH = 64 };

static bool is_store(const Op *op) { return op->kind == OP_STORE || op->kind == OP_AFFINE_STORE; }
static bool is_load(const Op *op) { return op->kind == OP_LOAD || op->kind == OP_AFFINE_LOAD; }

static bool values_match(const Value *a, const Value *b, int depth) {
  if (a == b) return true;
  const Op *x = a->op, *y = b->op;
  if (!x || !y || depth == MAX_INDEX_DEPTH || x->kind != y->kind || x->attrs != y->attrs || a->type != b->type ||
      x->operand_count != y->operand_count || x->result_count > 1 || x->region_count ||
      op_has(x, READS | WRITES | ALLOCATES))
    return false;
  for (int i = 0; i < x->operand_count; i++)
    if (!values_match(op_operand(x, i), op_operand(y, i), depth + 1)) return false;
  return true;
}

static bool reads_element_of(const Op *load, const Op *store) {
  if (!is_load(load) || load->operand_count != store->operand_count - 1 ||
      op_attr(load, "map") != op_attr(store, "map"))
    return false;
  const Use *read = access_memref_use(load), *written = access_memref_use(store); // The indices follow each.
  for (int i = 0; i < load->operand_count; i++)
    if (!values_match(read[i].value, written[i].value, 0)) return false;
  return true;
}

static bool may_access(const Op *op, Value *memref) {
  if (op->kind == OP_CALL || op->kind == OP_PROGRAM) return true;
  for (int i = 0; op_has(op, READS | WRITES) && i < op->operand_count; i++)
    if (op_operand(op, i)->type->kind == TYPE_MEMREF && memrefs_may_overlap(op_operand(op, i), memref)) return true;
  return false;
}

// The load of the element that `store` writes, if nothing between them writes its array; or null.
static Op *load_before_store(const Op *store) {
  Op *op = store->prev;
  for (int i = 0; op && i < MAX_UPDATE_OPS; i++, op = op->prev) {
    if (reads_element_of(op, store)) return op;
    if (op_effects(op) & WRITES && (op->region_count || may_access(op, access_memref(store)))) break;
  }
  return NULL;
}

// Scatters

static bool is_computed(const Op *map, const Value *term) {
  if (term->block != op_body(map)) return !loop_of_index(term);
  return term->index >= domain_rank(map) && op_input(map, term->index - domain_rank(map)).mapping->count;
}

bool op_is_scatter(const Op *map, const Op *op) {
  for (int dim = 0; op->kind == OP_STORE && dim < access_memref(op)->type->rank; dim++) {
    Linear subscript = linear_of(access_index(op, dim));
    FOR_EACH_TERM (term, &subscript)
      if (is_computed(map, term->value)) return true;
  }
  return false;
}

ScatterUpdate update_of(Arena *arena, const Op *store) {
  Op *load = store->kind == OP_STORE && type_is_scalar(store_value(store)->type) ? load_before_store(store) : NULL;
  if (!load) return (ScatterUpdate){0};
  Reduction reduction = reduction_between(arena, load->results, store_value_use(store));
  return (ScatterUpdate){reduction.kind == REDUCTION_PLAIN ? load : NULL, reduction};
}

// Totals

static Accumulation store_accumulation(Arena *arena, Op *store) {
  Op *load = type_is_float(store_value(store)->type) ? load_before_store(store) : NULL;
  if (!load) return (Accumulation){0};
  return (Accumulation){store, access_memref(store), load,
                        reduction_between(arena, load->results, store_value_use(store)), access_memref_use(store)};
}

static Accumulation linalg_accumulation(Arena *arena, Op *op, int init) {
  int operand = destination_input_count(op) + init;
  Value *memref = op_operand(op, operand), *held = linalg_argument(op, operand);
  if (memref->type->kind != TYPE_MEMREF || !held || !type_is_float(held->type)) return (Accumulation){0};
  return (Accumulation){op, memref, NULL, reduction_between(arena, held, block_yielded_use(op_body(op), init)),
                        &op->operands[operand]};
}

typedef struct {
  Arena *arena;
  const Op *loop;
  Map variation; // For each value inside: 1 if it is the same in each trip, and 2 if not.
  Map adding;    // The uses of memrefs by accumulations.
  AccumulationList found;
  bool takes_bins;
} TotalSearch;

static bool varies(TotalSearch *s, const Value *value, int depth);

static bool any_varies(TotalSearch *s, const Op *op, Segment operands, int depth) {
  for (int i = operands.first; i < operands.first + operands.count; i++)
    if (varies(s, op_operand(op, i), depth + 1)) return true;
  return false;
}

// The rows of a triangle overlap, so the index of an inner loop varies only if both its bounds do.
static bool argument_varies(TotalSearch *s, const Value *argument, int depth) {
  const Op *op = block_parent(argument->block);
  if (op->kind == OP_PARALLEL) return any_varies(s, op, (Segment){0, op->operand_count}, depth);
  if (op == s->loop || argument->index || (op->kind != OP_FOR && op->kind != OP_AFFINE_FOR)) return true;
  for (int bound = 0; bound < 2; bound++)
    if (!any_varies(s, op, op->kind == OP_FOR ? (Segment){bound, 1} : op_segment(op, bound), depth)) return false;
  return true;
}

static bool varies(TotalSearch *s, const Value *value, int depth) {
  if (!op_defines_inside(s->loop, value)) return false;
  if (map_get_int(&s->variation, value)) return map_get_int(&s->variation, value) == 2;
  const Op *op = value->op;
  bool result = depth == MAX_VARIATION_DEPTH || (op ? op->region_count || op_has(op, READS | WRITES | ALLOCATES) ||
                                                          any_varies(s, op, (Segment){0, op->operand_count}, depth)
                                                    : argument_varies(s, value, depth));
  map_put_int(&s->variation, value, 1 + result);
  return result;
}

// Whether the loop computes the load's index by more than sums of indices, as it does a histogram's bin.
static bool loads_bin(const TotalSearch *s, const Op *load) {
  for (int i = 1; i < load->operand_count; i++) {
    Linear subscript = linear_of(op_operand(load, i));
    FOR_EACH_TERM (term, &subscript)
      if (term->value->op && op_defines_inside(s->loop, term->value)) return true;
  }
  return false;
}

static void consider(TotalSearch *s, Accumulation accumulation) {
  if (!reduction_sums_floats(&accumulation.sum)) return;
  const Op *load = accumulation.load;
  const Use *written = accumulation.written;
  map_put(&s->adding, written, written);
  if (load) map_put(&s->adding, access_memref_use(load), written);
  bool moves = load ? any_varies(s, load, (Segment){0, load->operand_count}, 0) : varies(s, accumulation.memref, 0);
  if (!moves || (s->takes_bins && load && loads_bin(s, load))) VEC_PUSH(s->arena, &s->found, accumulation);
}

// Collects the origins of the memrefs that the loop does more with than accumulate. False if one of them is unknown.
static bool find_observed(const TotalSearch *s, Map *origins) {
  WALK_OPS (op, s->loop) {
    if (op->kind == OP_CALL || op->kind == OP_PROGRAM) return false;
    for (int i = 0; op_has(op, READS | WRITES) && i < op->operand_count; i++) {
      if (op_operand(op, i)->type->kind != TYPE_MEMREF || map_get(&s->adding, &op->operands[i])) continue;
      const void *origin = memref_origin(op_operand(op, i));
      if (!origin) return false;
      map_put(origins, origin, origin);
    }
  }
  return true;
}

static AccumulationList find_totals(Arena *arena, const Op *loop, bool takes_bins) {
  TotalSearch s = {arena, loop, {.arena = arena}, {.arena = arena}, .takes_bins = takes_bins};
  WALK_OPS (op, loop) {
    if (is_store(op)) consider(&s, store_accumulation(arena, op));
    Segment inits = op_is_linalg(op) ? destination_inits(op) : (Segment){0};
    for (int i = 0; i < inits.count; i++) consider(&s, linalg_accumulation(arena, op, i));
  }
  Map observed = {.arena = arena};
  AccumulationList totals = {0};
  if (!s.found.count || !find_observed(&s, &observed)) return totals;
  VEC_EACH (found, s.found) {
    const void *origin = memref_origin(found->memref);
    if (origin ? !map_get(&observed, origin) : !observed.count) VEC_PUSH(arena, &totals, *found);
  }
  return totals;
}

AccumulationList loop_totals(Arena *arena, const Op *loop) { return find_totals(arena, loop, false); }
AccumulationList loop_totals_and_bins(Arena *arena, const Op *loop) { return find_totals(arena, loop, true); }
