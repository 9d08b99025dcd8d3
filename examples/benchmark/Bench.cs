// A library's method and a benchmark of it. With CHANGED, the method has been tidied up with LINQ.
using System.Linq;

static class Text
{
    public static int CountDigits(string text)
    {
#if CHANGED
        return text.Count(char.IsAsciiDigit);
#else
        int digits = 0;
        foreach (char character in text)
        {
            if (char.IsAsciiDigit(character))
                digits++;
        }
        return digits;
#endif
    }
}

static class Bench
{
    static int Main()
    {
        int digits = 0;
        for (int call = 0; call < 1000; call++)
            digits += Text.CountDigits("Order 66 ships on 2025-05-04.");
        return digits == 10_000 ? 0 : 1;
    }
}
