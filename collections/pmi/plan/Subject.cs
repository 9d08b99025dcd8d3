// An assembly whose methods are to be compiled. They are listed from its metadata, since reflection passes over those
// of types that do not load.
using System;
using System.Collections.Generic;
using System.IO;
using System.IO.Enumeration;
using System.Linq;
using System.Reflection;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using System.Reflection.PortableExecutable;

namespace JitReplay.Driver;

internal sealed class Subject
{
    private readonly Dictionary<int, Definition> byToken;
    private readonly ILookup<int, Definition> byType;

    /// <summary>`globs` is null unless it is to be described. If there are any, it may have only the methods that match.</summary>
    public Subject(int number, Module module, string path, string[] globs)
    {
        Number = number;
        Module = module;
        Path = path;
        Image = new PEReader(File.OpenRead(path));
        MetadataReader metadata = Image.GetMetadataReader();
        Names = new Names(metadata);
        MethodDefinitionHandle[] chosen = globs is [_, ..] ? PlainMatches(metadata, globs) : null;
        foreach (MethodDefinitionHandle handle in chosen ?? (IEnumerable<MethodDefinitionHandle>)metadata.MethodDefinitions)
        {
            MethodDefinition method = metadata.GetMethodDefinition(handle);
            Body body = HasIl(method) ? new Body(Image, metadata, method, Names, globs is null ? null : new Mentions(metadata, Names)) : null;
            if (body is not null || HasStub(metadata, method))
                Definitions.Add(new Definition(this, handle, metadata, Names, body));
        }
        byToken = Definitions.ToDictionary(definition => definition.Token);
        byType = Definitions.ToLookup(definition => definition.TypeToken);
        // The first row stands for the module's global members.
        Types = chosen is not null ? [] : [.. metadata.TypeDefinitions.Skip(1).Select(LoadType).OfType<Type>().OrderBy(type => type.FullName, StringComparer.Ordinal)];
    }

    public string Path { get; }

    public PEReader Image { get; }

    public Names Names { get; }

    public int Number { get; }

    public Module Module { get; }

    /// <summary>The methods for which the runtime compiles something, in the order of their tokens.</summary>
    public List<Definition> Definitions { get; } = new();

    /// <summary>The types that load, by name, so that moving one in the source changes no choice.</summary>
    public Type[] Types { get; }

    public Definition Find(MethodBase method) => byToken.GetValueOrDefault(method.MetadataToken);

    public IEnumerable<Definition> MethodsOf(Type type) => byType[type.MetadataToken];

    /// <summary>Null if there is none, or if one is generic: its instantiations may come from any other method.</summary>
    private MethodDefinitionHandle[] PlainMatches(MetadataReader metadata, string[] globs)
    {
        var found = new List<MethodDefinitionHandle>();
        bool hasMatch = false;
        foreach (MethodDefinitionHandle handle in metadata.MethodDefinitions)
        {
            MethodDefinition method = metadata.GetMethodDefinition(handle);
            string name = Names.WithoutSignature(handle);
            bool matches = Array.Exists(globs, glob => FileSystemName.MatchesSimpleExpression(glob, name, ignoreCase: false));
            bool isGeneric = method.GetGenericParameters().Count + metadata.GetTypeDefinition(method.GetDeclaringType()).GetGenericParameters().Count > 0;
            if (matches && isGeneric)
                return null;
            hasMatch |= matches;
            // The runtime does not tell a JIT why it may not inline a callee, so the description has to.
            if (matches || !isGeneric && method.ImplAttributes.HasFlag(MethodImplAttributes.NoInlining))
                found.Add(handle);
        }
        return hasMatch ? found.ToArray() : null;
    }

    private static bool HasIl(MethodDefinition method) =>
        method.RelativeVirtualAddress != 0 && (method.ImplAttributes & MethodImplAttributes.CodeTypeMask) == MethodImplAttributes.IL;

    /// <summary>Whether the runtime writes the IL, as for a P/Invoke. For a custom marshaler it would run the user's code.</summary>
    private static bool HasStub(MetadataReader metadata, MethodDefinition method)
    {
        const MethodImplAttributes NotIl = MethodImplAttributes.CodeTypeMask | MethodImplAttributes.InternalCall;
        bool IsCustom(ParameterHandle parameter) =>
            metadata.GetParameter(parameter).GetMarshallingDescriptor() is { IsNil: false } descriptor
            && metadata.GetBlobBytes(descriptor) is [(byte)System.Runtime.InteropServices.UnmanagedType.CustomMarshaler, ..];
        return !method.Attributes.HasFlag(MethodAttributes.Abstract) && (method.ImplAttributes & NotIl) == 0 && !method.GetParameters().Any(IsCustom);
    }

    private Type LoadType(TypeDefinitionHandle handle)
    {
        try
        {
            return Module.ResolveType(MetadataTokens.GetToken(handle));
        }
        catch (Exception)
        {
            // Each of its methods meets the same problem, and reports it.
            return null;
        }
    }
}
