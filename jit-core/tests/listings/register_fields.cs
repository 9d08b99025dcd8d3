// Fields of parameters and call results come straight out of their registers.
static class RegisterFields
{
    // stack accesses: 0; more with JitEnableRegisterFields=0
    static int ShortsParameter(EightShorts s) => s.Low.A + s.Low.D + s.High.B + s.High.C;

    // stack accesses: 0; more with JitEnableRegisterFields=0
    static float FloatsParameter(Floats f) => f.X * f.Y + f.Z * f.W;

    // stack accesses: 0; more with JitEnableRegisterFields=0
    static double MixedParameter(Ragged r) => r.Score * (r.Tag + r.Kind + r.Id);

    // stack accesses: 0; more with JitEnableRegisterFields=0
    static int ReferenceParameter(Named n) => n.Name.Length - n.Start - n.Length;

    // stack accesses: 0; more with JitEnableRegisterFields=0
    static int ChangedInLoop(Shorts s, int n)
    {
        for (int i = 0; i < n; i++) { s.A += s.B; s.C ^= s.A; }
        return s.A + s.C + s.D;
    }

    // A register that is passed on is not taken apart.
    // stack accesses: 0; more with JitEnableRegisterFields=0
    static int PassedOn(Shorts s) => s.C > 0 ? Callee.Take(s) + 1 : 0;

    // stack accesses: 0; more with JitEnableRegisterFields=0
    static int IntsResult(int x) { ThreeInts t = Callee.Make<ThreeInts>(x); return t.A + t.B + t.C; }

    // stack accesses: 0; more with JitEnableRegisterFields=0
    static float FloatsResult(int x) { ThreeFloats f = Callee.Make<ThreeFloats>(x); return f.X + f.Y + f.Z; }

    // stack accesses: 0; more with JitEnableRegisterFields=0
    static float SharedRegisterResult(int x) { IntAndFloat m = Callee.Make<IntAndFloat>(x); return m.Sum / m.Count; }

    // stack accesses: 0; more with JitEnableRegisterFields=0
    static int NullableResult(string text) => Callee.Parse(text) ?? -1;
}
