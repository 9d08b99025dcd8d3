// Threads that the collector stops again and again, at the places where the architectures' conventions differ.
namespace Conformance;

[Topic]
static unsafe class Suspension
{
    record struct LongQuotient(long Whole, long Rest);
    record struct Complex(double Real, double Imaginary);

    [DllImport("libc.so.6")] static extern LongQuotient ldiv(long a, long b);
    [DllImport("libm.so.6")] static extern Complex conj(Complex value);

    static volatile bool stop;

    // Repeats a step on another thread while this one collects.
    static void UnderCollections(Func<Node, int, bool> step, [CallerLineNumber] int line = 0)
    {
        int steps = 0, wrong = 0;
        stop = false;
        Thread thread = new(() =>
        {
            for (Node node = Young(7); !stop; Volatile.Write(ref steps, steps + 1)) wrong += step(node, steps) ? 0 : 1;
        });
        thread.Start();
        for (int i = 0; i < 40; i++)
        {
            for (int seen = Volatile.Read(ref steps); Volatile.Read(ref steps) == seen;) Thread.Sleep(1);
            Compact();
        }
        stop = true;
        thread.Join();
        Equal(0, wrong, "", line);
    }

    // A thread that returns from native code during a collection calls a helper, with the result still in registers.
    public static void NativeResults() => UnderCollections((node, i) =>
        ldiv(5L * i + 3, 5) == new LongQuotient(i, 3) && conj(new(i, node.Value)) == new Complex(i, -7));

    // The two frames keep the return address in different places, so a hijack must not outlive the jump between them.
    [MethodImpl(Keep)]
    static Node Small(Node node, int rounds) => rounds == 0 ? node : Large(Opaque(node), rounds - 1);

    [MethodImpl(Keep)]
    static Node Large(Node node, int rounds)
    {
        long a = Opaque(1L), b = Opaque(2L), c = Opaque(3L), d = Opaque(4L);
        return Small(Opaque(node), rounds + (int)(a + b + c + d) - 10);
    }

    public static void TailCalls() => UnderCollections((node, _) => Small(node, 200).Value == 7);

    [MethodImpl(Keep)]
    static Two<Node, Node> Both(Node node) => new(Young(node.Value + 1), node);

    public static void ReferencesInBothResultRegisters() =>
        UnderCollections((node, _) => Both(node) is { First.Value: 8, Second.Value: 7 });

    // More registers hold references than two bits of the GC info can count.
    public static void ManyRegisters() => UnderCollections((node, _) =>
    {
        Node a = Young(1), b = Young(2), c = Young(3), d = Young(4), e = Young(5), f = Young(6), g = Young(7), h = Young(8);
        return Opaque(node).Value + a.Value + b.Value + c.Value + d.Value + e.Value + f.Value + g.Value + h.Value == 43;
    });
}
