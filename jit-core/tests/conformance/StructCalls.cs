// Structs of every shape as arguments and results. Reflection calls by the runtime's own idea of the convention,
// so a JIT cannot pass by being wrong in the same way on both sides.
using System.Numerics;
using System.Runtime.Intrinsics;

namespace Conformance;

[Topic]
static unsafe class StructCalls
{
    record struct Empty;
    record struct One<T>(T Only);

    [StructLayout(LayoutKind.Sequential, Pack = 1)] record struct Packed(byte Tag, long Value);
    [StructLayout(LayoutKind.Sequential, Size = 16)] record struct Oversized(float Value);
    [StructLayout(LayoutKind.Explicit)] record struct Union([field: FieldOffset(0)] double Real, [field: FieldOffset(0)] long Bits, [field: FieldOffset(8)] float Tail);
    [StructLayout(LayoutKind.Explicit)] record struct Gap([field: FieldOffset(8)] double Late);

    [InlineArray(3)] struct Floats3 { float element; }

    sealed class Callee<T>
    {
        [MethodImpl(Keep)] public static T Alone(T value) => value;
        [MethodImpl(Keep)] public static T Second(T first, T second, T third) { Equal(default, first); Equal(default, third); return second; }
        [MethodImpl(Keep)] public T Instance(int before, T value, double after) { Equal((1, 2.0), (before, after)); return value; }

        // One register of each kind is left: a struct that needs two goes to the stack, and later arguments take them.
        [MethodImpl(Keep)]
        public static T Crowded(long a, long b, long c, long d, long e, double f, double g, double h, double i, double j, double k, double l, T value, int m, float n, T again)
        {
            Equal((15L, 28.0, 6, 8f, value), (a + b + c + d + e, f + g + h + i + j + k + l, m, n, again));
            return value;
        }

        [MethodImpl(Keep)] public static T Overwrites(T value) { T copy = value; value = default; Expose(ref value); return copy; }
        [MethodImpl(Keep)] public static T AcrossCollection(T value) { GC.Collect(0); return value; }
        [MethodImpl(Keep)] public static T Forwards(long a, T value) => Alone(value);
    }

    [MethodImpl(Keep)]
    static void Pass<T>(T value, [CallerLineNumber] int line = 0)
    {
        Callee<T> callee = new();
        object Reflect(string name, params object[] arguments) => typeof(Callee<T>).GetMethod(name).Invoke(callee, arguments);
        Equal(value, (T)Reflect("Alone", value), "by reflection", line);
        Equal(value, (T)Reflect("Instance", 1, value, 2.0), "by reflection, with this", line);
        Equal(value, (T)Reflect("Crowded", 1, 2, 3, 4, 5, 1, 2, 3, 4, 5, 6, 7, value, 6, 8, value), "by reflection, crowded", line);
        PassDirectly(value, callee, line);
    }

    [MethodImpl(Keep)]
    static void PassDirectly<T>(T value, Callee<T> callee, int line)
    {
        Equal(value, Callee<T>.Alone(value), "alone", line);
        Equal(value, Callee<T>.Second(default, Callee<T>.Alone(value), default), "second", line);
        Equal(value, callee.Instance(1, value, 2), "with this", line);
        Equal(value, Callee<T>.Crowded(1, 2, 3, 4, 5, 1, 2, 3, 4, 5, 6, 7, value, 6, 8, value), "crowded", line);
        Equal(Callee<T>.Overwrites(value), value, "overwritten", line);
        Equal(value, Callee<T>.AcrossCollection(value), "across a collection", line);
        Equal(value, Callee<T>.Forwards(0, value), "forwarded", line);
        Equal(value, Opaque<Func<T, T>>(Callee<T>.Alone)(value), "through a delegate", line);
        Equal(value, ((delegate*<T, T>)&Callee<T>.Alone)(value), "through a pointer", line);
        T[] neighbours = [value, default, value];
        neighbours[1] = Callee<T>.Alone(neighbours[0]);
        Equal((value, value, value), (neighbours[0], neighbours[1], neighbours[2]), "in an array", line);
    }

    public static void OneRegister()
    {
        Pass(new Empty());
        Pass(new One<sbyte>(-1));
        Pass(new Two<byte, byte>(1, 200));
        Pass(new Two<short, sbyte>(-2, -3));
        Pass(new Two<int, float>(-1, 2));
        Pass(new Two<float, float>(1, 2));
        Pass(new One<One<double>>(new(1)));
        Pass(new One<float>(1));
        Pass((Half)1.5);
        Pass<int?>(-4);
    }

    public static void OddSizes()
    {
        Three<byte, byte, byte> three = new(1, 2, 3);
        Pass(three);
        Pass(new Three<byte, Three<byte, byte, byte>, byte>(4, three, 5));
        Pass(new Three<short, short, short>(-1, -2, -3));
        Pass(new Three<Three<byte, byte, byte>, Three<byte, byte, byte>, byte>(three, three, 7));
        Pass(new Three<Three<byte, byte, byte>, Three<byte, byte, byte>, Three<byte, byte, byte>>(three, new(4, 5, 6), new(7, 8, 9)));
        Pass(new Two<Three<short, short, short>, Two<int, short>>(new(1, 2, 3), new(4, 5)));
        Pass(new Three<Three<short, short, short>, Three<short, short, short>, short>(new(1, 2, 3), new(4, 5, 6), 7));
    }

    public static void TwoRegisters()
    {
        Pass(new Two<long, long>(-1, 2));
        Pass(new Two<double, double>(1, 2));
        Pass(new Two<long, double>(1, 2));
        Pass(new Two<double, sbyte>(1, -2));
        Pass(new Three<int, int, int>(1, 2, 3));
        Pass(new Three<float, float, float>(1, 2, 3));
        Pass(new Three<float, int, float>(1, 2, 3));
        Pass(new Three<float, float, int>(1, 2, 3));
        Pass(new Three<float, Two<float, float>, float>(1, new(2, 3), 4));
        Pass(new Two<Empty, double>(default, 2));
        Pass<double?>(1.5);
        Pass(Int128.MinValue + 5);
        Pass(-1.25m);
    }

    public static void References()
    {
        Pass(new One<Node>(Young(1)));
        Pass(new Two<Node, Node>(Young(1), Young(2)));
        Pass(new Two<double, Node>(1, Young(2)));
        Pass(new Three<int, Node, short>(1, Young(2), 3));
        Pass(new Three<Node, long, Node>(Young(1), 2, Young(3)));
        Pass(new Two<Three<Node, Node, Node>, Three<long, Node, double>>(new(Young(1), Young(2), Young(3)), new(4, Young(5), 6)));
    }

    public static void InMemory()
    {
        Three<long, long, long> three = new(1, 2, 3);
        Pass(three);
        Pass(new Three<double, double, double>(1, 2, 3));
        Pass(new Two<Three<int, int, int>, Two<int, int>>(new(1, 2, 3), new(4, 5)));
        Three<Three<long, long, long>, Three<long, long, long>, Three<long, long, long>> nine = new(three, new(4, 5, 6), new(7, 8, 9));
        Pass((nine, nine, nine, nine, (byte)1));
    }

    public static void UnusualLayouts()
    {
        Pass(new Packed(1, -2));
        Pass(new Oversized(1));
        Pass(new Union(0, 0x4010_0000_0000_0001, 3));
        Pass(new Gap(2));
        Floats3 array = default;
        (array[0], array[1], array[2]) = (1, 2, 3);
        array = (Floats3)typeof(Callee<Floats3>).GetMethod("Alone").Invoke(null, [Callee<Floats3>.Alone(array)]);
        Equal((1f, 2f, 3f), (array[0], array[1], array[2]));
    }

    unsafe struct FloatBuffer { public fixed float Items[3]; }

    // arm64 passes up to four members of one floating-point or vector type in registers, and counts gaps as members.
    public static unsafe void HomogeneousAggregates()
    {
        Pass(new Two<Vector64<int>, Vector64<float>>(Vector64.Create(1), Vector64.Create(2f)));
        Pass(new Three<Vector128<int>, Vector128<long>, Vector128<byte>>(Vector128.Create(1), Vector128.Create(2L), Vector128.Create((byte)3)));
        Pass(new Two<Vector64<int>, double>(Vector64.Create(1), 2));
        FloatBuffer buffer = default;
        for (int i = 0; i < 3; i++) buffer.Items[i] = i + 1;
        buffer = (FloatBuffer)typeof(Callee<FloatBuffer>).GetMethod("Alone").Invoke(null, [Callee<FloatBuffer>.Alone(buffer)]);
        Equal((1f, 2f, 3f), (buffer.Items[0], buffer.Items[1], buffer.Items[2]));
    }

    public static void Vectors()
    {
        Pass(new Vector2(1, 2));
        Pass(new Vector3(1, 2, 3));
        Pass(new Vector4(1, 2, 3, 4));
        Pass(Vector64.Create(1, 2));
        Pass(Vector128.Create(1, 2, 3, 4));
        Pass(Vector256.Create(1.0, 2, 3, 4));
        Pass(Vector<int>.Indices);
        Pass(new One<Vector128<long>>(Vector128.Create(1, 2)));
        Pass(new Two<Vector2, int>(new(1, 2), 3));
    }

    [MethodImpl(Keep)] static Three<long, long, long> Rotate(in Three<long, long, long> value) => new() { First = value.Second, Second = value.Third, Third = value.First };

    static Three<long, long, long> shared;

    public static void ResultOverwritesItsInput()
    {
        Three<long, long, long> local = shared = new(1, 2, 3);
        local = Rotate(local);
        shared = Rotate(shared);
        Equal((new(2, 3, 1), new(2, 3, 1)), (local, shared));
    }
}
