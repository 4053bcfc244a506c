// The steps that a graph goes through, in their order. Each finds the graph surveyed, and leaves it so.
#pragma once

#include "lowering/graph/graph.h"

// Each reader of a node that only moves elements reads them where they come from.
void absorb_moves(Graph *graph);
// A product of scaled integers multiplies the integers, and scales its sums.
void factor_scales(Graph *graph);
// Says which nodes run once, at load.
void find_constants(Graph *graph);
// A product of weights and bytes less a zero point multiplies the bytes, and corrects its sums.
void factor_zero_points(Graph *graph);
// A map becomes a part of the body of its reader, if the fuser finds that this pays.
void absorb_maps(Graph *graph);
// A quantisation that follows a product shares its scale, and conversions that give a code back are skipped.
void simplify_requantizations(Graph *graph);
// Divides a product by the sum of its weights, and not each weight, if floats are relaxed.
void defer_divisions(Graph *graph);
// Gives each temporary the order of dimensions that suits the lanes of its producer.
void choose_layouts(Graph *graph);
// A product of narrow integers reads them two or four to a word, as the dot instructions do.
void make_words(Graph *graph);
// Spares sums over windows of three constant taps some of their products, unless floats are strict.
void minimize_filters(Graph *graph);
// Lays out the constant operands of products as their register tiles read them.
void pack_panels(Graph *graph);
// The best width that divides the columns, if its tile is not held up by loads; or else the best of all.
int64_t panel_width(const Graph *graph, const Type *accumulator, int64_t columns);
// Looks a table up in its packed copy, if it has one.
void share_tables(Graph *graph);
// A long formula from one quantised code to another becomes a table, which is filled at load.
void tabulate_requantizations(Graph *graph);
// What is padded or concatenated is written where it belongs, and a pad fills only its border.
void place_parts(Graph *graph);
// Fills in `graph->groups`.
void form_groups(Graph *graph);
// Lets the maximum of a softmax run along its keys, where those are too many for the cache.
void run_long_softmaxes(Graph *graph);
// Lets a group that reads windows share strips of rows with the groups that compute them.
void fuse_windows(Graph *graph);
// Makes one loop of those that all of a group's arrays hold side by side, so that equal groups are spelled alike.
void group_join_loops(Graph *graph, Group *group);
// Gives each array its home.
void plan_storage(Graph *graph);

// A graph with fewer constant elements is not worth a compilation of its own at load.
enum { LEAST_LOADED_ELEMENTS = 4096 };
