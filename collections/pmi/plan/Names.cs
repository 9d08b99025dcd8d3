// Spells what tokens stand for, from the metadata alone, in the manner of JitDisasm.
using System;
using System.Collections.Generic;
using System.Collections.Immutable;
using System.Linq;
using System.Reflection.Metadata;

namespace JitReplay.Driver;

/// <summary>The generic context is the method whose type parameters are shown by name. With none they are numbered.</summary>
internal sealed class Names(MetadataReader metadata) : ISignatureTypeProvider<string, MethodDefinition?>
{
    private readonly Dictionary<EntityHandle, string> known = new();
    private readonly Dictionary<EntityHandle, string> members = new();

    /// <summary>Such as Ns.Type`1[T]:Method(int,byref):long:this, so that the patterns of -m apply.</summary>
    public string ForReports(MethodDefinition method)
    {
        string Parameters(GenericParameterHandleCollection all) => Bracketed(all.Select(NameOf));
        static string Brief(string type) => type.EndsWith('&') ? "byref" : type.EndsWith('*') ? "ptr" : type;
        TypeDefinitionHandle type = method.GetDeclaringType();
        MethodSignature<string> signature = method.DecodeSignature(this, method);
        return $"{Of(type)}{Parameters(metadata.GetTypeDefinition(type).GetGenericParameters())}:{metadata.GetString(method.Name)}"
            + $"{Parameters(method.GetGenericParameters())}({string.Join(',', signature.ParameterTypes.Select(Brief))})"
            + (signature.ReturnType == "void" ? "" : $":{Brief(signature.ReturnType)}") + (signature.Header.IsInstance ? ":this" : "");
    }

    /// <summary>The signature, and the constraints of the type's and the method's parameters.</summary>
    public string Declaration(MethodDefinition method)
    {
        string Constraints(GenericParameter parameter) =>
            parameter.Attributes + Bracketed(parameter.GetConstraints().Select(handle => Of(metadata.GetGenericParameterConstraint(handle).Type)));
        var parameters = metadata.GetTypeDefinition(method.GetDeclaringType()).GetGenericParameters().Concat(method.GetGenericParameters());
        return Spell(method.DecodeSignature(this, null)) + Bracketed(parameters.Select(metadata.GetGenericParameter).Select(Constraints));
    }

    public string Of(EntityHandle handle)
    {
        if (!known.TryGetValue(handle, out string name))
        {
            // In damaged metadata a type can enclose itself.
            known[handle] = "";
            known[handle] = name = handle.IsNil ? "" : Spell(handle);
        }
        return name;
    }

    /// <summary>A type, or Type[arguments]:Member[arguments].</summary>
    public string WithoutSignature(EntityHandle handle) => members.GetValueOrDefault(handle) ?? (members[handle] = SpellMember(handle));

    /// <summary>With neither its type nor type arguments.</summary>
    public string OfMethodAlone(EntityHandle handle) => handle.Kind switch
    {
        HandleKind.MethodDefinition => metadata.GetString(metadata.GetMethodDefinition((MethodDefinitionHandle)handle).Name),
        HandleKind.MemberReference => metadata.GetString(metadata.GetMemberReference((MemberReferenceHandle)handle).Name),
        HandleKind.MethodSpecification => OfMethodAlone(metadata.GetMethodSpecification((MethodSpecificationHandle)handle).Method),
        _ => "",
    };

    private string SpellMember(EntityHandle handle)
    {
        switch (handle.Kind)
        {
            case HandleKind.FieldDefinition:
                FieldDefinition field = metadata.GetFieldDefinition((FieldDefinitionHandle)handle);
                return $"{Of(field.GetDeclaringType())}:{metadata.GetString(field.Name)}";
            case HandleKind.MethodDefinition:
                MethodDefinition method = metadata.GetMethodDefinition((MethodDefinitionHandle)handle);
                return $"{Of(method.GetDeclaringType())}:{metadata.GetString(method.Name)}";
            case HandleKind.MemberReference:
                MemberReference member = metadata.GetMemberReference((MemberReferenceHandle)handle);
                return $"{Of(member.Parent)}:{metadata.GetString(member.Name)}";
            case HandleKind.MethodSpecification:
                MethodSpecification instance = metadata.GetMethodSpecification((MethodSpecificationHandle)handle);
                return WithoutSignature(instance.Method) + Bracketed(instance.DecodeSignature(this, null));
            default:
                return Of(handle);
        }
    }

    private string Spell(EntityHandle handle)
    {
        switch (handle.Kind)
        {
            case HandleKind.TypeDefinition:
                TypeDefinition type = metadata.GetTypeDefinition((TypeDefinitionHandle)handle);
                return TypeName(type.GetDeclaringType(), type.Namespace, type.Name);
            case HandleKind.TypeReference:
                TypeReference reference = metadata.GetTypeReference((TypeReferenceHandle)handle);
                return TypeName(reference.ResolutionScope.Kind == HandleKind.TypeReference ? reference.ResolutionScope : default, reference.Namespace, reference.Name);
            case HandleKind.TypeSpecification:
                return metadata.GetTypeSpecification((TypeSpecificationHandle)handle).DecodeSignature(this, null);
            case HandleKind.FieldDefinition:
                FieldDefinition field = metadata.GetFieldDefinition((FieldDefinitionHandle)handle);
                return Member(field.GetDeclaringType(), field.Name, $"{field.Attributes} {field.DecodeSignature(this, null)}");
            case HandleKind.MethodDefinition:
                MethodDefinition method = metadata.GetMethodDefinition((MethodDefinitionHandle)handle);
                return Member(method.GetDeclaringType(), method.Name, Spell(method.DecodeSignature(this, null)));
            case HandleKind.MemberReference:
                MemberReference member = metadata.GetMemberReference((MemberReferenceHandle)handle);
                bool isMethod = member.GetKind() == MemberReferenceKind.Method;
                return Member(member.Parent, member.Name, isMethod ? Spell(member.DecodeMethodSignature(this, null)) : member.DecodeFieldSignature(this, null));
            case HandleKind.MethodSpecification:
                MethodSpecification instance = metadata.GetMethodSpecification((MethodSpecificationHandle)handle);
                return Of(instance.Method) + Bracketed(instance.DecodeSignature(this, null));
            case HandleKind.StandaloneSignature:
                StandaloneSignature signature = metadata.GetStandaloneSignature((StandaloneSignatureHandle)handle);
                bool isCall = signature.GetKind() == StandaloneSignatureKind.Method;
                return isCall ? Spell(signature.DecodeMethodSignature(this, null)) : Bracketed(signature.DecodeLocalSignature(this, null));
            default:
                return handle.Kind.ToString();
        }
    }

    private string TypeName(EntityHandle outer, StringHandle space, StringHandle name) =>
        (outer.IsNil ? "" : $"{Of(outer)}+") + (metadata.GetString(space) is { Length: > 0 } prefix ? $"{prefix}." : "") + metadata.GetString(name);

    private string Member(EntityHandle type, StringHandle name, string signature) => $"{Of(type)}:{metadata.GetString(name)} {signature}";

    private string NameOf(GenericParameterHandle parameter) => metadata.GetString(metadata.GetGenericParameter(parameter).Name);

    private string NameOf(GenericParameterHandleCollection? parameters, int index) => index < parameters?.Count ? NameOf(parameters.Value[index]) : null;

    private static string Spell(MethodSignature<string> signature) =>
        $"{signature.Header.RawValue}({string.Join(',', signature.ParameterTypes)}):{signature.ReturnType}";

    private static string Bracketed(IEnumerable<string> items) => string.Join(',', items) is { Length: > 0 } list ? $"[{list}]" : "";

    public string GetPrimitiveType(PrimitiveTypeCode code) => Primitive(code.ToString());

    /// <summary>Takes the name of a type in the System namespace.</summary>
    public static string Primitive(string name) => name switch
    {
        "Boolean" => "bool",
        "Int16" => "short",
        "UInt16" => "ushort",
        "Int32" => "int",
        "UInt32" => "uint",
        "Int64" => "long",
        "UInt64" => "ulong",
        "IntPtr" => "nint",
        "UIntPtr" => "nuint",
        "Single" => "float",
        "String" or "Object" or "TypedReference" => $"System.{name}",
        _ => name.ToLowerInvariant(),
    };

    public string GetTypeFromDefinition(MetadataReader reader, TypeDefinitionHandle handle, byte rawTypeKind) => Of(handle);

    public string GetTypeFromReference(MetadataReader reader, TypeReferenceHandle handle, byte rawTypeKind) => Of(handle);

    public string GetTypeFromSpecification(MetadataReader reader, MethodDefinition? context, TypeSpecificationHandle handle, byte rawTypeKind) => Of(handle);

    public string GetGenericTypeParameter(MethodDefinition? context, int index) =>
        NameOf(context is { } method ? metadata.GetTypeDefinition(method.GetDeclaringType()).GetGenericParameters() : null, index) ?? $"!{index}";

    public string GetGenericMethodParameter(MethodDefinition? context, int index) => NameOf(context?.GetGenericParameters(), index) ?? $"!!{index}";

    public string GetGenericInstantiation(string genericType, ImmutableArray<string> typeArguments) => genericType + Bracketed(typeArguments);

    public string GetSZArrayType(string elementType) => $"{elementType}[]";

    public string GetArrayType(string elementType, ArrayShape shape) => $"{elementType}[{new string(',', Math.Max(shape.Rank - 1, 0))}]";

    public string GetByReferenceType(string elementType) => $"{elementType}&";

    public string GetPointerType(string elementType) => $"{elementType}*";

    public string GetFunctionPointerType(MethodSignature<string> signature) => $"{Spell(signature)}*";

    public string GetPinnedType(string elementType) => $"pinned {elementType}";

    public string GetModifiedType(string modifier, string unmodifiedType, bool isRequired) => unmodifiedType;
}
