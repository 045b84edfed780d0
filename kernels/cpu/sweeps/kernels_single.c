typedef float real;
#define COMPILED compiled_single
#define VECTOR_KERNELS vectors_single

#include "cpu/sweeps/specialise.h"
#include "cpu/sweeps/vector_kernel.h"
