#include "io/name_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

// Each holder removes the lock file, so a job that waited may have got one that is gone.
static bool is_removed(const NameLock *lock) {
    struct stat held, named;
    return fstat(lock->descriptor, &held) != 0 || stat(lock->file, &named) != 0 ||
           held.st_ino != named.st_ino;
}

NameLock name_lock(const char *path) {
    const Path target = path_target(path);
    NameLock lock;
    snprintf(lock.file, sizeof lock.file, "%s/haloapp-%016llx" NAME_LOCK_END,
             path_folder(target.text).text,
             (unsigned long long)hash_text(0, path_name(target.text)));
    for (;;) {
        lock.descriptor = open(lock.file, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
        if (lock.descriptor < 0)
            return lock;
        if (flock(lock.descriptor, LOCK_EX) == 0 ? !is_removed(&lock) : errno != EINTR)
            return lock;
        (void)close(lock.descriptor);
    }
}

void name_unlock(const NameLock *lock) {
    if (lock->descriptor < 0)
        return;
    (void)unlink(lock->file); // one that stays harms nothing
    (void)close(lock->descriptor);
}
