// Built plain and with -define:NEW, for .NET 8 and later. A line that a test expects a finding on ends in its label.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Edits;

// No edit here is a change for the worse.
public static class Harmless
{
#if NEW
    static readonly List<int> Table = Build();
    static List<int> Build() => new() { 1, 2, 3 };

    public static int Checked(int x) { if (x < 0) Fail($"{x} is negative", x); return x; }
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Fail(string message, object value) => throw new ArgumentOutOfRangeException("x", value, message);

    public static int[] Extracted(int n) => Make(n);
    static int[] Make(int n) { try { return new int[n]; } catch (OverflowException) { return null; } }

    public static Func<int, int> Lambda() => x => x + 1;
#else
    static readonly List<int> Table = null;

    public static int Checked(int x) => x;

    public static int[] Extracted(int n) { try { return new int[n]; } catch (OverflowException) { return null; } }

    public static Func<int, int> Lambda() => null;
#endif
    public static object Get() => Table;

    [MethodImpl(MethodImplOptions.NoInlining)] static int Left(int x) => x;
    [MethodImpl(MethodImplOptions.NoInlining)] static int Right(int x) => -x;
    public static int Dispatch(int x) { if (typeof(int).IsValueType == (Version == 1)) return Left(x); return Right(x); }

    // It is inlined only in the new build, and has the same range check either way.
    public static int Joined(int[] items) => Third(items) + 1;
#if NEW
    const int Version = 2;
#else
    const int Version = 1;
    [MethodImpl(MethodImplOptions.NoInlining)]
#endif
    static int Third(int[] items) => items[2];
}

// The code has nothing but an address for each of these.
public static class Hidden
{
    public static int Left, Right;
    public sealed class First { }
    public sealed class Second { }
#if NEW
    public static string Literal() => "after";
    public static int Static() => Right;
    public static bool Class(object value) => value is Second;
    [DllImport("libc", EntryPoint = "getppid")] public static extern int Process();
    public static ReadOnlySpan<byte> Data => [1, 2, 4];
#else
    public static string Literal() => "before";
    public static int Static() => Left;
    public static bool Class(object value) => value is First;
    [DllImport("libc", EntryPoint = "getpid")] public static extern int Process();
    public static ReadOnlySpan<byte> Data => [1, 2, 3];
#endif
    public static string Inlines() => Literal();
}

public static class Deep
{
    public static object Kept;

    public static void Outer(int n)
    {
        for (int i = 0; i < n; i++)
            Middle(i); // outer
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Middle(int i) => Inner(i);

    static void Inner(int i)
    {
#if NEW
        Kept = i; // inner
#endif
    }

    public static int Guarded(int x) => Guard(x) + 1; // guarded
#if NEW
    static int Guard(int x) { try { return 100 / x; } catch (DivideByZeroException) { return 0; } }
#else
    static int Guard(int x) => 100 / x;
#endif
}

public static class Contract
{
    public static int Clean(ReadOnlySpan<int> items) => Sum(items) + 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Sum(ReadOnlySpan<int> items) { int sum = 0; foreach (int item in items) sum += item; return sum; }

    public static int Virtual(IComparable<int> value) => value.CompareTo(1); // virtual

    public static int Outside(ReadOnlySpan<byte> text) => text.IndexOf((byte)'a');
}
