// Floating-point arithmetic: NaN in every comparison, signed zeros, and the identities that do not hold.
namespace Conformance;

[Topic]
static class Floats
{
    // In ascending order, then NaN, so that positions predict every comparison.
    static readonly double[] Ordered = [double.NegativeInfinity, -1.5, 0, 2, double.PositiveInfinity, double.NaN];

    static bool Model(string opcode, int a, int b) => double.IsNaN(Ordered[a]) || double.IsNaN(Ordered[b]) ? opcode.EndsWith(".un") : opcode[1..3] switch
    {
        "eq" => a == b, "ne" => a != b, "gt" => a > b, "ge" => a >= b, "lt" => a < b, _ => a <= b,
    };

    static void CheckComparison(string opcode, string kind, Func<int, string> use)
    {
        var pairs = Enumerable.Range(0, Ordered.Length).SelectMany(_ => Enumerable.Range(0, Ordered.Length), (a, b) => (a, b)).ToArray();
        string[] Operands(int argument, int position) => [$"ldarg.{argument}; conv.{kind}", $"ldc.{kind} {Ordered[position]}"];
        var forms = pairs.SelectMany(pair => Operands(1, pair.a).SelectMany(_ => Operands(2, pair.b), (x, y) => (pair.a, pair.b, Code: $"{x}; {y}"))).ToArray();
        var method = Assembler.Compile<Func<int, double, double, bool>>(Assembler.Menu(forms.Select((form, i) => $"{form.Code}; {use(i)}")));
        foreach (var (i, (a, b, code)) in forms.Index())
        {
            Equal(Model(opcode, a, b), method(i, Ordered[a], Ordered[b]), $"from `{code}; {use(i)}` with {Ordered[a]}, {Ordered[b]}");
        }
    }

    public static void Comparisons()
    {
        foreach (string opcode in new[] { "ceq", "cgt", "clt", "cgt.un", "clt.un" })
        {
            CheckComparison(opcode, "r4", _ => $"{opcode}; ret");
            CheckComparison(opcode, "r8", i => $"{opcode}; ldc.i4.0; ceq; brtrue no{i}; ldc.i4.1; ret; no{i}:; ldc.i4.0; ret");
        }
    }

    public static void Branches()
    {
        foreach (string opcode in new[] { "beq", "bne.un", "bgt", "bge", "blt", "ble", "bgt.un", "bge.un", "blt.un", "ble.un" })
        {
            foreach (string kind in new[] { "r4", "r8" }) CheckComparison(opcode, kind, i => $"{opcode} yes{i}; ldc.i4.0; ret; yes{i}:; ldc.i4.1; ret");
        }
    }

    public static void Arithmetic()
    {
        double a = Opaque(7.5), b = Opaque(-2.0);
        float c = Opaque(7.5f), d = Opaque(-2f);
        Equal((5.5, 9.5, -15.0, -3.75, 1.5, -7.5), (a + b, a - b, a * b, a / b, a % b, -a));
        Equal((5.5f, 9.5f, -15f, -3.75f, 1.5f, 2f), (c + d, c - d, c * d, c / d, c % d, -d));
        Equal(double.NaN, a % Opaque(0.0));
        Equal(-2.0, b % Opaque(double.PositiveInfinity));
        Equal(16777216f, Opaque(16777216f) + 1f + 1f);
    }

    public static void SignedZeros()
    {
        double zero = Opaque(0.0), minus = Opaque(-0.0);
        Equal("-0 0 0 -0 -0 0 -0", $"{-zero} {minus + 0.0} {0.0 - zero} {minus - 0.0} {Opaque(-3.0) * 0.0} {Math.Abs(minus)} {-Opaque(0f)}");
        Equal(double.NegativeInfinity, minus == 0.0 ? 1 / minus : 0);
        Equal("0 -0", $"{Math.Max(minus, zero)} {Math.Min(zero, minus)}");
    }

    public static void FalseIdentities()
    {
        double nan = Opaque(double.NaN), infinity = Opaque(double.PositiveInfinity), same = nan;
        Equal((double.NaN, double.NaN, double.NaN), (infinity - infinity, infinity * 0, infinity / infinity));
        True(!(nan == same) && nan != same && !(nan <= same));
        Equal(0.6000000000000001, Opaque(0.1) + 0.2 + 0.3);
        Equal(0.3, Opaque(3.0) / 10);
        Equal(0.0, Opaque(0.1) * Opaque(10.0) - 1);
    }

    public static void SurviveCalls()
    {
        double a = Opaque(1.0), b = a * 2, c = b * 2, d = c * 2;
        float e = (float)d * 2, f = e * 2;
        for (int i = 0; i < 3; i++) (a, b, c, d, e, f) = (b, Opaque(c), d, a + Math.Pow(2, i), f, e);
        Equal((8.0, 2.0, 4.0, 8.0, 32f, 16f), (a, b, c, d, e, f));
    }
}
