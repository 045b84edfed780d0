// The program's buffers. AddressSanitizer knows where each of them, and each variable, ends.
#include <stdlib.h>
#include <string.h>

#include "checker.h"

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the sanitizer's names
// These are from <sanitizer/asan_interface.h>, which not every clang comes with.
void __asan_poison_memory_region(const volatile void *address, size_t bytes);
void *__asan_region_is_poisoned(void *address, size_t bytes);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

void probe(const void *address, size_t bytes) {
    const volatile char *outside = __asan_region_is_poisoned((void *)address, moved(bytes));
    if (outside)
        (void)*outside;
}

enum { ALIGNMENT = 4096 }; // a page, which suits every allocator that comes here

void *allocate(Memory memory, size_t bytes) {
    // Nothing is ever freed, so an address names one buffer.
    void *address;
    require(posix_memalign(&address, ALIGNMENT, bytes) == 0, "asks for more memory than there is");
    ASK("allocate", memory, ID(address), (int64_t)bytes);
    if (memory == DEVICE)
        watch(address, bytes);
    return memset(address, 0xff, moved(bytes)); // NaN, so that reading it too soon always shows
}

void release(Memory memory, void *address) {
    size_t bytes = (size_t)ASK("size_of", ID(address));
    ASK("free", memory, ID(address));
    __asan_poison_memory_region(address, moved(bytes));
}
