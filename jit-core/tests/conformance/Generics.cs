// Code shared between reference-type instantiations, and each way in which it finds its type arguments.
namespace Conformance;

[Topic]
static class Generics
{
    class Holder<T>
    {
        public static int Count;
        public static readonly string Name = typeof(T).Name;
        [ThreadStatic] public static T PerThread;

        [MethodImpl(Keep)] public Type FromThis() => typeof(List<T>);
        [MethodImpl(Keep)] public static Type FromClass() => typeof(T[]);
        [MethodImpl(Keep)] public static Type FromMethod<U>() => typeof(Two<T, U>);
        [MethodImpl(Inline)] public Type Inlined() => typeof(Holder<T>);
        public virtual string Describe<U>(U value) => $"base {typeof(T).Name} {typeof(U).Name} {value}";

        [MethodImpl(Keep)]
        public Type AfterLastUseOfThis() { Compact(); return typeof(Queue<T>); }
    }

    sealed class Derived<T> : Holder<T[]>
    {
        public override string Describe<U>(U value) => $"derived {typeof(T).Name}, " + base.Describe(value);
    }

    struct Wrapper<T> : IDescribed
    {
        public int Calls;

        [MethodImpl(Keep)] public string Describe() => typeof(T).Name + ++Calls;
        public string DescribeWith<U>() => typeof(T).Name + typeof(U).Name + ++Calls;
    }

    interface IDescribed
    {
        string Describe();
        string DescribeWith<U>();
    }

    public static void ContextSources()
    {
        Equal(typeof(List<string>), new Holder<string>().FromThis());
        Equal(typeof(List<Node[]>), new Derived<Node>().FromThis());
        Equal(typeof(Queue<Node>), new Holder<Node>().AfterLastUseOfThis());
        Equal(typeof(Node[]), Holder<Node>.FromClass());
        Equal(typeof(Two<string, Node>), Holder<string>.FromMethod<Node>());
        Equal(typeof(Two<int, Two<Node, int>>), Holder<int>.FromMethod<Two<Node, int>>());
        Equal("Node1", new Wrapper<Node>().Describe());
        Equal("String1", Opaque<IDescribed>(new Wrapper<string>()).Describe());
    }

    [MethodImpl(Inline)] static Type Innermost<T>() => typeof(Dictionary<T, T[]>);
    [MethodImpl(Inline)] static Type Middle<T>() => Innermost<List<T>>();
    [MethodImpl(Keep)] static (Type, Type, Type) Outermost<T, U>(Holder<U> holder) => (Middle<T>(), Innermost<U>(), holder.Inlined());

    public static void LookupsInInlinees()
    {
        Equal(typeof(Dictionary<List<string>, List<string>[]>), Middle<string>());
        Equal((typeof(Dictionary<List<Node>, List<Node>[]>), typeof(Dictionary<string[], string[][]>), typeof(Holder<string[]>)), Outermost<Node, string[]>(new Derived<string>()));
    }

    [MethodImpl(Keep)] static object[] Allocate<T>() where T : new() => [new T(), new T[2], new T[1, 1], new List<T>(), new Two<T, int>(), new Func<T, T>(Opaque)];

    public static void Allocation()
    {
        Type[] expected = [typeof(Node), typeof(Node[]), typeof(Node[,]), typeof(List<Node>), typeof(Two<Node, int>), typeof(Func<Node, Node>)];
        True(Allocate<Node>().Select(value => value.GetType()).SequenceEqual(expected));
        Equal(0, Allocate<int>()[0]);
    }

    [MethodImpl(Keep)] static T Cast<T>(object value) => (T)value;
    [MethodImpl(Keep)] static bool Is<T>(object value) => value is T;
    [MethodImpl(Keep)] static bool IsNull<T>(T value) => value == null;
    [MethodImpl(Keep)] static int Unwrap<T>(T value) => value is int number ? number : value is Two<T, T> ? -2 : -1;
    [MethodImpl(Keep)] static U Convert<T, U>(T value) => (U)(object)value;

    public static void Casts()
    {
        Equal("a", Cast<string>("a"));
        Equal(new("b", 1), Cast<Two<string, int>>(new Two<string, int>("b", 1)));
        Equal(null, Cast<Two<string, int>?>(null));
        Throws<InvalidCastException>(() => Cast<Node>("a"));
        Throws<InvalidCastException>(() => Cast<Two<Node, int>>(new Two<string, int>()));
        Throws<InvalidCastException>(() => Convert<Two<string, int>, Two<Node, int>>(default));
        Throws<InvalidCastException>(() => Convert<int, uint>(1));
        Throws<NullReferenceException>(() => Convert<int?, int>(null));
        True(Is<IEnumerable<object>>(new List<string>()) && !Is<IEnumerable<Node>>(new List<string>()) && Is<int?>(3) && !Is<string>(null));
        True(IsNull<string>(null) && IsNull<int?>(null) && !IsNull(0) && !IsNull<int?>(0) && !IsNull(new Two<string, int>()));
        Equal((4, 5, 6, -1, -1), (Unwrap(4), Unwrap<int?>(5), Unwrap<object>(6), Unwrap(7L), Unwrap<int?>(null)));
        Equal((3, (int?)4), (Convert<DayOfWeek, int>(DayOfWeek.Wednesday), Convert<int, int?>(4)));
    }

    [MethodImpl(Keep)]
    static string Touch<T>(T value)
    {
        T before = Holder<T>.PerThread;
        Holder<T>.PerThread = value;
        return $"{Holder<T>.Name}{++Holder<T>.Count}{before}";
    }

    public static void StaticsPerInstantiation() =>
        Equal("String1 Object1 String2a Int3210 Object2b", string.Join(' ', Touch("a"), Touch<object>("b"), Touch("c"), Touch(1), Touch<object>("d")));

    public static void VirtualMethods()
    {
        Holder<Node[]> holder = Opaque<Holder<Node[]>>(new Derived<Node>());
        Equal("derived Node, base Node[] Int32 5", holder.Describe(5));
        Equal("derived Node, base Node[] String s", holder.Describe("s"));
        Equal("derived Node, base Node[] Double 0.5", new Func<double, string>(holder.Describe)(0.5));
        Equal("NodeString1", Opaque<IDescribed>(new Wrapper<Node>()).DescribeWith<string>());
    }

    [MethodImpl(Keep)] static string Constrained<T, U>(ref T value) where T : IDescribed => value.Describe() + value.DescribeWith<U>();
    [MethodImpl(Keep)] static string ObjectMethods<T>(T value) => $"{value.ToString()} {value.GetHashCode() == Opaque(value).GetHashCode()} {value.Equals(value)} {value.GetType().Name}";

    public static void ConstrainedCalls()
    {
        Wrapper<string> shared = default;
        Wrapper<int> exact = default;
        IDescribed boxed = shared;
        Equal("String1StringNode2", Constrained<Wrapper<string>, Node>(ref shared));
        Equal("Int321Int32Byte2", Constrained<Wrapper<int>, byte>(ref exact));
        Equal("String1StringByte2", Constrained<IDescribed, byte>(ref boxed));
        Equal((2, 2), (shared.Calls, exact.Calls));
        Equal("Friday True True DayOfWeek", ObjectMethods(DayOfWeek.Friday));
        Equal("7 True True Int32", ObjectMethods<int?>(7));
        Equal("s True True String", ObjectMethods("s"));
        Equal($"{typeof(Wrapper<Node>)} True True Wrapper`1", ObjectMethods(new Wrapper<Node>()));
    }

    interface IFactory<TSelf> where TSelf : IFactory<TSelf>
    {
        static abstract string Make(int seed);
        static virtual string Fallback<U>() => typeof(TSelf).Name + typeof(U).Name;
    }

    sealed class ClassFactory : IFactory<ClassFactory> { public static string Make(int seed) => $"class{seed}"; }
    struct StructFactory<T> : IFactory<StructFactory<T>> { public static string Make(int seed) => $"{typeof(T).Name}{seed}"; }

    [MethodImpl(Keep)] static string Build<T>() where T : IFactory<T> => $"{T.Make(1)} {new Func<int, string>(T.Make)(2)} {T.Fallback<string>()}";
    [MethodImpl(Keep)] static T SumOfSquares<T>(T a, T b) where T : System.Numerics.INumber<T> => a * a + b * b + T.One;

    public static void StaticAbstractCalls()
    {
        Equal("class1 class2 ClassFactoryString", Build<ClassFactory>());
        Equal("Node1 Node2 StructFactory`1String", Build<StructFactory<Node>>());
        Equal("Byte1 Byte2 StructFactory`1String", Build<StructFactory<byte>>());
        Equal(((byte)145, 26.0, 26m, (Int128)26), (SumOfSquares<byte>(12, 16), SumOfSquares(3.0, 4), SumOfSquares(3m, 4), SumOfSquares<Int128>(3, 4)));
    }

    [MethodImpl(Keep)] static int Depth<T>(int levels) => levels == 0 ? typeof(T).ToString().Count('[') : Depth<List<T>>(levels - 1);

    // More lookups than a dictionary first has room for, so that it grows while in use.
    [MethodImpl(Keep)]
    static Type[] ManyLookups<T>() =>
    [
        typeof(T[]), typeof(T[,]), typeof(T[][]), typeof(List<T>), typeof(Queue<T>), typeof(Stack<T>), typeof(Func<T>), typeof(Action<T>), typeof(Lazy<T>),
        typeof(Two<T, int>), typeof(Two<int, T>), typeof(Two<T, T>), typeof(Holder<T>), typeof(Wrapper<T>), typeof(Derived<T>), typeof(ISet<T>), typeof(IList<T>),
    ];

    public static void GrowingDictionaries()
    {
        Equal(12, Depth<Node>(12));
        for (int round = 0; round < 2; round++)
        {
            Equal(17, ManyLookups<Node>().Distinct().Count(type => type.ToString().Contains("Node")));
            Equal(17, ManyLookups<Uri>().Distinct().Count(type => type.ToString().Contains("Uri")));
        }
    }

    [MethodImpl(Keep)]
    static string InHandlers<T>()
    {
        string log = "";
        try { throw new InvalidOperationException(); }
        catch when (Innermost<T>() != null) { log += typeof(T[]).Name; }
        finally { log += new List<T>().GetType().GenericTypeArguments[0].Name; }
        return log;
    }

    public static void LookupsInHandlers() => Equal("Node[]Node", InHandlers<Node>());

    [MethodImpl(Keep)] static int Measure<T>(T value, Func<T, int> measure) where T : allows ref struct => value == null ? -1 : measure(value);

    public static void RefStructArguments() => Equal(3, Measure("abc".AsSpan(), span => span.Length));
}
