// A struct is built in its destination if nothing can see it half built, and read from its source if that cannot change.
static class Copies
{
    struct Packet
    {
        public double Weight;
        public Matrix Body;
        public Shorts Tail;

        [MethodImpl(Inline)]
        public Packet(double weight, in Matrix body) { Weight = weight; Body = body; Tail = default; }
    }

    // stack accesses: 6; more with JitEnableReverseCopyPropagation=0
    static int BuiltInPlace(double x, in Matrix m)
    {
        Packet p = default;
        if (x > 0) p = new Packet(x, m);
        return Callee.Look(p);
    }
    //| sub rsp, 0x48
    //| vxorps xmm1, xmm1, xmm1
    //| vmovups ymmword ptr [rsp], ymm1
    //| vmovups ymmword ptr [rsp+0x20], ymm1
    //| vxorps xmm1, xmm1, xmm1
    //| vucomisd xmm0, xmm1
    //| jbe G_M000_IG02
    //| vmovsd qword ptr [rsp], xmm0
    //| vmovups ymm0, ymmword ptr [rdi]
    //| vmovups xmm1, xmmword ptr [rdi+0x20]
    //| vmovups ymmword ptr [rsp+8], ymm0
    //| vmovups xmmword ptr [rsp+0x28], xmm1
    //| xor eax, eax
    //| mov qword ptr [rsp+0x38], rax
    //| G_M000_IG02:
    //| lea rdi, [rsp]
    //| call qword ptr [Callee:Look[Copies+Packet](byref):int]
    //| add rsp, 0x48
    //| ret

    // The handler must see the old value if `m` is null.
    // stack accesses: 14; the same with JitEnableReverseCopyPropagation=0
    static int SeenByHandler(double x, in Matrix m)
    {
        Packet p = default;
        try { p = new Packet(x, m); }
        catch (NullReferenceException) { }
        return Callee.Look(p);
    }
    //| push rbp
    //| mov rbp, rsp
    //| sub rsp, 0x80
    //| vxorps xmm1, xmm1, xmm1
    //| vmovups ymmword ptr [rbp-0x40], ymm1
    //| vmovups ymmword ptr [rbp-0x20], ymm1
    //| G_M000_IG02:
    //| vmovsd qword ptr [rbp-0x80], xmm0
    //| vmovups ymm0, ymmword ptr [rdi]
    //| vmovups xmm1, xmmword ptr [rdi+0x20]
    //| vmovups ymmword ptr [rbp-0x78], ymm0
    //| vmovups xmmword ptr [rbp-0x58], xmm1
    //| xor eax, eax
    //| mov qword ptr [rbp-0x48], rax
    //| vmovups xmm0, xmmword ptr [rbp-0x80]
    //| vmovups xmmword ptr [rbp-0x40], xmm0
    //| vmovups xmm0, xmmword ptr [rbp-0x70]
    //| vmovups xmmword ptr [rbp-0x30], xmm0
    //| vmovups xmm0, xmmword ptr [rbp-0x60]
    //| vmovups xmmword ptr [rbp-0x20], xmm0
    //| vmovups xmm0, xmmword ptr [rbp-0x50]
    //| vmovups xmmword ptr [rbp-0x10], xmm0
    //| G_M000_IG03:
    //| lea rdi, [rbp-0x40]
    //| call qword ptr [Callee:Look[Copies+Packet](byref):int]
    //| add rsp, 0x80
    //| pop rbp
    //| ret
    //| G_M000_IG04:
    //| jmp G_M000_IG03
    //| G_M000_IG05:
    //| push rax
    //| lea rax, [G_M000_IG04]
    //| add rsp, 8
    //| ret
    //| EH try G_M000_IG02..G_M000_IG03 catch 0x0100000F G_M000_IG05..END

    // stack accesses: 6; more with JitEnableForwardCopyPropagation=0
    static int ReadFromSource(Matrix m, bool twice)
    {
        Matrix copy = m;
        return twice ? Callee.Take(copy) + 1 : 0;
    }
    //| sub rsp, 0x38
    //| test dil, dil
    //| jne G_M000_IG02
    //| xor eax, eax
    //| jmp G_M000_IG03
    //| G_M000_IG02:
    //| vmovups xmm0, xmmword ptr [rsp+0x40]
    //| vmovups xmmword ptr [rsp], xmm0
    //| vmovups xmm0, xmmword ptr [rsp+0x50]
    //| vmovups xmmword ptr [rsp+0x10], xmm0
    //| vmovups xmm0, xmmword ptr [rsp+0x60]
    //| vmovups xmmword ptr [rsp+0x20], xmm0
    //| call qword ptr [Callee:Take[Matrix](Matrix):int]
    //| inc eax
    //| G_M000_IG03:
    //| add rsp, 0x38
    //| ret
}
