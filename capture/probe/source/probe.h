/* What the parts of the probe share. Nothing that a signal handler calls locks or allocates. */
#pragma once

#define _GNU_SOURCE
#define _FILE_OFFSET_BITS 64
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/uio.h>
#include <time.h>
#include <ucontext.h>

#ifndef DLFO_EH_SEGMENT_TYPE
#error "the probe needs glibc 2.35 or later, whose _dl_find_object is safe in a signal handler"
#endif
#if defined(__x86_64__)
enum { REGISTERS = 17, SP = 7, FP = 6, SPARE = 3, RETURN = 16 }; /* as DWARF numbers them */
#elif defined(__AARCH64EL__)
enum { REGISTERS = 32, SP = 31, FP = 29, SPARE = 19, RETURN = 30 };
#elif defined(__ARMEL__)
enum { REGISTERS = 16, SP = 13, FP = 11, SPARE = 7, RETURN = 14 };
#else
#error "the probe runs on x86-64 and on little-endian aarch64 and ARM"
#endif
_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "the probe needs 64-bit atomics (ARMv7 or later)");

#define EXPORT __attribute__((visibility("default")))
#define COUNT(array) (sizeof(array) / sizeof *(array))
/* The definition that ours stands in front of. */
#define NEXT(name) \
    ({ \
        static _Atomic(void *) next; \
        if (!next) next = dlsym(RTLD_NEXT, #name); \
        (__typeof__(&name))(void *)next; \
    })

typedef uint64_t word;

/* log.c; docs/capture/probe-log.md describes the file */
enum kind { PROCESS = 1, THREAD, MODULE, SAMPLE, CALL_NODES, LONG_CALL, PAUSE, SIGNAL_USE };
enum stack_end { COMPLETE, TOO_DEEP, NO_UNWIND_RULE, NOT_SAMPLED };
enum signal_use { SIGNAL_SHARED, SIGNAL_TAKEN };
struct log_header {
    char magic[8];
    word version;
    _Atomic word used, last_id, dropped_samples, dropped_records, uncounted_calls, untimed_threads;
};
extern struct log_header *shared;
bool log_open(const char *path, word most_bytes);
bool log_write(enum kind, const word *words, size_t count);
void log_with_text(enum kind, const word *words, size_t count, const char *folder,
                   const char *text);
word *log_map(enum kind, size_t count);
void log_unmap(word *);

/* modules.c */
enum { OFFSET_BITS = 40 };
struct module {
    word id;
    uintptr_t base;
};
extern _Atomic unsigned unloads;
extern uintptr_t page_size;
void modules_start(void);
const char *program_path(void);
bool is_probe_code(uintptr_t);
struct module module_of(const struct dl_find_object *);
word place_of(uintptr_t address);
word generated_place(uintptr_t address);
enum memory { NO_FILE, FILE_DATA, FILE_CODE } kind_of_memory(uintptr_t address);
static inline word place_in(struct module module, uintptr_t address) {
    return module.id ? module.id << OFFSET_BITS | (address - module.base) : 0;
}

/* unwind.c, with unwind_dwarf.c and frame_pointers.c, or unwind_arm.c */
struct rule {
    enum { SAME, UNDEFINED, AT_OFFSET, IN_REGISTER, AT_EXPRESSION, PLUS_REGISTER, EXPRESSION } how;
    unsigned reg;
    intptr_t value;
};
enum { RETURN_RULE = 2 }; /* among those for saved registers */
/* What is known of one code address. */
struct row {
    uintptr_t pc, function;
    word place;
    unsigned unloads;
    bool has_rules, is_signal_frame;
    struct rule frame, saved[3];
    uintptr_t entered; /* the function whose entry hook is called from here */
    word entered_place;
};
struct cursor {
    uintptr_t pc, regs[REGISTERS];
    bool is_return_address, has_lost_sp;
    uintptr_t safe_low, safe_high, checked_page, return_slot, proven_below;
};
struct thread;
void cursor_start(struct cursor *, const ucontext_t *, const struct thread *);
bool is_readable(uintptr_t address);
bool cursor_read(struct cursor *, uintptr_t address, uintptr_t *value);
struct row *fill_row(struct row *, uintptr_t pc);
struct row *row_at(struct thread *, uintptr_t pc);
void find_rules(struct row *, const struct dl_find_object *);
enum step { STEPPED, AT_ROOT, STUCK } step_out(struct cursor *, const struct row *);
enum step step_by_frame_pointer(struct cursor *);
enum step step_to_caller(struct cursor *, const struct row *);

/* calls.c */
enum { SHADOW_DEPTH = 1 << 16 };
struct call {
    uintptr_t function, hook_site, code, return_address, frame_top, return_slot;
    word place, began;
    struct node *node;
};
struct shadow {
    size_t depth, overflow;
    uintptr_t busy; /* the frame of the hook that is running */
    struct call *calls;
    struct tree *tree;
};
size_t live_calls(const struct thread *, uintptr_t sp);
void calls_after_fork(struct thread *);
void calls_end(struct thread *);
void count_arc(uintptr_t in_callee, uintptr_t in_caller);

/* call_tree.c */
struct node {
    word place, parent, calls, elapsed, open_since, number, next_in_bucket;
};
struct node *node_under(struct thread *, const struct node *parent, word place);
void tree_release(struct thread *);

/* sampler.c */
void take_sample(struct thread *, const ucontext_t *);
void log_name(struct thread *);

/* signals.c */
void signals_start(void);
void start_timer(struct thread *);
void check_signal_is_ours(void);
void mask_signal(int how, sigset_t *before);

/* signal_stack.c */
void signal_stack_start(struct thread *);
void signal_stack_end(struct thread *);

/* process.c */
extern struct settings {
    word interval, depth, long_call;
    bool counts_calls;
} settings;
extern word process_id;
extern _Atomic word paused_since, paused_for;
bool probe_start(void);
bool is_followed_process(void);

/* threads.c */
struct thread {
    word id, cpu_time, name[2];
    uintptr_t stack_low, stack_high;
    stack_t signal_stack, replaced_stack;
    timer_t timer;
    bool has_timer;
    int exit_rounds;
    struct shadow shadow;
    struct row rows[256];
    word sample[];
};
extern _Thread_local struct thread *self __attribute__((tls_model("initial-exec")));
void threads_start(void);
struct thread *adopt_thread(void);
void thread_after_fork(void);
void flush_thread(struct thread *);
void *reserve(size_t bytes);

static inline bool is_on_stack(const struct thread *thread, uintptr_t address) {
    return address >= thread->stack_low && address < thread->stack_high;
}

static inline word nanoseconds(clockid_t clock) {
    struct timespec now = {0, 0};
    clock_gettime(clock, &now);
    return (word)now.tv_sec * 1000000000 + (word)now.tv_nsec;
}

/* aarch64 may sign return addresses; where it does not, this instruction does nothing. */
static inline uintptr_t without_signature(uintptr_t address) {
#ifdef __aarch64__
    register uintptr_t link __asm__("x30") = address;
    __asm__("hint 7" : "+r"(link));
    address = link;
#endif
    return address;
}
