/* One sample: the stack, and the CPU time that its thread has used since the last. */
#include "probe.h"

#include <sys/prctl.h>
#include <unistd.h>

enum { AT_THREAD, AT_TIME, AT_CPU_TIME, AT_END, AT_PLACES };
/* Bytes of stack below a hook: too few to hold a signal's frame, and more than a hook uses. */
enum { SHALLOW_IN_HOOK = 512, DEEP_IN_HOOK = 8192 };

void log_name(struct thread *thread) {
    word record[] = {thread->id, process_id, (word)gettid(), 0, 0};
    prctl(PR_GET_NAME, &record[3]);
    if (record[3] == thread->name[0] && record[4] == thread->name[1]) return;
    if (log_write(THREAD, record, COUNT(record)))
        thread->name[0] = record[3], thread->name[1] = record[4];
}

/* The shadow stack, and below its top whatever uninstrumented code is running. */
static enum stack_end walk(struct thread *thread, const ucontext_t *context, word *places,
                           size_t *count) {
    struct cursor cursor;
    cursor_start(&cursor, context, thread);
    const struct shadow *shadow = &thread->shadow;
    size_t calls = live_calls(thread, cursor.regs[SP]);
    uintptr_t hook = shadow->busy;
    enum step step = calls && hook - cursor.regs[SP] < SHALLOW_IN_HOOK ? STUCK : STEPPED;
    for (size_t steps = 0, in_handlers = 0; step == STEPPED; steps++) {
        if (*count == settings.depth || steps > 2 * settings.depth) return TOO_DEEP;
        uintptr_t pc = cursor.pc - cursor.is_return_address;
        struct row spare; /* a hook may be using the thread's rows */
        const struct row *row = hook ? fill_row(&spare, pc) : row_at(thread, pc);
        /* What a hook has called is the probe's work too. */
        if (is_probe_code(pc) && hook - cursor.regs[SP] < DEEP_IN_HOOK) *count = in_handlers;
        step = step_to_caller(&cursor, row);
        if (calls && (step != STEPPED || cursor.regs[SP] >= shadow->calls[calls - 1].frame_top))
            break;
        if (!is_probe_code(pc)) places[(*count)++] = row->place;
        if (row->is_signal_frame) in_handlers = *count;
    }
    if (!calls) return step == AT_ROOT ? COMPLETE : NO_UNWIND_RULE;
    for (; calls && *count < settings.depth; calls--)
        places[(*count)++] = shadow->calls[calls - 1].place;
    return calls || shadow->overflow ? TOO_DEEP : COMPLETE;
}

/* Without a context, the time is logged as not sampled. */
void take_sample(struct thread *thread, const ucontext_t *context) {
    word *sample = thread->sample, before = thread->cpu_time;
    thread->cpu_time = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    if (paused_since) return;
    size_t count = 0;
    sample[AT_THREAD] = thread->id;
    sample[AT_TIME] = nanoseconds(CLOCK_MONOTONIC);
    sample[AT_CPU_TIME] = thread->cpu_time - before;
    sample[AT_END] = context ? walk(thread, context, sample + AT_PLACES, &count) : NOT_SAMPLED;
    log_name(thread);
    log_write(SAMPLE, sample, AT_PLACES + count);
}
