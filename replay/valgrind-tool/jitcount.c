/*
 * jitcount: a Valgrind tool that counts the instructions which one library, the JIT, executes. With --program,
 * it counts what a .NET program executes, which is in program.c.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 *
 * This program is linked with Valgrind's core and is therefore under the GNU General Public License, version 2 or
 * (at your option) any later version, unlike the rest of jit-replay. It comes with no warranty. It is built on the
 * user's machine and runs as a separate program.
 *
 * The client describes itself with one request, and the translated code then adds to counters in the client's own
 * memory. Code is of three kinds, told apart by address. The harness's is not counted. The JIT's is, with that of
 * any library that it brings along. Code that both use, such as memcpy, is counted if the JIT ran more recently than
 * the harness, for the function that called it.
 */

#include "ir.h"
#include "program.h"

#include "pub_tool_libcbase.h"
#include "pub_tool_machine.h"
#include "pub_tool_options.h"
#include "pub_tool_transtab.h"
#include "valgrind.h"

#define REQUEST_START VG_USERREQ_TOOL_BASE('J', 'C')
#define NO_PASS (-1)
#define HARNESS 0

/* These two mirror the structs in src/meters/valgrind.rs. */
typedef struct {
    Addr start;
    Addr end;
    Long pass;
} Function;

typedef struct {
    /* The start and end of the harness, then of each library that was loaded before the JIT. */
    const Addr (*others)[2];
    UWord other_count;
    /* Sorted by address. None if only the total is wanted. */
    const Function *functions;
    UWord function_count;
    /* The total, then one counter for each function, one for the JIT's other code, and one for each pass. */
    ULong *counters;
} Setup;

static Bool counts_program;
static Setup setup;

/* All ones while the JIT ran more recently than the harness, and zero otherwise. */
static ULong in_jit;
/* The counter of the JIT function that ran last. */
static ULong *caller;

/* The outermost pass on the stack, with the stack pointer and the total when it was entered. */
static Long pass = NO_PASS;
static Addr pass_stack = ~(Addr)0;
static ULong pass_total;

static void leave_pass(void)
{
    /* The client clears the counters between methods, which an exception may leave in the middle of a pass. */
    if (pass != NO_PASS && setup.counters[0] >= pass_total)
        setup.counters[setup.function_count + 2 + pass] += setup.counters[0] - pass_total;
    pass = NO_PASS;
    pass_stack = ~(Addr)0;
}

static void enter_pass(Long entered, Addr stack)
{
    if (pass != NO_PASS && stack <= pass_stack && setup.counters[0] >= pass_total)
        return;
    leave_pass();
    pass = entered;
    pass_stack = stack;
    pass_total = setup.counters[0];
}

/* The index of the function that holds `address`, or function_count if none does. */
static UWord function_at(Addr address)
{
    UWord low = 0, high = setup.function_count;
    while (low < high) {
        UWord middle = low + (high - low) / 2;
        if (address < setup.functions[middle].start)
            high = middle;
        else if (address >= setup.functions[middle].end)
            low = middle + 1;
        else
            return middle;
    }
    return setup.function_count;
}

/* The index among `others` of the code that holds `address`, or other_count if it is the JIT's. */
static UWord other_at(Addr address)
{
    UWord index = 0;
    while (index < setup.other_count && (address < setup.others[index][0] || address >= setup.others[index][1]))
        index++;
    return index;
}

/* Counts `amount` instructions: for the JIT's function `own`, or if that is null, for whoever called. */
static void count(IRSB *out, ULong *own, IRExpr *amount)
{
    if (!own)
        amount = assign(out, Ity_I64, IRExpr_Binop(Iop_And64, load(out, constant((Addr)&in_jit)), amount));
    add_to(out, constant((Addr)setup.counters), amount);
    if (setup.function_count > 0)
        add_to(out, own ? constant((Addr)own) : load(out, constant((Addr)&caller)), amount);
}

static void watch_pass_entry(IRSB *out, const VexGuestLayout *layout, Long entered)
{
    IRExpr **arguments = mkIRExprVec_2(constant(entered), stack_pointer(out, layout));
    addStmtToIRSB(out, IRStmt_Dirty(unsafeIRDirty_0_N(0, "enter_pass", VG_(fnptr_to_fnentry)(enter_pass), arguments)));
}

/* A pass has ended once a return has popped the address that its call pushed. */
static void watch_pass_exit(IRSB *out, const VexGuestLayout *layout)
{
    IRDirty *call = unsafeIRDirty_0_N(0, "leave_pass", VG_(fnptr_to_fnentry)(leave_pass), mkIRExprVec_0());
    IRExpr *entered_at = load(out, constant((Addr)&pass_stack));
    call->guard = assign(out, Ity_I1, IRExpr_Binop(Iop_CmpLT64U, entered_at, stack_pointer(out, layout)));
    addStmtToIRSB(out, IRStmt_Dirty(call));
}

static IRSB *instrument(VgCallbackClosure *closure, IRSB *in, const VexGuestLayout *layout,
                        const VexGuestExtents *extents, const VexArchInfo *host, IRType guest_word, IRType host_word)
{
    Addr start = closure->readdr, last = 0;
    UWord other = other_at(start);
    ULong *own = NULL, executed = 0;
    IRSB *out;

    if (counts_program)
        return program_instrument(in, layout, extents);
    if (!setup.counters)
        return in;
    if (other == HARNESS) {
        /* Only a call, jump or return through a pointer can lead to another library. */
        if (in->next->tag != Iex_Const)
            store(in, constant((Addr)&in_jit), constant(0));
        return in;
    }
    out = deepCopyIRSBExceptStmts(in);
    if (other == setup.other_count) {
        UWord index = function_at(start);
        const Function *function = index < setup.function_count ? &setup.functions[index] : NULL;
        own = &setup.counters[1 + index];
        store(out, constant((Addr)&in_jit), constant(~0ULL));
        if (function)
            store(out, constant((Addr)&caller), constant((Addr)own));
        if (function && function->start == start && function->pass != NO_PASS)
            watch_pass_entry(out, layout, function->pass);
    }
    for (Int i = 0; i < in->stmts_used; i++) {
        IRStmt *statement = in->stmts[i];
        if (statement->tag == Ist_IMark) {
            executed++;
            last = statement->Ist.IMark.addr;
        } else if (statement->tag == Ist_Exit && executed > 0) {
            IRExpr *amount = constant(executed);
            /* Valgrind runs a `rep` instruction as a loop on itself. Count it once, when it leaves by this exit. */
            if (ends_in_jump_to(in, last))
                amount = sum(out, constant(executed - 1), is_taken(out, statement));
            count(out, own, amount);
            executed = 0;
        }
        addStmtToIRSB(out, statement);
    }
    if (executed > 0)
        count(out, own, constant(executed));
    if (setup.function_count > 0 && in->jumpkind == Ijk_Ret)
        watch_pass_exit(out, layout);
    return out;
}

static Bool handle_request(ThreadId thread, UWord *arguments, UWord *result)
{
    if (counts_program)
        return *result = program_request(thread, arguments);
    if (arguments[0] != REQUEST_START)
        return False;
    setup = *(const Setup *)arguments[1];
    caller = &setup.counters[1 + setup.function_count];
    VG_(discard_translations_safely)(0x1000, ~(SizeT)0xFFF, "jitcount");
    *result = 1;
    return True;
}

static Bool take_option(const HChar *option)
{
    return VG_STREQ(option, "--program") && (counts_program = True);
}

static void print_no_usage(void)
{
}

/* Stands in for Valgrind's reader of symbols and debug info, which takes longer than many a program, and is not needed. */
ULong __wrap_vgPlain_di_notify_mmap(void)
{
    return 0;
}

/* Valgrind checks the types of each block several times over, which is a fifth of the work of translating it. */
void __wrap_sanityCheckIRSB(void)
{
}

static void after_options(void)
{
    if (counts_program)
        program_start();
    /* Either would put instructions in a block that may not run, and they would be counted. */
    VG_(clo_vex_control).guest_chase = False;
    VG_(clo_vex_control).iropt_unroll_thresh = 0;
}

static void at_exit(Int status)
{
    if (counts_program)
        program_finish();
}

static void before_options(void)
{
    VG_(details_name)("jitcount");
    VG_(details_version)(NULL);
    VG_(details_description)("counts the instructions of a JIT or of a .NET program");
    VG_(details_copyright_author)("Part of jit-replay, under the GNU GPL.");
    VG_(details_bug_reports_to)("the jit-replay project");
    VG_(details_avg_translation_sizeB)(256);
    VG_(basic_tool_funcs)(after_options, instrument, at_exit);
    VG_(needs_command_line_options)(take_option, print_no_usage, print_no_usage);
    VG_(needs_client_requests)(handle_request);
    /* Nothing here reads registers at a fault, so the translator need not keep them current. */
    VG_(clo_vex_control).iropt_register_updates_default = VexRegUpdSpAtMemAccess;
    VG_(clo_px_file_backed) = VexRegUpdSpAtMemAccess;
}

VG_DETERMINE_INTERFACE_VERSION(before_options)
