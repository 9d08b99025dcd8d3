// An open-addressing hash table with struct keys, and the Game of Life on an unbounded board built on it.
namespace Workloads;

interface IKey<TSelf>
{
    uint Hash { get; }
    bool Matches(TSelf other);
}

sealed class HashTable<TKey, TValue> where TKey : struct, IKey<TKey>
{
    struct Entry
    {
        public TKey Key;
        public TValue Value;
        public bool Used;
    }

    Entry[] entries = new Entry[8];

    public int Count { get; private set; }

    ref Entry Probe(TKey key)
    {
        Entry[] table = entries;
        for (uint i = key.Hash ^ key.Hash >> 15; ; i++)
        {
            ref Entry entry = ref table[i & (uint)(table.Length - 1)];
            if (!entry.Used || entry.Key.Matches(key)) return ref entry;
        }
    }

    public Maybe<TValue> Find(TKey key)
    {
        Entry entry = Probe(key);
        return entry.Used ? entry.Value : default(Maybe<TValue>);
    }

    // The key's value, added as a default if it is new.
    public ref TValue Slot(TKey key)
    {
        if (Count * 2 >= entries.Length) Grow();
        ref Entry entry = ref Probe(key);
        if (!entry.Used)
        {
            entry = new() { Key = key, Used = true };
            Count++;
        }
        return ref entry.Value;
    }

    void Grow()
    {
        Entry[] old = entries;
        entries = new Entry[old.Length * 2];
        foreach (Entry entry in old)
        {
            if (entry.Used) Probe(entry.Key) = entry;
        }
    }

    public Enumerator GetEnumerator() => new(this);

    public struct Enumerator(HashTable<TKey, TValue> table)
    {
        readonly Entry[] entries = table.entries;
        int next;

        public Duo<TKey, TValue> Current { get; private set; }

        public bool MoveNext()
        {
            while (next < entries.Length)
            {
                Entry entry = entries[next++];
                if (!entry.Used) continue;
                Current = new(entry.Key, entry.Value);
                return true;
            }
            return false;
        }
    }
}

static class Life
{
    const int Generations = 60;

    struct Census
    {
        public byte Neighbours;
        public bool Alive;

        public readonly bool Survives => Neighbours == 3 || Alive && Neighbours == 2;
    }

    static HashTable<Cell, Census> Survey(Slice<Cell> living)
    {
        HashTable<Cell, Census> census = new();
        foreach (Cell cell in living)
        {
            for (int i = 0; i < 9; i++)
            {
                ref Census near = ref census.Slot(cell + new Cell(i % 3 - 1, i / 3 - 1));
                if (i == 4) near.Alive = true;
                else near.Neighbours++;
            }
        }
        return census;
    }

    static Slice<Cell> Step(Slice<Cell> living)
    {
        Bag<Cell> next = new();
        foreach (var (cell, census) in Survey(living))
        {
            if (census.Survives) next.Add(cell);
        }
        return next.Items;
    }

    public static void Run(int scale)
    {
        Checksum checksum = default;
        Slice<Cell> living = default;
        for (int round = 0; round < scale; round++)
        {
            living = new Cell[] { new(1, round), new(2, round), new(0, round + 1), new(1, round + 1), new(1, round + 2) };
            for (int generation = 0; generation < Generations; generation++) living = Step(living);
            foreach (Cell cell in living) checksum.Add(cell.Hash);
        }
        Program.Print("hashtable", living.Length, checksum.Text);
    }
}
