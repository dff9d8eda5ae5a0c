/* Stands between a process and the system, and makes the faults that its environment asks for. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int fail(int cause) {
    errno = cause;
    return -1;
}

/* The next sync after the file $FAIL_SYNC has appeared fails, and removes that file. */
static int sync_or_fail(long call, int file) {
    const char *trigger = getenv("FAIL_SYNC");
    if (trigger && unlink(trigger) == 0) {
        return fail(EIO);
    }
    /* With $STALL_SYNC, none ever ends. */
    while (getenv("STALL_SYNC")) {
        sleep(1);
    }
    return syscall(call, file);
}

int fdatasync(int file) {
    return sync_or_fail(SYS_fdatasync, file);
}

int fsync(int file) {
    return sync_or_fail(SYS_fsync, file);
}

/* With $NO_LOCKS, the file system has no locks. */
int flock(int file, int operation) {
    return getenv("NO_LOCKS") ? fail(ENOSYS) : syscall(SYS_flock, file, operation);
}

int fcntl(int file, int command, ...) {
    va_list rest;
    va_start(rest, command);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (getenv("NO_LOCKS") && (command == F_OFD_SETLK || command == F_OFD_GETLK)) {
        return fail(ENOSYS);
    }
    return syscall(SYS_fcntl, file, command, argument);
}

/* With $DELAY_RENAME, a rename creates that file, and waits until it is gone. */
int rename(const char *from, const char *to) {
    const char *gate = getenv("DELAY_RENAME");
    if (gate) {
        close(creat(gate, 0600));
        while (access(gate, F_OK) == 0) {
            usleep(1000);
        }
    }
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

/* With $ONLY_PRIVATE, it is fatal to open a temporary file that others could open too. */
static int open_and_check(const char *path, int flags, va_list rest) {
    int file = syscall(SYS_openat, AT_FDCWD, path, flags, va_arg(rest, int));
    struct stat status;
    if (getenv("ONLY_PRIVATE") && strstr(path, ".tmp") && (flags & O_CREAT) &&
        fstat(file, &status) == 0 && (status.st_mode & 0077)) {
        abort();
    }
    return file;
}

#define OPEN(name)                                    \
    int name(const char *path, int flags, ...) {      \
        va_list rest;                                 \
        va_start(rest, flags);                        \
        int file = open_and_check(path, flags, rest); \
        va_end(rest);                                 \
        return file;                                  \
    }
OPEN(open)
OPEN(open64)
