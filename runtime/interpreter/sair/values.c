// A value is a tree with a level for each dimension, so that every row has a range of its own, however ragged the
// domain. Rows appear when they are first needed: on a cycle, even a range may depend on earlier elements.
#include "runtime/interpreter/sair/values.h"

#include "runtime/interpreter/affine.h"
#include "sair/support/support.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
  SteppedRange range;
  void *items; // Rows, or at the last level, elements. Null until the range is known.
} Row;

struct Table {
  Arena *arena;
  Row root;
  int width; // Slots in an element. On a cycle, the last is its Progress.
  bool is_finished;
  VEC(Object *) objects;
};

typedef enum { NOT_STARTED, WAITING, COMPUTED } Progress;

Run run_begin(Interpreter *in, const Graph *graph) {
  Arena *arena = arena_child(in->context->arena);
  Run run = {.in = in, .arena = arena, .tables = ARENA_NEW(arena, Table, graph->nodes.count + 1), .graph = graph};
  VEC_EACH (entry, graph->nodes) {
    const Node *node = *entry;
    bool is_range = node->result_count && type_is_range(node->results->type);
    run.tables[node->id].width = (is_range ? RANGE_SLOTS : node->result_count) + node->group->is_cycle;
  }
  return run;
}

void run_end(Run *run) { arena_destroy(run->arena); }

void node_set_result(Run *run, const Node *node, Slot *element, int result, Slot value) {
  element[result] = value;
  if (!type_is_object(node->results[result].type->element)) return;
  Table *table = &run->tables[node->id];
  VEC_PUSH(table->arena, &table->objects, value.object);
  object_retain(value.object);
}

void node_finish(Run *run, const Node *node) { run->tables[node->id].is_finished = true; }

void node_release(Run *run, const Node *node) {
  Table *table = &run->tables[node->id];
  VEC_EACH (object, table->objects) object_release(*object);
  arena_destroy(table->arena);
}

static bool dim_range(Run *run, const Node *node, int dim, const Point *point, SteppedRange *range) {
  const Edge *edge = node_dim(node, dim);
  const Slot *element = edge_element(run, edge, point);
  *range = (SteppedRange){.step = 1};
  if (!element) return false;
  memcpy(range, element, sizeof *range);
  if (edge->part) *range = part_range(run->in, edge->part, *range, edge->mapping, point);
  return true;
}

// The first `rank` dimensions of the point at `positions`, whose rows exist.
static void point_at(const Table *table, const int64_t *positions, int rank, Point *point) {
  const Row *row = &table->root;
  for (int dim = 0; dim < rank; dim++) {
    if (dim) row = (const Row *)row->items + positions[dim - 1];
    point->positions[dim] = positions[dim];
    point->ranges[dim] = row->range;
  }
}

// False if its range is blocked. A row that a finished value lacks has no element below it, and stays empty.
static bool row_create(Run *run, const Node *node, Row *row, const int64_t *positions, int dim) {
  Table *table = &run->tables[node->id];
  if (table->is_finished) return true;
  SteppedRange range = {.count = 1};
  Point point;
  point_at(table, positions, dim, &point);
  if (dim < node->result_rank && !dim_range(run, node, dim, &point, &range)) return false;
  if (row->items) return true; // The range's own demands have led here already.
  if (!table->arena) table->arena = arena_child(run->arena);
  size_t item_bytes = dim + 1 < node->result_rank ? sizeof(Row) : table->width * sizeof(Slot);
  *row = (Row){range, arena_alloc(table->arena, range.count, item_bytes, _Alignof(Row))};
  return true;
}

static _Noreturn void fail_outside(Run *run, const Node *node, int dim, int64_t position, int64_t count) {
  const char *name = node->results->name;
  fail(run->in, "out of bounds: position %" PRId64 " is read in dimension %d of %s%s, which has %" PRId64 " points",
       position, dim, name ? "%" : "an operand", name ? name : "", count);
}

// Where the element lies, whether or not it has been computed. Null if a range is blocked.
static inline Slot *element_find(Run *run, const Node *node, const int64_t *positions) {
  Table *table = &run->tables[node->id];
  Row *row = &table->root;
  for (int dim = 0;; dim++) {
    if (!row->items && !row_create(run, node, row, positions, dim)) return NULL;
    if (!node->result_rank) return row->items;
    if ((uint64_t)positions[dim] >= (uint64_t)row->range.count)
      fail_outside(run, node, dim, positions[dim], row->range.count);
    if (dim + 1 == node->result_rank) return (Slot *)row->items + positions[dim] * table->width;
    row = (Row *)row->items + positions[dim];
  }
}

static Scalar *progress_of(const Run *run, const Node *node, Slot *element) {
  return &element[run->tables[node->id].width - 1].scalar;
}

// Works on the latest demand. It is met, or stays below the new ones that it makes.
static void try_demand(Run *run) {
  const Node *node = run->graph->nodes.items[VEC_LAST(run->demands) - 1];
  int start = run->demands.count - 1 - node->result_rank;
  Point point;
  point_at(&run->tables[node->id], run->demands.items + start, node->result_rank, &point);
  Slot *element = element_find(run, node, point.positions);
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
static bool demand(Run *run, const Node *node, const int64_t *positions) {
  for (int dim = 0; dim < node->result_rank; dim++) VEC_PUSH(run->arena, &run->demands, positions[dim]);
  VEC_PUSH(run->arena, &run->demands, node->id);
  run->is_blocked = run->is_meeting_demands;
  if (run->is_blocked) return false;
  run->is_meeting_demands = true;
  while (run->demands.count) try_demand(run);
  run->is_meeting_demands = false;
  return true;
}

static const Slot *element_read(Run *run, const Node *node, const int64_t *positions) {
  Slot *element = element_find(run, node, positions);
  if (!element || !node->group->is_cycle || *progress_of(run, node, element) == COMPUTED) return element;
  if (*progress_of(run, node, element) == WAITING) {
    run->in->op = node->instruction->op;
    fail(run->in, "the element at %s of this value depends on itself",
         spell_indices(run->in, positions, node->result_rank));
  }
  return demand(run, node, positions) ? element : NULL;
}

// The value is finished, since no cycle passes through an affine operand.
Slot edge_read_affine(Run *run, const Edge *edge, const Point *point) {
  const AffineRead *read = &edge->affine;
  int64_t coordinates[MAX_RANK], positions[MAX_RANK];
  for (int dim = 0; dim < read->subscripts->dim_count; dim++)
    coordinates[dim] = range_coordinate(&point->ranges[dim], point->positions[dim]);
  affine_evaluate(run->in, read->subscripts, coordinates, positions);
  const Row *row = &run->tables[edge->node->id].root;
  for (int dim = 0; dim < read->subscripts->count; dim++) {
    if (dim) row = (const Row *)row->items + positions[dim - 1];
    int64_t count = row->range.count, position = (int64_t)((uint64_t)positions[dim] - row->range.lower);
    if (count && read->border == BORDER_CLAMP) position = max_int(min_int(position, count - 1), 0);
    if (count && read->border == BORDER_WRAP) position = position % count + (position % count < 0 ? count : 0);
    if ((uint64_t)position >= (uint64_t)count) {
      if (read->border == BORDER_GIVEN) return (Slot){read->given->integer};
      fail_outside(run, edge->node, dim, position, count);
    }
    positions[dim] = position;
  }
  return element_read(run, edge->node, positions)[edge->result];
}

const Slot *edge_element(Run *run, const Edge *edge, const Point *point) {
  int64_t positions[MAX_RANK];
  mapping_positions(run->in, edge->mapping, point, positions);
  return element_read(run, edge->node, positions);
}

void node_evaluate(Run *run, const Node *node, Point *point) {
  if (node->group->is_cycle)
    element_read(run, node, point->positions);
  else
    node_compute(run, node, point, node->result_count ? element_find(run, node, point->positions) : NULL);
}

// Like an odometer: opens `dim` if `is_opening`, and otherwise moves the dimension before it on.
static inline bool seek(Run *run, const Walk *walk, Point *point, int dim, bool is_opening) {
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

bool walk_begin(Run *run, const Walk *walk, Point *point) { return seek(run, walk, point, walk->first, true); }

bool walk_step(Run *run, const Walk *walk, Point *point) { return seek(run, walk, point, walk->end, false); }
