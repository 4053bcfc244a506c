// Which products of integers the dot instructions can make.
#pragma once

#include "lowering/graph/graph.h"

// The reduced loop along which both factors would be read `group` to a word; -1 if there is none, or if that would
// not pay.
int loop_of_words(const Graph *graph, const GraphNode *product, const Operand *left, const Operand *right, int group);

// The two factors of a sum of `i32`s, if each only widens an element of at most 16 bits.
bool find_widenings(const GraphNode *node, const Op *widenings[2]);
