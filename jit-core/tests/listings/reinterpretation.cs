// What makes old promotion dependent: padding, unions, and views of a struct as something else.
static class Reinterpretation
{
    [StructLayout(LayoutKind.Explicit, Size = 48)]
    struct Padded { [FieldOffset(0)] public object Owner; [FieldOffset(20)] public short Level; [FieldOffset(32)] public double Load; }

    [StructLayout(LayoutKind.Explicit)]
    struct Number { [FieldOffset(0)] public double Real; [FieldOffset(0)] public float Low; [FieldOffset(6)] public ushort Top; }

    // stack accesses: 0; the same with JitPromotion=both
    static double SignificantPadding(int n)
    {
        Padded p = default;
        for (int i = 0; i < n; i++) { Padded q = p; q.Level += 3; q.Load += q.Level; p = q; }
        return p.Load;
    }

    // stack accesses: 0; more with JitEnableReinterpretation=0; the same with JitPromotion=both
    static double Union(double x) { Number n = default; n.Real = x; n.Top &= 0x7fff; return n.Real + n.Low; }

    // stack accesses: 0; more with JitEnableReinterpretation=0; the same with JitPromotion=both
    static long AsInteger(short x, short y) { Shorts s = new() { A = x, B = y, C = x, D = y }; return Unsafe.As<Shorts, long>(ref s); }

    // stack accesses: 0; the same with JitPromotion=both
    static float FromInteger(long bits) { TwoFloats f = Unsafe.BitCast<long, TwoFloats>(bits); return f.X + f.Y; }

    // stack accesses: 0; more with JitEnableReinterpretation=0; the same with JitPromotion=both
    static Floats FloatsAsVector(Floats a, Floats b)
    {
        Vector128<float> sum = Unsafe.As<Floats, Vector128<float>>(ref a) + Unsafe.As<Floats, Vector128<float>>(ref b);
        return Unsafe.As<Vector128<float>, Floats>(ref sum);
    }

    // stack accesses: 0; the same with JitPromotion=both
    static Ints IntsAsVector(Ints a, Ints b) =>
        Unsafe.BitCast<Vector128<int>, Ints>(Unsafe.BitCast<Ints, Vector128<int>>(a) + Unsafe.BitCast<Ints, Vector128<int>>(b));

    [MethodImpl(Inline)]
    static Vector128<short> Lanes(in EightShorts s) => Unsafe.As<EightShorts, Vector128<short>>(ref Unsafe.AsRef(in s));

    // stack accesses: 0; more with JitEnableReinterpretation=0; the same with JitPromotion=both
    static int ShortsThroughIn(EightShorts a, short x)
    {
        a.High.B = x;
        EightShorts sum = Unsafe.BitCast<Vector128<short>, EightShorts>(Lanes(a) + Lanes(a));
        return sum.Low.C + sum.High.B;
    }

    // stack accesses: 0
    static float BuiltFromFields(float x, float y)
    {
        Floats f = new() { X = x, Y = y, Z = y, W = x };
        Vector128<float> square = Unsafe.As<Floats, Vector128<float>>(ref f) * Unsafe.As<Floats, Vector128<float>>(ref f);
        return Unsafe.As<Vector128<float>, Floats>(ref square).Z;
    }
}
