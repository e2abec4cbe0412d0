/* The log. A writer claims its bytes with one atomic addition and writes them at once, so any
   number of threads and processes share the file, and a crash has no buffer to lose. */
#include "probe.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { VERSION = 1, HIGH_DESCRIPTOR = 900 };

struct log_header *shared;
static const char *log_path;
static struct stat identity;
static _Atomic int descriptor = -1;
static word size_limit;
uintptr_t page_size;

/* System calls are made directly, since libc's wrappers would act on a pending pthread_cancel. */
static int open_high(int flags) {
    int low = (int)syscall(SYS_openat, AT_FDCWD, log_path, O_RDWR | O_CLOEXEC | O_LARGEFILE | flags,
                           0666);
    int high = low < 0 ? -1 : fcntl(low, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
    if (high < 0 && low > STDERR_FILENO) return low;
    if (high < 0 && low >= 0) high = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (low >= 0) syscall(SYS_close, low);
    return high;
}

/* Once it is deleted, a process that lives on must not fill the disk unseen. */
static bool is_the_log(int candidate) {
    struct stat status;
    return !fstat(candidate, &status) && status.st_nlink && status.st_ino == identity.st_ino &&
           status.st_dev == identity.st_dev;
}

/* A daemon closes every descriptor, and may have given our number to a file of its own. */
static int checked_descriptor(void) {
    int known = descriptor;
    if (is_the_log(known)) return known;
    int opened = open_high(0);
    if (is_the_log(opened)) {
        descriptor = opened;
        return opened;
    }
    if (opened >= 0) syscall(SYS_close, opened);
    return -1;
}

bool log_open(const char *path, word most_bytes) {
    log_path = path;
    size_limit = most_bytes;
    page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
    int file = open_high(O_CREAT);
    descriptor = file;
    if (file < 0 || fstat(file, &identity) || (errno = posix_fallocate(file, 0, sizeof *shared)))
        return false;
    flock(file, LOCK_SH | LOCK_NB); /* held as long as the mapping, to show that we still run */
    struct log_header *header =
        mmap(0, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (header == MAP_FAILED) return false;
    if (header->used && (memcmp(header->magic, "PEPROBE", 8) || header->version != VERSION)) {
        errno = EEXIST;
        return false;
    }
    memcpy(header->magic, "PEPROBE", 8);
    header->version = VERSION;
    shared = header;
    return true;
}

/* Where a record of this many words goes, or 0. Passing RLIMIT_FSIZE would kill the program. */
static word claim(size_t count) {
    struct rlimit allowed = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &allowed);
    word at = sizeof *shared + atomic_fetch_add(&shared->used, count * sizeof(word));
    word end = at + count * sizeof(word);
    return end <= size_limit && end <= allowed.rlim_cur ? at : 0;
}

/* The first and last parts are left for the tag, whose repetition shows that a record is whole. */
static bool write_parts(enum kind kind, struct iovec *parts, size_t count) {
    size_t bytes = 2 * sizeof(word);
    for (size_t i = 1; i < count - 1; i++) bytes += parts[i].iov_len;
    word tag = (word)(bytes / sizeof(word)) << 32 | kind;
    parts[0] = parts[count - 1] = (struct iovec){&tag, sizeof tag};
    int file = checked_descriptor();
    word at = file < 0 ? 0 : claim(bytes / sizeof(word));
    if (at && syscall(SYS_pwritev, file, parts, count, (unsigned long)at,
                      (unsigned long)(at >> 32)) == (long)bytes)
        return true;
    atomic_fetch_add(kind == SAMPLE ? &shared->dropped_samples : &shared->dropped_records, 1);
    return false;
}

bool log_write(enum kind kind, const word *words, size_t count) {
    struct iovec parts[3] = {[1] = {(void *)words, count * sizeof(word)}};
    return write_parts(kind, parts, COUNT(parts));
}

/* libc's strlen may clear vector registers that hold the arguments of a function under -pg. */
static struct iovec text_part(const volatile char *text) {
    size_t length = 0;
    while (text[length]) length++;
    return (struct iovec){(void *)text, length};
}

void log_with_text(enum kind kind, const word *words, size_t count, const char *folder,
                   const char *text) {
    word zero = 0;
    struct iovec parts[7] = {
        [1] = {(void *)words, count * sizeof(word)},
        text_part(folder),
        text_part(*folder ? "/" : ""),
        text_part(text),
    };
    size_t length = parts[2].iov_len + parts[3].iov_len + parts[4].iov_len;
    parts[5] = (struct iovec){&zero, sizeof zero - length % sizeof zero};
    write_parts(kind, parts, COUNT(parts));
}

/* A record of zeros that stays mapped: what is stored in it reaches the file however we end. */
word *log_map(enum kind kind, size_t count) {
    size_t bytes = (count + 2) * sizeof(word);
    int file = checked_descriptor();
    word at = file < 0 ? 0 : claim(count + 2), lead = at % page_size;
    if (!at || posix_fallocate(file, (off_t)at, (off_t)bytes)) return 0;
    char *start =
        mmap(0, lead + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, (off_t)(at - lead));
    if (start == MAP_FAILED) return 0;
    word *record = (word *)(void *)(start + lead);
    record[0] = (word)(count + 2) << 32 | kind;
    record[count + 1] = record[0];
    return record + 1;
}

void log_unmap(word *content) {
    uintptr_t start = (uintptr_t)(content - 1), lead = start % page_size;
    munmap((void *)(start - lead), lead + (content[-1] >> 32) * sizeof(word));
}
