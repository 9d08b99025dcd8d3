// Follows IL to the instantiations of the subjects' generics that it leads to.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;

namespace JitReplay.Driver;

internal readonly record struct Instance(Definition Definition, Type[] Arguments);

internal sealed class Uses(Subject[] subjects)
{
    private readonly Dictionary<Module, Subject> byModule = subjects.ToDictionary(subject => subject.Module);
    private readonly HashSet<Type> seenTypes = new();
    private readonly HashSet<(Module, int)> seenTokens = new();
    private readonly Dictionary<(string Name, int Arity), Dispatch> dispatches = new();

    /// <summary>Methods that some IL names, or that a call of a generic virtual method may reach.</summary>
    public Queue<Instance> Called { get; } = new();

    /// <summary>The methods of instantiated types, which anyone who gets hold of an object can call.</summary>
    public Queue<Instance> Members { get; } = new();

    /// <summary>The subjects' types that were met, none with an open parameter.</summary>
    public List<Type> OwnTypes { get; } = new();

    public void Walk(Instance instance)
    {
        (Definition definition, Type[] arguments) = instance;
        Module module = definition.Subject.Module;
        int ofType = definition.Generic?.DeclaringType?.GetGenericArguments().Length ?? 0;
        foreach (int token in definition.Body?.Specs.Distinct() ?? [])
        {
            try
            {
                if (arguments.Length > 0 || seenTokens.Add((module, token)))
                    Visit(module.ResolveMember(token, arguments[..ofType], arguments[ofType..]));
            }
            catch (Exception)
            {
                // The JIT meets the same problem if the code can be reached, and then it is reported.
            }
        }
    }

    public void Visit(Type type)
    {
        if (type is null || type.ContainsGenericParameters || !seenTypes.Add(type))
            return;
        Visit(type.GetElementType());
        Array.ForEach(type.GenericTypeArguments, Visit);
        if (type.HasElementType || type.IsFunctionPointer || !byModule.TryGetValue(type.Module, out Subject subject))
            return;
        OwnTypes.Add(type);
        foreach (Definition definition in subject.MethodsOf(type).Where(definition => definition.Generic is not null))
        {
            if (!definition.Generic.IsGenericMethod)
                Members.Enqueue(new Instance(definition, type.GenericTypeArguments));
            else if (definition.Generic.IsVirtual)
                DispatchOf(definition.Generic).AddTarget(new Instance(definition, type.GenericTypeArguments));
        }
        Visit(type.BaseType);
        Array.ForEach(type.GetInterfaces(), Visit);
    }

    private void Visit(MemberInfo member)
    {
        if (member is not MethodBase { ContainsGenericParameters: false } method)
        {
            Visit(member as Type);
            return;
        }
        Type[] arguments = Generics.ArgumentsOf(method);
        if (byModule.GetValueOrDefault(method.Module)?.Find(method) is { Generic: not null } definition)
            Called.Enqueue(new Instance(definition, arguments));
        if (method.IsVirtual && method.IsGenericMethod)
            DispatchOf(method).AddCall(method.GetGenericArguments());
        Visit(method.DeclaringType);
        Array.ForEach(arguments, Visit);
    }

    /// <summary>An explicit implementation has its interface's name before its own.</summary>
    private Dispatch DispatchOf(MethodBase method)
    {
        var key = (method.Name[(method.Name.LastIndexOf('.') + 1)..], method.GetGenericArguments().Length);
        return dispatches.GetValueOrDefault(key) ?? (dispatches[key] = new Dispatch(Called));
    }

    /// <summary>The generic virtual methods of one name, each of which any call by that name is taken to reach.</summary>
    private sealed class Dispatch(Queue<Instance> called)
    {
        private readonly List<Instance> targets = new();
        private readonly List<Type[]> calls = new();
        private readonly HashSet<string> seenCalls = new();

        public void AddTarget(Instance target)
        {
            targets.Add(target);
            calls.ForEach(call => Join(target, call));
        }

        public void AddCall(Type[] call)
        {
            if (!seenCalls.Add(Canonical.Of(call)))
                return;
            calls.Add(call);
            targets.ForEach(target => Join(target, call));
        }

        private void Join(Instance target, Type[] call) => called.Enqueue(target with { Arguments = [.. target.Arguments, .. call] });
    }
}
