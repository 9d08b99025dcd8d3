// Addresses of locals pass through ref locals and inlined arguments without exposing anything.
static class Addresses
{
    // stack accesses: 0; more with JitEnableAddressPropagation=0
    static float Reassigned(int n)
    {
        Floats f = default;
        ref float total = ref f.X;
        for (int i = 0; i < n; i++) total += i;
        total = ref f.W;
        for (int i = 0; i < n; i++) total -= f.X;
        return f.W;
    }
    //| xor eax, eax
    //| vxorps xmm0, xmm0, xmm0
    //| jmp G_M000_IG04
    //| G_M000_IG02:
    //| align [9 bytes]
    //| align [9 bytes]
    //| align [6 bytes]
    //| G_M000_IG03:
    //| vxorps xmm1, xmm1, xmm1
    //| vcvtsi2ss xmm1, xmm1, eax
    //| vaddss xmm0, xmm0, xmm1
    //| inc eax
    //| G_M000_IG04:
    //| cmp eax, edi
    //| jl G_M000_IG03
    //| xor eax, eax
    //| vxorps xmm1, xmm1, xmm1
    //| jmp G_M000_IG07
    //| G_M000_IG05:
    //| align [6 bytes]
    //| G_M000_IG06:
    //| vsubss xmm1, xmm1, xmm0
    //| inc eax
    //| G_M000_IG07:
    //| cmp eax, edi
    //| jl G_M000_IG06
    //| vmovaps xmm0, xmm1
    //| ret

    // stack accesses: 0; more with JitEnableAddressPropagation=0
    static int ChainOfRefs(int n)
    {
        EightShorts s = default;
        for (int i = 0; i < n; i++)
        {
            ref Shorts half = ref s.High;
            ref short last = ref half.D;
            last += (short)i;
            half.A ^= last;
        }
        return s.High.A;
    }
    //| xor eax, eax
    //| xor ecx, ecx
    //| xor edx, edx
    //| jmp G_M000_IG03
    //| G_M000_IG02:
    //| movsx esi, ax
    //| add edx, esi
    //| movsx edx, dx
    //| xor ecx, edx
    //| movsx ecx, cx
    //| inc eax
    //| G_M000_IG03:
    //| cmp eax, edi
    //| jl G_M000_IG02
    //| mov eax, ecx
    //| ret

    [MethodImpl(Inline)]
    static ref string Checked(ref Named named) { if (named.Start < 0) named.Start = 0; return ref named.Name; }

    // stack accesses: 0
    static string InlinedRefResult(Named named, string name) { Checked(ref named) ??= name; return named.Name; }
    //| test rdi, rdi
    //| cmovne rdx, rdi
    //| mov rax, rdx
    //| ret

    // stack accesses: 0
    static unsafe int Pointer(int x)
    {
        ThreeInts t = default;
        int* first = &t.A;
        first[2] = x;
        return t.C + first[1];
    }
    //| mov eax, edi
    //| ret
}
