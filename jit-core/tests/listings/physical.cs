// Physical promotion: only the fields in use, however many and however deep, and copies decomposed.
static class Physical
{
    // stack accesses: 0; more with JitEnablePhysicalPromotion=0
    static int TwoOfEightShorts(int n)
    {
        EightShorts s = default;
        for (int i = 0; i < n; i++) { s.Low.B += (short)i; s.High.C ^= s.Low.B; }
        return s.Low.B + s.High.C;
    }
    //| xor eax, eax
    //| xor ecx, ecx
    //| xor edx, edx
    //| jmp G_M000_IG03
    //| G_M000_IG02:
    //| movsx esi, ax
    //| add ecx, esi
    //| movsx ecx, cx
    //| xor edx, ecx
    //| movsx edx, dx
    //| inc eax
    //| G_M000_IG03:
    //| cmp eax, edi
    //| jl G_M000_IG02
    //| lea eax, [rcx+rdx]
    //| ret

    // stack accesses: 0; more with JitEnablePhysicalPromotion=0
    static double NestedCopies(double step, int n)
    {
        Matrix m = default;
        for (int i = 0; i < n; i++) { m.Top = m.Middle; m.Middle = m.Bottom; m.Bottom.X += step; m.Bottom.Y -= m.Top.X; }
        return m.Top.Y;
    }
    //| xor eax, eax
    //| vxorps xmm1, xmm1, xmm1
    //| vxorps xmm2, xmm2, xmm2
    //| vxorps xmm3, xmm3, xmm3
    //| vxorps xmm4, xmm4, xmm4
    //| vxorps xmm5, xmm5, xmm5
    //| jmp G_M000_IG04
    //| G_M000_IG02:
    //| align [8 bytes]
    //| G_M000_IG03:
    //| vaddsd xmm1, xmm4, xmm0
    //| vsubsd xmm2, xmm5, xmm2
    //| inc eax
    //| vmovaps xmm15, xmm1
    //| vmovaps xmm1, xmm3
    //| vmovaps xmm3, xmm15
    //| vmovaps xmm15, xmm2
    //| vmovaps xmm2, xmm4
    //| vmovaps xmm4, xmm15
    //| vmovaps xmm15, xmm3
    //| vmovaps xmm3, xmm5
    //| vmovaps xmm5, xmm15
    //| vmovaps xmm15, xmm4
    //| vmovaps xmm4, xmm5
    //| vmovaps xmm5, xmm15
    //| G_M000_IG04:
    //| cmp eax, edi
    //| jl G_M000_IG03
    //| vmovaps xmm0, xmm1
    //| ret

    // stack accesses: 0; more with JitEnablePhysicalPromotion=0
    static string References(string a, string b, int n)
    {
        Record r = default;
        r.Name = a;
        r.Inner.Name = b;
        for (int i = 0; i < n; i++) { Record copy = r; r.Name = copy.Inner.Name; r.Inner.Name = copy.Name; }
        return r.Name;
    }
    //| xor eax, eax
    //| jmp G_M000_IG03
    //| G_M000_IG02:
    //| inc eax
    //| xchg rsi, rdi
    //| G_M000_IG03:
    //| cmp eax, edx
    //| jl G_M000_IG02
    //| mov rax, rdi
    //| ret

    // Only the bytes that are read are copied.
    // stack accesses: 0
    static long DeadRemainder(Record[] records, int i)
    {
        Record r = records[i];
        records[i].Stamp = 0;
        return r.Stamp + r.Inner.Length;
    }
    //| push rax
    //| cmp esi, dword ptr [rdi+8]
    //| jae G_M000_IG02
    //| mov esi, esi
    //| lea rsi, [rsi+rsi*2]
    //| add rsi, rsi
    //| lea rdi, [rdi+rsi*8+0x10]
    //| mov rax, qword ptr [rdi+8]
    //| mov ecx, dword ptr [rdi+0x2C]
    //| xor edx, edx
    //| mov qword ptr [rdi+8], rdx
    //| movsxd rcx, ecx
    //| add rax, rcx
    //| pop rcx
    //| ret
    //| G_M000_IG02:
    //| call CORINFO_HELP_RNGCHKFAIL
    //| int3

    // stack accesses: 0
    static int? Nullables(int? best, int n)
    {
        for (int i = 0; i < n; i++) if (best is null || best < i) best = i;
        return best;
    }
    //| mov rax, rdi
    //| shr rax, 0x20
    //| xor ecx, ecx
    //| jmp G_M000_IG05
    //| G_M000_IG02:
    //| movzx edx, dil
    //| test edx, edx
    //| je G_M000_IG03
    //| cmp eax, ecx
    //| setl r8b
    //| movzx r8d, r8b
    //| test edx, r8d
    //| je G_M000_IG04
    //| G_M000_IG03:
    //| mov edi, 1
    //| mov eax, ecx
    //| G_M000_IG04:
    //| inc ecx
    //| G_M000_IG05:
    //| cmp ecx, esi
    //| jl G_M000_IG02
    //| movzx edi, dil
    //| mov eax, eax
    //| shl rax, 0x20
    //| or rax, rdi
    //| ret

    // The handler's field is kept in the frame, and the other is not.
    // stack accesses: 7
    static int ReadByHandler(int n)
    {
        EightShorts s = default;
        try { Callee.MayThrow(); s.Low.A = 1; Callee.MayThrow(); s.High.D = (short)n; return s.High.D; }
        catch { return s.Low.A; }
    }
    //| push rbp
    //| mov rbp, rsp
    //| push rbx
    //| push rax
    //| xor eax, eax
    //| mov qword ptr [rbp-0x10], rax
    //| xor eax, eax
    //| mov dword ptr [rbp-0xC], eax
    //| mov ebx, edi
    //| G_M000_IG02:
    //| call qword ptr [Callee:MayThrow()]
    //| mov dword ptr [rbp-0xC], 1
    //| call qword ptr [Callee:MayThrow()]
    //| movsx eax, bx
    //| mov dword ptr [rbp-0x10], eax
    //| G_M000_IG03:
    //| mov eax, dword ptr [rbp-0x10]
    //| add rsp, 8
    //| pop rbx
    //| pop rbp
    //| ret
    //| G_M000_IG04:
    //| jmp G_M000_IG03
    //| G_M000_IG05:
    //| push rax
    //| movsx eax, word ptr [rbp-0xC]
    //| mov dword ptr [rbp-0x10], eax
    //| lea rax, [G_M000_IG04]
    //| add rsp, 8
    //| ret
    //| EH try G_M000_IG02..G_M000_IG03 catch 0x01000009 G_M000_IG05..END

    [StructLayout(LayoutKind.Explicit)]
    struct Window { [FieldOffset(0)] public Shorts Front; [FieldOffset(2)] public Shorts Back; }

    // stack accesses: 0
    static int CopiedOntoItself(short x, short y, short z)
    {
        Window w = default;
        w.Front.A = x;
        w.Front.B = y;
        w.Front.C = z;
        w.Back = w.Front;
        return w.Front.B * w.Back.B - w.Back.C;
    }
    //| movsx eax, di
    //| movsx esi, si
    //| movsx edx, dx
    //| imul eax, esi
    //| sub eax, edx
    //| ret
}
