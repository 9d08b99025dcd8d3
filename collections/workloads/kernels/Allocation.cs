// Objects that need not be on the heap, and enumeration through interfaces.
[Kernels]
static class Allocation
{
    sealed record Point(int X, int Y) { public Point Plus(Point other) => new(X + other.X, Y + other.Y); }

    static int[] numbers = Harness.Numbers(1000, 100);
    static IEnumerable<int> array = numbers, list = numbers.ToList(), few = numbers.Take(4).ToList();
    static IEnumerable<string> names = numbers.Select(n => n.ToString()).ToList();

    public static long ForeachArray() { long sum = 0; foreach (int n in array) sum += n; return sum; }
    public static long ForeachList() { long sum = 0; foreach (int n in list) sum += n; return sum; }
    public static long ForeachStrings() { long sum = 0; foreach (string name in names) sum += name.Length; return sum; }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Total(IEnumerable<int> items) { long sum = 0; foreach (int n in items) sum += n; return sum; }
    public static long ForeachShort() { long sum = 0; for (int i = 0; i < 300; i++) sum += Total(few); return sum; }

    static IEnumerable<int> Evens(int[] items) { foreach (int n in items) if (n % 2 == 0) yield return n; }
    public static long Iterator() { long sum = 0; foreach (int n in Evens(numbers)) sum += n; return sum; }

    public static long Linq() => numbers.Where(n => n % 3 != 0).Select(n => n * 2L).Sum() + list.Count(n => n > 50);

    public static long Objects()
    {
        long sum = 0;
        foreach (int n in numbers) { Point moved = new Point(n, 1).Plus(new Point(2, n)); sum += moved.X * moved.Y; }
        return sum;
    }

    static int Weigh(object item) => item is int n ? n : item.GetHashCode();
    public static long Boxes() { long sum = 0; foreach (int n in numbers) sum += Weigh(n); return sum; }

    static int Twice(Func<int, int> function, int n) => function(function(n));
    public static long Closures() { long sum = 0; foreach (int n in numbers) sum += Twice(x => x + n, 3); return sum; }

    public static long SmallArrays()
    {
        long sum = 0;
        foreach (int n in numbers) { int[] corners = [n, n + 1, n * 2, 7]; sum += corners[n & 3]; }
        return sum;
    }
}
