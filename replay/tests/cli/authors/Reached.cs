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
