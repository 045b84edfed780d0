typedef double real;
#define KERNEL_TABLE compiled_double

#include "cpu/sweeps/specialise.h"
