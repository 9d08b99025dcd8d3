// Built plain and with -define:NEW. In `Worse`, each line that ends in a kind of finding has that one, and no other has any.
using System;
using System.Buffers;
using System.Collections.Generic;
using System.IO;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;

public sealed class Worse
{
    static byte[] shared;
    readonly Dictionary<int, Version> known = new();
    List<int> list;
    Version version;
    int[] numbers;
    static SearchValues<char> vowels;
    bool closed;
    public static object Kept;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static Version Create() =>
        new(1, 2); // allocation
    [MethodImpl(MethodImplOptions.NoInlining)] static int Use(int a, object b) => a;
    static void Refuse() => throw new InvalidDataException();
#if NEW
    public List<int> Coalesced() => new(); // allocation
    public static byte[] Grown(int n) => new byte[n]; // allocation
    public Version Called() => Create();
    public int Argument(int a) { if (closed) return 0; return Use(a + 1, new List<int>()); } // allocation
    public Version Looked(int n) { if (n < 0) return null; return new Version(n, 0); } // allocation
    public static int[] Empty(int n) => new int[n]; // allocation
    public int[] Mistyped() => numbers ?? new int[4]; // allocation
    public static SearchValues<char> Searched() => SearchValues.Create("aeiou"); // allocation

    public static int Parsed(string s) { try { return int.Parse(s); } catch (FormatException) { return 0; } } // caught_exception
    public Version Missing(int n) { try { return known[n]; } catch { return null; } } // caught_exception
    public static int Helped(int n) { try { if (n < 0) Refuse(); return n; } catch (Exception) when (Kept is null) { return 0; } } // caught_exception
    public static int Filtered(string s) { try { return Convert.ToInt32(s); } catch (Exception e) when (e is FormatException or OverflowException) { return 0; } } // caught_exception

    public static Action<int> Added() =>
        static x => Kept = x; // box
#else
    public List<int> Coalesced() => list ??= new();
    public static byte[] Grown(int n) { if (shared is null || shared.Length < n) shared = new byte[n]; return shared; }
    public Version Called() => version ??= Create();
    public int Argument(int a) { if (closed) return 0; return Use(a + 1, list ??= new List<int>()); }
    public Version Looked(int n) { if (n < 0) return null; if (!known.TryGetValue(n, out Version v)) known[n] = v = new Version(n, 0); return v; }
    public static int[] Empty(int n) => n == 0 ? null : new int[n];
    public int[] Mistyped() => numbers ??= new int[4];
    public static SearchValues<char> Searched() => vowels ??= SearchValues.Create("aeiou");

    public static int Parsed(string s) => int.TryParse(s, out int n) ? n : 0;
    public Version Missing(int n) => known.TryGetValue(n, out Version v) ? v : null;
    public static int Helped(int n) => n < 0 ? 0 : n;
    public static int Filtered(string s) => int.TryParse(s, out int n) ? n : 0;

    public static Action<int> Added() => null;
#endif
}

public sealed class Same
{
    List<int> list;
    int[] items;
    CancellationToken token;
    Hook hook;
    delegate void Hook(int x);
    [MethodImpl(MethodImplOptions.NoInlining)] static void Work() { }
    [MethodImpl(MethodImplOptions.AggressiveInlining)] bool Ready() { int item = items[3]; Work(); return item > 0; }
#if NEW
    public int[] Early(bool wanted) { if (items != null || !wanted) return items; return items = new int[4]; }
    public static int Rethrown(string s) { try { return int.Parse(s); } catch (FormatException e) { Refuse(e); return 0; } }
    public static int Sliced(string s, int n) => s.AsSpan().Slice(n).Length;
    static void Refuse(Exception cause) => throw new InvalidDataException("bad", cause);
    public void Hooked() => hook = static x => Worse.Kept = x;
    public void Token(Same other) => token = other.token;
    public void Caller() { Moved(1); Moved(2); }
    [MethodImpl(MethodImplOptions.NoInlining)] void Moved(int x) => Helper(x);
    [MethodImpl(MethodImplOptions.NoInlining)] void Helper(int x) => Worse.Kept = x;
    public ValueTask Peeled() { return Ready() ? default : Slow(); async ValueTask Slow() { do await Task.Yield(); while (!Ready()); } }
    List<int> List { get; set; }
    [MethodImpl(MethodImplOptions.NoInlining)] List<int> Fill() => list = new();
    public List<int> Spelled() { if (list != null) return list; return list = new(); }
    public List<int> Outlined() => list ?? Fill();
    public List<int> Property() { if (List is null) List = new(); return List; }
    public List<int> Lazy() => LazyInitializer.EnsureInitialized(ref list, static () => new List<int>());
    public List<int> Cached() => list ??= new();
    public static void Mishap() { try { Work(); } catch (IOException) { } }
    public static void Defensive() { try { Work(); } catch (Exception) { } }
    public static void Wrapped() { try { Work(); } catch (FormatException e) { throw new IOException("", e); } }
#else
    public List<int> Spelled() => list ??= new();
    public List<int> Outlined() => list ??= new();
    public List<int> Property() => list ??= new();
    public List<int> Lazy() => list ??= new();
    public List<int> Cached() => new();
    public static void Mishap() => Work();
    public static void Defensive() => Work();
    public static void Wrapped() => Work();
    public int[] Early(bool wanted) { if (items == null) { if (wanted) items = new int[4]; } return items; }
    public static int Rethrown(string s) { try { return int.Parse(s); } catch (FormatException e) { throw new InvalidDataException("bad", e); } }
    public static int Sliced(string s, int n) => s.AsSpan(n).Length;
    public void Hooked() => hook = null;
    public void Token(Same other) { }
    public void Caller() => Moved(1);
    [MethodImpl(MethodImplOptions.NoInlining)] void Moved(int x) => Worse.Kept = x;
    public async ValueTask Peeled() { while (!Ready()) await Task.Yield(); }
#endif
}

// Each of these boxes only in what the compiler makes of it, and only in the new build.
public static class Parts
{
    static void Keep(int x)
    {
#if NEW
        Worse.Kept = x;
#endif
    }

    public static Action<int> Lambda() => static x => Keep(x);
    public static Func<long, long> Lambda(long clean) => static x => x + 1;
    public static Action<int> Local() { return Inner; static void Inner(int x) => Keep(x); }
    public static Func<int, Task> AsyncLambda() => static async x => { await Task.Yield(); Keep(x); };
    public static IEnumerable<int> Iterator(int n) { Keep(n); yield return n; }
    public static IEnumerable<int> Clean(int n) { yield return n; }
}
