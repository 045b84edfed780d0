// Stands in for the watchdog while the ranks are inside HDF5 or another library. They pass no
// heartbeats there, so a signal has to speak for them, and cannot tell which rank is at fault.
#pragma once

// After `seconds`, prints the line and ends the process with status 1.
void alarm_set(double seconds, const char *line);
void alarm_clear(void);
