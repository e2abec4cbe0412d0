/* What the unwinders share. libgcc's own reads the stack unchecked, and so can crash when a
   signal lands in an exception's last step or in code with wrong rules. Ours checks each read. */
#include "probe.h"

#include <sys/syscall.h>
#include <unistd.h>

void cursor_start(struct cursor *cursor, const ucontext_t *context, const struct thread *thread) {
    const mcontext_t *machine = &context->uc_mcontext;
#if defined(__x86_64__)
    static const unsigned char order[REGISTERS] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
    };
    for (int i = 0; i < REGISTERS; i++) cursor->regs[i] = (uintptr_t)machine->gregs[order[i]];
    cursor->pc = cursor->regs[RETURN];
#elif defined(__aarch64__)
    for (int i = 0; i < SP; i++) cursor->regs[i] = machine->regs[i];
    cursor->regs[SP] = machine->sp;
    cursor->pc = machine->pc;
#else
    __builtin_memcpy(cursor->regs, (const char *)machine + __builtin_offsetof(mcontext_t, arm_r0),
                     sizeof cursor->regs);
    cursor->pc = machine->arm_pc;
#endif
    cursor->is_return_address = cursor->has_lost_sp = false;
    cursor->proven_below = 0;
    cursor->checked_page = UINTPTR_MAX;
    cursor->safe_low = cursor->regs[SP];
    cursor->safe_high = is_on_stack(thread, cursor->regs[SP]) ? thread->stack_high : 0;
}

/* The kernel reads the set before it rejects the operation. */
bool is_readable(uintptr_t address) {
    if (address < 4096) return false;
    int before = errno;
    syscall(SYS_rt_sigprocmask, -1, address & -(uintptr_t)8, 0, 8);
    bool was_read = errno == EINVAL;
    errno = before;
    return was_read;
}

bool cursor_read(struct cursor *cursor, uintptr_t address, uintptr_t *value) {
    if (address % sizeof *value || address < 4096) return false;
    bool is_safe = address >= cursor->safe_low && address < cursor->safe_high;
    if (!is_safe && address / 4096 != cursor->checked_page) {
        if (!is_readable(address)) return false; /* on a coroutine's stack, say */
        cursor->checked_page = address / 4096;
    }
    *value = *(const uintptr_t *)address;
    return true;
}

struct row *fill_row(struct row *row, uintptr_t pc) {
    unsigned now = unloads;
    row->pc = row->function = row->entered = 0;
    row->place = 0;
    row->has_rules = row->is_signal_frame = false;
    struct dl_find_object object;
    if (!_dl_find_object((void *)pc, &object)) {
        row->place = is_probe_code(pc) ? 0 : place_in(module_of(&object), pc);
        row->pc = pc;
        row->unloads = now;
        if (object.dlfo_eh_frame) find_rules(row, &object);
    } else row->place = generated_place(pc);
    return row;
}

enum step step_to_caller(struct cursor *cursor, const struct row *row) {
#ifndef __arm__
    if (!row->has_rules) return step_by_frame_pointer(cursor);
    if (cursor->has_lost_sp)
        return row->saved[RETURN_RULE].how == UNDEFINED ? AT_ROOT : step_by_frame_pointer(cursor);
#endif
    return step_out(cursor, row);
}

struct row *row_at(struct thread *thread, uintptr_t pc) {
    struct row *row = &thread->rows[(pc ^ pc >> 8) % COUNT(thread->rows)];
    return row->pc == pc && row->unloads == unloads ? row : fill_row(row, pc);
}
