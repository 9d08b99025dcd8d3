// Every integer opcode on edge values, with each operand in a register, in memory or constant, against a model.
using System.Numerics;

namespace Conformance;

[Topic]
static class Integers
{
    static readonly long[] Edges = [0, 1, -1, 2, 7, -8, 127, 128, 0xFFFF, int.MaxValue, int.MinValue, uint.MaxValue, 0x1_0000_0000, long.MaxValue, long.MinValue];
    static readonly long[] ShiftCounts = [0, 1, 7, 16, 31];

    // `Kind` is the suffix of the conversion to the type; the stack holds such values in `Bits` bits.
    record Width(string Kind, int Bits)
    {
        public long Wrap(BigInteger value) => Bits == 32 ? (int)(uint)(value & uint.MaxValue) : (long)(ulong)(value & ulong.MaxValue);
        public BigInteger Unsigned(long value) => Bits == 32 ? (uint)value : (ulong)value;
        public string Constant(long value) => Bits == 32 ? $"ldc.i4 {(int)value}" : $"ldc.i8 {value}; conv.{Kind}";
    }

    static readonly Width Int = new("i4", 32), Long = new("i8", 64), Native = new("i", 64);

    // The result, or the exception's name.
    static object Model(string opcode, Width width, long left, long right)
    {
        bool unsigned = opcode.EndsWith(".un");
        BigInteger a = unsigned ? width.Unsigned(left) : left, b = unsigned ? width.Unsigned(right) : right;
        string operation = opcode.Split('.')[0];
        bool divides = operation is "div" or "rem";
        if (divides && b == 0) return nameof(DivideByZeroException);
        if (divides && b == -1 && a == -(BigInteger.One << width.Bits - 1)) return nameof(OverflowException);
        BigInteger exact = operation switch
        {
            "add" => a + b, "sub" => a - b, "mul" => a * b, "div" => a / b, "rem" => a % b,
            "and" => a & b, "or" => a | b, "xor" => a ^ b, "shl" => a << (int)b, "shr" => a >> (int)b,
            "ceq" or "beq" => a == b ? 1 : 0, "cgt" or "bgt" => a > b ? 1 : 0, "clt" or "blt" => a < b ? 1 : 0,
            "bne" => a != b ? 1 : 0, "bge" => a >= b ? 1 : 0, "ble" => a <= b ? 1 : 0,
            _ => throw new ArgumentException(opcode),
        };
        long result = width.Wrap(exact);
        bool fits = exact == (unsigned ? width.Unsigned(result) : result);
        return opcode.Contains(".ovf") && !fits ? nameof(OverflowException) : result;
    }

    delegate long Form(int item, long left, long right, ref long inMemory);

    static void CheckOpcode(string opcode, Width width)
    {
        bool shifts = opcode.StartsWith("sh");
        Width rightWidth = shifts ? Int : width;
        long[] lefts = [.. Edges.Select(value => width.Wrap(value)).Distinct()], rights = shifts ? ShiftCounts : lefts;
        string left = $"ldarg.1; conv.{width.Kind}", right = $"ldarg.2; conv.{rightWidth.Kind}";
        List<(string Operands, long[] Lefts, long[] Rights)> forms =
        [
            ($"{left}; {right}", lefts, rights),
            ($"{left}; ldarg.3; ldind.{rightWidth.Kind}", lefts, rights),
            .. rights.Select(b => ($"{left}; {rightWidth.Constant(b)}", lefts, new[] { b })),
            .. lefts.Select(a => ($"{width.Constant(a)}; {right}", new[] { a }, rights)),
            .. lefts.SelectMany(a => rights.Select(b => ($"{width.Constant(a)}; {rightWidth.Constant(b)}", new[] { a }, new[] { b }))),
        ];
        string Apply(int i) => opcode.StartsWith('b') ? $"{opcode} taken{i}; ldc.i8 0; ret; taken{i}:; ldc.i8 1; ret" : $"{opcode}; conv.i8; ret";
        Form method = Assembler.Compile<Form>(Assembler.Menu(forms.Select((form, i) => $"{form.Operands}; {Apply(i)}")));
        Dictionary<(long, long), string> expected = lefts.SelectMany(_ => rights, (a, b) => (a, b)).ToDictionary(pair => pair, pair => Model(opcode, width, pair.a, pair.b).ToString());
        for (int i = 0; i < forms.Count; i++)
        {
            foreach (long a in forms[i].Lefts)
            {
                foreach (long b in forms[i].Rights)
                {
                    long inMemory = b;
                    string actual = Outcome(() => method(i, a, b, ref inMemory));
                    if (actual != expected[(a, b)]) Equal(expected[(a, b)], actual, $"from `{forms[i].Operands}; {opcode}` with {a}, {b}");
                }
            }
        }
    }

    static void CheckOpcodes(params string[] opcodes)
    {
        foreach (string opcode in opcodes)
        {
            CheckOpcode(opcode, Int);
            CheckOpcode(opcode, Long);
        }
        CheckOpcode(opcodes[0], Native);
    }

    public static void Wrapping() => CheckOpcodes("add", "sub", "mul");
    public static void Bitwise() => CheckOpcodes("and", "or", "xor");
    public static void Shifts() => CheckOpcodes("shr.un", "shl", "shr");
    public static void Division() => CheckOpcodes("div", "rem", "div.un", "rem.un");
    public static void Checked() => CheckOpcodes("add.ovf", "sub.ovf", "mul.ovf", "add.ovf.un", "sub.ovf.un", "mul.ovf.un");
    public static void Comparisons() => CheckOpcodes("cgt.un", "ceq", "cgt", "clt", "clt.un");
    public static void Branches() => CheckOpcodes("blt.un", "beq", "bne.un", "bgt", "bge", "blt", "ble", "bgt.un", "bge.un", "ble.un");

    // Division by a constant becomes a multiplication, and multiplication becomes shifts and address arithmetic.
    public static void StrengthReduction()
    {
        long[] constants = [3, 4, 5, 6, 7, 9, 10, 12, 14, 15, 19, 24, 25, 100, 641, 1000, 4096, 1_000_000_007, -2, -3, -5, -7, -1024, 0x4000_0001, -0x7FFF_FFFF, 0x7_0000_0003, 1L << 62, long.MinValue + 1];
        Random random = new(1);
        long[] values = [.. Edges, .. Enumerable.Range(0, 24).Select(i => random.NextInt64(long.MinValue, long.MaxValue) >> i * 2)];
        foreach (var (width, opcode) in new[] { Int, Long }.SelectMany(_ => new[] { "div", "rem", "div.un", "rem.un", "mul" }, (width, opcode) => (width, opcode)))
        {
            var method = Assembler.Compile<Func<int, long, long>>(Assembler.Menu(constants.Select(c => $"ldarg.1; conv.{width.Kind}; {width.Constant(c)}; {opcode}; conv.i8; ret")));
            for (int i = 0; i < constants.Length; i++)
            {
                foreach (long value in values.Concat([constants[i], constants[i] - 1, -constants[i], constants[i] * 3 - 1]))
                {
                    long a = width.Wrap(value), b = width.Wrap(constants[i]);
                    Equal(Model(opcode, width, a, b).ToString(), Outcome(() => method(i, a)), $"from {a} {opcode} {b} in {width.Kind}");
                }
            }
        }
    }

    public static void Unary()
    {
        Equal(int.MinValue, -Opaque(int.MinValue));
        Equal(-5L, -Opaque(5L));
        Equal(-8, ~Opaque(7));
        Equal(long.MaxValue, ~Opaque(long.MinValue));
        Equal(-200, -Opaque<byte>(200));
        Throws<OverflowException>(() => Opaque(checked(-Opaque(int.MinValue))));
    }

    public static void ShiftCountsAreMasked()
    {
        Equal(2, 1 << Opaque(33));
        Equal(1L << 33, 1L << Opaque(97));
        Equal(-1L, long.MinValue >> Opaque(-1));
        Equal(1UL, ulong.MaxValue >> Opaque(63));
        Equal(0x7FFF_FFFFUL, Opaque(ulong.MaxValue) >> 33);
        Equal(0x7800_0000_0000_0000L, Opaque(15L) << 59);
    }

    public static void SmallLocalsWrap()
    {
        byte b = Opaque<byte>(250);
        sbyte s = Opaque<sbyte>(120);
        short h = Opaque<short>(32760);
        char c = Opaque('\uFFF8');
        for (int i = 0; i < 10; i++) { b++; s++; h++; c++; }
        Equal((4, -126, -32766, 2), (b + 0, s + 0, h + 0, c + 0));
    }

    public static void UnusedResultsStillThrow()
    {
        Throws<DivideByZeroException>(() => { int unused = Opaque(1) / Opaque(0); });
        Throws<DivideByZeroException>(() => Opaque(Opaque(1) / Opaque(0) * 0));
        Throws<OverflowException>(() => { long unused = checked(Opaque(long.MaxValue) + Opaque(1)); });
        Throws<OverflowException>(() => { int unused = Opaque(int.MinValue) % Opaque(-1); });
    }

    [MethodImpl(Keep)]
    static int Dense(int key) => key switch { -2 => 5, -1 => 6, 0 => 7, 1 => 8, 3 => 9, 4 => 5, 5 => 11, 1000 => 12, int.MinValue => 13, _ => -1 };

    [MethodImpl(Keep)]
    static int Wide(long key) => key switch { 0 => 1, 1 => 2, 2 => 3, 3 => 4, 0x1_0000_0001 => 5, _ => 0 };

    public static void Switches()
    {
        Equal("-1 5 6 7 8 -1 9 5 11 -1 12 13 -1", string.Join(' ', new[] { -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 1000, int.MinValue, int.MaxValue }.Select(Dense)));
        Equal("1 4 0 0 5 0", string.Join(' ', new[] { 0, 3, 4, 0x1_0000_0000, 0x1_0000_0001, -1 }.Select(Wide)));
        Equal(2, Opaque("beta") switch { "alpha" => 1, "beta" => 2, "gamma" => 3, "delta" => 4, "eta" => 5, "zeta" => 6, "iota" => 7, "" => 8, _ => 0 });
    }

    // The comparison decides a branch in its own block and is also a value, while its load could fold into either.
    [MethodImpl(Keep)]
    static int FlagAsBranchAndValue(int[] flags)
    {
        bool set = (flags[0] & 0x4000) != 0;
        int result = set ? Opaque(10) : Opaque(20) + 1;
        return result + (Opaque(set) ? 1 : 0);
    }

    public static void ComparisonUsedTwice() => Equal((11, 21), (FlagAsBranchAndValue([0x4001]), FlagAsBranchAndValue([1])));

    // More live values than registers, permuted on every iteration.
    public static void RegisterPressure()
    {
        long[] v = [.. Enumerable.Range(1, 18).Select(i => (long)i)];
        long a = v[0], b = v[1], c = v[2], d = v[3], e = v[4], f = v[5], g = v[6], h = v[7], i = v[8];
        long j = v[9], k = v[10], l = v[11], m = v[12], n = v[13], o = v[14], p = v[15], q = v[16], r = v[17];
        for (int round = 0; round < 50; round++)
        {
            (a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r) = (b, c, a, e, d, g, h, i, j, k, l, m, n, o, p, q, r, f * 3 + (a << (int)(d & 7)) / (b | 1));
            v = [v[1], v[2], v[0], v[4], v[3], .. v[6..], v[5] * 3 + (v[0] << (int)(v[3] & 7)) / (v[1] | 1)];
        }
        True(v.SequenceEqual([a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r]));
    }
}
