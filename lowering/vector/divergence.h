// Which values differ between the iterations of a tile.
#pragma once

#include "sair/dialects/dialects.h"

// Adds to `varying` every value that may differ between lanes. False if the body holds something that cannot run in
// lanes, such as a call, or a view that varies.
bool find_varying_values(const Op *tile, Map *varying);
