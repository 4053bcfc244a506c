// For a profile, compiled code says where it is: one store as it enters a loop, and one as it leaves. They are added
// after all our passes, so they change no decision.
#pragma once

#include "codegen/translator.h"

// These do nothing unless `t->probes` gives the op a number.
void probe_before(Translator *t, const Op *op);
void probe_after(Translator *t, const Op *op);
