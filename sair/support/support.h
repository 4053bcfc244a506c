// What every part needs: memory, containers, diagnostics, limits, and the description of a machine.
#pragma once

#include "sair/support/arena.h"
#include "sair/support/blob.h"
#include "sair/support/components.h"
#include "sair/support/containers.h"
#include "sair/support/costs.h"
#include "sair/support/diagnostics.h"
#include "sair/support/host.h"
#include "sair/support/integers.h"
#include "sair/support/limits.h"
#include "sair/support/machine.h"
