#include "io/staged_file.h"

#include "util/integers.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

static const char LOCK_PATTERN[] = "haloapp-????????????????_??????.lock", LOCK_END[] = ".lock";
#define NAME_LOCK_END "_rename.lock" // it fits the pattern, so stale ones are cleared too

enum {
    SHARED_LENGTH = sizeof LOCK_PATTERN - sizeof LOCK_END, // what a lock and its files begin with
    HOST_LENGTH = SHARED_LENGTH - 6,
    MAX_LINKS = 40,
    // Some cluster file systems keep locks per host, so other hosts' files must also be this old.
    STALE_SECONDS = 3600,
};

static StagedFile *unfinished;

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

Path path_folder(const char *path) {
    Path folder;
    const int length = (int)(path_name(path) - path);
    snprintf(folder.text, sizeof folder.text, "%.*s", length > 1 ? length - 1 : 1,
             length ? path : ".");
    return folder;
}

// Ignores a failed close, so use it only where no written data can be lost. Returns `result`.
static bool close_keeping_errno(int descriptor, bool result) {
    const int cause = errno;
    (void)close(descriptor);
    errno = cause;
    return result;
}

bool path_flush(const char *path) {
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    return descriptor >= 0 &&
           close_keeping_errno(descriptor, fsync(descriptor) == 0 || errno == EINVAL);
}

Path path_target(const char *path) {
    Path end;
    snprintf(end.text, sizeof end.text, "%s", path);
    for (int links = 0; links < MAX_LINKS; links++) {
        char target[PATH_BYTES] = "";
        if (readlink(end.text, target, sizeof target - 1) <= 0)
            break;
        const size_t keep = target[0] == '/' ? 0 : (size_t)(path_name(end.text) - end.text);
        if (keep + strlen(target) >= sizeof end.text)
            break;
        memcpy(end.text + keep, target, strlen(target) + 1);
    }
    return end;
}

FileStamp path_stamp(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0)
        return 0;
    const uint64_t changed =
        (uint64_t)status.st_ctim.tv_sec << 30 | (uint64_t)status.st_ctim.tv_nsec;
    return splitmix64(splitmix64(splitmix64(status.st_ino) ^ (uint64_t)status.st_size) ^ changed);
}

static bool cannot_write(const char *path, Status status, Error *error) {
    return error_set(error, errno == ENOSPC || errno == EDQUOT ? STATUS_FAILURE : status,
                     "cannot write %s: %s", path, strerror(errno));
}

static bool take_lock(StagedFile *file) {
    char host[256] = "";
    if (gethostname(host, sizeof host - 1) != 0)
        return false;
    for (;;) {
        snprintf(file->lock, sizeof file->lock, "%s/haloapp-%016llx_XXXXXX%s",
                 path_folder(file->path).text, (unsigned long long)hash_text(0, host), LOCK_END);
        const int descriptor = mkostemps(file->lock, (int)strlen(LOCK_END), O_CLOEXEC);
        if (descriptor < 0)
            return false;
        // Another run may take the file for stale in the instant before it is locked.
        const bool taken = flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
        if (!taken && access(file->lock, F_OK) == 0) {
            file->lock_descriptor = descriptor;
            return true;
        }
        close_keeping_errno(descriptor, false);
    }
}

bool staged_file_touch(const StagedFile *file, Error *error) {
    const int descriptor = open(file->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return (descriptor >= 0 && close(descriptor) == 0) ||
           cannot_write(file->path, STATUS_BAD_INPUT, error);
}

// A rename would get around the write protection of the file that it replaces.
bool path_seems_writable(const char *path, Error *error) {
    const Path target = path_target(path);
    return ((access(target.text, W_OK) == 0 || errno == ENOENT) &&
            access(path_folder(target.text).text, W_OK) == 0) ||
           cannot_write(target.text, STATUS_BAD_INPUT, error);
}

StagedFile *staged_file_name(const char *path, Error *error) {
    StagedFile *file = allocate(1, sizeof *file);
    (void)signal(SIGXFSZ, SIG_IGN); // a file size limit should fail the write, not kill the run
    snprintf(file->path, sizeof file->path, "%s", path_target(path).text);
    if (!take_lock(file)) {
        cannot_write(file->path, STATUS_BAD_INPUT, error);
        free(file);
        return NULL;
    }
    file->next = unfinished;
    unfinished = file;
    const size_t shared = strlen(file->lock) - strlen(LOCK_END);
    memcpy(file->temporary, file->lock, shared);
    memcpy(file->temporary + shared, ".tmp", sizeof ".tmp");
    return file;
}

StagedFile *staged_file_create(const char *path, Error *error) {
    StagedFile *file = path_seems_writable(path, error) ? staged_file_name(path, error) : NULL;
    if (!file || staged_file_touch(file, error))
        return file;
    staged_file_free(file);
    return NULL;
}

bool staged_file_has_room(const StagedFile *file, double bytes, Error *error) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > (double)limit.rlim_cur)
        return error_set(error, STATUS_FAILURE,
                         "cannot write %s: it needs %.1f MB, and `ulimit -f` allows %.1f MB",
                         file->path, bytes / 1e6, (double)limit.rlim_cur / 1e6);
    struct statvfs disk;
    if (statvfs(path_folder(file->path).text, &disk) != 0 || disk.f_blocks == 0)
        return true; // free space is unknown, so try the write
    const double room = (double)(geteuid() ? disk.f_bavail : disk.f_bfree) * (double)disk.f_frsize;
    return bytes <= room ||
           error_set(error, STATUS_FAILURE,
                     "cannot write %s: %s (it needs %.1f MB, and %.1f MB are free)", file->path,
                     strerror(ENOSPC), bytes / 1e6, room / 1e6);
}

bool staged_file_reserve(const StagedFile *file, Error *error) {
#ifdef __linux__
    const int descriptor = open(file->temporary, O_WRONLY | O_CLOEXEC);
    if (descriptor < 0)
        return cannot_write(file->path, STATUS_FAILURE, error);
    struct stat status;
    bool reserved = false;
    do // not posix_fallocate, which falls back on writing every block
        reserved = fstat(descriptor, &status) == 0 && !fallocate(descriptor, 0, 0, status.st_size);
    while (!reserved && errno == EINTR);
    if (!close_keeping_errno(descriptor, reserved) && errno != EOPNOTSUPP && errno != ENOSYS)
        return cannot_write(file->path, STATUS_FAILURE, error);
#endif
    return true;
}

static bool is_stale(int folder, const char *lock, int descriptor, bool trust_lock) {
    const bool unlocked = flock(descriptor, LOCK_EX | LOCK_NB) == 0;
    if (!unlocked && errno == EWOULDBLOCK)
        return false;
    struct stat status;
    if (unlocked && trust_lock) // if its holder has just removed it, the name may be in use again
        return fstat(descriptor, &status) == 0 && status.st_nlink > 0;
    char temporary[LOCK_NAME_BYTES];
    snprintf(temporary, sizeof temporary, "%.*s.tmp", SHARED_LENGTH, lock);
    return (fstatat(folder, temporary, &status, 0) == 0 || fstat(descriptor, &status) == 0) &&
           time(NULL) - status.st_mtime > STALE_SECONDS;
}

// MPI-IO leaves files of its own, named after the temporary one. The lock goes last.
static void remove_with_lock(const char *folder_path, const char *lock) {
    DIR *folder = opendir(folder_path);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (!strncmp(entry->d_name, lock, SHARED_LENGTH) && strcmp(entry->d_name, lock) != 0)
            (void)unlinkat(dirfd(folder), entry->d_name, 0);
    (void)unlinkat(dirfd(folder), lock, 0);
    (void)closedir(folder);
}

// What cannot be removed, such as another user's file, harms nothing and is left.
void staged_file_clear_stale(const StagedFile *file) {
    const char *own = path_name(file->lock);
    DIR *folder = opendir(path_folder(file->path).text);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *lock = entry->d_name;
        if (fnmatch(LOCK_PATTERN, lock, 0) != 0 || !strcmp(lock, own))
            continue;
        const int descriptor = openat(dirfd(folder), lock, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
        if (descriptor < 0)
            continue;
        if (is_stale(dirfd(folder), lock, descriptor,
                     !strncmp(lock, own, HOST_LENGTH) || strstr(lock, NAME_LOCK_END)))
            remove_with_lock(path_folder(file->path).text, lock);
        close_keeping_errno(descriptor, true);
    }
    (void)closedir(folder);
}

bool staged_file_flush(const StagedFile *file, Error *error) {
    struct stat earlier;
    if (stat(file->path, &earlier) == 0) // not every file system has modes to keep
        (void)chmod(file->temporary, (earlier.st_mode & 0777) | S_IWUSR);
    return path_flush(file->temporary) || cannot_write(file->path, STATUS_FAILURE, error);
}

bool staged_file_rename(const StagedFile *file, Error *error) {
    if (rename(file->temporary, file->path) != 0)
        return cannot_write(file->path, STATUS_FAILURE, error);
    (void)path_flush(
        path_folder(file->path).text); // if this fails, a power cut brings back the earlier file
    return true;
}

static void discard(const StagedFile *file) {
    (void)unlink(file->temporary);
    (void)unlink(file->lock);
}

void staged_file_free(StagedFile *file) {
    if (!file)
        return;
    discard(file);
    close_keeping_errno(file->lock_descriptor, true);
    StagedFile **link = &unfinished;
    while (*link != file)
        link = &(*link)->next;
    *link = file->next;
    free(file);
}

void staged_file_discard_all(void) {
    for (const StagedFile *file = unfinished; file; file = file->next)
        discard(file);
}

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
