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

    // stack accesses: 9; more with JitEnableReverseCopyPropagation=0
    static int BuiltInPlace(double x, in Matrix m)
    {
        Packet p = default;
        if (x > 0) p = new Packet(x, m);
        return Callee.Look(p);
    }

    // The handler must see the old value if `m` is null.
    // stack accesses: 24; the same with JitEnableReverseCopyPropagation=0
    static int SeenByHandler(double x, in Matrix m)
    {
        Packet p = default;
        try { p = new Packet(x, m); }
        catch (NullReferenceException) { }
        return Callee.Look(p);
    }

    // stack accesses: 8; more with JitEnableForwardCopyPropagation=0
    static int ReadFromSource(Matrix m, bool twice)
    {
        Matrix copy = m;
        return twice ? Callee.Take(copy) + 1 : 0;
    }
}
