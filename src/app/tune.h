#pragma once

#include "config/config.h"

// --tune. Collective; rank 0 prints.
bool tune_command(Command *command, Error *error);
