/*
 * Shorthand for adding statements to a block of Valgrind's IR.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "pub_tool_basics.h"
#include "pub_tool_tooliface.h"

static inline IRExpr *constant(ULong value)
{
    return IRExpr_Const(IRConst_U64(value));
}

static inline IRExpr *assign(IRSB *out, IRType type, IRExpr *value)
{
    IRTemp temp = newIRTemp(out->tyenv, type);
    addStmtToIRSB(out, IRStmt_WrTmp(temp, value));
    return IRExpr_RdTmp(temp);
}

static inline IRExpr *load(IRSB *out, IRExpr *address)
{
    return assign(out, Ity_I64, IRExpr_Load(Iend_LE, Ity_I64, address));
}

static inline void store(IRSB *out, IRExpr *address, IRExpr *value)
{
    addStmtToIRSB(out, IRStmt_Store(Iend_LE, address, value));
}

static inline IRExpr *sum(IRSB *out, IRExpr *left, IRExpr *right)
{
    return assign(out, Ity_I64, IRExpr_Binop(Iop_Add64, left, right));
}

static inline void add_to(IRSB *out, IRExpr *counter, IRExpr *amount)
{
    store(out, counter, sum(out, load(out, counter), amount));
}

/* 1 if the side exit is taken, and 0 otherwise. */
static inline IRExpr *is_taken(IRSB *out, const IRStmt *exit)
{
    return assign(out, Ity_I64, IRExpr_Unop(Iop_1Uto64, exit->Ist.Exit.guard));
}

static inline IRExpr *stack_pointer(IRSB *out, const VexGuestLayout *layout)
{
    return assign(out, Ity_I64, IRExpr_Get(layout->offset_SP, Ity_I64));
}

static inline Bool ends_in_jump_to(const IRSB *block, Addr address)
{
    return block->next->tag == Iex_Const && block->next->Iex.Const.con->Ico.U64 == address;
}
