// Calls every vector and x86 intrinsic that the machine has, for each lane type, and prints a checksum of the results.
// Two JITs must print the same. Usage: Vectors [--trace] [--stock] [TEXT]..., where a text selects the `Class.Method`
// names that contain it, and --stock works round what RyuJIT gets wrong.
//
// Each method is called from three generated wrappers: with all operands loaded from memory, with the last one a
// constant, and with all of them constants.
#pragma warning disable SYSLIB5004
using System;
using System.Collections.Generic;
using System.Linq;
using System.Numerics;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.InteropServices;
using System.Runtime.Intrinsics;
using System.Runtime.Intrinsics.X86;

static unsafe class Vectors
{
    const int Slot = 128, Slots = 40, Rounds = 12;

    delegate void Wrapper(byte* operands, byte* result);

    static readonly Type[] Lanes =
    [
        typeof(sbyte), typeof(byte), typeof(short), typeof(ushort), typeof(int), typeof(uint), typeof(long), typeof(ulong),
        typeof(float), typeof(double),
    ];

    static readonly Type[] Portable =
    [
        typeof(Vector64), typeof(Vector128), typeof(Vector256), typeof(Vector512), typeof(Vector),
        typeof(Vector128<>), typeof(Vector256<>), typeof(Vector512<>), typeof(Vector<>),
        typeof(Vector2), typeof(Vector3), typeof(Vector4),
    ];

    // Their results are partly undefined, or differ between processors or JITs by design.
    static readonly string[] Unspecified = ["Unsafe", "Estimate", "CpuId", "Lerp", "CreateSequence"];

    // A gather may reach a little before the first slot.
    static readonly byte* Operands = (byte*)NativeMemory.AlignedAlloc(Slot * (Slots + 1), Slot) + Slot;
    static readonly byte* Result = (byte*)NativeMemory.AlignedAlloc(Slot, Slot);
    static bool trace, stock;

    static void Main(string[] args)
    {
        NativeMemory.Fill(Operands - Slot, Slot, 0x3C);
        trace = args.Contains("--trace");
        stock = args.Contains("--stock");
        string[] wanted = [.. args.Where(arg => !arg.StartsWith("--")).DefaultIfEmpty("")];
        foreach (var group in Methods().GroupBy(method => $"{Name(method.DeclaringType)}.{method.Name}"))
        {
            if (!wanted.Any(group.Key.Contains)) continue;
            ulong sum = 0;
            foreach (MethodInfo method in group)
            {
                int count = method.GetParameters().Length;
                foreach (int firstConstant in new[] { count, count - 1, 0 }.Where(first => first >= 0).Distinct())
                    sum = sum * 31 + Check(method, firstConstant);
            }
            Console.WriteLine($"{group.Key} {group.Count()} {sum:x16}");
        }
    }

    static string Name(Type type) => type.IsNested ? $"{type.DeclaringType.Name}.{type.Name}" : type.Name;

    static IEnumerable<MethodInfo> Methods()
    {
        const BindingFlags declared = BindingFlags.Public | BindingFlags.Static | BindingFlags.DeclaredOnly;
        var hardware = typeof(Sse).Assembly.GetExportedTypes().Where(type => type.Namespace == typeof(Sse).Namespace && !type.IsEnum)
            .SelectMany(type => type.GetProperty("IsSupported") is var support && support.GetValue(null) is true ? type.GetMethods(declared) : [support.GetMethod]);
        var types = Portable.SelectMany(type => type.IsGenericType ? Lanes.Select(lane => type.MakeGenericType(lane)) : [type]);
        var portable = types.SelectMany(type => type.GetMethods(declared))
            .SelectMany(Instantiations)
            .Where(method => method.GetParameters().All(parameter => IsData(parameter.ParameterType) || parameter.ParameterType.HasElementType && !parameter.ParameterType.IsArray))
            .Where(method => method.GetParameters().Length <= Slots && (IsData(method.ReturnType) || method.ReturnType == typeof(void)));
        return portable.Concat(hardware).Where(method => method.Name.StartsWith("Load") || !Unspecified.Any(method.Name.Contains));
    }

    static IEnumerable<MethodInfo> Instantiations(MethodInfo method) => method.GetGenericArguments().Length switch
    {
        0 => [method],
        1 => Lanes.Select(lane => method.MakeGenericMethod(lane)),
        _ => [],
    };

    static bool IsData(Type type) => type.IsValueType && type != typeof(void) && !type.IsByRefLike;

    static Type LaneOf(Type type) =>
        type.HasElementType ? LaneOf(type.GetElementType())
        : type.IsGenericType ? LaneOf(type.GetGenericArguments()[0])
        : type.IsEnum ? type.GetEnumUnderlyingType()
        : type.Namespace == "System.Numerics" ? typeof(float)
        : type == typeof(nint) || type == typeof(nuint) ? typeof(long)
        : type == typeof(void) || type == typeof(bool) ? typeof(byte) : type;

    static ulong Check(MethodInfo method, int firstConstant)
    {
        ParameterInfo[] parameters = method.GetParameters();
        // RyuJIT's Min and Max lose a NaN that is in a constant.
        bool tameConstants = method.Name.StartsWith("Min") || method.Name.StartsWith("Max");
        Fill(method, parameters, tameConstants ? 2 : firstConstant);
        // With AVX-512, RyuJIT loses the mask that these give if their immediate is no constant.
        bool needsConstant = stock && firstConstant == parameters.Length && method.Name is "Compare" or "Classify" or "ClassifyScalar";
        // It also blends these by the wrong lanes.
        MethodInfo callee = stock && method.Name == "BlendVariable" && method.DeclaringType.Name == "VL"
            ? typeof(Vectors).GetMethod(nameof(BlendByHand)).MakeGenericMethod(method.ReturnType, LaneOf(method.ReturnType))
            : method;
        // And it rejects these with the constant ToEven, which the wrapper with only constants has. Its one round has the
        // same operands in memory.
        bool rejectsConstants = stock && firstConstant == 0 && method.Name.StartsWith("Fused") && parameters[^1].ParameterType == typeof(FloatRoundingMode);
        Wrapper wrapper = Wrap(callee, parameters, rejectsConstants ? parameters.Length : firstConstant);
        ulong sum = 0;
        for (int round = 0; round < (firstConstant == 0 ? 1 : Rounds); round++)
        {
            Fill(method, parameters, round);
            if (needsConstant) wrapper = Wrap(method, parameters, firstConstant - 1);
            string outcome = Run(wrapper, method, parameters);
            if (trace) Console.WriteLine($"  {method} constant from {firstConstant}, round {round}: {outcome}");
            foreach (char c in outcome) sum = (sum ^ c) * 0x100000001B3;
        }
        return sum;
    }

    public static V BlendByHand<V, T>(V left, V right, V mask) where V : unmanaged where T : unmanaged
    {
        for (int lane = 0; lane < sizeof(V) / sizeof(T); lane++)
            if (((sbyte*)&mask)[(lane + 1) * sizeof(T) - 1] < 0) ((T*)&left)[lane] = ((T*)&right)[lane];
        return left;
    }

    static string Run(Wrapper wrapper, MethodInfo method, ParameterInfo[] parameters)
    {
        NativeMemory.Clear(Result, Slot);
        try { wrapper(Operands, Result); }
        catch (Exception exception) { return exception.GetType().Name; }
        var written = parameters.Where(parameter => parameter.ParameterType.HasElementType);
        return Show(Result, method.ReturnType) + string.Concat(written.Select(parameter => Show(Operands + Slot * parameter.Position, parameter.ParameterType)));
    }

    // Which NaN comes out depends on the order of the operands, which a JIT may change.
    static string Show(byte* bytes, Type type)
    {
        const int widest = 64;
        Type lane = LaneOf(type);
        for (int offset = 0; offset < widest; offset += 4)
        {
            if (lane == typeof(float) && float.IsNaN(*(float*)(bytes + offset))) *(int*)(bytes + offset) = -1;
            if (lane == typeof(double) && offset % 8 == 0 && double.IsNaN(*(double*)(bytes + offset))) *(long*)(bytes + offset) = -1;
        }
        return Convert.ToHexString(new ReadOnlySpan<byte>(bytes, widest));
    }

    static readonly double[] EdgeFloats = [0.0, -0.0, 0.5, -1.5, 2.5, 3e9, -3e9, 1e19, double.PositiveInfinity, double.NegativeInfinity, double.NaN];

    // The last is invalid.
    static readonly int[] Scales = [1, 2, 4, 8, 3];

    // Even rounds have small numbers, which are valid indices and are often equal; odd ones have any bits and edge values.
    static void Fill(MethodInfo method, ParameterInfo[] parameters, int round)
    {
        var random = new Random(round + 100 * parameters.Length);
        bool tame = round % 2 == 0 || method.Name.Contains("Native");
        foreach (ParameterInfo parameter in parameters)
        {
            Type lane = LaneOf(parameter.ParameterType);
            int width = Marshal.SizeOf(lane), limit = round % 4 == 0 || parameter.Name == "elementOffset" || parameter.ParameterType.IsEnum || method.Name == "ShuffleNative" ? 2 : 8;
            for (byte* at = Operands + Slot * parameter.Position, end = at + Slot; at < end; at += width)
            {
                long bits = tame || limit == 2 && round % 4 != 0 ? random.Next(limit) : random.NextInt64(long.MinValue, long.MaxValue);
                if (parameter.ParameterType == typeof(FloatRoundingMode)) bits = (long)FloatRoundingMode.ToEven + round % 4;
                if (method.Name.StartsWith("Gather") && parameter.Name == "index") bits = random.Next(-2, 8);
                if (method.Name.StartsWith("Gather") && parameter.Name == "scale") bits = Scales[round % Scales.Length];
                double number = tame ? bits + 1 : random.Next(3) == 0 ? EdgeFloats[random.Next(EdgeFloats.Length)] : (short)bits / 8.0;
                if (lane == typeof(float)) bits = BitConverter.SingleToInt32Bits((float)number);
                if (lane == typeof(double)) bits = BitConverter.DoubleToInt64Bits(number);
                Buffer.MemoryCopy(&bits, at, width, width);
            }
        }
    }

    static Wrapper Wrap(MethodInfo method, ParameterInfo[] parameters, int firstConstant)
    {
        var wrapper = new DynamicMethod($"Wrap{method.Name}", typeof(void), [typeof(byte*), typeof(byte*)], typeof(Vectors));
        ILGenerator il = wrapper.GetILGenerator();
        if (method.ReturnType != typeof(void)) il.Emit(OpCodes.Ldarg_1);
        foreach (ParameterInfo parameter in parameters)
        {
            if (parameter.Position >= firstConstant && LoadConstant(il, parameter.ParameterType, Operands + Slot * parameter.Position)) continue;
            il.Emit(OpCodes.Ldarg_0);
            il.Emit(OpCodes.Ldc_I4, Slot * parameter.Position);
            il.Emit(OpCodes.Add);
            if (!parameter.ParameterType.HasElementType) il.Emit(OpCodes.Ldobj, parameter.ParameterType);
        }
        il.Emit(OpCodes.Call, method);
        if (method.ReturnType != typeof(void)) il.Emit(OpCodes.Stobj, method.ReturnType);
        il.Emit(OpCodes.Ret);
        return wrapper.CreateDelegate<Wrapper>();
    }

    static bool LoadConstant(ILGenerator il, Type type, byte* bytes)
    {
        if (type.IsEnum) type = type.GetEnumUnderlyingType();
        if (type == typeof(float)) il.Emit(OpCodes.Ldc_R4, *(float*)bytes);
        else if (type == typeof(double)) il.Emit(OpCodes.Ldc_R8, *(double*)bytes);
        else if (type == typeof(long) || type == typeof(ulong)) il.Emit(OpCodes.Ldc_I8, *(long*)bytes);
        else if (Lanes.Contains(type)) il.Emit(OpCodes.Ldc_I4, (int)Convert.ToInt64(Marshal.PtrToStructure((nint)bytes, type)));
        else if (type.Name is "Vector128`1" or "Vector256`1" or "Vector512`1")
        {
            (Type owner, int words) = type.Name switch { "Vector128`1" => (typeof(Vector128), 2), "Vector256`1" => (typeof(Vector256), 4), _ => (typeof(Vector512), 8) };
            for (int word = 0; word < words; word++) il.Emit(OpCodes.Ldc_I8, ((long*)bytes)[word]);
            il.Emit(OpCodes.Call, owner.GetMethod("Create", [.. Enumerable.Repeat(typeof(long), words)]));
            il.Emit(OpCodes.Call, owner.GetMethod("As").MakeGenericMethod(typeof(long), type.GetGenericArguments()[0]));
        }
        else return false;
        return true;
    }
}
