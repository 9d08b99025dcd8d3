// Methods far larger than people write, as code generators produce them.
using static Conformance.Assembler;

namespace Conformance;

[Topic]
static class HugeMethods
{
    // CONFORMANCE_SCALE multiplies every size, to see how compile time grows.
    static readonly int Scale = int.Parse(Environment.GetEnvironmentVariable("CONFORMANCE_SCALE") ?? "1");

    static string Repeat(int count, Func<int, string> code) => string.Join(';', Enumerable.Range(0, count).Select(code));
    static int Fold(int count, Func<int, int, int> step) => Enumerable.Range(0, count).Aggregate(1, step);

    public static void Statements()
    {
        int count = 3000 * Scale;
        var method = Compile<Func<int, int>>(Repeat(count, i => $"ldarg.0; ldc.i4 31; mul; ldc.i4 {i}; xor; starg.s 0") + "; ldarg.0; ret");
        Equal(Fold(count, (x, i) => x * 31 ^ i), method(1));
    }

    public static void DeepExpression()
    {
        int count = 2000 * Scale;
        Equal(count + 1, Compile<Func<int, int>>("ldarg.0;" + Repeat(count, _ => "ldarg.0; add") + "; ret")(1));
        Equal(count + 1, Compile<Func<int, int>>("ldarg.0;" + Repeat(count, _ => "ldarg.0") + ";" + Repeat(count, _ => "add") + "; ret")(1));
    }

    public static void LiveLocals()
    {
        int count = 500 * Scale;
        string define = Repeat(count, i => $".local object; ldarg.0; ldc.i4 {i}; add; box i4; stloc {i}");
        var method = Compile<Func<int, int>>($"{define}; call $0; ldc.i4.0; {Repeat(count, i => $"ldloc {i}; unbox.any i4; add")}; ret", Visible.Collect);
        Equal(count * (count + 1) / 2, method(1));
    }

    public static void Blocks()
    {
        int count = 1000 * Scale;
        var method = Compile<Func<int, int>>(Repeat(count, i => $"ldarg.0; ldc.i4 {1 << i % 5}; and; brfalse skip{i}; ldarg.0; ldc.i4 {i}; add; starg.s 0; skip{i}:") + "; ldarg.0; ret");
        Equal(Fold(count, (x, i) => (x & 1 << i % 5) != 0 ? x + i : x), method(1));
    }

    public static void Loops()
    {
        int count = 200 * Scale;
        string Loop(int i) => $".local i4; head{i}:; ldarg.0; ldloc {i}; add; starg.s 0; ldloc {i}; ldc.i4.1; add; dup; stloc {i}; ldc.i4.3; blt head{i}";
        Equal(1 + 3 * count, Compile<Func<int, int>>(Repeat(count, Loop) + "; ldarg.0; ret")(1));
    }

    public static void SwitchCases()
    {
        int count = 2000 * Scale;
        var method = Compile<Func<int, int>>(Menu(Enumerable.Range(0, count).Select(i => $"ldc.i4 {i * 7}; ret")));
        True(Enumerable.Range(0, count).All(i => method(i) == i * 7));
    }

    public static void Inlinees()
    {
        int count = 1000 * Scale;
        Equal(Fold(count, (x, _) => Visible.Mix(x)), Compile<Func<int, int>>("ldarg.0;" + Repeat(count, _ => "call $0") + "; ret", Visible.Mix)(1));
    }

    public static void Handlers()
    {
        int count = 100 * Scale;
        const string Count = "ldarg.0; ldc.i4.1; add; starg.s 0";
        string inSequence = Repeat(count, i => $".try; ldc.i4 {(i % 50 == 0 ? 1 : 0)}; call $0; {Count}; .catch Exception; pop; {Count}; .end");
        string nested = Repeat(count, _ => ".try; nop") + ";" + Repeat(count, _ => $".finally; {Count}; .end");
        Equal(2 * count, Compile<Func<int, int>>($"{inSequence}; {nested}; ldarg.0; ret", Visible.FailIf)(0));
    }
}
