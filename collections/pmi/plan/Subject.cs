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
        IsPartial = globs is [_, ..] && AddPlainMatches(metadata, globs);
        if (!IsPartial)
        {
            foreach (MethodDefinitionHandle handle in metadata.MethodDefinitions)
                Add(metadata, handle, isDescribed: globs is not null);
        }
        byToken = Definitions.ToDictionary(definition => definition.Token);
        byType = Definitions.ToLookup(definition => definition.TypeToken);
        // The first row stands for the module's global members.
        Types = IsPartial ? [] : [.. metadata.TypeDefinitions.Skip(1).Select(LoadType).OfType<Type>().OrderBy(type => type.FullName, StringComparer.Ordinal)];
    }

    /// <summary>Whether it has only the methods that match, none of which is generic, and those that they may inline.</summary>
    public bool IsPartial { get; }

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

    private Body Add(MetadataReader metadata, MethodDefinitionHandle handle, bool isDescribed)
    {
        MethodDefinition method = metadata.GetMethodDefinition(handle);
        Body body = HasIl(method) ? new Body(Image, metadata, method, Names, isDescribed ? new Mentions(metadata, Names) : null) : null;
        if (body is not null || HasStub(metadata, method))
            Definitions.Add(new Definition(this, handle, metadata, Names, body));
        return body;
    }

    /// <summary>Adds nothing if no method matches, or if one is generic: its instantiations may come from any other method.</summary>
    private bool AddPlainMatches(MetadataReader metadata, string[] globs)
    {
        var byName = new Dictionary<string, List<MethodDefinitionHandle>>();
        var matches = new List<MethodDefinitionHandle>();
        foreach (MethodDefinitionHandle handle in metadata.MethodDefinitions)
        {
            string name = Names.WithoutSignature(handle);
            (byName.GetValueOrDefault(name) ?? (byName[name] = new())).Add(handle);
            if (!Array.Exists(globs, glob => FileSystemName.MatchesSimpleExpression(glob, name, ignoreCase: false)))
                continue;
            MethodDefinition method = metadata.GetMethodDefinition(handle);
            if (method.GetGenericParameters().Count + metadata.GetTypeDefinition(method.GetDeclaringType()).GetGenericParameters().Count > 0)
                return false;
            matches.Add(handle);
        }
        var pending = new List<MethodDefinitionHandle>(matches);
        var seen = new HashSet<MethodDefinitionHandle>(matches);
        for (int next = 0; next < pending.Count; next++)
        {
            Body body = Add(metadata, pending[next], isDescribed: true);
            if (body is null || next >= matches.Count && !body.MayBeInlined)
                continue;
            foreach (Mention mention in body.Mentions.All)
            {
                string name = string.Join(':', Array.ConvertAll(mention.Name.Split(':'), part => part.Split('[')[0]));
                pending.AddRange(byName.GetValueOrDefault(name)?.FindAll(seen.Add) ?? []);
            }
        }
        return matches.Count > 0;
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
