// What the kinds of stepping build their checks from. Each adds a check, and returns if it passed.
#pragma once

#include "solve/field.h"

bool check_ghosts(Results *results, const GhostCheck *ghosts, const char *when);

// "WHAT ERROR, within TOLERANCE", both over `unit`. It counts only if `signal`, the size of what it
// looks at, is well above the tolerance; else zeros would pass.
bool check_answer(Results *results, const char *what, Miss miss, double signal, double unit);

// Collective. Every value is finite, and none is above `most`.
bool check_bounded(Solver *solver, Results *results, double most);
bool fail_for_growth(Results *results, const char *what, double first, double now);
