// Index arithmetic: one expression, one range prover and one dependence test.
#pragma once

#include "sair/index/affine_sums.h"
#include "sair/index/dependence.h"
#include "sair/index/exact.h"
#include "sair/index/range.h"
#include "sair/index/space.h"
#include "sair/ir/ir.h"
