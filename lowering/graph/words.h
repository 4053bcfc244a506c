// Which products of integers the dot instructions can make.
#pragma once

#include "lowering/graph/graph.h"

// Whether the processor's dot instructions could read these factors of the product as words, and that would pay.
bool may_take_words(const Graph *graph, const GraphNode *product, const Operand factors[static 2]);

// The two factors of a sum of `i32`s, if each only widens an element of at most 16 bits.
bool find_widenings(const GraphNode *node, const Op *widenings[2]);
