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
    //| xor eax, eax
    //| vxorps xmm0, xmm0, xmm0
    //| xor ecx, ecx
    //| jmp G_M000_IG04
    //| G_M000_IG02:
    //| align [9 bytes]
    //| align [9 bytes]
    //| align [4 bytes]
    //| G_M000_IG03:
    //| add ecx, 3
    //| movsx ecx, cx
    //| vxorps xmm1, xmm1, xmm1
    //| vcvtsi2sd xmm1, xmm1, ecx
    //| vaddsd xmm0, xmm0, xmm1
    //| inc eax
    //| G_M000_IG04:
    //| cmp eax, edi
    //| jl G_M000_IG03
    //| ret

    // stack accesses: 0; more with JitEnableReinterpretation=0; the same with JitPromotion=both
    static double Union(double x) { Number n = default; n.Real = x; n.Top &= 0x7fff; return n.Real + n.Low; }
    //| vmovq rax, xmm0
    //| mov rcx, 0x7FFFFFFFFFFFFFFF
    //| and rax, rcx
    //| vmovq xmm0, rax
    //| vmovaps xmm1, xmm0
    //| vcvtss2sd xmm1, xmm1, xmm1
    //| vaddsd xmm0, xmm0, xmm1
    //| ret

    // stack accesses: 0; more with JitEnableReinterpretation=0; the same with JitPromotion=both
    static long AsInteger(short x, short y) { Shorts s = new() { A = x, B = y, C = x, D = y }; return Unsafe.As<Shorts, long>(ref s); }
    //| movsx eax, si
    //| movzx edi, di
    //| movzx esi, si
    //| shl rsi, 0x10
    //| or rsi, rdi
    //| shl rdi, 0x20
    //| or rsi, rdi
    //| shl rax, 0x30
    //| or rax, rsi
    //| ret

    // stack accesses: 0; the same with JitPromotion=both
    static float FromInteger(long bits) { TwoFloats f = Unsafe.BitCast<long, TwoFloats>(bits); return f.X + f.Y; }
    //| vmovd xmm0, edi
    //| shr rdi, 0x20
    //| vmovd xmm1, edi
    //| vaddss xmm0, xmm0, xmm1
    //| ret

    // stack accesses: 0; more with JitEnableReinterpretation=0; the same with JitPromotion=both
    static Floats FloatsAsVector(Floats a, Floats b)
    {
        Vector128<float> sum = Unsafe.As<Floats, Vector128<float>>(ref a) + Unsafe.As<Floats, Vector128<float>>(ref b);
        return Unsafe.As<Vector128<float>, Floats>(ref sum);
    }
    //| vunpcklpd xmm0, xmm0, xmm1
    //| vunpcklpd xmm2, xmm2, xmm3
    //| vaddps xmm0, xmm0, xmm2
    //| vmovaps xmm1, xmm0
    //| vpermilpd xmm0, xmm0, 1
    //| vmovaps xmm15, xmm0
    //| vmovaps xmm0, xmm1
    //| vmovaps xmm1, xmm15
    //| ret

    // stack accesses: 0; the same with JitPromotion=both
    static Ints IntsAsVector(Ints a, Ints b) =>
        Unsafe.BitCast<Vector128<int>, Ints>(Unsafe.BitCast<Ints, Vector128<int>>(a) + Unsafe.BitCast<Ints, Vector128<int>>(b));
    //| vmovq xmm0, rdi
    //| vpinsrq xmm0, xmm0, rsi, 1
    //| vmovq xmm1, rdx
    //| vpinsrq xmm1, xmm1, rcx, 1
    //| vpaddd xmm0, xmm0, xmm1
    //| vmovq rax, xmm0
    //| vpextrq rdx, xmm0, 1
    //| ret

    [MethodImpl(Inline)]
    static Vector128<short> Lanes(in EightShorts s) => Unsafe.As<EightShorts, Vector128<short>>(ref Unsafe.AsRef(in s));

    // stack accesses: 0; more with JitEnableReinterpretation=0; the same with JitPromotion=both
    static int ShortsThroughIn(EightShorts a, short x)
    {
        a.High.B = x;
        EightShorts sum = Unsafe.BitCast<Vector128<short>, EightShorts>(Lanes(a) + Lanes(a));
        return sum.Low.C + sum.High.B;
    }
    //| vmovq xmm0, rdi
    //| vpinsrq xmm0, xmm0, rsi, 1
    //| movsx edx, dx
    //| vpinsrw xmm0, xmm0, edx, 5
    //| vpaddw xmm0, xmm0, xmm0
    //| vpextrw eax, xmm0, 2
    //| movsx eax, ax
    //| vpextrw ecx, xmm0, 5
    //| movsx ecx, cx
    //| add eax, ecx
    //| ret

    // stack accesses: 0
    static float BuiltFromFields(float x, float y)
    {
        Floats f = new() { X = x, Y = y, Z = y, W = x };
        Vector128<float> square = Unsafe.As<Floats, Vector128<float>>(ref f) * Unsafe.As<Floats, Vector128<float>>(ref f);
        return Unsafe.As<Vector128<float>, Floats>(ref square).Z;
    }
    //| vmovaps xmm2, xmm0
    //| vinsertps xmm2, xmm2, xmm1, 0x10
    //| vinsertps xmm2, xmm2, xmm1, 0x20
    //| vinsertps xmm2, xmm2, xmm0, 0x30
    //| vmulps xmm2, xmm2, xmm2
    //| vpermilps xmm0, xmm2, 2
    //| ret
}
