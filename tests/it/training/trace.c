/* Records each write, change of length and sync of a process in the file $TRACE, and passes it on.
 * An entry is its kind, an offset and a length as 64-bit numbers, and then so many bytes. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static void record(uint64_t kind, uint64_t offset, const void *bytes, uint64_t len) {
    uint64_t head[] = {kind, offset, len};
    int trace = open(getenv("TRACE"), O_WRONLY | O_APPEND);
    if (write(trace, head, sizeof head) < 0 || write(trace, bytes, len) < 0) {
        abort();
    }
    close(trace);
}

ssize_t pwrite64(int file, const void *bytes, size_t len, off64_t offset) {
    record('W', offset, bytes, len);
    return syscall(SYS_pwrite64, file, bytes, len, offset);
}

int ftruncate64(int file, off64_t len) {
    record('T', len, "", 0);
    return syscall(SYS_ftruncate, file, len);
}

int fdatasync(int file) {
    record('S', 0, "", 0);
    return 0;
}

int fsync(int file) {
    return fdatasync(file);
}
