// Lists the methods of the subjects, and chooses the instantiations in which to compile them. None of their code runs.
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Text;

namespace JitReplay.Driver;

internal sealed class Planner
{
    private readonly TextWriter output;
    private readonly Loader loader;
    private readonly Dictionary<Module, int> modules = new();

    private readonly string[] globs;

    private Planner(TextWriter output, string[] globs)
    {
        this.globs = globs;
        this.output = output;
        loader = new Loader(name => Write(Plan.Missing, name));
    }

    /// <summary>With `globs`, even none, the subjects are described too.</summary>
    public static void Print(string[] arguments, string[] globs)
    {
        using var output = new StreamWriter(Console.OpenStandardOutput(), new UTF8Encoding(false), 1 << 16);
        int separator = Array.IndexOf(arguments, "--");
        new Planner(output, globs).Run(arguments[..separator].Chunk(2).ToArray(), arguments[(separator + 1)..]);
    }

    private void Run(string[][] filesAndMvids, string[] references)
    {
        AddPlaces(Plan.Subject, filesAndMvids.Select(pair => pair[0]));
        AddPlaces(Plan.Reference, references);
        foreach ((string path, int offset) in ModuleInitializers.Near(loader.Places))
        {
            loader.Initializers[path] = offset;
            Write(Plan.Initializer, Plan.Encode(path), $"{offset}");
        }
        Subject[] subjects = [.. filesAndMvids.Select(pair => LoadExactly(pair[0], Guid.Parse(pair[1])))];
        if (subjects.Contains(null))
            return;
        var instances = new Instances(subjects);
        if (subjects.Any(subject => !subject.IsPartial && subject.Definitions.Exists(definition => definition.Generic is not null)))
            instances.Choose();
        foreach (Definition definition in subjects.SelectMany(subject => subject.Definitions))
            Write(definition);
        if (instances.Shortfall() is { } shortfall)
            Write(Plan.Warning, shortfall);
        if (globs is not null)
            Array.ForEach(subjects, subject => new Description(subject, Write).Write());
    }

    private void AddPlaces(string kind, IEnumerable<string> paths)
    {
        foreach (string path in paths)
        {
            loader.Places.Add(path);
            Write(kind, Plan.Encode(path));
        }
    }

    /// <summary>Returns null, with an error, unless the assembly that loads has this MVID.</summary>
    private Subject LoadExactly(string path, Guid mvid)
    {
        try
        {
            Module module = loader.Load(path).ManifestModule;
            if (module.ModuleVersionId == mvid)
                return new Subject(NumberOf(module), module, path, globs);
            Write(Plan.Error, $"the runtime loaded {module.Assembly.Location} in place of {path}: their MVIDs differ");
        }
        catch (Exception problem)
        {
            Write(Plan.Error, $"cannot load {path}: {problem.Message}");
        }
        return null;
    }

    private void Write(Definition definition)
    {
        string[] method = [$"{definition.Subject.Number}", $"{definition.Token}"];
        Write([Plan.Method, .. method, definition.Name, definition.Body?.Digest.ToString() ?? ""]);
        foreach (Type[] arguments in definition.Instantiations)
        {
            string[] name = globs is null || arguments is [] ? [] : [Spelling.OfCode(definition.Generic, arguments)];
            Write([Plan.Compile, .. method, string.Join(' ', arguments.Select(Spell)), .. name]);
        }
        if (definition.Instantiations.Count == 0)
            Write([Plan.Failed, .. method, .. definition.Obstacle ?? ["", "no type was found that meets its constraints"]]);
    }

    private string Spell(Type type) => type switch
    {
        { IsSZArray: true } => $"{Plan.Vector} {Spell(type.GetElementType())}",
        { IsArray: true } => $"{Plan.Array}{type.GetArrayRank()} {Spell(type.GetElementType())}",
        { IsPointer: true } => $"{Plan.Pointer} {Spell(type.GetElementType())}",
        // It can only be the element of an array, and code over arrays is shared.
        { IsFunctionPointer: true } => Spell(typeof(nint)),
        _ => string.Join(' ', [$"{NumberOf(type.Module)}.{type.MetadataToken}", .. type.GenericTypeArguments.Select(Spell)]),
    };

    private int NumberOf(Module module)
    {
        if (modules.TryAdd(module, modules.Count))
            Write(Plan.Module, Plan.Encode(loader.PathOf(module.Assembly)));
        return modules[module];
    }

    private void Write(params string[] fields) => output.Write(Plan.Line(fields));
}
