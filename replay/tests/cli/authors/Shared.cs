// Code that reference types share. It looks its callees up as it runs, in blocks that .NET 9 gives no IL offset.
using System.Collections.Generic;

public static class Shared
{
    public static void AddAll<T>(ICollection<T> target, IEnumerable<T> items)
    {
        foreach (T item in items)
            target.Add(item);
    }
}
