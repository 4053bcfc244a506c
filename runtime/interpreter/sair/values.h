// The values of a program that is running. Each is stored whole, and those on a cycle are computed on demand.
#pragma once

#include "runtime/interpreter/sair/graph.h"
#include "runtime/interpreter/sair/points.h"

typedef struct Table Table;

typedef struct {
  Interpreter *in;
  Arena *arena;
  Table *tables; // By node id.
  // Inside a cycle, a read of an element that is not there yet notes a demand for it, gives null and sets `is_blocked`.
  // The reader then gives up before it has any effect, and is run again once its demands are met.
  bool is_blocked, is_meeting_demands;
  VEC(int64_t) demands; // For each: its positions, then its node's id.
  const Graph *graph;
  const Register *results; // Of the program.
} Run;

Run run_begin(Interpreter *in, const Graph *graph);
void run_end(Run *run);

// An element holds a slot for each result of its node, or a Range.
enum { RANGE_SLOTS = sizeof(SteppedRange) / sizeof(Slot) };

// The element of `edge` that the reader sees at `point`. Null if it is blocked.
const Slot *edge_element(Run *run, const Edge *edge, const Point *point);
Slot edge_read_affine(Run *run, const Edge *edge, const Point *point);
// Zero if it is blocked. An object is only borrowed.
static inline Slot edge_read(Run *run, const Edge *edge, const Point *point) {
  if (!edge->mapping) return edge_read_affine(run, edge, point);
  const Slot *element = edge_element(run, edge, point);
  return element ? element[edge->result] : (Slot){0};
}

// Makes sure that the element at `point` has been computed.
void node_evaluate(Run *run, const Node *node, Point *point);
// Puts a result into an element, which refers to it from then on.
void node_set_result(Run *run, const Node *node, Slot *element, int result, Slot value);
// After the last of its elements, and after the last read of them.
void node_finish(Run *run, const Node *node);
void node_release(Run *run, const Node *node);

// Moves over the dimensions of a node from `first` to before `end`, in lexicographic order. Earlier ones stay.
typedef struct {
  const Node *node;
  int first, end;
  int direction; // 1, or -1 to go backwards.
} Walk;

// These return false if there is no such point. A range that is blocked counts as empty.
bool walk_begin(Run *run, const Walk *walk, Point *point);
bool walk_step(Run *run, const Walk *walk, Point *point);
#define FOR_EACH_POINT(run, walk, point) \
  for (bool more_ = walk_begin(run, walk, point); more_; more_ = walk_step(run, walk, point))

// The meaning of each op: computes `element` at `point`, unless it is blocked. May change the point's later dimensions.
void node_compute(Run *run, const Node *node, Point *point, Slot *element);
