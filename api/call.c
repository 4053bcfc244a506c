// Calling a kernel. A call checks the caller's arrays against the signature, allocates the outputs that were left out,
// finds the version for the arguments' class, and passes the arrays in place where it can.
//
// An array that the version cannot take as it lies, because it is misaligned, has other strides or overlaps an output,
// is passed as a temporary copy. That is copied back if the function may have written it.
#include "api/kernel.h"
#include "runtime/interpreter/interpreter.h"

#include <stdlib.h>
#include <string.h>

enum { PIECE_BYTES = 8 << 20, STACK_DATA = 6 };
enum { MOST_COPIED_ELEMENTS = 256 }; // Copying so few takes about as long as a call, so they deserve no version.

typedef struct {
  void *copy;    // The memory of its temporary copy, if any. The argument's datum says how that lies.
  ByteSpan span; // The addresses from its first element to its last.
  bool is_dense; // It is aligned and row-major, without gaps.
  bool was_absent, needs_copy;
} PassedArgument;

typedef struct {
  const SairKernel *kernel;
  const FunctionInfo *function;
  const SairSignature *signature;
  SairArray *arguments;
  SairError **error;
  Datum *data; // For the arguments, then the results.
  uint64_t *class_words;
  PassedArgument *passed;
  bool *is_strided; // For each argument: it may be read in place, but not with the function's own type.
  VersionRef ref;
  bool owns_data;
} KernelCall;

// Checking arguments

static Location argument_loc(const KernelCall *call, int i) { return call->function->argument_locs[i]; }

static bool check_value(const KernelCall *call, int i, bool fits, const void *address) {
  const SairParameter *parameter = &call->signature->arguments[i];
  const SairArray *given = &call->arguments[i];
  if (fits) return true;
  const char *verb = parameter->is_array ? "holds" : "is";
  if (type_is_float(element_type(given->element)) && !type_is_float(element_type(parameter->element)))
    verb = "is the float";
  return fail_at(call->error, argument_loc(call, i), "argument '%s' %s %s, which does not fit %s", parameter->name,
                 verb, element_label(given, address).chars, parameter->type);
}

static bool refuse_type(const KernelCall *call, int i) {
  const SairParameter *parameter = &call->signature->arguments[i];
  return fail_at(call->error, argument_loc(call, i), "argument '%s' is %s, expected %s", parameter->name,
                 parameter_label(parameter, &call->arguments[i]).chars, parameter->type);
}

static bool pass_scalar(KernelCall *call, int i) {
  const SairArray *given = &call->arguments[i];
  if (given->rank != 0 || element_is_complex(given->element)) return refuse_type(call, i);
  return check_value(call, i, parameter_convert(&call->signature->arguments[i], given, &call->data[i].scalar),
                     given->data);
}

static bool check_array(const KernelCall *call, int i) {
  const SairParameter *parameter = &call->signature->arguments[i];
  const SairArray *given = &call->arguments[i];
  if (!parameter_takes(parameter, given)) return refuse_type(call, i);
  if (parameter->is_output || !parameter_is_narrow(parameter)) return true;
  Scalar unused;
  FOR_EACH_INDEX (index, given) {
    SairArray element = {given->element, given->is_unsigned, .data = array_at(given, index)};
    if (!check_value(call, i, parameter_convert(parameter, &element, &unused), element.data)) return false;
  }
  return true;
}

static bool check_is_valid(const KernelCall *call, int i) {
  const SairArray *given = &call->arguments[i];
  return (array_is_valid(given) && (given->data || array_is_empty(given))) ||
         fail_at(call->error, argument_loc(call, i), "argument '%s' is not a valid array",
                 call->signature->arguments[i].name);
}

static bool check_argument(KernelCall *call, int i) {
  const SairParameter *parameter = &call->signature->arguments[i];
  SairArray *given = &call->arguments[i];
  if (given->element == SAIR_ABSENT) {
    if (!parameter->is_output || parameter->rank == SAIR_UNRANKED)
      return fail_at(call->error, argument_loc(call, i), "argument '%s' is missing; expected %s", parameter->name,
                     parameter->type);
    *given = parameter_view(parameter, NULL, parameter->rank, parameter->sizes);
    return call->passed[i].was_absent = true;
  }
  return check_is_valid(call, i) && (parameter->is_array ? check_array(call, i) : pass_scalar(call, i));
}

static bool allocate_output(KernelCall *call, int i) {
  SairArray *output = &call->arguments[i];
  for (int dim = 0; dim < output->rank; dim++) {
    if (output->sizes[dim] == SAIR_DYNAMIC) size_equations_solve(&call->kernel->sizes, call->data, call->arguments);
    if (output->sizes[dim] == SAIR_DYNAMIC)
      return fail_at(call->error, argument_loc(call, i),
                     "argument '%s' is missing, and its size along dimension %d does not follow from the others",
                     call->signature->arguments[i].name, dim);
  }
  return sair_array_allocate(output, call->error);
}

// Passing arrays

// Gives `array` the strides that `type` states, and packs the dimensions that it leaves open.
static void set_strides_of_type(SairArray *array, const Type *type) {
  array_set_row_major(array);
  if (!type->strides) return;
  uint64_t width = element_bytes(array->element), extent = width;
  for (int dim = 0; dim < array->rank; dim++) {
    if (type->strides[dim] == DYNAMIC) continue;
    array->strides[dim] = (int64_t)(type->strides[dim] * width);
    extent += llabs(type->strides[dim]) * width * max_int(array->sizes[dim] - 1, 0);
  }
  for (int dim = array->rank - 1; dim >= 0; dim--) {
    if (type->strides[dim] != DYNAMIC) continue;
    array->strides[dim] = (int64_t)extent;
    extent *= array->sizes[dim];
  }
}

// In an array of pairs, the strides between complex numbers must also count whole pairs.
static bool is_aligned(const SairArray *array, bool has_pairs) {
  uint64_t bits = (uintptr_t)array->data;
  for (int dim = 0; dim < array->rank - has_pairs; dim++)
    bits |= array->sizes[dim] > 1 ? array->strides[dim] | array->strides[dim] >> has_pairs : 0;
  return !(bits & (element_bytes(array->element) - 1)) || array_is_empty(array);
}

static int64_t element_count(const Datum *array) {
  int64_t count = 1;
  for (int dim = 0; dim < array->rank; dim++) count *= array->sizes[dim];
  return count;
}

// Whether the array has the strides that `type` states. A stride that leads to no other element is set to suit the
// type.
static bool conform(Datum *array, const Type *type) {
  bool is_empty = !element_count(array);
  int64_t dense = 1;
  for (int dim = array->rank - 1; dim >= 0; dense *= array->sizes[dim--]) {
    int64_t stated = type->strides ? type->strides[dim] : dense;
    if (is_empty || array->sizes[dim] == 1)
      array->strides[dim] = stated == DYNAMIC ? dense : stated;
    else if (stated != DYNAMIC && stated != array->strides[dim])
      return false;
  }
  return true;
}

static bool spans_meet(const KernelCall *call, int a, int b) {
  ByteSpan of_a = call->passed[a].span, of_b = call->passed[b].span;
  return max_int(of_a.begin, of_b.begin) < min_int(of_a.end, of_b.end);
}

static bool meets_an_output(const KernelCall *call, int input) {
  for (int i = 0; i < call->signature->argument_count; i++)
    if (call->signature->arguments[i].is_output && spans_meet(call, i, input)) return true;
  return false;
}

static bool check_output_is_apart(const KernelCall *call, int output) {
  const SairParameter *parameters = call->signature->arguments;
  if (!call->passed[output].is_dense && array_overlaps_itself(&call->arguments[output]))
    return fail_at(call->error, argument_loc(call, output), "elements of the output '%s' overlap one another",
                   parameters[output].name);
  for (int i = 0; i < output; i++)
    if (parameters[i].is_output && spans_meet(call, i, output) &&
        arrays_overlap(&call->arguments[i], &call->arguments[output]))
      return fail_at(call->error, argument_loc(call, output), "the outputs '%s' and '%s' overlap", parameters[i].name,
                     parameters[output].name);
  return true;
}

static void describe_array(Datum *datum, const SairArray *array) {
  int shift = __builtin_ctz(element_bytes(array->element));
  datum->data = array->data;
  datum->allocated = NULL;
  datum->rank = array->rank;
  for (int dim = 0; dim < array->rank; dim++) {
    datum->sizes[dim] = array->sizes[dim];
    datum->strides[dim] = array->strides[dim] >> shift;
  }
}

// A large copy goes in pieces, between which the caller may cancel it.
static bool copy_in_pieces(const SairArray *to, const SairArray *from, SairError **error) {
  if (array_bytes(from) <= PIECE_BYTES) {
    array_copy(to, from);
    return true;
  }
  if (cancel_is_requested()) return fail_at(error, NOWHERE, CANCELLED_MESSAGE);
  int dim = 0;
  while (from->sizes[dim] == 1) dim++;
  SairArray target = *to, source = *from;
  int64_t half = target.sizes[dim] = source.sizes[dim] = from->sizes[dim] / 2;
  if (!copy_in_pieces(&target, &source, error)) return false;
  target.sizes[dim] = source.sizes[dim] = from->sizes[dim] - half;
  target.data = (char *)to->data + half * to->strides[dim];
  source.data = (char *)from->data + half * from->strides[dim];
  return copy_in_pieces(&target, &source, error);
}

// The strides of a type may give two elements one address. That suits only an input that has equal values in both.
static bool pass_copy(const KernelCall *call, int i, const Type *type) {
  const SairParameter *parameter = &call->signature->arguments[i];
  SairArray *given = &call->arguments[i], copy = *given;
  set_strides_of_type(&copy, type);
  if (!array_allocate_strided(&copy, call->error)) return false;
  call->passed[i].copy = copy.allocated;
  describe_array(&call->data[i], &copy);
  if (!copy_in_pieces(&copy, given, call->error)) return false;
  if (!array_overlaps_itself(&copy)) return true;
  return (!parameter->is_output && sair_array_compare(parameter->name, &copy, given, 0, 0, NULL)) ||
         fail_at(call->error, argument_loc(call, i), "argument '%s' is %s, whose elements would overlap in %s",
                 parameter->name, parameter_label(parameter, given).chars, parameter->type);
}

// Describes the array, and finds its span. Most arrays are dense, and then this one pass tells all.
static void survey_array(const KernelCall *call, int i) {
  const SairArray *given = &call->arguments[i];
  describe_array(&call->data[i], given);
  int64_t bytes = element_bytes(given->element);
  bool is_dense = !((uintptr_t)given->data & (bytes - 1));
  for (int dim = given->rank - 1; dim >= 0; bytes *= given->sizes[dim--]) is_dense &= given->strides[dim] == bytes;
  ByteSpan span = is_dense ? (ByteSpan){0, bytes} : array_span(given);
  call->passed[i].span =
      (ByteSpan){(intptr_t)((uintptr_t)given->data + span.begin), (intptr_t)((uintptr_t)given->data + span.end)};
  call->passed[i].is_dense = is_dense;
}

static bool choose_passing(const KernelCall *call, int i) {
  const Type *type = call->kernel->type->inputs[i];
  PassedArgument *passed = &call->passed[i];
  bool is_output = call->signature->arguments[i].is_output;
  if (is_output && !check_output_is_apart(call, i)) return false;
  bool has_pairs = call->function->has_pairs && call->function->has_pairs[i];
  passed->needs_copy =
      (!is_output && meets_an_output(call, i)) || !(passed->is_dense || is_aligned(&call->arguments[i], has_pairs));
  if (passed->needs_copy || (passed->is_dense && !type->strides)) return true;
  // A type with open strides takes the array as it is, but the schedule gains from knowing them.
  bool conforms = conform(&call->data[i], type);
  call->is_strided[i] = (!conforms || type->strides) && element_count(&call->data[i]) > MOST_COPIED_ELEMENTS;
  passed->needs_copy = !conforms && !call->is_strided[i];
  return true;
}

static bool check_and_classify(KernelCall *call) {
  int count = call->signature->argument_count;
  for (int i = 0; i < count; i++)
    if (!check_argument(call, i)) return false;
  for (int i = 0; i < count; i++) {
    if (call->passed[i].was_absent && !allocate_output(call, i)) return false;
    if (call->signature->arguments[i].is_array) survey_array(call, i);
  }
  for (int i = 0; i < count; i++)
    if (call->signature->arguments[i].is_array && !choose_passing(call, i)) return false;
  classify(&call->kernel->classifier, call->data, call->is_strided, call->class_words);
  return true;
}

static bool pass_arguments(KernelCall *call) {
  const SairKernel *kernel = call->kernel;
  if (kernel->versions && !(call->ref = kernel_version_for(kernel, call->class_words, call->error)).version)
    return false;
  const Type *const *types = (kernel->versions ? jit_type(call->ref.version->jit) : kernel->type)->inputs;
  for (int i = 0; i < call->signature->argument_count; i++) {
    bool is_copied = call->passed[i].needs_copy || (call->is_strided[i] && !conform(&call->data[i], types[i]));
    if (is_copied && !pass_copy(call, i, types[i])) return false;
  }
  return true;
}

// Running, and taking the outcome

static bool run(const KernelCall *call) {
  const SairKernel *kernel = call->kernel;
  Datum *results = call->data + call->signature->argument_count;
  for (int i = 0; i < call->signature->result_count; i++) results[i] = (Datum){0};
  Fault fault;
  fault.loc = NOWHERE;
  bool is_strict = kernel->settings.options.strict_fp;
  if (kernel->versions ? jit_call(call->ref.version->jit, call->data, results, &fault)
                       : (is_strict ? interpret : interpret_widely)(kernel->func, call->data, results, &fault))
    return true;
  return fail_at(call->error, fault.loc.source ? fault.loc : kernel->function->loc, "%s", fault.message);
}

static SairArray datum_view(const SairParameter *parameter, const Datum *datum) {
  SairArray view = parameter_view(parameter, datum->data, datum->rank, datum->sizes);
  for (int dim = 0; dim < datum->rank; dim++) view.strides[dim] = datum->strides[dim] * element_bytes(view.element);
  view.allocated = datum->allocated;
  return view;
}

// A result always owns its memory, so a view of an argument or of a global is copied.
static bool take_result(const SairParameter *parameter, const Datum *datum, SairArray *result, SairError **error) {
  Scalar bits = 0;
  SairArray view = parameter->is_array ? datum_view(parameter, datum) : parameter_view(parameter, &bits, 0, NULL);
  if (!parameter->is_array) scalar_store(element_type(view.element), &bits, datum->scalar);
  if (!view.allocated && !sair_array_clone(&view, &view, error)) return false;
  parameter_extend(parameter, &view);
  *result = view;
  return true;
}

static bool finish_outputs(const KernelCall *call) {
  for (int i = 0; i < call->signature->argument_count; i++) {
    const SairParameter *parameter = &call->signature->arguments[i];
    if (!parameter->is_output) continue;
    if (call->passed[i].copy) {
      SairArray copy = datum_view(parameter, &call->data[i]);
      if (!copy_in_pieces(&call->arguments[i], &copy, call->error)) return false;
    }
    parameter_extend(parameter, &call->arguments[i]);
  }
  return true;
}

static bool take_outcome(const KernelCall *call, SairArray *results) {
  const Datum *data = call->data + call->signature->argument_count;
  int count = call->signature->result_count, taken = 0;
  while (taken < count && take_result(&call->signature->results[taken], &data[taken], &results[taken], call->error))
    taken++;
  if (taken == count && finish_outputs(call)) return true;
  for (int i = 0; i < count; i++) {
    free(i < taken ? results[i].allocated : data[i].allocated);
    results[i] = (SairArray){0};
  }
  return false;
}

// One block holds all the call's tables. A datum is large, so only the part of it that counts is ever written.
static bool call_begin(KernelCall *call, const SairKernel *kernel, SairArray *arguments, Datum *room,
                       SairError **error) {
  const SairSignature *signature = &kernel->function->signature;
  size_t count = signature->argument_count, data_count = count + signature->result_count;
  size_t zeroed_bytes = kernel->classifier.words * sizeof(uint64_t) + count * (sizeof(PassedArgument) + sizeof(bool));
  size_t bytes = data_count * sizeof(Datum) + zeroed_bytes;
  Datum *data = bytes <= STACK_DATA * sizeof(Datum) ? room : malloc(bytes);
  if (!data) return fail_out_of_memory(error), false;
  uint64_t *words = memset(data + data_count, 0, zeroed_bytes);
  PassedArgument *passed = (PassedArgument *)(words + kernel->classifier.words);
  *call = (KernelCall){kernel, kernel->function,         signature, arguments,   error, data, words,
                       passed, (bool *)(passed + count), {0},       data != room};
  return true;
}

static void call_end(const KernelCall *call, bool keeps_outputs) {
  for (int i = 0; i < call->signature->argument_count; i++) {
    if (call->passed[i].copy) free(call->passed[i].copy);
    if (keeps_outputs || !call->passed[i].was_absent) continue;
    free(call->arguments[i].allocated);
    call->arguments[i] = (SairArray){0};
  }
  version_release(call->ref);
  if (call->owns_data) free(call->data);
}

static bool call_with_reals(const SairKernel *kernel, SairArray *arguments, SairArray *results, SairError **error) {
  KernelCall call;
  Datum room[STACK_DATA];
  if (!call_begin(&call, kernel, arguments, room, error)) return false;
  bool succeeded = check_and_classify(&call) && pass_arguments(&call) && run(&call) && take_outcome(&call, results);
  call_end(&call, succeeded);
  return succeeded;
}

static char *explain_with_reals(const SairKernel *kernel, SairArray *arguments, bool as_graph, SairError **error) {
  KernelCall call;
  Datum room[STACK_DATA];
  if (!call_begin(&call, kernel, arguments, room, error)) return NULL;
  char *text = check_and_classify(&call) ? kernel_explain(kernel, call.class_words, as_graph, error) : NULL;
  call_end(&call, false);
  return text;
}

// Complex parameters

// A message about a type must speak of the array that was given, and not of its parts.
static bool check_complex(const KernelCall *call, int i) {
  const SairParameter *parameter = &call->signature->arguments[i];
  const SairArray *given = &call->arguments[i];
  if (!element_is_complex(parameter->element) || given->element == SAIR_ABSENT) return true;
  bool suits = parameter->is_array ? parameter_takes(parameter, given) && given->rank < SAIR_MAX_RANK : !given->rank;
  return suits || refuse_type(call, i);
}

// Returns the arguments of the function of real parts, followed by room for its results. The caller frees them.
static SairArray *split_call(const SairKernel *kernel, SairArray *arguments, SairError **error) {
  const FunctionInfo *whole = kernel->settings.entry;
  KernelCall call = {kernel, whole, &whole->signature, arguments, .error = error};
  for (int i = 0; i < whole->signature.argument_count; i++)
    if ((arguments[i].element != SAIR_ABSENT && !check_is_valid(&call, i)) || !check_complex(&call, i)) return NULL;
  const SairSignature *signature = &kernel->function->signature;
  SairArray *parts = calloc(signature->argument_count + signature->result_count, sizeof *parts);
  if (!parts) return fail_out_of_memory(error), NULL;
  arguments_split(&whole->signature, arguments, parts);
  return parts;
}

bool sair_kernel_call(const SairKernel *kernel, SairArray *arguments, SairArray *results, SairError **error) {
  if (!kernel->function->has_pairs) return call_with_reals(kernel, arguments, results, error);
  SairArray *parts = split_call(kernel, arguments, error);
  bool succeeded = parts && call_with_reals(kernel, parts, parts + kernel->function->signature.argument_count, error) &&
                   outcome_join(&kernel->settings.entry->signature, parts, arguments, results, error);
  free(parts);
  return succeeded;
}

char *sair_kernel_explain(const SairKernel *kernel, SairArray *arguments, bool as_graph, SairError **error) {
  if (!arguments) return kernel_explain(kernel, NULL, as_graph, error);
  if (!kernel->function->has_pairs) return explain_with_reals(kernel, arguments, as_graph, error);
  SairArray *parts = split_call(kernel, arguments, error);
  char *text = parts ? explain_with_reals(kernel, parts, as_graph, error) : NULL;
  free(parts);
  return text;
}
