// Chooses type arguments for generic types and methods.
using System;
using System.Collections.Generic;
using System.Reflection;

internal static class Instantiations
{
    /// <summary>
    /// A generic is instantiated once for each row, over the first type in it that meets the constraints. All
    /// reference types share their code, so one is enough.
    /// </summary>
    private static readonly Type[][] Variants =
    [
        [typeof(object), typeof(string)],
        [typeof(byte)],
        [typeof(int), typeof(char), typeof(DayOfWeek)],
        [typeof(double)],
        [typeof(ValueTuple<long, object>), typeof(decimal)],
    ];

    /// <summary>What the other parameters get when the first one's type does not suit them.</summary>
    private static readonly Type[] Fallbacks = [typeof(object), typeof(string), typeof(int), typeof(double)];

    public static IEnumerable<(Type, int Variant)> Of(Type definition)
    {
        if (!definition.IsGenericTypeDefinition)
            return [(definition, 0)];
        var types = new List<(Type, int)>();
        for (int variant = 0; variant < Variants.Length; variant++)
        {
            if (Choose(definition.GetGenericArguments(), variant, definition.MakeGenericType) is { } type)
                types.Add((type, variant));
        }
        return types;
    }

    /// <summary>In a generic type a method gets one instantiation, in the type's own variant if that suits it.</summary>
    public static List<MethodBase> Of(MethodBase definition, int? variantOfType)
    {
        if (definition is not MethodInfo { IsGenericMethodDefinition: true } generic)
            return [definition];
        var methods = new List<MethodBase>();
        for (int step = 0; step < Variants.Length && (variantOfType is null || methods.Count == 0); step++)
        {
            int variant = ((variantOfType ?? 0) + step) % Variants.Length;
            if (Choose(generic.GetGenericArguments(), variant, generic.MakeGenericMethod) is { } method)
                methods.Add(method);
        }
        return methods;
    }

    private static T Choose<T>(Type[] parameters, int variant, Func<Type[], T> make) where T : class
    {
        foreach (Type first in Variants[variant])
        {
            foreach (Type others in parameters.Length > 1 ? [first, .. Fallbacks] : new[] { first })
            {
                try
                {
                    var arguments = new Type[parameters.Length];
                    for (int index = 0; index < arguments.Length; index++)
                        arguments[index] = Narrow(index == 0 ? first : others, parameters[index]);
                    return make(arguments);
                }
                catch (Exception)
                {
                    // The runtime is the judge of constraints, and this is how it says no.
                }
            }
        }
        return null;
    }

    /// <summary>A parameter that must be a Stream, or an IShape, gets that type in place of object.</summary>
    private static Type Narrow(Type candidate, Type parameter)
    {
        if (candidate != typeof(object))
            return candidate;
        Type[] constraints = parameter.GetGenericParameterConstraints();
        return constraints is [{ ContainsGenericParameters: false } only] && only != typeof(ValueType) ? only : candidate;
    }
}
