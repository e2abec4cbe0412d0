/* Step to a caller where there is no table: in Go, and in generated code. The register may hold
   anything, so a frame counts only if the code at its return address bears it out. */
#include "probe.h"
#ifndef __arm__

#include <sys/syscall.h>
#include <unistd.h>

enum { LARGEST_FRAME = 1 << 20, LONGEST_LEAF = 2048, MOST_UNPROVEN = 4096 };

struct record {
    uintptr_t fp, pc;
};

/* The bytes from `start` to `end`, which lie on two pages at most. */
static const unsigned char *readable_code(uintptr_t start, uintptr_t end) {
    if (!is_readable(start)) return 0;
    return start / 4096 == (end - 1) / 4096 || is_readable(end - 1) ? (const void *)start : 0;
}

#ifdef __x86_64__
enum { RECORD_BELOW_SP = 0 };

/* Where the call before `pc` leads, if it is a direct one. */
static uintptr_t call_target(uintptr_t pc) {
    int32_t distance;
    if (*(const unsigned char *)(pc - 5) != 0xe8) return 0;
    __builtin_memcpy(&distance, (const void *)(pc - 4), sizeof distance);
    return pc + (uintptr_t)(intptr_t)distance;
}

static bool follows_call(uintptr_t pc) {
    if (!readable_code(pc - 7, pc)) return false;
    if (call_target(pc)) return true;
    for (unsigned length = 2; length <= 7; length++) { /* FF /2, in each way of addressing */
        const unsigned char *at = (const void *)(pc - length);
        if (at[0] != 0xff || (at[1] & 0x38) != 0x10) continue;
        unsigned mode = at[1] >> 6, base = at[1] & 7, has_index = mode != 3 && base == 4;
        if (has_index && length > 2) base = at[2] & 7;
        unsigned offset = mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
        if (length == 2 + has_index + offset) return true;
    }
    return false;
}

/* A goroutine's first function returns between the no-op and the call of runtime.goexit. */
static bool is_goroutine_exit(uintptr_t pc) {
    const unsigned char *at = readable_code(pc - 1, pc + 1);
    return at && at[0] == 0x90 && at[1] == 0xe8;
}

/* `mov %rsp, %rbp` in either encoding, or a subtraction from %rsp. */
static bool makes_frame(const unsigned char *at) {
    unsigned code = (unsigned)at[0] << 16 | (unsigned)at[1] << 8 | at[2];
    return code == 0x4889e5 || code == 0x488bec || code == 0x4883ec || code == 0x4881ec;
}

/* Before its prologue and after its epilogue, a function's return address tops the stack. */
static bool step_without_frame(struct cursor *cursor) {
    uintptr_t pc = cursor->pc, slot = cursor->regs[SP], caller;
    const unsigned char *at = readable_code(pc - 1, pc + 3);
    if (!at) return false;
    bool has_pushed = at[0] == 0x55 && makes_frame(at + 1);
    if (has_pushed) slot += 8;
    if (!cursor_read(cursor, slot, &caller) || kind_of_memory(caller) == FILE_DATA ||
        is_on_stack(self, caller) || !follows_call(caller))
        return false;
    if (!has_pushed && at[1] != 0xc3 && !(at[1] == 0x55 && at[2] == 0x48)) {
        uintptr_t entry = call_target(caller);
        if (pc - entry > LONGEST_LEAF || !readable_code(entry, pc + 1)) return false;
        for (; entry + 3 <= pc; entry++)
            if (makes_frame((const void *)entry)) return false;
    }
    cursor->pc = caller;
    cursor->regs[SP] = slot + 8;
    return true;
}
#else
enum { RECORD_BELOW_SP = 8 }; /* where Go keeps it */

static uint32_t instruction_at(uintptr_t pc) {
    return pc % 4 == 0 && is_readable(pc) ? *(const uint32_t *)pc : 0;
}

static bool is_direct_call(uint32_t code) { return code >> 26 == 0x25; }

/* BL, BLR, or BLR with authentication. */
static bool follows_call(uintptr_t pc) {
    uint32_t code = instruction_at(pc - 4);
    return is_direct_call(code) || (code & 0xfefff000) == 0xd63f0000;
}

static bool is_goroutine_exit(uintptr_t pc) {
    return instruction_at(pc - 4) == 0xaa0003e0 && is_direct_call(instruction_at(pc));
}

/* STP of x29 and x30, or STR of x30. */
static bool saves_link(uint32_t code) {
    return (code & 0xfe407c1f) == 0xa800781d || (code & 0xfec0001f) == 0xf800001e;
}

/* Until a function saves it, and when it returns, its return address is in the link register. */
static bool step_without_frame(struct cursor *cursor) {
    uintptr_t pc = cursor->pc, caller = without_signature(cursor->regs[RETURN]);
    if (kind_of_memory(caller) == FILE_DATA || !follows_call(caller)) return false;
    if (instruction_at(pc) != 0xd65f03c0) { /* RET */
        uint32_t call = instruction_at(caller - 4);
        uintptr_t entry = caller - 4 + (uintptr_t)(intptr_t)((int32_t)(call << 6) >> 4);
        if (!is_direct_call(call) || pc - entry > LONGEST_LEAF || !readable_code(entry, pc + 1))
            return false;
        for (; entry < pc; entry += 4)
            if (saves_link(*(const uint32_t *)entry)) return false;
    }
    cursor->pc = caller;
    return true;
}
#endif

/* A record lies a little above the one before, so a walk never loops or changes stacks. */
static bool read_record(struct cursor *cursor, uintptr_t fp, uintptr_t sp, struct record *record) {
    if (fp - (sp - RECORD_BELOW_SP) > LARGEST_FRAME || !cursor_read(cursor, fp, &record->fp) ||
        !cursor_read(cursor, fp + 8, &record->pc))
        return false;
    record->pc = without_signature(record->pc);
    return !is_on_stack(self, record->pc);
}

/* A protection key may hide generated code from a signal handler. */
static bool is_mapped(uintptr_t address) {
    unsigned char is_resident;
    return is_readable(address) || !syscall(SYS_mincore, address & -page_size, 1, &is_resident);
}

/* Interpreters push return addresses that follow no call, and data may look like a call. So a
   return into generated code counts only if the chain goes on to a call in a file's code. */
static bool is_proven(struct cursor *cursor, uintptr_t fp, struct record record) {
    for (unsigned steps = 0; steps < MOST_UNPROVEN; steps++) {
        enum memory kind = kind_of_memory(record.pc - 1);
        if (kind != NO_FILE) {
            cursor->proven_below = fp;
            return kind == FILE_CODE && follows_call(record.pc);
        }
        uintptr_t above = fp + 16;
        if (!is_mapped(record.pc) || !read_record(cursor, fp = record.fp, above, &record)) break;
    }
    return false;
}

enum step step_by_frame_pointer(struct cursor *cursor) {
    bool was_interrupted = !cursor->is_return_address;
    cursor->is_return_address = true;
#ifdef __aarch64__
    cursor->has_lost_sp = true; /* a record may lie anywhere in its frame */
#endif
    if (was_interrupted && step_without_frame(cursor)) return STEPPED;
    uintptr_t fp = cursor->regs[FP];
    struct record record;
    if (!read_record(cursor, fp, cursor->regs[SP], &record)) return STUCK;
    if (!record.fp && is_goroutine_exit(record.pc)) return AT_ROOT;
    if (fp >= cursor->proven_below && !is_proven(cursor, fp, record)) return STUCK;
    cursor->regs[SP] = fp + 16;
    cursor->regs[FP] = record.fp;
    cursor->pc = record.pc;
    return STEPPED;
}
#endif
