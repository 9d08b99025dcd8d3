// Every conversion opcode from every stack type, on variables and on constants, against a model.
using System.Numerics;

namespace Conformance;

[Topic]
static class Conversions
{
    record Target(string Kind, int Bits, bool Signed)
    {
        public BigInteger Min => Signed ? -(BigInteger.One << Bits - 1) : 0;
        public BigInteger Max => Min + (BigInteger.One << Bits) - 1;
        public BigInteger Wrap(BigInteger value) => (value - Min & (BigInteger.One << Bits) - 1) + Min;

        // The value as `conv.i8` then sees it: the stack does not remember that it was unsigned.
        public string OnStack(BigInteger value) => (Bits > 32 ? I8 : I4).Wrap(value).ToString();
    }

    static readonly Target I4 = new("i4", 32, true), I8 = new("i8", 64, true);

    static readonly Target[] Targets =
    [
        new("i1", 8, true), new("u1", 8, false), new("i2", 16, true), new("u2", 16, false),
        I4, new("u4", 32, false), I8, new("u8", 64, false), new("i", 64, true), new("u", 64, false),
    ];

    static readonly long[] IntegerEdges =
        [0, 1, -1, 127, 128, -128, -129, 255, 256, 32767, 32768, -32769, 65535, 65536, int.MaxValue, int.MinValue, 0x8000_0000, uint.MaxValue, 0x1_0000_0000, long.MaxValue, long.MinValue];

    static readonly double[] FloatEdges =
    [
        0, -0.0, 0.9, -0.9, -1, 1.5, 127.9, 128, -128.9, -129, 255.9, 256, 32768, 65535.5, 65536, 2147483647.5, 2147483648, -2147483648.5, -2147483649, 4294967295.5, 4294967296,
        9223372036854774784, 9223372036854775808, -9223372036854775808, -9223372036854777856.0, 18446744073709549568, 18446744073709551616.0, 1e30, -1e30,
        double.NaN, double.PositiveInfinity, double.NegativeInfinity,
    ];

    // Runs `opcode` on each value twice: loaded from the argument, and as a constant.
    static void CheckOpcode<T>(string opcode, string kind, T[] values, Func<T, string> model)
    {
        string[] loads = [$"ldarg.1; conv.{kind}", .. values.Select(value => $"ldc.{kind} {value}")];
        var method = Assembler.Compile<Func<int, T, long>>(Assembler.Menu(loads.Select(load => $"{load}; {opcode}; conv.i8; ret")));
        for (int i = 0; i < values.Length; i++)
        {
            Equal(model(values[i]), Outcome(() => method(0, values[i])), $"from {opcode} of the {kind} {values[i]}");
            Equal(model(values[i]), Outcome(() => method(i + 1, default)), $"from {opcode} of the constant {kind} {values[i]}");
        }
    }

    static string Checked(Target target, BigInteger value) => value < target.Min || value > target.Max ? nameof(OverflowException) : target.OnStack(value);

    static void FromInteger(Target source)
    {
        long[] values = [.. IntegerEdges.Select(value => (long)source.Wrap(value)).Distinct()];
        Target unsigned = source with { Signed = false };
        foreach (Target target in Targets)
        {
            CheckOpcode($"conv.{target.Kind}", source.Kind, values, value => target.OnStack(target.Wrap(target.Signed ? value : unsigned.Wrap(value))));
            CheckOpcode($"conv.ovf.{target.Kind}", source.Kind, values, value => Checked(target, value));
            CheckOpcode($"conv.ovf.{target.Kind}.un", source.Kind, values, value => Checked(target, unsigned.Wrap(value)));
        }
    }

    static BigInteger Truncate(double value) => double.IsNaN(value) ? 0 : new BigInteger(Math.Clamp(value, -1e40, 1e40));

    static void FromFloat(string kind, double[] values)
    {
        foreach (Target target in Targets)
        {
            // .NET 10 saturates to 32 or 64 bits; a smaller type is then cut from the saturated int.
            Target range = target.Bits < 32 ? I4 : target;
            CheckOpcode($"conv.{target.Kind}", kind, values, value => target.OnStack(target.Wrap(BigInteger.Clamp(Truncate(value), range.Min, range.Max))));
            foreach (string suffix in new[] { "", ".un" })
            {
                CheckOpcode($"conv.ovf.{target.Kind}{suffix}", kind, values, value => double.IsNaN(value) ? nameof(OverflowException) : Checked(target, Truncate(value)));
            }
        }
    }

    public static void FromInt() => FromInteger(I4);
    public static void FromLong() => FromInteger(I8);
    public static void FromDouble() => FromFloat("r8", FloatEdges);
    public static void FromSingle() => FromFloat("r4", [.. FloatEdges.Select(value => (double)(float)value)]);

    // Parsing the decimal digits rounds correctly, once.
    public static void ToFloatingPoint()
    {
        MethodInfo doubleBits = typeof(BitConverter).GetMethod("DoubleToInt64Bits"), singleBits = typeof(BitConverter).GetMethod("SingleToInt32Bits");
        long[] values = [.. IntegerEdges, 16777217, 16777219, (1L << 53) + 1, (1L << 53) + 3, long.MinValue + 1025, long.MinValue + 1024, (1L << 60) + (1L << 36) + 1];
        foreach (var (source, prefix) in new[] { I4, I8 }.SelectMany(_ => new[] { "", "conv.r.un;" }, (source, prefix) => (source, prefix)))
        {
            foreach (long value in values.Select(value => (long)source.Wrap(value)))
            {
                string digits = (source with { Signed = prefix == "" }).Wrap(value).ToString();
                string[] loads = [$"ldarg.1; conv.{source.Kind}", $"ldc.{source.Kind} {value}"];
                string[] pieces = [.. loads.Select(load => $"{load}; {prefix} conv.r8; call $0; ret"), .. loads.Select(load => $"{load}; {prefix} conv.r4; call $1; conv.i8; ret")];
                var method = Assembler.Compile<Func<int, long, long>>(Assembler.Menu(pieces), doubleBits, singleBits);
                for (int i = 0; i < pieces.Length; i++)
                {
                    long expected = i < loads.Length ? BitConverter.DoubleToInt64Bits(double.Parse(digits)) : BitConverter.SingleToInt32Bits(float.Parse(digits));
                    Equal(expected, method(i, value), $"from `{pieces[i]}` with {digits}");
                }
            }
        }
    }

    public static void Chains()
    {
        long value = Opaque(0x1234_5678_9ABC_DEF0);
        Equal(0xFFF0, (int)(ushort)(sbyte)value);
        Equal(0xFFFF_DEF0L, (long)(uint)(short)value);
        Equal(-0x6543_2110L, (long)(int)(uint)value);
        Equal(ulong.MaxValue - 15, (ulong)(sbyte)(ushort)value);
        Equal(0.10000000149011612, (double)(float)Opaque(0.1));
        Equal(float.PositiveInfinity, (float)Opaque(1e300));
    }
}
