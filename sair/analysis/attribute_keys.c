#include "sair/analysis/attribute_keys.h"

#include "sair/ir/ir.h"

#include <string.h>

bool attr_is_source(const Attr *attr) {
  return attr->kind == ATTR_INSTANCE || attr->kind == ATTR_COPY || attr->kind == ATTR_UNIT;
}

static bool has_kind(const Attr *attr, AttrKind kind) {
  if (kind == ATTR_INSTANCE) return attr_is_source(attr);
  if (attr->kind != kind) return false;
  return kind != ATTR_SCALAR || (attr->type->kind == TYPE_INTEGER && attr->type->bits == 64);
}

static bool report_unknown_key(Context *context, Location loc, const char *name, const Key *keys, const char *what) {
  Text known = {.arena = context->arena};
  for (const Key *key = keys; key->name; key++) text_printf(&known, "%s'%s'", key == keys ? "" : ", ", key->name);
  return diag_error(context->diags, loc, "%s has no key '%s'; its keys are %s", what, name, text_string(&known));
}

bool check_keys(Context *context, Location loc, const Attr *dict, const Key *keys, const char *what) {
  Diagnostics *diags = context->diags;
  if (dict->kind != ATTR_DICT)
    return diag_error(diags, loc, "%s must be a dictionary, but is %s", what, attr_spelling(context, dict));
  for (const NamedAttr *entry = dict->entries; entry < dict->entries + dict->count; entry++) {
    const Key *key = keys;
    while (key->name && strcmp(key->name, entry->name) != 0) key++;
    if (!key->name) return report_unknown_key(context, loc, entry->name, keys, what);
    if (!has_kind(entry->value, key->kind))
      return diag_error(diags, loc, "'%s' must be %s, but is %s", key->name, key->expected,
                        attr_spelling(context, entry->value));
  }
  for (const Key *key = keys; key->name; key++)
    if (key->is_required && !dict_get(dict, key->name))
      return diag_error(diags, loc, "%s needs a '%s'", what, key->name);
  return true;
}
