// What every generated program shares. Each prints its name and a checksum of all that it observed.
// Usage: dotnet Batch.dll [--trace] [NAME]..., where --trace prints each observation and its source line.
#pragma warning disable
using System;
using System.Collections.Generic;
using System.Diagnostics.CodeAnalysis;
using System.Numerics;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Intrinsics;
using System.Threading;
using static Runtime;

struct Pair<A, B>
{
    public A F0;
    public B F1;
}

sealed class Thrown(int code) : Exception { public readonly int Code = code; }

interface ICell<T>
{
    [UnscopedRef] ref T Slot();
    [UnscopedRef] void Lend(out Span<T> span);
}

struct Cell<T>(T value) : ICell<T>
{
    T value = value;

    [UnscopedRef] public ref T Slot() => ref value;
    [UnscopedRef] public void Lend(out Span<T> span) => span = new(ref value);
}

interface IOp { int Apply(int x); }

class Adder(int n) : IOp
{
    public int N = n;
    public object Tag;

    public virtual int Apply(int x) => x + N++;
    public int Plain(int x) => x - N--;
}

sealed class Doubler(int n) : Adder(n) { public override int Apply(int x) => 2 * x + N; }
sealed class Thrower : IOp { public int Apply(int x) => (x & 3) == 0 ? throw new Thrown(x) : x; }
struct Counter(int n) : IOp { public int Apply(int x) => x ^ n++; }

// With a class for T its code is shared, and needs to be told the instantiation.
struct Holder<T>(T value, int n) : IOp
{
    public int Apply(int x) => x + n++ + (typeof(T) == typeof(string) ? ((string)(object)value).Length : 1);
    public static Func<int, int> Describing(T seen) => x => seen is List<T> ? 0 : x + typeof(T).Name.Length;
}

interface IPick<T>
{
    int Pick();
    Pair<T, long> Paired(int k) => new() { F1 = k + typeof(T).Name.Length };
}

// In shared code, a guard for its class does not say which of the two interfaces is meant.
sealed class Twofold : IPick<string>, IPick<Uri>
{
    int IPick<string>.Pick() => 1;
    int IPick<Uri>.Pick() => 2;
    Pair<Uri, long> IPick<Uri>.Paired(int k) => new() { F1 = -k };
}

// A value that another thread changes for as long as this lives.
sealed class Racing<T> : IDisposable
{
    public T Value, Copy;
    public int Two = 2;

    readonly Thread writer;
    volatile bool started, done;

    public Racing(Action<Racing<T>> change)
    {
        writer = new(() => { for (started = true; !done;) change(this); });
        writer.Start();
        while (!started) Thread.Yield();
    }

    public bool Always(Func<Racing<T>, bool> test)
    {
        for (int i = 0; i < 300; i++) if (!test(this)) return false;
        return true;
    }

    public void Dispose()
    {
        done = true;
        writer.Join();
    }
}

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

    // Three ways to get a reference into a new box, which must then be on the heap.
    [MethodImpl(Inline)] public static ref T InBox<T>(T value) => ref ((ICell<T>)new Cell<T>(value)).Slot();
    [MethodImpl(Keep)] public static ref T InCalleesBox<T>(T value) => ref ((ICell<T>)new Cell<T>(value)).Slot();

    [MethodImpl(Keep)]
    public static ref T InLentBox<T>(T value)
    {
        ((ICell<T>)new Cell<T>(value)).Lend(out Span<T> span);
        return ref span[0];
    }

    // Each program runs twice.
    public static int Round;

    public static int AllowCollection(int k) { collectionsLeft = Round > 0 && k % 4 == 3 ? 1 : 0; return k; }
    [MethodImpl(Inline)] public static bool Usual(int k) => Round == 0 || k % 3 == 0;
    [MethodImpl(Keep)] public static string Young(int n) => new('y', 1 + (n & 7));
    [MethodImpl(Inline)] public static Func<int, int> Adding(int n) => x => x + n;
    [MethodImpl(Inline)] public static Func<int, int> Counting(string text) { int calls = 0; return x => x + text.Length + calls++; }
    [MethodImpl(Keep)] public static int Ask<T>(IPick<T> pick, int k) => pick.Pick() + 4 * (int)pick.Paired(k).F1;
    [MethodImpl(Keep)] public static int CountOf<T>(IEnumerable<T> items) { int n = 0; foreach (T item in items) n += item is null ? 1 : 2; return n; }
    public static IEnumerable<int> Upto(int count) { for (int i = 0; i < count; i++) yield return i; }

    // Where methods are promoted after a few calls, the second round runs code that was made for the profile of the first.
    static void AwaitTier1()
    {
        if (Environment.GetEnvironmentVariable("DOTNET_TC_CallCountThreshold") is null) return;
        for (long seen = -1; seen != (seen = System.Runtime.JitInfo.GetCompiledMethodCount());) Thread.Sleep(30);
    }

    static readonly Dictionary<Type, Delegate> tailCallers = [];

    // A method that hands its arguments on with `tail.`, as F# does. For an interface's method, it boxes the first.
    public static D Tail<D>(Type owner, string name) where D : Delegate
    {
        if (tailCallers.TryGetValue(typeof(D), out Delegate known)) return (D)known;
        MethodInfo shape = typeof(D).GetMethod("Invoke");
        Type[] parameters = Array.ConvertAll(shape.GetParameters(), parameter => parameter.ParameterType);
        DynamicMethod method = new(typeof(D).FullName, shape.ReturnType, parameters, owner.Module, skipVisibility: true);
        ILGenerator il = method.GetILGenerator();
        for (short i = 0; i < parameters.Length; i++)
        {
            il.Emit(OpCodes.Ldarg, i);
            if (i == 0 && owner.IsInterface) il.Emit(OpCodes.Box, parameters[0]);
        }
        il.Emit(OpCodes.Tailcall);
        il.Emit(owner.IsInterface ? OpCodes.Callvirt : OpCodes.Call, owner.GetMethod(name, 0, parameters[(owner.IsInterface ? 1 : 0)..]));
        il.Emit(OpCodes.Ret);
        return (D)(tailCallers[typeof(D)] = method.CreateDelegate<D>());
    }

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
            Action run = Type.GetType(name + ".Program").GetMethod("Run").CreateDelegate<Action>();
            (checksum, collectionsLeft, Round) = (0, 0, 0);
            run();
            AwaitTier1();
            (collectionsLeft, Round) = (12, 1);
            run();
            Console.WriteLine(name + " " + checksum.ToString("x16"));
        }
    }
}
