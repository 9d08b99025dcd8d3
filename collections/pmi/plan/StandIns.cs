// Type arguments that stand in for those of callers that we cannot see.
using System;
using System.Collections.Generic;
using System.Linq;

namespace JitReplay.Driver;

internal static class StandIns
{
    /// <summary>
    /// A generic is instantiated once for each row, over the first type in it that meets the constraints. All
    /// reference types share their code, so one is enough.
    /// </summary>
    private static readonly Type[][] Rows =
    [
        [typeof(object), typeof(string)],
        [typeof(byte)],
        [typeof(int), typeof(char), typeof(DayOfWeek)],
        [typeof(double)],
        [typeof(ValueTuple<long, object>), typeof(decimal)],
    ];

    /// <summary>What the other parameters get when the first one's type does not suit them.</summary>
    private static readonly Type[] Fallbacks = [typeof(object), typeof(string), typeof(int), typeof(double)];

    public static IEnumerable<int> RowNumbers => Enumerable.Range(0, Rows.Length);

    public static IEnumerable<Type> All => Rows.SelectMany(row => row);

    /// <summary>The first arguments from this row that suit, or null.</summary>
    public static Type[] InRow(int row, Type[] parameters, Func<Type[], bool> suit) =>
        Rows[row].SelectMany(first => Choices(first, parameters)).FirstOrDefault(suit);

    /// <summary>The same, going on to the other rows if need be.</summary>
    public static Type[] FromRow(int row, Type[] parameters, Func<Type[], bool> suit) =>
        RowNumbers.Select(step => InRow((row + step) % Rows.Length, parameters, suit)).FirstOrDefault(found => found is not null);

    private static IEnumerable<Type[]> Choices(Type first, Type[] parameters) =>
        (parameters.Length > 1 ? [first, .. Fallbacks] : new[] { first })
            .Select(others => parameters.Select((parameter, index) => Narrow(index == 0 ? first : others, parameter)).ToArray());

    /// <summary>A parameter that must be a Stream, or an IShape, gets that type in place of object.</summary>
    private static Type Narrow(Type candidate, Type parameter)
    {
        if (candidate != typeof(object))
            return candidate;
        Type[] constraints = parameter.GetGenericParameterConstraints();
        return constraints is [{ ContainsGenericParameters: false } only] && only != typeof(ValueType) ? only : candidate;
    }
}
