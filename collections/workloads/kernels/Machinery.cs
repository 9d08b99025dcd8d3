// Loops over arrays, recursion, and the runtime's services that a JIT can do inline.
using System.Runtime.InteropServices;

[Kernels]
static class Machinery
{
    record struct Point(int X, int Y, int Z);
    sealed record Tree(Tree Left, Tree Right, int Key);
    class Item;

    [DllImport("libc.so.6")] static extern int abs(int value);
    [ThreadStatic] static int ticks;
    [ThreadStatic] static List<int> scratch;

    static int count = 1000, side = 16;
    static int[] numbers = Harness.Numbers(count, 100), sums = new int[count];
    static double[][] matrix = [.. Enumerable.Range(0, side).Select(row => Enumerable.Range(row, side).Select(n => (double)n).ToArray())];
    static double[][] product = [.. matrix.Select(row => new double[side])];
    static Point[] points = [.. numbers.Select(n => new Point(n, n + 1, n + 2))];
    static Item[] items = [.. numbers.Select(_ => new Item())];
    static List<int> few = [1, 2, 3];
    static Tree tree = Grow(0, 1023);

    static Tree Grow(int low, int high) => low > high ? null : new(Grow(low, (low + high) / 2 - 1), Grow((low + high) / 2 + 1, high), (low + high) / 2);

    public static long NativeCalls() { long sum = 0; foreach (int n in numbers) sum += abs(-n); return sum; }

    [MethodImpl(MethodImplOptions.NoInlining)] static int Tick() => ++ticks + (scratch ??= []).Count;
    public static long ThreadStatics() { ticks = 0; long sum = 0; for (int i = 0; i < count; i++) sum += Tick(); return sum; }

    public static long Window()
    {
        int[] from = numbers, to = sums;
        for (int i = 1, end = count - 1; i < end; i++) to[i] = from[i - 1] + from[i] + from[i + 1];
        return to[7];
    }

    public static long JaggedProduct()
    {
        double[][] a = matrix, c = product;
        int n = side;
        for (int i = 0; i < n; i++)
        {
            Array.Clear(c[i]);
            for (int k = 0; k < n; k++)
                for (int j = 0; j < n; j++) c[i][j] += a[i][k] * a[k][j];
        }
        return (long)c[3][5];
    }

    public static long WideElements() { long sum = 0; foreach (Point point in points) sum += point.Y; return sum; }

    public static long FewRounds()
    {
        long sum = 0;
        foreach (int n in numbers)
            for (int shift = 0; shift < 8; shift += 2) sum += n >> shift & 3;
        return sum;
    }

    public static long Rotate()
    {
        Item[] all = items;
        Item first = all[0];
        for (int i = 1; i < all.Length; i++) all[i - 1] = all[i];
        all[^1] = first;
        return all.Length;
    }

    static int Total(List<int> list) { int sum = 0; foreach (int n in list) sum += n; return sum; }
    public static long CalleeWithCleanup() { long sum = 0; for (int i = 0; i < count; i++) sum += Total(few); return sum; }

    static int Fibonacci(int n) => n < 2 ? n : Fibonacci(n - 1) + Fibonacci(n - 2);
    public static long Recursion() => Fibonacci(side);

    static int Depth(Tree node, int key, int depth) => node.Key == key ? depth : Depth(key < node.Key ? node.Left : node.Right, key, depth + 1);
    public static long TailRecursion() { long sum = 0; for (int key = 0; key < 200; key++) sum += Depth(tree, key, 0); return sum; }
}
