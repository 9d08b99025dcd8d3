// Self-checking cases for everything that .NET asks of a JIT. A topic is a class; a case is one of its public methods.
// Usage: dotnet Conformance.dll [--list] [PREFIX | -PREFIX]..., where a prefix selects or excludes `Topic.Case` names.
global using System;
global using System.Collections.Generic;
global using System.Linq;
global using System.Reflection;
global using System.Runtime.CompilerServices;
global using System.Runtime.InteropServices;
global using System.Threading;
global using static Conformance.Check;

namespace Conformance;

[AttributeUsage(AttributeTargets.Class)]
sealed class TopicAttribute : Attribute
{
    public bool OnlyWhenNamed;
}

sealed class CheckFailure(int line, string message) : Exception($"line {line}: {message}");

static class Harness
{
    static int Main(string[] arguments)
    {
        bool list = Array.IndexOf(arguments, "--list") >= 0;
        int selected = 0, failed = 0;
        foreach (Type topic in typeof(Harness).Assembly.GetTypes())
        {
            if (topic.GetCustomAttribute<TopicAttribute>() is not { } attribute) continue;
            foreach (MethodInfo method in topic.GetMethods(BindingFlags.Public | BindingFlags.Static))
            {
                string name = topic.Name + "." + method.Name;
                if (!IsSelected(name, arguments, attribute.OnlyWhenNamed)) continue;
                selected++;
                // The name goes first, so that a crash shows which case was running.
                Console.Write(name);
                if (list) Console.WriteLine();
                else if (!Passes(method.CreateDelegate<Action>())) failed++;
            }
        }
        if (!list) Console.WriteLine($"{selected - failed} passed, {failed} failed");
        return selected == 0 ? 2 : failed == 0 ? 0 : 1;
    }

    static bool IsSelected(string name, string[] arguments, bool restricted)
    {
        bool named = false;
        foreach (string argument in arguments)
        {
            bool excludes = argument.StartsWith('-'), matches = name.StartsWith(argument.TrimStart('-'), StringComparison.Ordinal);
            if (excludes && matches) return false;
            named |= matches;
            restricted |= !excludes;
        }
        return named || !restricted;
    }

    static bool Passes(Action test)
    {
        try
        {
            test();
            Console.WriteLine(" ok");
            return true;
        }
        catch (Exception error)
        {
            Console.WriteLine(" FAILED " + (error is CheckFailure ? error.Message : error.ToString().ReplaceLineEndings(" ")));
            return false;
        }
    }
}

static class Check
{
    public const MethodImplOptions Keep = MethodImplOptions.NoInlining, Inline = MethodImplOptions.AggressiveInlining;

    // Hides a value from the optimiser.
    [MethodImpl(Keep)] public static T Opaque<T>(T value) => value;

    // Takes a local's address out of the optimiser's sight.
    [MethodImpl(Keep)] public static void Expose<T>(ref T value) where T : allows ref struct { }

    [MethodImpl(Keep)]
    public static void Equal<T>(T expected, T actual, string about = "", [CallerLineNumber] int line = 0)
    {
        if (!EqualityComparer<T>.Default.Equals(expected, actual)) throw new CheckFailure(line, $"expected {expected}, got {actual} {about}");
    }

    [MethodImpl(Keep)]
    public static void True(bool condition, [CallerArgumentExpression(nameof(condition))] string text = "", [CallerLineNumber] int line = 0)
    {
        if (!condition) throw new CheckFailure(line, $"not true: {text}");
    }

    [MethodImpl(Keep)]
    public static void Throws<T>(Action action, string about = "", [CallerLineNumber] int line = 0) =>
        Equal(typeof(T).Name, Outcome(() => { action(); return "no exception"; }), about, line);

    // A result as text, or the name of the exception thrown in its place.
    [MethodImpl(Keep)]
    public static string Outcome<T>(Func<T> compute)
    {
        try { return compute().ToString(); }
        catch (Exception error) when (error is not CheckFailure) { return error.GetType().Name; }
    }

    // Moves young objects and overwrites where they were, so that a reference that the JIT failed to report goes stale.
    [MethodImpl(Keep)]
    public static void Compact()
    {
        GC.Collect(1, GCCollectionMode.Forced, blocking: true, compacting: true);
        for (int i = 0; i < 16; i++) Opaque(new long[64]).AsSpan().Fill(-1);
    }

    // A young object with garbage before it, which the next collection will therefore move.
    [MethodImpl(Keep)]
    public static Node Young(int value)
    {
        Opaque(new byte[200]);
        return new() { Value = value };
    }

    // Leaves non-zero bytes where the next call's frame will be.
    [MethodImpl(Keep)]
    public static void DirtyStack()
    {
        Span<byte> area = stackalloc byte[100_000];
        area.Fill(0xA5);
        Expose(ref area[0]);
    }
}

sealed class Node
{
    public int Value;
    public Node Next;
}

record struct Two<A, B>(A First, B Second)
{
    public A First = First;
    public B Second = Second;
}

record struct Three<A, B, C>(A First, B Second, C Third)
{
    public A First = First;
    public B Second = Second;
    public C Third = Third;
}
