#pragma once

#include "config/config.h"

// --check. Collective; rank 0 prints.
bool check_command(Command *command, Error *error);
