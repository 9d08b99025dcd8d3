// Finds type arguments that meet constraints, among the types that it is given.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;

namespace JitReplay.Driver;

internal sealed class Implementers
{
    /// <summary>The most candidates that one search tries.</summary>
    private const int MaxTries = 400;

    private readonly ILookup<Type, Type> bySupertype;
    private readonly Dictionary<Type, Type[]> supertypes = new();

    /// <summary>Value types come first, as each gets code of its own. Otherwise the order is kept.</summary>
    public Implementers(IEnumerable<Type> types) =>
        bySupertype = types.Distinct().OrderBy(type => !type.IsValueType)
            .SelectMany(type => SupertypesOf(type).Select(DefinitionOf).Distinct().Select(super => (super, type)))
            .ToLookup(pair => pair.super, pair => pair.type);

    /// <summary>The interfaces and classes that a parameter's argument must have.</summary>
    public static Type[] ConstraintsOf(Type parameter) => Array.FindAll(parameter.GetGenericParameterConstraints(), constraint => constraint != typeof(ValueType));

    /// <summary>Lists of arguments that seem to suit. The runtime has the last word.</summary>
    public IEnumerable<Type[]> For(Type[] parameters) => new Search(this, parameters).Bind(parameters.Length - 1, new Type[parameters.Length]);

    private static Type DefinitionOf(Type type) => type.IsGenericType ? type.GetGenericTypeDefinition() : type;

    private Type[] SupertypesOf(Type type)
    {
        if (!supertypes.TryGetValue(type, out Type[] all))
            supertypes[type] = all = [.. type.GetInterfaces().Concat(type.BaseType is { } parent ? SupertypesOf(parent) : []).Prepend(type).Distinct()];
        return all;
    }

    private sealed class Search(Implementers implementers, Type[] parameters)
    {
        private readonly int ofType = parameters.Count(parameter => parameter.IsGenericTypeParameter);
        private int tries;

        /// <summary>Goes from the last parameter to the first, since the TOperator of an IOperator&lt;T&gt; settles T.</summary>
        public IEnumerable<Type[]> Bind(int slot, Type[] arguments)
        {
            if (slot < 0)
                return [[.. arguments.Select((argument, index) => argument ?? Unconstrained(parameters[index]))]];
            Type[] constraints = ConstraintsOf(parameters[slot]);
            if (constraints.Length == 0)
                return Bind(slot - 1, arguments);
            return Candidates(slot, constraints, arguments).TakeWhile(_ => tries++ < MaxTries).SelectMany(candidate =>
            {
                Type[] extended = [.. arguments];
                extended[slot] = candidate;
                return constraints.All(constraint => Meets(candidate, constraint, extended)) ? Bind(slot - 1, extended) : [];
            });
        }

        private IEnumerable<Type> Candidates(int slot, Type[] constraints, Type[] arguments)
        {
            if (arguments[slot] is { } settled)
                return [settled];
            if (constraints.Where(constraint => !constraint.IsGenericParameter).ToArray() is not [_, ..] named)
                return [arguments[SlotOf(constraints[0])] ?? Unconstrained(parameters[slot])];
            GenericParameterAttributes kind = parameters[slot].GenericParameterAttributes;
            return named.Select(constraint => implementers.bySupertype[DefinitionOf(constraint)]).MinBy(types => types.Count())
                .Where(type => !kind.HasFlag(type.IsValueType ? GenericParameterAttributes.ReferenceTypeConstraint : GenericParameterAttributes.NotNullableValueTypeConstraint));
        }

        private static Type Unconstrained(Type parameter) =>
            parameter.GenericParameterAttributes.HasFlag(GenericParameterAttributes.NotNullableValueTypeConstraint) ? typeof(int) : typeof(object);

        private int SlotOf(Type parameter) => parameter.GenericParameterPosition + (parameter.IsGenericMethodParameter ? ofType : 0);

        /// <summary>Fills in the arguments that follow from the candidate's meeting the constraint.</summary>
        private bool Meets(Type candidate, Type constraint, Type[] arguments)
        {
            if (!constraint.ContainsGenericParameters)
                return constraint.IsAssignableFrom(candidate);
            foreach (Type super in implementers.SupertypesOf(candidate))
            {
                Type[] trial = [.. arguments];
                if (Unify(constraint, super, trial))
                {
                    trial.CopyTo(arguments, 0);
                    return true;
                }
            }
            return false;
        }

        private bool Unify(Type pattern, Type type, Type[] arguments)
        {
            if (pattern.IsGenericParameter)
                return (arguments[SlotOf(pattern)] ??= type) == type;
            if (!pattern.ContainsGenericParameters)
                return pattern == type;
            if (pattern.HasElementType)
                return type.HasElementType && Unify(pattern.GetElementType(), type.GetElementType(), arguments);
            return DefinitionOf(pattern) == DefinitionOf(type)
                && pattern.GetGenericArguments().Zip(type.GetGenericArguments()).All(pair => Unify(pair.First, pair.Second, arguments));
        }
    }
}
