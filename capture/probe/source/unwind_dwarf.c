/* Step to a caller by the rules in .eh_frame, on x86-64 and aarch64. Only the registers that
   compilers find frames by are restored. */
#include "probe.h"
#ifndef __arm__

typedef const unsigned char *bytes;
static const unsigned SAVED[] = {FP, SPARE, RETURN};
enum { REMEMBERED = 4 };

#define TAKE(type, at) \
    ({ \
        type taken; \
        __builtin_memcpy(&taken, *(at), sizeof taken); \
        *(at) += sizeof taken; \
        taken; \
    })

static uintptr_t varint(bytes *at, bool is_signed) {
    uintptr_t value = 0, shift = 0, byte;
    do {
        byte = *(*at)++;
        value |= shift < 64 ? (byte & 0x7f) << shift : 0;
        shift += 7;
    } while (byte & 0x80);
    return is_signed && byte & 0x40 && shift < 64 ? value | UINTPTR_MAX << shift : value;
}

static uintptr_t encoded(bytes *at, unsigned encoding) {
    uintptr_t base = (encoding & 0x70) == 0x10 ? (uintptr_t)*at : 0;
    switch (encoding & 0x0f) {
    case 0x01:
    case 0x09: return base + varint(at, encoding & 0x08);
    case 0x02: return base + TAKE(uint16_t, at);
    case 0x03: return base + TAKE(uint32_t, at);
    case 0x0a: return base + (uintptr_t)TAKE(int16_t, at);
    case 0x0b: return base + (uintptr_t)TAKE(int32_t, at);
    default: return base + TAKE(uint64_t, at);
    }
}

/* Search the sorted table of .eh_frame_hdr, in the one encoding that linkers write. */
static bytes find_entry(bytes header, uintptr_t pc) {
    if (header[0] != 1 || header[2] == 0xff || header[3] != 0x3b) return 0;
    bytes at = header + 4;
    encoded(&at, header[1]);
    size_t low = 0, high = encoded(&at, header[2]);
    const int32_t(*table)[2] = (const void *)at;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (table[middle][0] <= (intptr_t)(pc - (uintptr_t)header)) low = middle + 1;
        else high = middle;
    }
    return low ? header + table[low - 1][1] : 0;
}

struct rules {
    struct rule frame, saved[COUNT(SAVED)];
    bool moves_sp;
};
struct program {
    uintptr_t location, pc, code_unit, data_unit;
    struct rules now, initial, remembered[REMEMBERED];
    size_t depth;
};

static void set_rule(struct program *p, uintptr_t reg, int how, uintptr_t value) {
    p->now.moves_sp |= reg == SP;
    for (size_t i = 0; i < COUNT(SAVED); i++)
        if (SAVED[i] == reg)
            p->now.saved[i] =
                how < 0 ? p->initial.saved[i] : (struct rule){how, 0, (intptr_t)value};
}

static uintptr_t skip_block(bytes *at) {
    uintptr_t block = (uintptr_t)*at, length = varint(at, false);
    *at += length;
    return block;
}

/* Run call frame instructions (DWARF 5, section 6.4.2) up to the pc. */
static bool run(struct program *p, bytes at, bytes end) {
    while (at < end && p->location <= p->pc) {
        unsigned op = *at++;
        uintptr_t reg = op & 0x3f;
        if (op >= 0x40) op &= 0xc0;
        else if ((op >= 0x05 && op <= 0x09) || op == 0x0c || op == 0x0d ||
                 (op >= 0x10 && op <= 0x16 && op != 0x13))
            reg = varint(&at, false);
        struct rule *frame = &p->now.frame;
        switch (op) {
        case 0x00:
        case 0x2d: break; /* nothing; aarch64's signing of return addresses */
        case 0x40: p->location += reg * p->code_unit; break;
        case 0x02: p->location += TAKE(uint8_t, &at) * p->code_unit; break;
        case 0x03: p->location += TAKE(uint16_t, &at) * p->code_unit; break;
        case 0x04: p->location += TAKE(uint32_t, &at) * p->code_unit; break;
        case 0x80:
        case 0x05:
        case 0x11: set_rule(p, reg, AT_OFFSET, varint(&at, op == 0x11) * p->data_unit); break;
        case 0xc0:
        case 0x06: set_rule(p, reg, -1, 0); break;
        case 0x07: set_rule(p, reg, UNDEFINED, 0); break;
        case 0x08: set_rule(p, reg, SAME, 0); break;
        case 0x09: set_rule(p, reg, IN_REGISTER, varint(&at, false)); break;
        case 0x10: set_rule(p, reg, AT_EXPRESSION, skip_block(&at)); break;
        case 0x16: set_rule(p, reg, EXPRESSION, skip_block(&at)); break;
        case 0x0a:
            if (p->depth == REMEMBERED) return false;
            p->remembered[p->depth++] = p->now;
            break;
        case 0x0b:
            if (!p->depth) return false;
            p->now = p->remembered[--p->depth];
            break;
        case 0x0c:
            *frame = (struct rule){PLUS_REGISTER, (unsigned)reg, (intptr_t)varint(&at, false)};
            break;
        case 0x12:
            *frame = (struct rule){PLUS_REGISTER, (unsigned)reg,
                                   (intptr_t)(varint(&at, true) * p->data_unit)};
            break;
        case 0x0d: frame->how = PLUS_REGISTER, frame->reg = (unsigned)reg; break;
        case 0x0e: frame->value = (intptr_t)varint(&at, false); break;
        case 0x13: frame->value = (intptr_t)(varint(&at, true) * p->data_unit); break;
        case 0x0f: *frame = (struct rule){EXPRESSION, 0, (intptr_t)skip_block(&at)}; break;
        case 0x2e: varint(&at, false); break; /* the size of outgoing arguments */
        default: return false;
        }
    }
    return true;
}

void find_rules(struct row *row, const struct dl_find_object *object) {
    bytes at = find_entry(object->dlfo_eh_frame, row->pc);
    if (!at) return;
    uint32_t length = TAKE(uint32_t, &at);
    if (length == UINT32_MAX) return;
    bytes end = at + length, common = at;
    common -= TAKE(uint32_t, &at);
    length = TAKE(uint32_t, &common);
    bytes common_end = common + length, letters = common + 5;
    for (common = letters; *(const volatile unsigned char *)common++;) {}

    struct program p;
    p.now = p.initial = (struct rules){0};
    p.depth = 0;
    p.pc = row->pc;
    p.code_unit = varint(&common, false);
    p.data_unit = varint(&common, true);
    if (varint(&common, false) != RETURN) return;
    unsigned encoding = 0;
    row->is_signal_frame = false;
    if (*letters == 'z') {
        bytes data = (bytes)skip_block(&common);
        varint(&data, false);
        for (bytes letter = letters + 1; *letter; letter++) {
            unsigned value = *letter == 'R' || *letter == 'L' || *letter == 'P' ? *data++ : 0;
            if (*letter == 'R') encoding = value;
            if (*letter == 'P') encoded(&data, value);
            row->is_signal_frame |= *letter == 'S';
        }
    }
    uintptr_t start = p.location = encoded(&at, encoding);
    if (row->pc - start >= encoded(&at, encoding & 0x0f)) return;
    if (*letters == 'z') skip_block(&at);
    if (!run(&p, common, common_end)) return;
    p.initial = p.now;
    if (!run(&p, at, end) || (p.now.moves_sp && !row->is_signal_frame)) return;
    row->function = start;
    row->frame = p.now.frame;
    for (size_t i = 0; i < COUNT(SAVED); i++) row->saved[i] = p.now.saved[i];
    row->has_rules = true;
}

/* The operations that PLT stubs, realigned frames and signal frames use. */
static bool evaluate(struct cursor *cursor, intptr_t block, uintptr_t frame, uintptr_t *result) {
    bytes at = (bytes)block;
    uintptr_t length = varint(&at, false), stack[8], *top = stack;
    *top = frame;
    for (bytes end = at + length; at < end;) {
        unsigned op = *at++;
        bool is_binary = op == 0x1a || op == 0x22 || op == 0x24 || op == 0x2a;
        if (top == stack + COUNT(stack) - 1 || (is_binary && top == stack)) return false;
        uintptr_t right = is_binary ? *top-- : 0;
        if (op >= 0x30 && op < 0x50) *++top = op - 0x30;
        else if (op >= 0x70 && op < 0x70 + REGISTERS)
            *++top = cursor->regs[op - 0x70] + varint(&at, true);
        else if (op == 0x23) *top += varint(&at, false);
        else if (op == 0x1a) *top &= right;
        else if (op == 0x22) *top += right;
        else if (op == 0x24) *top <<= right % 64;
        else if (op == 0x2a) *top = *top >= right;
        else if (op != 0x06 || !cursor_read(cursor, *top, top)) return false;
    }
    *result = *top;
    return true;
}

enum step step_out(struct cursor *cursor, const struct row *row) {
    if (!row->has_rules) return STUCK;
    if (row->saved[RETURN_RULE].how == UNDEFINED) return AT_ROOT;
    uintptr_t frame, values[COUNT(SAVED)], slot = 0;
    if (row->frame.how == PLUS_REGISTER && row->frame.reg < REGISTERS)
        frame = cursor->regs[row->frame.reg] + (uintptr_t)row->frame.value;
    else if (row->frame.how != EXPRESSION || !evaluate(cursor, row->frame.value, 0, &frame))
        return STUCK;
    /* Only a function that has called nothing can do without a frame. */
    if (!row->is_signal_frame && frame < cursor->regs[SP] + cursor->is_return_address) return STUCK;
    for (size_t i = 0; i < COUNT(SAVED); i++) {
        const struct rule *rule = &row->saved[i];
        values[i] = cursor->regs[SAVED[i]];
        slot = frame + (uintptr_t)rule->value;
        if (rule->how == AT_EXPRESSION && !evaluate(cursor, rule->value, frame, &slot))
            return STUCK;
        if (rule->how == EXPRESSION && !evaluate(cursor, rule->value, frame, &values[i]))
            return STUCK;
        if (rule->how == IN_REGISTER) values[i] = cursor->regs[(uintptr_t)rule->value % REGISTERS];
        if (rule->how != AT_OFFSET && rule->how != AT_EXPRESSION) slot = 0;
        else if (!cursor_read(cursor, slot, &values[i])) return STUCK;
    }
    for (size_t i = 0; i < COUNT(SAVED); i++) cursor->regs[SAVED[i]] = values[i];
    cursor->regs[SP] = frame;
    cursor->return_slot = slot;
    cursor->pc = without_signature(values[RETURN_RULE]);
    cursor->is_return_address = !row->is_signal_frame;
    return cursor->pc ? STEPPED : AT_ROOT;
}
#endif
