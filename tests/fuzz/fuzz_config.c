// A libFuzzer target for the config reader: `make fuzz`.
#include "config_properties.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    const char *broken = broken_property((const char *)bytes, size);
    if (broken) {
        fprintf(stderr, "broken: %s\n", broken);
        abort();
    }
    return 0;
}
