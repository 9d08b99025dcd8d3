// Framework methods that a JIT expands in place, on variables and on constants.
using System.Buffers.Binary;
using System.Numerics;
using System.Runtime.Intrinsics;
using System.Runtime.Intrinsics.X86;

namespace Conformance;

[Topic]
static unsafe class Intrinsics
{
    public static void Rounding()
    {
        double[] values = [2.5, -3.5, -0.4, 1e300, double.NaN];
        Equal("2 3 2 2|-4 -3 -4 -3|-0 -0 -1 -0|1E+300 1E+300 1E+300 1E+300|NaN NaN NaN NaN",
            string.Join('|', values.Select(x => $"{Math.Round(x)} {Math.Ceiling(x)} {Math.Floor(x)} {Math.Truncate(x)}")));
        float f = Opaque(-1.5f);
        Equal((-2f, -1f, -2f, -1f, 1.5f), (MathF.Round(f), MathF.Ceiling(f), MathF.Floor(f), MathF.Truncate(f), MathF.Abs(f)));
        Equal((2.0, -2.0, 3.0), (Math.Round(2.5), Math.Floor(-1.5), Math.Round(2.5, MidpointRounding.AwayFromZero)));
    }

#pragma warning disable CA1857
    public static void ImmediatesAtTheEndOfTheirRange()
    {
        if (!Avx2.IsSupported) return;
        Vector128<float> one = Opaque(Vector128<float>.One);
        Equal(Vector128<int>.AllBitsSet, Avx.Compare(one, one, Opaque(FloatComparisonMode.UnorderedTrueSignaling)).AsInt32());
        Throws<ArgumentOutOfRangeException>(() => Avx.Compare(one, one, Opaque((FloatComparisonMode)32)));
        Throws<ArgumentOutOfRangeException>(() => Avx.CompareScalar(one, one, (FloatComparisonMode)200));

        Vector128<int> lanes = Opaque(Vector128.Create(-1, 2, 3, 4));
        Equal((int.MinValue, 0, -1), (Sse2.ShiftLeftLogical(lanes, Opaque<byte>(31))[0], Sse2.ShiftLeftLogical(lanes, Opaque<byte>(65))[0], Sse2.ShiftRightArithmetic(lanes, Opaque<byte>(255))[0]));
        Equal((4, 0, 3), (Sse2.ShiftRightLogical128BitLane(lanes, Opaque<byte>(12))[0], Ssse3.AlignRight(lanes, lanes, Opaque<byte>(64))[0], Sse41.Extract(lanes, Opaque<byte>(6))));
        Equal(lanes, Avx2.ExtractVector128(Vector256.Create(default, lanes), Opaque<byte>(7)));
    }
#pragma warning restore CA1857

    public static void MathFunctions()
    {
        double nan = Opaque(double.NaN), two = Opaque(2.0);
        Equal((1.4142135623730951, 3f, double.NaN, 8.0, 1.0, 0.0), (Math.Sqrt(two), MathF.Sqrt(Opaque(9f)), Math.Sqrt(-two), Math.Pow(two, 3), Math.Log2(two), Math.Sin(two - 2)));
        Equal((nan, nan, 2.0, -2.0), (Math.Max(nan, two), Math.Min(two, nan), double.MaxNumber(nan, two), Math.CopySign(two, -0.0)));
        Equal(5.551115123125783E-17, Math.FusedMultiplyAdd(Opaque(0.1), 10, -1));
        Equal((7.0, 3), (double.MultiplyAddEstimate(two, 3, 1), double.ConvertToIntegerNative<int>(two + 1.5)));
        True(Math.Abs(MathF.ReciprocalEstimate((float)two) - 0.5) < 0.01 && Math.Abs(Math.ReciprocalSqrtEstimate(two * 2) - 0.5) < 0.01);
        Equal((5, uint.MaxValue, -1L, 3), (Math.Abs(Opaque(-5)), Math.Max(Opaque(uint.MaxValue), 1), Math.Min(Opaque(-1L), 1), Math.Clamp(Opaque(9), 1, 3)));
        Throws<OverflowException>(() => Math.Abs(Opaque(int.MinValue)));
    }

    public static void WideArithmetic()
    {
        Equal((ulong.MaxValue - 1, 1UL), (Math.BigMul(Opaque(ulong.MaxValue), ulong.MaxValue, out ulong low), low));
        Equal((-1L, -6L), (Math.BigMul(Opaque(-2L), 3L, out long signedLow), signedLow));
        Equal(((-3, -1), (14UL, 2UL)), (Math.DivRem(Opaque(-7), 2), Math.DivRem(Opaque(100UL), 7)));
        Equal("340282366920938463426481119284349108225", ((UInt128)Opaque(ulong.MaxValue) * ulong.MaxValue).ToString());
    }

    [MethodImpl(Inline)]
    static string Bits(uint x, ulong y) => string.Join(' ', BitOperations.PopCount(x), BitOperations.LeadingZeroCount(x), BitOperations.TrailingZeroCount(x), BitOperations.Log2(x),
        BitOperations.PopCount(y), BitOperations.LeadingZeroCount(y), BitOperations.TrailingZeroCount(y), BitOperations.Log2(y));

    public static void BitCounts()
    {
        Equal("0 32 32 0 0 64 64 0", Bits(0, 0));
        Equal("0 32 32 0 0 64 64 0", Bits(Opaque(0U), Opaque(0UL)));
        Equal("2 0 4 31 3 22 39 41", Bits(0x8000_0010, 7UL << 39));
        Equal("2 0 4 31 3 22 39 41", Bits(Opaque(0x8000_0010), Opaque(7UL << 39)));
    }

    public static void BitMoves()
    {
        uint x = Opaque(0x1234_5680U);
        ulong y = Opaque(0x0102_0304_0506_0708UL);
        Equal((0x2345_6801U, 0x8012_3456U, x), (BitOperations.RotateLeft(x, 36), BitOperations.RotateRight(x, Opaque(8)), BitOperations.RotateLeft(x, Opaque(0))));
        Equal((0x0801_0203_0405_0607UL, 0x0807_0605_0403_0201UL), (BitOperations.RotateLeft(y, Opaque(-8)), BinaryPrimitives.ReverseEndianness(y)));
        Equal((0x8056_3412U, -0x7FAA, 0x8056), (BinaryPrimitives.ReverseEndianness(x), BinaryPrimitives.ReverseEndianness((short)x) + 0, BinaryPrimitives.ReverseEndianness((ushort)x) + 0));
        Equal((0x3F80_0000, -2.0), (BitConverter.SingleToInt32Bits(Opaque(1f)), BitConverter.Int64BitsToDouble(Opaque(-1L << 62))));
    }

    public static void UnsafeReferences()
    {
        Three<int, int, int>[] array = [new(1, 2, 3), new(4, 5, 6), new(7, 8, 9)];
        ref var first = ref MemoryMarshal.GetArrayDataReference(array);
        ref var last = ref Unsafe.Add(ref first, Opaque(2));
        Compact();
        Equal((4, 5, 24, 12), (Unsafe.Add(ref last, Opaque(-1)).First, Unsafe.Subtract(ref last, 1).Second, (int)Unsafe.ByteOffset(ref first, ref last), Unsafe.SizeOf<Three<int, int, int>>()));
        Equal(6, Unsafe.As<Three<int, int, int>, int>(ref Unsafe.SubtractByteOffset(ref Unsafe.AddByteOffset(ref first, 24), 4)));
        True(Unsafe.IsAddressLessThan(ref first, ref last) && Unsafe.IsAddressGreaterThan(ref last, ref first) && !Unsafe.AreSame(ref first, ref last) && Unsafe.IsNullRef(ref Unsafe.NullRef<int>()));
        Throws<NullReferenceException>(() => Expose(ref MemoryMarshal.GetArrayDataReference(Opaque<int[]>(null))));
    }

    public static void BitCasts()
    {
        Equal((-1, 255, 1f, 65535), (Unsafe.BitCast<byte, sbyte>(Opaque<byte>(255)) + 0, Unsafe.BitCast<sbyte, byte>(-1) + 0,
            Unsafe.BitCast<int, float>(Opaque(0x3F80_0000)), Unsafe.BitCast<short, char>(Opaque<short>(-1)) + 0));
        Equal(new(0, 1.875f), Unsafe.BitCast<double, Two<int, float>>(Opaque(1.0)));
        Throws<NotSupportedException>(() => Unsafe.BitCast<int, long>(1));
    }

    public static void Spans()
    {
        Span<int> span = Opaque(new[] { 1, 2, 3, 4, 5, 6 });
        span[..4].CopyTo(span[1..]);
        span[5..].Clear();
        Equal("1 1 2 3 4 0", string.Join(' ', span.ToArray()));
        Equal((24, 4), (MemoryMarshal.AsBytes(span).Length, span.IndexOf(4)));
        string text = Opaque("Content-Type");
        True(text == "Content-Type" && text != "Content-Typo" && text.StartsWith("content", StringComparison.OrdinalIgnoreCase) && text.AsSpan().EndsWith("Type") && Opaque<string>(null) != "");
        Throws<ArgumentOutOfRangeException>(() => Opaque(new int[2]).AsSpan().Slice(1, Opaque(2)));
    }

    [MethodImpl(Keep)]
    static string Traits<T>() => string.Concat(
        typeof(T) == typeof(int) ? "i" : "", typeof(T) == typeof(string) ? "s" : "", typeof(T) != typeof(object) ? "" : "o", typeof(T) == typeof(Two<string, int>) ? "2" : "",
        typeof(T).IsValueType ? "V" : "", typeof(T).IsEnum ? "E" : "", typeof(T).IsPrimitive ? "P" : "", typeof(T).IsGenericType ? "G" : "",
        typeof(IComparable).IsAssignableFrom(typeof(T)) ? "C" : "", RuntimeHelpers.IsReferenceOrContainsReferences<T>() ? "R" : "");

    public static void TypeQueries()
    {
        Equal("iVPC sCR oR VEC 2VGR VGR VG GR", string.Join(' ', Traits<int>(), Traits<string>(), Traits<object>(), Traits<DayOfWeek>(),
            Traits<Two<string, int>>(), Traits<Two<Node, int>>(), Traits<int?>(), Traits<List<int>>()));
        True(Opaque<object>("").GetType() == Opaque<object>("a").GetType() && Opaque<object>(1).GetType() != typeof(uint));
        True(Opaque(BindingFlags.Public | BindingFlags.Static).HasFlag(BindingFlags.Static) && !Opaque(BindingFlags.Public).HasFlag(BindingFlags.Public | BindingFlags.Static));
        True(EqualityComparer<DayOfWeek>.Default.Equals(DayOfWeek.Monday, Opaque(DayOfWeek.Monday)) && Comparer<int?>.Default.Compare(null, 1) < 0);
    }
}
