// Built plain and with -define:NEW. Code that a method runs although it does not name it, or names it ambiguously.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Threading.Tasks;

public static class Reached
{
    public static object Kept;
#if NEW
    public static async Task Awaits(int n) { await Task.Yield(); Kept = n; }
    public static IEnumerable<int> Yields(int n) { Kept = n; yield return n; }
    public static void Grows(ref int[] items, int n) => Array.Resize(ref items, n);
    public static void Finally(int[] items) { try { items[3] = 1; } finally { Kept = new object(); } }
#else
    public static async Task Awaits(int n) { await Task.Yield(); }
    public static IEnumerable<int> Yields(int n) { yield return n; }
    public static void Grows(ref int[] items, int n) { }
    public static void Finally(int[] items) { items[3] = 1; Kept = new object(); }
#endif

    public static void Overloaded(ref long x) => Take(ref x);
    [MethodImpl(MethodImplOptions.NoInlining)] static void Take(ref int x) { }
    [MethodImpl(MethodImplOptions.NoInlining)] static void Take(ref long x) => Kept = x;
}

// What matters here is on which paths a site lies.
public static class Branches
{
#if NEW
    public static object Swap(int n, bool rare) => n;
    public static Action<int> Lambda() => static x => Reached.Kept = x;
    public static int Caught(int x) { try { if (x > 0) throw new Exception("x"); return 0; } catch { return 1; } }
    public static object Uncached(bool b) { if (b) return new Version(1, 0); return new Version(2, 0); }

    public static int SameIndex(int[] a, int i, bool b) { if (b) return a[i] + 1; return a[i] * 7; }
    public static object SameNew(bool b) { if (b) return new Version(1, 0); return new Version(2, 0); }
    public static async Task SameAsync(int x) { if (x < 0) throw new Exception("x"); await Task.Yield(); }
#else
    public static object Swap(int n, bool rare) => rare ? new Exception() : null;
    public static Action<int> Lambda() => static x => Reached.Kept = null;
    public static int Caught(int x) => x > 0 ? 1 : 0;
    public static object Uncached(bool b) => b ? new Version(1, 0) : Reached.Kept;

    public static int SameIndex(int[] a, int i, bool b) { int v = a[i]; if (b) return v + 1; return v * 7; }
    public static object SameNew(bool b) => new Version(b ? 1 : 2, 0);
    public static async Task SameAsync(int x) { await Task.Yield(); }
#endif
}
