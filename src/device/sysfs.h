// Reads the small text files under /proc and /sys. Any of them may be missing.
#pragma once

#include <stdio.h>

FILE *sysfs_open(const char *folder, const char *name); // or NULL

// The first number that the scanf() format finds on a line of the file.
double sysfs_number(const char *folder, const char *name, const char *format, double missing);

typedef struct {
    char text[4096];
} SysfsLine;

SysfsLine sysfs_line(const char *folder, const char *name); // the first, without its end; or empty
