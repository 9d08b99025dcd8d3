// A program for `measure`. With NEW it does the same work in worse ways. An argument chooses a part of it.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;

static class Measured
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;
    static readonly int[] Numbers = new int[1000];
    static object kept;

    static int Main(string[] arguments)
    {
        if (arguments is ["ends"])
            return Ends();
        if (arguments is ["nothing"])
            return 0;
        if (arguments is ["threads"])
            return Threads();
        if (arguments is ["awaits"])
            return Awaits();
        long sum = Calls() + Inlines() + Allocates() + Yields().Count();
        if (arguments is not ["plain"])
            sum += Hashes() + Casts(new List<string>()) + Faults() + Emits();
        for (int round = 0; round < 20; round++)
            sum += Query(Numbers) + Search(Numbers);
        return sum == 0 ? 1 : 0;
    }

    [MethodImpl(Apart)]
    static long Calls()
    {
        long sum = 0;
        for (int i = 0; i < 300_000; i++)
            sum += Mix(i) & 1;
        return sum;
    }

    [MethodImpl(Apart)]
#if NEW
    static int Mix(int value) => ((value * 1001) ^ 0x5A5A) + 0x1234;
#else
    static int Mix(int value) => value * 1001;
#endif

    [MethodImpl(Apart)]
    static long Inlines()
    {
        long state = 1;
        for (int i = 0; i < 10_000; i++)
            Step(ref state, i);
        return state;
    }

#if NEW
    [MethodImpl(Apart)]
#endif
    static void Step(ref long state, int input)
    {
        state ^= input;
        state *= 1_000_003;
        state += state >> 7;
    }

    [MethodImpl(Apart)]
    static int Query(int[] numbers)
    {
#if NEW
        return numbers.Count(number => number >= 0);
#else
        int count = 0;
        foreach (int number in numbers)
            count += number >= 0 ? 1 : 0;
        return count;
#endif
    }

    [MethodImpl(Apart)]
    static int Search(int[] numbers)
    {
#if NEW
        return SearchAny(numbers);
#else
        for (int i = 0; i < numbers.Length; i++)
            if (numbers[i] == 7)
                return i;
        return -1;
#endif
    }

    [MethodImpl(Apart)]
    static int SearchAny(IList<int> numbers)
    {
        for (int i = 0; i < numbers.Count; i++)
            if (numbers[i] == 7)
                return i;
        return -1;
    }

    // Only its state machine is worse.
    [MethodImpl(Apart)]
    static IEnumerable<int> Yields()
    {
        yield return Query(new int[10]);
    }

    // How far a lookup probes depends on the seeds of the hashes.
    [MethodImpl(Apart)]
    static int Hashes()
    {
        var names = new HashSet<string>(new Randomised());
        for (int i = 0; i < 2000; i++)
            names.Add(i.ToString());
        return names.Count;
    }

    // A cast to a variant interface searches a cache by the addresses of both types.
    [MethodImpl(Apart)]
    static int Casts(object value)
    {
        int count = 0;
        for (int i = 0; i < 1000; i++)
            count += IsSequence(value) ? 1 : 0;
        return count;
    }

    // In the loop itself, the cast would be hoisted.
    [MethodImpl(Apart)]
    static bool IsSequence(object value) => value is IEnumerable<object>;

    sealed class Randomised : IEqualityComparer<string>
    {
        public bool Equals(string left, string right) => left == right;
        public int GetHashCode(string text) => HashCode.Combine(text.GetHashCode());
    }

    [MethodImpl(Apart)]
    static int Faults()
    {
        int caught = 0;
        try { Touch(null); } catch (NullReferenceException) { caught++; }
        try { Divide(1, 0); } catch (DivideByZeroException) { caught++; }
        return caught == 2 ? 1 : throw new InvalidOperationException();
    }

    // Nothing uses what the null check reads.
    [MethodImpl(Apart)]
    static int Touch(Randomised target) => target.GetType() is null ? 1 : 0;

    [MethodImpl(Apart)]
    static int Divide(int dividend, int divisor) => dividend / divisor + 1;

    // The runtime gives a collected method's memory to the next one.
    [MethodImpl(Apart)]
    static int Emits()
    {
        for (int number = 1; number <= 4; number++)
        {
            if (Emit(number) != number * number)
                throw new InvalidOperationException();
            for (int pass = 0; pass < 2; pass++)
            {
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
        }
        return 1;
    }

    [MethodImpl(Apart)]
    static int Emit(int number)
    {
        var method = new DynamicMethod("Emitted" + number, typeof(int), []);
        ILGenerator il = method.GetILGenerator();
        il.Emit(OpCodes.Ldc_I4, number);
        il.Emit(OpCodes.Ret);
        var call = method.CreateDelegate<Func<int>>();
        int sum = 0;
        for (int i = 0; i < number; i++)
            sum += call();
        return sum;
    }

    // A thousand arrays of 128 bytes, and one for the heap of large objects.
    [MethodImpl(Apart)]
    static int Allocates()
    {
        for (int i = 0; i < 1000; i++)
            kept = new byte[104];
        kept = new byte[99_976];
        return 1;
    }

    static int Awaits()
    {
        var reply = new TaskCompletionSource();
        Task sent = Send(reply.Task);
        reply.SetResult();
        return sent.IsCompleted ? 0 : 1;
    }

    static async Task Send(Task reply) => await Receive(reply);

    // All its work comes after it has been suspended.
    static async Task Receive(Task reply)
    {
        await reply;
        Calls();
    }

    static volatile bool isDone;

    // One thread spins while another works. What it prints comes from the cryptographic generator.
    [MethodImpl(Apart)]
    static int Threads()
    {
        Console.WriteLine(Guid.NewGuid());
        var worker = new Thread(Work);
        worker.Start();
        while (!isDone) { }
        worker.Join();
        return 0;
    }

    static void Work() => isDone = Calls() > 0;

    static int Ends()
    {
#if NEW
        Environment.FailFast("It broke.");
#endif
        return 0;
    }
}
