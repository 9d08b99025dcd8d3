/* A JIT that fails every method with more than 8 bytes of IL, and hands all others to ./core.so. */

#include <dlfcn.h>
#include <string.h>

enum { COMPILE_METHOD = 0, FORWARDED_SLOTS = 4, IL_SIZE_OFFSET = 24, MAX_IL_BYTES = 8 };
static const int INTERNAL_ERROR = (int)0x80000003;

static void ***core;
static void *vtable[FORWARDED_SLOTS];
static void *compiler = vtable;

static void *symbol(const char *name)
{
    return dlsym(dlopen("./core.so", RTLD_NOW), name);
}

static int compile(void *self, void *info, char *method, unsigned flags, void *entry, void *size)
{
    int (*forward)(void *, void *, void *, unsigned, void *, void *) = (*core)[COMPILE_METHOD];
    return *(unsigned *)(method + IL_SIZE_OFFSET) > MAX_IL_BYTES ? INTERNAL_ERROR : forward(core, info, method, flags, entry, size);
}

void jitStartup(void *host)
{
    ((void (*)(void *))symbol("jitStartup"))(host);
}

void *getJit(void)
{
    core = ((void *(*)(void))symbol("getJit"))();
    memcpy(vtable, *core, sizeof vtable);
    vtable[COMPILE_METHOD] = compile;
    return &compiler;
}
