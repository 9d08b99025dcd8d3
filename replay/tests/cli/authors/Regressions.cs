// Built plain and with -define:NEW. Each class has one regression, on the line that ends in the kind of finding for it.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Numerics;
using System.Runtime.CompilerServices;
using System.Runtime.Intrinsics;
using System.Text;
using System.Threading;
using System.Threading.Tasks;

namespace More;

public static class Interpolated
{
    public static bool Has(string name, int id, Span<char> buffer)
    {
        if (name is null)
            return false;
#if NEW
        return $"{name}:{id}".Length > 8; // allocation
#else
        return id.TryFormat(buffer, out int written) && name.Length + written > 7;
#endif
    }
}

public static class Params
{
    [MethodImpl(MethodImplOptions.NoInlining)]
#if NEW
    static int Max(params int[] values) => values.Length;
#else
    static int Max(params ReadOnlySpan<int> values) => values.Length;
#endif
    public static int Three(int a, int b, int c)
    {
        a++;
        return Max(a, b, c); // allocation
    }
}

public static class Enumerated
{
#if NEW
    public static int Count(IReadOnlyList<int> items)
#else
    public static int Count(List<int> items)
#endif
    {
        int count = 0;
        for (int i = 0; i < 100; i++)
            count += items[i]; // indirect_call
        return count;
    }
}

public static class Scalar
{
    public static int Sum(ref int first, nuint length)
    {
#if NEW
        int sum = 0;
        for (nuint i = 0; i < length; i++)
            sum += Unsafe.Add(ref first, i); // lost_vectors
        return sum;
#else
        var sum = Vector256<int>.Zero;
        for (nuint i = 0; i < length; i += 8)
            sum += Vector256.LoadUnsafe(ref first, i);
        return Vector256.Sum(sum);
#endif
    }
}

public sealed class Ring
{
    int next, size = 64;
    public int Advance()
    {
        next++;
#if NEW
        return next % size; // division
#else
        return next & (size - 1);
#endif
    }
}

public static class Sliced
{
    public static int Pairs(ReadOnlySpan<byte> data, ReadOnlySpan<byte> other, int k)
    {
        int sum = other[k];
        foreach (byte item in data)
        {
            sum += other[item];
#if NEW
            sum += data.Slice(item).Length; // range_check
#endif
            sum += other[sum & 63];
        }
        return sum;
    }
}

public static class Stackalloc
{
#if NEW
    static int Digits(int x) { Span<byte> buffer = stackalloc byte[x & 63]; return buffer.Length + x; }
#else
    static int Digits(int x) => (x & 63) + x;
#endif
    public static int Total(int[] items)
    {
        int total = 0;
        foreach (int item in items)
            total += Digits(item); // not_inlined
        return total;
    }
}

public sealed class Locked
{
    readonly object gate = new();
    int count;
    public void AddAll(int[] items)
    {
        foreach (int item in items)
        {
#if NEW
            lock (gate) count += item; // call
#else
            count += item;
#endif
        }
    }
}

public sealed class Counted
{
    int count;
    public void AddAll(int[] items)
    {
        foreach (int item in items)
#if NEW
            Interlocked.Add(ref count, item); // atomic
#else
            count += item;
#endif
    }
}

public struct Matrix { public double A, B, C, D, E, F, G, H, I; }

public static class ByValue
{
    [MethodImpl(MethodImplOptions.NoInlining)]
#if NEW
    static double Trace(Matrix m) => m.A + m.E + m.I;
#else
    static double Trace(in Matrix m) => m.A + m.E + m.I;
#endif
    public static double First(Matrix[] all)
    {
        int last = all.Length - 1;
        return Trace(all[last]) + 1; // struct_copy
    }
}

#if NEW
public sealed class Point { public int X, Y; }
#else
public struct Point { public int X, Y; }
#endif

public static class BecameClass
{
    public static Point Make(int x)
    {
        x *= 2;
        return new Point { X = x, Y = x }; // allocation
    }
}

public static class Asynchronous
{
#if NEW
    public static Task<long> Get(long x) => Task.FromResult(x + 1); // allocation
#else
    public static ValueTask<long> Get(long x) => new(x + 1);
#endif
}

public static class Iterator
{
#if NEW
    static IEnumerable<int> Evens(int n) { for (int i = 0; i < n; i += 2) yield return i; }
    public static int Sum(int n) { int sum = 0; foreach (int i in Evens(n)) sum += i; return sum; } // indirect_call
#else
    public static int Sum(int n) { int sum = 0; for (int i = 0; i < n; i += 2) sum += i; return sum; }
#endif
}

public static class Lowered
{
    public static bool Same(string left, string right)
    {
#if NEW
        return left.ToLowerInvariant() == right; // allocation
#else
        return string.Equals(left, right, StringComparison.OrdinalIgnoreCase);
#endif
    }
}

public static class Captured
{
    static readonly List<Func<int>> Later = new();
    public static int Fast(int x)
    {
        if (x > 0) // closure
            return x;
#if NEW
        Later.Add(() => x);
#else
        Later.Add(static () => 0);
#endif
        return 0;
    }
}

public static class Unconstrained
{
#if NEW
    static bool Same<T>(T a, T b) => Keep(a, b); // box
    [MethodImpl(MethodImplOptions.NoInlining)] static bool Keep(object a, object b) => a == b;
#else
    static bool Same<T>(T a, T b) where T : IEquatable<T> => a.Equals(b);
#endif
    public static bool Use(Guid a, Guid b) => Same(a, b);
}

public static class Regrown
{
    public static int Join(string[] parts)
    {
        int length = 0;
#if !NEW
        var text = new StringBuilder();
#endif
        foreach (string part in parts)
        {
#if NEW
            var text = new StringBuilder(); // allocation
#endif
            length += text.Clear().Append(part).Length;
        }
        return length;
    }
}

public static class Powered
{
    public static double Squares(double[] items)
    {
        double sum = 0;
        foreach (double item in items)
#if NEW
            sum += Math.Pow(item, 2.5); // call
#else
            sum += item * item * Math.Sqrt(item);
#endif
        return sum;
    }
}

public static class Materialised
{
    public static int First(ReadOnlySpan<byte> data, Dictionary<int, int> map)
    {
#if NEW
        return map.Keys.ToList()[0] + data.Length; // allocation
#else
        return map.Count + data.Length;
#endif
    }
}

public static class Nested
{
    public static int Duplicates(int[] items, HashSet<int> seen)
    {
        int count = 0;
        foreach (int item in items)
        {
#if NEW
            foreach (int other in items)
                count += other == item ? 1 : 0; // nested_loop
#else
            count += item & 1;
#endif
        }
        return count;
    }
}
