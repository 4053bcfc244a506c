// What every part needs: memory, containers, diagnostics, limits, and the description of a machine.
#pragma once

#include "sair/support/arena.h"
#include "sair/support/blob.h"
#include "sair/support/cancel.h"
#include "sair/support/components.h"
#include "sair/support/costs.h"
#include "sair/support/diagnostics.h"
#include "sair/support/forks.h"
#include "sair/support/integers.h"
#include "sair/support/interner.h"
#include "sair/support/limits.h"
#include "sair/support/machine.h"
#include "sair/support/map.h"
#include "sair/support/text.h"
#include "sair/support/vec.h"
