/*
 * The half of the tool that counts what a .NET program executes. See program.c.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

void program_start(void);
IRSB *program_instrument(IRSB *in, const VexGuestLayout *layout, const VexGuestExtents *extents);
Bool program_request(ThreadId thread, const UWord *arguments);
void program_finish(void);
