// Stack allocation, pinning, pointers, block operations and large frames.
namespace Conformance;

[Topic]
static unsafe class Memory
{
    [MethodImpl(Keep)] static long Ninth(long a, long b, long c, long d, long e, long f, long g, long h, long i) => a + b + c + d + e + f + g + h + i;

    [MethodImpl(Keep)]
    static void AllocateAndCall(int size)
    {
        byte* bytes = stackalloc byte[size];
        Span<byte> span = new(bytes, size);
        True((nint)bytes % 8 == 0 && !span.ContainsAnyExcept((byte)0));
        span.Fill(7);
        // Outgoing arguments must not land in the allocated bytes.
        Equal(45, Ninth(1, 2, 3, 4, 5, 6, 7, 8, 9));
        True(!span.ContainsAnyExcept((byte)7));
    }

    public static void StackAllocationSizes()
    {
        foreach (int size in new[] { 0, 1, 15, 16, 17, 4095, 4097, 70_000 })
        {
            DirtyStack();
            AllocateAndCall(size);
        }
    }

    [MethodImpl(Keep)]
    static void ConstantSizes()
    {
        Span<byte> small = stackalloc byte[3], medium = stackalloc byte[200], large = stackalloc byte[20_000];
        True(!small.ContainsAnyExcept((byte)0) && !medium.ContainsAnyExcept((byte)0) && !large.ContainsAnyExcept((byte)0));
    }

    public static void StackAllocationIsZeroed()
    {
        DirtyStack();
        ConstantSizes();
    }

    [SkipLocalsInit]
    public static void StackAllocationInALoop()
    {
        long* list = null;
        for (int i = 1; i <= 10; i++)
        {
            long* link = stackalloc long[2];
            link[0] = (long)list;
            link[1] = i;
            list = link;
        }
        long sum = 0;
        for (int i = 0; i < 10; i++, list = (long*)list[0]) sum += list[1];
        Equal(55, sum);
    }

    public static void StackAllocationWithHandlers()
    {
        Node node = Young(1);
        Span<int> outer = stackalloc int[Opaque(100)];
        try
        {
            Span<int> inner = stackalloc int[Opaque(2000)];
            outer[99] = inner[1999] + 5;
            Opaque<Node>(null).Value++;
        }
        catch (NullReferenceException) { Compact(); outer[0] = (int)Ninth(1, 0, 0, 0, 0, 0, 0, 0, node.Value); }
        finally { outer[1] = 3; }
        Equal((2, 3, 5, 1), (outer[0], outer[1], outer[99], node.Value));
    }

    public static void Pinning()
    {
        Node node = Young(1);
        Opaque(new byte[500]);
        int[] array = [1, 2, 3];
        string text = new('x', 4);
        fixed (int* field = &node.Value, elements = array)
        fixed (char* characters = text)
        {
            Compact();
            *field += elements[2]++;
            True(field == Unsafe.AsPointer(ref node.Value) && characters == Unsafe.AsPointer(ref MemoryMarshal.GetReference(text.AsSpan())));
        }
        Equal((4, 4), (node.Value, array[2]));
        fixed (int* none = Opaque(new int[0])) True(none == null);
    }

    // Only the pinned local keeps the array alive.
    [MethodImpl(Inline)]
    static int PinnedOnly()
    {
        fixed (int* elements = Opaque(new[] { 4, 5 }))
        {
            Compact();
            return elements[1];
        }
    }

    public static void PinningInAnInlinee()
    {
        for (int i = 0; i < 2; i++) Equal(5, PinnedOnly());
    }

    public static void Pointers()
    {
        long storage = 0;
        byte* bytes = (byte*)Opaque((nint)(&storage));
        *(short*)(bytes + 1) = -2;
        *(float*)(bytes + 4) = 1;
        Equal((0x3F80_0000_00FF_FE00, -2, 254), (storage, ((sbyte*)bytes)[1] + 0, bytes[1] + 0));
        int* end = (int*)bytes + 2;
        Equal((2L, 0x3F80_0000, true), (end - (int*)bytes, end[Opaque(-1)], end > bytes));
        Equal(0x00FF_FE, Unsafe.ReadUnaligned<int>(bytes + 1));
    }

    // Each size is unrolled differently; none may touch a neighbouring byte.
    public static void BlocksOfEverySize()
    {
        int[] sizes = [.. Enumerable.Range(0, 36), 47, 48, 63, 64, 65, 127, 128, 129, 255, 256, 257, 1000];
        string[] Lengths() => [.. sizes.Select(size => $"ldc.i4 {size}"), "ldarg.3"];
        var copy = Assembler.Compile<Action<int, nint, nint, int>>(Assembler.Menu(Lengths().Select(length => $"ldarg.1; ldarg.2; {length}; unaligned. 1; cpblk; ret")));
        var fill = Assembler.Compile<Action<int, nint, nint, int>>(Assembler.Menu(Lengths().Select(length => $"ldarg.1; ldc.i4 427; {length}; initblk; ret")));
        var fillWith = Assembler.Compile<Action<int, nint, nint, int>>(Assembler.Menu(Lengths().Select(length => $"ldarg.1; ldarg.2; conv.i4; {length}; volatile.; initblk; ret")));
        byte[] source = [.. Enumerable.Range(0, 1000).Select(i => (byte)(i % 250 + 1))];
        foreach (var (i, size) in sizes.Append(77).Index())
        {
            void Expect(IEnumerable<byte> bytes, Action<int, nint, nint, int> operation, nint operand)
            {
                byte[] target = new byte[size + 2];
                fixed (byte* start = target) operation(i, (nint)start + 1, operand, size);
                Equal(Convert.ToHexString([0, .. bytes, 0]), Convert.ToHexString(target), $"for {size} bytes");
            }
            fixed (byte* start = source) Expect(source.Take(size), copy, (nint)start);
            Expect(Enumerable.Repeat<byte>(0xAB, size), fill, 0);
            Expect(Enumerable.Repeat<byte>(0xCD, size), fillWith, 0x7CD);
        }
    }

    [InlineArray(9000)] struct Longs { long element; }
    [InlineArray(700)] struct Nodes { Node element; }

    [MethodImpl(Keep)] static long Last(Nodes values, long a, long b, long c, long d, long e, long f, long after) => values[699].Value + after;

    [MethodImpl(Keep)]
    static long LargeFrame(long a, double b)
    {
        Longs longs = default;
        Nodes nodes = default;
        Compact();
        nodes[699] = Young(3);
        Expose(ref longs);
        longs[8999] += a + longs[0];
        Nodes copy = nodes;
        Compact();
        return Last(copy, 0, 0, 0, 0, 0, 0, (long)b) + longs[Opaque(8999)] + (copy[0] == null ? 0 : 100);
    }

    // A new thread's stack has not been touched yet, so the frame's pages must be probed in order.
    public static void LargeFrames()
    {
        DirtyStack();
        Equal(6, LargeFrame(1, 2));
        long result = 0;
        Thread thread = new(() => result = LargeFrame(4, 5), maxStackSize: 2_000_000);
        thread.Start();
        thread.Join();
        Equal(12, result);
    }

    ref struct Cursor(ref int position, Span<int> rest)
    {
        public ref int Position = ref position;
        public Span<int> Rest = rest;
    }

    [MethodImpl(Keep)] static Cursor Advance(Cursor cursor) { Compact(); return new(ref cursor.Rest[0], cursor.Rest[1..]); }

    public static void ReferenceFields()
    {
        Cursor cursor = Advance(Advance(new(ref Young(0).Value, new[] { 1, 2, 3 })));
        Compact();
        Equal((2, 3), (cursor.Position, cursor.Rest[0]));
    }
}
