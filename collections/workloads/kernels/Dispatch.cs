// Calls and casts whose targets only a profile shows.
[Kernels]
static class Dispatch
{
    interface IShape { long Area(); }
    interface INamed;
    abstract class Shape : IShape { public abstract long Area(); }
    class Square(int side) : Shape { public override long Area() => side * side; }
    class Oblong(int width, int height) : Shape, INamed { public override long Area() => width * height; }
    class Wedge(int width, int height) : Shape { public override long Area() => width * height / 2; }

    static int[] numbers = Harness.Numbers(2000, 100);
    static Shape[] squares = [.. numbers.Select(n => new Square(n))];
    static Shape[] mostlySquares = [.. numbers.Select(n => n < 90 ? new Square(n) : (Shape)new Oblong(n, 2))];
    static IShape[] interfaces = [.. squares];
    static IShape[] mixed = [.. numbers.Select((n, i) => (i % 3) switch { 0 => new Square(n), 1 => new Oblong(n, 2), _ => (IShape)new Wedge(n, 3) })];
    static object[] objects = [.. mostlySquares];
    static Func<int, int> step = n => n * 3 + 1;
    static IComparer<int> descending = Comparer<int>.Create((a, b) => b.CompareTo(a));
    static IReadOnlyList<int> list = numbers.ToList();

    public static long Interface() { long sum = 0; foreach (IShape shape in interfaces) sum += shape.Area(); return sum; }
    public static long Virtual() { long sum = 0; foreach (Shape shape in mostlySquares) sum += shape.Area(); return sum; }
    public static long ThreeClasses() { long sum = 0; foreach (IShape shape in mixed) sum += shape.Area(); return sum; }
    public static long Delegate() { long sum = 0; foreach (int n in numbers) sum += step(n); return sum; }

    static long AreaOf(IShape shape) => shape is null ? 0 : shape.Area();
    public static long ThroughAHelper() { long sum = 0; foreach (IShape shape in interfaces) sum += AreaOf(shape); return sum; }

    public static long Indexer()
    {
        IReadOnlyList<int> items = list;
        long sum = 0;
        for (int i = 0; i < items.Count; i++) sum += items[i];
        return sum;
    }

    public static long Casts()
    {
        long sum = 0;
        foreach (object item in objects) sum += item is INamed ? 1 : ((Shape)item).Area();
        return sum;
    }

    public static long Sort()
    {
        int[] copy = numbers[..300];
        Array.Sort(copy, descending);
        return copy[7];
    }

    static byte[] program = [.. numbers.Select((n, i) => (byte)(i % 8 == 7 ? n % 6 : 2))];

    public static long Switch()
    {
        long value = 1;
        foreach (byte op in program)
            value = op switch { 0 => value >> 1, 1 => value ^ 0x55, 2 => value + 7, 3 => value * 3, 4 => -value, _ => value & 0xFFFF };
        return value;
    }
}
