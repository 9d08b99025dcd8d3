// The driver behind `jit-replay collect --pmi`. scripts/build-pmi builds Pmi.dll from these files.
//
//   identify FILE...                                      one line each: MVID, tab, name; or tab, what is wrong with it
//   prepare PROGRESS NOTES FIRST END (FILE MVID)... -- REFERENCE...     compiles the methods numbered FIRST to END - 1
//   prepare-warm ...                                      the same, after WarmUp
//
// `prepare` uses System.Private.CoreLib alone. Code of another framework assembly would be recorded as if it came
// from a file of the same name that the user gave.
using System;

internal static class Program
{
    private static void Main(string[] arguments)
    {
        if (arguments[0] == "identify")
        {
            Identity.Print(arguments[1..]);
            return;
        }
        int separator = Array.IndexOf(arguments, "--");
        var reports = new Reports(arguments[1], arguments[2]);
        if (arguments[0] == "prepare-warm")
            WarmUp.Run(reports);
        var preparer = new Preparer(reports, int.Parse(arguments[3]), int.Parse(arguments[4]));
        string[] files = arguments[5..separator];
        var loader = new Loader(files, arguments[(separator + 1)..], reports);
        for (int index = 0; index < files.Length; index += 2)
        {
            if (loader.LoadExactly(files[index], Guid.Parse(files[index + 1])) is { } assembly)
                preparer.Prepare(assembly, index / 2);
        }
        reports.Finish();
        // A module initialiser may have started a thread.
        Environment.Exit(0);
    }
}
