// What the planner needs of a method's IL.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using System.Reflection.PortableExecutable;

namespace JitReplay.Driver;

internal sealed class Body
{
    private const int TwoBytePrefix = 0xFE;
    // The constants of the 64-bit FNV-1a hash.
    private const ulong OffsetBasis = 0xCBF29CE484222325;
    private const ulong Prime = 0x100000001B3;

    private static readonly Dictionary<int, OperandType> Operands = typeof(OpCodes).GetFields()
        .Select(field => (OpCode)field.GetValue(null)).ToDictionary(code => (int)(ushort)code.Value, code => code.OperandType);

    /// <summary>RyuJIT inlines no longer method unless it is told to, or has a profile.</summary>
    private const int MaxInlinedBytes = 128;

    private readonly ControlFlow flow;
    private bool returns;
    private bool throws;
    private bool loops;

    public Body(PEReader image, MetadataReader metadata, MethodDefinition method, Names names, Mentions mentions)
    {
        Mentions = mentions;
        flow = mentions is null ? null : new ControlFlow(names);
        try
        {
            MethodBodyBlock block = image.GetMethodBody(method.RelativeVirtualAddress);
            MayBeInlined = block.GetILReader().Length <= MaxInlinedBytes || method.ImplAttributes.HasFlag(MethodImplAttributes.AggressiveInlining);
            Mix($"{method.Attributes} {method.ImplAttributes} {names.Declaration(method)} {block.LocalVariablesInitialized} {names.Of(block.LocalSignature)}");
            foreach (ExceptionRegion region in block.ExceptionRegions)
            {
                Mix($"{region.Kind} {region.TryOffset} {region.TryLength} {region.HandlerOffset} {region.HandlerLength} {region.FilterOffset}");
                Mix(names.Of(region.CatchType));
            }
            for (BlobReader il = block.GetILReader(); il.RemainingBytes > 0;)
                ReadInstruction(ref il, metadata, names);
            if (flow is not null)
                (Guards, Catches) = (flow.Guards(), flow.Catches(block.ExceptionRegions));
        }
        catch (Exception)
        {
            // Invalid IL cannot be vouched for, so it counts as changed in any other build.
            Mix(metadata.GetGuid(metadata.GetModuleDefinition().Mvid).ToString());
        }
    }

    /// <summary>Of the IL with names in place of tokens, so that it is the same in two builds unless the method was edited.</summary>
    public ulong Digest { get; private set; } = OffsetBasis;

    /// <summary>The tokens of the instantiated types and methods that it mentions.</summary>
    public List<int> Specs { get; } = new();

    /// <summary>Null unless the assembly is being described.</summary>
    public Mentions Mentions { get; }

    /// <summary>Empty unless it is, as are the catches.</summary>
    public List<Guard> Guards { get; } = [];

    public List<Catch> Catches { get; } = [];

    public bool MayBeInlined { get; }

    public bool OnlyThrows => throws && !returns && !loops;

    private void ReadInstruction(ref BlobReader il, MetadataReader metadata, Names names)
    {
        int offset = il.Offset;
        int code = il.ReadByte();
        if (code == TwoBytePrefix)
            code = code << 8 | il.ReadByte();
        Mix(code);
        int value = 0;
        switch (Operands[code])
        {
            case OperandType.InlineString:
                string literal = metadata.GetUserString(MetadataTokens.UserStringHandle(il.ReadInt32()));
                Mix(literal);
                Mentions?.AddLiteral(offset, literal);
                break;
            case OperandType.InlineField or OperandType.InlineMethod or OperandType.InlineSig or OperandType.InlineTok or OperandType.InlineType:
                EntityHandle handle = MetadataTokens.EntityHandle(value = il.ReadInt32());
                Mix(names.Of(handle));
                NoteSpec(handle, metadata);
                Mentions?.AddToken(offset, (ILOpCode)code, handle);
                break;
            case OperandType operand:
                int size = operand == OperandType.InlineSwitch ? checked(4 * il.ReadInt32()) : SizeOf(operand);
                for (int index = 0; index < size; index++)
                {
                    byte part = il.ReadByte();
                    Mix(part);
                    value |= part << 8 * index;
                }
                break;
        }
        if (((ILOpCode)code).IsBranch())
        {
            value = il.Offset + (Operands[code] == OperandType.ShortInlineBrTarget ? (sbyte)value : value);
            loops |= value < il.Offset;
        }
        flow?.Add(offset, (ILOpCode)code, value);
        returns |= (ILOpCode)code is ILOpCode.Ret or ILOpCode.Jmp;
        throws |= (ILOpCode)code is ILOpCode.Throw;
        Mentions?.Pass((ILOpCode)code);
    }

    private void NoteSpec(EntityHandle handle, MetadataReader metadata)
    {
        if (handle.Kind == HandleKind.MemberReference)
        {
            MemberReference member = metadata.GetMemberReference((MemberReferenceHandle)handle);
            if (member.Parent.Kind == HandleKind.TypeSpecification)
                Specs.Add(MetadataTokens.GetToken(member.GetKind() == MemberReferenceKind.Method ? handle : member.Parent));
        }
        else if (handle.Kind is HandleKind.TypeSpecification or HandleKind.MethodSpecification)
        {
            Specs.Add(MetadataTokens.GetToken(handle));
        }
    }

    private static int SizeOf(OperandType operand) => operand switch
    {
        OperandType.InlineNone => 0,
        OperandType.ShortInlineBrTarget or OperandType.ShortInlineI or OperandType.ShortInlineVar => 1,
        OperandType.InlineVar => 2,
        OperandType.InlineI8 or OperandType.InlineR => 8,
        _ => 4,
    };

    private void Mix(int value) => Digest = (Digest ^ (uint)value) * Prime;

    private void Mix(string text)
    {
        Mix(text.Length);
        foreach (char unit in text)
            Mix(unit);
    }
}
