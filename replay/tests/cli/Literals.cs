// Each method differs between a build with NEW and one without, only in a literal or a class.
public static class Literals
{
#if NEW
    const string End = "IS NOT";
    const string User = "user@2";
    const long Limit = 110_000_000_000_001;
#else
    const string End = "==";
    const string User = "user@1";
    const long Limit = 100_000_000_000_001;
#endif
    const string Query = "SELECT id, name, created, updated, owner FROM items WHERE owner " + End + " 1";

    // The number lies where Linux maps memory.
    public static long Large() => Limit;
    public static string Long() => Query;
    public static string Numbered() => User;
    public static System.ReadOnlySpan<char> Characters() => Query;
    public static int Throws(int x) => x >= 0 ? x : throw new System.ArgumentException(Query);

    public static void Catches(System.Action action)
    {
        try { action(); }
#if NEW
        catch (System.FormatException) { }
#else
        catch (System.OverflowException) { }
#endif
    }

    // The literals before it move its token, which is no change.
    public static int Same(int x) => x >= 0 ? x : throw new System.ArgumentException("negative");

    static void Main() { }
}
