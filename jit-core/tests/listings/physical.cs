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

    // stack accesses: 0; more with JitEnablePhysicalPromotion=0
    static double NestedCopies(double step, int n)
    {
        Matrix m = default;
        for (int i = 0; i < n; i++) { m.Top = m.Middle; m.Middle = m.Bottom; m.Bottom.X += step; m.Bottom.Y -= m.Top.X; }
        return m.Top.Y;
    }

    // stack accesses: 0; more with JitEnablePhysicalPromotion=0
    static string References(string a, string b, int n)
    {
        Record r = default;
        r.Name = a;
        r.Inner.Name = b;
        for (int i = 0; i < n; i++) { Record copy = r; r.Name = copy.Inner.Name; r.Inner.Name = copy.Name; }
        return r.Name;
    }

    // Only the bytes that are read are copied.
    // stack accesses: 0
    static long DeadRemainder(Record[] records, int i)
    {
        Record r = records[i];
        records[i].Stamp = 0;
        return r.Stamp + r.Inner.Length;
    }

    // stack accesses: 0
    static int? Nullables(int? best, int n)
    {
        for (int i = 0; i < n; i++) if (best is null || best < i) best = i;
        return best;
    }

    // The handler's field is kept in the frame, and the other is not.
    // stack accesses: 6
    static int ReadByHandler(int n)
    {
        EightShorts s = default;
        try { Callee.MayThrow(); s.Low.A = 1; Callee.MayThrow(); s.High.D = (short)n; return s.High.D; }
        catch { return s.Low.A; }
    }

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
}
