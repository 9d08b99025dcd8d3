// What every generated program shares. Each prints its name and a checksum of all that it observed.
// Usage: dotnet Batch.dll [--trace] [NAME]..., where --trace prints each observation and its source line.
#pragma warning disable
using System;
using System.Numerics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Intrinsics;
using static Runtime;

struct Pair<A, B>
{
    public A F0;
    public B F1;
}

sealed class Thrown(int code) : Exception { public readonly int Code = code; }

static partial class Runtime
{
    public const MethodImplOptions Keep = MethodImplOptions.NoInlining, Inline = MethodImplOptions.AggressiveInlining;

    static ulong checksum;
    static int collectionsLeft;
    static bool trace;

    [MethodImpl(Keep)]
    public static void See(long value, [CallerLineNumber] int line = 0)
    {
        checksum = (checksum ^ (ulong)value) * 0x100000001B3 + (checksum >> 31) + 1;
        if (trace) Console.WriteLine("line " + line + ": " + value.ToString("x"));
    }

    public static void See(double value, [CallerLineNumber] int line = 0) => See(BitConverter.DoubleToInt64Bits(Tame(value)), line);
    public static void See(bool value, [CallerLineNumber] int line = 0) => See(value ? 1 : 0, line);
    public static void See(Exception error, [CallerLineNumber] int line = 0) => See(error is Thrown thrown ? thrown.Code : error.HResult, line);

    public static void See(Vector128<int> value, [CallerLineNumber] int line = 0)
    {
        for (int i = 0; i < 4; i++) See(value[i], line);
    }

    // The bits of a computed NaN depend on operand order, which a compiler may choose.
    public static double Tame(double value) => value == value ? value : 0.75;
    public static float Tame(float value) => value == value ? value : 0.75f;

    [MethodImpl(Keep)] public static T Opaque<T>(T value) => value;
    [MethodImpl(Inline)] public static T Same<T>(T value) => value;
    [MethodImpl(Keep)] public static ref T Escape<T>(ref T location) => ref location;
    [MethodImpl(Inline)] public static ref T Pick<T>(bool first, ref T a, ref T b) => ref first ? ref a : ref b;
    [MethodImpl(Inline)] public static void Swap<T>(ref T a, ref T b) { T kept = a; a = b; b = kept; }

    // Moves the young objects and overwrites where they were, so that an unreported reference goes stale.
    [MethodImpl(Keep)]
    public static T Collect<T>(T value)
    {
        if (collectionsLeft-- <= 0) return value;
        GC.Collect(1, GCCollectionMode.Forced, blocking: true, compacting: true);
        Opaque(new long[512]).AsSpan().Fill(-1);
        return value;
    }

    static void Main(string[] arguments)
    {
        trace = Array.IndexOf(arguments, "--trace") >= 0;
        bool all = arguments.Length == (trace ? 1 : 0);
        foreach (string name in Programs.Split(' '))
        {
            if (!all && Array.IndexOf(arguments, name) < 0) continue;
            (checksum, collectionsLeft) = (0, 12);
            Type.GetType(name + ".Program").GetMethod("Run").CreateDelegate<Action>()();
            Console.WriteLine(name + " " + checksum.ToString("x16"));
        }
    }
}
