// libcuda.so.1 as a driver from before this build's CUDA has it.
int cuDriverGetVersion(int *version);

int cuDriverGetVersion(int *version) {
    *version = 10020;
    return 0;
}
