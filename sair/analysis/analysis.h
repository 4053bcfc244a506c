// Questions about programs: their plan, the rules of decisions, reductions, indices and aliasing.
#pragma once

#include "sair/analysis/aliasing.h"
#include "sair/analysis/effects.h"
#include "sair/analysis/indices.h"
#include "sair/analysis/layouts.h"
#include "sair/analysis/legality.h"
#include "sair/analysis/memory_uses.h"
#include "sair/analysis/narrow_products.h"
#include "sair/analysis/nests.h"
#include "sair/analysis/pipeline.h"
#include "sair/analysis/plan.h"
#include "sair/analysis/reduction.h"
#include "sair/analysis/updates.h"
#include "sair/analysis/work.h"
#include "sair/dialects/dialects.h"
