// The parallel loops whose iterations are not independent: those with reductions, or around atomic updates. Each
// becomes a nest of sequential loops, so its result is the same in every run.
//   scf.parallel (%i) = … init (%zero) -> f32 { …  scf.reduce(%x : f32) { ^bb0(%a, %b): COMBINE } }
//   →  scf.for %i = … iter_args(%a = %zero) -> f32 { …  COMBINE }
#include "frontend/mlir/expansions/building.h"

static bool check_combiner(Verifier *v, const Op *reduce, int index) {
  const Type *type = op_operand(reduce, index)->type;
  if (!check_body(v, reduce, index, OP_YIELD)) return false;
  const Block *block = reduce->regions[index].first;
  return check_count(v, reduce, "block arguments", block->arguments.count, 2) &&
         check_count(v, reduce, "values from 'scf.reduce.return'", block->last->operand_count, 1) &&
         check_type(v, reduce, "a block argument", block_argument(block, 0)->type, type) &&
         check_type(v, reduce, "a block argument", block_argument(block, 1)->type, type) &&
         check_type(v, reduce, "a combined value", block_yielded(block, 0)->type, type);
}

static bool check_reductions(Verifier *v, const Op *loop) {
  if (!check_parallel_loop(v, loop)) return false;
  const Op *reduce = op_body(loop)->last;
  if (!check_result_types(v, reduce, segment_from(reduce, 0), loop) ||
      !check_count(v, reduce, "regions", reduce->region_count, loop->result_count))
    return false;
  for (int i = 0; i < loop->result_count; i++)
    if (!check_combiner(v, reduce, i)) return false;
  return true;
}

// Moves the body of `parallel` into `loops`, and returns its terminator.
static const Op *begin_nest(Builder *b, const Op *parallel, ForNest *loops) {
  for (int dim = 0; dim < parallel_rank(parallel); dim++)
    for_nest_add(b, loops, parallel_lower(parallel, dim), parallel_upper(parallel, dim), parallel_step(parallel, dim));
  return inline_block(b, op_body(parallel), loops->indices);
}

static void serialize_parallel(Verifier *v, Op *loop) {
  Builder b = builder_before(v->context, loop);
  Value **totals = op_operand_values(v->scratch, loop, op_segment(loop, 3).first);
  ForNest loops = {.carried = totals, .carried_count = loop->result_count};
  const Op *reduce = begin_nest(&b, loop, &loops);
  for (int i = 0; i < loop->result_count; i++)
    totals[i] = inline_body(&b, reduce->regions[i].first, (Value *[]){totals[i], op_operand(reduce, i)});
  for_nest_end(&b, &loops);
  op_replace(loop, totals);
}

static Value *build_bound(Builder *b, Mixed bound) {
  return bound.value ? bound.value : build_index(b, bound.constant);
}

// Each iteration sees the tensors as the earlier iterations left them, which MLIR allows.
static void serialize_forall(Verifier *v, Op *forall) {
  Builder b = builder_before(v->context, forall);
  LoopNest nest = op_loop_nest(forall);
  Value **arguments = ARENA_NEW(v->scratch, Value *, nest.rank + nest.outs.count);
  ForNest loops = {.carried = arguments + nest.rank, .carried_count = nest.outs.count};
  for (int i = 0; i < nest.outs.count; i++) loops.carried[i] = op_operand(forall, nest.outs.first + i);
  for (int dim = 0; dim < nest.rank; dim++) {
    Value *lower = build_bound(&b, nest.lower[dim]), *upper = build_bound(&b, nest.upper[dim]);
    for_nest_add(&b, &loops, lower, upper, build_bound(&b, nest.step[dim]));
    arguments[dim] = loops.indices[dim];
  }
  Block *inserts = forall_inserts(forall);
  inline_block(&b, op_body(forall), arguments);
  FOR_EACH_OP (insert, inserts) {
    Value **operands = op_operand_values(v->scratch, insert, 0), **whole = &loops.carried[operands[1]->index - 1];
    operands[1] = *whole;
    *whole = build_simple(&b, OP_INSERT_SLICE, operands, insert->operand_count, operands[1]->type)->results;
    (*whole)->op->attrs = insert->attrs;
  }
  for_nest_end(&b, &loops);
  op_replace(forall, loops.carried);
}

static bool check_forall(Verifier *v, const Op *forall) {
  if (!check_alone(v, forall) || !check_alone(v, op_body(forall)->last)) return false;
  FOR_EACH_OP (insert, forall_inserts(forall))
    if (!check_alone(v, insert)) return false;
  return true;
}

// Checks an `scf.parallel` or an `scf.forall`, and replaces it by sequential loops.
static bool serialize_loop(Verifier *v, Op *loop) {
  static const OpRule rule = {.verify = check_reductions, AT_LEAST(0), AT_LEAST(0), .regions = 1, .segments = 4};
  if (loop->kind == OP_FORALL ? !check_forall(v, loop) : !check_rule(v, loop, &rule)) return false;
  (loop->kind == OP_FORALL ? serialize_forall : serialize_parallel)(v, loop);
  return true;
}

static bool expand_parallel_reductions(Verifier *v, Op *loop) { return !loop->result_count || serialize_loop(v, loop); }

// Appends the lower or the upper bounds of an `affine.parallel` in the generic form. That has one map for each side,
// and says how many of its results each dimension takes. `*next` is the first operand of the map.
static bool build_bounds(Verifier *v, Builder *b, const Op *loop, const char *side, int *next, ValueList *bounds) {
  const char *name = arena_printf(v->scratch, "%sBoundsMap", side);
  Int64List groups;
  if (!check_attr(v, loop, name, ATTR_AFFINE_MAP) ||
      !read_ints(v, loop, arena_printf(v->scratch, "%sBoundsGroups", side), &groups))
    return false;
  const AffineMap *all = op_attr(loop, name)->affine_map;
  Value **operands = op_operand_values(v->scratch, loop, *next);
  *next += all->dim_count + all->symbol_count;
  if (*next > loop->operand_count) return op_error(v, loop, "lacks operands for '%s'", name);
  int64_t first = 0;
  VEC_EACH (count, groups) {
    if (*count < 1 || *count > all->count - first) return op_error(v, loop, "has groups that do not divide '%s'", name);
    const AffineMap *map = affine_map(v->context, all->dim_count, all->symbol_count, all->results + first, (int)*count);
    VEC_PUSH(v->scratch, bounds, build_applied(b, *side == 'l' ? OP_AFFINE_MAX : OP_AFFINE_MIN, map, operands));
    first += *count;
  }
  return true;
}

// Gives a loop in the generic form the operands of an `scf.parallel`, which the custom form has from the start.
static bool spell_out_bounds(Verifier *v, Builder *b, Op *loop) {
  ValueList operands = {0};
  Int64List steps;
  int next = 0;
  if (!build_bounds(v, b, loop, "lower", &next, &operands)) return false;
  int lower_count = operands.count;
  if (!build_bounds(v, b, loop, "upper", &next, &operands) || !read_ints(v, loop, "steps", &steps) ||
      !check_count(v, loop, "operands", loop->operand_count, next))
    return false;
  int64_t segments[] = {lower_count, operands.count - lower_count, steps.count, 0};
  VEC_EACH (step, steps) VEC_PUSH(v->scratch, &operands, build_index(b, *step));
  op_set_operands(v->context, loop, operands.items, operands.count);
  op_set_segments(v->context, loop, segments, 4);
  return true;
}

static bool check_affine_parallel(Verifier *v, const Op *loop) {
  int rank = op_segment(loop, 0).count;
  if (rank < 1 || rank > MAX_LOOPS) return op_error(v, loop, "needs between 1 and %d dimensions", MAX_LOOPS);
  if (!check_count(v, loop, "upper bounds", op_segment(loop, 1).count, rank) ||
      !check_count(v, loop, "steps", op_segment(loop, 2).count, rank) || !check_body(v, loop, 0, OP_REDUCE))
    return false;
  const Op *yield = op_body(loop)->last;
  return check_arguments(v, loop, op_body(loop), rank, (Segment){0}) &&
         check_result_types(v, yield, segment_from(yield, 0), loop) && check_attr(v, loop, "reductions", ATTR_ARRAY) &&
         check_count(v, loop, "reductions", op_attr(loop, "reductions")->count, loop->result_count);
}

// An `affine.parallel` has been read as an `scf.parallel`, and stays one unless it has reductions.
static bool expand_affine_parallel(Verifier *v, Op *loop) {
  static const OpRule rule = {.verify = check_affine_parallel, AT_LEAST(0), AT_LEAST(0), .regions = 1, .segments = 4};
  Builder b = builder_before(v->context, loop);
  if ((op_attr(loop, "lowerBoundsMap") && !spell_out_bounds(v, &b, loop)) || !check_rule(v, loop, &rule)) return false;
  int count = loop->result_count;
  if (!count) {
    loop->attrs = dict_set(v->context, NULL, "operandSegmentSizes", op_attr(loop, "operandSegmentSizes"));
    return true;
  }
  OpKind *combiners = ARENA_NEW(v->scratch, OpKind, count);
  ForNest loops = {.carried = ARENA_NEW(v->scratch, Value *, count), .carried_count = count};
  for (int i = 0; i < count; i++) {
    const Type *type = loop->results[i].type;
    if (!read_update_kind(v, loop, op_attr(loop, "reductions")->items[i], type, &combiners[i])) return false;
    Scalar start = empty_reduction(combiners[i], type_element(type));
    loops.carried[i] = build_constant(&b, type, start);
  }
  const Op *yield = begin_nest(&b, loop, &loops);
  for (int i = 0; i < count; i++)
    loops.carried[i] = build_update(&b, combiners[i], loops.carried[i], op_operand(yield, i));
  for_nest_end(&b, &loops);
  op_replace(loop, loops.carried);
  return true;
}

// An atomic update becomes a load and a store. Every parallel loop around it, or around a call that leads to it, then
// runs in order. Real atomics would let the order of the threads change a sum of floats from run to run.

// Marks the store of an update, until `serialize_atomics` has seen it.
static const char ATOMIC[] = "sair.atomic";

// addf %x, %m[%i] : (T, MEMREF) -> T
static bool parse_update(Parser *p, OpDraft *op) {
  const char *kind;
  RefList operands = {0}, indices = {0};
  return parse_key(p, "a kind such as 'addf'", &kind) && add_attr(p, op, "kind", attr_string(p->context, kind)) &&
         parse(p, "%V [ %V ]", &operands, &indices) && parse_functional_signature(p, op, operands) &&
         add_index_operands(p, op, indices);
}

// %m[%i] : MEMREF { ^bb0(%old: T): … }
static bool parse_generic_update(Parser *p, OpDraft *op) {
  return parse_load(p, op) && parse_region(p, op, (NamedArgumentList){0}) && parse(p, "%D", op);
}

// The operands from position `memref` on are a memref and its indices.
static bool check_place(Verifier *v, const Op *op, int memref) {
  const Type *type = operand_type(op, memref);
  return check_ranked(v, op, type, TYPE_MEMREF) && check_type(v, op, "a result", result_type(op), type->element) &&
         check_count(v, op, "indices", op->operand_count - memref - 1, type->rank) &&
         check_indices(v, op, segment_from(op, memref + 1));
}

static void build_atomic_store(Builder *b, Value *value, Value *const *place) {
  op_set_attr(b->context, build_store(b, value, place[0], place + 1), ATOMIC, attr_unit(b->context));
}

static bool expand_update(Verifier *v, Op *op) {
  OpKind combiner;
  if (!check_counts(v, op, AT_LEAST(2), 1) || !check_place(v, op, 1) ||
      !check_type(v, op, "a value", op_source(op)->type, result_type(op)) ||
      !read_update_kind(v, op, op_attr(op, "kind"), result_type(op), &combiner))
    return false;
  Builder b = builder_before(v->context, op);
  Value **place = op_operand_values(v->scratch, op, 1), *old = build_load(&b, place[0], place + 1);
  build_atomic_store(&b, build_update(&b, combiner, old, op_source(op)), place);
  return replace_by(op, old);
}

// This op also returns the old value, as in MLIR's lowering to a compare-and-swap.
static bool expand_generic_update(Verifier *v, Op *op) {
  if (!check_rule(v, op, &(OpRule){.operands = AT_LEAST(1), .results = 1, .regions = 1}) || !check_place(v, op, 0) ||
      !check_scalar_body(v, op, &op->results->type, 1, result_type(op)))
    return false;
  Builder b = builder_before(v->context, op);
  Value **place = op_operand_values(v->scratch, op, 0), *old = build_load(&b, place[0], place + 1);
  build_atomic_store(&b, inline_body(&b, op_body(op), &old), place);
  return replace_by(op, old);
}

// Maps the name of each function to the list of its calls.
static Map calls_by_callee(Arena *arena, const Op *module) {
  Map calls = {.arena = arena};
  WALK_OPS (op, module) {
    const Attr *callee = op->kind == OP_CALL ? op_attr(op, "callee") : NULL;
    if (!callee || callee->kind != ATTR_SYMBOL) continue;
    if (!map_get(&calls, callee->string)) map_put(&calls, callee->string, ARENA_NEW(arena, OpList, 1));
    OpList *list = map_get(&calls, callee->string);
    VEC_PUSH(arena, list, op);
  }
  return calls;
}

bool serialize_atomics(Verifier *v, Op *module) {
  OpList pending = {0}, loops = {0};
  WALK_OPS (op, module)
    if (op->kind == OP_STORE && op_attr(op, ATOMIC)) {
      op_set_attr(v->context, op, ATOMIC, NULL);
      VEC_PUSH(v->scratch, &pending, op);
    }
  if (!pending.count) return true;
  Map calls = calls_by_callee(v->scratch, module), seen = {.arena = v->scratch};
  while (pending.count) {
    Op *outer = op_parent(VEC_POP(&pending));
    if (!outer || map_get(&seen, outer)) continue;
    map_put(&seen, outer, outer);
    VEC_PUSH(v->scratch, &pending, outer);
    if (outer->kind == OP_GML_PARALLEL) return op_error(v, outer, "cannot hold an atomic update; use 'gml_st.for'");
    if (outer->kind == OP_PARALLEL || outer->kind == OP_FORALL) VEC_PUSH(v->scratch, &loops, outer);
    const Attr *name = outer->kind == OP_FUNC ? op_attr(outer, "sym_name") : NULL;
    const OpList *callers = name && name->kind == ATTR_STRING ? map_get(&calls, name->string) : NULL;
    for (int i = 0; callers && i < callers->count; i++) VEC_PUSH(v->scratch, &pending, callers->items[i]);
  }
  VEC_EACH (loop, loops)
    if (!serialize_loop(v, *loop)) return false;
  return true;
}

const Syntax parallel_expansions[] = {
    {OP_PARALLEL, .expand = expand_parallel_reductions},
    {.other_name = "affine.parallel", .expand = expand_affine_parallel},
    {.other_name = "memref.atomic_rmw", .parse = parse_update, .expand = expand_update},
    {.other_name = "memref.generic_atomic_rmw", .parse = parse_generic_update, .expand = expand_generic_update},
    {OP_YIELD, parse_operand_and_type, .other_name = "memref.atomic_yield"},
    {0},
};
