#pragma once

#include "base/config.h"

// --tune. Collective; rank 0 prints.
bool tune_command(Command *command, Error *error);
