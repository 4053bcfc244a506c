// A profile samples. Each loop of the compiled code is a *site*, whose number a thread stores as it passes, and a
// sample reads that of the calling thread: it takes its share of every threaded loop, so its time is the call's.
// Sites that compute the same lines, such as a tile and its edges, make one nest. The call of a group is one site,
// since equal layers share their code.
#pragma once

#include "api/work.h"

// Adds the sites of a lowered module to the profile. The probes last as long as the context.
const Probes *profile_place_probes(SairProfile *profile, Context *context, const Op *module);
// Of the latest version. The work of a line counts for the busiest nest that has it.
void profile_set_work(SairProfile *profile, Context *context, WorkList work);
