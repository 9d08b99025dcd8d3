// Any local that is not exposed can be a call's return buffer, and its fields are read back only if that pays.
static class ReturnBuffers
{
    // stack accesses: 5; more with JitEnableReturnBufferLocals=0
    static double TwoCalls(int x)
    {
        Matrix m = Callee.Make<Matrix>(x);
        if (m.Top.X > 3) m = Callee.Make<Matrix>((int)m.Bottom.Y);
        return m.Top.X + m.Middle.X + m.Bottom.Y;
    }
    //| sub rsp, 0x38
    //| mov esi, edi
    //| lea rdi, [rsp]
    //| call qword ptr [Callee:Make[Matrix](int):Matrix]
    //| vmovsd xmm0, qword ptr [rsp]
    //| vucomisd xmm0, qword ptr [@RWD00]
    //| jbe G_M000_IG04
    //| vmovsd xmm0, qword ptr [rsp+0x28]
    //| vcvttsd2si esi, xmm0
    //| cmp esi, 1
    //| jno G_M000_IG03
    //| vxorps xmm15, xmm7, xmm7
    //| vucomisd xmm0, xmm15
    //| jnp G_M000_IG02
    //| mov esi, 0
    //| G_M000_IG02:
    //| adc esi, -1
    //| G_M000_IG03:
    //| lea rdi, [rsp]
    //| call qword ptr [Callee:Make[Matrix](int):Matrix]
    //| G_M000_IG04:
    //| vmovsd xmm0, qword ptr [rsp]
    //| vaddsd xmm0, xmm0, qword ptr [rsp+0x10]
    //| vaddsd xmm0, xmm0, qword ptr [rsp+0x28]
    //| add rsp, 0x38
    //| ret
    //| RWD00 dd 00000000h, 40080000h

    struct Pair { public Matrix First, Second; }

    // stack accesses: 0; more with JitEnableReturnBufferLocals=0
    static int IntoFields(int x)
    {
        Pair pair;
        pair.First = Callee.Make<Matrix>(x);
        pair.Second = Callee.Make<Matrix>(1);
        return Callee.Look(pair);
    }
    //| sub rsp, 0x68
    //| mov esi, edi
    //| lea rdi, [rsp]
    //| call qword ptr [Callee:Make[Matrix](int):Matrix]
    //| lea rdi, [rsp+0x30]
    //| mov esi, 1
    //| call qword ptr [Callee:Make[Matrix](int):Matrix]
    //| lea rdi, [rsp]
    //| call qword ptr [Callee:Look[ReturnBuffers+Pair](byref):int]
    //| add rsp, 0x68
    //| ret

    // stack accesses: 3
    static double ReadBackOnce(int x, int n)
    {
        Matrix m = Callee.Make<Matrix>(x);
        for (int i = 0; i < n; i++) { m.Top.X += m.Middle.Y; m.Middle.Y *= m.Bottom.X; }
        return m.Top.X;
    }
    //| push rbx
    //| sub rsp, 0x30
    //| mov ebx, esi
    //| mov esi, edi
    //| lea rdi, [rsp]
    //| call qword ptr [Callee:Make[Matrix](int):Matrix]
    //| vmovsd xmm0, qword ptr [rsp]
    //| vmovsd xmm1, qword ptr [rsp+0x18]
    //| vmovsd xmm2, qword ptr [rsp+0x20]
    //| xor eax, eax
    //| jmp G_M000_IG03
    //| G_M000_IG02:
    //| vaddsd xmm0, xmm0, xmm1
    //| vmulsd xmm1, xmm1, xmm2
    //| inc eax
    //| G_M000_IG03:
    //| cmp eax, ebx
    //| jl G_M000_IG02
    //| add rsp, 0x30
    //| pop rbx
    //| ret

    // stack accesses: 0
    static Matrix OwnBuffer(int x) { Matrix m = x > 0 ? Callee.Make<Matrix>(x) : Callee.Make<Matrix>(0); return m; }
    //| push rbx
    //| mov rbx, rdi
    //| test esi, esi
    //| jg G_M000_IG02
    //| mov rdi, rbx
    //| xor esi, esi
    //| call qword ptr [Callee:Make[Matrix](int):Matrix]
    //| mov rax, rbx
    //| pop rbx
    //| ret
    //| G_M000_IG02:
    //| mov rdi, rbx
    //| call qword ptr [Callee:Make[Matrix](int):Matrix]
    //| mov rax, rbx
    //| pop rbx
    //| ret
}
