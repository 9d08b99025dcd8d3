// How jit-core treats loops under tiered compilation. These run only when named, and only with tiering on.
using System.Diagnostics;

namespace Conformance;

[Topic(OnlyWhenNamed = true)]
static class Tiers
{
    // Optimised code inlines this, and the frame is then the caller's.
    [MethodImpl(Inline)] static string FrameName() => Opaque(new StackFrame(0)).GetMethod().Name;

    [MethodImpl(Keep)] static string Straight() => Opaque(FrameName());

    [MethodImpl(Keep)]
    static string Loop(int count)
    {
        string name = null;
        while (count-- > 0) name = FrameName();
        return name;
    }

    [MethodImpl(Keep)]
    static string LoopOverStackalloc(int count)
    {
        Span<int> lengths = stackalloc int[count];
        string name = null;
        foreach (ref int length in lengths) length = (name = FrameName()).Length;
        return name;
    }

    public static void OnlyLoopsAreOptimisedAtOnce() =>
        Equal((nameof(FrameName), nameof(Loop), nameof(LoopOverStackalloc)), (Straight(), Loop(1), LoopOverStackalloc(1)));

    static class Late { public static readonly int Value = Opaque(0); }

    [MethodImpl(Keep)]
    static int ReadInALoop(int count)
    {
        int value = 0;
        while (count-- > 0) value = Late.Value;
        return value;
    }

    [MethodImpl(Keep)] static void Overwrite(int value) => Unsafe.AsRef(in Late.Value) = value;

    // The first compile comes before the class is initialised. A later one takes the field for a constant.
    public static void ALoopStillReachesTier1()
    {
        Stopwatch waited = Stopwatch.StartNew();
        for (int value = 0; ReadInALoop(1) == value; Overwrite(++value))
        {
            True(waited.Elapsed < TimeSpan.FromMinutes(1));
            Thread.Sleep(1);
        }
    }
}
