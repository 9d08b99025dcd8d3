// Synchronized methods, locks, atomic operations and volatile accesses.
namespace Conformance;

[Topic]
static class Threads
{
    const MethodImplOptions Synchronized = MethodImplOptions.Synchronized;

    sealed class Guarded<T>
    {
        public int Count;

        [MethodImpl(Synchronized)] public void Increment() => Count++;
        [MethodImpl(Synchronized)] public static bool HoldsType() => Monitor.IsEntered(typeof(Guarded<T>));

        [MethodImpl(Synchronized)]
        public Three<long, bool, long> Leave(int route)
        {
            try
            {
                if (route == 0) return new(1, Monitor.IsEntered(this), 2);
                Compact();
                throw route == 1 ? new ArgumentException() : new InvalidOperationException();
            }
            catch (ArgumentException) { return new(3, Monitor.IsEntered(this), 4); }
        }
    }

    static void OnTwoThreads(Action step)
    {
        void Repeat() { for (int i = 0; i < 50_000; i++) step(); }
        Thread other = new(Repeat);
        other.Start();
        Repeat();
        other.Join();
    }

    public static void SynchronizedMethods()
    {
        Guarded<int> guarded = new();
        Equal((new(1, true, 2), new(3, true, 4)), (guarded.Leave(0), guarded.Leave(1)));
        Throws<InvalidOperationException>(() => guarded.Leave(2));
        True(!Monitor.IsEntered(guarded));
        True(Guarded<int>.HoldsType() && Guarded<string>.HoldsType() && !Monitor.IsEntered(typeof(Guarded<string>)));
        OnTwoThreads(guarded.Increment);
        Equal(100_000, guarded.Count);
    }

    public static void Contention()
    {
        int locked = 0, incremented = 0;
        long swapped = 0;
        Lock gate = new();
        OnTwoThreads(() =>
        {
            lock (gate) locked++;
            Interlocked.Increment(ref incremented);
            for (long seen = swapped; Interlocked.CompareExchange(ref swapped, seen + 1, seen) != seen;) seen = swapped;
        });
        Equal((100_000, 100_000, 100_000L), (locked, incremented, swapped));
    }

    public static void AtomicResults()
    {
        int i = 5;
        long l = 1L << 40;
        Equal((8, 7, 7, 1, 1, 9, 8, 12), (Interlocked.Add(ref i, 3), Interlocked.Decrement(ref i), Interlocked.Exchange(ref i, 1), Interlocked.CompareExchange(ref i, 2, 0),
            Interlocked.CompareExchange(ref i, 9, 1), Interlocked.And(ref i, 12), Interlocked.Or(ref i, 4), i));
        Equal(((1L << 40) + 1, (1L << 40) + 1, -1L), (Interlocked.Increment(ref l), Interlocked.Exchange(ref l, -1), Interlocked.Read(ref l)));
        sbyte[] bytes = [1, -2, 3];
        ushort[] shorts = [1, 65535, 3];
        Equal((-2, -4, -5, 3), (Interlocked.Exchange(ref bytes[1], -4) + 0, Interlocked.CompareExchange(ref bytes[1], -5, -4) + 0, bytes[1] + 0, bytes[2] + 0));
        Equal((65535, 40000, 7, 3), (Interlocked.CompareExchange(ref shorts[1], 40000, 65535) + 0, Interlocked.Exchange(ref shorts[1], 7) + 0, shorts[1] + 0, shorts[2] + 0));
        double d = 1.5;
        string s = "a";
        Equal((1.5, 2.5, "a", "b"), (Interlocked.CompareExchange(ref d, 2.5, 1.5), d, Interlocked.CompareExchange(ref s, "b", "a"), s));
        Throws<NullReferenceException>(() => Interlocked.Increment(ref Unsafe.NullRef<int>()));
    }

#pragma warning disable CS0649 // The other fields only give the structs their size.
    internal struct Wide { public object Object; public int Sign, Other; public long A, B, C; }
    internal struct Plain { public long A, B; public int Sign, Other; public long C; }
#pragma warning restore CS0649

    internal sealed class Contested
    {
        public Wide Wide;
        public Plain Plain;
        public int Two = 2;
    }

    // Repeats a test for a moment, while another thread repeats a step.
    internal static void HoldsWhile(Action<Contested> step, Func<Contested, bool> test, [CallerLineNumber] int line = 0)
    {
        Contested shared = new();
        bool done = false, held = true;
        using ManualResetEventSlim started = new();
        Thread other = new(() => { for (started.Set(); !Volatile.Read(ref done);) step(shared); });
        other.Start();
        started.Wait();
        for (long end = Environment.TickCount64 + 60; held && Environment.TickCount64 < end;) held = test(shared);
        Volatile.Write(ref done, true);
        other.Join();
        True(held, "the test held throughout", line);
    }

    static void Flip(Contested shared) => Volatile.Write(ref shared.Wide.Sign, ~shared.Wide.Sign);

    [MethodImpl(Keep)]
    static Wide Checked(Contested shared)
    {
        Wide copy = shared.Wide;
        if (copy.Sign < 0) return default;
        return copy;
    }

    [MethodImpl(Keep)]
    static Wide CheckedOnTheStack(Contested shared, out int sign)
    {
        Wide copy = shared.Wide;
        sign = copy.Sign;
        return copy;
    }

    // A handler is taken to run rarely, and so is a loop in it.
    [MethodImpl(Keep)]
    static bool SameInARareLoop(Contested shared)
    {
        try { throw new InvalidOperationException(); }
        catch (InvalidOperationException)
        {
            int rounds = 5_000 * shared.Two, even = 0;
            Wide copy = shared.Wide;
            for (int i = 0; i < rounds; i++) even ^= copy.Sign;
            return even == 0;
        }
    }

    public static void ACopyIsReadOnce()
    {
        HoldsWhile(Flip, shared => Checked(shared).Sign >= 0);
        HoldsWhile(Flip, shared => CheckedOnTheStack(shared, out int sign).Sign == sign);
        HoldsWhile(Flip, SameInARareLoop);
    }

    static void Await(Action<Node> spin)
    {
        Node flag = new();
        Thread waiter = new(() => spin(flag)) { IsBackground = true };
        waiter.Start();
        Thread.Sleep(10);
        Volatile.Write(ref flag.Value, 1);
        True(waiter.Join(TimeSpan.FromMinutes(1)));
    }

    public static void LoadsStayInSpinLoops()
    {
        Await(flag => { while (Volatile.Read(ref flag.Value) == 0) { } });
        Await(flag => { while (flag.Value == 0) Interlocked.MemoryBarrier(); });
        Await(flag => { while (flag.Value == 0) Volatile.ReadBarrier(); });
    }
}
