// Catch, filter and finally clauses: their order, leaves across them, and the locals that they share with the body.
namespace Conformance;

[Topic]
static class Exceptions
{
    sealed class First : Exception;
    sealed class Second : Exception;
    sealed class Generic<T> : Exception;

    [MethodImpl(Keep)] static void Raise<T>() where T : Exception, new() => throw new T();
    [MethodImpl(Keep)] static void RaiseIf(bool condition) { if (condition) throw new First(); }
    [MethodImpl(Keep)] static bool Note(ref string log, string step, bool result) { log += step; return result; }

    public static void FirstMatchingCatchWins()
    {
        string log = "";
        try { Raise<Second>(); log += "x"; }
        catch (First) { log += "1"; }
        catch (Second) { log += "2"; }
        catch { log += "3"; }
        finally { log += "f"; }
        Equal("2f", log);
    }

    public static void FiltersRunBeforeInnerFinallies()
    {
        string log = "";
        try
        {
            try
            {
                try { Raise<First>(); }
                finally { log += "f"; }
            }
            catch (First) when (Note(ref log, "a", false)) { log += "x"; }
            finally { log += "g"; }
        }
        catch (Exception) when (Note(ref log, "b", true)) { log += "c"; }
        Equal("abfgc", log);
    }

    public static void FilterWritesReachFinallyAndCatch()
    {
        int value = Opaque(1);
        try
        {
            try { value = 2; Raise<First>(); value = 100; }
            finally { value = value * 10 + 4; }
        }
        catch when ((value = value * 10 + 3) > 0) { value = value * 10 + 5; }
        Equal(2345, value);
    }

    public static void ThrowingFilterDeclines()
    {
        int caught = 0;
        try { Raise<First>(); }
        catch when (Opaque<Node>(null).Value == 0) { caught = 1; }
        catch (First) { caught = 2; }
        Equal(2, caught);
    }

    public static void RethrowKeepsTheObject()
    {
        Exception inner = null, outer = null;
        try
        {
            try { Raise<First>(); }
            catch (First error)
            {
                inner = error;
                try { Raise<Second>(); } catch (Second) { }
                throw;
            }
        }
        catch (Exception error) { outer = error; }
        True(inner != null && inner == outer);
    }

    public static void FinallyReplacesTheException()
    {
        Throws<Second>(() => { try { Raise<First>(); } finally { Raise<Second>(); } });
        Throws<Second>(() => { try { Opaque(0); } finally { Raise<Second>(); } });
        Throws<Second>(() => { try { Raise<First>(); } catch (First) { Raise<Second>(); } catch (Second) { } });
    }

    public static void ThrowingFinallyRunsOnceAndSkipsItsOwnCatch()
    {
        int steps = 0;
        try
        {
            try { try { steps = 1; goto done; } catch (Second) { steps = -1; } }
            finally { steps = steps * 10 + 2; Raise<Second>(); }
        }
        catch (Second) { steps = steps * 10 + 3; }
    done:
        Equal(123, steps);
    }

    [MethodImpl(Keep)]
    static int Leave(int route, ref string log)
    {
        for (int i = 0; i < 2; i++)
        {
            try
            {
                try
                {
                    try
                    {
                        if (route == 0) continue;
                        if (route == 1) break;
                        if (route == 2) return i + 20;
                        if (route == 3) goto end;
                        RaiseIf(route >= 5);
                    }
                    finally { log += "a"; }
                    log += "-";
                }
                catch (First)
                {
                    try { if (route == 5) return 50; if (route == 6) continue; goto end; }
                    finally { log += "c"; }
                }
                finally { log += "b"; }
            }
            finally { log += i; }
        }
        log += "!";
    end:
        return route;
    }

    public static void LeavesAcrossSeveralHandlers()
    {
        string[] expected = ["ab0ab1! 0", "ab0! 1", "ab0 20", "ab0 3", "a-b0a-b1! 4", "acb0 50", "acb0acb1! 6", "acb0 7"];
        for (int route = 0; route < expected.Length; route++)
        {
            string log = "";
            int result = Leave(route, ref log);
            Equal(expected[route], $"{log} {result}");
        }
    }

    public static void HandlersInsideHandlers()
    {
        int steps = 0;
        try { Raise<First>(); }
        catch (First)
        {
            try { steps = 1; Raise<Second>(); }
            catch (Second) when (steps++ == 1)
            {
                try { steps = steps * 10 + 3; }
                finally
                {
                    try { Raise<First>(); }
                    catch (First) { steps = steps * 10 + 4; }
                    finally { steps = steps * 10 + 5; }
                }
            }
        }
        finally
        {
            for (int i = 6; i < 8; i++) { try { RaiseIf(i == 7); } catch { steps *= 10; } finally { steps = steps * 10 + i; } }
        }
        Equal(2345607, steps);
    }

    [MethodImpl(Keep)]
    static Two<long, double> ResultBeforeFinally(Two<long, double> value)
    {
        try { return value; }
        finally { value.First++; Expose(ref value); }
    }

    public static void FinallyCannotChangeTheResult() => Equal(new(1, 2), ResultBeforeFinally(new(1, 2)));

    [MethodImpl(Keep)]
    static int LastStoreBeforeFault(int[] array, int index, Node node, int divisor, object text)
    {
        int step = 0;
        try
        {
            step = 1;
            int value = array[index];
            step = 2;
            value += node.Value;
            step = 3;
            value /= divisor;
            step = 4;
            value = checked(value + int.MaxValue);
            step = 5;
            _ = (string)text;
            step = 6;
        }
        catch (SystemException) { step = -step; }
        return step;
    }

    public static void HandlersSeeTheLatestStore()
    {
        Equal(-1, LastStoreBeforeFault(null, 0, null, 0, null));
        Equal(-1, LastStoreBeforeFault([1], 1, null, 0, null));
        Equal(-2, LastStoreBeforeFault([1], 0, null, 0, null));
        Equal(-3, LastStoreBeforeFault([1], 0, new(), 0, null));
        Equal(-4, LastStoreBeforeFault([1], 0, new(), 1, null));
        Equal(-5, LastStoreBeforeFault([0], 0, new(), 1, 5));
        Equal(6, LastStoreBeforeFault([0], 0, new(), 1, ""));
    }

    [MethodImpl(Keep)]
    static void ClobberAndThrow()
    {
        long a = Opaque(-1L), b = Opaque(-2L), c = Opaque(-3L), d = Opaque(-4L), e = Opaque(-5L), f = Opaque(-6L);
        RaiseIf(a < 0);
        Opaque(a + b + c + d + e + f);
    }

    [MethodImpl(Keep)] static void Swallow() { try { ClobberAndThrow(); } catch (First) { Opaque(Opaque(1L) + Opaque(2L) * Opaque(3L)); } }

    public static void RegistersSurviveUnwinding()
    {
        long a = Opaque(1L), b = Opaque(2L), c = Opaque(3L), d = Opaque(4L), e = Opaque(5L);
        double x = Opaque(0.5);
        Swallow();
        for (int i = 0; i < 3; i++)
        {
            try { a += b; ClobberAndThrow(); }
            catch (First) { c += a; x *= 2; }
        }
        Equal((7L, 2L, 18L, 4L, 5L, 4.0), (a, b, c, d, e, x));
    }

    [MethodImpl(Keep)]
    static long ManyArguments(long a, long b, long c, long d, long e, long f, long g, Three<long, long, long> h)
    {
        try { g += a; h.Second += b; Raise<First>(); }
        catch (First) when (ManyArgumentsSum(a, b, c, d, e, f, g, h) > 0) { f = ManyArgumentsSum(a, b, c, d, e, f, g, h); }
        finally { g = ManyArgumentsSum(0, 0, 0, 0, 0, f, g, h); }
        return g;
    }

    [MethodImpl(Keep)]
    static long ManyArgumentsSum(long a, long b, long c, long d, long e, long f, long g, Three<long, long, long> h) => a + b + c + d + e + f + g + h.Second;

    public static void HandlersUseStackArguments() => Equal(61L, ManyArguments(1, 2, 3, 4, 5, 6, 7, new(0, 10, 0)));

    [MethodImpl(Keep)]
    static bool Catches<T>(Exception error) where T : Exception
    {
        try { throw error; }
        catch (T) { return true; }
        catch { return false; }
    }

    sealed class Catcher<T>
    {
        [MethodImpl(Keep)] public bool Instance(Exception error) { try { throw error; } catch (Generic<T>) { return true; } catch { return false; } }
        [MethodImpl(Keep)] public static bool Static(Exception error) { try { throw error; } catch (Generic<T>) { return true; } catch { return false; } }
    }

    public static void CatchTypeDependsOnSharedGenerics()
    {
        True(Catches<First>(new First()) && !Catches<First>(new Second()));
        True(new Catcher<string>().Instance(new Generic<string>()) && !new Catcher<string>().Instance(new Generic<object>()));
        True(Catcher<string>.Static(new Generic<string>()) && !Catcher<Node>.Static(new Generic<string>()));
    }

    [StructLayout(LayoutKind.Explicit)]
    sealed class Distant { [FieldOffset(0)] public int Near; [FieldOffset(100_000)] public int Far; }

    [MethodImpl(Inline)] static int Ignore(ref int location) => 1;

    public static void NullDereferences()
    {
        Throws<NullReferenceException>(() => Opaque(Opaque<Distant>(null).Far));
        Throws<NullReferenceException>(() => Opaque<Distant>(null).Far = 1);
        Throws<NullReferenceException>(() => Ignore(ref Opaque<Distant>(null).Near));
        Throws<NullReferenceException>(() => { int unused = Opaque<Node>(null).Value; });
        Throws<NullReferenceException>(() => Opaque<Node>(null).Next = new());
        Throws<NullReferenceException>(() => Opaque(((Node)null).Value));
        Throws<NullReferenceException>(() => Opaque<Catcher<int>>(null).Instance(new First()));
        Throws<NullReferenceException>(() => Opaque<StrongBox<Three<Node, Node, long>>>(null).Value = Opaque<Three<Node, Node, long>>(default));
        Throws<NullReferenceException>(() => Opaque<Action>(null)());
        Throws<NullReferenceException>(() => Opaque<IDisposable>(null).Dispose());
        Throws<NullReferenceException>(() => throw null);
    }

    public static void FaultsKeepTheirOrder()
    {
        Throws<DivideByZeroException>(() => Opaque<Node>(null).Value = 1 / Opaque(0));
        Throws<DivideByZeroException>(() => Opaque(new int[0])[1] = 1 / Opaque(0));
        Throws<IndexOutOfRangeException>(() => { int[] empty = Opaque(new int[0]); int zero = Opaque(0); Opaque(empty[0] + 1 / zero); });
        Throws<DivideByZeroException>(() => { int[] empty = Opaque(new int[0]); int zero = Opaque(0); Opaque(1 / zero + empty[0]); });
    }

    public static void InvariantFaultsStayInTheirLoop()
    {
        Node missing = Opaque<Node>(null), counter = Opaque(new Node());
        int zero = Opaque(0), sum = 0;
        for (int i = 0; i < zero; i++) sum += missing.Value + 1 / zero;
        try { for (int i = 0; i < 5; i++) { counter.Value++; sum += missing.Value; } }
        catch (NullReferenceException) { sum = -1; }
        Equal((-1, 1), (sum, counter.Value));
    }

    public static void TryAtTheHeadOfALoop()
    {
        int attempts = 0;
    retry:
        try { RaiseIf(++attempts < 4); }
        catch (First) { goto retry; }
        Equal(4, attempts);
    }

    static IEnumerable<int> Numbers(Node cleanups)
    {
        try { yield return 1; Raise<First>(); }
        finally { cleanups.Value++; }
    }

    static async System.Threading.Tasks.Task<int> Later(Node cleanups)
    {
        try { await System.Threading.Tasks.Task.Yield(); Raise<First>(); return 0; }
        catch (First) { await System.Threading.Tasks.Task.Yield(); return 7; }
        finally { cleanups.Value++; }
    }

    public static void StateMachines()
    {
        Node cleanups = new();
        foreach (int number in Numbers(cleanups)) break;
        Throws<First>(() => Numbers(cleanups).Count());
        Equal(7, Later(cleanups).Result);
        Equal(3, cleanups.Value);
    }
}
