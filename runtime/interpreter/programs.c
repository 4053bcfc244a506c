// Runs a `sair.program` by the definition of each op, ignoring its loop nests and storage. Each group of the graph runs
// in turn over its whole domain, and every value is stored whole. The values on a cycle are computed on demand, element
// by element.
#include "runtime/interpreter/dataflow.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// Points and mappings. A stripe is the first coordinate of a tile: at 31 in 0…63, `stripe(d0, [29, 3])` is 29, the
// first of 29, 32, … below 58.

typedef struct {
  int64_t positions[MAX_RANK];
  SteppedRange ranges[MAX_RANK]; // The range of each dimension, given the positions before it.
} DomainPoint;

typedef struct {
  SteppedRange range;
  int64_t position;
} RangePosition;

// A step that overflows is as good as any other that leaves the range at once.
static SteppedRange coarsen(SteppedRange range, int64_t factor) {
  int64_t step;
  return range_make(range.lower, range.upper, __builtin_mul_overflow(range.step, factor, &step) ? INT64_MAX : step);
}

static SteppedRange refine(Interpreter *in, SteppedRange range, int64_t factor) {
  if (range.step % factor)
    fail(in, "a range with step %" PRId64 " cannot be made of tiles of %" PRId64 " points", range.step, factor);
  return range_make(range.lower, range.upper, range.step / factor);
}

// The coordinates from this place up to the next, with the same step.
static SteppedRange tile_at(RangePosition place) {
  int64_t start = range_coordinate(&place.range, place.position);
  bool is_last = place.position + 1 >= place.range.count;
  return range_make(start, is_last ? place.range.upper : start + place.range.step, place.range.step);
}

static RangePosition stripe(RangePosition place, const int64_t *factors, int count) {
  for (int level = 0; level < count - 1; level++) {
    SteppedRange tile = tile_at((RangePosition){coarsen(place.range, factors[level]), place.position / factors[level]});
    place = (RangePosition){range_make(tile.lower, tile.upper, place.range.step), place.position % factors[level]};
  }
  return (RangePosition){coarsen(place.range, factors[count - 1]), place.position / factors[count - 1]};
}

static RangePosition expr_place(Interpreter *in, const Expr *expr, const DomainPoint *point) {
  if (expr->kind == EXPR_DIM) return (RangePosition){point->ranges[expr->dim], point->positions[expr->dim]};
  if (!expr->operand_count) fail(in, "a mapping with 'none' or '?' selects no element");
  RangePosition first = expr_place(in, expr->operands[0], point);
  if (expr->kind == EXPR_STRIPE) return stripe(first, expr->factors, expr->factor_count);
  RangePosition last = expr_place(in, expr->operands[expr->operand_count - 1], point);
  SteppedRange range = refine(in, first.range, expr->factors[0]);
  int64_t distance = (int64_t)((uint64_t)range_coordinate(&last.range, last.position) - range.lower);
  return (RangePosition){range, floor_div(distance, range.step)};
}

// The position that each result of `mapping` yields at `point`, within its own range.
static inline void mapping_positions(Interpreter *in, const Mapping *mapping, const DomainPoint *point,
                                     int64_t *positions) {
  for (int i = 0; i < mapping->count; i++) {
    const Expr *expr = mapping->exprs[i];
    positions[i] = expr->kind == EXPR_DIM ? point->positions[expr->dim] : expr_place(in, expr, point).position;
  }
}

// The range of `part`, a chain of stripes and unstripes over `whole` that ends in null. An inner stripe runs within the
// current tile of the last entry of `dependency`.
static SteppedRange part_range(Interpreter *in, const Expr *part, SteppedRange whole, const Mapping *dependency,
                               const DomainPoint *point) {
  if (!part) return whole;
  int last = part->factor_count - 1;
  if (part->kind == EXPR_UNSTRIPE)
    return refine(in, part_range(in, part->operands[0], whole, dependency, point), part->factors[0]);
  if (last == 0) return coarsen(part_range(in, part->operands[0], whole, dependency, point), part->factors[0]);
  if (!dependency->count) fail(in, "a placeholder that stands for an inner stripe must depend on the outer one");
  SteppedRange tile = tile_at(expr_place(in, dependency->exprs[dependency->count - 1], point));
  return coarsen(refine(in, tile, part->factors[last - 1]), part->factors[last]);
}

// Values. A value is a tree with a level for each dimension, so that every row has a range of its own, however ragged
// the domain. Rows appear when they are first needed: on a cycle, even a range may depend on earlier elements.

typedef struct {
  SteppedRange range;
  void *items; // Rows, or at the last level, elements. Null until the range is known.
} TableRow;

typedef struct {
  Arena *arena;
  TableRow root;
  int width; // The slots in an element. On a cycle, the last holds its `ElementState`.
  bool is_finished;
  VEC(Object *) objects;
} ValueTable;

// An element holds a slot for each result of its node, or a range.
enum { RANGE_SLOTS = sizeof(SteppedRange) / sizeof(RuntimeValue) };

typedef struct {
  Interpreter *in;
  Arena *arena;
  ValueTable *tables; // By node id.
  // Inside a cycle, a read of an element that is not there yet notes a demand for it, gives null and sets `is_blocked`.
  // The reader then gives up before it has any effect, and is run again once its demands are met.
  bool is_blocked, is_meeting_demands;
  VEC(int64_t) demands; // Each is the element's positions, and then its node's id.
  const DataflowGraph *graph;
  const Register *results; // Those of the program.
} ProgramRun;

// Reading an element may compute it, which reads others.
static const RuntimeValue *edge_element(ProgramRun *run, const DataflowEdge *edge, const DomainPoint *point);
static void node_compute(ProgramRun *run, const DataflowNode *node, DomainPoint *point, RuntimeValue *element);

typedef enum { NOT_STARTED, WAITING, COMPUTED } ElementState;

static ProgramRun run_begin(Interpreter *in, const DataflowGraph *graph) {
  Arena *arena = arena_child(in->context->arena);
  ProgramRun run = {
      .in = in, .arena = arena, .tables = ARENA_NEW(arena, ValueTable, graph->nodes.count + 1), .graph = graph};
  VEC_EACH (entry, graph->nodes) {
    const DataflowNode *node = *entry;
    bool is_range = node->result_count && type_is_range(node->results->type);
    run.tables[node->id].width = (is_range ? RANGE_SLOTS : node->result_count) + node->group->is_cycle;
  }
  return run;
}

// Puts a result into an element. The table keeps a reference to an object.
static void node_set_result(ProgramRun *run, const DataflowNode *node, RuntimeValue *element, int result,
                            RuntimeValue value) {
  element[result] = value;
  if (!type_is_object(node->results[result].type->element)) return;
  ValueTable *table = &run->tables[node->id];
  VEC_PUSH(table->arena, &table->objects, value.object);
  object_retain(value.object);
}

// Frees a value after its last read.
static void node_release(ProgramRun *run, const DataflowNode *node) {
  ValueTable *table = &run->tables[node->id];
  VEC_EACH (object, table->objects) object_release(*object);
  arena_destroy(table->arena);
}

static bool dim_range(ProgramRun *run, const DataflowNode *node, int dim, const DomainPoint *point,
                      SteppedRange *range) {
  const DataflowEdge *edge = node_dim(node, dim);
  const RuntimeValue *element = edge_element(run, edge, point);
  *range = (SteppedRange){.step = 1};
  if (!element) return false;
  memcpy(range, element, sizeof *range);
  if (edge->part) *range = part_range(run->in, edge->part, *range, edge->mapping, point);
  return true;
}

// The first `rank` dimensions of the point at `positions`, whose rows exist.
static void point_at(const ValueTable *table, const int64_t *positions, int rank, DomainPoint *point) {
  const TableRow *row = &table->root;
  for (int dim = 0; dim < rank; dim++) {
    if (dim) row = (const TableRow *)row->items + positions[dim - 1];
    point->positions[dim] = positions[dim];
    point->ranges[dim] = row->range;
  }
}

// Returns false if reading the row's range is blocked. A row that a finished value lacks has no element below it, and
// stays empty.
static bool row_create(ProgramRun *run, const DataflowNode *node, TableRow *row, const int64_t *positions, int dim) {
  ValueTable *table = &run->tables[node->id];
  if (table->is_finished) return true;
  SteppedRange range = {.count = 1};
  DomainPoint point;
  point_at(table, positions, dim, &point);
  if (dim < node->result_rank && !dim_range(run, node, dim, &point, &range)) return false;
  if (row->items) return true; // The range's own demands have led here already.
  if (!table->arena) table->arena = arena_child(run->arena);
  size_t item_bytes = dim + 1 < node->result_rank ? sizeof(TableRow) : table->width * sizeof(RuntimeValue);
  *row = (TableRow){range, arena_alloc(table->arena, range.count, item_bytes, _Alignof(TableRow))};
  return true;
}

static _Noreturn void fail_outside(ProgramRun *run, const DataflowNode *node, int dim, int64_t position,
                                   int64_t count) {
  const char *name = node->results->name;
  fail(run->in, "out of bounds: position %" PRId64 " is read in dimension %d of %s%s, which has %" PRId64 " points",
       position, dim, name ? "%" : "an operand", name ? name : "", count);
}

// Where the element lies, whether or not it has been computed. Null if a range is blocked.
static inline RuntimeValue *element_find(ProgramRun *run, const DataflowNode *node, const int64_t *positions) {
  ValueTable *table = &run->tables[node->id];
  TableRow *row = &table->root;
  for (int dim = 0;; dim++) {
    if (!row->items && !row_create(run, node, row, positions, dim)) return NULL;
    if (!node->result_rank) return row->items;
    if ((uint64_t)positions[dim] >= (uint64_t)row->range.count)
      fail_outside(run, node, dim, positions[dim], row->range.count);
    if (dim + 1 == node->result_rank) return (RuntimeValue *)row->items + positions[dim] * table->width;
    row = (TableRow *)row->items + positions[dim];
  }
}

static Scalar *progress_of(const ProgramRun *run, const DataflowNode *node, RuntimeValue *element) {
  return &element[run->tables[node->id].width - 1].scalar;
}

// Works on the latest demand, which is either met or stays on the stack below the new demands that it makes.
static void try_demand(ProgramRun *run) {
  const DataflowNode *node = run->graph->nodes.items[VEC_LAST(run->demands) - 1];
  int start = run->demands.count - 1 - node->result_rank;
  DomainPoint point;
  point_at(&run->tables[node->id], run->demands.items + start, node->result_rank, &point);
  RuntimeValue *element = element_find(run, node, point.positions);
  Scalar *progress = progress_of(run, node, element);
  run->is_blocked = false;
  if (*progress != COMPUTED) {
    *progress = WAITING;
    node_compute(run, node, &point, element);
  }
  if (run->is_blocked) return;
  *progress = COMPUTED;
  run->demands.count = start;
}

// The demands are an explicit stack, since a chain may be as long as a domain.
static bool demand(ProgramRun *run, const DataflowNode *node, const int64_t *positions) {
  for (int dim = 0; dim < node->result_rank; dim++) VEC_PUSH(run->arena, &run->demands, positions[dim]);
  VEC_PUSH(run->arena, &run->demands, node->id);
  run->is_blocked = run->is_meeting_demands;
  if (run->is_blocked) return false;
  run->is_meeting_demands = true;
  while (run->demands.count) try_demand(run);
  run->is_meeting_demands = false;
  return true;
}

static const RuntimeValue *element_read(ProgramRun *run, const DataflowNode *node, const int64_t *positions) {
  RuntimeValue *element = element_find(run, node, positions);
  if (!element || !node->group->is_cycle || *progress_of(run, node, element) == COMPUTED) return element;
  if (*progress_of(run, node, element) == WAITING) {
    run->in->op = node->instruction->op;
    fail(run->in, "the element at %s of this value depends on itself",
         spell_indices(run->in, positions, node->result_rank));
  }
  return demand(run, node, positions) ? element : NULL;
}

// The value is finished, since no cycle passes through an affine operand.
static RuntimeValue edge_read_affine(ProgramRun *run, const DataflowEdge *edge, const DomainPoint *point) {
  const AffineRead *read = &edge->affine;
  int64_t coordinates[MAX_RANK], positions[MAX_RANK];
  for (int dim = 0; dim < read->subscripts->dim_count; dim++)
    coordinates[dim] = range_coordinate(&point->ranges[dim], point->positions[dim]);
  affine_evaluate(run->in, read->subscripts, coordinates, positions);
  const TableRow *row = &run->tables[edge->node->id].root;
  for (int dim = 0; dim < read->subscripts->count; dim++) {
    if (dim) row = (const TableRow *)row->items + positions[dim - 1];
    int64_t count = row->range.count, position = (int64_t)((uint64_t)positions[dim] - row->range.lower);
    if (count && read->border == BORDER_CLAMP) position = max_int(min_int(position, count - 1), 0);
    if (count && read->border == BORDER_WRAP) position = position % count + (position % count < 0 ? count : 0);
    if ((uint64_t)position >= (uint64_t)count) {
      if (read->border == BORDER_GIVEN) return (RuntimeValue){read->given->integer};
      fail_outside(run, edge->node, dim, position, count);
    }
    positions[dim] = position;
  }
  return element_read(run, edge->node, positions)[edge->result];
}

// The element of `edge` that the reader sees at `point`. Null if the read is blocked.
static const RuntimeValue *edge_element(ProgramRun *run, const DataflowEdge *edge, const DomainPoint *point) {
  int64_t positions[MAX_RANK];
  mapping_positions(run->in, edge->mapping, point, positions);
  return element_read(run, edge->node, positions);
}

// Zero if the read is blocked. An object is only borrowed.
static inline RuntimeValue edge_read(ProgramRun *run, const DataflowEdge *edge, const DomainPoint *point) {
  if (!edge->mapping) return edge_read_affine(run, edge, point);
  const RuntimeValue *element = edge_element(run, edge, point);
  return element ? element[edge->result] : (RuntimeValue){0};
}

// Makes sure that the element at `point` has been computed.
static void node_evaluate(ProgramRun *run, const DataflowNode *node, DomainPoint *point) {
  if (node->group->is_cycle)
    element_read(run, node, point->positions);
  else
    node_compute(run, node, point, node->result_count ? element_find(run, node, point->positions) : NULL);
}

// Moves over the dimensions of a node from `first` to before `end`, in lexicographic order. Earlier dimensions stay.
typedef struct {
  const DataflowNode *node;
  int first, end;
  int direction; // 1, or -1 to go backwards.
} DomainWalk;

// Works like an odometer: starts `dim` afresh if `is_opening`, and otherwise advances the dimension before it.
static inline bool seek(ProgramRun *run, const DomainWalk *walk, DomainPoint *point, int dim, bool is_opening) {
  for (;;) {
    if (is_opening && dim == walk->end) return true;
    count_step(run->in);
    if (is_opening) {
      dim_range(run, walk->node, dim, point, &point->ranges[dim]);
      point->positions[dim] = walk->direction > 0 ? -1 : point->ranges[dim].count;
    } else if (--dim < walk->first) {
      return false;
    }
    point->positions[dim] += walk->direction;
    is_opening = (uint64_t)point->positions[dim] < (uint64_t)point->ranges[dim].count;
    dim += is_opening;
  }
}

// These two return false if there is no such point. A range that is blocked counts as empty.
static bool walk_begin(ProgramRun *run, const DomainWalk *walk, DomainPoint *point) {
  return seek(run, walk, point, walk->first, true);
}

static bool walk_step(ProgramRun *run, const DomainWalk *walk, DomainPoint *point) {
  return seek(run, walk, point, walk->end, false);
}

#define FOR_EACH_POINT(run, walk, point) \
  for (bool more_ = walk_begin(run, walk, point); more_; more_ = walk_step(run, walk, point))

// The meaning of each op, at one point of its result's domain

// The dimensions of a node that follow its parallel ones.
static DomainWalk second_part(const DataflowNode *node, int direction) {
  return (DomainWalk){node, node->parallel_rank, node->rank, direction};
}

static void set_only_result(ProgramRun *run, const DataflowNode *node, RuntimeValue *element, RuntimeValue value) {
  if (!run->is_blocked) node_set_result(run, node, element, 0, value);
}

static void compute_range(ProgramRun *run, const DataflowNode *node, const DomainPoint *point, RuntimeValue *element) {
  const Type *type = node->results->type;
  SteppedRange range = {0};
  if (type->kind == TYPE_STATIC_RANGE) range = range_make(0, type->bound, type->step);
  if (node->kind == OP_DYN_RANGE) {
    int64_t lower = node->input_count == 2 ? edge_read(run, &node->edges[0], point).scalar : 0;
    int64_t upper = edge_read(run, &node->edges[node->input_count - 1], point).scalar;
    range = range_make(lower, upper, dyn_range_step(node->instruction->op));
  }
  memcpy(element, &range, sizeof range);
}

static void compute_fby(ProgramRun *run, const DataflowNode *node, const DomainPoint *point, RuntimeValue *element) {
  DomainPoint previous;
  memcpy(previous.positions, point->positions, node->rank * sizeof *point->positions);
  memcpy(previous.ranges, point->ranges, node->rank * sizeof *point->ranges);
  DomainWalk backwards = second_part(node, -1);
  bool is_first = !walk_step(run, &backwards, &previous);
  if (!run->is_blocked) set_only_result(run, node, element, edge_read(run, &node->edges[!is_first], &previous));
}

static void compute_projection(ProgramRun *run, const DataflowNode *node, DomainPoint *point, RuntimeValue *element) {
  DomainWalk backwards = second_part(node, -1);
  const DataflowEdge *source = walk_begin(run, &backwards, point) ? &node->edges[0] : node_fallback(node);
  if (source && !run->is_blocked) set_only_result(run, node, element, edge_read(run, source, point));
}

// Gives the body the inputs from `first` to before `end`.
static void bind_inputs(ProgramRun *run, const DataflowNode *node, const DomainPoint *point, int first, int end) {
  const Register *arguments = node->instruction->blocks[0]->arguments.items + node->rank;
  for (int i = first; i < end; i++) register_copy(run->in, arguments[i], edge_read(run, &node->edges[i], point));
}

static const Register *run_body(ProgramRun *run, const DataflowNode *node, const DomainPoint *point) {
  const DecodedBlock *body = node->instruction->blocks[0];
  for (int dim = 0; dim < node->rank; dim++)
    run->in->slots[body->arguments.items[dim].slot].scalar =
        range_coordinate(&point->ranges[dim], point->positions[dim]);
  return run_block(run->in, body)->results.items;
}

static void set_results(ProgramRun *run, const DataflowNode *node, RuntimeValue *element, const Register *results) {
  for (int i = 0; i < node->result_count; i++) {
    node_set_result(run, node, element, i, run->in->slots[results[i].slot]);
    register_move(run->in, results[i], (RuntimeValue){0});
  }
}

static void compute_map(ProgramRun *run, const DataflowNode *node, const DomainPoint *point, RuntimeValue *element) {
  bind_inputs(run, node, point, 0, node->input_count);
  if (!run->is_blocked) set_results(run, node, element, run_body(run, node, point));
}

static void compute_map_reduce(ProgramRun *run, const DataflowNode *node, DomainPoint *point, RuntimeValue *element) {
  DomainWalk reduced = second_part(node, 1);
  int init_count = node->result_count;
  bind_inputs(run, node, point, 0, init_count);
  // A fold cannot stop halfway, so on a cycle it first demands all that it will read.
  if (node->group->is_cycle) {
    FOR_EACH_POINT (run, &reduced, point) bind_inputs(run, node, point, init_count, node->input_count);
  }
  if (run->is_blocked) return;
  const Register *accumulators = node->instruction->blocks[0]->arguments.items + node->rank;
  sums_restart(node->instruction->blocks[0]);
  FOR_EACH_POINT (run, &reduced, point) {
    bind_inputs(run, node, point, init_count, node->input_count);
    registers_pass(run->in, accumulators, run_body(run, node, point), init_count);
  }
  set_results(run, node, element, accumulators);
}

static void compute_alloc(ProgramRun *run, const DataflowNode *node, const DomainPoint *point, RuntimeValue *element) {
  int64_t sizes[MAX_RANK];
  for (int i = 0; i < node->input_count; i++) sizes[i] = edge_read(run, &node->edges[i], point).scalar;
  if (run->is_blocked) return;
  ArrayObject *array = array_of_type(run->in, node->results->type->element, sizes, ORIGIN_HEAP);
  node_set_result(run, node, element, 0, (RuntimeValue){.array = array});
  object_release(&array->object);
}

// Says which memref is too small, and by how much, which the fault of `view_load` or `view_store` would not.
static _Noreturn void fail_too_small(ProgramRun *run, const DataflowNode *node, const DomainPoint *point,
                                     const StridedView *view) {
  int64_t needed[MAX_RANK];
  for (int dim = 0; dim < view->rank; dim++) needed[dim] = point->ranges[node->parallel_rank + dim].count;
  const DataflowNode *source = node->edges[0].node;
  const char *name = source->kind == OP_FROM_SCALAR ? op_source(source->instruction->op)->name : NULL;
  fail(run->in, "%s%s has sizes %s, but the domain needs at least %s", name ? "%" : "the memref", name ? name : "",
       spell_indices(run->in, view->sizes, view->rank), spell_indices(run->in, needed, view->rank));
}

// Any of the four ops that read or write an element of a memref. Those that write have a second input.
static void compute_access(ProgramRun *run, const DataflowNode *node, const DomainPoint *point, RuntimeValue *element) {
  const ArrayObject *memref = edge_read(run, &node->edges[0], point).array;
  if (run->is_blocked) return;
  const StridedView *view = array_view(run->in, memref);
  int64_t laid_out[MAX_RANK];
  const int64_t *indices = node->layout ? laid_out : point->positions + node->parallel_rank;
  if (node->layout)
    mapping_positions(run->in, node->layout, point, laid_out);
  else if (!view_contains(view, indices))
    fail_too_small(run, node, point, view);
  if (node->input_count == 2)
    view_store(run->in, view, indices, edge_read(run, &node->edges[1], point));
  else
    node_set_result(run, node, element, 0, view_load(run->in, view, indices));
}

static void compute_exit(ProgramRun *run, const DataflowNode *node, const DomainPoint *point) {
  for (int i = 0; i < node->input_count; i++)
    register_copy(run->in, run->results[i], edge_read(run, &node->edges[i], point));
}

// Computes `element` at `point`, unless a read is blocked. May change the point's later dimensions.
static void node_compute(ProgramRun *run, const DataflowNode *node, DomainPoint *point, RuntimeValue *element) {
  run->in->op = node->instruction->op;
  switch (node->kind) {
  case OP_STATIC_RANGE:
  case OP_DYN_RANGE:
  case OP_PLACEHOLDER: compute_range(run, node, point, element); break;
  case OP_FROM_SCALAR: set_only_result(run, node, element, operand(run->in, node->instruction, 0)); break;
  case OP_COPY: set_only_result(run, node, element, edge_read(run, &node->edges[0], point)); break;
  case OP_FBY: compute_fby(run, node, point, element); break;
  case OP_PROJ_LAST:
  case OP_PROJ_ANY: compute_projection(run, node, point, element); break;
  case OP_MAP: compute_map(run, node, point, element); break;
  case OP_MAP_REDUCE: compute_map_reduce(run, node, point, element); break;
  case OP_SAIR_ALLOC: compute_alloc(run, node, point, element); break;
  case OP_SAIR_FREE: array_deallocate(run->in, edge_read(run, &node->edges[0], point).array); break;
  case OP_EXIT: compute_exit(run, node, point); break;
  default: compute_access(run, node, point, element);
  }
}

// Programs

static DomainWalk result_domain(const DataflowNode *node) { return (DomainWalk){node, 0, node->result_rank, 1}; }

static void run_node(ProgramRun *run, const DataflowNode *node) {
  // A placeholder without a static range has been replaced wherever it was used.
  if (node->kind == OP_PLACEHOLDER && node->results->type->kind == TYPE_DYN_RANGE) return;
  run->in->op = node->instruction->op;
  DomainWalk walk = result_domain(node);
  DomainPoint point;
  FOR_EACH_POINT (run, &walk, &point) node_evaluate(run, node, &point);
}

// A turn is a point at which a node with effects runs. It is a list of integers that sorts into the order of execution:
// the group's clocks, the node's place in the group, and the point's positions.
typedef VEC(int64_t) Turns;

static int compare_turns(const void *left, const void *right, void *length) {
  const int64_t *a = left, *b = right;
  for (int i = 0; i < *(int *)length; i++)
    if (a[i] != b[i]) return a[i] < b[i] ? -1 : 1;
  return 0;
}

static void add_turns(ProgramRun *run, const DataflowGroup *group, int place, int rank, Turns *turns) {
  const DataflowNode *node = group->nodes.items[place];
  DomainWalk walk = result_domain(node);
  DomainPoint point = {0};
  FOR_EACH_POINT (run, &walk, &point) {
    for (int i = 0; i < group->clock_count; i++) VEC_PUSH(run->arena, turns, point.positions[node->clocks[i]]);
    VEC_PUSH(run->arena, turns, place);
    for (int dim = 0; dim < rank; dim++) VEC_PUSH(run->arena, turns, point.positions[dim]);
  }
}

// Runs a cycle step by step. In each step, each node with effects runs over all its points of that step.
static void take_turns(ProgramRun *run, const DataflowGroup *group) {
  int rank = 0;
  VEC_EACH (node, group->nodes)
    if ((*node)->result_rank > rank) rank = (*node)->result_rank;
  Turns turns = {0};
  for (int place = 0; place < group->nodes.count; place++)
    if (group->nodes.items[place]->has_effects) add_turns(run, group, place, rank, &turns);
  int length = group->clock_count + 1 + rank;
  if (turns.count) qsort_r(turns.items, turns.count / length, length * sizeof(int64_t), compare_turns, &length);
  for (int start = 0; start < turns.count; start += length) {
    const int64_t *place = turns.items + start + group->clock_count;
    DomainPoint point;
    memcpy(point.positions, place + 1, rank * sizeof(int64_t));
    node_evaluate(run, group->nodes.items[*place], &point);
  }
}

static void run_group(ProgramRun *run, const DataflowGroup *group) {
  if (group->clock_count) take_turns(run, group);
  // Nodes with effects go first, so that nothing else on their cycle demands their elements out of order.
  VEC_EACH (node, group->nodes)
    if ((*node)->has_effects) run_node(run, *node);
  VEC_EACH (node, group->nodes)
    if (!(*node)->has_effects) run_node(run, *node);
  VEC_EACH (node, group->nodes) run->tables[(*node)->id].is_finished = true;
  VEC_EACH (node, group->last_read) node_release(run, *node);
}

static void run_program(Interpreter *in, const Instruction *self) {
  const DataflowGraph *graph = self->detail;
  ProgramRun run = run_begin(in, graph);
  run.results = self->results.items;
  VEC_EACH (group, graph->groups) run_group(&run, *group);
  arena_destroy(run.arena);
}

Step *decode_sair(Decoder *decoder, Instruction *instruction) {
  if (instruction->op->kind != OP_PROGRAM) return NULL;
  instruction->detail = graph_build(decoder->in, instruction->blocks[0]);
  return run_program;
}
