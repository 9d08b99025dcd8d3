// Boxing, nullables, casts and fields.
namespace Conformance;

[Topic]
static class Objects
{
    enum Tiny : sbyte { Minus = -1 }
    interface IMarked;
    class Base;
    class Middle : Base, IMarked;
    sealed class Leaf : Middle;

    public static void BoxesCopy()
    {
        Three<Node, long, byte> value = new(Young(1), 2, 3);
        object box = value;
        value.Second = 9;
        Compact();
        var copy = (Three<Node, long, byte>)box;
        Equal((1, 2L, (byte)3), (copy.First.Value, copy.Second, copy.Third));
        Unsafe.Unbox<Three<Node, long, byte>>(box).Second++;
        Equal((2L, 3L), (copy.Second, ((Three<Node, long, byte>)box).Second));
        True(!ReferenceEquals(Opaque(1), Opaque(1)));
    }

    public static void BoxedPrimitives()
    {
        object[] boxes = [(sbyte)Opaque(0x1FF), (ushort)Opaque(-1), Opaque(true), Opaque('c'), Opaque(1.5f), Opaque(-2.5), Opaque(long.MinValue), Opaque<nint>(-1), Opaque(Tiny.Minus)];
        Equal("-1 65535 True c 1.5 -2.5 -9223372036854775808 -1 Minus", string.Join(' ', boxes));
        Equal((-1, 65535, 1.5f, -1), ((sbyte)boxes[0] + 0, (ushort)boxes[1] + 0, (float)boxes[4], (sbyte)boxes[8] + 0));
        Equal(Tiny.Minus, (Tiny)boxes[0]);
    }

    public static void FailedUnboxing()
    {
        Throws<InvalidCastException>(() => Opaque((long)Opaque<object>(1)));
        Throws<InvalidCastException>(() => Opaque((uint)(object)Opaque(1)));
        Throws<InvalidCastException>(() => Opaque((int?)Opaque<object>("")));
        Throws<InvalidCastException>(() => { int unused = (int)Opaque<object>(""); });
        Throws<NullReferenceException>(() => Opaque((int)Opaque<object>(null)));
    }

    public static void Nullables()
    {
        int? none = Opaque<int?>(null), some = Opaque<int?>(4);
        Equal((null, 4), ((object)none, (object)some));
        Equal((none, some), ((int?)Opaque<object>(null), (int?)Opaque<object>(4)));
        Equal((null, 8, false, true, 7), (none + some, some * 2, none < some, none != some, none ?? 7));
        Throws<InvalidOperationException>(() => Opaque(none.Value));
        Three<Node, long, Node>? large = new(Young(1), 2, Young(3));
        object box = Opaque(large);
        Compact();
        Equal(3, ((Three<Node, long, Node>?)box).Value.Third.Value);
        Equal(4, Opaque<object>(4) as int?);
        Equal(null, Opaque<object>(4L) as int?);
    }

    [MethodImpl(Keep)]
    static string Tests(object value) => string.Concat(
        value is Base ? "B" : "", value is Middle ? "M" : "", value is Leaf ? "L" : "", value is IMarked ? "I" : "", value is string ? "s" : "", value is int ? "i" : "",
        value is Base[] ? "[B" : "", value is object[] ? "[o" : "", value is uint[] ? "[u" : "", value is Array ? "A" : "", value is IEnumerable<IMarked> ? "E" : "", value is Enum ? "e" : "");

    public static void TypeTests()
    {
        object[] values = [null, new Base(), new Middle(), new Leaf(), "", 1, Tiny.Minus, new Leaf[0], new string[0], new int[0], new int[0, 0], new List<Middle>()];
        Equal(",B,BMI,BMLI,s,i,e,[B[oAE,[oA,[uA,A,E", string.Join(',', values.Select(Tests)));
    }

    public static void Casts()
    {
        object leaf = Opaque(new Leaf()), plain = Opaque(new Base()), none = Opaque<object>(null);
        True((Base)leaf == leaf && (Leaf)leaf == leaf && (IMarked)leaf == leaf && (Leaf)none == null && (IMarked)none == null && (int[])none == null);
        Throws<InvalidCastException>(() => Opaque((Middle)plain));
        Throws<InvalidCastException>(() => Opaque((Leaf)plain));
        Throws<InvalidCastException>(() => Opaque((IMarked)plain));
        Throws<InvalidCastException>(() => Opaque((Leaf[])Opaque<object>(new Base[0])));
        Throws<InvalidCastException>(() => Opaque((Middle)(object)new Base()));
    }

    public static void KnownTypes()
    {
        object exact = new Middle();
        Base declared = Opaque<Base>(new Leaf());
        Leaf missing = Opaque<Leaf>(null);
        object[] covariant = Opaque<object[]>(new string[1]);
        True(exact is IMarked && exact is not Leaf && declared is Leaf && (object)missing is not Base);
        True(declared.GetType() != typeof(Base) && covariant.GetType() != typeof(object[]) && Opaque((uint[])(object)new int[1]).GetType() == typeof(int[]));
        Throws<NullReferenceException>(() => Opaque(missing.GetType() == typeof(Leaf)));
    }

    sealed class Fields
    {
        public sbyte A;
        public byte B;
        public short C;
        public char D;
        public float E;
        public volatile int F;
        public Two<byte, Two<short, Node>> Nested;
    }

    public static void NarrowFields()
    {
        Fields f = Opaque(new Fields());
        (f.A, f.C, f.E, f.F) = (-1, -2, 3, 4);
        f.B += 200;
        f.B += 200;
        f.D--;
        f.Nested = new(5, new(-6, Young(7)));
        Compact();
        Equal((-1, 144, -2, 65535, 3f, 4, -6, 7), (f.A + 0, f.B + 0, f.C + 0, f.D + 0, f.E, f.F, f.Nested.Second.First + 0, f.Nested.Second.Second.Value));
    }

    [MethodImpl(Keep)] static int StoreThenLoad(Node a, Node b, ref int c) { a.Value = 1; b.Value += 2; c *= 5; return a.Value; }

    public static void Aliasing()
    {
        Node node = new(), other = new();
        Equal((15, 3, 1), (StoreThenLoad(node, node, ref node.Value), StoreThenLoad(node, node, ref other.Value), StoreThenLoad(node, other, ref other.Value)));
        int[] ints = Opaque(new int[1]);
        uint[] same = Opaque((uint[])(object)ints);
        ints[0] = 1;
        same[0] = 2;
        Equal(2, ints[0]);
    }

    public static void Strings()
    {
        True(ReferenceEquals("literal", Opaque("literal")) && ReferenceEquals("", string.Empty));
        Equal((7, 't', "aaa", "bc"), ("literal".Length, "literal"[2], new string('a', 3), new string("abc".AsSpan(1))));
        Throws<IndexOutOfRangeException>(() => Opaque("abc"[Opaque(3)]));
        Throws<IndexOutOfRangeException>(() => Opaque("abc"[3]));
        Throws<NullReferenceException>(() => Opaque(Opaque<string>(null).Length));
    }
}
