// Times loops that are entered only once, and so never reach tier 1 unless their frames are replaced on the stack.
// Prints a line for each: its name, its CPU milliseconds, and a checksum.
using System;
using System.Collections.Generic;
using System.Linq;

static class Once
{
    interface IShape { long Area(); }
    class Square(int side) : IShape { public long Area() => side * side; }

    const int Rounds = 50_000, Items = 1000;
    static readonly int Modulus = int.Parse("1000");

    static long Interface(IShape[] shapes)
    {
        long sum = 0;
        for (int round = 0; round < Rounds; round++)
            foreach (IShape shape in shapes) sum += shape.Area();
        return sum;
    }

    static long Foreach(IEnumerable<int> numbers)
    {
        long sum = 0;
        for (int round = 0; round < Rounds; round++)
            foreach (int n in numbers) sum += n;
        return sum;
    }

    static long ReadOnlyStatic()
    {
        long sum = 0;
        for (int i = 0; i < Rounds * Items; i++) sum += i % Modulus;
        return sum;
    }

    static long Dictionary(Dictionary<int, int> latest)
    {
        long sum = 0;
        for (int i = 0; i < Rounds * Items / 5; i++) { latest[i & 1023] = i; sum += latest[i & 511]; }
        return sum;
    }

    static long Delegate(Func<int, int> function)
    {
        long sum = 0;
        for (int i = 0; i < Rounds * Items; i++) sum += function(i);
        return sum;
    }

    static void Time(string name, Func<long> run)
    {
        TimeSpan start = Environment.CpuUsage.TotalTime;
        long checksum = run();
        Console.WriteLine(FormattableString.Invariant($"{name} {(Environment.CpuUsage.TotalTime - start).TotalMilliseconds} {checksum}"));
    }

    static void Main()
    {
        List<int> numbers = [.. Enumerable.Range(0, Items)];
        IShape[] shapes = [.. numbers.Select(n => new Square(n))];
        Time(nameof(Interface), () => Interface(shapes));
        Time(nameof(Foreach), () => Foreach(numbers));
        Time(nameof(ReadOnlyStatic), ReadOnlyStatic);
        Time(nameof(Dictionary), () => Dictionary([]));
        Time(nameof(Delegate), () => Delegate(n => n * 3));
    }
}
