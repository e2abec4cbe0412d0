/* Libraries are logged when one of their addresses is first seen. So dlopen needs no wrapper,
   which would change the search paths that it uses. */
#include "probe.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

_Atomic unsigned unloads;
static char own_program[PATH_MAX];
static struct dl_find_object probe;
static struct { _Atomic word key, id; } known[4096];

void modules_start(void) {
    _dl_find_object((void *)modules_start, &probe);
    /* There is no loader's address when the loader itself was run, and given the program. */
    bool is_found = getauxval(AT_BASE) ? readlink("/proc/self/exe", own_program, PATH_MAX - 1) > 0
                                       : !!realpath(program_invocation_name, own_program);
    if (!is_found) __builtin_strncpy(own_program, program_invocation_name, sizeof own_program - 1);
}

const char *program_path(void) { return own_program; }

bool is_probe_code(uintptr_t address) {
    return address >= (uintptr_t)probe.dlfo_map_start && address < (uintptr_t)probe.dlfo_map_end;
}

/* Another library may take the addresses, so what is cached about them goes out of date. */
EXPORT int dlclose(void *handle) {
    unloads++;
    int result = NEXT(dlclose)(handle);
    unloads++;
    return result;
}

struct identity {
    word id, id_length;
    unsigned char build_id[32];
    uintptr_t first_start, first_end; /* of the first segment; not logged */
};

static void read_build_id(const char *at, const char *end, size_t align,
                          struct identity *identity) {
    while (at + sizeof(ElfW(Nhdr)) <= end) {
        const ElfW(Nhdr) *note = (const void *)at;
        const volatile char *content = at + ((sizeof *note + note->n_namesz + align - 1) & -align);
        at = (const char *)content + ((note->n_descsz + align - 1) & -align);
        if (note->n_type != NT_GNU_BUILD_ID || note->n_namesz != 4 || at > end) continue;
        while (identity->id_length < note->n_descsz &&
               identity->id_length < sizeof identity->build_id)
            identity->build_id[identity->id_length++] = (unsigned char)*content++;
        return;
    }
}

static const ElfW(Ehdr) *header_of(const struct dl_find_object *object) {
    const ElfW(Ehdr) *elf = object->dlfo_map_start;
    if (elf->e_ident[0] == ELFMAG0 && elf->e_ident[1] == ELFMAG1) return elf;
    if (*object->dlfo_link_map->l_name) return 0;
    /* For a program with gaps between its segments, the object is only one of them. */
    elf = (const void *)(getauxval(AT_PHDR) & -(uintptr_t)4096);
    return elf->e_ident[0] == ELFMAG0 ? elf : 0;
}

enum memory kind_of_memory(uintptr_t address) {
    struct dl_find_object object;
    if (_dl_find_object((void *)address, &object)) return NO_FILE;
    const ElfW(Ehdr) *elf = header_of(&object);
    for (size_t i = 0; elf && i < elf->e_phnum; i++) {
        const ElfW(Phdr) *segment = (const ElfW(Phdr) *)((const char *)elf + elf->e_phoff) + i;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            address - object.dlfo_link_map->l_addr - segment->p_vaddr < segment->p_memsz)
            return FILE_CODE;
    }
    return FILE_DATA;
}

/* The address that offsets count from, which is that of the first segment. */
static uintptr_t read_headers(const struct dl_find_object *object, struct identity *identity) {
    const struct link_map *map = object->dlfo_link_map;
    const ElfW(Ehdr) *elf = header_of(object);
    if (!elf) return *map->l_name ? (uintptr_t)object->dlfo_map_start : map->l_addr;
    const ElfW(Phdr) *segments = (const void *)((const char *)elf + elf->e_phoff);
    uintptr_t base = UINTPTR_MAX;
    for (const ElfW(Phdr) *segment = segments; segment < segments + elf->e_phnum; segment++) {
        const char *at = (const char *)(map->l_addr + segment->p_vaddr);
        if (segment->p_type == PT_LOAD && (uintptr_t)at < base) {
            identity->first_start = base = (uintptr_t)at;
            identity->first_end = base + segment->p_filesz;
        }
        if (segment->p_type == PT_NOTE && !identity->id_length)
            read_build_id(at, at + segment->p_memsz, segment->p_align == 8 ? 8 : 4, identity);
    }
    return base;
}

static word mixed(word hash, unsigned char byte) { return (hash ^ byte) * 0x100000001b3; }

static char *put_hex(char *at, uintptr_t value, char after) {
    for (int shift = 8 * sizeof value - 4; shift >= 0; shift -= 4)
        if (value >> shift) *at++ = "0123456789abcdef"[value >> shift & 15];
    *at++ = after;
    return at;
}

/* The kernel knows a mapping's file, whichever folder the program has moved to since. */
static bool read_mapped_path(const struct identity *identity, char *path, size_t room) {
    char link[64] = "/proc/self/map_files/", *at = link + sizeof "/proc/self/map_files/" - 1;
    at = put_hex(at, identity->first_start & -page_size, '-');
    put_hex(at, (identity->first_end + page_size - 1) & -page_size, 0);
    long length = syscall(SYS_readlinkat, AT_FDCWD, link, path, room);
    if (length <= 0 || (size_t)length == room) return false;
    path[length] = 0;
    return true;
}

/* Not inlined, so that only this rare path needs room for a folder on the program's stack. */
__attribute__((noinline)) static void log_module(const struct identity *identity,
                                                 const char *path) {
    char found[512];
    const char *folder = "";
    bool has_folder = false;
    for (const char *at = path; *at; at++) has_folder |= *at == '/';
    if (has_folder && *path != '/') {
        if (read_mapped_path(identity, found, sizeof found)) path = found;
        else if (syscall(SYS_getcwd, found, sizeof found) > 0) folder = found;
    }
    log_with_text(MODULE, &identity->id, offsetof(struct identity, first_start) / sizeof(word),
                  folder, path);
}

/* The module's id, or 0 if there are too many. */
static word logged(struct identity *identity, const char *path) {
    word key = 0xcbf29ce484222325;
    for (const char *at = path; *at; at++) key = mixed(key, (unsigned char)*at);
    for (size_t i = 0; i < sizeof identity->build_id; i++) key = mixed(key, identity->build_id[i]);

    /* A thread that loses a race here logs the library once more, and never waits. */
    _Atomic word *claimed = 0;
    for (size_t tries = 0, at = key % COUNT(known); tries < 64;
         tries++, at = (at + 1) % COUNT(known)) {
        word found = 0;
        if (atomic_compare_exchange_strong(&known[at].key, &found, key)) claimed = &known[at].id;
        if (found == key && known[at].id) return known[at].id;
        if (claimed || found == key) break;
    }
    identity->id = ++shared->last_id;
    if (identity->id >> (64 - OFFSET_BITS)) return 0;
    log_module(identity, path);
    if (claimed) *claimed = identity->id;
    return identity->id;
}

struct module module_of(const struct dl_find_object *object) {
    struct identity identity = {0};
    uintptr_t base = read_headers(object, &identity);
    const char *path = *object->dlfo_link_map->l_name ? object->dlfo_link_map->l_name : own_program;
    return (struct module){logged(&identity, path), base};
}

/* Code in no file keeps its address, by which its runtime's perf-PID.map names it. */
word generated_place(uintptr_t address) {
    struct identity identity = {0};
    word region[] = {(word)address >> OFFSET_BITS << OFFSET_BITS, (word)getpid()};
    __builtin_memcpy(identity.build_id, region, sizeof region);
    return place_in((struct module){logged(&identity, "[generated]"), (uintptr_t)region[0]}, address);
}

word place_of(uintptr_t address) {
    struct dl_find_object object;
    return _dl_find_object((void *)address, &object) ? 0 : place_in(module_of(&object), address);
}
