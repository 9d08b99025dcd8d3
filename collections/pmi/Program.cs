// The driver behind `jit-replay collect --pmi`. scripts/build-pmi builds Pmi.dll from these files.
//
//   identify FILE...                     one line each: MVID, tab, name; or what the file is instead, tab, a sentence
//   plan (FILE MVID)... -- REFERENCE...  prints the methods of the files, and the instantiations to compile (Plan.cs)
//   describe GLOBS (FILE MVID)... -- REFERENCE...
//                                        the same, with source lines and what the IL names. GLOBS is empty, or has
//                                        a CLASS:METHOD for each line, and then other methods may be left out
//   prepare PLAN PROGRESS NOTES          has the runtime compile what a plan says
//   unpack PACKAGE FOLDER                takes the libraries out of a .nupkg
//
// Only `prepare` is recorded, and it uses System.Private.CoreLib alone. Code of another framework assembly would be
// recorded as if it came from a file of the same name that the user gave. A lone spread, [.. items], calls System.Linq.
using System;

namespace JitReplay.Driver;

internal static class Program
{
    private static void Main(string[] arguments)
    {
        if (arguments[0] == "identify")
            Identity.Print(arguments[1..]);
        else if (arguments[0] == "plan")
            Planner.Print(arguments[1..], globs: null);
        else if (arguments[0] == "describe")
            Planner.Print(arguments[2..], arguments[1].Split('\n', StringSplitOptions.RemoveEmptyEntries));
        else if (arguments[0] == "unpack")
            Package.Unpack(arguments[1], arguments[2]);
        else
            Preparer.Run(arguments[1], new Reports(arguments[2], arguments[3]));
        // A static constructor may have started a thread.
        Environment.Exit(0);
    }
}
