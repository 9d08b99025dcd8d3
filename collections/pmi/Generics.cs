// Generic methods, and methods of generic types, with one list of type arguments: the type's, then the method's own.
using System;
using System.Reflection;

namespace JitReplay.Driver;

internal static class Generics
{
    /// <summary>For a struct's generic virtual method a token gives the unboxing stub, which cannot be instantiated.</summary>
    public static MethodBase Definition(Module module, int token)
    {
        MethodBase method = module.ResolveMethod(token);
        return method is MethodInfo { IsGenericMethod: true, IsGenericMethodDefinition: false } stub ? stub.GetGenericMethodDefinition() : method;
    }

    /// <summary>The parameters of a definition, or the arguments of an instantiation.</summary>
    public static Type[] ArgumentsOf(MethodBase method) =>
        [.. method.DeclaringType?.GetGenericArguments() ?? [], .. method.IsGenericMethod ? method.GetGenericArguments() : []];

    /// <summary>Throws if the arguments do not meet the constraints.</summary>
    public static MethodBase Instantiate(MethodBase definition, Type[] arguments)
    {
        int ofType = definition.DeclaringType?.GetGenericArguments().Length ?? 0;
        MethodBase method = ofType == 0
            ? definition
            : MethodBase.GetMethodFromHandle(definition.MethodHandle, definition.DeclaringType.MakeGenericType(arguments[..ofType]).TypeHandle);
        return arguments.Length > ofType ? ((MethodInfo)method).MakeGenericMethod(arguments[ofType..]) : method;
    }
}
