// Points a program's references to the substitutes in Trimmed.cs, which was compiled into it.
// Usage: Retarget INPUT.dll OUTPUT.dll
using System;
using System.Collections.Immutable;
using System.IO;
using System.Linq;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using System.Reflection.PortableExecutable;

byte[] image = File.ReadAllBytes(args[0]);
using PEReader file = new(ImmutableArray.Create(image));
MetadataReader metadata = file.GetMetadataReader();
int stringBytes = HeapIndexBytes(HeapIndex.String);

var types = Substitutes("Trimmed.Types").ToDictionary(handle => metadata.GetString(metadata.GetTypeDefinition(handle).Name));
var members = Substitutes("Trimmed.Members")
    .SelectMany(handle => metadata.GetTypeDefinition(handle).GetMethods().Select(metadata.GetMethodDefinition))
    .ToDictionary(method => Key(metadata.GetTypeDefinition(method.GetDeclaringType()).Name, method.Name, method.DecodeSignature(new Names(), 0)));

// A TypeRef row is a scope, a name and a namespace.
foreach (TypeReferenceHandle handle in metadata.TypeReferences)
{
    if (!types.TryGetValue(metadata.GetString(metadata.GetTypeReference(handle).Name), out var substitute)) continue;
    Span<byte> row = Row(TableIndex.TypeRef, handle);
    Write(row[..^(2 * stringBytes)], CodedIndex.ResolutionScope(EntityHandle.ModuleDefinition));
    Write(row[^stringBytes..], MetadataTokens.GetHeapOffset(metadata.GetTypeDefinition(substitute).Namespace));
}

// A MemberRef row is a parent, a name and a signature.
foreach (MemberReferenceHandle handle in metadata.MemberReferences)
{
    MemberReference member = metadata.GetMemberReference(handle);
    if (member.Parent.Kind != HandleKind.TypeReference || member.GetKind() != MemberReferenceKind.Method) continue;
    StringHandle parent = metadata.GetTypeReference((TypeReferenceHandle)member.Parent).Name;
    if (!members.TryGetValue(Key(parent, member.Name, member.DecodeMethodSignature(new Names(), 0)), out var substitute)) continue;
    Write(Row(TableIndex.MemberRef, handle)[..^(stringBytes + HeapIndexBytes(HeapIndex.Blob))], CodedIndex.MemberRefParent(substitute.GetDeclaringType()));
}
File.WriteAllBytes(args[1], image);

TypeDefinitionHandle[] Substitutes(string space) =>
    [.. metadata.TypeDefinitions.Where(handle => metadata.StringComparer.Equals(metadata.GetTypeDefinition(handle).Namespace, space))];

string Key(StringHandle type, StringHandle name, MethodSignature<string> signature) =>
    $"{metadata.GetString(type)}.{metadata.GetString(name)}({string.Join(',', signature.ParameterTypes)})";

int HeapIndexBytes(HeapIndex heap) => metadata.GetHeapSize(heap) > ushort.MaxValue ? 4 : 2;

Span<byte> Row(TableIndex table, EntityHandle handle)
{
    int size = metadata.GetTableRowSize(table);
    return image.AsSpan(file.PEHeaders.MetadataStartOffset + metadata.GetTableMetadataOffset(table) + size * (MetadataTokens.GetRowNumber(handle) - 1), size);
}

static void Write(Span<byte> column, int value) => BitConverter.GetBytes(value).AsSpan(0, column.Length).CopyTo(column);

// Names types without their namespaces, so that a substitute has the name of what it stands for.
sealed class Names : ISignatureTypeProvider<string, int>
{
    public string GetPrimitiveType(PrimitiveTypeCode code) => code.ToString();
    public string GetTypeFromDefinition(MetadataReader reader, TypeDefinitionHandle handle, byte kind) => reader.GetString(reader.GetTypeDefinition(handle).Name);
    public string GetTypeFromReference(MetadataReader reader, TypeReferenceHandle handle, byte kind) => reader.GetString(reader.GetTypeReference(handle).Name);
    public string GetTypeFromSpecification(MetadataReader reader, int context, TypeSpecificationHandle handle, byte kind) => reader.GetTypeSpecification(handle).DecodeSignature(this, context);
    public string GetGenericInstantiation(string type, ImmutableArray<string> arguments) => $"{type}<{string.Join(',', arguments)}>";
    public string GetGenericMethodParameter(int context, int index) => $"!!{index}";
    public string GetGenericTypeParameter(int context, int index) => $"!{index}";
    public string GetSZArrayType(string element) => element + "[]";
    public string GetArrayType(string element, ArrayShape shape) => $"{element}[{shape.Rank}]";
    public string GetByReferenceType(string element) => element + "&";
    public string GetPointerType(string element) => element + "*";
    public string GetFunctionPointerType(MethodSignature<string> signature) => "method";
    public string GetModifiedType(string modifier, string type, bool isRequired) => type;
    public string GetPinnedType(string type) => type;
}
