// Built several ways by codediff.rs. SHIFTED adds code that renumbers the tokens, lambdas and statics of the rest;
// EDITED changes one small method; CONSTRUCTED adds a static constructor; DEPENDENT needs another assembly.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Threading.Tasks;

#if DEPENDENCY
public struct Part { public int Value; }
#else

#if SHIFTED
public struct AddedGeneric<T> where T : struct, IDisposable
{
    public T Item;
    public void Dispose() => Item.Dispose();
}

public static class Added
{
    [ThreadStatic] private static int depth;
    [ThreadStatic] private static string label;
    private static readonly long Start = Environment.TickCount64;

    public static string Describe() => $"{label ??= "start"} at {depth++} since {Start + Settings.Limit}";
}
#endif

public static class Settings
{
    public static readonly int Limit = Environment.ProcessorCount > 0 ? 100 : 200;
}

public static class Counter
{
    public static int Value;

#if CONSTRUCTED
    static Counter() => Value = Environment.ProcessorCount;
#endif

    public static int Next() => ++Value;
}

public static class Library
{
    [ThreadStatic] private static int calls;
    [ThreadStatic] private static string scratch;

#if SHIFTED
    public static Func<int, int> AddedFirst() => x => x ^ 77;
#endif

#if EDITED
    public static int Scale(int x) => x * 7;
#else
    public static int Scale(int x) => x * 5;
#endif

    public static int Inlines(int x) => Scale(x) + 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Clamp(int x) => Math.Min(x, Settings.Limit);

    public static byte[] Rent() => System.Buffers.ArrayPool<byte>.Shared.Rent(8);

    public static int Count() => ++calls + (scratch ??= "scratch").Length;

    public static int Checked(object value) =>
        value is IComparable<int> number ? number.CompareTo(3) : throw new ArgumentException("not a number");

    public static Func<int, int>[] Lambdas(int captured) => [x => x + 11, x => x - 13, x => x * captured];

    public static int Local(int x)
    {
        Span<int> buffer = stackalloc int[x];
        return Twice(buffer.Length);

        [MethodImpl(MethodImplOptions.NoInlining)]
        static int Twice(int y) => y switch { 0 => 9, 1 => 4, 2 => 17, 3 => 2, _ => y * 2 };
    }

    public static IEnumerable<int> Sequence(int count)
    {
        for (int i = 0; i < count; i++)
            yield return i;
    }

    public static async Task<int> Later(Task<int> task)
    {
        try { return await task + 1; }
        catch (InvalidOperationException) { return -1; }
    }

#if DEPENDENT
    public static int Uses(Part part) => part.Value;
#endif

    public static void Main(string[] arguments)
    {
        if (arguments.Length > 0)
            RuntimeHelpers.RunClassConstructor(typeof(Settings).TypeHandle);
        Console.WriteLine(Clamp(5) + Count() + Checked(4) + Local(3) + Lambdas(2)[1](1));
    }
}
#endif
