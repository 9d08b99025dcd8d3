/*
 * A JIT that misbehaves on the methods that its options name, and hands all others to ./core.so.
 * It also does `Spin` rounds of two instructions for each method. Given `Emit`, hexadecimal bytes, it makes them the
 * code of every method.
 */

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { COMPILE_METHOD = 0, GET_VERSION = 2, SET_TARGET_OS = 3 };
enum { GET_INT_CONFIG = 2, GET_STRING_CONFIG = 3, PRINT_METHOD_NAME = 121, ALLOC_MEM = 160 };

#define SLOT(object, index, type) ((type)(*(void ***)(object))[index])

static void *core;
static const char *crash_on, *hang_on, *hoard_on, *exit_on, *print_on, *spoil_on, *emit;
static int spin_rounds, other_version;

static int is(const char *wanted, const char *name)
{
    return wanted && strcmp(wanted, name) == 0;
}

__attribute__((noinline)) static void spin(long rounds)
{
    __asm__ volatile("1: dec %0; jns 1b" : "+r"(rounds));
}

static int emit_code(void *info, void **entry, unsigned *size)
{
    struct { unsigned sizes[5]; unsigned char *code, *writable, *others[4]; } memory = {{*size = strlen(emit) / 2}};
    SLOT(info, ALLOC_MEM, void (*)(void *, void *))(info, &memory);
    for (unsigned i = 0; i < *size; i++)
        sscanf(emit + 2 * i, "%2hhx", memory.writable + i);
    *entry = memory.code;
    return 0;
}

static int compile(void *self, void *info, void **method, unsigned flags, void *entry, void *size)
{
    char name[256] = "";
    if (crash_on || hang_on || hoard_on || exit_on || print_on || spoil_on)
        SLOT(info, PRINT_METHOD_NAME, size_t (*)(void *, void *, char *, size_t, void *))(info, *method, name, sizeof name, 0);
    if (is(crash_on, name))
        *(volatile int *)8 = 0;
    if (is(exit_on, name))
        exit(0);
    if (is(print_on, name))
        printf("chatter from %s\n", name);
    if (is(hang_on, name))
        fprintf(stderr, "process %d hangs\n", getpid());
    while (is(hang_on, name))
        pause();
    while (is(hoard_on, name)) {
        char *volatile block = malloc(1 << 20);
        memset(block, 1, 1 << 20);
    }
    spin(spin_rounds);
    if (emit)
        return emit_code(info, entry, size);
    int result = SLOT(core, COMPILE_METHOD, int (*)(void *, void *, void *, unsigned, void *, void *))(core, info, method, flags, entry, size);
    /* Makes the method return at once. Only a runtime with DOTNET_EnableWriteXorExecute=0 lets code be written here. */
    if (result == 0 && is(spoil_on, name))
        **(unsigned char **)entry = 0xC3;
    return result;
}

static void get_version(void *self, unsigned char *guid)
{
    SLOT(core, GET_VERSION, void (*)(void *, void *))(core, guid);
    guid[15] += other_version;
}

static void ignore(void)
{
}

static void *vtable[] = {[COMPILE_METHOD] = compile, ignore, [GET_VERSION] = get_version, [SET_TARGET_OS] = ignore};
static void **compiler = vtable;

void jitStartup(void *host)
{
    const char *(*string)(void *, const char *) = SLOT(host, GET_STRING_CONFIG, void *);
    int (*integer)(void *, const char *, int) = SLOT(host, GET_INT_CONFIG, void *);
    void *library = dlopen("./core.so", RTLD_NOW);
    ((void (*)(void *))dlsym(library, "jitStartup"))(host);
    core = ((void *(*)(void))dlsym(library, "getJit"))();
    crash_on = string(host, "CrashOn");
    hang_on = string(host, "HangOn");
    hoard_on = string(host, "HoardOn");
    exit_on = string(host, "ExitOn");
    print_on = string(host, "PrintOn");
    spoil_on = string(host, "SpoilOn");
    emit = string(host, "Emit");
    spin_rounds = integer(host, "Spin", 0);
    other_version = integer(host, "OtherVersion", 0);
    if (integer(host, "CrashAtStart", 0))
        raise(SIGILL);
}

void *getJit(void)
{
    return &compiler;
}
