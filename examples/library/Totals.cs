// The library of docs/guides/library-authors.md. Defining CHANGED stands for a pull request.
using System;

public static class Totals
{
    public static int Sum(ReadOnlySpan<int> values)
    {
        int total = 0;
        foreach (int value in values) total = Add(total, value);
        return total;
    }

    public static int First(ReadOnlySpan<int> values) => values[0];

#if CHANGED
    static int Add(int left, int right) => checked(left + right);
#else
    static int Add(int left, int right) => left + right;
#endif
}
