// What a JIT may work out from a literal, a read-only static or the class of an object.
using System.Collections;
using System.Numerics;
using System.Runtime.Intrinsics;

namespace Conformance;

[Topic]
static unsafe class Expansions
{
    const StringComparison Ordinal = StringComparison.Ordinal, AnyCase = StringComparison.OrdinalIgnoreCase;

    [DllImport("libc.so.6")] static extern int abs(int value);

    // Each literal, and texts that differ from it in case, in length, or in one bit of one character.
    static IEnumerable<string> TextsNear(string literal)
    {
        foreach (string text in new[] { literal, literal.ToUpperInvariant(), literal.ToLowerInvariant(), "", "x" + literal, literal + "x" })
        {
            yield return text;
            for (int i = 0; i < text.Length; i++)
            {
                yield return text.Remove(i, 1);
                foreach (int bit in new[] { 1, 0x20, 0x100, 0x2000 }) yield return text[..i] + (char)(text[i] ^ bit) + text[(i + 1)..];
            }
        }
    }

    [MethodImpl(Inline)]
    static string Answers(string text, string literal)
    {
        ReadOnlySpan<char> span = text;
        return string.Join(' ',
            text == literal, literal == text, text.Equals(literal), text.Equals(literal, AnyCase), string.Equals(literal, text, AnyCase),
            text.StartsWith(literal, Ordinal), text.StartsWith(literal, AnyCase), text.EndsWith(literal, Ordinal), text.EndsWith(literal, AnyCase),
            literal.StartsWith(text, Ordinal), span.SequenceEqual(literal), span.Equals(literal, AnyCase), span.StartsWith(literal),
            span.StartsWith(literal, AnyCase), span.EndsWith(literal), span.EndsWith(literal, AnyCase), literal.AsSpan().EndsWith(span));
    }

    public static void ComparisonsWithLiterals()
    {
        static void Compare(string literal, Func<string, string> inPlace)
        {
            foreach (string text in TextsNear(literal)) Equal(Answers(text, Opaque(literal)), inPlace(text), $"for {text} and {literal}");
        }
        Compare("", text => Answers(text, ""));
        Compare("k", text => Answers(text, "k"));
        Compare("@[`", text => Answers(text, "@[`"));
        Compare("False", text => Answers(text, "False"));
        Compare("Content-Length: ", text => Answers(text, "Content-Length: "));
        Compare("Grüße", text => Answers(text, "Grüße"));
        True(!string.Equals(Opaque<string>(null), "", AnyCase));
        Throws<NullReferenceException>(() => Opaque(Opaque<string>(null).StartsWith("", Ordinal)));
    }

    public static void ExtremesOfFloats()
    {
        // The sign of zero counts, and a NaN is one of the operands.
        static string Show<T>(params T[] results) => string.Join(' ', results);
        static T Choose<T>(T a, T b, bool greater, bool magnitude, bool number) where T : IFloatingPointIeee754<T>
        {
            if (T.IsNaN(a) || T.IsNaN(b)) return T.IsNaN(a) == number ? b : a;
            var (x, y) = magnitude && T.Abs(a) != T.Abs(b) ? (T.Abs(a), T.Abs(b)) : (a, b);
            return (x == y ? T.IsPositive(a) : x > y) == greater ? a : b;
        }
        static void Check<T>(T signalling) where T : IFloatingPointIeee754<T>
        {
            T[] edges = [T.Zero, T.NegativeZero, T.One, -T.One, -T.Pi, T.Epsilon, T.PositiveInfinity, T.NegativeInfinity, T.NaN, signalling];
            foreach (T a in edges)
            foreach (T b in edges)
                Equal(
                    Show([.. Enumerable.Range(0, 8).Select(kind => Choose(a, b, kind % 2 == 1, kind / 2 % 2 == 1, kind >= 4))]),
                    Show(T.Min(a, b), T.Max(a, b), T.MinMagnitude(a, b), T.MaxMagnitude(a, b),
                        T.MinNumber(a, b), T.MaxNumber(a, b), T.MinMagnitudeNumber(a, b), T.MaxMagnitudeNumber(a, b)),
                    $"for {a} and {b}");
        }
        Check(BitConverter.UInt64BitsToDouble(0x7FF0_0000_0000_0001));
        Check(BitConverter.UInt32BitsToSingle(0x7F80_0001));
    }

    static class Settled
    {
        public static readonly Three<sbyte, double, ushort> Padded = new(-3, 2.5, 65535);
        public static readonly Two<Vector3, bool> Nested = new(new(1, -2, 3), true);
        public static readonly Two<string, int> WithReference = new(new('a', 2), 7);
        public static readonly Vector128<short> Lanes = Vector128.CreateSequence<short>(-4, 3);
        public static readonly int[] Table = [1, 2, 3];
    }

    public static void ReadOnlyStaticStructs()
    {
        [MethodImpl(Keep)] static string Read()
        {
            var changed = Settled.Padded;
            changed.First++;
            return $"{changed.First} {Opaque(Settled.Padded)} {Opaque(Settled.Nested)} {Opaque(Settled.WithReference)} {Opaque(Settled.Lanes)}";
        }
        RuntimeHelpers.RunClassConstructor(typeof(Settled).TypeHandle);
        Equal(
            "-2 Three { First = -3, Second = 2.5, Third = 65535 } Two { First = <1, -2, 3>, Second = True } Two { First = aa, Second = 7 } <-4, -1, 2, 5, 8, 11, 14, 17>",
            Read());
    }

    public static void TheLengthOfAReadOnlyStaticArray()
    {
        [MethodImpl(Keep)] static int Read(int index) => Settled.Table[index] * 10 + Settled.Table.Length;
        [MethodImpl(Keep)] static int ReadPastTheEnd() => Settled.Table[3];
        RuntimeHelpers.RunClassConstructor(typeof(Settled).TypeHandle);
        Equal(33, Read(2));
        Settled.Table[2] = 4;
        Equal(43, Read(2));
        Throws<IndexOutOfRangeException>(() => Read(3));
        Throws<IndexOutOfRangeException>(() => ReadPastTheEnd());
    }

    public static void NullablesFromObjects()
    {
        [MethodImpl(Keep)] static string Unbox<T>(object boxed) where T : struct => $"{boxed as T?}|{Outcome(() => $"{(T?)boxed}")}";
        Equal("5|5", Unbox<int>(5));
        Equal("|", Unbox<int>(null));
        Equal("|InvalidCastException", Unbox<int>(5u));
        Equal("|InvalidCastException", Unbox<int>(DayOfWeek.Monday));
        Equal("-3|-3", Unbox<sbyte>((sbyte)-3));
        Equal("(1, 2.5)|(1, 2.5)", Unbox<(byte, double)>(((byte)1, 2.5)));
        [MethodImpl(Keep)] static (string, int)? WithReference(object boxed) => ((string, int)?)boxed;
        Equal(("a", 2), WithReference(("a", 2)).Value);
        True(WithReference(null) is null);
    }

    public static void ElementsMovedWithinAnArray()
    {
        [MethodImpl(Keep)] static void Swap(object[] array, int i, int j) => (array[i], array[j]) = (array[j], array[i]);
        [MethodImpl(Keep)] static void Copy(object[] to, object[] from, int i) => to[i] = from[i];
        string[] strings = ["a", "b"];
        Swap(strings, 0, 1);
        Equal("b,a", string.Join(',', strings));
        Throws<ArrayTypeMismatchException>(() => Copy(strings, [1], 0));
    }

    public static void InterfacesOfArrays()
    {
        [MethodImpl(Keep)] static long Sum(int[] array)
        {
            long sum = ((ICollection<int>)array).Count;
            foreach (int item in (IEnumerable<int>)array) sum = sum * 10 + item;
            return sum;
        }
        [MethodImpl(Keep)] static Type EnumeratorOf(object[] array) => ((IEnumerable<object>)array).GetEnumerator().GetType();
        [MethodImpl(Keep)] static void Store(object[] array, object item) => ((IList<object>)array)[0] = item;
        Equal(3123L, Sum([1, 2, 3]));
        Equal(0L, Sum([]));
        Equal(9L, Sum((int[])(object)new[] { uint.MaxValue }));
        Throws<NullReferenceException>(() => Sum(null));
        string[] strings = ["a"];
        Equal(Opaque<IEnumerable<object>>(strings).GetEnumerator().GetType(), EnumeratorOf(strings));
        Throws<ArrayTypeMismatchException>(() => Store(strings, 1));
    }

    sealed class Countdown(int from, List<string> log) : IEnumerable<int>
    {
        sealed class Counter(int left, List<string> log) : IEnumerator<int>
        {
            public int Current => 12 / left;
            object IEnumerator.Current => Current;
            public bool MoveNext() => left-- % 5 > 0;
            public void Reset() { }
            public void Dispose() => log.Add($"left {left}");
        }

        [MethodImpl(Inline)]
        public IEnumerator<int> GetEnumerator() => from < 0 ? Opaque(new List<int> { from }).GetEnumerator() : new Counter(from, log);
        IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();
    }

    public static void AnEnumeratorThatIsOnlyUsuallyNew()
    {
        [MethodImpl(Keep)] static int Sum(Countdown countdown)
        {
            int sum = 0;
            foreach (int item in countdown) { Compact(); sum += item; }
            return sum;
        }
        List<string> log = [];
        Equal(4, Sum(new(7, log)));
        Equal(-4, Sum(new(-4, log)));
        Throws<DivideByZeroException>(() => Sum(new(2, log)));
        Equal("left 4, left 0", string.Join(", ", log));
    }

    public static void DefaultStoredInAnArray()
    {
        [MethodImpl(Keep)] static void Clear<T>(T[] array, int index) => array[index] = default;
        string[] strings = ["a", "b"];
        Clear<object>(strings, 1);
        Equal("a,", string.Join(',', strings));
        Throws<IndexOutOfRangeException>(() => Clear(strings, -1));
        Throws<NullReferenceException>(() => Clear<string>(null, 0));
    }

    public static void NativeCallsOnSomePaths()
    {
        [MethodImpl(Keep)] static int Call(int paths, Node held)
        {
            int sum = 0;
            if ((paths & 1) != 0) sum += abs(-1);
            Compact();
            if ((paths & 2) != 0) sum += abs(-2);
            return sum + held.Value;
        }
        for (int paths = 0; paths < 4; paths++)
        {
            DirtyStack();
            Equal(paths + 10, Call(paths, Young(10)));
        }
    }
}
