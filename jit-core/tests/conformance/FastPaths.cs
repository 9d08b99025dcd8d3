// What a JIT may do inline in place of a call: handlers of a callee, native calls, thread statics, casts and stores.
namespace Conformance;

[Topic]
static unsafe class FastPaths
{
    const string Libc = "libc.so.6";

    [DllImport(Libc)] static extern int abs(int value);
    [DllImport(Libc)] static extern int usleep(uint microseconds);
    [DllImport(Libc, EntryPoint = "abs"), SuppressGCTransition] static extern int QuickAbs(int value);
    [DllImport(Libc)] static extern int no_such_function();

    class Animal;
    class Cat : Animal;
    [InlineArray(32)] struct Longs { long first; }
    class Wide { [ThreadStatic] public static long A, B, C, D, E, F, G, L; [ThreadStatic] public static Longs Many; }
    struct Padded { public byte Tag; public long Number; }

    [ThreadStatic] static int count;
    [ThreadStatic] static Node node;

    public static void CleanupOfAnInlinee()
    {
        [MethodImpl(Inline)] static int Guarded(Node held, int divisor, ref int log)
        {
            try { return 12 / divisor; }
            finally { Compact(); log = log * 10 + held.Value; }
        }
        [MethodImpl(Keep)] static int Sum(int from, ref int log)
        {
            Node outer = Young(100);
            int sum = 0;
            for (int i = from; i >= 0; i--)
                try { sum += outer.Value + Guarded(Young(i + 1), i, ref log); }
                catch (DivideByZeroException) when ((log = log * 10 + 9) > 0) { sum += outer.Value; }
            return sum;
        }
        int log = 0;
        Equal(318, Sum(2, ref log));
        Equal(3291, log);
    }

    public static void NativeCallsWhileAnotherThreadCollects()
    {
        bool done = false;
        Thread collector = new(() => { while (!Volatile.Read(ref done)) { GC.Collect(0); Thread.Sleep(1); } });
        collector.Start();
        long sum = 0;
        for (int i = 0; i < 200; i++)
        {
            Node held = Young(i);
            sum += abs(-i) + usleep(20) + QuickAbs(-1) + held.Value;
        }
        Volatile.Write(ref done, true);
        collector.Join();
        Equal(40_000L, sum);
    }

    public static void ANativeCallThatThrows()
    {
        [MethodImpl(Keep)] static int Call(Node held, ref int seen)
        {
            try { return abs(-1) + no_such_function(); }
            finally { Compact(); seen += held.Value + abs(-2); }
        }
        int seen = 0;
        for (int i = 0; i < 3; i++)
        {
            Throws<EntryPointNotFoundException>(() => Call(Young(5), ref seen));
            Compact();
        }
        Equal(21, seen);
    }

    public static void ThreadStaticsOfNewThreads()
    {
        [MethodImpl(Keep)] static long Use(int rounds)
        {
            for (int i = 0; i < rounds; i++) { count++; Wide.L += 10; Wide.A = Wide.B = Wide.C = Wide.D = Wide.E = Wide.F = Wide.G = Wide.Many[3]++ * 0; node ??= Young(1000); }
            Compact();
            return count + Wide.L + node.Value + Wide.A;
        }
        long[] results = new long[3];
        for (int i = 0; i < results.Length; i++)
        {
            Thread thread = new(() => results[i] = Use(i + 1) + Use(1));
            thread.Start();
            thread.Join();
        }
        Equal((2033L, 2055L, 2077L), (results[0], results[1], results[2]));
    }

    public static void StoresIntoArrays()
    {
        [MethodImpl(Keep)] static void Fill(Animal[] animals, Animal animal, int count) { for (int i = 0; i < count; i++) animals[i] = animal; }
        [MethodImpl(Keep)] static void Clear<T>(T[] items, int index) => items[index] = default;
        Animal[] old = new Animal[2];
        Compact();
        Compact();
        Fill(old, new Cat(), 2);
        GC.Collect(0);
        Clear(old, 0);
        True(old is [null, Cat]);
        Fill(new Cat[2], new Cat(), 2);
        Throws<ArrayTypeMismatchException>(() => Fill(new Cat[2], new Animal(), 2));
        Throws<IndexOutOfRangeException>(() => Fill(old, null, 3));
        Throws<NullReferenceException>(() => Fill(null, null, 1));
        Throws<IndexOutOfRangeException>(() => Clear(old, -1));
        Throws<NullReferenceException>(() => Clear<string>(null, 0));
    }

    public static void CastsInLoops()
    {
        [MethodImpl(Keep)] static int Count(object[] items)
        {
            int count = 0;
            foreach (object item in items) count += (item is Animal ? 1 : 0) + (item is Animal[] ? 10 : 0);
            return count;
        }
        [MethodImpl(Keep)] static T Last<T>(object item, int rounds) where T : class { T last = null; for (int i = 0; i < rounds; i++) last = (T)item; return last; }
        Equal(22, Count([null, new Animal(), new Cat(), new Animal[0], new Cat[0], "text", new object[0]]));
        True(Last<Animal>(new Cat(), 2) is Cat && Last<Animal>("text", 0) == null);
        Throws<InvalidCastException>(() => Last<Cat>(new Animal(), 1));
    }

    public static void ShortSpansOfConstantLength()
    {
        [MethodImpl(Keep)] static void Shift(Span<byte> bytes) { bytes[..37].CopyTo(bytes[3..]); bytes.Slice(5, 13).CopyTo(bytes[4..]); bytes.Slice(41, 7).Clear(); }
        [MethodImpl(Keep)] static int Kind(ReadOnlySpan<char> text) => text.StartsWith("GET /index") ? 1 : text.EndsWith("xyz") ? 2 : text.SequenceEqual("q") ? 3 : 0;
        byte[] bytes = new byte[50];
        for (int i = 0; i < bytes.Length; i++) bytes[i] = (byte)i;
        Shift(bytes);
        for (int i = 0; i < bytes.Length; i++) Equal(i switch { < 3 or 40 or > 47 => i, >= 4 and < 17 => i - 2, < 40 => i - 3, _ => 0 }, (int)bytes[i], $"byte {i}");
        Equal((1, 0, 0, 2, 3, 0), (Kind("GET /index.html"), Kind("GET /indey"), Kind("GET"), Kind("wxyz"), Kind("q"), Kind("r")));
    }

    public static void FoldedNumbers()
    {
        Equal((Math.Sin(Opaque(0.5)), MathF.Cos(Opaque(0.5f)), Math.Log(Opaque(3.0)), MathF.Exp(Opaque(1f))), (Math.Sin(0.5), MathF.Cos(0.5f), Math.Log(3.0), MathF.Exp(1f)));
        Equal((unchecked((short)0x80FF), (ushort)0x80FF), (System.Buffers.Binary.BinaryPrimitives.ReverseEndianness(Opaque((short)-128)), System.Buffers.Binary.BinaryPrimitives.ReverseEndianness(Opaque((ushort)0xFF80))));
    }

    public static void BlocksOfLocals()
    {
        Padded from, to;
        Unsafe.InitBlock(&from, 0xAB, 16);
        Unsafe.CopyBlock(&to, &from, 16);
        Equal((0xAB, 0xABAB_ABAB_ABAB_ABAB), ((int)to.Tag, (ulong)to.Number));
        byte[] bytes = new byte[64];
        Unsafe.InitBlockUnaligned(ref bytes[1], 0x81, 1);
        Unsafe.InitBlockUnaligned(ref bytes[3], 0x81, 3);
        Unsafe.InitBlockUnaligned(ref bytes[7], 0x81, 13);
        Unsafe.InitBlockUnaligned(ref bytes[21], 0x81, 41);
        for (int i = 0; i < bytes.Length; i++) Equal(i is 0 or 2 or 6 or 20 or > 61 ? 0 : 0x81, (int)bytes[i], $"byte {i}");
    }
}
