// What a method's IL names, and where: callees, literals, static fields, constant data and types.
using System.Collections.Generic;
using System.Reflection;
using System.Reflection.Metadata;
using System.Text;

namespace JitReplay.Driver;

/// <summary>A mention throws if the IL goes from it straight to a throw.</summary>
internal sealed record Mention(int Offset, string Kind, string Name)
{
    public bool Throws { get; set; }
}

internal sealed class Mentions(MetadataReader metadata, Names names)
{
    /// <summary>How many of the mentions lie before the last branch.</summary>
    private int settled;
    private ILOpCode previous;
    private FieldDefinitionHandle pendingData;

    public List<Mention> All { get; } = new();

    /// <summary>The fields of constant data that it names, each with the type of its elements.</summary>
    public Dictionary<FieldDefinitionHandle, string> Data { get; } = new();

    /// <summary>Follows each instruction, after its operand has been added.</summary>
    public void Pass(ILOpCode code)
    {
        if (code is ILOpCode.Throw)
        {
            for (int index = settled; index < All.Count; index++)
                All[index].Throws = true;
        }
        if (code is ILOpCode.Throw or ILOpCode.Ret or ILOpCode.Switch or ILOpCode.Endfinally || code.IsBranch())
            settled = All.Count;
        previous = code;
    }

    public void AddLiteral(int offset, string text)
    {
        var quoted = new StringBuilder("\"");
        foreach (char unit in text)
        {
            bool isPlain = unit is not ('"' or '\\') && (unit is >= ' ' and <= '~' || char.IsLetterOrDigit(unit));
            _ = isPlain ? quoted.Append(unit) : unit is '"' or '\\' ? quoted.Append('\\').Append(unit) : quoted.Append($"\\u{(int)unit:x4}");
        }
        All.Add(new(offset, "literal", quoted.Append('"').ToString()));
    }

    public void AddToken(int offset, ILOpCode code, EntityHandle handle)
    {
        string name = names.WithoutSignature(handle);
        // A lambda that captures nothing is made once: ldftn, newobj, dup, stsfld.
        if (code == ILOpCode.Stsfld && previous == ILOpCode.Dup && All is [.., { Kind: "pointer" }, { Kind: "call" } made])
            All[^1] = made with { Kind = "cached" };
        if (!pendingData.IsNil && name.Split(":CreateSpan[") is [_, string element])
            Data[pendingData] = element.TrimEnd(']');
        pendingData = default;
        if (handle.Kind == HandleKind.FieldDefinition && metadata.GetFieldDefinition((FieldDefinitionHandle)handle).Attributes.HasFlag(FieldAttributes.HasFieldRVA))
        {
            pendingData = (FieldDefinitionHandle)handle;
            Data[pendingData] = code == ILOpCode.Ldtoken && All is [.., { Kind: "type" } array] ? array.Name : "byte";
            All.Add(new(offset, "data", name));
        }
        else if (KindOf(code) is { } kind)
        {
            All.Add(new(offset, kind, name));
        }
    }

    private static string KindOf(ILOpCode code) => code switch
    {
        ILOpCode.Call or ILOpCode.Newobj or ILOpCode.Jmp => "call",
        ILOpCode.Callvirt => "virtual",
        ILOpCode.Ldftn or ILOpCode.Ldvirtftn => "pointer",
        ILOpCode.Ldsfld => "load",
        ILOpCode.Ldsflda or ILOpCode.Stsfld => "static",
        ILOpCode.Box or ILOpCode.Newarr or ILOpCode.Castclass or ILOpCode.Isinst or ILOpCode.Unbox or ILOpCode.Unbox_any
            or ILOpCode.Ldtoken or ILOpCode.Constrained => "type",
        _ => null,
    };
}
