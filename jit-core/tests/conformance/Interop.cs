// Calls to the C library, with and without marshalling, and calls back from it.
namespace Conformance;

[Topic]
static unsafe class Interop
{
    const string Libc = "libc.so.6", Libm = "libm.so.6";

    record struct Quotient(int Whole, int Rest);
    record struct LongQuotient(long Whole, long Rest);
    record struct Complex(double Real, double Imaginary);
    record struct ComplexFloat(float Real, float Imaginary);
    record struct Mixed(double Real, sbyte Tag);
    record struct Large(long A, long B, long C);

    delegate int Comparer(int* a, int* b);

    [DllImport(Libc)] static extern long labs(long value);
    [DllImport(Libc, EntryPoint = "labs"), SuppressGCTransition] static extern long QuickLabs(long value);
    [DllImport(Libc, EntryPoint = "labs")] static extern sbyte LowByteOfLabs(long value);
    [DllImport(Libc)] static extern Quotient div(int a, int b);
    [DllImport(Libc)] static extern LongQuotient ldiv(long a, long b);
    [DllImport(Libc)] static extern nuint strlen([MarshalAs(UnmanagedType.LPUTF8Str)] string text);
    [DllImport(Libc)] static extern bool isalpha(int character);
    [DllImport(Libc)] static extern nint memset([Out] byte[] bytes, int value, nuint count);
    [DllImport(Libc)] static extern nint strcpy(System.Text.StringBuilder destination, string source);
    [DllImport(Libc, SetLastError = true)] static extern int close(int descriptor);
    [DllImport(Libc)] static extern int usleep(uint microseconds);
    [DllImport(Libc)] static extern void qsort(int* values, nuint count, nuint size, delegate* unmanaged<int*, int*, int> compare);
    [DllImport(Libc)] static extern void qsort(int[] values, nuint count, nuint size, Comparer compare);
    [DllImport(Libc)] static extern int pthread_create(nint* thread, nint attributes, delegate* unmanaged<nint, nint> start, nint argument);
    [DllImport(Libc)] static extern int pthread_join(nint thread, out nint result);
    [DllImport(Libc)] static extern void no_such_function();
    [DllImport(Libm)] static extern double frexp(double value, out int exponent);
    [DllImport(Libm)] static extern float ldexpf(float value, int exponent);
    [DllImport(Libm)] static extern Complex conj(Complex value);
    [DllImport(Libm)] static extern ComplexFloat conjf(ComplexFloat value);

    public static void Scalars()
    {
        long sum = 0;
        for (int i = -3; i < 0; i++) sum += labs(i) * 10 + QuickLabs(i);
        Equal((66L, 12f, -128), (sum, ldexpf(1.5f, 3), LowByteOfLabs(0x1280) + 0));
        Equal((0.75, 4), (frexp(12, out int exponent), exponent));
    }

    public static void Structs()
    {
        Equal((new(-3, -1), new(1L << 40, 2)), (div(-7, 2), ldiv((3L << 40) + 2, 3)));
        Equal((new(1, -2), new(3, -4)), (conj(new(1, 2)), conjf(new(3, 4))));
    }

    public static void Marshalling()
    {
        byte[] bytes = new byte[3];
        System.Text.StringBuilder text = new(20);
        memset(bytes, 7, 2);
        strcpy(text, "copied");
        Equal((5, true, false, "070700", "copied"), ((int)strlen("café"), isalpha('a'), isalpha('1'), Convert.ToHexString(bytes), text.ToString()));
        const int BadDescriptor = 9;
        Equal((-1, BadDescriptor), (close(-1), Marshal.GetLastPInvokeError()));
    }

    public static void InHandlers()
    {
        long sum = labs(-1);
        try { sum += labs(-2); no_such_function(); }
        catch (EntryPointNotFoundException) when (labs(-1) == 1) { sum += labs(-4); }
        finally { sum += labs(-8); }
        Compact();
        Equal(31, sum + labs(-16));
        Throws<EntryPointNotFoundException>(() => no_such_function());
        Compact();
    }

    public static void CollectionDuringANativeCall()
    {
        Node a = Young(1), b = Young(2);
        ref int c = ref Young(3).Value;
        Span<byte> allocated = stackalloc byte[Opaque(64)];
        Thread collector = new(() => { for (int i = 0; i < 5; i++) Compact(); });
        collector.Start();
        while (collector.IsAlive) usleep(500);
        Equal((1, 2, 3, 0), (a.Value, b.Value, c, allocated[63] + 0));
    }

    [UnmanagedCallersOnly]
    static int Descending(int* a, int* b)
    {
        Node node = Young(*b);
        try { Compact(); throw new InvalidOperationException(); }
        catch (InvalidOperationException) { return node.Value - (int)labs(*a); }
    }

    [UnmanagedCallersOnly] static nint OnForeignThread(nint argument) => Young((int)argument).Value + 1;

    public static void CallsBack()
    {
        Node held = Young(9);
        int[] values = [2, 3, 1];
        fixed (int* start = values) qsort(start, 3, sizeof(int), &Descending);
        Equal("3 2 1", string.Join(' ', values));
        qsort(values, 3, sizeof(int), (a, b) => { Compact(); return *a - *b; });
        Equal(("1 2 3", 9), (string.Join(' ', values), held.Value));
        nint thread;
        Equal(0, pthread_create(&thread, 0, &OnForeignThread, 41));
        Equal((0, 42), (pthread_join(thread, out nint result), (int)result));
    }

    [UnmanagedCallersOnly]
    static Large Gather(sbyte a, float b, Mixed c, Large d, long e, long f, LongQuotient g, ushort h, double i) =>
        new(a + (long)b + (long)c.Real + c.Tag, d.A + d.C + e + f, g.Whole + g.Rest + h + (long)i);

    [UnmanagedCallersOnly] static Mixed Mix(ComplexFloat value) => new(value.Real, (sbyte)value.Imaginary);

    public static void UnmanagedFunctionPointers()
    {
        nint address = NativeLibrary.GetExport(NativeLibrary.Load(Libc), "labs");
        Equal((5, 6), (((delegate* unmanaged<long, long>)address)(-5), ((delegate* unmanaged[SuppressGCTransition]<long, long>)address)(-6)));
        delegate* unmanaged<sbyte, float, Mixed, Large, long, long, LongQuotient, ushort, double, Large> gather = &Gather;
        Equal(new(0, 27, 65031), gather(-1, 2, new(3, -4), new(5, 0, 6), 7, 9, new(9, 10), 65000, 12));
        Equal(new(1, -2), ((delegate* unmanaged<ComplexFloat, Mixed>)&Mix)(new(1, -2)));
    }
}
