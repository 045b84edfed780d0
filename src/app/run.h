#pragma once

#include "config/config.h"

// The main job, from the split to the report. Collective.
bool run_command(Command *command, Error *error);
