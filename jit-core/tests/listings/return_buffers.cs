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

    struct Pair { public Matrix First, Second; }

    // stack accesses: 0; more with JitEnableReturnBufferLocals=0
    static int IntoFields(int x)
    {
        Pair pair;
        pair.First = Callee.Make<Matrix>(x);
        pair.Second = Callee.Make<Matrix>(1);
        return Callee.Look(pair);
    }

    // stack accesses: 3
    static double ReadBackOnce(int x, int n)
    {
        Matrix m = Callee.Make<Matrix>(x);
        for (int i = 0; i < n; i++) { m.Top.X += m.Middle.Y; m.Middle.Y *= m.Bottom.X; }
        return m.Top.X;
    }

    // stack accesses: 0
    static Matrix OwnBuffer(int x) { Matrix m = x > 0 ? Callee.Make<Matrix>(x) : Callee.Make<Matrix>(0); return m; }
}
