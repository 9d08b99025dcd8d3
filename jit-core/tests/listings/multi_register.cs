// One instruction defines several promoted fields.
#pragma warning disable SYSLIB5004
using System.Runtime.Intrinsics.X86;

static class MultiRegister
{
    // stack accesses: 0; more with JitEnableMultiRegisterValues=0; the same with JitPromotion=old
    static long TwoRegisterResult(int x) { Longs pair = Callee.Make<Longs>(x); return pair.A - pair.B; }

    // stack accesses: 0; more with JitEnableMultiRegisterValues=0
    static double NullableResult(int x) => Callee.Measure(x) ?? 1.5;

    // stack accesses: 0; the same with JitPromotion=old
    static long SignedWideMultiply(long a, long b) => Math.BigMul(a, b, out long low) - low;

    // stack accesses: 0
    static ulong WideMultiplyAsStruct(ulong a, ulong b) { UInt128 product = Math.BigMul(a, b); return (ulong)(product >> 64) + (ulong)product; }

    // stack accesses: 0; the same with JitPromotion=old
    static unsafe ulong MultiplyNoFlags(ulong a, ulong b) { ulong low; return Bmi2.X64.MultiplyNoFlags(a, b, &low) ^ low; }

    // stack accesses: 0; more with JitEnableMultiRegisterValues=0; the same with JitPromotion=old
    static int DivideInts(uint low, int high, int divisor) { var (q, r) = X86Base.DivRem(low, high, divisor); return q - r; }

    // stack accesses: 0
    static long Divide(long a, long b) { var (q, r) = Math.DivRem(a, b); return q ^ r; }
}
