// Takes the steps of a plan, in order.
using System;
using System.Collections.Generic;
using System.IO;
using System.Reflection;
using System.Runtime.CompilerServices;

namespace JitReplay.Driver;

internal sealed class Preparer(Reports reports)
{
    private readonly Loader loader = new(name => reports.Note(Plan.Missing, name));
    private readonly List<string> modules = new();
    private int steps;
    private bool namesTypes;

    public static void Run(string planPath, Reports reports)
    {
        WarmUp.Run(reports);
        var preparer = new Preparer(reports);
        foreach (string line in File.ReadLines(planPath))
            preparer.Obey(line.Split('\t'));
        reports.Finish();
        if (preparer.namesTypes)
            AllocatedTypes.Name(Environment.GetEnvironmentVariable("DOTNET_JitStdOutFile"), reports);
    }

    private void Obey(string[] fields)
    {
        switch (fields[0])
        {
            case Plan.Subject or Plan.Reference:
                loader.Places.Add(Plan.Decode(fields[1]));
                break;
            case Plan.Initializer:
                loader.Initializers[Plan.Decode(fields[1])] = int.Parse(fields[2]);
                break;
            case Plan.Module:
                modules.Add(Plan.Decode(fields[1]));
                break;
            case Plan.RunCode:
                loader.RunsCode = true;
                break;
            case Plan.NameTypes:
                namesTypes = true;
                break;
            case Plan.Compile or Plan.Construct:
                reports.Begin(steps++);
                Take(fields);
                break;
        }
    }

    private void Take(string[] step)
    {
        try
        {
            MethodBase definition = Generics.Definition(ModuleAt(step[1]), int.Parse(step[2]));
            var words = new Queue<string>(step[3].Split(' ', StringSplitOptions.RemoveEmptyEntries));
            var arguments = new List<Type>();
            while (words.Count > 0)
                arguments.Add(ReadType(words));
            MethodBase method = Generics.Instantiate(definition, arguments.ToArray());
            if (step[0] == Plan.Compile)
                Compile(method, arguments.ToArray());
            else if (method.DeclaringType is { } type)
                RuntimeHelpers.RunClassConstructor(type.TypeHandle);
            else
                RuntimeHelpers.RunModuleConstructor(method.Module.ModuleHandle);
        }
        catch (Exception problem) when (step[0] == Plan.Compile)
        {
            reports.Note([Plan.Failed, step[1], step[2], .. Plan.Cause(problem)]);
        }
        catch (TypeInitializationException problem)
        {
            // The message of the exception within is the user's, and may hold anything.
            reports.Note(Plan.Warning, $"the static constructor of {problem.TypeName} threw {problem.InnerException?.GetType()}");
        }
        catch (Exception)
        {
            // The step that compiles this constructor fails in the same way, and says why.
        }
    }

    public static void Compile(MethodBase method, Type[] arguments)
    {
        // A virtual method has no entry point until one is asked for, and PrepareMethod passes over such a method.
        if (method.IsVirtual)
            method.MethodHandle.GetFunctionPointer();
        RuntimeHelpers.PrepareMethod(method.MethodHandle, Array.ConvertAll(arguments, argument => argument.TypeHandle));
    }

    private Module ModuleAt(string number) => loader.Load(modules[int.Parse(number)]).ManifestModule;

    private Type ReadType(Queue<string> words)
    {
        string word = words.Dequeue();
        if (word == Plan.Vector)
            return ReadType(words).MakeArrayType();
        if (word == Plan.Pointer)
            return ReadType(words).MakePointerType();
        if (word[0] == Plan.Array)
            return ReadType(words).MakeArrayType(int.Parse(word[1..]));
        string[] parts = word.Split('.');
        Type type = ModuleAt(parts[0]).ResolveType(int.Parse(parts[1]));
        return type.IsGenericTypeDefinition
            ? type.MakeGenericType(Array.ConvertAll(type.GetGenericArguments(), _ => ReadType(words)))
            : type;
    }
}
