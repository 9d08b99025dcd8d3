// Stack walks see the methods that are running.
using System.Diagnostics;

namespace Conformance;

[Topic]
static class StackTraces
{
    static string Names(StackTrace trace, int frames) => string.Join(' ', trace.GetFrames().Take(frames).Select(frame => frame.GetMethod().Name));

    // Each caller uses its callee's result, so that no call can become a jump.
    [MethodImpl(Keep)] static string Inner(bool fail) => fail ? Opaque<Node>(null).Value.ToString() : Names(new StackTrace(), 4) + "";
    [MethodImpl(Keep)] static string Shared<T>(bool fail) => Inner(fail) + default(T);

    [MethodImpl(Keep)]
    static string Allocating(bool fail)
    {
        Span<char> buffer = stackalloc char[Opaque(5000)];
        return Shared<Node>(fail) + buffer[..0].ToString();
    }

    public static void OfTheThread() => Equal("Inner Shared Allocating OfTheThread", Allocating(false));

    public static void OfAnException()
    {
        string names = null;
        try { Allocating(true); }
        catch (NullReferenceException error) { names = Names(new StackTrace(error), 4); }
        Equal("Inner Shared Allocating OfAnException", names);
    }

    public static void FromHandlers()
    {
        try { throw new InvalidOperationException(); }
        catch (InvalidOperationException) { Equal("Inner Shared Allocating FromHandlers", Allocating(false)); }
        finally { Equal("Inner Shared Allocating FromHandlers", Allocating(false)); }
    }

    static string WhoAmI() => MethodBase.GetCurrentMethod().Name;

    public static void CurrentMethod() => Equal("WhoAmI", WhoAmI());
}
