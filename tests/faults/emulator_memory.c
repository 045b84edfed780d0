// Each allocation is an anonymous file, and its handle a path under /proc: a killed job leaves
// nothing behind.
#include "emulator.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_MAPPINGS = 1024 };

typedef struct {
    void *memory;
    size_t bytes;
    int file;
} Mapping;

static Mapping mappings[MOST_MAPPINGS];

static Mapping *find(const void *memory) {
    for (int i = 0; i < MOST_MAPPINGS; i++)
        if (mappings[i].memory == memory)
            return &mappings[i];
    fatal("emulated GPU: %s", memory ? "not the start of an allocation" : "too many allocations");
}

static void *map(int file) {
    const off_t bytes = file < 0 ? -1 : lseek(file, 0, SEEK_END);
    void *memory = bytes < 0
                       ? MAP_FAILED
                       : mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory == MAP_FAILED)
        fatal("emulated GPU: cannot map shared memory: %s", strerror(errno));
    *find(NULL) = (Mapping){memory, (size_t)bytes, file};
    return memory;
}

void *shared_allocate(size_t bytes) {
    const int file = memfd_create("emulated-gpu", MFD_CLOEXEC);
    return map(file < 0 || ftruncate(file, (off_t)(bytes ? bytes : 1)) ? -1 : file);
}

void shared_release(void *memory) {
    if (!memory)
        return;
    Mapping *mapping = find(memory);
    if (munmap(memory, mapping->bytes) || close(mapping->file))
        fatal("emulated GPU: cannot unmap shared memory: %s", strerror(errno));
    mapping->memory = NULL;
}

typedef struct {
    int process, file, serial;
} Handle;

bool shared_export(Device *device, void *allocation, PeerHandle *handle, Error *error) {
    (void)device, (void)error;
    static int exports;
    const Handle own = {getpid(), find(allocation)->file, exports++};
    *handle = (PeerHandle){0};
    memcpy(handle->bytes, &own, sizeof own);
    return true;
}

void *shared_open(Device *device, const PeerHandle *handle, Error *error) {
    (void)device;
    Handle other;
    memcpy(&other, handle->bytes, sizeof other);
    if (other.process == getpid()) {
        error_set(error, STATUS_FAILURE, "emulated GPU: a process cannot open its own handle");
        return NULL;
    }
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", other.process, other.file);
    return map(open(path, O_RDWR | O_CLOEXEC));
}
