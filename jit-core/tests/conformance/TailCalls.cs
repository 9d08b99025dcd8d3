// Explicit tail calls as the F# compiler writes them, and `jmp`.
using static Conformance.Assembler;

namespace Conformance;

public static class TailTargets
{
    public interface IWide { long Sum(long a, long b, long c, long d, long e, long f, long g, long h); }

    public struct Seed : IWide
    {
        public long Value;

        [MethodImpl(Keep)]
        public long Sum(long a, long b, long c, long d, long e, long f, long g, long h)
        {
            DirtyStack();
            return Value + a + b + c + d + e + f + g + h;
        }
    }

    public struct Holder { public string Text; public long A, B; }

    [MethodImpl(Keep)] public static sbyte Narrow(int x) => (sbyte)x;
    [MethodImpl(Keep)] public static uint Unsigned(int x) => (uint)x;
    [MethodImpl(Keep)] public static string Text(int x) => x.ToString();
    [MethodImpl(Keep)] public static sbyte NarrowFromMany(long a, long b, long c, long d, long e, long f, long g, long h, long i) => (sbyte)i;

    [MethodImpl(Keep)]
    public static long ReadLater(nint address)
    {
        DirtyStack();
        return Marshal.ReadInt64(address);
    }

    [MethodImpl(Keep)]
    public static string Describe(Holder holder, long a, long b, long c, long d, long e, long f, long g, long h, string text, sbyte small, double real)
    {
        Compact();
        return $"{holder.Text} {holder.B} {a} {h} {text} {small} {real}";
    }
}

[Topic]
static class TailCalls
{
    const int FarTooDeep = 300_000;

    public static void OnABox()
    {
        MethodInfo toString = typeof(object).GetMethod("ToString");
        Equal("1234567", Compile<Func<long, string>>("ldarg.0; box i8; tail.; callvirt $0; ret", toString)(1234567));
        Equal("2.50", Compile<Func<double, string>>("ldarg.0; box r8; ldstr F2; ldnull; tail.; callvirt $0; ret", typeof(IFormattable).GetMethod("ToString"))(2.5));
        Equal(108, Compile<Func<TailTargets.Seed, long>>(
            "ldarg.0; box $0; ldc.i8 1; dup; dup; dup; dup; dup; dup; dup; tail.; callvirt $1; ret",
            typeof(TailTargets.Seed), typeof(TailTargets.IWide).GetMethod("Sum"))(new() { Value = 100 }));
    }

    public static void CompatibleResults()
    {
        Equal(-2, Compile<Func<int, int>>("ldarg.0; tail.; call $0; ret", TailTargets.Narrow)(0x1FE));
        Equal(-2, Compile<Func<int, short>>("ldarg.0; tail.; call $0; ret", TailTargets.Narrow)(0x1FE));
        Equal(-2, Compile<Func<int, int>>("ldarg.0; tail.; call $0; ret", TailTargets.Unsigned)(-2));
        Equal("5", Compile<Func<int, object>>("ldarg.0; tail.; call $0; ret", TailTargets.Text)(5));
        Equal(-2, Compile<Func<long, int>>("ldarg.0; dup; dup; dup; dup; dup; dup; dup; dup; tail.; call $0; ret", TailTargets.NarrowFromMany)(0x1FE));
    }

    // The frame holds the buffer, so it has to stay.
    public static void AfterLocalloc() =>
        Equal(7, Compile<Func<int, long>>("ldarg.0; localloc; dup; ldc.i8 7; stind.i8; tail.; call $0; ret", TailTargets.ReadLater)(8));

    static Visible.Triple WideSignature(nint self, int depth, string text, long a, long b, long c, long d, long e, long f, long sum) => default;

    // Arguments on the stack take the runtime's dispatcher, which must find itself one frame up each time.
    public static void ThroughTheDispatcherUseNoStack()
    {
        var wide = Compile<Func<nint, int, string, long, long, long, long, long, long, long, Visible.Triple>>("""
            ldarg.1; brtrue more; call $2; ldarg.s 9; ldarg.2; callvirt $3; conv.i8; add; tail.; call $1; ret
            more:; ldarg.0; ldarg.1; ldc.i4.1; sub; ldarg.2; ldarg.3; dup; dup; dup; dup; dup; ldarg.s 9; ldarg.3; add; ldarg.0; tail.; calli $0; ret
            """, WideSignature, Visible.Spread, Visible.Collect, typeof(string).GetMethod("get_Length"));
        Equal(2L * FarTooDeep + 3, wide(wide.Method.MethodHandle.GetFunctionPointer(), FarTooDeep, new('x', 3), 2, 0, 0, 0, 0, 0, 0).A);
    }

    public static void JumpWithStackArguments()
    {
        string Run(string source) =>
            Compile<Func<TailTargets.Holder, long, long, long, long, long, long, long, long, string, sbyte, double, string>>(
                source + "; call $1; jmp $0", TailTargets.Describe, Visible.Collect, typeof(TailTargets.Holder).GetField("B"))(
                new() { Text = new('h', 2), B = 3 }, 1, 2, 3, 4, 5, 6, 7, 8, new('t', 2), -4, 5);
        Equal("hh 3 1 8 tt -4 5", Run("nop"));
        Equal("hh 3 0 9 new -1 5", Run("ldc.i8 0; starg.s 1; ldc.i8 9; starg.s 8; ldstr new; starg.s 9; ldc.i4 255; starg.s 10"));
        Equal("hh 6 1 8 tt -4 5", Run("ldarga.s 0; ldc.i8 6; stfld $2"));
    }

    sealed class Made(int value) { public int Value = value; }

    [MethodImpl(Inline)] static string Caller(int unused) => MethodBase.GetCurrentMethod().Name;

    // From its second call on, reflection goes through a stub that it emits.
    public static void ReflectionInvokeStubs()
    {
        MethodInfo caller = typeof(TailCalls).GetMethod(nameof(Caller), BindingFlags.NonPublic | BindingFlags.Static);
        for (int i = 0; i < 4; i++)
        {
            Equal("Caller", caller.Invoke(null, [i]));
            Equal(i, ((Made)typeof(Made).GetConstructors()[0].Invoke([i])).Value);
            Equal("xx", typeof(string).GetConstructor([typeof(char), typeof(int)]).Invoke(['x', 2]));
            Equal(i, ((int[,])typeof(int[,]).GetConstructor([typeof(int), typeof(int)]).Invoke([i, 1])).Length);
            Equal(7, typeof(Visible.Base).GetMethod("Value").Invoke(new Visible.Derived(), [5]));
        }
    }
}
