// What the import of one ONNX op sees: its node's inputs and attributes. Each accessor refuses what is absent or of
// another kind, with an error at the node.
//   static Tensor *import_eye_like(OnnxNode *n) {
//     Tensor *x = ranked_input(n, 0, 2, 2);
//     Number i = loop_over(size(x, 0)), j = loop_over(size(x, 1));
//     return tabulate(element_attribute(n, "dtype", x->element), NUMBERS(i, j), equal(sub(j, i), integer(n, "k", 0)));
//   }
//   {"EyeLike", 9, import_eye_like, .inputs = {1, 1}, .attributes = "dtype k"},
#pragma once

#include "frontend/tensors/tensors.h"

#include <inttypes.h>

typedef struct OnnxNode OnnxNode;

enum { MANY = INT32_MAX };

// The row of an op. An op has one for each opset that changes what it takes, and a model gets the latest row that is
// not after its own opset.
typedef struct {
  const char *name;               // With its domain in front, unless that is the default: "com.microsoft.Gelu".
  int since;                      // The first opset.
  Tensor *(*import)(OnnxNode *n); // Returns the first output, or null if it has set that itself.
  struct {
    int least, most;
  } inputs;
  int more_outputs;       // How many outputs it may have after the first.
  const char *attributes; // The names of all the attributes that it may have, with spaces between them.
  // These two tell apart rows that share their `import`.
  int variant;
  Number (*formula)(const OnnxNode *n, const Number *inputs);
} OnnxOp;

struct OnnxNode {
  TensorBuilder *t;
  Arena *arena; // Lives as long as the import.
  const OnnxOp *op;
  int opset; // Of the op's domain.
  int input_count, output_count;
  struct NodeSource *source; // See graph.h.
};

// Inputs.

Tensor *input(const OnnxNode *n, int position);
// Null if the input is left out.
Tensor *optional_input(const OnnxNode *n, int position);
// These also check the input's element, or its rank, or both.
Tensor *float_input(const OnnxNode *n, int position);
Tensor *integer_input(const OnnxNode *n, int position);
Tensor *ranked_input(const OnnxNode *n, int position, int least_rank, int most_rank);
Tensor *ranked_floats(const OnnxNode *n, int position, int least_rank, int most_rank);
// An input that must have this shape and the element of `model`; null if it is left out. Messages call it `name`.
Tensor *optional_like(const OnnxNode *n, int position, const Tensor *model, Numbers shape, const char *name);
void check_same_element(const Tensor *a, const Tensor *b);

// Outputs.

bool wants_output(const OnnxNode *n, int position);
// Does nothing unless the output is wanted.
void set_output(OnnxNode *n, int position, Tensor *x);

// From one arithmetic op to the next, 16-bit floats keep the F32 that they were computed in. So a formula is equally
// accurate whether or not its exporter has spelled it out. `give_unrounded` sets the first output, and returns null.
Tensor *unrounded_input(const OnnxNode *n, int position);
Tensor *give_unrounded(OnnxNode *n, Element element, Tensor *unrounded);

typedef struct {
  const int64_t *items;
  int count;
} IntegerList;
typedef struct {
  const double *items;
  int count;
} RealList;
typedef struct {
  const char *const *items;
  int count;
} StringList;

// Attributes. An absent list is empty.
bool has_attribute(const OnnxNode *n, const char *name);
int64_t integer(const OnnxNode *n, const char *name, int64_t absent);
int64_t required_integer(const OnnxNode *n, const char *name);
// An integer from 1 to 2³¹ - 1. The attribute is required if `absent` is 0.
int64_t positive_integer(const OnnxNode *n, const char *name, int64_t absent);
double real(const OnnxNode *n, const char *name, double absent);
const char *string(const OnnxNode *n, const char *name, const char *absent);
// The position of a string among `choices`, which have spaces between them. The first is the default.
int choice(const OnnxNode *n, const char *name, const char *choices);
IntegerList integers(const OnnxNode *n, const char *name);
RealList reals(const OnnxNode *n, const char *name);
StringList strings(const OnnxNode *n, const char *name);
// Null if the attribute is absent.
Tensor *tensor_attribute(const OnnxNode *n, const char *name);
// For an attribute that holds the number of a data type. The number 0 also gives `absent`.
Element element_attribute(const OnnxNode *n, const char *name, Element absent);

// Axes.

// An INDEX from a position that counts from the end if it is negative.
Number wrapped(Number position, Number count);
// Takes an axis from [-count, count) to [0, count).
int checked_axis(const OnnxNode *n, int64_t axis, int count);
static inline int axis_attribute(const OnnxNode *n, int64_t absent, int count) {
  return checked_axis(n, integer(n, "axis", absent), count);
}
// Returns a bit for each axis.
uint32_t checked_axes(const OnnxNode *n, IntegerList axes, int count);

// A list that was an attribute in early opsets, and is an input in later ones; empty if both are absent.
Numbers listed_indices(const OnnxNode *n, const char *name, int position);
// The list "axes", which may be known only at run time. Each is checked, and lies in [0, count).
Numbers axes_of(const OnnxNode *n, int position, int count);
// The axes 0 to `count - 1`.
Numbers leading_axes(TensorBuilder *t, int count);
// `items[k]` where `axes[k]` is `dim`, or else `otherwise`.
Number item_on_axis(Numbers axes, Numbers items, int dim, Number otherwise);
Number has_axis(TensorBuilder *t, Numbers axes, int dim);
// For each of `count` dimensions, its position among those that are not in `axes`, or -1.
Numbers places_off_axes(TensorBuilder *t, Numbers axes, int count);
// The sizes of the dimensions that are not in `axes`.
Numbers sizes_off_axes(TensorBuilder *t, Numbers shape, Numbers axes);

// Inputs that hold sizes and other settings.

// The elements of an input of integers, each as an INDEX. Their number must be known now, but their values need not.
Numbers index_input(const OnnxNode *n, int position);
Number index_entry(Tensor *x, int64_t position);
// The only element of a tensor, as an INDEX.
Number index_scalar(Tensor *x);
// `index_scalar` of an input. One that is left out gives `absent`, or is refused if that is null.
Number single_index(const OnnxNode *n, int position, Number absent);
// The elements of an input that must be known now.
IntegerList constant_integers(const OnnxNode *n, int position);
RealList constant_reals(const OnnxNode *n, int position);
// Whether the elements of `x` are constants.
bool is_constant(Tensor *x);
