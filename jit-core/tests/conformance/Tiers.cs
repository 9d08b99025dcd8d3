// How jit-core treats loops and profiles under tiered compilation. These run only when named, and only with tiering on.
using System.Diagnostics;
using System.Reflection.Emit;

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

    interface IStep { int Next(int value); }
    sealed class Increment : IStep { public int Next(int value) => FrameName() == nameof(InlinedSteps) ? value + 1 : value; }

    static int Advance(IStep step, int value) => step.Next(value);

    [MethodImpl(Keep)]
    static int InlinedSteps(IStep step)
    {
        int value = 0;
        for (int i = 0; i < 3; i++) value = Advance(step, value);
        return value;
    }

    static bool HasProfiles => Environment.GetEnvironmentVariable("DOTNET_TieredPGO") != "0";

    static void Await(Func<bool> isDone)
    {
        for (Stopwatch waited = Stopwatch.StartNew(); !isDone(); Thread.Sleep(1)) True(waited.Elapsed < TimeSpan.FromMinutes(1));
    }

    // Without replacement `Advance` is inlined from the start, so only the profile of its caller can say which class it meets.
    public static void AnInlineeOfALoopGetsAProfile() => Await(() => !HasProfiles || InlinedSteps(new Increment()) == 3);

    class Plain { public virtual bool IsInlined() => false; }
    class Usual : Plain, IStep
    {
        public override bool IsInlined() => FrameName() == nameof(Weigh);
        public int Next(int value) => IsInlined() ? value + 1 : value;
    }

    // Too large for either JIT to inline, but where the counts show its call to be hot.
    static int Bulky(int n) => (FrameName() == nameof(Weigh) ? 8 : 0) + (n > 90 ? n * n / 7 + n % 11 + (n >> 3) * 5 + (n ^ 77) / 3 +
        (n | 12) % 13 + n * 31 / 9 + (n & 99) * (n + 1000) + (n - 2000) / (n + 3000) + (n + 4000) % (n + 5000) + n * 6000 / 7000 +
        (n ^ 8000) * (n | 9000) + (n & 1100) / (n + 1200) + (n + 1300) % (n + 1400) : 0);

    // A bit for each kind of entry in a profile that has led to an inline.
    [MethodImpl(Keep)]
    static int Weigh(Plain plain, IStep step, Func<bool> function, int rounds)
    {
        int seen = 0;
        for (int i = 0; i < rounds; i++)
            if (i != 2) seen |= step.Next(0) | (plain.IsInlined() ? 2 : 0) | (function() ? 4 : 0) | Bulky(i);
        return seen;
    }

    public static void TierOneFollowsEveryPartOfAProfile()
    {
        Usual usual = new();
        Await(() => !HasProfiles || Weigh(usual, usual, usual.IsInlined, 20) == 15);
    }

    [MethodImpl(Keep)]
    static int Total(IEnumerable<int> items)
    {
        int sum = 0;
        foreach (int item in items) sum += item;
        return sum;
    }

    static long BytesOfTotal(IEnumerable<int> items)
    {
        long before = GC.GetAllocatedBytesForCurrentThread();
        Equal(6, Total(items));
        return GC.GetAllocatedBytesForCurrentThread() - before;
    }

    public static void AnEnumeratorLeavesTheHeapAndOthersStillWork()
    {
        List<int> usual = [1, 2, 3];
        Await(() => !HasProfiles || BytesOfTotal(usual) == 0);
        Equal((0, 9, 5), (Total(new List<int>()), Total(new[] { 4, 5 }), Total(new HashSet<int> { 5 })));
        Equal(6, Total(new Wrapper(usual)));
        Throws<NullReferenceException>(() => Total(null));
    }

    // Its enumerator is of the usual class, but on the heap.
    sealed class Wrapper(IEnumerable<int> items) : IEnumerable<int>
    {
        public IEnumerator<int> GetEnumerator() => items.GetEnumerator();
        System.Collections.IEnumerator System.Collections.IEnumerable.GetEnumerator() => GetEnumerator();
    }

    [MethodImpl(Keep)]
    static WeakReference TrainOnACollectibleClass()
    {
        AssemblyBuilder assembly = AssemblyBuilder.DefineDynamicAssembly(new("Steps"), AssemblyBuilderAccess.RunAndCollect);
        TypeBuilder type = assembly.DefineDynamicModule("Steps").DefineType("Derived", TypeAttributes.Public, typeof(Random));
        Random random = (Random)Activator.CreateInstance(type.CreateType());
        Await(() => Draw(random));
        return new(random.GetType());
    }

    [MethodImpl(Keep)] static bool Draw(Random random) => random.Next(1) == 0 && Opaque(FrameName()) == nameof(Draw);

    public static void TierOneKeepsNoCollectibleClassAlive()
    {
        WeakReference type = TrainOnACollectibleClass();
        Await(() => { GC.Collect(); GC.WaitForPendingFinalizers(); return !type.IsAlive; });
        True(Draw(new Random(1)));
    }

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
