// Prints the source line that a stack trace gives for each case's own frame.
//
// A comment `=> Case N` marks the line that must throw when the case is called with N. A `~>` in its place marks one
// that optimised code may lose, because its checks share the call that throws. No null reference is the first
// thing after a call: the runtime would take its address for the call's return address, whichever JIT made the code.
using System;
using System.Diagnostics;
using System.Linq;
using System.Reflection;
using System.Runtime.CompilerServices;

class Node
{
    public int Value;
    public Node Next;
    public Pair Pair;
    public virtual int Get() => Value;
}

struct Pair { public long First, Second; }

static class Lines
{
    const MethodImplOptions Keep = MethodImplOptions.NoInlining;
    public static int Started;

    static void Main()
    {
        foreach (var method in typeof(Cases).GetMethods(BindingFlags.Static | BindingFlags.Public))
            foreach (int n in new[] { 1, 2, 3 })
            {
                try { method.CreateDelegate<Func<int, long>>()(n); }
                catch (Exception error)
                {
                    var frame = new StackTrace(error, true).GetFrames().Last(it => it.GetMethod().Name.StartsWith(method.Name));
                    Console.WriteLine($"{method.Name} {n}: {frame.GetFileLineNumber()}");
                }
            }
    }

    [MethodImpl(Keep)] public static Node NullIf(bool isNull) => isNull ? null : new Node { Value = 7 };
    [MethodImpl(Keep)] public static int ZeroIf(bool isZero) => isZero ? 0 : 1;
    [MethodImpl(Keep)] public static void FailIf(bool fails) { if (fails) throw new InvalidOperationException(); }
}

static class Cases
{
    static void Step(bool fails) { if (fails) throw new InvalidOperationException("step"); }
    static void Steps(bool fails) { Step(false); Step(fails); }
    static void Fail() => throw new InvalidOperationException();

    public static long Calls(int n)
    {
        Lines.FailIf(n == 1); // => Calls 1
        Lines.FailIf(n == 2); // => Calls 2
        Lines.FailIf(n == 3); // => Calls 3
        return n;
    }

    public static long Inlined(int n)
    {
        Step(n == 1); // => Inlined 1
        Steps(n == 2); // => Inlined 2
        Steps(n == 3); // => Inlined 3
        return n;
    }

    public static long EqualThrows(int n)
    {
        if (Lines.ZeroIf(n == 1) == 0) throw new InvalidOperationException(); // => EqualThrows 1
        if (Lines.ZeroIf(n == 2) == 0) throw new InvalidOperationException(); // => EqualThrows 2
        if (Lines.ZeroIf(n == 3) == 0) throw new InvalidOperationException(); // => EqualThrows 3
        return n;
    }

    public static long EqualThrowHelpers(int n)
    {
        if (Lines.ZeroIf(n == 1) == 0) Fail(); // => EqualThrowHelpers 1
        if (Lines.ZeroIf(n == 2) == 0) Fail(); // => EqualThrowHelpers 2
        return n;
    }

    public static long EqualTails(int n)
    {
        switch (n)
        {
            case 1: Lines.FailIf(true); break; // => EqualTails 1
            case 2: Lines.FailIf(false); Lines.FailIf(false); break;
            case 3: Lines.FailIf(true); break; // => EqualTails 3
        }
        return Lines.ZeroIf(true) + 1;
    }

    public static long FoldedLoads(int n)
    {
        Node a = Lines.NullIf(n == 1), b = Lines.NullIf(n == 2), c = Lines.NullIf(n == 3);
        Lines.Started = n;
        int first = a.Value; // => FoldedLoads 1
        n += first;
        int second = b.Value; // => FoldedLoads 2
        if (second == n) return 0;
        return c.Get() + first; // => FoldedLoads 3
    }

    public static long FoldedNullCheck(int n)
    {
        Node a = Lines.NullIf(n == 1), b = Lines.NullIf(n == 2);
        Lines.Started = n;
        ref int field = ref a.Value; // => FoldedNullCheck 1
        a.Value = n;
        b.Next = a; // => FoldedNullCheck 2
        return field;
    }

    public static long Promoted(int n)
    {
        Node a = Lines.NullIf(n == 1), b = Lines.NullIf(n == 2);
        Lines.Started = n;
        Pair pair = a.Pair; // => Promoted 1
        pair.First += n;
        pair.Second ^= n;
        b.Pair = pair; // => Promoted 2
        return pair.First + pair.Second;
    }

    public static long Hoisted(int n)
    {
        Node a = Lines.NullIf(n == 1), b = Lines.NullIf(n == 2);
        Lines.Started = n;
        long sum = 0;
        for (int i = 0; i < a.Value; i++) // => Hoisted 1
        {
            sum += i;
            sum += b.Value; // => Hoisted 2
        }
        return sum;
    }

    public static long Arithmetic(int n)
    {
        int a = Lines.ZeroIf(n == 1), b = Lines.ZeroIf(n != 2);
        int quotient = n / a; // => Arithmetic 1
        quotient += n / 7;
        return quotient + checked(int.MaxValue + b); // => Arithmetic 2
    }

    public static long RangeChecks(int n)
    {
        int[] a = new int[Lines.ZeroIf(n == 1)], b = new int[Lines.ZeroIf(n == 2)];
        a[0] = n; // ~> RangeChecks 1
        b[0] = n; // ~> RangeChecks 2
        return n;
    }

    public static long Casts(int n)
    {
        object a = n == 1 ? "text" : Lines.NullIf(false), b = n == 2 ? "text" : n;
        int sum = ((Node)a).Value; // => Casts 1
        return sum + (int)b; // => Casts 2
    }

    public static long Handlers(int n)
    {
        try
        {
            Lines.FailIf(n == 1); // => Handlers 1
            if (n == 2) throw new ArgumentException();
        }
        catch (ArgumentException)
        {
            Lines.FailIf(true); // => Handlers 2
        }
        finally
        {
            Lines.FailIf(n == 3); // => Handlers 3
        }
        return n;
    }
}
