// Runs a program's entry point several times in one process, so that it can be timed once all its code is compiled.
// Usage: dotnet Repeat.dll TIMES PROGRAM.dll [ARGUMENT]...
// Prints the CPU seconds of the fastest run, then the seconds that the runtime spent in its JIT over all of them.
using System;
using System.IO;
using System.Reflection;
using System.Runtime;
using System.Threading;

static class Repeat
{
    static int Main(string[] arguments)
    {
        MethodInfo entry = Assembly.LoadFrom(arguments[1]).EntryPoint;
        TextWriter output = Console.Out;
        TimeSpan fastest = TimeSpan.MaxValue;
        Console.SetOut(TextWriter.Null);
        for (int run = 0; run < int.Parse(arguments[0]); run++)
        {
            TimeSpan start = Environment.CpuUsage.TotalTime;
            if (entry.Invoke(null, [arguments[2..]]) is int status and not 0)
                return status;
            TimeSpan taken = Environment.CpuUsage.TotalTime - start;
            fastest = taken < fastest ? taken : fastest;
            AwaitTiering();
        }
        output.WriteLine(FormattableString.Invariant($"{fastest.TotalSeconds} {JitInfo.GetCompilationTime().TotalSeconds}"));
        return 0;
    }

    // The runtime counts calls only after a pause, and compiles hot methods on a thread of its own.
    static void AwaitTiering()
    {
        for (long seen = -1; seen != JitInfo.GetCompiledMethodCount();)
        {
            seen = JitInfo.GetCompiledMethodCount();
            Thread.Sleep(500);
        }
    }
}
