typedef double real;
#define COMPILED compiled_double

#include "cpu/sweeps/specialise.h"
