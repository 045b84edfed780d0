typedef float real;
#define KERNEL_TABLE compiled_single

#include "cpu/sweeps/specialise.h"
