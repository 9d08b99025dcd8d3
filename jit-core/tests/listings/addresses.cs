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

    [MethodImpl(Inline)]
    static ref string Checked(ref Named named) { if (named.Start < 0) named.Start = 0; return ref named.Name; }

    // stack accesses: 0
    static string InlinedRefResult(Named named, string name) { Checked(ref named) ??= name; return named.Name; }

    // stack accesses: 0
    static unsafe int Pointer(int x)
    {
        ThreeInts t = default;
        int* first = &t.A;
        first[2] = x;
        return t.C + first[1];
    }
}
