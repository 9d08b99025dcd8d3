// Times small kernels in their steady state, once tiered compilation has nothing left to do.
// Usage: dotnet Kernels.dll [PREFIX | -PREFIX]..., where a prefix selects or excludes `Class.Method` names.
// A kernel is a public static method of a [Kernels] class that takes some microseconds and returns a checksum, the same
// in each call. Prints a line for each: its name, the nanoseconds of a call in the fastest batch, and the checksum.
global using System;
global using System.Collections.Generic;
global using System.Linq;
global using System.Runtime.CompilerServices;
using System.Diagnostics;
using System.Reflection;
using System.Runtime;
using System.Threading;

[AttributeUsage(AttributeTargets.Class)]
sealed class KernelsAttribute : Attribute;

static class Harness
{
    // The runtime promotes a method after 30 calls, and counts them only after 100 ms without new code.
    const int CallsPerRound = 40;
    const int PauseMilliseconds = 250;
    const int QuietRounds = 3;
    const int Batches = 15;
    static readonly long BatchTicks = Stopwatch.Frequency / 400;

    sealed record Kernel(string Name, Func<long> Run)
    {
        public readonly long Checksum = Run();
        public double Nanoseconds = double.MaxValue;
    }

    static void Main(string[] prefixes)
    {
        Kernel[] kernels = [.. from type in typeof(Harness).Assembly.GetTypes()
            where type.IsDefined(typeof(KernelsAttribute))
            from method in type.GetMethods(BindingFlags.Public | BindingFlags.Static)
            let name = $"{type.Name}.{method.Name}"
            where IsSelected(name, prefixes)
            select new Kernel(name, method.CreateDelegate<Func<long>>())];
        WarmUp(kernels);
        // Taking turns spreads a disturbance over all the kernels.
        for (int batch = 0; batch < Batches; batch++)
            foreach (Kernel kernel in kernels)
                kernel.Nanoseconds = Math.Min(kernel.Nanoseconds, Time(kernel));
        foreach (Kernel kernel in kernels)
            Console.WriteLine(FormattableString.Invariant($"{kernel.Name} {kernel.Nanoseconds:F0} {kernel.Checksum}"));
    }

    static bool IsSelected(string name, string[] prefixes) =>
        !prefixes.Any(("-" + name).StartsWith) && (prefixes.Any(name.StartsWith) || prefixes.All(prefix => prefix[0] == '-'));

    [MethodImpl(MethodImplOptions.NoOptimization)]
    static void WarmUp(Kernel[] kernels)
    {
        for (int quiet = 0; quiet < QuietRounds;)
        {
            long compiled = JitInfo.GetCompiledMethodCount();
            foreach (Kernel kernel in kernels)
                for (int call = 0; call < CallsPerRound; call++)
                    Call(kernel);
            Thread.Sleep(PauseMilliseconds);
            quiet = JitInfo.GetCompiledMethodCount() == compiled ? quiet + 1 : 0;
        }
    }

    [MethodImpl(MethodImplOptions.NoOptimization)]
    static double Time(Kernel kernel)
    {
        long start = Stopwatch.GetTimestamp(), elapsed, calls = 0;
        do
        {
            Call(kernel);
            calls++;
        }
        while ((elapsed = Stopwatch.GetTimestamp() - start) < BatchTicks);
        return elapsed * 1e9 / Stopwatch.Frequency / calls;
    }

    [MethodImpl(MethodImplOptions.NoOptimization)]
    static void Call(Kernel kernel)
    {
        if (kernel.Run() != kernel.Checksum)
            throw new InvalidOperationException($"{kernel.Name} changed its result");
    }

    public static int[] Numbers(int count, int limit)
    {
        Random random = new(count);
        return [.. Enumerable.Range(0, count).Select(_ => random.Next(limit))];
    }
}
