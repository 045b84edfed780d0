typedef double real;
#define COMPILED compiled_double
#define VECTOR_KERNELS vectors_double

#include "cpu/sweeps/specialise.h"
#include "cpu/sweeps/vector_kernel.h"
