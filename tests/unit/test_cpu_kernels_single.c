// Every kernel of the CPU backend, on every instruction set here, against update_at().
typedef float real;

#include "cpu_kernel_cases.h"
