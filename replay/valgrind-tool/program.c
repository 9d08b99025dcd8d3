/*
 * Counts what a .NET program executes: each instruction of its generated code, and what that code has others do.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 *
 * The recorder, inside the program, says where each method lies. A method's code is cut into runs that have no exit
 * in the middle, and each run has a counter.
 *
 * All other code adds to one of a few counters, by the file that it is in. An *excursion* is what a thread does from
 * leaving generated code until it is back. It is then booked as a whole, to the method that it left: not at all if a
 * method was compiled on the way, to the collector if that took part, and otherwise to the runtime and to native code.
 *
 * Each thread has a stack of the methods that it is in, which gives a method's count with its callees, and tells when
 * the thread is within the scope of `-m`. A frame ends once the stack pointer is above where it was at the entry, which
 * holds for returns, tail calls and exceptions alike.
 *
 * Valgrind runs one thread at a time. The state of the running thread is therefore in globals, where translated code
 * can reach it, and is exchanged when another thread gets its turn.
 */

#include "ir.h"
#include "program.h"

#include "libvex_guest_amd64.h"
#include "pub_tool_aspacemgr.h"
#include "pub_tool_libcbase.h"
#include "pub_tool_libcfile.h"
#include "pub_tool_libcprint.h"
#include "pub_tool_libcproc.h"
#include "pub_tool_machine.h"
#include "pub_tool_mallocfree.h"
#include "pub_tool_options.h"
#include "pub_tool_threadstate.h"
#include "pub_tool_transtab.h"
#include "pub_tool_vki.h"
#include "pub_tool_wordfm.h"
#include "pub_tool_xarray.h"
#include "valgrind.h"

#define NAME "jitcount"
#define NEVER (~(Addr)0)
#define MAX_RUN_LENGTH 100
#define MAX_DETOURS 4

/* These, and the flags and structs after them, mirror collections/recorder/src/measure/tool.rs. */
enum { REQUEST_SETUP = VG_USERREQ_TOOL_BASE('J', 'P'), REQUEST_DETOUR, REQUEST_COMPILING, REQUEST_METHOD };
enum { STARTS_PROGRAM = 1, OPENS_SCOPE = 2, MAY_BE_FREED = 4, IS_IDLE = 8, ENDS_IDLENESS = 16, IS_ASYNC = 32 };

/* How to find the runtime's record of a thread's allocations. All but the first are offsets. */
typedef struct {
    const Addr *store;
    UWord first_link, link, system_id, locals, allocation_context;
} ThreadLayout;

typedef struct {
    const HChar *counts_path;
    UWord process;
    /* Whether only what happens within the methods that open a scope is counted. */
    UWord is_narrowed;
    ThreadLayout threads;
} Setup;

typedef struct {
    Addr next, limit;
    ULong small_bytes, large_bytes;
} AllocationContext;

/*
 * What becomes of the running thread's counts. `ELSEWHERE` is for a thread that is outside, but may be working for the
 * scope: while another thread is inside, or while it is in a followed method.
 */
typedef enum { COUNTED, ELSEWHERE, IGNORED, STANDINGS } Standing;
typedef ULong Counter[STANDINGS];

/* Whose code runs during an excursion. The C library works for whoever calls it. */
typedef enum { RUNTIME, COLLECTOR, NATIVE, C_LIBRARY, OWNERS, COMPILER = OWNERS } Owner;

typedef struct Method {
    Addr start, end;
    UWord number, flags;
    /* The number of the first method of its name. The counts of such methods add up, so they are one in a recursion. */
    UWord family;
    struct Run *runs;
    /* Jumps to the first instruction, which are no calls. */
    Counter restarts;
    ULong inclusive, excursions[OWNERS], allocated_bytes;
    struct Method *older;
} Method;

typedef struct Run {
    Counter count;
    Method *method;
    UInt start, end;
    struct Run *next;
    /* The size of each instruction, and then a zero. */
    UChar sizes[];
} Run;

/* Only the outermost call of a recursion has one. */
typedef struct {
    Method *method;
    Addr stack;
    ULong executed_before;
    Bool was_idle;
} Frame;

typedef struct {
    ULong excursion[OWNERS];
    Bool has_compiled;
    Run *last_run;
    ULong executed;
    /* Both have room for `capacity` methods. The flags are by a method's family. */
    Frame *frames;
    Bool *has_frame;
    UWord depth, capacity;
    /* How many of the frames open a scope. */
    Int scopes;
    /* The stack pointer at the entry of the outermost followed method that is outside the scope, or zero. */
    Addr followed_stack;
    /* Whether it is only looking for work, which it does as often as it happens to be woken. */
    Bool is_idle;
    const AllocationContext *allocations;
    ULong allocated_bytes;
} Thread;

static Setup setup;
static Bool has_started;
static Int open_scopes;
static Method *newest_method;
static WordFM *live_methods;
/* The families of the async methods that have run for the scope, and so may be resumed outside it. */
static WordFM *followed;
static struct { Addr from, to; } detours[MAX_DETOURS];

static Thread *threads, running;
static ThreadId running_id;
/* The running thread's standing, as an offset into a counter. */
static UWord standing_offset = IGNORED * sizeof(ULong);
/* Generated code calls `catch_up` when the stack pointer is above this. Zero has it do so at once. */
static Addr alarm;

/* Methods */

static Word compare_ranges(UWord left, UWord right)
{
    const Method *one = (const Method *)left, *other = (const Method *)right;
    return one->end <= other->start ? -1 : one->start >= other->end;
}

static Method *method_at(Addr address)
{
    Method key = { .start = address, .end = address + 1 };
    UWord found;
    return VG_(lookupFM)(live_methods, &found, NULL, (UWord)&key) ? (Method *)found : NULL;
}

/* The methods keep their counts. */
static void forget_methods(Addr start, SizeT size)
{
    Method key = { .start = start, .end = start + size };
    while (VG_(delFromFM)(live_methods, NULL, NULL, (UWord)&key))
        ;
}

static void add_method(UWord number, Addr start, SizeT size, UWord flags, UWord family)
{
    Method *method = VG_(calloc)(NAME, 1, sizeof(Method));
    *method = (Method){ .start = start, .end = start + size, .number = number, .flags = flags, .family = family };
    method->older = newest_method;
    newest_method = method;
    forget_methods(start, size);
    VG_(addToFM)(live_methods, (UWord)method, 0);
    VG_(discard_translations_safely)(start, size, NAME);
    has_started |= (flags & STARTS_PROGRAM) != 0;
}

static Run *run_of(Method *method, Addr start, const UChar *sizes)
{
    UInt offset = start - method->start, length = VG_(strlen)((const HChar *)sizes);
    Run *run = method->runs;
    while (run && (run->start != offset || !VG_STREQ((const HChar *)run->sizes, (const HChar *)sizes)))
        run = run->next;
    if (!run) {
        run = VG_(calloc)(NAME, 1, sizeof(Run) + length + 1);
        *run = (Run){ .method = method, .start = offset, .end = offset, .next = method->runs };
        for (UInt i = 0; i < length; i++)
            run->end += run->sizes[i] = sizes[i];
        method->runs = run;
    }
    return run;
}

/* Threads */

static Standing standing(void)
{
    return standing_offset / sizeof(ULong);
}

static void update_standing(void)
{
    Bool is_inside = !setup.is_narrowed || running.scopes > 0;
    Bool is_busy = has_started && !running.is_idle;
    Bool may_help = open_scopes || running.followed_stack;
    standing_offset = sizeof(ULong) * (!is_busy ? IGNORED : is_inside ? COUNTED : may_help ? ELSEWHERE : IGNORED);
}

/* Ends the frames that lie below `stack`. */
static void leave_methods(Thread *thread, Addr stack)
{
    if (thread->followed_stack < stack)
        thread->followed_stack = 0;
    while (thread->depth > 0 && thread->frames[thread->depth - 1].stack < stack) {
        const Frame *frame = &thread->frames[--thread->depth];
        Int scopes = (frame->method->flags & OPENS_SCOPE) != 0;
        if (!thread->is_idle)
            frame->method->inclusive += thread->executed - frame->executed_before;
        thread->has_frame[frame->method->family] = False;
        thread->is_idle = frame->was_idle;
        thread->scopes -= scopes;
        open_scopes -= scopes;
    }
}

static void make_room(UWord number)
{
    UWord capacity = 2 * number + 1024;
    running.frames = VG_(realloc)(NAME, running.frames, capacity * sizeof(Frame));
    running.has_frame = VG_(realloc)(NAME, running.has_frame, capacity);
    VG_(memset)(running.has_frame + running.capacity, False, capacity - running.capacity);
    running.capacity = capacity;
}

static void follow(const Method *method, Addr stack)
{
    if (running.scopes > 0 || running.followed_stack) {
        VG_(addToFM)(followed, method->family, 0);
    } else if (VG_(lookupFM)(followed, NULL, NULL, method->family)) {
        alarm = running.followed_stack = stack;
        update_standing();
    }
}

static void enter_method(Method *method, Addr stack)
{
    UWord changes = method->flags & (OPENS_SCOPE | IS_IDLE | ENDS_IDLENESS);
    if (method->flags & IS_ASYNC && !(changes & OPENS_SCOPE))
        follow(method, stack);
    if (standing() != COUNTED && !(changes && (has_started || changes & IS_IDLE)))
        return;
    if (method->family >= running.capacity)
        make_room(method->family);
    if (running.has_frame[method->family])
        return;
    running.has_frame[method->family] = True;
    running.frames[running.depth++] = (Frame){ method, stack, running.executed, running.is_idle };
    alarm = stack;
    if (changes) {
        running.scopes += (changes & OPENS_SCOPE) != 0;
        open_scopes += (changes & OPENS_SCOPE) != 0;
        running.is_idle = changes & IS_IDLE || (running.is_idle && !(changes & ENDS_IDLENESS));
        update_standing();
    }
}

static Addr word_at(Addr address)
{
    return *(const Addr *)address;
}

static const AllocationContext *find_allocations(void)
{
    const ThreadLayout *layout = &setup.threads;
    UWord id = VG_(gettid)();
    for (Addr link = word_at(*layout->store + layout->first_link); link; link = word_at(link)) {
        Addr thread = link - layout->link, locals = word_at(thread + layout->locals);
        if (word_at(thread + layout->system_id) == id && locals)
            return (const AllocationContext *)(locals + layout->allocation_context);
    }
    return NULL;
}

/* The growth of what GC.GetAllocatedBytesForCurrentThread gives. */
static ULong take_allocated_bytes(void)
{
    const AllocationContext *context = running.allocations ?: (running.allocations = find_allocations());
    ULong before = running.allocated_bytes;
    if (context)
        running.allocated_bytes = context->small_bytes + context->large_bytes - (context->limit - context->next);
    return running.allocated_bytes - before;
}

static void book_excursion(void)
{
    ULong *counts = running.excursion, allocated_bytes = take_allocated_bytes();
    if (standing() == COUNTED && running.last_run && !running.has_compiled) {
        Method *method = running.last_run->method;
        Owner runtime = counts[COLLECTOR] ? COLLECTOR : RUNTIME;
        Bool is_runtime_alone = counts[COLLECTOR] || (counts[RUNTIME] && !counts[NATIVE]);
        method->excursions[runtime] += counts[RUNTIME] + counts[COLLECTOR];
        method->excursions[NATIVE] += counts[NATIVE];
        method->excursions[is_runtime_alone ? runtime : NATIVE] += counts[C_LIBRARY];
        method->allocated_bytes += allocated_bytes;
    }
    counts[RUNTIME] = counts[COLLECTOR] = counts[NATIVE] = counts[C_LIBRARY] = 0;
    running.has_compiled = False;
}

/* Called when generated code resumes after an excursion, and when a frame has ended. */
static void catch_up(Addr stack)
{
    if (alarm == 0)
        book_excursion();
    leave_methods(&running, stack);
    update_standing();
    alarm = running.depth > 0 ? running.frames[running.depth - 1].stack : NEVER;
    if (running.followed_stack && running.followed_stack < alarm)
        alarm = running.followed_stack;
}

static void switch_thread(ThreadId id, ULong blocks_run)
{
    if (id == running_id)
        return;
    threads[running_id] = running;
    running = threads[id];
    running_id = id;
    update_standing();
    alarm = 0;
}

static Thread *state_of(ThreadId id)
{
    return id == running_id ? &running : &threads[id];
}

static void end_thread(ThreadId id)
{
    Thread *thread = state_of(id);
    leave_methods(thread, NEVER);
    if (thread->capacity > 0) {
        VG_(free)(thread->frames);
        VG_(free)(thread->has_frame);
    }
    *thread = (Thread){ 0 };
}

/* A run is counted as it starts, so a fault takes back the instructions after the one that caused it. */
static void note_signal(ThreadId id, Int signal, Bool on_other_stack)
{
    const Run *run = running.last_run;
    if ((signal != VKI_SIGSEGV && signal != VKI_SIGFPE) || id != running_id || !run)
        return;
    Addr address = run->method->start + run->start;
    for (const UChar *size = run->sizes; *size; address += *size++) {
        if (address == VG_(get_IP)(id)) {
            run_of(run->method, address + *size, size + 1)->count[standing()]--;
            running.executed -= VG_(strlen)((const HChar *)size + 1);
        }
    }
}

/* Translation */

static void call(IRSB *out, const HChar *name, void *helper, IRExpr **arguments, IRExpr *guard)
{
    IRDirty *call = unsafeIRDirty_0_N(0, name, VG_(fnptr_to_fnentry)(helper), arguments);
    call->guard = guard ?: call->guard;
    call->mFx = Ifx_Modify;
    call->mAddr = constant((Addr)&standing_offset);
    call->mSize = sizeof standing_offset;
    addStmtToIRSB(out, IRStmt_Dirty(call));
}

static void watch_alarm(IRSB *out, const VexGuestLayout *layout)
{
    IRExpr *stack = stack_pointer(out, layout);
    IRExpr *rings = IRExpr_Binop(Iop_CmpLT64U, load(out, constant((Addr)&alarm)), stack);
    call(out, "catch_up", catch_up, mkIRExprVec_1(stack), assign(out, Ity_I1, rings));
}

/* Has the block translated again if its bytes have changed. Valgrind's own check cannot be had for some code only. */
static void watch_bytes(IRSB *out, const VexGuestLayout *layout, Addr start, SizeT size)
{
    IRExpr *changes = constant(0), *has_changed;
    for (Addr word = VG_ROUNDDN(start, 8); word < start + size; word += 8) {
        ULong mask = ~0ULL;
        IRExpr *change = assign(out, Ity_I64, IRExpr_Binop(Iop_Xor64, load(out, constant(word)), constant(word_at(word))));
        if (word < start)
            mask &= ~0ULL << 8 * (start - word);
        if (word + 8 > start + size)
            mask &= ~0ULL >> 8 * (word + 8 - start - size);
        if (mask != ~0ULL)
            change = assign(out, Ity_I64, IRExpr_Binop(Iop_And64, change, constant(mask)));
        changes = assign(out, Ity_I64, IRExpr_Binop(Iop_Or64, changes, change));
    }
    has_changed = assign(out, Ity_I1, IRExpr_Binop(Iop_CmpNE64, changes, constant(0)));
    addStmtToIRSB(out, IRStmt_Put(offsetof(VexGuestAMD64State, guest_CMSTART), constant(start)));
    addStmtToIRSB(out, IRStmt_Put(offsetof(VexGuestAMD64State, guest_CMLEN), constant(size)));
    addStmtToIRSB(out, IRStmt_Exit(has_changed, Ijk_InvalICache, IRConst_U64(start), layout->offset_IP));
}

static void count(IRSB *out, Counter counter, IRExpr *amount)
{
    add_to(out, sum(out, constant((Addr)counter), load(out, constant((Addr)&standing_offset))), amount);
}

/* The instructions from the mark at `index` on that are sure to run together. */
typedef struct {
    Addr start;
    ULong length;
    UChar sizes[MAX_RUN_LENGTH + 1];
    /* The statement after them. */
    Int after;
    /* Valgrind runs a `rep` instruction as a loop on itself. It counts once, when it leaves by its side exit. */
    Bool repeats;
} Stretch;

static Bool is_repeated(const IRSB *in, const IRStmt *mark)
{
    const UChar *bytes = (const UChar *)mark->Ist.IMark.addr;
    Bool has_prefix = (bytes[0] | 1) == 0xF3 || (bytes[0] == 0x66 && (bytes[1] | 1) == 0xF3);
    return has_prefix && ends_in_jump_to(in, mark->Ist.IMark.addr);
}

static Stretch stretch_at(const IRSB *in, Int index)
{
    Stretch stretch = { .start = in->stmts[index]->Ist.IMark.addr, .repeats = is_repeated(in, in->stmts[index]) };
    for (; index < in->stmts_used && in->stmts[index]->tag != Ist_Exit; index++) {
        const IRStmt *statement = in->stmts[index];
        if (statement->tag != Ist_IMark)
            continue;
        if (stretch.length == MAX_RUN_LENGTH || (stretch.length > 0 && is_repeated(in, statement)))
            break;
        stretch.sizes[stretch.length++] = statement->Ist.IMark.len;
    }
    stretch.after = index;
    return stretch;
}

/* Counts `stretch` `times` times: in `method`, or if that is null, for `owner`. */
static void count_stretch(IRSB *out, Stretch stretch, IRExpr *times, Method *method, Owner owner)
{
    IRExpr *instructions = stretch.repeats ? times : constant(stretch.length);
    if (method) {
        Run *run = run_of(method, stretch.start, stretch.sizes);
        add_to(out, constant((Addr)&running.executed), instructions);
        count(out, run->count, times);
        store(out, constant((Addr)&running.last_run), constant((Addr)run));
    } else {
        add_to(out, constant((Addr)&running.excursion[owner]), instructions);
    }
}

static void copy_and_count(IRSB *out, const IRSB *in, Method *method, Owner owner)
{
    Stretch stretch = { 0 };
    for (Int i = 0; i < in->stmts_used; i++) {
        IRStmt *statement = in->stmts[i];
        if (statement->tag == Ist_IMark && i >= stretch.after) {
            stretch = stretch_at(in, i);
            if (!stretch.repeats)
                count_stretch(out, stretch, constant(1), method, owner);
        } else if (statement->tag == Ist_Exit) {
            if (stretch.repeats)
                count_stretch(out, stretch, is_taken(out, statement), method, owner);
            if (method && statement->Ist.Exit.jk == Ijk_Boring && statement->Ist.Exit.dst->Ico.U64 == method->start)
                count(out, method->restarts, is_taken(out, statement));
        }
        addStmtToIRSB(out, statement);
    }
    if (method && in->jumpkind == Ijk_Boring && ends_in_jump_to(in, method->start))
        count(out, method->restarts, constant(1));
}

/* Code that is in no file, and is no method, is one of the runtime's stubs. */
static Owner owner_of(const NSegment *segment)
{
    static const struct { const HChar *file; Owner owner; } OWNERS_BY_FILE[] = {
        { "/libcoreclr.so", RUNTIME }, { "/libclrgc", COLLECTOR },    { "/libclrjit.so", COMPILER },
        { "libjitrecorder", COMPILER }, { "/libc.", C_LIBRARY },       { "/libc-", C_LIBRARY },
        { "/ld-", C_LIBRARY },          { "/libstdc++.", C_LIBRARY },  { "/libgcc_s.", C_LIBRARY },
        { "/libpthread", C_LIBRARY },   { "doublemapper", RUNTIME },
    };
    const HChar *path = segment && segment->kind == SkFileC ? VG_(am_get_filename)(segment) : NULL;
    const HChar *file = path ? VG_(strrchr)(path, '/') : NULL;
    for (UWord i = 0; file && i < sizeof OWNERS_BY_FILE / sizeof *OWNERS_BY_FILE; i++) {
        if (VG_(strstr)(file, OWNERS_BY_FILE[i].file))
            return OWNERS_BY_FILE[i].owner;
    }
    return file ? NATIVE : RUNTIME;
}

static IRSB *detour(const IRSB *in, Addr to)
{
    IRSB *out = deepCopyIRSBExceptStmts(in);
    out->next = constant(to);
    out->jumpkind = Ijk_Boring;
    return out;
}

IRSB *program_instrument(IRSB *in, const VexGuestLayout *layout, const VexGuestExtents *extents)
{
    Addr start = extents->base[0];
    const NSegment *segment = VG_(am_find_nsegment)(start);
    Method *method = method_at(start);
    Owner owner = owner_of(segment);
    IRSB *out;

    for (Int i = 0; i < MAX_DETOURS; i++) {
        if (detours[i].from == start && detours[i].to)
            return detour(in, detours[i].to);
    }
    if (owner == COMPILER)
        return in;
    out = deepCopyIRSBExceptStmts(in);
    /* The runtime patches its write barrier, and may put a stub where a method was. */
    if (method ? method->flags & MAY_BE_FREED : segment && segment->hasW)
        watch_bytes(out, layout, start, extents->len[0]);
    if (!method) {
        /* Nothing but a stub jumps straight to generated code. */
        if (in->next->tag != Iex_Const || in->jumpkind != Ijk_Boring || !segment || segment->kind != SkFileC)
            store(out, constant((Addr)&alarm), constant(0));
        copy_and_count(out, in, NULL, owner);
        return out;
    }
    watch_alarm(out, layout);
    if (start == method->start)
        call(out, "enter_method", enter_method, mkIRExprVec_2(constant((Addr)method), stack_pointer(out, layout)), NULL);
    copy_and_count(out, in, method, owner);
    /* Native code may call the next method from deeper in the stack. */
    if (in->jumpkind == Ijk_Ret)
        watch_alarm(out, layout);
    return out;
}

/* Requests and results */

/* Has calls of `from` go to `to`, or if that is zero, no longer. */
static void set_detour(Addr from, Addr to)
{
    Int i = 0;
    while (i < MAX_DETOURS - 1 && detours[i].from && detours[i].from != from)
        i++;
    detours[i].from = from;
    detours[i].to = to;
    VG_(discard_translations_safely)(from, 1, NAME);
}

Bool program_request(ThreadId thread, const UWord *arguments)
{
    switch (arguments[0]) {
    case REQUEST_SETUP:
        setup = *(const Setup *)arguments[1];
        setup.counts_path = VG_(strdup)(NAME, setup.counts_path);
        return True;
    case REQUEST_DETOUR:
        set_detour(arguments[1], arguments[2]);
        return True;
    case REQUEST_METHOD:
        add_method(arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
        /* Falls through, since managed code may have run in the middle of the compile. */
    case REQUEST_COMPILING:
        state_of(thread)->has_compiled = True;
        alarm = 0;
        return True;
    default:
        return False;
    }
}

/* The counts are the parent's, and a child that goes on to run another program does so outside Valgrind. */
static void start_child(ThreadId id)
{
    setup.counts_path = NULL;
}

static void print_method(XArray *text, const Method *method)
{
    const ULong *other = method->excursions;
    VG_(xaprintf)(text, "method %lu %llu %llu %llu %llu %llu %llu\n", method->number, method->restarts[COUNTED],
                  method->inclusive, other[RUNTIME], other[COLLECTOR], other[NATIVE], method->allocated_bytes);
    for (const Run *run = method->runs; run; run = run->next) {
        if (run->count[COUNTED] || run->count[ELSEWHERE])
            VG_(xaprintf)(text, "run %u %u %lld %lld\n", run->start, run->end, run->count[COUNTED], run->count[ELSEWHERE]);
    }
}

/* All processes append to one file, each with a single write. src/measure/counts.rs reads it. */
void program_finish(void)
{
    XArray *text = VG_(newXA)(VG_(malloc), NAME, VG_(free), sizeof(HChar));
    Int file = setup.counts_path ? VG_(fd_open)(setup.counts_path, VKI_O_WRONLY | VKI_O_APPEND, 0) : -1;
    if (file < 0)
        return;
    for (ThreadId id = 0; id < VG_N_THREADS; id++)
        end_thread(id);
    VG_(xaprintf)(text, "process %lu\n", setup.process);
    for (const Method *method = newest_method; method; method = method->older)
        print_method(text, method);
    VG_(xaprintf)(text, "end\n");
    VG_(write)(file, VG_(indexXA)(text, 0), VG_(sizeXA)(text));
}

void program_start(void)
{
    live_methods = VG_(newFM)(VG_(malloc), NAME, VG_(free), compare_ranges);
    followed = VG_(newFM)(VG_(malloc), NAME, VG_(free), NULL);
    threads = VG_(calloc)(NAME, VG_N_THREADS, sizeof(Thread));
    VG_(track_start_client_code)(switch_thread);
    VG_(track_pre_thread_ll_exit)(end_thread);
    VG_(track_pre_deliver_signal)(note_signal);
    VG_(track_die_mem_munmap)(forget_methods);
    VG_(atfork)(NULL, NULL, start_child);
}
