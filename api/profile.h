// A profile samples. Each loop of the compiled code is a *site*, whose number a thread stores as it passes, and a
// sample reads that of the calling thread: it takes its share of every threaded loop, so its time is the call's.
// Sites that compute the same lines, such as a tile and its edges, make one nest.
#pragma once

#include "codegen/codegen.h"
#include "include/sair.h"

// Adds the sites of a lowered module to the profile. The probes last as long as the context.
const Probes *profile_place_probes(SairProfile *profile, Context *context, const Op *module);
