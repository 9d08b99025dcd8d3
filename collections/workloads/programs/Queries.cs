// Queries built from nested struct iterators, the style of allocation-free LINQ libraries.
using System;

namespace Workloads;

interface ISource<T>
{
    bool TryNext(out T item);
}

interface IFunction<TIn, TOut>
{
    TOut Apply(TIn input);
}

struct ArraySource<T>(T[] items) : ISource<T>
{
    int next;

    public bool TryNext(out T item)
    {
        bool more = next < items.Length;
        item = more ? items[next++] : default;
        return more;
    }
}

struct Filtered<T, TSource, TTest>(TSource source, TTest test) : ISource<T> where TSource : ISource<T> where TTest : IFunction<T, bool>
{
    public bool TryNext(out T item)
    {
        while (source.TryNext(out item))
        {
            if (test.Apply(item)) return true;
        }
        return false;
    }
}

struct Mapped<T, TOut, TSource>(TSource source, Func<T, TOut> map) : ISource<TOut> where TSource : ISource<T>
{
    public bool TryNext(out TOut item)
    {
        bool more = source.TryNext(out T input);
        item = more ? map(input) : default;
        return more;
    }
}

struct Limited<T, TSource>(TSource source, int left) : ISource<T> where TSource : ISource<T>
{
    public bool TryNext(out T item)
    {
        item = default;
        return left-- > 0 && source.TryNext(out item);
    }
}

readonly struct Query<T, TSource>(TSource source) where TSource : ISource<T>
{
    public Query<T, Filtered<T, TSource, TTest>> Where<TTest>(TTest test) where TTest : IFunction<T, bool> => new(new(source, test));
    public Query<TOut, Mapped<T, TOut, TSource>> Select<TOut>(Func<T, TOut> map) => new(new(source, map));
    public Query<T, Limited<T, TSource>> Take(int count) => new(new(source, count));

    public TTotal Fold<TTotal>(TTotal total, Func<TTotal, T, TTotal> add)
    {
        for (TSource rest = source; rest.TryNext(out T item);) total = add(total, item);
        return total;
    }

    public int Count()
    {
        int count = 0;
        for (TSource rest = source; rest.TryNext(out _);) count++;
        return count;
    }
}

static class Queries
{
    struct Reading
    {
        public string Station;
        public Cell Place;
        public short Temperature;
    }

    readonly struct Near(Cell centre, int steps) : IFunction<Reading, bool>
    {
        public bool Apply(Reading reading) => reading.Place.StepsTo(centre) <= steps;
    }

    readonly struct Freezing : IFunction<Reading, bool>
    {
        public bool Apply(Reading reading) => reading.Temperature < 0;
    }

    static Query<T, ArraySource<T>> From<T>(T[] items) => new(new(items));

    static Reading[] Measure(Dice dice)
    {
        string[] stations = ["coast", "valley", "summit", "airfield"];
        Reading[] readings = new Reading[1000];
        foreach (ref Reading reading in new Slice<Reading>(readings))
        {
            reading = new() { Station = stations[dice.Below(4)], Place = new(dice.Below(50), dice.Below(50)), Temperature = (short)(dice.Below(60) - 20) };
        }
        return readings;
    }

    static int FrostsNear(Reading[] readings, Cell place) => From(readings).Where(new Near(place, 15)).Where(new Freezing()).Count();

    static Duo<long, int> TotalAndCount(Reading[] readings, Cell place) => From(readings).Where(new Near(place, 20)).Take(300)
        .Select(reading => reading.Temperature).Fold(default(Duo<long, int>), (sum, value) => new(sum.First + value, sum.Second + 1));

    static int NameLengths(Reading[] readings) =>
        From(readings).Where(new Freezing()).Select(reading => reading.Station).Fold(0, (sum, name) => sum + name.Length);

    public static void Run(int scale)
    {
        Reading[] readings = Measure(new(6));
        Checksum checksum = default;
        for (int round = 0; round < 20 * scale; round++)
        {
            Cell place = new(round % 50, round * 7 % 50);
            var (total, count) = TotalAndCount(readings, place);
            checksum.Add(total * 100 / count + FrostsNear(readings, place) + NameLengths(readings));
        }
        Program.Print("queries", checksum.Text);
    }
}
