// What the import of one ONNX op sees: its node's inputs and attributes. Each accessor refuses what is absent or of
// another kind, with an error at the node.
//   static Tensor *import_eye_like(Node *n) {
//     Tensor *x = ranked_input(n, 0, 2, 2);
//     Number i = loop_over(size(x, 0)), j = loop_over(size(x, 1));
//     return tabulate(element_attribute(n, "dtype", x->element), NUMBERS(i, j), equal(sub(j, i), integer(n, "k", 0)));
//   }
//   {"EyeLike", 9, import_eye_like, .inputs = {1, 1}, .attributes = "dtype k"},
#pragma once

#include "frontend/tensors/tensors.h"

#include <inttypes.h>

typedef struct Node Node;

enum { MANY = INT32_MAX };

// An op has a row for each opset that changes what it takes; a model gets the latest that is not after its own.
typedef struct {
  const char *name; // With its domain in front, unless that is the default: "com.microsoft.Gelu".
  int since;
  Tensor *(*import)(Node *n); // Returns the first output, or null if it has set that itself.
  struct {
    int least, most;
  } inputs;
  int more_outputs;       // That it may have after the first.
  const char *attributes; // All that it may have, between spaces.
  // For rows that share a function.
  int variant;
  Number (*formula)(const Node *n, const Number *inputs);
} OnnxOp;

struct Node {
  TensorBuilder *t;
  Arena *arena; // Lives as long as the import.
  const OnnxOp *op;
  int opset; // Of the op's domain.
  int input_count, output_count;
  struct NodeSource *source; // The importer's.
};

Tensor *input(const Node *n, int position);
// Null if it is left out.
Tensor *optional_input(const Node *n, int position);
// These also check its element, or its rank.
Tensor *float_input(const Node *n, int position);
Tensor *integer_input(const Node *n, int position);
Tensor *ranked_input(const Node *n, int position, int least_rank, int most_rank);
void check_same_element(const Tensor *a, const Tensor *b);

bool wants_output(const Node *n, int position);
// Does nothing unless it is wanted.
void set_output(Node *n, int position, Tensor *x);

// From one arithmetic op to the next, short floats keep the F32 that they were computed in. So a formula is as accurate
// whether or not its exporter has spelled it out. The second sets the first output, and returns null.
Tensor *unrounded_input(const Node *n, int position);
Tensor *give_unrounded(Node *n, Element element, Tensor *unrounded);

typedef struct {
  const int64_t *items;
  int count;
} Integers;
typedef struct {
  const double *items;
  int count;
} Reals;
typedef struct {
  const char *const *items;
  int count;
} Strings;

// Attributes. An absent list is empty.
bool has_attribute(const Node *n, const char *name);
int64_t integer(const Node *n, const char *name, int64_t absent);
int64_t required_integer(const Node *n, const char *name);
double real(const Node *n, const char *name, double absent);
const char *string(const Node *n, const char *name, const char *absent);
// The position of its value among `choices`, which are between spaces. The first is the default.
int choice(const Node *n, const char *name, const char *choices);
Integers integers(const Node *n, const char *name);
Reals reals(const Node *n, const char *name);
Strings strings(const Node *n, const char *name);
// Null if it is absent.
Tensor *tensor_attribute(const Node *n, const char *name);
// Of an attribute that holds the number of a data type; 0 also means `absent`.
Element element_attribute(const Node *n, const char *name, Element absent);

// From [-count, count) to [0, count).
int checked_axis(const Node *n, int64_t axis, int count);
static inline int axis_attribute(const Node *n, int64_t absent, int count) {
  return checked_axis(n, integer(n, "axis", absent), count);
}
// A bit for each.
uint32_t checked_axes(const Node *n, Integers axes, int count);

// A list that was an attribute in early opsets, and is an input in later ones; empty if both are absent.
Numbers listed_indices(const Node *n, const char *name, int position);
// The list "axes", which may be known only at run time. Each is checked, and lies in [0, count).
Numbers axes_of(const Node *n, int position, int count);
// 0, 1, …
Numbers leading_axes(TensorBuilder *t, int count);
// `items[k]` where `axes[k]` is `dim`, or else `otherwise`.
Number item_on_axis(Numbers axes, Numbers items, int dim, Number otherwise);
Number has_axis(TensorBuilder *t, Numbers axes, int dim);
// For each of `count` dimensions, its position among those that are not in `axes`, or -1.
Numbers places_off_axes(TensorBuilder *t, Numbers axes, int count);
// The sizes of those.
Numbers sizes_off_axes(TensorBuilder *t, Numbers shape, Numbers axes);

// The elements of an input of integers, each as an INDEX; they need not be known before the run, but their number must.
Numbers index_input(const Node *n, int position);
Number index_entry(Tensor *x, int64_t position);
// The same for an input of one element.
Number index_scalar(Tensor *x);
// The elements of an input that must be known now.
Integers constant_integers(const Node *n, int position);
Reals constant_reals(const Node *n, int position);
// Whether those two would succeed.
bool is_constant(Tensor *x);

// What ops share.
// Along the dimensions in `dims`.
Tensor *softmax(Tensor *x, uint32_t dims);
// NumPy's `matmul`. Each factor is first converted to `element`, in which the products are summed.
Tensor *matrix_product(Element element, Tensor *a, Tensor *b);
// A position that counts from the end if it is negative.
Number wrapped(Number position, Number count);
Number sigmoid(Number x);
Number softplus(Number x);
Number gelu(Number x, bool by_tanh);
// Where a vector of BOOL is true, as a vector of I64.
Tensor *true_positions(Tensor *flags);
// As I64: the `position` of the first point of `along`, or the last, where `value` is its MINIMUM or its MAXIMUM.
Tensor *position_of_extreme(Numbers loops, Numbers along, Number value, Number position, Operator op, bool takes_last);
