// Instantiations that differ only in reference types share their code, and so are one to us.
using System;
using System.Linq;

namespace JitReplay.Driver;

internal static class Canonical
{
    /// <summary>The type that the runtime puts in place of each reference type. It meets any constraint that one can.</summary>
    public static readonly Type Reference = Type.GetType("System.__Canon");

    /// <summary>A text that is equal for two lists of arguments if they share code.</summary>
    public static string Of(Type[] arguments) => string.Join(',', arguments.Select(Of));

    /// <summary>How deep the value types among these nest.</summary>
    public static int Depth(Type[] arguments) =>
        arguments.Where(argument => argument.IsValueType).Select(argument => 1 + Depth(argument.GenericTypeArguments)).DefaultIfEmpty().Max();

    private static string Of(Type type) => type switch
    {
        { IsValueType: false } => "_",
        { IsGenericType: true } => $"{type.GetGenericTypeDefinition().TypeHandle.Value}[{Of(type.GenericTypeArguments)}]",
        _ => $"{type.TypeHandle.Value}",
    };
}
