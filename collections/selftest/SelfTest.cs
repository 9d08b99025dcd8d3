// The program that `jit-replay interface test` records. It makes the JIT ask as many kinds of question as it can, and
// exits with 0 only if the code that came of them works.

using System;
using System.Collections.Generic;
using System.Numerics;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

static unsafe class SelfTest
{
    // Enough calls for a method to pass through every tier.
    const int Rounds = 12, CallsPerRound = 12;

    static int Main()
    {
        Func<bool>[] checks = [Dispatch, Generics, Structs, Arrays, Statics, Handlers, Native, Text, Optimized];
        for (int round = 0; round < Rounds; round++, Thread.Sleep(10))
            for (int call = 0; call < CallsPerRound; call++)
                foreach (Func<bool> check in checks)
                    if (!check())
                        return 1;
        if (LongLoop(50_000) != 1_249_975_000 || !TailCall())
            return 1;
        AskForInstructionSets();
        RuntimeHelpers.PrepareMethod(typeof(Exam).GetMethod(nameof(Exam.Subjects)).MethodHandle);
        return 0;
    }

    static bool Dispatch()
    {
        Base based = new Derived();
        IShape shape = (IShape)Hide(based);
        Func<int, int> grow = based.Grow;
        return shape.Area() == 6 && grow(2) == 4 && ((Base)Hide(based)).Grow(1) == 2 && Hide(based) is Derived;
    }

    static bool Generics() =>
        Exam.Shared<string>() == typeof(string[]) && new Box<string> { Value = "a" }.Get() == "a"
        && Box<string>.Count == 3 && EqualityComparer<int>.Default.Equals(4, 4) && Comparer<int>.Default.Compare(1, 2) < 0;

    static bool Structs()
    {
        Pair pair = (Pair)Hide(new Pair { First = 5, Second = "b" });
        int? maybe = (int?)Hide(7);
        IShape boxed = new Floats { X = 2, Y = 3 };
        return pair.First == 5 && maybe == 7 && boxed.Area() == 6 && Color.Green.HasFlag(Color.Green)
            && (Vector<int>.One + Vector<int>.One)[1] == 2;
    }

    static bool Arrays()
    {
        int[] numbers = [1, 2, 3, 4, 5, 6];
        var grid = new int[2, 3];
        Span<int> scratch = stackalloc int[numbers.Length];
        grid[1, 2] = scratch[3] = numbers[4];
        object[] objects = new string[1];
        objects[0] = "c";
        return grid[1, 2] + scratch[3] == 10;
    }

    [MethodImpl(MethodImplOptions.Synchronized)]
    static bool Statics() => ++Base.PerThread > 0 && Base.Seed == 42 && Base.Name.Length == 4 && Base.Name[1] == 'a';

    static bool Handlers() => Exam.Guarded(0) == -1 && Exam.Guarded(2) == 5;

    static bool Native()
    {
        delegate* unmanaged<int, int> twice = &Twice;
        return Exam.getpid() == Environment.ProcessId && twice(4) == 8;
    }

    [UnmanagedCallersOnly]
    static int Twice(int value) => 2 * value;

    static bool Text() => (string)Hide("key") switch { "lock" => false, "key" => string.Empty.Length == 0, _ => false };

    // The same, inlined as far as they go, however late the other tiers come.
    [MethodImpl(MethodImplOptions.AggressiveOptimization)]
    static bool Optimized() => Dispatch() && Generics() && Structs() && Text() && Exam.getpid() > 0 && Base.PerThread > 0;

    // Leaves tier 0 in the middle of its loop.
    static long LongLoop(int count)
    {
        long sum = 0;
        for (int index = 0; index < count; index++)
            sum += index;
        return sum;
    }

    // The callee takes more of the stack than the caller, so the call needs the runtime's helpers.
    static bool TailCall()
    {
        var method = new DynamicMethod(nameof(TailCall), typeof(long), null, typeof(SelfTest));
        ILGenerator il = method.GetILGenerator();
        for (long argument = 1; argument <= 8; argument++)
            il.Emit(OpCodes.Ldc_I8, argument);
        il.Emit(OpCodes.Tailcall);
        il.Emit(OpCodes.Call, typeof(SelfTest).GetMethod(nameof(Ends)));
        il.Emit(OpCodes.Ret);
        return method.CreateDelegate<Func<long>>()() == 9;
    }

    public static long Ends(long first, long b, long c, long d, long e, long f, long g, long last) => first + last;

    // One method for each class of intrinsics, named after it, in which the JIT has to say which set that class needs.
    static void AskForInstructionSets()
    {
        const string Prefix = "System.Runtime.Intrinsics.X86.";
        const BindingFlags Own = BindingFlags.DeclaredOnly | BindingFlags.Public | BindingFlags.Static;
        foreach (Type type in typeof(object).Assembly.GetExportedTypes())
        {
            if (!type.FullName.StartsWith(Prefix) || type.GetMethod("get_IsSupported", Own) is not { } isSupported)
                continue;
            string name = "Needs_" + type.FullName[Prefix.Length..].Replace('+', '_');
            var method = new DynamicMethod(name, typeof(bool), null, typeof(SelfTest));
            ILGenerator il = method.GetILGenerator();
            il.Emit(OpCodes.Call, isSupported);
            il.Emit(OpCodes.Ret);
            method.CreateDelegate<Func<bool>>()();
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static object Hide(object value) => value;
}
