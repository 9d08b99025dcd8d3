// Has the runtime compile each method of an assembly. Methods are numbered in an order that repeats from run to run,
// so that a new process can carry on after the one that killed the last.
using System;
using System.Collections.Generic;
using System.Reflection;
using System.Runtime.CompilerServices;

internal sealed class Preparer(Reports reports, int first, int end)
{
    private const BindingFlags Declared = BindingFlags.DeclaredOnly | BindingFlags.Instance | BindingFlags.Static
        | BindingFlags.Public | BindingFlags.NonPublic;

    private int number;

    public void Prepare(Assembly assembly, int assemblyNumber)
    {
        foreach (Type definition in TypesOf(assembly))
        {
            if (definition is null || number >= end)
                continue;
            List<MethodBase> methods = MethodsOf(definition);
            if (methods.Count == 0)
                continue;
            foreach ((Type type, int variant) in Instantiations.Of(definition))
            {
                foreach (MethodBase method in methods)
                {
                    if (number >= first && number < end)
                    {
                        reports.Begin(number, assemblyNumber, $"{definition.FullName}:{method.Name}");
                        Prepare(type, method, variant);
                    }
                    number++;
                }
            }
        }
    }

    private Type[] TypesOf(Assembly assembly)
    {
        try
        {
            return assembly.GetTypes();
        }
        catch (ReflectionTypeLoadException problem)
        {
            for (int index = 0; index < problem.LoaderExceptions.Length; index++)
                reports.Note("failed", $"type {index + 1} of those in {assembly.GetName().Name}: {problem.LoaderExceptions[index]?.Message}");
            return problem.Types;
        }
    }

    /// <summary>The methods that have IL or a P/Invoke stub, in the order of their tokens, which reflection does not promise.</summary>
    private List<MethodBase> MethodsOf(Type type)
    {
        var methods = new List<MethodBase>();
        try
        {
            methods.AddRange(type.GetConstructors(Declared));
            methods.AddRange(type.GetMethods(Declared));
        }
        catch (Exception problem)
        {
            reports.Note("failed", $"{type.FullName}: {problem.Message}");
        }
        const MethodImplAttributes NotIl = MethodImplAttributes.CodeTypeMask | MethodImplAttributes.InternalCall;
        methods.RemoveAll(method => method.IsAbstract || (method.MethodImplementationFlags & NotIl) != 0);
        methods.Sort((left, right) => left.MetadataToken - right.MetadataToken);
        return methods;
    }

    private void Prepare(Type type, MethodBase definition, int variant)
    {
        try
        {
            MethodBase method = type.IsGenericType ? MethodBase.GetMethodFromHandle(definition.MethodHandle, type.TypeHandle) : definition;
            foreach (MethodBase exact in Instantiations.Of(method, type.IsGenericType ? variant : null))
            {
                Type[] arguments = [.. type.GenericTypeArguments, .. exact.IsGenericMethod ? exact.GetGenericArguments() : []];
                RuntimeHelpers.PrepareMethod(exact.MethodHandle, Array.ConvertAll(arguments, argument => argument.TypeHandle));
            }
        }
        catch (Exception problem)
        {
            reports.Note("failed", $"{definition.DeclaringType.FullName}:{definition.Name}: {problem.Message}");
        }
    }
}
