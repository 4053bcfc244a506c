// How long the arrays that a function allocates must live.
#pragma once

#include "codegen/translator.h"
#include "embedded/embedded.h"

// Comes first, for each module.
void survey_lifetimes(Translator *t, const OpList *exported);
Owner allocation_owner(const Translator *t, const Op *alloc);
// Lists the memrefs that may hold an earlier run's array when `alloca` runs. False if memory may hold one too.
bool alloca_keepers(Translator *t, const Op *alloca, ValueList *keepers);
