// What machine code does not say about an assembly: its source lines, its fields, and what its IL names.
// Plan.cs lists the kinds of line.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using System.Reflection.PortableExecutable;

namespace JitReplay.Driver;

internal sealed class Description(Subject subject, Action<string[]> write)
{
    private readonly MetadataReader metadata = subject.Image.GetMetadataReader();

    public void Write()
    {
        if (IsDebugBuild())
            Write(Plan.Debug);
        var data = new Dictionary<FieldDefinitionHandle, string>();
        foreach (Definition definition in subject.Definitions)
        {
            WriteTraits(definition);
            WriteControlFlow(definition);
            foreach (Mention mention in definition.Body?.Mentions.All ?? [])
                Write(Plan.Mention, $"{definition.Token}", $"{mention.Offset}", mention.Kind, mention.Throws ? "throws" : "", mention.Name);
            foreach ((FieldDefinitionHandle field, string element) in definition.Body?.Mentions.Data ?? [])
                data[field] = element;
        }
        foreach (FieldDefinitionHandle field in metadata.FieldDefinitions)
        {
            FieldAttributes attributes = metadata.GetFieldDefinition(field).Attributes;
            if (attributes.HasFlag(FieldAttributes.HasFieldRVA))
                WriteData(field, data.GetValueOrDefault(field, "byte"));
            else if (attributes.HasFlag(FieldAttributes.Static))
                WriteField(field);
        }
        SourceLines.Write(subject, Write);
    }

    /// <summary>DebuggableAttribute's argument has the flag that turns the JIT's optimiser off.</summary>
    private bool IsDebugBuild()
    {
        foreach (CustomAttribute attribute in metadata.GetAssemblyDefinition().GetCustomAttributes().Select(metadata.GetCustomAttribute))
        {
            // Both constructors have it in the low bit of their second byte: DisableOptimizations, or isJITOptimizerDisabled.
            if (subject.Names.WithoutSignature(attribute.Constructor) == "System.Diagnostics.DebuggableAttribute:.ctor")
                return metadata.GetBlobBytes(attribute.Value) is [_, _, byte tracks, byte disables, ..] && (tracks & disables & 1) != 0;
        }
        return false;
    }

    private void WriteTraits(Definition definition)
    {
        MethodDefinition method = metadata.GetMethodDefinition((MethodDefinitionHandle)MetadataTokens.EntityHandle(definition.Token));
        bool isExposed = (method.Attributes & MethodAttributes.MemberAccessMask) is MethodAttributes.Public or MethodAttributes.Family or MethodAttributes.FamORAssem;
        string[] traits =
        [
            isExposed && IsExposed(method.GetDeclaringType()) ? "" : "private",
            method.Attributes.HasFlag(MethodAttributes.Virtual) ? "virtual" : "",
            method.ImplAttributes.HasFlag(MethodImplAttributes.NoInlining) ? "noinline" : "",
            definition.Body is { OnlyThrows: true } ? "throws" : "",
            definition.Body is { MayBeInlined: false } ? "long" : "",
        ];
        MethodImport import = method.GetImport();
        string imported = import.Module.IsNil ? "" : $"{metadata.GetString(import.Name)} from {metadata.GetString(metadata.GetModuleReference(import.Module).Name)}";
        Write(Plan.Traits, $"{definition.Token}", string.Join(' ', traits), imported);
    }

    private void WriteControlFlow(Definition definition)
    {
        if (definition.Body?.Guards is [_, ..] guards)
            Write(Plan.Guards, $"{definition.Token}", string.Join(' ', guards.ConvertAll(it => $"{it.Start} {it.End} {(it.IsUnfilled ? 2 : it.IsCache ? 1 : 0)}")));
        foreach (Catch caught in definition.Body?.Catches ?? [])
            Write(Plan.Catch, $"{definition.Token}", $"{caught.Start}", $"{caught.End}", caught.Class, $"{caught.Handler}", $"{caught.FirstBranch}");
    }

    private bool IsExposed(TypeDefinitionHandle handle) =>
        (metadata.GetTypeDefinition(handle).Attributes & TypeAttributes.VisibilityMask)
            is not (TypeAttributes.NotPublic or TypeAttributes.NestedPrivate or TypeAttributes.NestedAssembly or TypeAttributes.NestedFamANDAssem);

    private void WriteField(FieldDefinitionHandle handle)
    {
        FieldDefinition field = metadata.GetFieldDefinition(handle);
        bool isExposed = (field.Attributes & FieldAttributes.FieldAccessMask) is FieldAttributes.Public or FieldAttributes.Family or FieldAttributes.FamORAssem;
        string[] traits =
        [
            isExposed && IsExposed(field.GetDeclaringType()) ? "" : "private",
            (field.Attributes & (FieldAttributes.InitOnly | FieldAttributes.Literal)) != 0 ? "readonly" : "",
        ];
        Write(Plan.Field, subject.Names.WithoutSignature(handle), field.DecodeSignature(subject.Names, null), string.Join(' ', traits));
    }

    private void WriteData(FieldDefinitionHandle handle, string element)
    {
        FieldDefinition field = metadata.GetFieldDefinition(handle);
        BlobReader signature = metadata.GetBlobReader(field.Signature);
        signature.ReadSignatureHeader();
        int size = signature.ReadSignatureTypeCode() switch
        {
            SignatureTypeCode.Byte or SignatureTypeCode.SByte => 1,
            SignatureTypeCode.Int16 or SignatureTypeCode.UInt16 => 2,
            SignatureTypeCode.Int32 or SignatureTypeCode.UInt32 => 4,
            SignatureTypeCode.Int64 or SignatureTypeCode.UInt64 => 8,
            SignatureTypeCode.TypeHandle when signature.ReadTypeHandle() is { Kind: HandleKind.TypeDefinition } type =>
                metadata.GetTypeDefinition((TypeDefinitionHandle)type).GetLayout().Size,
            _ => 0,
        };
        PEMemoryBlock section = subject.Image.GetSectionData(field.GetRelativeVirtualAddress());
        if (size > 0 && size <= section.Length)
            Write(Plan.Data, subject.Names.WithoutSignature(handle), element, Convert.ToHexString(section.GetContent(0, size).AsSpan()));
    }

    private void Write(params string[] fields) => write([fields[0], $"{subject.Number}", .. fields[1..]]);
}
