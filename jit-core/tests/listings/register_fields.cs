// Fields of parameters and call results come straight out of their registers.
static class RegisterFields
{
    // stack accesses: 0; more with JitEnableRegisterFields=0
    static int ShortsParameter(EightShorts s) => s.Low.A + s.Low.D + s.High.B + s.High.C;
    //| movsx eax, di
    //| shr rdi, 0x30
    //| movsx edi, di
    //| add eax, edi
    //| mov rcx, rsi
    //| shr rcx, 0x10
    //| movsx ecx, cx
    //| add eax, ecx
    //| shr rsi, 0x20
    //| movsx esi, si
    //| add eax, esi
    //| ret

    // stack accesses: 0; more with JitEnableRegisterFields=0
    static float FloatsParameter(Floats f) => f.X * f.Y + f.Z * f.W;
    //| vmovaps xmm2, xmm0
    //| vpermilps xmm0, xmm0, 1
    //| vmulss xmm2, xmm2, xmm0
    //| vmovaps xmm0, xmm1
    //| vpermilps xmm1, xmm1, 1
    //| vmulss xmm0, xmm0, xmm1
    //| vaddss xmm0, xmm2, xmm0
    //| ret

    // stack accesses: 0; more with JitEnableRegisterFields=0
    static double MixedParameter(Ragged r) => r.Score * (r.Tag + r.Kind + r.Id);
    //| movzx eax, dil
    //| mov rcx, rdi
    //| shr rcx, 0x10
    //| movsx ecx, cx
    //| add eax, ecx
    //| shr rdi, 0x20
    //| add eax, edi
    //| vxorps xmm1, xmm1, xmm1
    //| vcvtsi2sd xmm1, xmm1, eax
    //| vmulsd xmm0, xmm0, xmm1
    //| ret

    // stack accesses: 0; more with JitEnableRegisterFields=0
    static int ReferenceParameter(Named n) => n.Name.Length - n.Start - n.Length;
    //| mov eax, dword ptr [rdi+8]
    //| sub eax, esi
    //| shr rsi, 0x20
    //| sub eax, esi
    //| ret

    // stack accesses: 0; more with JitEnableRegisterFields=0
    static int ChangedInLoop(Shorts s, int n)
    {
        for (int i = 0; i < n; i++) { s.A += s.B; s.C ^= s.A; }
        return s.A + s.C + s.D;
    }
    //| mov rax, rdi
    //| shr rax, 0x10
    //| mov rcx, rdi
    //| shr rcx, 0x20
    //| mov rdx, rdi
    //| shr rdx, 0x30
    //| movsx eax, ax
    //| xor r8d, r8d
    //| jmp G_M000_IG04
    //| G_M000_IG02:
    //| align [3 bytes]
    //| G_M000_IG03:
    //| movsx edi, di
    //| add edi, eax
    //| movsx edi, di
    //| movsx ecx, cx
    //| xor ecx, edi
    //| movsx ecx, cx
    //| inc r8d
    //| G_M000_IG04:
    //| cmp r8d, esi
    //| jl G_M000_IG03
    //| movsx edi, di
    //| movsx ecx, cx
    //| add edi, ecx
    //| movsx edx, dx
    //| lea eax, [rdi+rdx]
    //| ret

    // A register that is passed on is not taken apart.
    // stack accesses: 0; more with JitEnableRegisterFields=0
    static int PassedOn(Shorts s) => s.C > 0 ? Callee.Take(s) + 1 : 0;
    //| push rax
    //| mov rax, rdi
    //| shr rax, 0x20
    //| test ax, ax
    //| jg G_M000_IG02
    //| xor eax, eax
    //| jmp G_M000_IG03
    //| G_M000_IG02:
    //| call qword ptr [Callee:Take[Shorts](Shorts):int]
    //| inc eax
    //| G_M000_IG03:
    //| pop rcx
    //| ret

    // stack accesses: 0; more with JitEnableRegisterFields=0
    static int IntsResult(int x) { ThreeInts t = Callee.Make<ThreeInts>(x); return t.A + t.B + t.C; }
    //| push rax
    //| call qword ptr [Callee:Make[ThreeInts](int):ThreeInts]
    //| mov rcx, rax
    //| shr rcx, 0x20
    //| add eax, ecx
    //| add eax, edx
    //| pop rcx
    //| ret

    // stack accesses: 0; more with JitEnableRegisterFields=0
    static float FloatsResult(int x) { ThreeFloats f = Callee.Make<ThreeFloats>(x); return f.X + f.Y + f.Z; }
    //| push rax
    //| call qword ptr [Callee:Make[ThreeFloats](int):ThreeFloats]
    //| vmovaps xmm2, xmm0
    //| vpermilps xmm0, xmm0, 1
    //| vaddss xmm2, xmm2, xmm0
    //| vaddss xmm0, xmm2, xmm1
    //| pop rcx
    //| ret

    // stack accesses: 0; more with JitEnableRegisterFields=0
    static float SharedRegisterResult(int x) { IntAndFloat m = Callee.Make<IntAndFloat>(x); return m.Sum / m.Count; }
    //| push rax
    //| call qword ptr [Callee:Make[IntAndFloat](int):IntAndFloat]
    //| mov rcx, rax
    //| shr rcx, 0x20
    //| vmovd xmm0, ecx
    //| vxorps xmm1, xmm1, xmm1
    //| vcvtsi2ss xmm1, xmm1, eax
    //| vdivss xmm0, xmm0, xmm1
    //| pop rcx
    //| ret

    // stack accesses: 0; more with JitEnableRegisterFields=0
    static int NullableResult(string text) => Callee.Parse(text) ?? -1;
    //| push rax
    //| call qword ptr [Callee:Parse(System.String):System.Nullable`1[int]]
    //| mov rcx, rax
    //| shr rcx, 0x20
    //| test al, al
    //| mov eax, -1
    //| cmovne eax, ecx
    //| pop rcx
    //| ret
}
