// Each method gets one change for the worse in a build with NEW.
using System.Runtime.CompilerServices;

public interface IShape { int Area(); }

public sealed class Square : IShape
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public int Area() => 4;
}

public static class Causes
{
#if NEW
    public static object Boxes(object known, int x) => x;
    public static int Sums(int[] a, int n) { int s = 0; for (int i = 0; i < a.Length; i++) s += a[i ^ n]; return s; }
    public static int Dispatches(Square square, IShape shape) => shape.Area() + 1;
    [MethodImpl(MethodImplOptions.NoInlining)]
#else
    public static object Boxes(object known, int x) => known;
    public static int Sums(int[] a, int n) { int s = 0; for (int i = 0; i < a.Length; i++) s += a[i] ^ n; return s; }
    public static int Dispatches(Square square, IShape shape) => square.Area() + 1;
#endif
    static int Mix(int x) => x * 31 + 7;

    public static int Hashes(int x) => Mix(x) ^ 5;

    static void Main() { }
}
