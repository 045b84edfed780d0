// The program's buffers. AddressSanitizer knows where each of them, and each variable, ends.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "checker.h"

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the sanitizer's names
// These are from <sanitizer/asan_interface.h>, which not every clang comes with.
void __asan_poison_memory_region(const volatile void *address, size_t bytes);
void *__asan_region_is_poisoned(void *address, size_t bytes);
const char *__asan_locate_address(void *address, char *name, size_t room, void **start,
                                  size_t *bytes);
const char *__asan_get_report_description(void);
void *__asan_get_report_address(void);
void *__asan_get_report_pc(void);
void __asan_on_error(void);

void __asan_on_error(void) {
    char name[64] = "", text[160];
    void *start = NULL;
    size_t bytes = 0;
    __asan_locate_address(__asan_get_report_address(), name, sizeof name, &start, &bytes);
    snprintf(text, sizeof text, "%s %s", __asan_get_report_description(), name);
    enter_last_site();
    ASK_WITH(text, strlen(text), "overrun", ID(__asan_get_report_pc()), (int64_t)bytes);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

void probe(const void *address, size_t bytes) {
    const volatile char *outside = __asan_region_is_poisoned((void *)address, moved(bytes));
    if (outside)
        (void)*outside;
}

void *allocate(Memory memory, size_t bytes) {
    // Nothing is ever freed, so an address names one buffer.
    void *address = malloc(bytes);
    require(address != NULL, "asks for more memory than there is");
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
