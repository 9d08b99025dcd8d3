// Methods whose behaviour is not settled by their IL and arguments alone, or that JITs implement in unlike ways.
using System;
using System.Numerics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

[module: SkipLocalsInit]

public struct Pair
{
    public long First, Second;
}

public struct Native
{
    public nint Handle;
}

public static unsafe class Unchecked
{
    public static int bound, zero;

    static ReadOnlySpan<byte> Fives => [5, 5, 5, 5, 5, 5, 5, 5];

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Pause() { }

    public static int WidenAlways(bool flag) => *(int*)&flag;

    public static int WidenSometimes(bool flag, int count) => count > 0 ? *(int*)&flag : 0;

    public static int Narrow(long value) => *(int*)&value;

    public static int CountLanes(Vector<object> lanes) => 0;

    public static int ReadUnpinned(ref int value)
    {
        int* pointer = (int*)Unsafe.AsPointer(ref value);
        Pause();
        return *pointer;
    }

    public static void WriteUnpinned(ref int value)
    {
        int* pointer = (int*)Unsafe.AsPointer(ref value);
        Pause();
        *pointer = 1;
    }

    // RyuJIT allocates the box first, and the callee makes room for its local by pushing the register that holds it.
    public static object BoxOutput() => ReadOutput();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long ReadOutput()
    {
        Produce(out long value);
        return value;
    }

    [MethodImpl(MethodImplOptions.InternalCall)]
    static extern void Produce(out long value);

    // Only RyuJIT allocates the box before the cell, so the cell's address differs.
    public static object BoxAfterHandle() => PassHandle();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long PassHandle()
    {
        Cell cell = new();
        Consume(Unsafe.AsPointer(ref cell));
        return cell.Value;
    }

    [MethodImpl(MethodImplOptions.InternalCall)]
    static extern void Consume(void* handle);

    public static void CountToBound()
    {
        for (int count = 0; count < Volatile.Read(ref bound); count++) { }
    }

    public static void CountForEver()
    {
        while (Volatile.Read(ref zero) * 0 == 0) { }
    }

    public static int LookUp(int index) => Fives[index & 7];

    public static void StoreByTable(int index)
    {
        Pair pair = default;
        Unsafe.Add(ref pair.First, 8 * (5 - Fives[index & 7])) = 1;
    }

    public static int StoreByCallee()
    {
        Span<long> buffer = stackalloc long[2];
        ((long*)Unsafe.AsPointer(ref buffer[0]))[Position()] = 1;
        return 0;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static byte Position() => FarCallee();

    // Too deep to be followed at first.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static byte FarCallee() => 1;

    public static void HoldFarReference(ref object first)
    {
        object far = Unsafe.Add(ref first, 2000);
        Pause();
        GC.KeepAlive(far);
    }

    public static long Pack(Cell cell) => 0;

    public static object HoldHandle(Native* native)
    {
        object target = Unsafe.AsRef<object>(&native->Handle);
        Pause();
        return target;
    }
}

public class Cell
{
    public int Value;
}

public sealed class Leaf : Cell { }

public static class Expanded
{
    [ThreadStatic]
    static int perThread;

    [DllImport("libc")]
    static extern int abs(int value);

    public static int NativeCall(Cell cell) => abs(cell.Value) + cell.Value;

    public static int ThreadStatic(int step) => perThread += step;

    public static int Cast(object value) => value is Leaf ? 2 : ((Cell)value).Value;

    public static void StoreElement(Cell[] cells, Cell cell) => cells[0] = cell;

    public static int ObjectOnStack(int value) => new Cell { Value = value }.Value + 1;

    public static int ArrayOnStack(Cell cell, int index)
    {
        Cell[] cells = [cell, null];
        return cells[index].Value;
    }

    public static bool HasElementClass(Cell[] cells, Cell cell) => true;
}
