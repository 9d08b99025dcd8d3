// A program for the tests of `collect` and `run`. Its first argument says what it does.
using System;
using System.Diagnostics;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Threading;

interface IShape { int Area(); }
sealed class Square(int side) : IShape { public int Area() => side * side; }
sealed class Line : IShape { public int Area() => 0; }

sealed class Box<T>(T value) { public T Value() => value; }

static class Subject
{
    static int Main(string[] arguments)
    {
        switch (arguments[0])
        {
            case "tiers":
                Console.WriteLine(LongLoop());
                // Methods reach tier 1 on a background thread, so this goes on until the stack shows inlining.
                for (var clock = Stopwatch.StartNew(); !Hot(new Square(3)) && clock.Elapsed.TotalSeconds < 60;) { }
                return 0;
            case "parent":
                Process.Start(Environment.ProcessPath, [typeof(Subject).Assembly.Location, "child"]).WaitForExit();
                Console.Error.WriteLine("to standard error");
                return 7;
            case "child":
                Console.WriteLine(InChild(Console.ReadLine()));
                return 0;
            case "crash":
                Console.WriteLine(Add(1, 2));
                Process.GetCurrentProcess().Kill();
                return 0;
            default:
                Console.WriteLine(Environment.ProcessId);
                Thread.Sleep(TimeSpan.FromMinutes(1));
                return 0;
        }
    }

    static long LongLoop()
    {
        long sum = 0;
        for (int i = 0; i < 1_000_000; i++) sum += i;
        return sum;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static bool Hot(IShape shape) => shape.Area() == 9 && Inlined();

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static bool Inlined() => !new StackTrace().GetFrames().Any(frame => frame.GetMethod().Name == nameof(Inlined));

    static string InChild(string line) => "child read " + line;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Add(int left, int right) => left + right;

    static T Larger<T>(T left, T right) where T : IComparable<T> => left.CompareTo(right) > 0 ? left : right;

    static double Kinds(bool a, char b, sbyte c, byte d, short e, ushort f, uint g, ulong h, nint i, nuint j, float k,
        int[,] l, Box<string>[][] m, ref Guid n, DayOfWeek o, (long, object) p) => k;
}
