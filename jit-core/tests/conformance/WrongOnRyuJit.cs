// Cases that optimising RyuJIT gets wrong, so they run only when named.
using System.Diagnostics.CodeAnalysis;
using static Conformance.Assembler;

namespace Conformance;

[Topic(OnlyWhenNamed = true)]
static class WrongOnRyuJit
{
    // A box lives as long as anything points into it, even where the compiler would rather keep it in the frame.
    interface ICell
    {
        [UnscopedRef] ref long Slot();
        [UnscopedRef] ref long KeptSlot();
        [UnscopedRef] Span<long> AsSpan();
        [UnscopedRef] void Lend(out Span<long> span);
    }

    struct Cell(long value) : ICell
    {
        long value = value;

        [UnscopedRef] public ref long Slot() => ref value;
        [UnscopedRef, MethodImpl(Keep)] public ref long KeptSlot() => ref value;
        [UnscopedRef] public Span<long> AsSpan() => new(ref value);
        [UnscopedRef] public void Lend(out Span<long> span) => span = new(ref value);
    }

    [MethodImpl(Keep)] static ref long Slot(long value) => ref ((ICell)new Cell(value)).Slot();
    [MethodImpl(Keep)] static ref long KeptSlot(long value) => ref ((ICell)new Cell(value)).KeptSlot();
    [MethodImpl(Keep)] static Span<long> AsSpan(long value) => ((ICell)new Cell(value)).AsSpan();
    [MethodImpl(Keep)] static void Lend(long value, out Span<long> span) => ((ICell)new Cell(value)).Lend(out span);

    [MethodImpl(Keep)]
    static Span<long> LendToLocal(long value)
    {
        ((ICell)new Cell(value)).Lend(out Span<long> span);
        return span;
    }

    static void Holds(long expected, ref long slot, [CallerLineNumber] int line = 0)
    {
        DirtyStack();
        Compact();
        Equal(expected, slot, "", line);
    }

    public static void BoxEscapesAsAResult()
    {
        Holds(41, ref Slot(41));
        Holds(42, ref KeptSlot(42));
        Holds(43, ref AsSpan(43)[0]);
    }

    public static void BoxEscapesThroughAnArgument()
    {
        Lend(44, out Span<long> span);
        Holds(44, ref span[0]);
        Holds(45, ref LendToLocal(45)[0]);
    }

    public static void BoxEscapesIntoTheNextIteration()
    {
        long first = 0, sum = 0;
        ref long previous = ref first;
        for (int i = 1; i <= Opaque(3); i++)
        {
            ref long current = ref ((ICell)new Cell(i)).Slot();
            sum = 10 * sum + previous;
            previous = ref current;
        }
        Equal(12, sum);
    }

    delegate ref int? Unboxer(object boxed);

    public static void UnboxedNullableEscapes()
    {
        ref int? unboxed = ref Compile<Unboxer>("ldarg.0; unbox $0; ret", typeof(int?))(46);
        DirtyStack();
        Equal(46, unboxed);
    }

    [MethodImpl(Keep)]
    static void Publish(Threads.Contested shared)
    {
        Threads.Plain copy = Opaque(new Threads.Plain { Sign = -1 });
        for (int i = 0; i < shared.Two; i++) copy.Sign += 3;
        shared.Plain = copy;
    }

    // The frame still holds -1 under the promoted field, which must never reach the heap.
    public static void ACopyWritesNoOldValue() => Threads.HoldsWhile(Publish, shared => Volatile.Read(ref shared.Plain.Sign) >= 0);
}
