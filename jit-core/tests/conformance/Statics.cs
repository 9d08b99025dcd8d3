// Static and thread-static fields, and when class constructors run.
namespace Conformance;

[Topic]
static class Statics
{
    static string log = "";

    static int Note(string step) { log += step; return log.Length; }

    static class ByField { public static int Value = 5; static ByField() => Note("F"); }
    static class ByMethod { static ByMethod() => Note("M"); [MethodImpl(Inline)] public static void Touch() { } }
    static class ByStore { public static int Value; static ByStore() { Note("S"); Value = 1; } }
    static class Never { public static int Value = 1; static Never() => Note("N"); }
    sealed class ByConstructor { static ByConstructor() => Note("C"); }
    struct ByStructMethod { static ByStructMethod() => Note("T"); public readonly int Get() => 0; }
    static class ByShared<T> { static ByShared() => Note(typeof(T).Name); [MethodImpl(Inline)] public static void Touch() { } }

    [MethodImpl(Keep)] static void TouchShared<T>() => ByShared<T>.Touch();

    public static void PreciseConstructors()
    {
        log = "1";
        for (int i = 0; i < Opaque(0); i++) Opaque(Never.Value);
        for (int i = 0; i < 2; i++) { Note("2"); Opaque(ByField.Value); }
        ByMethod.Touch();
        ByStore.Value = Note("3");
        _ = new ByConstructor();
        default(ByStructMethod).Get();
        TouchShared<Node>();
        TouchShared<Uri>();
        TouchShared<Node>();
        Equal(("12F2M3SCTNodeUri", 6), (log, ByStore.Value));
    }

    static class Failing { public static int Value = 1; static Failing() => throw new InvalidOperationException(); }

    public static void FailingConstructor()
    {
        for (int i = 0; i < 2; i++) Throws<TypeInitializationException>(() => Opaque(Failing.Value));
    }

    static class Hen { public static readonly int Value; static Hen() => Value = Egg.Value + 1; }
    static class Egg { public static readonly int Value; static Egg() => Value = Hen.Value + 10; }

    public static void CyclicConstructors() => Equal((11, 10), (Hen.Value, Egg.Value));

    static class Constants
    {
        public static readonly sbyte Small = Opaque<sbyte>(-3);
        public static readonly float Single = Opaque(1.5f);
        public static readonly long Large = Opaque(long.MinValue);
        public static readonly Node Reference = Young(4), Missing = null;
        public static readonly int[] Table = [5, 6];
        public static readonly Three<short, Node, double> Struct = new(-7, Young(8), 9);
    }

    [MethodImpl(Keep)]
    static string ReadConstants() => string.Join(' ', Constants.Small + 0, Constants.Single, Constants.Large, Constants.Reference.Value, Constants.Missing == null,
        Constants.Table[Constants.Table.Length - 1], Constants.Struct.First, Constants.Struct.Second.Value, Constants.Struct.Third);

    // ReadConstants is compiled after the class is ready, when the JIT may fold what is read-only, and no more.
    public static void ReadOnlyFields()
    {
        RuntimeHelpers.RunClassConstructor(typeof(Constants).TypeHandle);
        Equal("-3 1.5 -9223372036854775808 4 True 6 -7 8 9", ReadConstants());
        Constants.Reference.Value = Constants.Table[1] = Constants.Struct.Second.Value = 0;
        Compact();
        Equal("-3 1.5 -9223372036854775808 0 True 0 -7 0 9", ReadConstants());
    }

    static byte narrow;
    static double real;
    static Node reference;
    static Two<int, long> plain;
    static Three<Node, int, Node> holder;

    public static void MutableFields()
    {
        for (int i = 0; i < 3; i++)
        {
            narrow += 100;
            real += 0.5;
            plain.Second += i;
            reference = Young(i);
            holder = new(reference, i, Young(7));
            Compact();
        }
        ref Node inside = ref holder.Third;
        Compact();
        Equal((44, 1.5, 3L, 2, 2, 7), (narrow + 0, real, plain.Second, reference.Value, holder.First.Value, inside.Value));
    }

    [ThreadStatic] static int threadNumber;
    [ThreadStatic] static Node threadNode;
    [ThreadStatic] static Two<Node, long> threadPair;

    static class PerThread { [ThreadStatic] public static int Value; static PerThread() => Value = 3; }

    static (int, int, long) UseThreadStatics(int step)
    {
        threadNode ??= Young(0);
        for (int i = 0; i < 4; i++)
        {
            threadNumber += step;
            threadNode.Value++;
            threadPair = new(threadNode, threadPair.Second + step);
        }
        Compact();
        return (threadNumber, threadPair.First.Value, threadPair.Second);
    }

    public static void ThreadStatics()
    {
        Equal(((4, 4, 4L), 3), (UseThreadStatics(1), PerThread.Value));
        object other = null;
        Thread thread = new(() => other = (UseThreadStatics(10), PerThread.Value));
        thread.Start();
        thread.Join();
        Equal(((40, 4, 40L), 0), other);
        Equal((8, 8, 8L), UseThreadStatics(1));
    }
}
