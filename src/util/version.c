#include "util/version.h"

#ifndef HALOAPP_COMMIT
#define HALOAPP_COMMIT "unknown"
#endif

const char *version_commit(void) {
    return HALOAPP_COMMIT;
}
