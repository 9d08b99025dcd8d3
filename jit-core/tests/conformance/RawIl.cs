// IL that the C# compiler never writes. It is valid, or at least the stock JIT runs it.
using static Conformance.Assembler;

namespace Conformance;

// Emitted code lives in another assembly, so what it uses is public.
public static class Visible
{
    public struct Triple { public long A, B, C; }
    public struct Wrapper<T> { public T Value; }

    public class Base
    {
        public static int Shared;

        public virtual int Value(int x) => x + 1;
    }

    public sealed class Derived : Base { public override int Value(int x) => x + 2; }

    [MethodImpl(Keep)] public static long Digits(long a, long b, long c, long d, long e, long f, long g, long h) => long.Parse($"{a}{b}{c}{d}{e}{f}{g}{h}");
    [MethodImpl(Keep)] public static Triple Spread(long x) => new() { A = x, B = x + 1, C = x + 2 };
    [MethodImpl(Keep)] public static double Scale(int x, double y) => x * y;
    [MethodImpl(Keep)] public static void FailIf(bool condition) { if (condition) throw new InvalidOperationException(); }
    [MethodImpl(Keep)] public static void Collect() => Compact();
    [MethodImpl(Inline)] public static int Widen(sbyte value) => value;
    [MethodImpl(Inline)] public static int Mix(int x) => (x & 1) == 0 ? x / 2 + 7 : x * 3 + 1;
}

[Topic]
static class RawIl
{
    static readonly FieldInfo FieldB = typeof(Visible.Triple).GetField("B");
    static readonly MethodInfo VirtualValue = typeof(Visible.Base).GetMethod("Value");

    public static void Fault()
    {
        var method = Compile<Func<bool, int>>("""
            .local i4
            .try; .try; .try; ldarg.0; call $0; ldc.i4.1; stloc.0
            .fault; ldloc.0; ldc.i4 20; add; stloc.0; .end
            .finally; ldloc.0; ldc.i4 300; add; stloc.0; .end
            .filter; pop; ldloc.0; ldc.i4 4000; add; stloc.0; ldc.i4.1
            .accept; pop; .end
            ldloc.0; ret
            """, Visible.FailIf);
        Equal((301, 4320), (method(false), method(true)));
    }

    public static void CatchAndFinallyOnOneTry()
    {
        var method = Dynamic<Func<int, int>>("""
            .local i4
            .try; ldc.i4 10; ldarg.0; div; stloc.0; ldc.i4.7; ldc.i4.8; leave done
            .catch $0; pop; ldc.i4.m1; stloc.0
            .finally; ldloc.0; ldc.i4.2; mul; stloc.0; ldarg.0; brtrue late; endfinally; late:; ldloc.0; ldc.i4.1; add; stloc.0; .end
            done:; ldloc.0; ret
            """, typeof(DivideByZeroException));
        Equal((5, -2), (method(5), method(0)));
    }

    public static void ThrowsAnyObject() => Equal("thrown", Compile<Func<object>>(".local object; .try; ldstr thrown; throw; .catch object; stloc.0; .end; ldloc.0; ret")());

    // The recursion is far too deep for the stack unless each call replaces its caller's frame.
    public static void TailCallsUseNoStack()
    {
        const int Depth = 1_000_000;
        var small = Compile<Func<nint, int, long, long>>(
            "ldarg.1; brtrue more; ldarg.2; ret; more:; ldarg.0; ldarg.1; ldc.i4.1; sub; ldarg.2; ldc.i8 2; add; ldarg.0; tail.; calli $0; ret",
            typeof(RawIl).GetMethod(nameof(SmallSignature), BindingFlags.NonPublic | BindingFlags.Static));
        Equal(2L * Depth, small(small.Method.MethodHandle.GetFunctionPointer(), Depth, 0));
    }

    static long SmallSignature(nint self, int depth, long sum) => sum;

    public static void TailCallShapes()
    {
        Equal(81234567, Compile<Func<long, long, long, long, long, long, long, long, long>>(
            "ldarg.s 7; ldarg.0; ldarg.1; ldarg.2; ldarg.3; ldarg.s 4; ldarg.s 5; ldarg.s 6; tail.; call $0; ret", Visible.Digits)(1, 2, 3, 4, 5, 6, 7, 8));
        // The callee needs more stack arguments than the caller has.
        Equal(11111112, Compile<Func<long, long>>("ldarg.0; dup; dup; dup; dup; dup; dup; ldc.i8 2; tail.; call $0; ret", Visible.Digits)(1));
        Equal(7, Compile<Func<long, Visible.Triple>>("ldarg.0; tail.; call $0; ret", Visible.Spread)(5).C);
        Equal(7, Compile<Func<Visible.Base, int>>("ldarg.0; ldc.i4.5; tail.; callvirt $0; ret", VirtualValue)(new Visible.Derived()));
    }

    public static void Jump()
    {
        Equal(7.5, Compile<Func<int, double, double>>("ldarg.0; ldc.i4.1; add; starg.s 0; jmp $0", Visible.Scale)(2, 2.5));
        Equal(12345679, Compile<Func<long, long, long, long, long, long, long, long, long>>("ldc.i8 9; starg.s 7; jmp $0", Visible.Digits)(1, 2, 3, 4, 5, 6, 7, 8));
        Equal(7, Compile<Func<long, Visible.Triple>>("jmp $0", Visible.Spread)(5).C);
    }

    public static void IndirectCalls()
    {
        Equal(5.0, Compile<Func<double>>("ldc.i4.2; ldc.r8 2.5; ldftn $0; calli $0; ret", Visible.Scale)());
        Equal(7, Compile<Func<Visible.Base, int>>("ldarg.0; ldc.i4.5; ldarg.0; ldvirtftn $0; calli $0; ret", VirtualValue)(new Visible.Derived()));
        Equal(6, Compile<Func<Visible.Base, int>>("ldarg.0; ldc.i4.5; call $0; ret", VirtualValue)(null));
    }

    public static void CheckFinite()
    {
        foreach (string kind in new[] { "r4", "r8" })
        {
            var method = Compile<Func<double, double>>($"ldarg.0; conv.{kind}; ckfinite; conv.r8; ret");
            Equal(-1.5, method(-1.5));
            foreach (double value in new[] { double.NaN, double.NegativeInfinity }) Throws<OverflowException>(() => method(value));
        }
    }

    [MethodImpl(Keep)] static Type Referent<T>(T value) => __reftype(__makeref(value));
    [MethodImpl(Keep)] static void Increment(TypedReference reference) { Compact(); __refvalue(reference, int)++; }

    public static void TypedReferences()
    {
        Node node = Young(1);
        Increment(__makeref(node.Value));
        Equal((2, typeof(Node), typeof(long)), (node.Value, Referent(node), Referent(1L)));
        Throws<InvalidCastException>(() => { long wrong = 0; Increment(__makeref(wrong)); });
    }

    public static void StackAcrossBranches()
    {
        var sum = Compile<Func<int, int>>("ldc.i4.0; loop:; ldarg.0; add; ldarg.0; ldc.i4.1; sub; dup; starg.s 0; brtrue loop; ret");
        Equal(55, sum(10));
        var swap = Compile<Func<int, int>>(
            ".local i4; .local i4; ldc.i4.1; ldc.i4.2; loop:; stloc.0; stloc.1; ldloc.0; ldloc.1; ldarg.0; ldc.i4.1; sub; dup; starg.s 0; brtrue loop; ldc.i4 10; mul; add; ret");
        Equal((12, 21), (swap(3), swap(4)));
        var table = Compile<Func<int, double>>("ldc.r8 0.5; ldstr held; ldarg.0; switch a,b; pop; ret; a:; call $0; callvirt $1; conv.r8; add; ret; b:; pop; neg; ret",
            Visible.Collect, typeof(string).GetMethod("get_Length"));
        Equal((4.5, -0.5, 0.5), (table(0), table(1), table(-1)));
        var structs = Compile<Func<bool, long>>("ldc.i8 1; call $0; ldarg.0; brtrue join; pop; ldc.i8 5; call $0; join:; ldfld $1; ret", Visible.Spread, FieldB);
        Equal((2, 6), (structs(true), structs(false)));
    }

    public static void StackValuesAreSnapshots()
    {
        Equal(-4, Compile<Func<int, int>>("ldarg.0; ldc.i4.5; starg.s 0; ldarg.0; sub; ret")(1));
        Equal(-4, Compile<Func<int, int>>("ldarg.0; ldarga.s 0; ldc.i4.5; stind.i4; ldarg.0; sub; ret")(1));
        Equal(2, Compile<Func<long>>(".local $2; ldc.i8 1; call $0; stloc.0; ldloc.0; ldloca.s 0; initobj $2; ldfld $1; ret", Visible.Spread, FieldB, typeof(Visible.Triple))());
    }

    public static void JoinsWidenTheirValues()
    {
        var integers = Compile<Func<bool, nint, nint>>("ldarg.0; brtrue wide; ldc.i4.m1; br join; wide:; ldarg.1; join:; ret");
        Equal((-1, 1L << 40), ((long)integers(false, 0), (long)integers(true, (nint)Opaque(1L << 40))));
        var floats = Compile<Func<bool, double>>("ldarg.0; brtrue wide; ldc.r4 1.5; br join; wide:; ldc.r8 0.1; join:; ret");
        Equal((1.5, 0.1), (floats(false), floats(true)));
        var references = Compile<Func<bool, int[], int>>("ldarg.0; brtrue inside; ldc.i4.0; conv.u; br join; inside:; ldarg.1; ldc.i4.0; ldelema i4; join:; call $0; ldind.i4; ret", Visible.Collect);
        Equal(9, references(true, [9]));
    }

    public static void MixedOperandTypes()
    {
        nint large = (nint)Opaque(1L << 32);
        Equal(large - 1, Compile<Func<nint, int, nint>>("ldarg.0; ldarg.1; add; ret")(large, -1));
        Equal(-large, Compile<Func<int, nint, nint>>("ldarg.0; ldarg.1; mul; ret")(-1, large));
        True(Compile<Func<int, nint, bool>>("ldarg.0; ldarg.1; clt; ret")(-1, large));
        True(!Compile<Func<nint, bool>>("ldarg.0; ldc.i4.0; ceq; ret")(large));
        Equal(1, Compile<Func<nint, int>>("ldarg.0; brtrue yes; ldc.i4.0; ret; yes:; ldc.i4.1; ret")(large));
        Equal(8, Compile<Func<int, nint, int>>("ldarg.0; ldarg.1; shl; ret")(1, 3));
        Equal(1.5 + 0.1, Compile<Func<float, double, double>>("ldarg.0; ldarg.1; add; ret")(1.5f, 0.1));
        Equal(6, Compile<Func<int[], int>>("ldarg.0; ldc.i4.1; conv.i; ldelema i4; ldc.i4 -4; sub; ldind.i4; ret")([4, 5, 6]));
    }

    public static void ImplicitConversions()
    {
        Equal(-1, Compile<Func<int, int>>(".local i1; ldarg.0; stloc.0; ldloc.0; ret")(0x1FF));
        Equal(0xFFFF, Compile<Func<ushort, int>>("ldc.i4.m1; starg.s 0; ldarg.0; ret")(0));
        Equal(-128, Compile<Func<int, int>>("ldarg.0; call $0; ret", Visible.Widen)(0x180));
        Equal(0x34, Compile<Func<int, byte>>("ldarg.0; ret")(0x1234) + 0);
        Equal(5, Compile<Func<nint, int>>(".local i4; ldarg.0; stloc.0; ldloc.0; ret")((nint)Opaque(0x1_0000_0005)));
        Equal(-5, Compile<Func<int, nint>>(".local i; ldarg.0; stloc.0; ldloc.0; ret")(-5));
        Equal(0.1f, Compile<Func<double, double>>(".local r4; ldarg.0; stloc.0; ldloc.0; ret")(0.1));
        Equal(3.0, Compile<Func<double>>("ldc.i4.2; ldc.r4 1.5; call $0; ret", Visible.Scale)());
    }

    public static void ObjectOpcodes()
    {
        Type triple = typeof(Visible.Triple);
        Equal(2, Compile<Func<long>>(".local $2; .local $2; ldc.i8 1; call $0; stloc.0; ldloca.s 1; ldloca.s 0; cpobj $2; ldloc.1; ldfld $1; ret", Visible.Spread, FieldB, triple)());
        Equal(7, Compile<Func<object, int>>("ldarg.0; unbox i4; ldc.i4.7; stobj i4; ldarg.0; unbox.any i4; ret")(1));
        Equal(3, Compile<Func<object, int?>>("ldarg.0; unbox $0; ldobj $0; ret", typeof(int?))(3));
        Equal("s", Compile<Func<string, object>>(".local string; ldloca.s 0; ldarga.s 0; cpobj string; ldloc.0; box string; unbox.any string; ret")("s"));
        Equal("s", Compile<Func<object[], object>>("ldarg.0; ldc.i4.0; readonly.; ldelema object; ldind.ref; ret")(new[] { "s" }));
        Equal(32, Compile<Func<int>>("sizeof $0; sizeof string; add; ret", triple)());
        Equal(4, Compile<Func<int>>("ldnull; ldc.i4.4; stfld $0; ldnull; ldfld $0; ret", typeof(Visible.Base).GetField("Shared"))());
        Equal(FieldB.FieldHandle, Compile<Func<RuntimeFieldHandle>>("ldtoken $0; ret", FieldB)());
        Equal(VirtualValue.MethodHandle, Dynamic<Func<RuntimeMethodHandle>>("ldtoken $0; ret", VirtualValue)());
    }

    public static void UnusualControlFlow()
    {
        // A loop with two entries, and code that nothing reaches.
        var irreducible = Compile<Func<int, int>>("""
            .local i4; ldarg.0; ldc.i4.1; and; brtrue odd
            even:; ldloc.0; ldc.i4 10; add; stloc.0
            odd:; ldloc.0; ldc.i4.1; add; stloc.0; ldarg.0; ldc.i4.2; sub; dup; starg.s 0; ldc.i4.0; bgt even
            ldloc.0; ret; nop; ldnull; throw
            """);
        Equal((22, 12), (irreducible(4), irreducible(3)));
        Equal(3, Compile<Func<int, int>>("ldarg.0; brtrue next; next:; ldarg.0; switch same,same; same:; leave out; out:; ldc.i4.3; ret")(1));
    }

    public static void MistakesThatNothingReaches()
    {
        foreach (string mistake in new[] { "ldloc.2; pop", "ldc.i4.0; stloc.s 9", "ldarg.3; pop", "ldc.i4.0; starg.s 3", "add", "rethrow", "endfinally" })
            Equal(7, Compile<Func<int>>($"br live; {mistake}; live:; ldc.i4.7; ret")(), mistake);
    }

    public static void ScalarsBoxedAsStructs()
    {
        static T Rewrapped<T>(T value) => ((Visible.Wrapper<T>)Compile<Func<T, object>>("ldarg.0; box $0; ret", typeof(Visible.Wrapper<T>))(value)).Value;
        Equal((9, 1L << 40, 2.5, "text"), (Rewrapped(9), Rewrapped(1L << 40), Rewrapped(2.5), Rewrapped("text")));
    }

    // jit-core leaves these to the stock JIT.
    public static void MistakesThatTheStockJitRuns()
    {
        Type wrapper = typeof(Visible.Wrapper<int>);
        Equal(9, Dynamic<Func<int, int>>(".local $0; ldarg.0; stloc.0; ldloca.s 0; ldind.i4; ret", wrapper)(9));
        Equal(9, Dynamic<Func<int, int>>("ldarg.0; box $0; unbox $0; ldind.u1; ret", typeof(Visible.Wrapper<byte>))(9));
        Equal(9, Dynamic<Func<int, int>>(".try; nop; .finally; ldarg.0; brtrue on; rethrow; on:; .end; ldarg.0; ret")(9));
    }

    public static void ManyLocals()
    {
        string locals = string.Concat(Enumerable.Repeat(".local i4;", 300));
        Equal(12, Compile<Func<int, int>>(locals + "ldarg 0; stloc 299; ldloca 298; ldc.i4.7; stind.i4; ldloc 299; ldloc 298; add; ldloc 297; add; ret")(5));
    }
}
