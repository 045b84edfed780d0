typedef float real;
#define COMPILED compiled_single

#include "cpu/sweeps/specialise.h"
