// Loops that a JIT may clone, unroll or hoist from, and recursion that it may turn into loops.
namespace Conformance;

[Topic]
static class Loops
{
    delegate int Sweep(int[] values, int from, int to, int shift);

    static readonly int[] Bounds = [int.MinValue, -1, 0, 1, 3, 4, 5, int.MaxValue - 1, int.MaxValue];
    static int shared, other;

    // The model's own accesses cannot be optimised together with its loop.
    [MethodImpl(Keep)] static ref int At(int[] values, int index) => ref values[index];

    static void Agrees(Sweep sweep, Sweep model, [CallerLineNumber] int line = 0)
    {
        static string Result(Sweep run, int length, int from, int to, int shift)
        {
            int[] values = length < 0 ? null : new int[length];
            for (int i = 0; i < length; i++) values[i] = i * i + 1;
            string outcome = Outcome(() => run(values, from, to, shift));
            for (int i = 0; i < length; i++) outcome += " " + values[i];
            return outcome;
        }
        foreach (int from in Bounds)
            foreach (int to in Bounds)
                foreach (var (length, shift) in new[] { (-1, 0), (4, 0), (4, 1), (4, int.MinValue) })
                    Equal(Result(model, length, from, to, shift), Result(sweep, length, from, to, shift), $"{length} {from} {to} {shift}", line);
    }

    public static void RangesAtTheirEdges()
    {
        Agrees((a, from, to, k) => { int sum = 0; for (int i = from; i < to; i++) sum += a[i + k]++; return sum; },
            (a, from, to, k) => { int sum = 0; for (int i = from; i < to; i++) sum += At(a, i + k)++; return sum; });
        Agrees((a, from, to, k) => { int i = from; for (; i <= to; i += 2) a[i - k] = i; return i; },
            (a, from, to, k) => { int i = from; for (; i <= to; i += 2) At(a, i - k) = i; return i; });
        Agrees((a, from, to, k) => { int last = 0; for (int i = from; i >= to; i--) last = a[i - 1] += a[k]; return last; },
            (a, from, to, k) => { int last = 0; for (int i = from; i >= to; i--) last = At(a, i - 1) += At(a, k); return last; });
        Agrees((a, i, to, k) => { do k += a[i]; while (++i < to); return k; },
            (a, i, to, k) => { do k += At(a, i); while (++i < to); return k; });
    }

    public static void RowsThatTheLoopReplaces()
    {
        [MethodImpl(Keep)] static long Sum(long[][] rows, long[][] alias, long[] shorter, int count)
        {
            long sum = 0;
            for (int i = 0; i < count; i++) { sum += rows[0][i]; rows[1][i] = sum; alias[0] = shorter; }
            return sum;
        }
        long[][] rows = [[1, 2, 3], [0, 0, 0]];
        Equal(6L, Sum(rows, [null], [9], 3));
        Throws<IndexOutOfRangeException>(() => Sum(rows, rows, [9], 3));
    }

    public static void StaticsThatTheLoopWrites()
    {
        [MethodImpl(Keep)] static int Accumulate(int count) { for (int i = 0; i < count; i++) shared += other + shared; return shared; }
        (shared, other) = (1, 2);
        Equal(22, Accumulate(3));
    }

    public static void FewRounds()
    {
        [MethodImpl(Keep)] static int Find(int[] values, int wanted) { int i = 0; for (; i < 4; i++) if (values[i] == wanted) break; return i; }
        [MethodImpl(Keep)] static int NearTheEnd() { int rounds = 0; for (int i = int.MaxValue - 1; i <= int.MaxValue && rounds < 9; i++) rounds++; return rounds; }
        Equal((0, 2, 4, 9), (Find([5], 5), Find([1, 2, 5], 5), Find([1, 2, 3, 4, 5], 5), NearTheEnd()));
        Throws<IndexOutOfRangeException>(() => Find([1, 2, 3], 5));
    }

    public static void CountersThatMayWrap()
    {
        [MethodImpl(Keep)] static int Skip(int[] values, int stride)
        {
            int sum = 0;
            for (int i = 0; i < values.Length; i++) { sum += values[i]; if (stride != 0) i += int.MaxValue; }
            return sum;
        }
        Equal(6, Skip([1, 2, 3], 0));
        Throws<IndexOutOfRangeException>(() => Skip([1, 2, 3], 1));
    }

    sealed class Number { public int Value; }

    // A guard reads the string's length before the loop has tested the class, and so may read the number.
    public static void ALengthUnderATestOfTheClass()
    {
        [MethodImpl(Keep)] static long Quarter(object item, int[] values, int count, int index)
        {
            long sum = 0;
            for (int i = 0; i < count; i++)
            {
                sum += values[i];
                if (item is Number number) sum += number.Value / 4;
                if (item is not string text) break;
                sum += text[index];
            }
            return sum;
        }
        [MethodImpl(Keep)] static long Element(object item, int[] values, int[] others, int count, int index)
        {
            long sum = 0;
            for (int i = 0; i < count; i++)
            {
                sum += values[i];
                if (item is Number && index >= 0 && index < others.Length) sum += others[index];
                if (item is not string text) break;
                sum += text[index];
            }
            return sum;
        }
        Equal(-2L, Quarter(new Number { Value = -9 }, new int[4], 3, 1));
        Equal(0L, Element(new Number { Value = -9 }, new int[4], new int[4], 3, -2_000_000_000));
    }

    public static void Recursion()
    {
        static long Swap(int n, long x, double y, Node node) => n == 0 ? x + node.Value : Swap(n - 1, (long)y, x + 1, n == 5 ? Young(7) : node);
        static int Fibonacci(int n) => n < 2 ? n : Fibonacci(n - 1) + Fibonacci(n - 2);
        static int FreshLocal(int n, int total) { Eight buffer = default; buffer[n & 7] = n; return n == 0 ? total : FreshLocal(n - 1, total + buffer[1]); }
        Equal((13L, 610, 10), (Swap(Opaque(10), 1, 2, Young(1)), Fibonacci(Opaque(15)), FreshLocal(Opaque(10), 0)));
    }

    [InlineArray(8)] struct Eight { int first; }
}
