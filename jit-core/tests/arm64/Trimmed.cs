// Substitutes for what the arm64 runtime's trimmed framework lacks. Retarget.cs points a program's references here.
// A substitute has the name and the parameters of the original, which it must not call. In one for an instance method,
// `this` is really the original's object.
#pragma warning disable CS0169, CS0649, CS0660, CS0661, CS8019, CS8933

namespace Trimmed.Types
{
    using System.Runtime.CompilerServices;

    enum GCCollectionMode { Default, Forced }

    delegate R Func<A, B, C, D, E, F, G, R>(A a, B b, C c, D d, E e, F f, G g);
    delegate R Func<A, B, C, D, E, F, G, H, R>(A a, B b, C c, D d, E e, F f, G g, H h);
    delegate R Func<A, B, C, D, E, F, G, H, I, R>(A a, B b, C c, D d, E e, F f, G g, H h, I i);
    delegate R Func<A, B, C, D, E, F, G, H, I, J, R>(A a, B b, C c, D d, E e, F f, G g, H h, I i, J j);
    delegate R Func<A, B, C, D, E, F, G, H, I, J, K, L, R>(A a, B b, C c, D d, E e, F f, G g, H h, I i, J j, K k, L l);

    [InlineArray(5)] struct InlineArray5<T> { T first; }
    [InlineArray(8)] struct InlineArray8<T> { T first; }
    [InlineArray(9)] struct InlineArray9<T> { T first; }
    [InlineArray(10)] struct InlineArray10<T> { T first; }
    [InlineArray(12)] struct InlineArray12<T> { T first; }

    // X86Base.X64, for the one scenario that takes a tuple from an intrinsic.
    static class X64
    {
        public static (ulong, ulong) DivRem(ulong lower, ulong upper, ulong divisor) =>
            upper == 0 ? (lower / divisor, lower % divisor) : throw new System.NotSupportedException();
    }

    sealed record Tuple<A>(A Item1);

    record struct ValueTuple<A>(A Item1)
    {
        public A Item1 = Item1;
    }

    record struct ValueTuple<A, B, C, D, E, F, G, R>(A Item1, B Item2, C Item3, D Item4, E Item5, F Item6, G Item7, R Rest)
    {
        public A Item1 = Item1;
        public B Item2 = Item2;
        public C Item3 = Item3;
        public D Item4 = Item4;
        public E Item5 = Item5;
        public F Item6 = Item6;
        public G Item7 = Item7;
        public R Rest = Rest;
    }
}

namespace Trimmed.Members
{
    using System;
    using System.Collections.Generic;
    using System.Linq;
    using System.Numerics;
    using System.Reflection;
    using System.Reflection.Emit;
    using System.Runtime.CompilerServices;
    using System.Runtime.Intrinsics;
    using static System.Runtime.CompilerServices.MethodImplOptions;

    static class GC
    {
        const int Blocking = 2, Compacting = 8;

        static readonly Action<int, int, bool> collect =
            typeof(System.GC).GetMethod("_Collect", BindingFlags.NonPublic | BindingFlags.Static).CreateDelegate<Action<int, int, bool>>();

        public static void Collect(int generation) => collect(generation, Blocking, false);

        public static void Collect(int generation, Types.GCCollectionMode mode, bool blocking, bool compacting) =>
            collect(generation, Blocking | (compacting ? Compacting : 0), false);
    }

    static class SByte
    {
        public static sbyte PopCount(sbyte value) => (sbyte)BitOperations.PopCount((byte)value);
        public static sbyte RotateLeft(sbyte value, int count) => (sbyte)Byte.RotateLeft((byte)value, count);
    }

    static class Byte
    {
        public static byte PopCount(byte value) => (byte)BitOperations.PopCount(value);
        public static byte RotateLeft(byte value, int count) => (byte)(value << (count & 7) | value >> (-count & 7));
    }

    static class Int16
    {
        public static short PopCount(short value) => (short)BitOperations.PopCount((ushort)value);
        public static short RotateLeft(short value, int count) => (short)UInt16.RotateLeft((ushort)value, count);
        public static short Parse(string text) => checked((short)int.Parse(text));
    }

    static class UInt16
    {
        public static ushort PopCount(ushort value) => (ushort)BitOperations.PopCount(value);
        public static ushort RotateLeft(ushort value, int count) => (ushort)(value << (count & 15) | value >> (-count & 15));
    }

    static class UInt32
    {
        public static uint RotateLeft(uint value, int count) => value << count | value >> -count;
    }

    static class Int64
    {
        public static long LeadingZeroCount(long value) => BitOperations.LeadingZeroCount((ulong)value);
        public static long PopCount(long value) => BitOperations.PopCount((ulong)value);
        public static long RotateLeft(long value, int count) => (long)UInt64.RotateLeft((ulong)value, count);
    }

    struct UInt64
    {
        ulong value;

        public static ulong RotateLeft(ulong value, int count) => value << count | value >> -count;
        public string ToString(string format) => value.ToString(format, null);
    }

    static class Double
    {
        public static double Floor(double value) => System.Math.Floor(value);
        public static double Round(double value) => System.Math.Round(value);
    }

    static class BigInteger
    {
        public static System.Numerics.BigInteger Clamp(System.Numerics.BigInteger value, System.Numerics.BigInteger low, System.Numerics.BigInteger high) =>
            value < low ? low : value > high ? high : value;
    }

    static class Convert
    {
        public static byte[] FromHexString(string text) =>
            [.. System.Linq.Enumerable.Range(0, text.Length / 2).Select(i => System.Convert.ToByte(text.Substring(2 * i, 2), 16))];
    }

    static class Enumerable
    {
        public static IEnumerable<T> Append<T>(IEnumerable<T> items, T last) => items.Concat([last]);
        public static int Sum(IEnumerable<int> items) => items.Aggregate(0, (sum, item) => sum + item);
    }

    sealed class Array
    {
        [MethodImpl(NoInlining)]
        public int GetUpperBound(int dimension) =>
            Unsafe.As<System.Array>(this).GetLowerBound(dimension) + Unsafe.As<System.Array>(this).GetLength(dimension) - 1;
    }

    static class Vector64
    {
        public static Vector64<int> Create(int value) => System.Runtime.Intrinsics.Vector64.Create<int>(value);
    }

    static class Vector128
    {
        public static Vector128<long> Create(long value) => System.Runtime.Intrinsics.Vector128.Create<long>(value);
    }

    static class Interlocked
    {
        public static sbyte Exchange(ref sbyte location, sbyte value) =>
            (sbyte)System.Threading.Interlocked.Exchange(ref Unsafe.As<sbyte, byte>(ref location), (byte)value);
    }

    static class Console
    {
        public static void WriteLine(int value) => System.Console.WriteLine(value.ToString());
    }

    static class Environment
    {
        [System.Runtime.InteropServices.DllImport("libc.so.6", EntryPoint = "_exit")] static extern void End(int status);

        public static void Exit(int status) => End(status);
    }

    static class Marshal
    {
        public static unsafe long ReadInt64(nint address) => *(long*)address;
    }

    static class Math
    {
        public static double Log2(double value) => System.Math.Log(value) / System.Math.Log(2);
        public static double ReciprocalSqrtEstimate(double value) => 1 / System.Math.Sqrt(value);
        public static double FusedMultiplyAdd(double a, double b, double c) => fma(a, b, c);

        [System.Runtime.InteropServices.DllImport("libm.so.6")] static extern double fma(double a, double b, double c);
    }

    static class Monitor
    {
        public static bool IsEntered(object gate)
        {
            try { System.Threading.Monitor.Pulse(gate); }
            catch (System.Threading.SynchronizationLockException) { return false; }
            return true;
        }
    }

    static class NativeLibrary
    {
        public static nint Load(string name) => dlopen(name, flags: 1);

        [System.Runtime.InteropServices.DllImport("libc.so.6")] static extern nint dlopen(string name, int flags);
    }

    sealed class String
    {
        public static string Join(char separator, object[] items) => string.Join(separator.ToString(), items.Select(item => item?.ToString()));
        public static string Join(char separator, ReadOnlySpan<object> items) => Join(separator, items.ToArray());
        public static string Join(char separator, ReadOnlySpan<string> items) => Join(separator, (object[])items.ToArray());
        [MethodImpl(NoInlining)] public string ReplaceLineEndings(string with) => Unsafe.As<string>(this).Replace("\n", with);
    }

    sealed class Random
    {
        [MethodImpl(NoInlining)]
        public long NextInt64(long low, long high)
        {
            ulong bits = 0;
            for (int part = 0; part < 4; part++) bits = bits << 16 | (uint)Unsafe.As<System.Random>(this).Next(1 << 16);
            return low + (long)(bits % (ulong)(high - low));
        }
    }

    sealed class Type
    {
        [MethodImpl(NoInlining)]
        public FieldInfo[] GetFields() => Unsafe.As<System.Type>(this).GetFields(BindingFlags.Public | BindingFlags.Static | BindingFlags.Instance);

        [MethodImpl(NoInlining)]
        public MethodInfo GetMethod(string name, int typeParameters, System.Type[] parameters) =>
            Unsafe.As<System.Type>(this).GetMethods(BindingFlags.Public | BindingFlags.Static | BindingFlags.Instance).Single(method =>
                method.Name == name && method.GetGenericArguments().Length == typeParameters
                && method.GetParameters().Select(parameter => parameter.ParameterType).SequenceEqual(parameters));
    }

    sealed class Assembly
    {
        // An `async` method's state machine implements an interface method that is gone, so it does not load.
        [MethodImpl(NoInlining)]
        public System.Type[] GetTypes()
        {
            try { return Unsafe.As<System.Reflection.Assembly>(this).ManifestModule.GetTypes(); }
            catch (ReflectionTypeLoadException error)
            {
                FieldInfo loaded = error.GetType().GetField("<Types>k__BackingField", BindingFlags.NonPublic | BindingFlags.Instance);
                return [.. ((System.Type[])loaded.GetValue(error)).Where(type => type != null)];
            }
        }
    }

    sealed class ModuleBuilder
    {
        [MethodImpl(NoInlining)]
        public TypeBuilder DefineType(string name) =>
            Unsafe.As<System.Reflection.Emit.ModuleBuilder>(this).DefineType(name, TypeAttributes.NotPublic);
    }

    sealed class ILGenerator
    {
        // Without this, no method that mentions it could be compiled, even for the cases that never call it.
        [MethodImpl(NoInlining)]
        public void EmitCalli(OpCode code, CallingConventions convention, System.Type result, System.Type[] parameters, System.Type[] optional) =>
            throw new MissingMethodException("ILGenerator.EmitCalli");
    }
}
