// Self-contained methods that `verify` runs as x64 and as arm64 code. Where a method uses Arm's intrinsics, x64 takes
// the other branch, which says in portable terms what they must compute.
#pragma warning disable SYSLIB5003
using System;
using System.Numerics;
using System.Runtime.CompilerServices;
using System.Runtime.Intrinsics;
using System.Runtime.Intrinsics.Arm;
using System.Threading;
using Bytes = System.Runtime.Intrinsics.Vector128<byte>;
using Shorts = System.Runtime.Intrinsics.Vector128<short>;
using Ints = System.Runtime.Intrinsics.Vector128<int>;
using Longs = System.Runtime.Intrinsics.Vector128<long>;
using Scalable = System.Numerics.Vector<int>;

static unsafe class Scalars
{
    const MethodImplOptions Keep = MethodImplOptions.NoInlining;

    struct Quad { public double A, B, C, D; }
    struct Triple { public long A, B, C; }
    struct Odd { public int A; public short B; public byte C; }
    class Pair { public object First, Second; public (object, long, object) Both; }
    [InlineArray(9000)] struct Huge { long element; }
    [InlineArray(100)] struct Large { long element; }

    static int Divide(int a, int b) => a / b;
    static long Remainder(long a, long b) => a % b;
    static uint UnsignedRemainder(uint a, uint b) => a % b;
    static long DivideByConstants(int a, uint b, long c, ulong d) => a / 7 + b / 10 + c / -3 + (long)(d % 1000);
    static int CheckedInts(int a, int b, int c) => checked(a * b + c - 5);
    static uint CheckedUints(uint a, uint b, uint c) => checked(a * b + 4000 - c);
    static long CheckedLongs(long a, long b) => checked(a * b - a);
    static ulong CheckedUlongs(ulong a, ulong b) => checked(a * b + b);
    static long Immediates(long a, int b) => ((a & 0x0FF00FF00FF00FF0) ^ 0x123456789ABC) + (b | 0x7FFF0) - 0x123000 + (b - 0x1001);
    static long Fused(long a, long b, int c, uint d) => (a + (b << 3)) ^ (a & ~b) ^ (a - b * a) ^ (b + c) ^ (a + d) ^ (b | a >> 5) ^ a * 9;
    static long Fields(long a, int b, int c) => ((a >>> 13) & 0x7F) + ((b >> 27) & 0x1F) + ((b >> 28) & 0xFF) + (long)b * c + (long)((ulong)(uint)b * (uint)c);
    static ulong Rotations(ulong a, uint b, int n) => BitOperations.RotateLeft(a, n) ^ BitOperations.RotateRight(b, n) ^ BitOperations.RotateLeft(b, 7) ^ a >> n;
    static int Counts(ulong a, uint b) => BitOperations.PopCount(a) | BitOperations.PopCount(b) << 8 | BitOperations.TrailingZeroCount(b) << 16 | BitOperations.LeadingZeroCount(a) << 24;
    static int Bits(long a, int b) => (a & 1L << 40) != 0 ? 1 : b < 0 ? 2 : (b & 4) == 0 ? 3 : (a & 0xF0) == 0 ? 4 : b;
    static long Conversions(double a, float b) => (long)a ^ (int)b ^ (long)(ulong)a << 1 ^ (uint)b << 2;
    static double Floats(ulong a, int b, float c) => a + 0.1 * b + c * 2.5f + Math.Floor(c) + 1e10;
    static int Unordered(double a, double b) => (a < b ? 1 : 0) | (a <= b ? 2 : 0) | (!(a > b) ? 4 : 0) | (!(a >= b) ? 8 : 0) | (a != b ? 16 : 0) | (a > 0 ? 32 : 0);
    static long Atomics(ref int a, ref long b, ref short c, int d) => Interlocked.Add(ref a, d) + Interlocked.CompareExchange(ref b, d, 1) + Interlocked.Exchange(ref c, (short)d);
    static double Ordered(ref sbyte a, ref double b) { Volatile.Write(ref a, (sbyte)(Volatile.Read(ref a) - 1)); return Volatile.Read(ref a) + Volatile.Read(ref b); }
    static long Elements(short[] a, Triple[] b, Span<double> c, int i) => a[i] + b[i].B + (long)c[i];
    static void Barriers(Pair to, Pair from) => (to.First, to.Second, to.Both) = (from.Second, null, from.Both);
    static int Switch(int a, int b) => a switch { 0 => b, 1 => -b, 2 => b * b, 3 => 7, 5 => b >> 1, 6 => ~b, _ => 0 };

    [MethodImpl(Keep)] static Quad Rotate(Quad q, float by) => new() { A = q.B, B = q.C, C = q.D + by, D = q.A };
    [MethodImpl(Keep)] static Triple Shift(Triple t, Odd o) => new() { A = t.B + o.A, B = t.C + o.B, C = t.A + o.C };
    [MethodImpl(Keep)] static double Many(Quad a, Quad b, Quad c, long d, long e, long f, long g, long h, long i, long j, Odd k, byte l, Triple m) => a.A + b.B + c.C + d + j + k.B + l + m.C;
    [MethodImpl(Keep)] static long Sum(long* values, int count) { long sum = 0; while (count > 0) sum = sum * 3 + values[--count]; return sum; }

    static double Aggregates(Quad q, Triple t, Odd o) => Rotate(q, 1).C + q.A + Shift(t, o).A + t.B;
    static double StackArguments(Quad q, Triple t, Odd o, long a) => Many(q, Rotate(q, 2), q, a, 2, 3, 4, 5, 6, t.A, o, (byte)a, t) + 1;
    static long HugeFrame(long a, byte i) { Huge huge; Unsafe.SkipInit(out huge); huge[8999] = a; huge[i] = 1; return Sum((long*)&huge + 8999, 1) + huge[i]; }
    static long LargeFrame(long a, byte i) { Large large = default; large[i % 100] = a; return Sum((long*)&large, 100); }

    static double StackAllocation(byte count, long a, Quad q)
    {
        long* values = stackalloc long[count];
        if (count > 0) values[count / 2] = a;
        return Many(q, q, q, a, 2, 3, 4, 5, 6, 7, default, count, default) + Sum(values, count);
    }

    [SkipLocalsInit]
    static long UnzeroedStackAllocation(byte count, long a)
    {
        long* values = stackalloc long[count * 8 + 1];
        values[count * 8] = a;
        return Sum(values + count * 8, 1);
    }
}

/// One method for each way in which a row's operands go into its instruction.
static unsafe class Neon
{
    static Ints Reversed(Ints a, Ints b) => AdvSimd.IsSupported ? AdvSimd.CompareLessThan(a, b) : Vector128.LessThan(a, b);
    static Ints Into(Ints a, Ints b, Ints c) => AdvSimd.IsSupported ? AdvSimd.MultiplySubtract(a, b, c) + a : a - b * c + a;
    static Shorts ByLane(Shorts a, Shorts b, Shorts c) => AdvSimd.IsSupported ? AdvSimd.MultiplyAddBySelectedScalar(a, b, c, 6) : a + b * c[6];
    static Ints ByFirst(Ints a, Ints b) => AdvSimd.IsSupported ? AdvSimd.MultiplyByScalar(a, b.GetLower()) : a * b[0];
    static Ints Long(Ints a, Shorts b, Shorts c) => AdvSimd.IsSupported ? AdvSimd.MultiplyWideningUpperAndAdd(a, b, c) : a + Vector128.WidenUpper(b) * Vector128.WidenUpper(c);
    static Ints Wide(Ints a, Shorts b) => AdvSimd.IsSupported ? AdvSimd.SubtractWideningUpper(a, b) : a - Vector128.WidenUpper(b);
    static Shorts Narrow(Ints a, Ints b) => AdvSimd.IsSupported ? AdvSimd.ShiftRightLogicalNarrowingUpper(AdvSimd.AddHighNarrowingLower(a, b), b, 3) : Vector128.Narrow((a + b) >>> 16, b >>> 3);
    static Ints ShiftInto(Ints a, Ints b) => AdvSimd.IsSupported ? AdvSimd.ShiftLeftAndInsert(a, b, 8) : (a & Vector128.Create(0xFF)) | b << 8;
    static int Across(Ints a) => AdvSimd.IsSupported ? AdvSimd.Arm64.AddAcross(a).ToScalar() : a[0] + a[1] + a[2] + a[3];
    static Ints Extract(Ints a, Ints b) => AdvSimd.IsSupported ? AdvSimd.ExtractVector128(a, b, 3) : Vector128.Create(a[3], b[0], b[1], b[2]);
    static Shorts Lanes(Shorts a, Shorts b) => AdvSimd.IsSupported ? AdvSimd.Arm64.InsertSelectedScalar(a, 5, b, 2) : a.WithElement(5, b[2]);
    static Longs Halves(Longs a) => AdvSimd.IsSupported ? AdvSimd.ReverseElement32(a) : a << 32 | a >>> 32;
    static double AddendFirst(short a, short b, short c) => AdvSimd.IsSupported ? AdvSimd.FusedMultiplySubtractScalar(Vector64.Create((double)a), Vector64.Create((double)b), Vector64.Create((double)c)).ToScalar() : a - b * c;
    static Ints Unzip(int* p) { if (!AdvSimd.IsSupported) return Vector128.Create(p[2] - p[0], p[5] - p[3], p[8] - p[6], p[11] - p[9]); var (x, _, z) = AdvSimd.Arm64.Load3xVector128AndUnzip(p); return z - x; }
    static Ints LoadPair(int* p) { if (!AdvSimd.IsSupported) return Vector128.Load(p + 4) - Vector128.Load(p); var (x, y) = AdvSimd.Arm64.LoadPairVector128(p); return y - x; }
    static Ints LoadLanes(Ints a, Ints b, int* p) { (a, b) = AdvSimd.IsSupported ? AdvSimd.Arm64.LoadAndInsertScalar((a, b), 2, p) : (a.WithElement(2, p[0]), b.WithElement(2, p[1])); return a - b; }
    static void Zip(long* p, Longs a, Longs b) { if (AdvSimd.IsSupported) AdvSimd.Arm64.StoreVectorAndZip(p, (b, a)); else (p[0], p[1], p[2], p[3]) = (b[0], a[0], b[1], a[1]); }
    static void StoreLane(short* p, Shorts a) { if (AdvSimd.IsSupported) AdvSimd.StoreSelectedScalar(p, a, 7); else *p = a[7]; }
    static void StorePair(int* p, Ints a, Ints b) { if (AdvSimd.IsSupported) AdvSimd.Arm64.StorePair(p, a, b); else { a.Store(p); b.Store(p + 4); } }
    static uint Checksum(uint a, ushort b) => Crc32.IsSupported ? Crc32.ComputeCrc32C(a, b) : System.Runtime.Intrinsics.X86.Sse42.Crc32(a, b);

    static Bytes Table(Bytes other, Bytes a, Bytes b, Bytes i)
    {
        i &= Vector128.Create((byte)63);
        if (AdvSimd.IsSupported) return AdvSimd.Arm64.VectorTableLookupExtension(other, (b, a), i);
        return Vector128.Shuffle(b, i) | Vector128.Shuffle(a, i - Vector128.Create((byte)16)) | other & Vector128.GreaterThan(i, Vector128.Create((byte)31));
    }
}

static class Portable
{
    static long Sums(Bytes a, Shorts b, Ints c, Longs d) => Vector128.Sum(a) ^ Vector128.Sum(b) << 8 ^ Vector128.Dot(c, c) ^ Vector128.Sum(d);
    static Bytes Narrowed(Shorts a, Shorts b) => Vector128.NarrowWithSaturation(a, b).AsByte() ^ Vector128.NarrowWithSaturation(b.AsUInt16(), a.AsUInt16());
    static Ints NarrowedLongs(Longs a, Longs b) => Vector128.NarrowWithSaturation(a, b);
    static Ints Reordered(Ints a, Ints b) => Vector128.Shuffle(a, Vector128.Create(3, 7, 0, 0)) + b.WithLower(a.GetUpper());
}

static unsafe class Predicates
{
    [MethodImpl(MethodImplOptions.NoInlining)] static int Next(int a) => a + 1;

    static Scalable Reversed(Scalable a, Scalable b) => Sve.IsSupported ? Sve.CompareLessThanOrEqual(a, b) : Vector.LessThanOrEqual(a, b);
    static Scalable Merging(Scalable a, Scalable b, Scalable c) => Sve.IsSupported ? Sve.MultiplySubtract(Sve.Max(a, b), Sve.Negate(b), c) : Vector.Max(a, b) + b * c;
    static Scalable Select(Scalable mask, Scalable a, Scalable b) => Sve.IsSupported ? Sve.ConditionalSelect(mask, a, b) : Vector.ConditionalSelect(Vector.Equals(mask, Scalable.Zero), b, a);
    static Scalable While(sbyte a, sbyte b) => Sve.IsSupported ? (Scalable)Sve.CreateWhileLessThanMask32Bit(a, b) : Vector.LessThan(Scalable.Indices, new Scalable(b - a));
    static Scalable WhileUnsigned(ulong b) => Sve.IsSupported ? (Scalable)Sve.CreateWhileLessThanMask32Bit(0, b) : Vector.LessThan(Scalable.Indices, new Scalable((int)Math.Min(b, 4)));
    static long Reduce(Scalable a) => Sve.IsSupported ? Sve.AddAcross(a)[0] : (long)a[0] + a[1] + a[2] + a[3];
    static Scalable Widen(short* p) => Sve.IsSupported ? Sve.LoadVectorInt16SignExtendToInt32(Sve.CreateTrueMaskInt32(SveMaskPattern.VectorCount3), p) : Vector128.Create(p[0], p[1], p[2], 0).AsVector();
    static void Narrow(short* p, Scalable a) { if (Sve.IsSupported) Sve.StoreNarrowing(Sve.CreateTrueMaskInt32(SveMaskPattern.VectorCount2), p, a); else (p[0], p[1]) = ((short)a[0], (short)a[1]); }
    static Scalable Unzip(int* p) { if (!Sve.IsSupported) return Vector128.Create(p[1], p[3], p[5], p[7]).AsVector(); return Sve.Load2xVectorAndUnzip(Sve.CreateTrueMaskInt32(), p).Item2; }

    static int Tests(Scalable a, Scalable b)
    {
        Scalable m = Vector.GreaterThan(a, b);
        if (!Sve.IsSupported) return (m != Scalable.Zero ? 1 : 0) | m[0] & 2 | m[3] & 4 | -Vector.Sum(m) << 3;
        Scalable all = Sve.CreateTrueMaskInt32();
        return (Sve.TestAnyTrue(all, m) ? 1 : 0) | (Sve.TestFirstTrue(all, m) ? 2 : 0) | (Sve.TestLastTrue(all, m) ? 4 : 0) | (int)Sve.GetActiveElementCount(all, m) << 3;
    }

    static long Sum(int* values, byte length)
    {
        int count = length % 16;
        long sum = 0;
        for (int i = 0; !Sve.IsSupported && i < count; i++) sum += values[i];
        for (int i = 0; Sve.IsSupported && i < count; i += (int)Sve.Count32BitElements())
            sum += Sve.AddAcross(Sve.LoadVector((Scalable)Sve.CreateWhileLessThanMask32Bit(i, count), values + i))[0];
        return sum;
    }

    // Two masks change places in a loop, and are then spilled around a call.
    static Scalable Exchange(Scalable a, Scalable b, byte rounds)
    {
        Scalable m = Vector.GreaterThan(a, b), n = Vector.GreaterThan(b, Scalable.One);
        for (int i = 0; i < rounds % 8; i++) (a, m, n) = (Vector.ConditionalSelect(m, a + b, a), n, m);
        return Vector.ConditionalSelect(n, new Scalable(Next(rounds)), Vector.ConditionalSelect(m, a, b));
    }

    // Eighteen masks are live at once.
    static Scalable Pressure(Scalable a, Scalable b, byte rounds)
    {
        Scalable m0 = Above(a, 0), m1 = Above(a, 1), m2 = Above(a, 2), m3 = Above(a, 3), m4 = Above(a, 4), m5 = Above(a, 5);
        Scalable m6 = Above(a, 6), m7 = Above(a, 7), m8 = Above(a, 8), m9 = Above(b, 0), m10 = Above(b, 1), m11 = Above(b, 2);
        Scalable m12 = Above(b, 3), m13 = Above(b, 4), m14 = Above(b, 5), m15 = Above(b, 6), m16 = Above(b, 7), m17 = Above(b, 8);
        for (int i = 0; i <= rounds % 4; i++)
        {
            a = Step(m0, Step(m1, Step(m2, Step(m3, Step(m4, Step(m5, Step(m6, Step(m7, Step(m8, a)))))))));
            a = Step(m9, Step(m10, Step(m11, Step(m12, Step(m13, Step(m14, Step(m15, Step(m16, Step(m17, a)))))))));
        }
        return a;
    }

    [MethodImpl(MethodImplOptions.AggressiveInlining)] static Scalable Above(Scalable a, int bit) => Vector.GreaterThan(a << 31 - bit, Scalable.Zero - Scalable.One);
    [MethodImpl(MethodImplOptions.AggressiveInlining)] static Scalable Step(Scalable mask, Scalable a) => Vector.ConditionalSelect(mask, a + Scalable.One, a + a);
}
