// Malformed IL must raise InvalidProgramException, and leave the process running.
using System.Reflection.Emit;

namespace Conformance;

[Topic]
static class InvalidIl
{
    // The bytes are the body of `int Method(int)`, which has no locals.
    internal static void Rejected(string hexadecimal, string clauses = null, [CallerLineNumber] int line = 0)
    {
        static byte[] Bytes(string text) => Convert.FromHexString(text.Replace(" ", ""));
        DynamicMethod method = new($"Invalid{line}", typeof(int), [typeof(int)], typeof(InvalidIl).Module);
        DynamicILInfo info = method.GetDynamicILInfo();
        info.SetLocalSignature(SignatureHelper.GetLocalVarSigHelper().GetSignature());
        info.SetCode(Bytes(hexadecimal), maxStackSize: 8);
        if (clauses != null) info.SetExceptions(Bytes(clauses));
        Throws<InvalidProgramException>(() => method.CreateDelegate<Func<int, int>>()(1), "", line);
    }

    public static void Encoding()
    {
        Rejected("A6 02 2A"); // No such opcode.
        Rejected("FE 7F 02 2A"); // No such two-byte opcode.
        Rejected("20 01"); // The operand is cut off.
        Rejected("02 45 FF FF FF 7F"); // So is the switch table.
        Rejected("02 26"); // Control runs off the end.
        Rejected("02 2A 00"); // So it would if the last instruction were reached.
    }

    public static void Branches()
    {
        Rejected("2B 10 02 2A"); // Past the end.
        Rejected("2B F0 02 2A"); // Before the start.
        Rejected("02 2D 01 20 2A 2A 2A 2A 2A"); // Into an operand.
    }

    public static void UnreachableCode()
    {
        // A try of the first two bytes, and a fault handler of the third.
        const string fault = "01 10 00 00  04 00 00 00 02 02 00 01 00 00 00 00";
        Rejected("DE 05 DC 02 FE 11 00 02 2A", fault); // endfilter outside a filter.
        Rejected("DE 02 DC DC 02 2A", fault); // endfinally outside a handler.
        Rejected("DE 03 DC 2B FD 02 2A", fault); // A branch into a handler.
    }

    public static void StackDepth()
    {
        Rejected("58 2A"); // add with nothing to add.
        Rejected("2A"); // No result.
        Rejected("02 02 FE 0F 26 2A"); // localloc with more than its size on the stack.
        Rejected("02 25 25 25 25 25 25 25 25 25 25 25 25 25 25 25 25 25 25 25 25 2A"); // Deeper than declared.
    }

    public static void Variables()
    {
        Rejected("06 2A"); // No such local.
        Rejected("0E 09 2A"); // No such argument.
        Rejected("2B 03 12 02 26 02 2A"); // The address of no local, though nothing reaches it.
    }

    public static void Arguments()
    {
        const string integer = "ldc.i4.1", native = "ldc.i8 8", real = "ldc.r8 1", text = "ldstr text", element = "ldc.i4.1; newarr i4; ldc.i4.0; ldelema i4";
        Mistyped(typeof(Takes<object>), integer, native, real, element, "ldloca.s 0", "ldloc.1");
        Mistyped(typeof(Takes<nint>), real, text, "ldnull", "ldc.i4.1; box i4");
        Mistyped(typeof(Takes<int>), real, text, element, "ldloca.s 0");
        Mistyped(typeof(Takes<decimal>), integer, text);
        Mistyped(typeof(TakesByRef), integer, "ldc.i4.0", real);
    }

    // Each piece of IL pushes one argument, for a callee that is inlined and for one that is not.
    static void Mistyped(Type callees, params string[] pushes)
    {
        foreach (string push in pushes)
            foreach (string name in new[] { "Inlined", "Called" })
            {
                string source = $".local i4; .local $1; {push}; call $0; ret";
                Throws<InvalidProgramException>(
                    () => Assembler.Dynamic<Action>(source, callees.GetMethod(name), typeof(decimal))(), $"{push} to {callees}.{name}");
            }
    }

    static class Takes<T>
    {
        public static void Inlined(T value) { }
        [MethodImpl(MethodImplOptions.NoInlining)] public static void Called(T value) { }
    }

    static class TakesByRef
    {
        public static void Inlined(ref int value) { }
        [MethodImpl(MethodImplOptions.NoInlining)] public static void Called(ref int value) { }
    }

    public static void Handlers()
    {
        Rejected("DC"); // endfinally outside a handler.
        Rejected("FE 1A"); // rethrow outside a handler.
        Rejected("02 2A DC", "01 10 0000 0200 0000 02 0200 01 00000000"); // ret inside a try.
        Rejected("DE 01 DC 02 2A", "01 10 0000 0200 0000 02 0200 40 00000000"); // The handler ends after the method.
    }

    public static void Prefixes()
    {
        Rejected("FE 14 02 2A"); // tail. without a call.
        Rejected("FE 13 02 2A"); // volatile. without a memory access.
        Rejected("2B 03 FE 13 00 02 2A"); // The same, though nothing reaches it.
        Rejected("0F 00 FE 12 03 4A 2A"); // unaligned. 3
    }
}

// RyuJIT runs out of memory on the first of these and crashes on the second, so they run only when named.
[Topic(OnlyWhenNamed = true)]
static class FatalToRyuJit
{
    public static void DifferentDepthsAtAJoin() => InvalidIl.Rejected("02 02 2D 01 02 2A");
    public static void EndfilterOutsideAFilter() => InvalidIl.Rejected("02 FE 11");
}
