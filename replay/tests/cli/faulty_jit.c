/*
 * A JIT that has ./core.so compile each method for x64, and then plants the fault that its option `Fault` names:
 *
 *   Barrier    stores references with a plain move
 *   Register   clears the last bit of the GC info, which says that a register is live at the last call
 *   Frame      makes the last call a tail call, even if it is given the address of a local
 *   Constant   changes the constant 0x1234567
 *   Failure    fails the compile if the code has that constant
 *
 * `Fault=None` only adds a byte that is never executed, so that the code is not identical.
 */

#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

enum { COMPILE_METHOD = 0, GET_VERSION = 2, SET_TARGET_OS = 3, GET_STRING_CONFIG = 3 };
enum { GET_HELPER = 129, ALLOC_MEM = 160, ALLOC_GC_INFO = 163, RECORD_RELOCATION = 172, QUESTIONS = 176 };
enum { ASSIGN_REF = 83, CHECKED_ASSIGN_REF = 84, MOST_RELOCATIONS = 64 };
static const int INTERNAL_ERROR = (int)0x80000003;

#define SLOT(object, index, type) ((type)(*(void ***)(object))[index])

struct memory { unsigned sizes[5]; uint8_t *code, *writable, *others[4]; };
struct relocation { uint8_t *location, *writable; void *target; uint16_t kind; int delta; };

static void *core;
static const char *fault;

/* What the current compile has handed over. Its relocations are held back until the code has been changed. */
static void **runtime;
static struct memory memory;
static uint8_t *gc_info;
static size_t gc_info_size;
static struct relocation relocations[MOST_RELOCATIONS];
static int relocation_count;

static void alloc_mem(void *info, struct memory *wanted)
{
    wanted->sizes[0]++;
    ((void (*)(void *, void *))runtime[ALLOC_MEM])(info, wanted);
    memory = *wanted;
}

static void *alloc_gc_info(void *info, size_t size)
{
    return gc_info = ((void *(*)(void *, size_t))runtime[ALLOC_GC_INFO])(info, gc_info_size = size);
}

static void record_relocation(void *info, uint8_t *location, uint8_t *writable, void *target, uint16_t kind, int delta)
{
    if (relocation_count < MOST_RELOCATIONS)
        relocations[relocation_count++] = (struct relocation){location, writable, target, kind, delta};
}

/* The first byte of the call that a relocation belongs to: `call rel32` or `call [rel32]`. */
static uint8_t *call_of(struct relocation *relocation)
{
    return relocation->writable - (relocation->writable[-1] == 0xE8 ? 1 : 2);
}

static void drop_barriers(void *info)
{
    for (int helper = ASSIGN_REF; helper <= CHECKED_ASSIGN_REF; helper++) {
        struct { int access; void *address; } entry;
        SLOT(info, GET_HELPER, void (*)(void *, int, void *, void *))(info, helper, &entry, 0);
        for (struct relocation *call = relocations; call < relocations + relocation_count; call++) {
            if (call->location && call->target == entry.address) {
                uint8_t *start = call_of(call);
                memset(start, 0x90, call->writable + 4 - start);
                memcpy(start, "\x48\x89\x37", 3); /* mov [rdi], rsi */
                call->location = 0;
            }
        }
    }
}

static void drop_last_register(void)
{
    uint8_t *last = gc_info + gc_info_size - 1;
    while (*last == 0)
        last--;
    *last ^= 1 << (31 - __builtin_clz(*last));
}

/* Turns `call; epilog; ret` into `epilog; jmp`. */
static void make_tail_call(unsigned size)
{
    struct relocation *call = &relocations[relocation_count - 1];
    uint8_t *start = call_of(call), *epilog = call->writable + 4;
    size_t length = memory.writable + size - 1 - epilog;
    int is_direct = *start == 0xE8;
    memmove(start, epilog, length);
    memcpy(start + length, is_direct ? "\xE9" : "\xFF\x25", 2);
    call->location += length;
    call->writable += length;
}

/* Returns whether there was one. */
static int change_constant(unsigned size)
{
    int found = 0;
    for (uint8_t *code = memory.writable; code + 4 <= memory.writable + size; code++)
        if (memcmp(code, "\x67\x45\x23\x01", 4) == 0)
            found = *code ^= 1;
    return found != 0;
}

static int compile(void *self, void *info, void *method, unsigned flags, void *entry, unsigned *size)
{
    void *watched[QUESTIONS];
    runtime = *(void ***)info;
    memcpy(watched, runtime, sizeof watched);
    watched[ALLOC_MEM] = alloc_mem;
    watched[ALLOC_GC_INFO] = alloc_gc_info;
    watched[RECORD_RELOCATION] = record_relocation;
    relocation_count = 0;
    *(void ***)info = watched;
    int result = SLOT(core, COMPILE_METHOD, int (*)(void *, void *, void *, unsigned, void *, void *))(core, info, method, flags, entry, size);
    *(void ***)info = runtime;
    if (result != 0)
        return result;

    if (strcmp(fault, "Barrier") == 0)
        drop_barriers(info);
    if (strcmp(fault, "Register") == 0)
        drop_last_register();
    if (strcmp(fault, "Frame") == 0)
        make_tail_call(*size);
    if (strcmp(fault, "Constant") == 0)
        change_constant(*size);
    if (strcmp(fault, "Failure") == 0 && change_constant(*size))
        return INTERNAL_ERROR;
    memory.writable[(*size)++] = 0xCC;
    for (struct relocation *r = relocations; r < relocations + relocation_count; r++)
        if (r->location)
            SLOT(info, RECORD_RELOCATION, void (*)(void *, void *, void *, void *, uint16_t, int))(info, r->location, r->writable, r->target, r->kind, r->delta);
    return 0;
}

static void get_version(void *self, void *guid)
{
    SLOT(core, GET_VERSION, void (*)(void *, void *))(core, guid);
}

static void ignore(void)
{
}

static void *vtable[] = {[COMPILE_METHOD] = compile, ignore, [GET_VERSION] = get_version, [SET_TARGET_OS] = ignore};
static void **compiler = vtable;

void jitStartup(void *host)
{
    void *library = dlopen("./core.so", RTLD_NOW);
    ((void (*)(void *))dlsym(library, "jitStartup"))(host);
    core = ((void *(*)(void))dlsym(library, "getJit"))();
    fault = SLOT(host, GET_STRING_CONFIG, const char *(*)(void *, const char *))(host, "Fault");
}

void *getJit(void)
{
    return &compiler;
}
