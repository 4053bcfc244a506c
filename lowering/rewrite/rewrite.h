// What rewrites are made of: queries, edits and builders that many passes share, and the clean-up that follows them.
#pragma once

#include "lowering/rewrite/arrays.h"
#include "lowering/rewrite/clean_up.h"
#include "lowering/rewrite/control_flow.h"
#include "lowering/rewrite/lanes.h"
#include "lowering/rewrite/ops.h"
#include "lowering/rewrite/ranges.h"
