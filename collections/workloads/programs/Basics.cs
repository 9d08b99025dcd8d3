// Stand-ins for the framework's span, tuple, nullable and list. The bundled collection may hold only this project's
// IL, so framework methods are never inlined into it, and a struct passed to one could not be promoted.
using System;
using System.Runtime.CompilerServices;

namespace Workloads;

readonly ref struct Slice<T>
{
    readonly ref T first;
    public readonly int Length;

    public Slice(T[] array) : this(ref array[0], array.Length) { }

    Slice(ref T first, int length)
    {
        this.first = ref first;
        Length = length;
    }

    public bool IsEmpty => Length == 0;

    public ref T this[int index]
    {
        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        get
        {
            if ((uint)index >= (uint)Length) Fail.OutOfRange();
            return ref Unsafe.Add(ref first, index);
        }
    }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public Slice<T> Skip(int count)
    {
        if ((uint)count > (uint)Length) Fail.OutOfRange();
        return new(ref Unsafe.Add(ref first, count), Length - count);
    }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public Slice<T> Take(int count)
    {
        if ((uint)count > (uint)Length) Fail.OutOfRange();
        return new(ref first, count);
    }

    public void Swap(int i, int j) => (this[i], this[j]) = (this[j], this[i]);

    public void CopyTo(Slice<T> destination)
    {
        for (int i = 0; i < Length; i++) destination[i] = this[i];
    }

    public void Fill(T value)
    {
        foreach (ref T element in this) element = value;
    }

    public Enumerator GetEnumerator() => new(this);

    public static implicit operator Slice<T>(T[] array) => new(array);

    public ref struct Enumerator(Slice<T> slice)
    {
        readonly Slice<T> slice = slice;
        int index = -1;

        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        public bool MoveNext() => ++index < slice.Length;

        public readonly ref T Current => ref slice[index];
    }
}

struct Duo<A, B>(A first, B second)
{
    public A First = first;
    public B Second = second;

    public readonly void Deconstruct(out A a, out B b)
    {
        a = First;
        b = Second;
    }
}

readonly struct Maybe<T>(T value)
{
    public readonly bool HasValue = true;
    readonly T value = value;

    public T Value
    {
        get
        {
            if (!HasValue) Fail.Empty();
            return value;
        }
    }

    public T Or(T fallback) => HasValue ? value : fallback;

    public static implicit operator Maybe<T>(T value) => new(value);
}

sealed class Bag<T>
{
    T[] items = new T[4];

    public int Count { get; private set; }
    public Slice<T> Items => new Slice<T>(items).Take(Count);
    public ref T this[int index] => ref Items[index];

    public void Add(T item)
    {
        if (Count == items.Length) Grow();
        items[Count++] = item;
    }

    public T Pop() => items[--Count];
    public void Clear() => Count = 0;

    void Grow()
    {
        T[] larger = new T[Count * 2];
        Items.CopyTo(larger);
        items = larger;
    }
}

interface IOrder<T>
{
    bool Before(in T a, in T b);
}

static class Sorting
{
    const int InsertionSortLimit = 12;

    public static void Sort<T, TOrder>(Slice<T> items, TOrder order) where TOrder : struct, IOrder<T>
    {
        while (items.Length > InsertionSortLimit)
        {
            int split = Partition(items, order);
            Sort(items.Take(split), order);
            items = items.Skip(split + 1);
        }
        InsertionSort(items, order);
    }

    static int Partition<T, TOrder>(Slice<T> items, TOrder order) where TOrder : struct, IOrder<T>
    {
        int last = items.Length - 1, split = 0;
        items.Swap(last / 2, last);
        T pivot = items[last];
        for (int i = 0; i < last; i++)
        {
            if (order.Before(items[i], pivot)) items.Swap(i, split++);
        }
        items.Swap(split, last);
        return split;
    }

    static void InsertionSort<T, TOrder>(Slice<T> items, TOrder order) where TOrder : struct, IOrder<T>
    {
        for (int i = 1; i < items.Length; i++)
        {
            T item = items[i];
            int hole = i;
            for (; hole > 0 && order.Before(item, items[hole - 1]); hole--) items[hole] = items[hole - 1];
            items[hole] = item;
        }
    }
}

// A 64-bit xorshift generator: the same numbers on every runtime.
struct Dice(ulong seed)
{
    ulong state = seed * 0x9E3779B97F4A7C15 | 1;

    public ulong Next()
    {
        state ^= state << 13;
        state ^= state >> 7;
        return state ^= state << 17;
    }

    public int Below(int limit) => (int)(Next() % (uint)limit);
    public double Between(double low, double high) => low + (high - low) * ((long)(Next() >> 11) / 9007199254740992.0);
}

struct Checksum
{
    ulong state;

    public void Add(long value) => state = (state ^ (ulong)value) * 0x100000001B3 + (state >> 29);
    public readonly string Text => state.ToString("x16");
}

static class Fail
{
    public static void OutOfRange() => throw new IndexOutOfRangeException();
    public static void Empty() => throw new InvalidOperationException("There is no value.");
}
