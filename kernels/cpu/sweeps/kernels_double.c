typedef double real;
#define KERNEL_TABLE kernels_double

#include "cpu/sweeps/specialise.h"
