// Promoted fields go straight into argument and return registers, packed where several share one.
static class FieldLists
{
    // stack accesses: 0; more with JitEnableFieldLists=0
    static int ShortsArgument(short x, short y) => Callee.Take(new Shorts { A = x, B = y, C = y, D = x }) + 1;
    //| push rax
    //| movsx eax, di
    //| movzx edi, di
    //| movzx esi, si
    //| mov rcx, rsi
    //| shl rcx, 0x10
    //| or rdi, rcx
    //| shl rsi, 0x20
    //| or rdi, rsi
    //| shl rax, 0x30
    //| or rdi, rax
    //| call qword ptr [Callee:Take[Shorts](Shorts):int]
    //| inc eax
    //| pop rcx
    //| ret

    // stack accesses: 0; more with JitEnableFieldLists=0
    static int FloatsArgument(float x, float y) => Callee.Take(new Floats { X = x, Y = y, Z = y, W = x }) + 1;
    //| push rax
    //| vmovaps xmm2, xmm0
    //| vinsertps xmm2, xmm2, xmm1, 0x10
    //| vinsertps xmm1, xmm1, xmm0, 0x10
    //| vmovaps xmm0, xmm2
    //| call qword ptr [Callee:Take[Floats](Floats):int]
    //| inc eax
    //| pop rcx
    //| ret

    // stack accesses: 0; more with JitEnableFieldLists=0
    static int ReferenceArgument(string name, int n) => Callee.Take(new Named { Name = name, Start = 1, Length = n }) + 1;
    //| push rax
    //| mov esi, esi
    //| shl rsi, 0x20
    //| or rsi, 1
    //| call qword ptr [Callee:Take[Named](Named):int]
    //| inc eax
    //| pop rcx
    //| ret

    // stack accesses: 0; more with JitEnableFieldLists=0
    static int NullableArgument(int x) => Callee.Accept(x) + 1;
    //| push rax
    //| mov edi, edi
    //| shl rdi, 0x20
    //| or rdi, 1
    //| call qword ptr [Callee:Accept(System.Nullable`1[int]):int]
    //| inc eax
    //| pop rcx
    //| ret

    // Each field is stored once, among the arguments.
    // stack accesses: 3; more with JitEnableFieldLists=0
    static int StackArgument(object key, object value) => Callee.Take(new Entry { Key = key, Value = value, Hash = 7 }) + 1;
    //| sub rsp, 0x18
    //| mov qword ptr [rsp], rdi
    //| mov qword ptr [rsp+8], rsi
    //| mov qword ptr [rsp+0x10], 7
    //| call qword ptr [Callee:Take[Entry](Entry):int]
    //| inc eax
    //| add rsp, 0x18
    //| ret

    // stack accesses: 0; more with JitEnableFieldLists=0
    static ThreeBytes BytesResult(ThreeBytes b) => new() { A = b.C, B = b.A, C = b.B };
    //| mov eax, edi
    //| shr eax, 0x10
    //| movzx eax, al
    //| movzx ecx, dil
    //| shr edi, 8
    //| movzx edi, dil
    //| shl ecx, 8
    //| or eax, ecx
    //| shl edi, 0x10
    //| or eax, edi
    //| ret

    // stack accesses: 0; more with JitEnableFieldLists=0
    static ThreeFloats FloatsResult(ThreeFloats f) => new() { X = f.Z, Y = f.X, Z = f.Y };
    //| vmovaps xmm2, xmm0
    //| vpermilps xmm0, xmm0, 1
    //| vinsertps xmm1, xmm1, xmm2, 0x10
    //| vmovaps xmm15, xmm0
    //| vmovaps xmm0, xmm1
    //| vmovaps xmm1, xmm15
    //| ret

    // stack accesses: 0; more with JitEnableFieldLists=0
    static IntAndFloat SharedRegisterResult(int count, float sum) => new() { Count = count, Sum = sum };
    //| mov eax, edi
    //| vmovd ecx, xmm0
    //| shl rcx, 0x20
    //| or rax, rcx
    //| ret

    // stack accesses: 0; more with JitEnableFieldLists=0
    static Ragged MixedResult(int id, double score) => new() { Tag = 3, Kind = (short)id, Id = id, Score = score };
    //| movzx eax, di
    //| shl rax, 0x10
    //| or rax, 3
    //| mov edi, edi
    //| shl rdi, 0x20
    //| or rax, rdi
    //| ret

    // stack accesses: 0; more with JitEnableFieldLists=0
    static double? NullableResult(double x) => x > 0 ? x : null;
    //| vxorps xmm1, xmm1, xmm1
    //| vucomisd xmm0, xmm1
    //| ja G_M000_IG02
    //| xor eax, eax
    //| vxorps xmm0, xmm0, xmm0
    //| ret
    //| G_M000_IG02:
    //| mov eax, 1
    //| ret
}
