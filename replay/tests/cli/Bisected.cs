// Methods in which only a fold makes the constant that faulty_jit.c gets wrong.

using System.Runtime.CompilerServices;

public static class Bisected
{
    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public static int Inlined(int x) => x ^ 0x1234560 ^ 7;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Called(int x) => x ^ 0x1234560 ^ 7;

    // The callee's own compile gets to the fold in fewer decisions than this one.
    public static int Inlining(int x, int y) => Inlined(x * 8 - 3 + y * 4 - 1) * 2;

    public static int Calling(int x, int y) => Called(x * 8 - 3 + y * 4 - 1) * 2;
}
