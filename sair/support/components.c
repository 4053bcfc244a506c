// Finds strongly connected components by Tarjan's algorithm, with the path of the search as an explicit stack.
#include "sair/support/components.h"

#include <limits.h>

typedef struct {
  int vertex, next_edge;
  int position; // In `unassigned`, from 1.
} VertexVisit;

typedef struct {
  Arena *arena;
  // The least position in `unassigned` that a vertex reaches: 0 before its visit, INT_MAX once it has a component.
  int *reach;
  IntList unassigned;
  VEC(VertexVisit) path;
  Components components;
} ComponentSearch;

static void enter(ComponentSearch *search, int vertex) {
  VEC_PUSH(search->arena, &search->unassigned, vertex);
  search->reach[vertex] = search->unassigned.count;
  VEC_PUSH(search->arena, &search->path, (VertexVisit){vertex, 0, search->unassigned.count});
}

static void leave(ComponentSearch *search) {
  VertexVisit visit = VEC_POP(&search->path);
  if (search->reach[visit.vertex] < visit.position) return;
  int first = visit.position - 1, count = search->unassigned.count - first;
  IntList component = {ARENA_COPY(search->arena, int, search->unassigned.items + first, count), count, count};
  VEC_EACH (member, component) search->reach[*member] = INT_MAX;
  search->unassigned.count = first;
  VEC_PUSH(search->arena, &search->components, component);
}

static void advance(ComponentSearch *search, const IntList *edges) {
  VertexVisit *visit = &VEC_LAST(search->path);
  if (visit->next_edge == edges[visit->vertex].count) {
    leave(search);
    return;
  }
  int needed = edges[visit->vertex].items[visit->next_edge];
  if (!search->reach[needed]) {
    enter(search, needed);
    return;
  }
  if (search->reach[needed] < search->reach[visit->vertex]) search->reach[visit->vertex] = search->reach[needed];
  visit->next_edge++;
}

Components components_find(Arena *arena, const IntList *edges, int vertex_count) {
  ComponentSearch search = {.arena = arena, .reach = ARENA_NEW(arena, int, vertex_count)};
  for (int root = 0; root < vertex_count; root++) {
    if (!search.reach[root]) enter(&search, root);
    while (search.path.count) advance(&search, edges);
  }
  return search.components;
}

int *components_number(Arena *arena, const IntList *edges, int vertex_count) {
  Components components = components_find(arena, edges, vertex_count);
  int *numbers = ARENA_NEW(arena, int, vertex_count);
  for (int i = 0; i < components.count; i++)
    VEC_EACH (vertex, components.items[i]) numbers[*vertex] = i;
  return numbers;
}
