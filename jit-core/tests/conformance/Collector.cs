// What the JIT tells the garbage collector: live references wherever they are, write barriers, and stoppable loops.
namespace Conformance;

[Topic]
static class Collector
{
    public static void RegistersAndSpills()
    {
        Node a = Young(1), b = Young(2), c = Young(3), d = Young(4), e = Young(5), f = Young(6), g = Young(7), h = Young(8);
        for (int i = 0; i < 3; i++)
        {
            Compact();
            (a, b, c, d, e, f, g, h) = (b, c, d, e, f, g, h, Young(a.Value + 8));
        }
        Equal((4, 5, 6, 7, 8, 9, 10, 11), (a.Value, b.Value, c.Value, d.Value, e.Value, f.Value, g.Value, h.Value));
    }

    public static void InteriorPointers()
    {
        ref int field = ref Young(1).Value;
        ref long element = ref Opaque(new long[] { 1, 2, 3 })[2];
        ReadOnlySpan<char> tail = new string('x', 5).AsSpan(3);
        int local = 4;
        ref int either = ref Opaque(true) ? ref local : ref field;
        Compact();
        Equal((1, 3L, 'x', 4), (field, element, tail[1], either));
    }

    [MethodImpl(Keep)] static Node Collecting(int value) { Node node = Young(value); Compact(); return node; }

    [MethodImpl(Keep)]
    static int Digits(Node a, Node b, Node c, Node d, Node e, Node f, Node g, Three<Node, long, Node> h, ref int i)
    {
        Compact();
        return new[] { a, b, c, d, e, f, g, h.First, h.Third }.Aggregate(0, (sum, node) => sum * 10 + node.Value) + i;
    }

    public static void PendingArguments() =>
        Equal(123456790, Digits(Young(1), Collecting(2), Young(3), Young(4), Young(5), Collecting(6), Young(7), new(Young(8), 0, Collecting(9)), ref Collecting(1).Value));

    [MethodImpl(Keep)] static Three<Node, Node, Node> ThroughBuffer() => new() { First = Young(1), Second = Collecting(2), Third = Collecting(3) };
    [MethodImpl(Keep)] static Two<double, Node> InRegisters() => new(1, Young(4));

    public static void StructResults()
    {
        DirtyStack();
        StrongBox<Three<Node, Node, Node>> heap = new();
        heap.Value = ThroughBuffer();
        Two<double, Node> pair = InRegisters();
        ThroughBuffer();
        Equal((1, 3, 4), (heap.Value.First.Value, heap.Value.Third.Value, pair.Second.Value));
    }

    [MethodImpl(Keep), SkipLocalsInit]
    static int AssignedLate(bool assign)
    {
        Compact();
        Unsafe.SkipInit(out Three<Node, long, Node> late);
        if (!assign) return 0;
        late = new(Young(1), 2, Young(3));
        Expose(ref late);
        Compact();
        return late.Third.Value;
    }

    public static void UninitialisedSlots()
    {
        DirtyStack();
        Equal(3, AssignedLate(true));
    }

    [MethodImpl(Keep)] static bool CollectAnd(bool result) { Compact(); return result; }

    public static void InHandlers()
    {
        Node before = Young(1), inFilter = null, inFinally = null, inCatch;
        ref int interior = ref Young(5).Value;
        try
        {
            try { throw new InvalidOperationException(new string('m', 2)); }
            finally { inFinally = Young(inFilter.Value + 1); Compact(); }
        }
        catch (Exception error) when ((inFilter = Young(2)) != null && CollectAnd(true))
        {
            inCatch = Young(4);
            Compact();
            Equal("mm", error.Message);
        }
        Compact();
        Equal((1, 2, 3, 4, 5), (before.Value, inFilter.Value, inFinally.Value, inCatch.Value, interior));
    }

    [InlineArray(40)] struct Many { Node element; }

    sealed class Old
    {
        public Node Field, ByReference, Exchanged;
        public Two<long, Node> Pair;
        public Three<Node, long, Node> Triple;
        public Many Bulk;
        public readonly Node[] Elements = new Node[1];
    }

    [MethodImpl(Keep)] static void Assign<T>(ref T location, T value) => location = value;

    // An old object of its own for each store, with a gap between them: one barrier marks a card that covers many fields.
    static void Survives(Action<Old, Node> store, Func<Old, Node> load, [CallerLineNumber] int line = 0)
    {
        Old old = new();
        byte[] gap = new byte[5000];
        GC.Collect();
        GC.Collect();
        store(old, Young(42));
        Compact();
        Equal(42, load(old).Value, "", line);
        GC.KeepAlive(gap);
    }

    public static void WriteBarriers()
    {
        Survives((old, node) => old.Field = node, old => old.Field);
        Survives((old, node) => old.Elements[0] = node, old => old.Elements[0]);
        Survives((old, node) => Assign(ref old.ByReference, node), old => old.ByReference);
        Survives((old, node) => Interlocked.Exchange(ref old.Exchanged, node), old => old.Exchanged);
        Survives((old, node) => old.Pair = Opaque(new Two<long, Node>(1, node)), old => old.Pair.Second);
        Survives((old, node) => old.Triple = Opaque(new Three<Node, long, Node>(null, 1, node)), old => old.Triple.Third);
        Survives((old, node) => Assign(ref old.Triple, new(node, 1, null)), old => old.Triple.First);
        Survives((old, node) => { Many many = default; many[39] = node; old.Bulk = many; }, old => old.Bulk[39]);
    }

    sealed class Finalisable(Node flag) { ~Finalisable() => flag.Value = 1; }

    public static void KeepAlive()
    {
        Node finalised = new();
        Finalisable kept = new(finalised);
        GC.Collect();
        GC.WaitForPendingFinalizers();
        Equal(0, finalised.Value);
        GC.KeepAlive(kept);
    }

    static volatile bool stop;

    // The loop ends only after the collections, which in turn wait until its thread can be stopped.
    static void CollectDuring(Func<Node, bool> loop, [CallerLineNumber] int line = 0)
    {
        bool intact = false;
        using ManualResetEventSlim started = new();
        stop = false;
        Thread thread = new(() => { Node node = Young(7); started.Set(); intact = loop(node); });
        thread.Start();
        started.Wait();
        for (int i = 0; i < 8; i++) { Thread.Sleep(2); Compact(); }
        stop = true;
        thread.Join();
        Equal(true, intact, "", line);
    }

    public static void CallFreeLoops()
    {
        CollectDuring(node => { while (!stop) { } return node.Value == 7; });
        CollectDuring(node =>
        {
            Node other = node.Next = Young(7);
            other.Next = node;
            ref int value = ref node.Value;
            while (!stop && value == 7) { (node, other) = (other.Next.Next, node); value = ref node.Value; }
            return value == 7 && node.Next == other;
        });
        CollectDuring(node =>
        {
            int[] values = [1, 2, 3, 4];
            int sum;
            do { sum = 0; foreach (int value in values) sum += value; } while (!stop && sum == 10);
            return sum == 10;
        });
    }

    public static void LoopsWithOnlyBarriersOrRareCalls()
    {
        CollectDuring(node => { while (!stop) node.Next = node; return node.Value == 7; });
        CollectDuring(node => { while (!stop) { if (node.Value != 7) Opaque(node); } return node.Value == 7; });
        CollectDuring(node => { try { Opaque(0); } finally { while (!stop) { } } return node.Value == 7; });
        CollectDuring(node =>
        {
            Three<Node, long, Node>[] array = [new(node, 1, node), default];
            for (int i = 0; !stop; i ^= 1) array[i ^ 1] = array[i];
            return array[0].First == node && array[0].Third.Value == 7;
        });
    }

    [MethodImpl(Keep)] static Two<Node, Node> Both(Node node) => new(node, node);
    [MethodImpl(Keep)] static ref int Inside(Node node) => ref node.Value;

    // The runtime stops these threads by hijacking a return, while the reference is in a result register.
    public static void HijackedReturns()
    {
        CollectDuring(node => { while (!stop) node = Opaque(node); return node.Value == 7; });
        CollectDuring(node => { while (!stop) node = Both(node).Second; return node.Value == 7; });
        CollectDuring(node => { bool same = true; while (!stop) same &= Unsafe.AreSame(ref Inside(node), ref node.Value); return same; });
    }
}
