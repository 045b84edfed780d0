#pragma once

// Seconds on this host's monotonic clock.
double clock_now(void);
