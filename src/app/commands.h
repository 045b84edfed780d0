// What haloapp can be asked to do. Each is collective, and rank 0 prints.
#pragma once

#include "config/config.h"
#include "util/comm.h"

bool run_command(const Comm *world, const Command *command, Error *error);
bool check_command(const Comm *world, const Command *command, Error *error); // --check
bool tune_command(const Comm *world, const Command *command, Error *error);  // --tune
