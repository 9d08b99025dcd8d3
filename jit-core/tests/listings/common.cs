// The types and callees that the other files share.
#pragma warning disable CS0649
global using System;
global using System.Runtime.CompilerServices;
global using System.Runtime.InteropServices;
global using System.Runtime.Intrinsics;
global using static Inlining;

static class Inlining
{
    public const MethodImplOptions Keep = MethodImplOptions.NoInlining, Inline = MethodImplOptions.AggressiveInlining;
}

struct Shorts { public short A, B, C, D; }
struct EightShorts { public Shorts Low, High; }
struct ThreeBytes { public byte A, B, C; }
struct ThreeInts { public int A, B, C; }
struct Ints { public int A, B, C, D; }
struct Longs { public long A, B; }
struct TwoFloats { public float X, Y; }
struct ThreeFloats { public float X, Y, Z; }
struct Floats { public float X, Y, Z, W; }
struct Doubles { public double X, Y; }
struct IntAndFloat { public int Count; public float Sum; }
struct Ragged { public byte Tag; public short Kind; public int Id; public double Score; }
struct Named { public string Name; public int Start, Length; }
struct Entry { public object Key, Value; public long Hash; }
struct Matrix { public Doubles Top, Middle, Bottom; }
struct Record { public string Name; public Named Inner; public float Weight; public bool Flag; public long Stamp, Owner; }

static class Callee
{
    [MethodImpl(Keep)] public static T Make<T>(int seed) where T : struct => default;
    [MethodImpl(Keep)] public static int Take<T>(T value) where T : struct => 0;
    [MethodImpl(Keep)] public static int Look<T>(in T value) where T : struct => 0;
    [MethodImpl(Keep)] public static int? Parse(string text) => text?.Length;
    [MethodImpl(Keep)] public static double? Measure(int seed) => seed > 0 ? seed : null;
    [MethodImpl(Keep)] public static int Accept(int? value) => 0;
    [MethodImpl(Keep)] public static void MayThrow() { }
}
