// Built by coverage.rs: plain, with NEW, and with DEPENDENCY as the assembly that the other two need. Each type holds a
// change that is easy to overlook, or code that must not show as one.
using System;
using System.IO;
using System.Runtime.CompilerServices;
using System.Runtime.Intrinsics;
using System.Runtime.Intrinsics.X86;

#if DEPENDENCY
public struct Money { public long Cents; public static long Round(long cents) => cents & ~7; }
#else

internal static class Edit
{
#if NEW
    public static object Of(int x) => x;
#else
    public static object Of(int x) => null;
#endif
}

public interface IRun { object Run(int x); }
public sealed class Implicit : IRun { public object Run(int x) => Edit.Of(x); }
public class Explicit : IRun { object IRun.Run(int x) => Edit.Of(x); }
public struct Struct : IRun { public object Run(int x) => Edit.Of(x); }
public class Base { public virtual object Run(int x) => Edit.Of(x); }
public class Derived : Base { public override object Run(int x) => Edit.Of(x); }
public class Plain { public object Run(int x) => Edit.Of(x); }
public class Generic<T> : IRun { public object Run(int x) => Edit.Of(x); }
public interface IDefault { object Run(int x) => Edit.Of(x); }

public interface IRate { long Apply(long cents); }
public struct Retail : IRate { public long Apply(long cents) => cents * 3; }
public struct NeverPassed : IRate { public long Apply(long cents) => cents * 5; }
public interface IOperator<T> { static abstract T Apply(T x); }
public struct Identity<T> : IOperator<T> { public static T Apply(T x) => x; }
public interface IUnimplemented { static abstract int Size { get; } }
public struct AsBase { }
public struct AsCallee { }
public struct AsOverride { }
public class Store<T> { public object Uncalled(int x) => Edit.Of(x); }
public class Shop : Store<AsBase> { }
public interface IVisitor { object Visit<T>(int x); }
public struct Visitor : IVisitor { object IVisitor.Visit<T>(int x) => Edit.Of(x); }

public static class Till
{
    public static object Price<T>(T rate) where T : struct, IRate => Edit.Of((int)rate.Apply(2));
    public static object Checkout() => Price(new Retail());
    public static object Map<T, TOperator>(int x) where TOperator : struct, IOperator<T> => Edit.Of(x);
    public static object Shared<T>() where T : IUnimplemented => Edit.Of(T.Size);
    public static object Inner<T>(int x) => Edit.Of(x);
    public static object Outer<T>(int x) => Inner<(T, T)>(x);
    public static object Calls(IVisitor visitor) => Outer<AsCallee>(1) ?? visitor.Visit<AsOverride>(2);
    public static int Endless<T>(int x) => x == 0 ? 0 : Endless<(T, T)>(x - 1) + Endless<(T, int)>(x - 1);
}

public static class Impossible
{
#if NEW
    public static string Renumbers() => "the tokens of what follows".ToUpperInvariant();
    public static int Edited<T>() where T : struct, IUnimplemented => T.Size * 2;
#else
    public static int Edited<T>() where T : struct, IUnimplemented => T.Size * 3;
#endif
    public static string Same<T>() where T : struct, IUnimplemented => T.Size.ToString("a format");
}

public static class Text
{
    private const string Start = "SELECT id, name, created, updated, owner FROM items WHERE ";
#if NEW
    public static string Query() => Start + "owner != @me";
    public static int Check(int x) => x >= 0 ? x : throw new ArgumentException("negative");
#else
    public static string Query() => Start + "owner == @me";
    public static int Check(int x) => x >= 0 ? x : throw new ArgumentException("positive");
#endif
}

public static class Paired
{
#if NEW
    [MethodImpl(MethodImplOptions.NoOptimization)]
#endif
    public static long Tier(int[] a) { long s = 0; foreach (int x in a) s += x; return s; }
#if NEW
    public static long Signature(long[] a, bool check = true) { long s = 0; foreach (long x in a) foreach (long y in a) s += check ? x / (y | 1) : x; return s; }
    public static int Fields(string s) => s.Split(';').Length;
#else
    public static long Signature(long[] a) { long s = 0; foreach (long x in a) s += x; return s; }
    public static int Columns(string s) => s.AsSpan().Count(';') + 1;
#endif
}

public static class Dependent
{
#if NEW
    public static long Total(int n) { Money m = default; for (int i = 1; i < n; i++) m.Cents += n / i; return m.Cents; }
#else
    public static long Total(int n) { Money m = default; m.Cents = n; return m.Cents; }
#endif
}

public static class PartlyDependent
{
    public static long Total<T>(long n)
    {
        if (typeof(T) == typeof(int)) return Money.Round(n);
        return 0;
    }
}

// These numbers lie where the system maps memory.
public static class Large
{
#if NEW
    private const int Days = 150;
#else
    private const int Days = 120;
#endif
    private static long Ticks() => Days * TimeSpan.TicksPerDay;
    public static TimeSpan Folded() => TimeSpan.FromDays(Days);
    public static long Inlined(long x) => x ^ Ticks();
}

// With so many arguments, the runtime passes the instantiation through a stub, which has addresses in its IL.
public static class Stubbed
{
    public static object Last<T>(long a, long b, long c, long d, (long, T) value) => value.Item2;
}

public static class First { [ThreadStatic] public static object Reference; [ThreadStatic] public static int Number; }
public static class Second { [ThreadStatic] public static object Reference; [ThreadStatic] public static int Number; }

public static class PerThread
{
#if NEW
    public static object Reference() => Second.Reference;
    public static int Number() => Second.Number;
#else
    public static object Reference() => First.Reference;
    public static int Number() => First.Number;
#endif
    public static object SameReference() => First.Reference;
    public static int SameNumber() => First.Number;
}

// What the first method looks up moves the slots of the others in the class's dictionary.
public class Bag<T> where T : class
{
#if NEW
    public Type[] Edited() => [typeof(T[][]), typeof(T[,]), typeof(Lazy<T>), typeof(Func<T>), typeof(Action<T>), typeof(Predicate<T>), typeof(Tuple<T>), typeof(Func<T, T>), typeof(Action<T, T>), typeof(Tuple<T, T>)];
#else
    public Type[] Edited() => [];
#endif
    public object Make() => new T[3];
    public int Compare(IComparable<T> x) => x.CompareTo(null);
}

public static class Isa
{
#if NEW
    public static int Wide(ref int p) => Avx512F.IsSupported ? Vector512.Sum(Vector512.LoadUnsafe(ref p) / Vector512.LoadUnsafe(ref p, 16)) : p;
    public static int Sse(ref int p) => Avx2.IsSupported ? p : p / Unsafe.Add(ref p, 1);
#else
    public static int Wide(ref int p) => Avx512F.IsSupported ? Vector512.Sum(Vector512.LoadUnsafe(ref p)) : p;
    public static int Sse(ref int p) => Avx2.IsSupported ? p : p + 1;
#endif
}

public static class Data
{
    private static ReadOnlySpan<long> Longs => [11, 22, 33, 44];
    public static int[] Ints() => new[] { 1, 2, 3, 4, 5, 6, 7, 8 };
    public static long Look(int i) => Longs[i & 3];
}

public static class Startup
{
#if NEW
    private static readonly int Divisor = int.Parse("3");
#else
    private static readonly int Divisor = int.Parse("8");
#endif

    static Startup() => File.WriteAllText("constructor ran", "");

    [ModuleInitializer]
    internal static void Initialize() => File.WriteAllText("initialiser ran", "");

    public static int Divide(int x) => x / Divisor;
}
#endif
