// Code that reference types share. It looks its callees up as it runs, in blocks that .NET 9 gives no IL offset.
using System.Collections.Generic;
using System.Globalization;

public static class Shared
{
    public static void AddAll<T>(ICollection<T> target, IEnumerable<T> items)
    {
        foreach (T item in items)
            target.Add(item);
    }

    // It uses a class that only one of the two runtimes has initialised by the time it compiles this.
    public static void Spell(int[] numbers, string[] texts)
    {
        for (int i = 0; i < numbers.Length; i++)
            texts[i] = numbers[i].ToString(CultureInfo.InvariantCulture);
    }
}
