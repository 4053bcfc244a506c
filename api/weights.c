// Weights that travel apart from their program, as named arrays: from a caller, from an archive beside a text, and back
// out of a rewritten module. Inside, a weight is a dense attribute over a counted blob of bytes. A context holds only
// the blobs that its module still refers to, so a weight is freed as soon as it has been packed.
#include "api/program.h"

#include <stdlib.h>
#include <string.h>

static const Type *tensor_type_of(Context *context, const SairArray *array) {
  const Type *part = type_intern(context, *element_type(element_of_part(array->element)));
  const Type *element = element_is_complex(array->element) ? type_complex(context, part) : part;
  return type_tensor(context, element, array->sizes, array->rank);
}

static bool take_member(Context *context, const SairMember *member, Map *weights) {
  const SairArray *array = &member->array;
  const char *name = intern_string(context, member->name);
  if (!array_is_valid(array) || (!array->data && !array_is_empty(array)))
    return diag_error(context->diags, NOWHERE, "the weight '%s' is not a valid array", name);
  if (map_get(weights, name)) return diag_error(context->diags, NOWHERE, "the weight '%s' is given twice", name);
  BlobRef *hold = blob_create(context->arena, array_bytes(array));
  Blob *blob = hold->blob;
  SairArray copy = sair_array_view(array->element, blob->bytes, array->rank, array->sizes);
  array_copy(&copy, array);
  for (size_t i = 0; array->element == SAIR_BOOL && i < blob->size; i++) blob->bytes[i] = (char)(blob->bytes[i] != 0);
  map_put(weights, name, attr_dense_blob(context, tensor_type_of(context, array), blob));
  blob_release(hold);
  return true;
}

bool weights_take(Context *context, const SairMember *members, Map *weights) {
  for (const SairMember *member = members; member && member->name; member++)
    if (!take_member(context, member, weights)) return false;
  return true;
}

static void free_members(void *holder) { sair_archive_free(*(SairMember **)holder); }
static void free_error(void *holder) { sair_error_free(*(SairError **)holder); }

// A place for a list of members, which is freed with `arena` unless it is taken out first.
static SairMember **hold_members(Arena *arena) {
  SairMember **holder = ARENA_NEW(arena, SairMember *, 1);
  arena_on_destroy(arena, free_members, (void *)holder);
  return holder;
}

bool weights_load(Context *context, const char *folder, const char *name, Location loc, Map *weights) {
  if (!folder) return diag_error(context->diags, loc, "these weights lie beside the text's file, so give that by name");
  if (strchr(name, '/')) return diag_error(context->diags, loc, "the weights must lie in the text's own folder");
  Arena *scratch = arena_child(context->arena);
  SairError **error = ARENA_NEW(scratch, SairError *, 1);
  arena_on_destroy(scratch, free_error, (void *)error);
  SairMember **members = hold_members(scratch);
  const char *path = arena_printf(scratch, "%s/%s", folder, name);
  bool is_taken = (*members = sair_archive_load(path, error));
  if (!is_taken)
    diag_error(context->diags, loc, "cannot take the weights from '%s': %s", path,
               sair_error_diagnostic(*error, 0)->message);
  for (SairMember *member = *members; is_taken && member->name; member++) {
    is_taken = take_member(context, member, weights);
    free(member->array.allocated);
    member->array.allocated = NULL;
  }
  arena_destroy(scratch);
  return is_taken;
}

SairMember *weights_export(Context *context, const Resources *resources) {
  SairMember **holder = hold_members(context->arena);
  SairMember *members = *holder = calloc(resources->list.count + 1, sizeof *members), *member = members;
  if (!members) arena_escape(context->arena, ESCAPE_OUT_OF_MEMORY);
  VEC_EACH (resource, resources->list) {
    const Type *type = resource->value->type;
    SairArray view =
        sair_array_view(element_of_type(type->element), (void *)resource->value->bytes, (int)type->rank, type->sizes);
    if (!(member->name = strdup(resource->name)) || !sair_array_clone(&view, &member++->array, NULL))
      arena_escape(context->arena, ESCAPE_OUT_OF_MEMORY);
  }
  *holder = NULL;
  return members;
}

static void visit_attr(const Attr *attr, void (*visit)(Blob *, void *), void *data) {
  for (int i = 0; attr->kind == ATTR_ARRAY && i < attr->count; i++) visit_attr(attr->items[i], visit, data);
  for (int i = 0; attr->kind == ATTR_DICT && i < attr->count; i++) visit_attr(attr->entries[i].value, visit, data);
  if (attr->kind == ATTR_DENSE && attr->blob) visit(attr->blob, data);
}

void visit_blobs(const Op *root, void (*visit)(Blob *blob, void *data), void *data) {
  for (const Op *op = root; op; op = walk_next(root, op))
    if (op->attrs) visit_attr(op->attrs, visit, data);
}

typedef struct {
  Context *context;
  Map used;
} BlobCensus;

static void hold_blob(Blob *blob, void *data) {
  BlobCensus *holder = data;
  map_put(&holder->used, blob, blob);
  context_retain(holder->context, blob);
}

void context_hold_only(Context *context, const Op *module) {
  BlobCensus holder = {context, {.arena = module ? arena_child(context->arena) : NULL}};
  visit_blobs(module, hold_blob, &holder);
  VEC_EACH (hold, context->holds)
    if ((*hold)->blob && !map_get(&holder.used, (*hold)->blob)) blob_release(*hold);
  arena_destroy(holder.used.arena);
}
