// Methods for which two correct compilers may do different things.
using System;
using System.Numerics;
using System.Runtime.CompilerServices;

public struct Segment
{
    public Vector2 From;
}

public static class Latitude
{
    public static Half AddHalves(Half left, Half right) => left + right;

    public static Segment Move(Segment segment, Vector2 step) => new() { From = segment.From + step };

    public static uint Truncate(float value) => float.ConvertToIntegerNative<uint>(value);

    public static float Reciprocal(float value) => MathF.ReciprocalEstimate(value);

    public static void Refuse(int count) => throw new ArgumentException(Describe(count));

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static string Describe(int count) => count < 0 ? throw new InvalidOperationException() : null;

    public static bool IsZero(System.Half value) => System.Collections.Generic.EqualityComparer<System.Half>.Default.Equals(value, default);
}
