// Arrays of every element type and rank, and loops whose range checks must stay.
namespace Conformance;

[Topic]
static class Arrays
{
    [MethodImpl(Keep)]
    static void RoundTrip<T>(T value, [CallerLineNumber] int line = 0)
    {
        T[] flat = new T[Opaque(3)];
        T[,] square = new T[2, Opaque(3)];
        flat[Opaque(1)] = value;
        square[1, Opaque(1)] = flat[1];
        ref T element = ref square[1, 1];
        Equal((default, value, default, value, default), (flat[0], flat[1], flat[2], element, square[1, 2]), "", line);
    }

    public static void ElementTypes()
    {
        RoundTrip<sbyte>(-1);
        RoundTrip<ushort>(65535);
        RoundTrip(-1);
        RoundTrip(long.MinValue);
        RoundTrip(1.5f);
        RoundTrip(2.5);
        RoundTrip("s");
        RoundTrip(new Three<byte, byte, byte>(1, 2, 3));
        RoundTrip(new Three<Node, long, Node>(Young(1), 2, Young(3)));
    }

    public static void Initialisers()
    {
        sbyte[] bytes = [-1, 2, -3, 4];
        char[] chars = ['\uFFFF', 'b', 'c'];
        uint[] words = [uint.MaxValue, 2, 3];
        double[,] grid = { { 1, 2, 3 }, { 4, 5, 6 } };
        ReadOnlySpan<long> constants = [1, -2, 3];
        ReadOnlySpan<byte> text = "text"u8;
        Equal((-3, 65535, 4294967295L, 6.0, -2L, 120), (bytes[2] + 0, chars[0] + 0, words[0] + 0L, grid[1, 2], constants[Opaque(1)], text[2] + 0));
    }

    public static void BadIndices()
    {
        int[] array = Opaque(new int[3]);
        Throws<IndexOutOfRangeException>(() => Opaque(array[Opaque(-1)]));
        Throws<IndexOutOfRangeException>(() => array[3] = 1);
        Throws<IndexOutOfRangeException>(() => Opaque(array[Opaque(0x1_0000_0000L)]));
        Throws<IndexOutOfRangeException>(() => Opaque(array[Opaque(uint.MaxValue)]));
        Throws<IndexOutOfRangeException>(() => Opaque(array[int.MaxValue]));
        Throws<IndexOutOfRangeException>(() => Expose(ref (new int[2])[2]));
        Throws<IndexOutOfRangeException>(() => Opaque(array.AsSpan(1)[Opaque(2)]));
        Throws<OverflowException>(() => Opaque(new int[Opaque(-1)]));
        Throws<OverflowException>(() => { int[] unused = new int[Opaque(-1)]; });
        Throws<NullReferenceException>(() => Opaque(Opaque<int[]>(null).Length));
        // The upper half of the register is not part of the index.
        Equal(0, array[(int)Opaque(0x7_0000_0001L)]);
    }

    [MethodImpl(Keep)] static void Store<T>(T[] array, T value) => array[0] = value;
    [MethodImpl(Keep)] static string Read<T>(T[] array) => array[0].ToString();

    public static void Covariance()
    {
        object[] strings = Opaque(new string[1]);
        strings[0] = null;
        strings[0] = "s";
        Equal("s", Read(strings));
        Throws<ArrayTypeMismatchException>(() => strings[0] = new object());
        Throws<ArrayTypeMismatchException>(() => Store(strings, 1));
        Throws<ArrayTypeMismatchException>(() => Expose(ref strings[0]));
        Throws<ArrayTypeMismatchException>(() => Opaque<object[,]>(new string[1, 1])[0, 0] = 1);
        Throws<ArrayTypeMismatchException>(() => Expose(ref Opaque<object[,]>(new string[1, 1])[0, 0]));
        Throws<IndexOutOfRangeException>(() => strings[1] = new object());
    }

    public static void SeveralDimensions()
    {
        int[,,] cube = new int[2, Opaque(3), 4];
        for (int i = 0; i < cube.GetLength(0); i++)
            for (int j = 0; j < cube.GetLength(1); j++)
                for (int k = 0; k <= cube.GetUpperBound(2); k++) cube[i, j, k] += i * 12 + j * 4 + k;
        True(cube.Cast<int>().SequenceEqual(Enumerable.Range(0, 24)));
        Equal((3, 24), (cube.Rank, cube.Length));
        Throws<IndexOutOfRangeException>(() => Opaque(cube[0, 3, 0]));
        Throws<IndexOutOfRangeException>(() => Opaque(cube[1, 0, Opaque(-1)]));
        Throws<OverflowException>(() => Opaque(new int[1, Opaque(-1)]));
        short[,,,,,,] seven = new short[1, 2, 1, 2, 1, 2, 3];
        seven[0, 1, 0, 1, 0, 1, 2] = -7;
        Equal(-7, seven.Cast<short>().Last());
    }

    public static void LowerBounds()
    {
        var shifted = (long[,])Array.CreateInstance(typeof(long), [2, 3], [-1, 10]);
        shifted[0, 12] = 5;
        Equal((5L, 5L, 10), ((long)shifted.GetValue(0, 12), shifted[0, 12], shifted.GetLowerBound(1)));
        Throws<IndexOutOfRangeException>(() => Opaque(shifted[0, 0]));
        Throws<IndexOutOfRangeException>(() => Opaque(shifted[1, 10]));
    }

    // Runs a loop over five elements that must fail after `expected` stores.
    static void Overruns(int expected, Action<int[]> loop, [CallerLineNumber] int line = 0)
    {
        int[] array = new int[5];
        Throws<IndexOutOfRangeException>(() => loop(array), "", line);
        Equal(expected, array.Sum(), "stores", line);
    }

    public static void LoopsThatOverrun()
    {
        Overruns(5, a => { for (int i = 0; i <= a.Length; i++) a[i]++; });
        Overruns(4, a => { for (int i = 0; i < a.Length; i++) a[i + 1]++; });
        Overruns(0, a => { for (int i = Opaque(-1); i < a.Length; i++) a[i]++; });
        Overruns(0, a => { for (int i = a.Length; i >= 0; i--) a[i]++; });
        Overruns(5, a => { for (int i = a.Length - 1; i >= -1; i--) a[i]++; });
        Overruns(3, a => { for (int i = 2; i < a.Length; i--) a[i]++; });
        Overruns(3, a => { for (int i = 0; i != a.Length; i += 2) a[i]++; });
        Overruns(1, a => { for (int i = 1; i < a.Length; i += int.MaxValue) a[i]++; });
        Overruns(2, a => { for (int i = 0; i < a.Length; i++) a[++i]++; });
        Overruns(5, a => { for (int i = 0, n = Opaque(9); i < n; i++) a[i]++; });
        Overruns(2, a => { for (int i = 0; i < a.Length; i++) { if (i == 2) a = new int[1]; a[i]++; } });
        Overruns(5, a => { int i = 0; do a[i]++; while (i++ < a.Length); });
        Overruns(5, a => { Span<int> span = a; for (int i = 0; i - 1 < span.Length; i++) span[i]++; });
    }

    public static void GuardsThatDoNotProtect()
    {
        Overruns(0, a => { int i = Opaque(-3); if (i < a.Length) a[i]++; });
        Overruns(0, a => a[Opaque(-3) % a.Length]++);
        Overruns(0, a => a[Opaque(5) & a.Length]++);
        Overruns(0, a => { int i = Opaque(int.MaxValue); if (i >= 0 && i + 1 < a.Length) a[i + 1]++; });
        Overruns(0, a => { if (a.Length >= 5) a[5]++; });
        Overruns(1, a => { a[4]++; a[Opaque(-1) >> 28]++; });
        Overruns(0, a => { long i = Opaque(0x1_0000_0001); if ((uint)i < (uint)a.Length) a[i]++; });
        Overruns(0, a => { int[] empty = Opaque(new int[0]); empty[empty.Length - 1]++; });
    }
}
