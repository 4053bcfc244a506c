// The commands. One that returns false has reported why.
#pragma once

#include "cli/task.h"

bool command_run(const Task *task);
bool command_check(const Task *task);
bool command_compile(const Task *task);
bool command_opt(const Task *task);
bool command_bench(const Task *task);
bool command_explain(const Task *task);
bool command_tune(const Task *task);
