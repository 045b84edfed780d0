#pragma once

#define HALOAPP_VERSION "1.0.0"

// The git commit that this was built from, or "unknown".
const char *version_commit(void);
