#include "device/sysfs.h"

#include <limits.h>
#include <string.h>

FILE *sysfs_open(const char *folder, const char *name) {
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? fopen(path, "r") : NULL;
}

double sysfs_number(const char *folder, const char *name, const char *format, double missing) {
    FILE *file = sysfs_open(folder, name);
    if (!file)
        return missing;
    double number = missing;
    for (char line[256]; fgets(line, sizeof line, file) && sscanf(line, format, &number) != 1;)
        continue;
    fclose(file);
    return number;
}

SysfsLine sysfs_line(const char *folder, const char *name) {
    SysfsLine line = {""};
    FILE *file = sysfs_open(folder, name);
    if (!file)
        return line;
    const size_t length = fgets(line.text, sizeof line.text, file) ? strcspn(line.text, "\n") : 0;
    line.text[length] = '\0';
    fclose(file);
    return line;
}
