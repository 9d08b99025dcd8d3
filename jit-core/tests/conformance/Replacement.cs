// On-stack replacement: each case runs a loop for long enough, and checks that its frame was replaced on the way.
// These run only when named, and only with tiering on.
using System.Diagnostics;
using System.Numerics;

namespace Conformance;

[Topic(OnlyWhenNamed = true)]
static unsafe class Replacement
{
    const int Rounds = 30_000, Late = Rounds - 10;

    // Optimised code inlines this, and the frame is then the caller's.
    [MethodImpl(Inline)] static bool IsOptimised() => Opaque(new StackFrame(0)).GetMethod().Name != nameof(IsOptimised);

    [MethodImpl(Inline)]
    static void Visit(int round)
    {
        if (round % 5000 == 0 || round == Late) Compact();
        if (round == 0 || round == Late) Equal(round == Late, IsOptimised());
    }

    [MethodImpl(Keep)]
    static Three<long, Node, double> Mix(sbyte a, ushort b, long c, Node d, float e, Two<int, Node> f, Three<long, Node, long> g, int h, short i, Node j)
    {
        (byte small, bool flag, Vector3 point, Vector<int> lanes) = ((byte)200, true, Vector3.One, Vector<int>.One);
        for (int round = 0; round < Rounds; round++)
        {
            Visit(round);
            (a, b, c, e, small, flag) = ((sbyte)-a, (ushort)(b + 2), c + h + i, e + 1, (byte)(small + 1), !flag);
            (point, lanes, f.First, g.Third) = (point + Vector3.UnitZ, lanes + Vector<int>.One, f.First + 1, g.Third + g.Second.Value);
        }
        Equal((-3, 4464, 248, true, Rounds + 1f, Rounds + 1), (a, b, small, flag, point.Z, lanes[1]));
        return new(c + f.First + g.First + g.Third, d, e + f.Second.Value + j.Value);
    }

    public static void EveryKindOfVariableArrives()
    {
        DirtyStack();
        var result = Mix(-3, 10_000, 5, Young(1), 0.5f, new(7, Young(2)), new(11, Young(3), 13), 4, -1, Young(6));
        Equal((36L + 7 * Rounds, 1, Rounds + 8.5), (result.First, result.Second.Value, result.Third));
    }

    public static void AnAddressFromBeforeTheLoopStaysGood()
    {
        (int count, Node unused) = (0, Young(5));
        ref int alias = ref count;
        ref Node onlyThroughThis = ref unused;
        for (int round = 0; round < Rounds; round++)
        {
            Visit(round);
            alias++;
            Equal(round + 1, count);
        }
        Equal(5, onlyThroughThis.Value);
    }

    public static void AnAddressFromAnOuterLoopStaysGood()
    {
        int count = 0, total = 0;
        for (int outer = 0; outer < 2; outer++)
        {
            ref int alias = ref count;
            for (int round = 0; round < Rounds; round++)
            {
                alias++;
                total += count & 1;
            }
        }
        Equal((2 * Rounds, Rounds, true), (count, total, IsOptimised()));
    }

    public static void APinHolds()
    {
        Node node = Young(0);
        fixed (int* value = &node.Value)
            for (int round = 0; round < Rounds; round++)
            {
                Visit(round);
                ++*value;
            }
        Equal(Rounds, node.Value);
    }

    public static void ANestIsEnteredInTheMiddle()
    {
        int[] numbers = [.. Enumerable.Range(0, 70)];
        long sum = 0;
        for (int i = 0; i < 9; i++)
            foreach (int j in numbers.ToList())
                for (int k = 0; k < numbers.Length; k++)
                {
                    if (k > 60) break;
                    if (i == 8 && j == 2) goto Done;
                    sum += numbers[k] + j;
                }
        Done:
        Equal((8 * (70 * 1830 + 61 * 2415) + 2 * 1830 + 61, true), (sum, IsOptimised()));
    }

    public static void HandlersAroundTheLoopRun()
    {
        (Node node, int round, string log) = (Young(4), 0, "");
        for (int attempt = 0; attempt < 2; attempt++)
            try
            {
                try
                {
                    for (; Opaque(true); round++)
                        if (round < Rounds) Visit(round);
                        else throw new InvalidOperationException();
                }
                finally { log += "f"; Compact(); }
            }
            catch (InvalidOperationException) when (node.Value == 4) { log += round; }
        Equal($"f{Rounds}f{Rounds}", log);
    }

    [MethodImpl(Keep)]
    static void ThrowLate(long a, long b, long c, long d, long e)
    {
        for (int round = 0; round < Rounds; round++) (a, b, c, d, e) = (b + 1, c, Opaque(d), e, a);
        if (IsOptimised()) throw new InvalidOperationException($"{a + b + c + d + e}");
    }

    [MethodImpl(Keep)]
    static string CatchLate()
    {
        try { ThrowLate(1, 2, 3, 4, 5); return null; }
        catch (InvalidOperationException error) { Compact(); return error.Message; }
    }

    [MethodImpl(Keep | MethodImplOptions.AggressiveOptimization)]
    static int KeepsRegisters()
    {
        (Node a, Node b, Node c, Node d, Node e) = (Young(1), Young(2), Young(3), Young(4), Young(5));
        Equal($"{Rounds + 15}", CatchLate());
        return a.Value + b.Value + c.Value + d.Value + e.Value;
    }

    public static void TheCallersRegistersSurviveAThrow() => Equal(15, KeepsRegisters());

    sealed class Shared<T>
    {
        [MethodImpl(Keep)]
        public object FromThis()
        {
            for (int round = 0; round < Rounds; round++) Visit(round);
            return new List<T>();
        }

        [MethodImpl(Keep)]
        public static Three<object, long, long> FromClass(int rounds)
        {
            for (int round = 0; round < rounds; round++) Visit(round);
            return new(new T[1], 0, 0);
        }

        [MethodImpl(Keep)]
        public object FromMethod<E>(E error) where E : Exception
        {
            try
            {
                for (int round = 0; round < Rounds; round++) Visit(round);
                throw error;
            }
            catch (E) { return typeof(Two<T, E>); }
        }
    }

    public static void SharedCodeKeepsItsInstantiation()
    {
        True(new Shared<string>().FromThis() is List<string>);
        True(Shared<Node>.FromClass(Rounds).First is Node[]);
        Equal(typeof(Two<string, FormatException>), new Shared<string>().FromMethod(new FormatException()));
    }

    struct Buffer { public fixed int Items[3000]; }

    public static void BothFramesMayBeLargeAndHaveBuffers()
    {
        Buffer buffer = default;
        for (int round = 0; round < Rounds; round++)
        {
            Visit(round);
            buffer.Items[round % 3000]++;
        }
        Buffer copy = Opaque(buffer);
        Equal(10, copy.Items[2999]);
    }

    [DllImport("libc.so.6")] static extern int abs(int value);

    [MethodImpl(Keep)]
    static long Recurse(int depth, long sum)
    {
        for (int round = 0; round < Rounds; round++) sum += abs(-1);
        if (depth == 0) return sum;
        return Recurse(depth - 1, sum);
    }

    public static void ARecursiveCallStartsAtTheTop() => Equal(3L * Rounds, Recurse(2, 0));
}
