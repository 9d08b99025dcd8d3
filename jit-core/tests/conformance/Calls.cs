// Every kind of call, and arguments in registers and on the stack.
namespace Conformance;

[Topic]
static unsafe class Calls
{
    interface IAnimal
    {
        string Sound();
        string Twice() => Sound() + Sound();
    }

    interface IProducer<out T> { T Produce(); }

    class Animal : IAnimal, IProducer<string>
    {
        public virtual string Sound() => "?";
        public virtual Animal Clone() => new();
        public int Legs() => 4;
        string IProducer<string>.Produce() => "milk";
    }

    class Dog : Animal
    {
        public override string Sound() => "woof" + base.Sound();
        public override Dog Clone() => new();
    }

    sealed class Puppy : Dog { public new string Sound() => "yip"; }

    struct Counter : IAnimal
    {
        public int Count;

        public string Sound() => $"{++Count}";
        public override readonly string ToString() => $"counter {Count}";
    }

    public static void Virtual()
    {
        Equal("woof?", Opaque<Animal>(new Puppy()).Sound());
        Equal("woof?", ((Animal)new Puppy()).Sound());
        Equal("yip", new Puppy().Sound());
        Equal(typeof(Dog), Opaque<Animal>(new Puppy()).Clone().GetType());
        Animal either = Opaque(true) ? new Dog() : new Animal();
        Equal("woof?", either.Sound());
        Throws<NullReferenceException>(() => Opaque(Opaque<Animal>(null).Legs()));
    }

    public static void Interface()
    {
        IAnimal[] animals = [new Animal(), new Dog(), new Counter()];
        // Enough calls for the dispatch cell to go through all of its states.
        for (int i = 0; i < 300; i++) Equal(i % 3 == 0 ? "?" : i % 3 == 1 ? "woof?" : $"{i / 3 + 1}", animals[i % 3].Sound());
        Equal("12", ((IAnimal)new Counter()).Twice());
        Equal("milk", Opaque<IProducer<object>>(new Dog()).Produce());
        Equal(2, Opaque<IList<object>>(new[] { "a", "b" }).Count);
        Equal(5, ((IList<int>)new[] { 4, 5 })[1]);
    }

    public static void BoxedReceivers()
    {
        Counter counter = default;
        IAnimal boxed = counter;
        Equal("121", boxed.Sound() + boxed.Sound() + ((IAnimal)counter).Sound());
        Equal("counter 0, counter 2", $"{((object)counter).ToString()}, {boxed}");
    }

    static string Shout(this string text, int times) => text + new string('!', times);
    [MethodImpl(Keep)] static Three<long, long, long> Spread(long a, double b, long c, long d, long e, long f, long g) => new(a + (long)b, c + d, e + f + g);

    public static void Delegates()
    {
        int captured = 1;
        Action bump = () => captured *= 3;
        (bump + bump + (() => captured++))();
        Equal(10, captured);
        Equal("woof?", Opaque<Func<string>>(Opaque<Animal>(new Dog()).Sound)());
        Equal("woof?", Opaque<Func<string>>(Opaque<IAnimal>(new Dog()).Sound)());
        Equal("hi!!", Opaque<Func<int, string>>("hi".Shout)(2));
        Func<string> onCopy = new Counter().Sound;
        Equal("12", onCopy() + onCopy());
        Equal("woof?", typeof(Animal).GetMethod("Sound").CreateDelegate<Func<Animal, string>>()(new Dog()));
        Equal(new(3, 7, 18), Opaque(Spread)(1, 2, 3, 4, 5, 6, 7));
        Throws<ArgumentException>(() => Opaque<Func<int>>(Opaque<Animal>(null).Legs));
    }

    static Type TypeOf<T>() => typeof(T);
    [MethodImpl(Keep)] static Type ThroughPointer<T>() => ((delegate*<Type>)&TypeOf<T>)();

    public static void FunctionPointers()
    {
        delegate*<long, double, long, long, long, long, long, Three<long, long, long>> spread = &Spread;
        Equal(new(3, 7, 18), spread(1, 2, 3, 4, 5, 6, 7));
        Equal("a!", ((delegate*<string, int, string>)Opaque((nint)(delegate*<string, int, string>)&Shout))("a", 1));
        Equal((typeof(Node), typeof(int)), (ThroughPointer<Node>(), ThroughPointer<int>()));
    }

    [MethodImpl(Keep)]
    static string Many(sbyte a, float b, ushort c, double d, int e, float f, long g, double h, string i, float j, bool k, double l,
        sbyte m, float n, ushort o, double p, short q, float r, string s, double t, byte u) => string.Join(' ', a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u);

    public static void ManyArguments() => Equal(
        "-1 2 65535 4 -5 6 7 8 i 10 True 12 -13 14 65000 16 -17 18 s 20 255",
        Many(-1, 2, 65535, 4, -5, 6, 7, Opaque(8), "i", 10, true, 12, Opaque<sbyte>(-13), 14, 65000, 16, -17, Opaque(18f), Opaque("s"), 20, 255));

    [MethodImpl(Keep)] static long Digits(long a, long b, long c, long d, long e, long f, long g, long h) => ((((((a * 10 + b) * 10 + c) * 10 + d) * 10 + e) * 10 + f) * 10 + g) * 10 + h;
    [MethodImpl(Keep)] static long Reversed(long a, long b, long c, long d, long e, long f, long g, long h) => Digits(h, g, f, e, d, c, b, a);
    [MethodImpl(Keep)] static long Rotated(long a, long b, long c, long d, long e, long f, long g, long h) => Digits(b, c, d, e, f, a, h, g);
    [MethodImpl(Keep)] static double Weigh(double a, double b, double c) => a * 100 + b * 10 + c;
    [MethodImpl(Keep)] static double RotatedFloats(double a, double b, double c) => Weigh(c, a, b);

    public static void PermutedArguments()
    {
        Equal(87654321, Reversed(1, 2, 3, 4, 5, 6, 7, 8));
        Equal(23456187, Rotated(1, 2, 3, 4, 5, 6, 7, 8));
        Equal(312, RotatedFloats(1, 2, 3));
        Equal(12345678, Digits(1, 2, 3, 4, 5, 6, Digits(0, 0, 0, 0, 0, 0, 0, 7), Digits(0, 0, 0, 0, 0, 0, 0, 8)));
    }

    [MethodImpl(Inline)] static int Bump(ref int value) => ++value;
    [MethodImpl(Inline)] static int ReadLate(int early, ref int location) { location += 10; return early; }
    [MethodImpl(Inline)] static int Overwrites(int argument) => argument *= 2;
    [MethodImpl(Inline)] static int FreshLocals(bool set) { Two<int, int> local = default; if (set) local.First = 5; return local.First; }

    public static void EvaluationOrder()
    {
        int x = Opaque(1);
        Equal(12233445, Digits(x, ++x, x++, x, x, Bump(ref x), x, x += 1));
        Equal((5, 15), (ReadLate(x, ref x), x));
        Equal((30, 15), (Overwrites(x), x));
        Node node = new() { Value = 1 };
        Equal(5, node.Value + Bump(ref node.Value) + node.Value);
        int sum = 0;
        for (int i = 0; i < 3; i++) sum += FreshLocals(i == 0);
        Equal(5, sum);
    }

    [MethodImpl(Keep)] static sbyte ToSignedByte(int value) => (sbyte)value;
    [MethodImpl(Keep)] static ushort ToUnsignedShort(long value) => (ushort)value;

    public static void SmallResults() => Equal((-128L, 0xFFFEL), (ToSignedByte(0x180), ToUnsignedShort(-2)));

    [MethodImpl(Keep)] static ref int Larger(ref int a, ref int b) => ref a > b ? ref a : ref b;

    public static void ReferenceResults()
    {
        int a = 1, b = 2;
        Larger(ref a, ref b) -= 5;
        Larger(ref a, ref b) += 5;
        Equal((6, -3), (a, b));
    }

    static int Ackermann(int m, int n) => m == 0 ? n + 1 : n == 0 ? Ackermann(m - 1, 1) : Ackermann(m - 1, Ackermann(m, n - 1));
    static int PassesOwnLocal(int depth, ref int outer) { int local = depth; return depth == 0 ? outer : PassesOwnLocal(depth - 1, ref local); }

#pragma warning disable CS0649 // The other fields only keep the struct in the frame.
    struct EightReferences { public object A, B, C, D, E, F, G, H; }
    struct Tagged { public EightReferences References; public long Tag; }
#pragma warning restore CS0649
    static EightReferences filled = new() { A = "a" };
    [MethodImpl(Keep)] static int IsFilled(EightReferences references) => references.A == null ? 0 : 1;

    static int ClearsInEachRound(int depth, int digits)
    {
        Tagged local;
        local.References = default;
        if (depth == 3) local.References = filled;
        digits = digits * 10 + IsFilled(local.References);
        if (depth == 0) return digits;
        return ClearsInEachRound(depth - 1, digits);
    }

    public static void Recursion()
    {
        Equal(61, Ackermann(3, 3));
        int start = 9;
        Equal(1, PassesOwnLocal(3, ref start));
        Equal(1000, ClearsInEachRound(4, 0));
    }

    // Hot enough for tiering to recompile it, with a profile that the last calls contradict.
    [MethodImpl(Keep)] static int SoundLength(IAnimal animal, Func<int, int> adjust) => adjust(animal.Sound().Length);

    public static void MisleadingProfile()
    {
        Animal usual = new();
        for (int round = 0; round < 4; round++)
        {
            for (int i = 0; i < 100; i++) Equal(2, SoundLength(usual, length => length + 1));
            Thread.Sleep(60);
        }
        Equal((-5, -1), (SoundLength(new Dog(), length => -length), SoundLength(new Counter(), length => -length)));
    }
}
