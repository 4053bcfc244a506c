// The strongly connected components of a directed graph, in linear time and without recursion.
#pragma once

#include "sair/support/containers.h"

typedef VEC(int) IntList;

// `edges[v]` lists the vertices that `v` needs. The search starts from vertex 0, 1, … in turn and follows edges in
// order, so each component comes after those that it needs, and is otherwise as late as that order allows.
typedef VEC(IntList) Components;
Components components_find(Arena *arena, const IntList *edges, int vertex_count);
// For each vertex, the place of its component in that list.
int *components_number(Arena *arena, const IntList *edges, int vertex_count);
