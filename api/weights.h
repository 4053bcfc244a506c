// Weights that travel apart from their program, as named arrays. Inside, they are dense attributes by interned name.
#pragma once

#include "frontend/frontend.h"
#include "include/sair.h"

// Copies `members`, which may be null.
bool weights_take(Context *context, const SairMember *members, Map *weights);
// From the archive that a text names at `loc`. `folder` is the text's, or null if that is no file.
bool weights_load(Context *context, const char *folder, const char *name, Location loc, Map *weights);
// Copies, for `sair_archive_free`.
SairMember *weights_export(Context *context, const Resources *resources);

// Once for each attribute in `root` that refers to a blob.
void visit_blobs(const Op *root, void (*visit)(Blob *blob, void *data), void *data);
// Makes `context` hold the blobs that `module`, which may be null, refers to, and no others.
void context_hold_only(Context *context, const Op *module);
