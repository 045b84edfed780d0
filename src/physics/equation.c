typedef double real;

#include "physics/update.h"

#define ENTRY(id, name, ...) [id] = {__VA_ARGS__, name##_largest_alpha, name##_mode},

const Equation EQUATIONS[EQUATION_COUNT] = {FOR_EACH_EQUATION(ENTRY)};
