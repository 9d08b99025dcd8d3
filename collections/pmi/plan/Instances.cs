// Chooses the instantiations of each generic method. docs/reference/recording.md gives the rules.
//
// Every limit is on one method's instantiations and not on the total, so an edit changes the choices only near it.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;

namespace JitReplay.Driver;

internal sealed class Instances(Subject[] subjects)
{
    /// <summary>Why an instantiation is chosen, and the most that one method gets for that reason.</summary>
    private sealed record Source(string Name, int Limit);

    private static readonly Source Called = new("called by the assemblies", 256);
    private static readonly Source Member = new("member of a type that they use", 16);
    private static readonly Source StandIn = new("over stand-ins", int.MaxValue);
    private static readonly Source OwnType = new("over their own types", 8);
    private static readonly Source DerivedCall = new("called by an instantiation that we made up", 32);
    private static readonly Source DerivedMember = new("member of a type that such a one uses", 1);

    /// <summary>A method can call itself with ever deeper structs.</summary>
    private const int MaxDepth = 6;

    private readonly Uses uses = new(subjects);
    private readonly HashSet<(Definition, string)> chosen = new();
    private readonly Dictionary<(Definition, Source), int> counts = new();
    private readonly HashSet<(Definition Definition, string)> calledInVain = new();
    private readonly Queue<Instance> unwalked = new();

    public void Choose()
    {
        Definition[] all = [.. subjects.SelectMany(subject => subject.Definitions.OrderBy(definition => definition.Name, StringComparer.Ordinal))];
        foreach (Type type in subjects.SelectMany(subject => subject.Types))
            uses.Visit(type);
        foreach (Definition definition in all.Where(definition => definition.Instantiations.Count > 0))
            uses.Walk(new Instance(definition, []));
        Close(Called, Member);

        Definition[][] byType = [.. all.Where(definition => definition.Generic is not null)
            .GroupBy(definition => (definition.Subject, definition.TypeToken), (_, methods) => methods.ToArray())];
        ForEachType(byType, AddStandIns);
        var implementers = new Implementers(uses.OwnTypes.Where(type => !type.Name.StartsWith('<')).Concat(StandIns.All));
        ForEachType(byType, methods => AddOwnTypes(methods, implementers));
        ForEachType(byType, methods => AddLastResorts(methods, implementers));
    }

    /// <summary>A sentence about the instantiations that the assemblies call and the limits kept out, or null.</summary>
    public string Shortfall()
    {
        string[] names = [.. calledInVain.Except(chosen).Select(instance => instance.Item1.Name).Distinct().Order(StringComparer.Ordinal)];
        return names.Length == 0 ? null
            : $"{names.Length} generic methods, such as {names[0]}, are called in more than {Called.Limit} instantiations or over structs nested more than {MaxDepth} deep, and were compiled only up to there";
    }

    private void ForEachType(Definition[][] byType, Action<Definition[]> add)
    {
        foreach (Definition[] methods in byType)
        {
            try
            {
                add(methods);
            }
            catch (Exception problem)
            {
                // A constraint names a type that does not load.
                Array.ForEach(methods, method => method.Obstacle ??= Plan.Cause(problem));
            }
        }
        Close(DerivedCall, DerivedMember);
    }

    /// <summary>Follows what has been chosen, nearest first, and calls before mere members.</summary>
    private void Close(Source ofCalls, Source ofMembers)
    {
        while (true)
        {
            if (uses.Called.TryDequeue(out Instance instance))
                Add(instance, ofCalls);
            else if (unwalked.TryDequeue(out instance))
                uses.Walk(instance);
            else if (uses.Members.TryDequeue(out instance))
                Add(instance, ofMembers);
            else
                return;
        }
    }

    private void Add(Instance instance, Source source)
    {
        (Definition definition, Type[] arguments) = instance;
        var key = (definition, Canonical.Of(arguments));
        if (chosen.Contains(key))
            return;
        int count = counts.GetValueOrDefault((definition, source));
        if (count == source.Limit || Canonical.Depth(arguments) > MaxDepth)
        {
            if (source == Called)
                calledInVain.Add(key);
            return;
        }
        // Only a generic virtual method is taken for called without proof that the arguments suit it.
        if (definition.Generic is { IsVirtual: true, IsGenericMethod: true } && !Suit(definition, arguments))
            return;
        counts[(definition, source)] = count + 1;
        chosen.Add(key);
        definition.Instantiations.Add(arguments);
        unwalked.Enqueue(instance);
    }

    /// <summary>In a generic type a generic method gets one instantiation for each of the type's, from the same row if that suits.</summary>
    private void AddStandIns(Definition[] methods)
    {
        Type type = methods[0].Generic.DeclaringType;
        bool isGeneric = type is { IsGenericType: true };
        foreach (int row in StandIns.RowNumbers)
        {
            if ((isGeneric ? StandIns.InRow(row, type.GetGenericArguments(), arguments => Suit(type, arguments)) : []) is not { } ofType)
                continue;
            foreach (Definition method in methods)
            {
                Type[] own = Generics.ArgumentsOf(method.Generic)[ofType.Length..];
                bool Suits(Type[] arguments) => Suit(method, [.. ofType, .. arguments]);
                if ((own.Length == 0 ? [] : isGeneric ? StandIns.FromRow(row, own, Suits) : StandIns.InRow(row, own, Suits)) is { } ofMethod)
                    Add(new Instance(method, [.. ofType, .. ofMethod]), StandIn);
            }
            if (isGeneric)
                uses.Visit(type.MakeGenericType(ofType));
        }
    }

    private void AddOwnTypes(Definition[] methods, Implementers implementers)
    {
        static bool AreConstrained(Type[] parameters) => parameters.Any(parameter => Implementers.ConstraintsOf(parameter).Length > 0);
        IEnumerable<Type[]> Best(Type[] parameters, Func<Type[], bool> suit)
        {
            var seen = new HashSet<string>();
            return implementers.For(parameters)
                .Where(arguments => arguments.Except(StandIns.All).Any() && !seen.Contains(Canonical.Of(arguments)) && suit(arguments) && seen.Add(Canonical.Of(arguments)))
                .Take(OwnType.Limit);
        }

        Type type = methods[0].Generic.DeclaringType;
        Type[] parameters = type?.GetGenericArguments() ?? [];
        Type[][] ofType = AreConstrained(parameters) ? [.. Best(parameters, arguments => Suit(type, arguments))] : [];
        foreach (Definition method in methods)
        {
            Type[] all = Generics.ArgumentsOf(method.Generic);
            foreach (Type[] arguments in all.Length == parameters.Length ? ofType : AreConstrained(all) ? Best(all, arguments => Suit(method, arguments)) : [])
                Add(new Instance(method, arguments), OwnType);
        }
    }

    /// <summary>For a method that still has no instantiation: any mix of the types at hand, or else the shared code.</summary>
    private void AddLastResorts(Definition[] methods, Implementers implementers)
    {
        foreach (Definition method in methods.Where(method => method.Instantiations.Count == 0))
        {
            Type[] parameters = Generics.ArgumentsOf(method.Generic);
            Type[] shared = Array.ConvertAll(parameters, parameter =>
                parameter.GenericParameterAttributes.HasFlag(GenericParameterAttributes.NotNullableValueTypeConstraint) ? typeof(int) : Canonical.Reference);
            if (implementers.For(parameters).Append(shared).FirstOrDefault(arguments => Suit(method, arguments)) is { } found)
                Add(new Instance(method, found), StandIn);
        }
    }

    private static bool Suit(Definition method, Type[] arguments) => Succeeds(() => Generics.Instantiate(method.Generic, arguments));

    private static bool Suit(Type definition, Type[] arguments) => Succeeds(() => definition.MakeGenericType(arguments));

    private static bool Succeeds(Action instantiate)
    {
        try
        {
            instantiate();
            return true;
        }
        catch (Exception)
        {
            // The runtime is the judge of constraints, and this is how it says no.
            return false;
        }
    }
}
