// One instruction defines several promoted fields.
#pragma warning disable SYSLIB5004
using System.Runtime.Intrinsics.X86;

static class MultiRegister
{
    // stack accesses: 0; the same with JitPromotion=old
    static long TwoRegisterResult(int x) { Longs pair = Callee.Make<Longs>(x); return pair.A - pair.B; }
    //| push rax
    //| call qword ptr [Callee:Make[Longs](int):Longs]
    //| sub rax, rdx
    //| pop rcx
    //| ret

    // stack accesses: 0; more with JitEnableMultiRegisterValues=0
    static double NullableResult(int x) => Callee.Measure(x) ?? 1.5;
    //| push rax
    //| call qword ptr [Callee:Measure(int):System.Nullable`1[double]]
    //| test al, al
    //| jne G_M000_IG02
    //| vmovsd xmm0, qword ptr [@RWD00]
    //| G_M000_IG02:
    //| pop rcx
    //| ret
    //| RWD00 dd 00000000h, 3FF80000h

    // stack accesses: 0; the same with JitPromotion=old
    static long SignedWideMultiply(long a, long b) => Math.BigMul(a, b, out long low) - low;
    //| mov rdx, rdi
    //| mulx rax, rdx, rsi
    //| mov rcx, rdi
    //| sar rcx, 0x3F
    //| and rcx, rsi
    //| sub rax, rcx
    //| sar rsi, 0x3F
    //| and rsi, rdi
    //| sub rax, rsi
    //| sub rax, rdx
    //| ret

    // stack accesses: 0
    static ulong WideMultiplyAsStruct(ulong a, ulong b) { UInt128 product = Math.BigMul(a, b); return (ulong)(product >> 64) + (ulong)product; }
    //| mov rdx, rdi
    //| mulx rdx, rax, rsi
    //| add rax, rdx
    //| ret

    // stack accesses: 0; the same with JitPromotion=old
    static unsafe ulong MultiplyNoFlags(ulong a, ulong b) { ulong low; return Bmi2.X64.MultiplyNoFlags(a, b, &low) ^ low; }
    //| mov rdx, rdi
    //| mulx rax, rdx, rsi
    //| xor rax, rdx
    //| ret

    // stack accesses: 0; the same with JitPromotion=old
    static int DivideInts(uint low, int high, int divisor) { var (q, r) = X86Base.DivRem(low, high, divisor); return q - r; }
    //| mov ecx, edx
    //| mov eax, edi
    //| mov edx, esi
    //| idiv ecx
    //| sub eax, edx
    //| ret

    // stack accesses: 0
    static long Divide(long a, long b) { var (q, r) = Math.DivRem(a, b); return q ^ r; }
    //| mov rax, rdi
    //| cqo
    //| mov rax, rdi
    //| idiv rsi
    //| imul rsi, rax
    //| sub rdi, rsi
    //| xor rax, rdi
    //| ret
}
