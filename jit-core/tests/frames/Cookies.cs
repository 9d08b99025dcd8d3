// Fills a buffer in the frame, and then writes EXCESS bytes past its end.
//
// Usage: dotnet Cookies.dll EXCESS [CASE]. With no case it runs them all. Each prints its name if it survives.
using System;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;

unsafe struct Buffer { public fixed byte Bytes[48]; }

struct Holder { public object Owner; public Buffer Buffer; }

public static unsafe class Cookies
{
    const MethodImplOptions Keep = MethodImplOptions.NoInlining;
    static int excess;

    static void Main(string[] arguments)
    {
        excess = int.Parse(arguments[0]);
        foreach (var method in typeof(Cases).GetMethods(BindingFlags.Static | BindingFlags.Public))
        {
            if (arguments.Length > 1 && arguments[1] != method.Name) continue;
            try { method.CreateDelegate<Action>()(); }
            catch (InvalidOperationException) { }
            Console.WriteLine(method.Name);
        }
    }

    [MethodImpl(Keep)] public static int Opaque(int number) => number;

    [MethodImpl(Keep)]
    public static void Fill(byte* buffer, int size)
    {
        for (int i = 0; i < size + excess; i++) buffer[i] = 0x5a;
        // With a sound frame, the runtime must find the cookie where the GC info says it is.
        if (excess == 0) GC.Collect();
    }
}

static unsafe class Cases
{
    public static void SmallStackalloc() { byte* bytes = stackalloc byte[32]; Cookies.Fill(bytes, 32); }

    public static void VariableStackalloc() { byte* bytes = stackalloc byte[Cookies.Opaque(64)]; Cookies.Fill(bytes, 64); }

    public static void FixedBuffer() { Buffer buffer; Cookies.Fill(buffer.Bytes, 48); }

    public static void NestedBuffer() { Holder holder; holder.Owner = "owner"; Cookies.Fill(holder.Buffer.Bytes, 48); }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static void Inlinee() { Buffer buffer; Cookies.Fill(buffer.Bytes, 48); }

    public static void InlinedBuffer() => Inlinee();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Take(Buffer buffer) => Cookies.Fill(buffer.Bytes, 48);

    public static void BufferArgument() => Take(default);

    public static void BufferBesideStackalloc()
    {
        Buffer buffer;
        byte* bytes = stackalloc byte[Cookies.Opaque(64)];
        bytes[0] = 1;
        Cookies.Fill(buffer.Bytes, 48);
    }

    public static void StackallocWithStackArguments()
    {
        byte* bytes = stackalloc byte[Cookies.Opaque(64)];
        try { Many(1, 2, 3, 4, 5, 6, 7, 8, 9, 10); }
        finally { Many(1, 2, 3, 4, 5, 6, 7, 8, 9, 10); }
        Cookies.Fill(bytes, 64);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Many(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j)
    {
        if (a + b + c + d + e + f + g + h + i + j != 55) Environment.Exit(1);
    }

    // The other locals lie below the buffer, so the overrun has not changed them when they are read.
    public static void LocalsAreSpared()
    {
        int before = Cookies.Opaque(5);
        Buffer buffer;
        int after = Cookies.Opaque(6);
        Cookies.Fill(buffer.Bytes, 48);
        if (*&before + *&after != 11) Environment.Exit(1);
    }

    public static void Thrown()
    {
        Buffer buffer;
        Cookies.Fill(buffer.Bytes, 48);
        throw new InvalidOperationException();
    }

    public static void TailCall()
    {
        var assembly = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Emitted"), AssemblyBuilderAccess.Run);
        var type = assembly.DefineDynamicModule("Emitted").DefineType("Cases");
        var il = type.DefineMethod("Jump", MethodAttributes.Static | MethodAttributes.Public, typeof(int), []).GetILGenerator();
        il.Emit(OpCodes.Ldc_I4, 32);
        il.Emit(OpCodes.Localloc);
        il.Emit(OpCodes.Ldc_I4, 32);
        il.Emit(OpCodes.Call, typeof(Cookies).GetMethod(nameof(Cookies.Fill)));
        il.Emit(OpCodes.Ldc_I4_0);
        il.Emit(OpCodes.Tailcall);
        il.Emit(OpCodes.Call, typeof(Cookies).GetMethod(nameof(Cookies.Opaque)));
        il.Emit(OpCodes.Ret);
        type.CreateType().GetMethod("Jump").CreateDelegate<Func<int>>()();
    }
}
