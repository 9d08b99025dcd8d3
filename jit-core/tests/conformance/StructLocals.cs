// Struct locals in the situations where keeping their fields in registers is easy to get wrong.
namespace Conformance;

[Topic]
static unsafe class StructLocals
{
    struct Wide { public int A, B, C, D, E, F; }
    struct Small { public sbyte A; public byte B; public short C; public ushort D; }

    [StructLayout(LayoutKind.Explicit)]
    struct Shifted
    {
        [FieldOffset(0)] public Two<int, int> Front;
        [FieldOffset(4)] public Two<int, int> Back;
    }

    [StructLayout(LayoutKind.Explicit)]
    struct Views
    {
        [FieldOffset(0)] public long Whole;
        [FieldOffset(0)] public double Real;
        [FieldOffset(0)] public Small Parts;
        [FieldOffset(2)] public int Straddling;
        [FieldOffset(4)] public float Upper;
    }

    [StructLayout(LayoutKind.Explicit, Size = 24)] struct Sparse { [FieldOffset(8)] public int Only; }
    [InlineArray(4)] struct Four { int element; }
    struct Buffered { public int Before; public fixed byte Bytes[6]; public short After; }

    [MethodImpl(Keep)] static int Sum(Wide w) => w.A + w.B + w.C + w.D + w.E + w.F;
    [MethodImpl(Keep)] static Wide Make(int x) => new() { A = x, B = x * 2, C = x * 3, D = x * 4, E = x * 5, F = x * 6 };
    [MethodImpl(Keep)] static Wide HalfMade(int x) { Wide w = default; w.A = x; w.B = 1 / x; return w; }

    [MethodImpl(Keep)]
    static int ShiftBack(int x, int y, int z)
    {
        Shifted s = default;
        (s.Front.First, s.Front.Second, s.Back.Second) = (x, y, z);
        s.Front = s.Back;
        return s.Front.First * 100 + s.Front.Second * 10 + s.Back.Second;
    }

    public static void CopyOntoItself() => Equal(566, ShiftBack(4, 5, 6));

    public static void OverlappingFields()
    {
        Views v = default;
        v.Whole = Opaque(0x1122_3344_8899_AAFF);
        Equal((-1, 0xAA, -0x7767, 0x3344_8899), (v.Parts.A + 0, v.Parts.B + 0, v.Parts.C + 0, v.Straddling));
        v.Straddling = Opaque(0);
        v.Parts.B++;
        Equal(0x1122_0000_0000_ABFF, v.Whole);
        v.Real = Opaque(1.0);
        Equal(1.875f, v.Upper);
    }

    public static void SmallFieldsWrap()
    {
        Small s = Opaque(new Small { A = 127, B = 255, C = 32767, D = 65535 });
        for (int i = 0; i < 3; i++) { s.A++; s.B++; s.C++; s.D++; }
        Small back = Opaque(s);
        Equal((-126, 2, -32766, 2), (s.A + 0, s.B + 0, s.C + 0, s.D + 0));
        Equal((-126, 2, -32766, 2), (back.A + 0, back.B + 0, back.C + 0, back.D + 0));
    }

    public static void WriteBackAndReadBack()
    {
        Wide w = Make(1);
        int total = 0;
        for (int i = 0; i < 6; i++)
        {
            w.B += i;
            if (i % 2 == 0) total += Sum(w);
            if (i == 3) w = Make(w.B);
            w.E ^= w.B;
        }
        Equal((232, 25, 53), (total, w.B, w.E));
    }

    public static void HandlersSeeFields()
    {
        Wide w = Make(1);
        try
        {
            for (int i = 3; ; i--) { w.A += 10; w.B += 6 / i; }
        }
        catch (DivideByZeroException) when (w.A++ > 0) { Equal(42 + 13 + 18, Sum(w)); }
        finally { w.C = w.A; }
        Equal((42, 13, 42), (w.A, w.B, w.C));
    }

    struct Built
    {
        public long A, B, C;

        [MethodImpl(Inline)] public Built(long a, int divisor) { A = a; B = a / divisor; C = 3; }
        [MethodImpl(Inline)] public Built(in Built old) { A = old.C; B = old.A; C = old.B; }
    }

    public static void FailedAssignmentLeavesTheOldValue()
    {
        Wide w = Make(1);
        try { w = HalfMade(Opaque(0)); } catch (DivideByZeroException) { }
        Built b = new(5, 1);
        try { b = new(9, Opaque(0)); } catch (DivideByZeroException) { }
        Equal((21, 5L), (Sum(w), b.A));
    }

    public static void ConstructorReadsItsDestination()
    {
        Built b = new(Opaque(8), 2);
        b = new(b);
        Equal((3L, 8L, 4L), (b.A, b.B, b.C));
    }

    [MethodImpl(Keep)] static int Pick(Wide first, int between, Wide second) => first.A * 100 + between * 10 + second.A;
    [MethodImpl(Inline)] static int Change(ref Wide w) => ++w.A;

    public static void ArgumentsAreSnapshots()
    {
        Wide w = Make(1);
        Equal(122, Pick(w, Change(ref w), w));
        Wide copy = w;
        w.A = 7;
        Equal(207, Pick(copy, 0, w));
        (w, copy) = (copy, w);
        Equal(207, Pick(w, 0, copy));
    }

    public static void ReferencesToFields()
    {
        Wide w = default;
        ref int cursor = ref w.A;
        for (int i = 1; i <= 3; i++)
        {
            cursor += i;
            cursor = ref i == 1 ? ref w.C : ref w.F;
        }
        Unsafe.Add(ref w.A, 1) = 9;
        (&w.A)[Opaque(3)] = 8;
        Equal((1, 9, 2, 8, 3), (w.A, w.B, w.C, w.D, w.F));
    }

    public static void SignificantPaddingIsCopied()
    {
        Sparse source = default;
        ((long*)&source)[2] = Opaque(77L);
        source.Only = 1;
        Sparse copy = source;
        copy.Only++;
        Sparse passed = Opaque(copy);
        Equal((2, 77L), (passed.Only, ((long*)&passed)[2]));
    }

    public static void IndexedFields()
    {
        Four four = default;
        Buffered buffered = new() { Before = 1, After = 2 };
        for (int i = 0; i < 4; i++) { four[i] = i * i; buffered.Bytes[i + 2] = (byte)(i + 1); }
        Four fourCopy = four;
        Buffered bufferedCopy = buffered;
        four[3] = buffered.Bytes[5] = 0;
        Equal((4, 9, 4, 3), (fourCopy[2], fourCopy[3], bufferedCopy.Bytes[5] + 0, bufferedCopy.Before + bufferedCopy.After));
    }

    public static void Reinterpretation()
    {
        Two<int, float> pair = new(Opaque(-1), Opaque(1f));
        Equal(0x3F80_0000_FFFF_FFFF, Unsafe.BitCast<Two<int, float>, long>(pair));
        Unsafe.As<Two<int, float>, long>(ref pair) += 1;
        Equal((0, 1.0000001f), (pair.First, pair.Second));
        long scalar = Opaque(0L);
        ((short*)&scalar)[1] = -1;
        Equal(0xFFFF_0000, scalar);
    }
}
