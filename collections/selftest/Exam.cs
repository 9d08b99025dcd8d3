// What the recorder's exam (collections/recorder/src/exam) asks the runtime about. It knows the right answers.

using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Intrinsics;

static class Exam
{
    // This is compiled and never run. The exam takes its types, its calls and its fields, each in this order.
    public static object[] Subjects(Base based, IShape shape, int[,] grid, Box<int> box, Box<long> other)
    {
        try
        {
            return
            [
                typeof(object), typeof(string), typeof(int), typeof(Color), typeof(Pair), typeof(Floats),
                typeof(int?), typeof(Base), typeof(Derived), typeof(IShape), typeof(int[]), typeof(int[,]),
                typeof(Box<int>), typeof(Box<>), typeof(Lazy), typeof(Vector128<int>),
                based.Grow(1), shape.Area(), Guarded(1), getpid(), grid[0, 0], Math.Sqrt(2), box.Get(), other.Get(),
                Shared<string>(),
                based.Count, Base.Seed, Base.Name, Base.PerThread, Lazy.Value,
                "literal",
            ];
        }
        finally { Base.PerThread++; }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Guarded(int divisor)
    {
        try { return 10 / divisor; }
        catch (DivideByZeroException) when (divisor == 0) { return -1; }
        finally { Base.PerThread++; }
    }

    [DllImport("libc")]
    public static extern int getpid();

    public static Type Shared<T>() => new T[0].GetType();
}

enum Color : short { Red, Green }

interface IShape { int Area(); }

struct Pair
{
    public object Second;
    public long First;
    public short Third { get; set; }
}

struct Floats : IShape
{
    public float X, Y;
    public int Area() => (int)(X * Y);
}

class Base
{
    public static readonly long Seed = long.Parse("42");
    public static readonly string Name = "base";
    [ThreadStatic] public static int PerThread;
    public int Count = 1;
    public virtual int Grow(int by) => Count + by;
}

sealed class Derived : Base, IShape
{
    public override int Grow(int by) => 2 * by;
    public int Area() => 6;
}

sealed class Box<T>
{
    public static int Count = 3;
    public T Value;
    public T Get() => Value;
}

// Its constructor never runs.
static class Lazy
{
    public static int Value;
    static Lazy() => Value = 1;
}
