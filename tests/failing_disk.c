// Preloaded into haloapp: writes to its temporary files fail with EIO, if they have at least
// FAILING_DISK_BYTES bytes. Open MPI and HDF5 between them use all of these calls.
#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

static bool fails(int descriptor, size_t bytes) {
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    const ssize_t length = readlink(link, path, sizeof path - 1);
    const char *least = getenv("FAILING_DISK_BYTES");
    if (!least || length < 4 || strcmp(path + length - 4, ".tmp") != 0)
        return false;
    if (bytes < strtoull(least, NULL, 10))
        return false;
    errno = EIO;
    return true;
}

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
ssize_t pwrite(int descriptor, const void *bytes, size_t count, off_t offset) {
    return fails(descriptor, count) ? -1 : REAL(pwrite)(descriptor, bytes, count, offset);
}

ssize_t pwrite64(int descriptor, const void *bytes, size_t count, off64_t offset) {
    return fails(descriptor, count) ? -1 : REAL(pwrite64)(descriptor, bytes, count, offset);
}

ssize_t pwritev(int descriptor, const struct iovec *parts, int count, off_t offset) {
    return fails(descriptor, parts->iov_len) ? -1 : REAL(pwritev)(descriptor, parts, count, offset);
}

ssize_t writev(int descriptor, const struct iovec *parts, int count) {
    return fails(descriptor, parts->iov_len) ? -1 : REAL(writev)(descriptor, parts, count);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
