// Spells loaded types as .NET 10's JitDisasm does, so that a method has one name under every runtime.
using System;
using System.Reflection;

namespace JitReplay.Driver;

internal static class Spelling
{
    /// <summary>Such as Ns.Type`1[System.__Canon]:Method[int], for the code that this instantiation runs.</summary>
    public static string OfCode(MethodBase definition, Type[] arguments)
    {
        Type type = definition.DeclaringType;
        int ofType = type?.GetGenericArguments().Length ?? 0;
        return $"{(type is null ? "<Module>" : Plain(type))}{Bracketed(arguments[..ofType], Shared)}:{definition.Name}{Bracketed(arguments[ofType..], Shared)}";
    }

    public static string Of(Type type) => type.IsArray
        ? $"{Argument(type.GetElementType())}[{new string(',', type.GetArrayRank() - 1)}]"
        : Plain(type) + Bracketed(type.GenericTypeArguments, Argument);

    private static string Shared(Type type) =>
        !type.IsValueType ? "System.__Canon" : Primitive(type) ?? Plain(type) + Bracketed(type.GenericTypeArguments, Shared);

    private static string Argument(Type type) => Primitive(type) ?? Of(type);

    private static string Primitive(Type type) =>
        type.IsEnum ? Primitive(type.GetEnumUnderlyingType()) : type.IsPrimitive ? Names.Primitive(type.Name) : null;

    private static string Plain(Type type) =>
        type.IsNested ? $"{Plain(type.DeclaringType)}+{type.Name}" : type.Namespace is null ? type.Name : $"{type.Namespace}.{type.Name}";

    private static string Bracketed(Type[] types, Converter<Type, string> spell) =>
        types.Length == 0 ? "" : $"[{string.Join(',', Array.ConvertAll(types, spell))}]";
}
