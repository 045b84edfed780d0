typedef float real;
#define KERNEL_TABLE kernels_single

#include "cpu/sweeps/specialise.h"
