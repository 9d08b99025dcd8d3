// Which parts of a method's IL run only on a condition, and which exceptions it catches. It goes by the shapes that
// compilers give to structured source, and builds no graph.
using System.Collections.Generic;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;

namespace JitReplay.Driver;

/// <summary>The code from `Start` up to `End` lies on one side of a test. A cache is tested, and filled on that side.</summary>
/// <param name="IsUnfilled">It runs if a field or an entry is empty, but nothing in the method can fill that.</param>
internal sealed record Guard(int Start, int End, bool IsCache, bool IsUnfilled);

/// <summary>The code of a `try`, and a class that is caught there with no throw to follow.</summary>
internal sealed record Catch(int Start, int End, string Class, int Handler, int FirstBranch);

internal sealed class ControlFlow(Names names)
{
    /// <summary>Stands for the entries of any dictionary, as if they were one field.</summary>
    private const string Entries = "entries";

    /// <summary>The operand is a token, the number of a variable, or the target of a branch.</summary>
    private sealed record Instruction(int Offset, ILOpCode Code, int Operand);

    private readonly List<Instruction> code = new();

    public void Add(int offset, ILOpCode opcode, int operand) => code.Add(opcode switch
    {
        >= ILOpCode.Ldloc_0 and <= ILOpCode.Ldloc_3 => new(offset, ILOpCode.Ldloc, opcode - ILOpCode.Ldloc_0),
        >= ILOpCode.Stloc_0 and <= ILOpCode.Stloc_3 => new(offset, ILOpCode.Stloc, opcode - ILOpCode.Stloc_0),
        ILOpCode.Ldloc_s => new(offset, ILOpCode.Ldloc, operand),
        ILOpCode.Stloc_s => new(offset, ILOpCode.Stloc, operand),
        _ => new(offset, opcode.IsBranch() ? opcode.GetLongBranch() : opcode, operand),
    });

    public List<Guard> Guards()
    {
        var guards = new List<Guard>();
        var sources = new Dictionary<int, string>();
        // What the code since the last branch has read, the latest last.
        var read = new List<string>();
        for (int index = 0; index < code.Count; index++)
        {
            (int offset, ILOpCode opcode, int operand) = code[index];
            if (opcode == ILOpCode.Stloc)
                sources[operand] = TestedBy(index, sources);
            else if (Loaded(index, sources) is { } field)
                read.Add(field);
            if (!opcode.IsBranch())
                continue;
            if (opcode is not (ILOpCode.Br or ILOpCode.Leave) && operand > offset)
                AddSides(guards, index, read, TestedBy(index, sources));
            read.Clear();
        }
        return guards;
    }

    /// <summary>One side is what the branch skips. If that ends in a jump or a return, the other is what those skip.</summary>
    private void AddSides(List<Guard> guards, int branch, List<string> read, string tested)
    {
        int target = IndexOf(code[branch].Operand);
        Instruction last = code[target - 1];
        void AddSide(int start, int end, ILOpCode whenEmpty)
        {
            if (start >= end || code[end - 1].Code == ILOpCode.Throw && end - 1 == NextExit(start))
                return;
            bool isCache = tested is not null && code[branch].Code == whenEmpty;
            bool isUnfilled = isCache && !MayFill(tested, start, end);
            for (int index = start; index < end && !isCache && read.Count > 0; index++)
                isCache = read.Contains(Stored(index));
            guards.Add(new(code[start].Offset, code[end - 1].Offset + 1, isCache, isUnfilled));
        }
        AddSide(branch + 1, target, ILOpCode.Brtrue);
        if (last.Code is ILOpCode.Ret or ILOpCode.Br or ILOpCode.Leave)
            AddSide(target, last.Code == ILOpCode.Ret ? code.Count : IndexOf(last.Operand), ILOpCode.Brfalse);
        else if (last.Code.IsBranch() && last.Operand > code[branch].Operand)
        {
            // In `if (a || b) return;`, what follows lies behind the test of `a` as well.
            int other = IndexOf(last.Operand);
            if (code[other - 1] is { Code: ILOpCode.Ret or ILOpCode.Br or ILOpCode.Leave } exit)
                AddSide(other, exit.Code == ILOpCode.Ret ? code.Count : IndexOf(exit.Operand), ILOpCode.Brtrue);
        }
    }

    public List<Catch> Catches(IEnumerable<ExceptionRegion> regions)
    {
        var catches = new List<Catch>();
        foreach (ExceptionRegion region in regions)
        {
            if (region.Kind is not (ExceptionRegionKind.Catch or ExceptionRegionKind.Filter))
                continue;
            List<Instruction> handler = Between(region.HandlerOffset, region.HandlerOffset + region.HandlerLength);
            string caught = region.Kind == ExceptionRegionKind.Catch ? names.Of(region.CatchType) : Filtered(region);
            // For an `await` in a `finally`, C# catches everything and throws it again later.
            bool postpones = caught == "System.Object" && handler[0].Code != ILOpCode.Pop && code.Exists(it => Callee(it) == "Capture");
            bool passesOn = handler.Exists(it => Callee(it) is "SetException" or "TrySetException" or "FromException" or "Capture");
            if (handler.Exists(it => it.Code == ILOpCode.Leave) && !postpones && !passesOn)
                catches.Add(new(region.TryOffset, region.TryOffset + region.TryLength, caught, region.HandlerOffset, handler.Find(it => it.Code.IsBranch()).Offset));
        }
        return catches;
    }

    /// <summary>Whether the method stores `field` or takes its address, or the code from `start` to `end` calls what might.</summary>
    private bool MayFill(string field, int start, int end)
    {
        for (int index = 0; index < code.Count; index++)
        {
            Instruction it = code[index];
            bool takesAddress = it.Code is ILOpCode.Ldflda or ILOpCode.Ldsflda && Field(it) == field;
            bool callsOwn = index >= start && index < end && Callee(it) is not null && !NameOf(it).StartsWith("System.");
            if (Stored(index) == field || takesAddress || callsOwn)
                return true;
        }
        return false;
    }

    private string Filtered(ExceptionRegion region) =>
        Between(region.FilterOffset, region.HandlerOffset).FindAll(it => it.Code == ILOpCode.Isinst) switch
        {
            // As in `catch (Exception e) when (e is FormatException)`.
            [var first, var second, ..] when NameOf(first) == "System.Exception" && Narrows(second) => NameOf(second),
            [var first, ..] when first.Offset == region.FilterOffset => NameOf(first),
            _ => "System.Object",
        };

    /// <summary>Whether a filter accepts the class that `test` names. One that excludes it compares the result with null.</summary>
    private bool Narrows(Instruction test) =>
        NameOf(test).EndsWith("Exception") && code.GetRange(IndexOf(test.Offset) + 1, 2) switch
        {
            [{ Code: ILOpCode.Ldnull }, { Code: ILOpCode.Cgt_un }] => !IsNegated(IndexOf(test.Offset) + 3),
            [{ Code: ILOpCode.Brtrue } branch, _] =>
                code.GetRange(IndexOf(branch.Operand), 2) is [{ Code: ILOpCode.Ldc_i4_1 }, var next]
                && (next.Code != ILOpCode.Stloc || !IsNegated(code.FindIndex(IndexOf(next.Offset), it => it.Code == ILOpCode.Ldloc) + 1)),
            _ => false,
        };

    private bool IsNegated(int index) => code.GetRange(index, 2) is [{ Code: ILOpCode.Ldc_i4_0 }, { Code: ILOpCode.Ceq }];

    /// <summary>The field whose very value the instruction at `index` takes.</summary>
    private string TestedBy(int index, Dictionary<int, string> sources)
    {
        do
            index--;
        while (index >= 0 && (code[index].Code is ILOpCode.Dup or ILOpCode.Stloc or ILOpCode.Box || Callee(code[index]) is "Read" or "get_HasValue"));
        return index < 0 ? null : Loaded(index, sources);
    }

    private string Loaded(int index, Dictionary<int, string> sources) => code[index].Code switch
    {
        ILOpCode.Ldloc => sources.GetValueOrDefault(code[index].Operand),
        ILOpCode.Ldfld or ILOpCode.Ldsfld or ILOpCode.Ldflda or ILOpCode.Ldsflda => Field(code[index]),
        _ => Callee(code[index]) switch
        {
            "TryGetValue" or "ContainsKey" => Entries,
            // Any other property may be a test of an argument.
            ['g', 'e', 't', '_', .. string property] when code[index].Code == ILOpCode.Call && IsOwn(code[index]) => property,
            _ => null,
        },
    };

    private string Stored(int index) => code[index].Code is ILOpCode.Stfld or ILOpCode.Stsfld ? Field(code[index]) : Callee(code[index]) switch
    {
        "Add" or "TryAdd" or "GetOrAdd" or "set_Item" => Entries,
        ['s', 'e', 't', '_', .. string property] => property,
        _ => null,
    };

    private static bool IsOwn(Instruction call) => MetadataTokens.EntityHandle(call.Operand).Kind == HandleKind.MethodDefinition;

    /// <summary>Null for a state machine's fields, which are the method's variables.</summary>
    private string Field(Instruction access) => NameOf(access) is var name && name.Contains(">d__") ? null : name;

    /// <summary>The method's own name, or null if it is no call.</summary>
    private string Callee(Instruction call) =>
        call.Code is ILOpCode.Call or ILOpCode.Callvirt ? names.OfMethodAlone(MetadataTokens.EntityHandle(call.Operand)) : null;

    private string NameOf(Instruction instruction) => names.WithoutSignature(MetadataTokens.EntityHandle(instruction.Operand));

    private int NextExit(int start) => code.FindIndex(start, it => it.Code is ILOpCode.Throw or ILOpCode.Ret || it.Code.IsBranch());

    private List<Instruction> Between(int start, int end) => code.GetRange(IndexOf(start), IndexOf(end) - IndexOf(start));

    /// <summary>That of the first instruction at or after `offset`.</summary>
    private int IndexOf(int offset)
    {
        (int low, int high) = (0, code.Count);
        while (low < high)
        {
            int middle = (low + high) / 2;
            (low, high) = code[middle].Offset < offset ? (middle + 1, high) : (low, middle);
        }
        return low;
    }
}
