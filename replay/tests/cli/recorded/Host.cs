// A program that recording must neither change nor give away. Its first argument says what it does.
// Its methods are compiled optimised when they are first called.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

static class Host
{
    static void Main(string[] arguments)
    {
        switch (arguments[0])
        {
            case "secret": Secret.Run(); break;
            case "order": Order.Run(); break;
            case "faults": Faults.Run(); break;
        }
    }
}

static class Secret
{
    struct Pair { public long Low, High; }

    static readonly string Token = Environment.GetEnvironmentVariable("MY_TOKEN");
    static readonly long Pin = long.Parse(Environment.GetEnvironmentVariable("MY_PIN"));
    static readonly Pair Both = new() { Low = Pin + 1, High = Pin + 2 };
    static readonly byte[] Padding = new byte[Pin % 10_000_000];
    static readonly string Choice = Pin > 0 ? "chosen" : "passed over";
    static readonly bool IsPositive = Pin > 0;
    static readonly object Boxed = Pin;
    static ReadOnlySpan<long> Table => [0x1122334455667788, 2];

    [MethodImpl(NoInlining | AggressiveOptimization)] static bool Check(long pin) => pin == Pin;
    [MethodImpl(NoInlining | AggressiveOptimization)] static long Part() => Both.High;
    [MethodImpl(NoInlining | AggressiveOptimization)] static int Length() => Padding.Length;
    [MethodImpl(NoInlining | AggressiveOptimization)] static int Chosen() => Choice.Length << 8 | Choice[0];
    [MethodImpl(NoInlining | AggressiveOptimization)] static bool Starts(string text) => text.StartsWith(Token, StringComparison.Ordinal);
    [MethodImpl(NoInlining | AggressiveOptimization)] static int Flag() => IsPositive ? 0x5EE1 : 0x5EE2;
    [MethodImpl(NoInlining | AggressiveOptimization)] static int Class() => Boxed is long ? 0x5EE1 : 0x5EE2;
    [MethodImpl(NoInlining | AggressiveOptimization)] static long Constant() => Table[0];

    public static void Run()
    {
        GC.KeepAlive(Token);
        Console.WriteLine($"{Check(1)} {Part()} {Length()} {Chosen()} {Starts("x")} {Flag()} {Class()} {Constant()}");
    }
}

// Each rare path leads to Plug.dll in its own way. All are too large for RyuJIT to inline, but not for the survey.
static class Order
{
    class Derived : Plug { }
    class Implementing : IPlug { }
    class Overriding : Socket { public override int Accept(Plug plug) => 1; }
    struct Holding { public PlugValue Value; }
    class Referring { public Plug Field; }

    static int count;

    static void Pad() { Console.Write("a"); Console.Write("b"); Console.WriteLine(count++); }
    [MethodImpl(NoInlining)] static int Takes(Plug plug) => plug is null ? 0 : 1;
    [MethodImpl(NoInlining)] static Plug Gives() => null;

    static int Call() { Pad(); return Plug.Value(); }
    static int Base() { Pad(); GC.KeepAlive(new Derived()); return 1; }
    static int Interface() { Pad(); GC.KeepAlive(new Implementing()); return 1; }
    static int Override() { Pad(); GC.KeepAlive(new Overriding()); return 1; }
    static int Onward() { Pad(); GC.KeepAlive(new Adapter()); return 1; }
    static int Struct() { Pad(); Holding holding = default; return holding.GetHashCode() * 0; }
    static int Field() { Pad(); return new Referring().Field is null ? 0 : 1; }
    static int Argument() { Pad(); return Takes(null); }
    static int Result() { Pad(); return Gives() is null ? 0 : 1; }
    static int Generic() { Pad(); return new List<Plug>().Count; }
    static int Nested() { Pad(); return Plug.Nested.Count; }

    static int Rare()
    {
        Console.Write("c"); Console.Write("d"); Console.Write("e"); Console.WriteLine(count++);
        return Call() + Base() + Interface() + Struct() + Field() + Argument() + Result() + Generic() + Nested()
            + Override() + Onward();
    }

    [MethodImpl(NoInlining | AggressiveOptimization)] static int Maybe(bool isRare) => isRare ? Rare() + 1 : 0;

    public static void Run()
    {
        AppDomain.CurrentDomain.AssemblyLoad += (_, load) =>
        {
            if (load.LoadedAssembly.GetName().Name == "Plug") Console.WriteLine("loaded");
        };
        GC.KeepAlive(new Socket());
        Maybe(false);
        Environment.SetEnvironmentVariable("PLUG_MODE", "configured");
        Console.WriteLine("configured");
        Maybe(true);
        Console.WriteLine(Afterwards());
    }

    [MethodImpl(NoInlining | AggressiveOptimization)] static int Afterwards() => Plug.Value() + Plug.Nested.Count + Takes(Gives());
}

// The runtime turns these signals into exceptions.
static class Faults
{
    [MethodImpl(NoInlining)] static int Divide(int left, int right) => left / right;
    [MethodImpl(NoInlining)] static int Measure(string text) => text.Length;
    [MethodImpl(NoInlining)] static int Fatal() => 7;

    [MethodImpl(NoInlining | AggressiveOptimization)]
    static void Refuse(int number)
    {
        if (number < 0) throw new ArgumentException("This literal is built lazily, and is longer than a listing's line should be: THE END");
    }

    [MethodImpl(NoInlining)]
    public static void Run()
    {
        Refuse(Fatal());
        try { Divide(1, 0); } catch (DivideByZeroException) { Console.WriteLine("division"); }
        try { Measure(null); } catch (NullReferenceException) { Console.WriteLine("null"); }
    }
}
