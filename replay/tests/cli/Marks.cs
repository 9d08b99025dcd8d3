// A loop around two levels of inlinees, and a call that is not inlined.
using System.Runtime.CompilerServices;

public static class Marks
{
    static uint state;

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static void Inner(uint x) { state = System.Numerics.BitOperations.RotateLeft(state ^ x, 5); }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static void Outer(uint x) { Inner(x + 1); }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static uint Apart(uint x) => x;

    public static uint Sum(uint[] values)
    {
        foreach (uint value in values) Outer(value);
        return Apart(state) + 1;
    }

    static void Main() { }
}
