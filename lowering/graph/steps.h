// The steps that rewrite a graph, in the order in which graph.c first runs them. Each step expects the writers and read
// counts of arrays to be up to date, and leaves them so.
#pragma once

#include "lowering/graph/groups.h"

// Makes each reader of a move read the move's source instead.
void inline_moves(Graph *graph);
// Makes a product of scaled integers multiply the integers and scale the sums, if floats are relaxed.
void factor_scales(Graph *graph);
// Marks the nodes that depend on constants alone, so that they run once, at load.
void find_constants(Graph *graph);
// Makes a product of weights and `byte - zero point` multiply the bytes and correct the sums.
void factor_zero_points(Graph *graph);
// Copies the body of a map into a reader, wherever the fuser finds that this pays.
void inline_maps(Graph *graph);
// Merges a quantisation's divisor into the scale of the product before it, and skips conversions that cancel.
void simplify_requantizations(Graph *graph);
// Moves the division of a softmax after the product that the softmax weighs, if floats are relaxed.
void defer_divisions(Graph *graph);
// Gives each temporary the order of dimensions that suits the vectors of its writer.
void choose_layouts(Graph *graph);
// Packs the factors of a product of narrow integers two or four to a word, for the dot instructions.
void pack_words(Graph *graph);
// Computes convolutions with three constant taps by Winograd's F(2, 3), where that is allowed and pays.
void apply_winograd(Graph *graph);
// Lays out the constant operands of products as their register tiles read them.
void pack_panels(Graph *graph);
// Redirects the lookups in a table to its packed copy, if it has one.
void share_tables(Graph *graph);
// Replaces a long formula from one quantised code to another by a table, which is filled at load.
void tabulate_requantizations(Graph *graph);
// Writes what is padded or concatenated straight into its place, and shrinks the fill of a pad to the border.
void place_parts(Graph *graph);
// Puts each node in a group, and orders the groups.
void form_groups(Graph *graph);
// Makes a softmax take its keys in blocks, with a running maximum, where they are too many for the cache.
void make_softmaxes_online(Graph *graph);
// Merges a group that reads overlapping windows with the groups that compute them, in one loop over strips of rows.
void fuse_windows(Graph *graph);
// Finds how long each array lives, and which arrays share memory.
void plan_storage(Graph *graph);

// What earlier steps ask of later ones

// Whether `pack_words` could pack these two factors of the product, and would find that it pays.
bool may_take_words(const Graph *graph, const GraphNode *product, const GraphOperand factors[static 2]);
// Matches a sum of `i32` products whose factors are both widened elements of at most 16 bits, and finds the two casts.
bool find_widenings(const GraphNode *node, const Op *widenings[2]);
// The columns in a panel: the best width that divides `columns` and does not starve its tile, or else the best of all.
int64_t panel_width(const Graph *graph, const Type *accumulator, int64_t columns);
