// A method as its assembly defines it, with the instantiations chosen for it so far.
using System;
using System.Collections.Generic;
using System.Reflection;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;

namespace JitReplay.Driver;

internal sealed class Definition
{
    public Definition(Subject subject, MethodDefinitionHandle handle, MetadataReader metadata, Names names, Body body)
    {
        MethodDefinition method = metadata.GetMethodDefinition(handle);
        Subject = subject;
        Token = MetadataTokens.GetToken(handle);
        TypeToken = MetadataTokens.GetToken(method.GetDeclaringType());
        Name = names.ForReports(method);
        Body = body;
        if (method.GetGenericParameters().Count + metadata.GetTypeDefinition(method.GetDeclaringType()).GetGenericParameters().Count == 0)
        {
            Instantiations.Add([]);
            return;
        }
        try
        {
            Generic = Generics.Definition(subject.Module, Token);
        }
        catch (Exception problem)
        {
            Obstacle = Plan.Cause(problem);
        }
    }

    public Subject Subject { get; }

    public int Token { get; }

    public int TypeToken { get; }

    public string Name { get; }

    /// <summary>Null if the runtime writes the IL.</summary>
    public Body Body { get; }

    /// <summary>Null unless the method or its type has type parameters, and it loads.</summary>
    public MethodBase Generic { get; }

    /// <summary>Why it has no instantiation, if it is not for want of suitable types.</summary>
    public string[] Obstacle { get; set; }

    public List<Type[]> Instantiations { get; } = new();
}
