/* A stand-in for a JIT, for what no installed one does on demand: it uses an address again, moves
   code and forks. Its x86-64 trampolines keep no frame pointer, like those of Python 3.13.0.
   Each is called around one C function, which so tells what its name must be. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int dump;
static const char CODE[] = "\x48\x83\xec\x08\xff\xd7\x48\x83\xc4\x08\xc3"; /* sub, call, add, ret */
static const char TABLE[] =
    "\x14\0\0\0\0\0\0\0\1zR\0\1\x78\x10\1\x1b\x0c\7\x08\x90\1\0\0"
    "\x14\0\0\0\x1c\0\0\0\xd0\xff\xff\xff\x0b\0\0\0\0\x44\x0e\x10\x46\x0e\x08\0";

static uint64_t now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

static void record(uint64_t kind, uint64_t *words, int count, const char *rest, int size) {
    uint64_t head[] = {kind | (16ull + 8 * count + size) << 32, now(CLOCK_MONOTONIC)};
    write(dump, head, 16), write(dump, words, 8 * count), write(dump, rest, size);
}

static void load(char *at, const char *name, uint64_t index) {
    char rest[80] = {0};
    uint64_t start = (uint64_t)at;
    memcpy(at, CODE, 11);
    record(2, (uint64_t[]){start, 1, start, 10 * index}, 4, "made.src", 9);
    memcpy(rest, TABLE, 48);
    record(4, (uint64_t[]){68, 20, 0}, 3, rest, 72);
    memcpy(stpcpy(rest, name) + 1, CODE, 11);
    record(0, (uint64_t[]){getpid(), start, start, 11, index}, 5, rest, strlen(name) + 12);
}

#define WORK(name)                                                          \
    void name(void) {                                                       \
        uint64_t end = now(CLOCK_THREAD_CPUTIME_ID) + 30000000;             \
        while (now(CLOCK_THREAD_CPUTIME_ID) < end)                          \
            for (volatile int i = 0; i < 100000; i++) {}                    \
    }
WORK(in_first) WORK(in_second) WORK(in_moved) WORK(in_vacated) WORK(in_child) WORK(in_only)
#define CALL(at, work) ((void (*)(void (*)(void)))(at))(work)

int main(void) {
    char name[32], go;
    int gate[2], all = PROT_READ | PROT_WRITE | PROT_EXEC;
    sprintf(name, "jit-%d.dump", getpid());
    dump = open(name, O_CREAT | O_RDWR, 0644);
    uint64_t pid = getpid(), header[] = {0x14A695444, 40 | 62ull << 32, pid << 32, now(0), 0};
    write(dump, header, 40);
    mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, dump, 0);
    char *a = mmap(0, 4096, all, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *b = a + 256, *c = a + 512;
    load(a, "first", 1), CALL(a, in_first);
    pipe(gate);
    if (!fork()) return read(gate[0], &go, 1), CALL(a, in_child), 0;
    load(a, "second", 2), write(gate[1], "", 1), CALL(a, in_second), wait(0);
    memcpy(b, CODE, 11);
    record(1, (uint64_t[]){pid, (uint64_t)b, (uint64_t)a, (uint64_t)b, 11, 2}, 6, "", 0);
    CALL(b, in_moved), CALL(a, in_vacated);
    load(c, "only", 3), CALL(c, in_only);
}
