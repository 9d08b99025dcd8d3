// Loads the very files that were named. The default load context would substitute the framework's assembly of the
// same name, so each folder gets a context of its own.
using System;
using System.Collections.Generic;
using System.IO;
using System.Reflection;
using System.Runtime.Loader;

internal sealed class Loader
{
    public const string CoreLibrary = "System.Private.CoreLib";

    private static readonly string Framework = Path.GetDirectoryName(typeof(object).Assembly.Location);

    private readonly Dictionary<string, FolderContext> contexts = new();
    private readonly List<string> places = new();
    private readonly Reports reports;

    public Loader(string[] filesAndMvids, string[] references, Reports reports)
    {
        this.reports = reports;
        for (int index = 0; index < filesAndMvids.Length; index += 2)
            places.Add(filesAndMvids[index]);
        places.AddRange(references);
    }

    /// <summary>Returns null, with a report, unless the assembly that loads has this MVID.</summary>
    public Assembly LoadExactly(string path, Guid mvid)
    {
        try
        {
            Assembly assembly = mvid == typeof(object).Module.ModuleVersionId ? typeof(object).Assembly : Load(path);
            if (assembly.ManifestModule.ModuleVersionId == mvid)
                return assembly;
            reports.Note("error", $"the runtime loaded {assembly.Location} in place of {path}: their MVIDs differ");
        }
        catch (Exception problem)
        {
            reports.Note("error", $"cannot load {path}: {problem.Message}");
        }
        return null;
    }

    private Assembly Load(string path)
    {
        string folder = Path.GetDirectoryName(path);
        if (folder == Framework)
            return AssemblyLoadContext.Default.LoadFromAssemblyPath(path);
        if (!contexts.TryGetValue(folder, out FolderContext context))
            contexts[folder] = context = new FolderContext(this, folder);
        return context.LoadFromAssemblyPath(path);
    }

    /// <summary>A dependency among the named files and the references, or beside one of those.</summary>
    private Assembly FindElsewhere(string file, bool looksBeside)
    {
        foreach (string place in places)
        {
            string folder = Directory.Exists(place) ? place : Path.GetDirectoryName(place);
            string path = Path.Combine(folder, file);
            if ((looksBeside || path == place) && File.Exists(path))
                return Load(path);
        }
        return null;
    }

    private sealed class FolderContext(Loader loader, string folder) : AssemblyLoadContext
    {
        protected override Assembly Load(AssemblyName name)
        {
            string file = name.Name + ".dll", sibling = Path.Combine(folder, file);
            bool isFramework = File.Exists(Path.Combine(Framework, file));
            // The assemblies of another runtime need their own CoreLib, so ours stand in for them.
            bool isOtherRuntime = isFramework && File.Exists(Path.Combine(folder, CoreLibrary + ".dll"));
            if (name.Name == CoreLibrary || name.Name.EndsWith(".resources", StringComparison.Ordinal))
                return null;
            if (File.Exists(sibling) && (!isOtherRuntime || loader.places.Contains(sibling)))
                return LoadFromAssemblyPath(sibling);
            if (isFramework)
                return null;
            Assembly found = loader.FindElsewhere(file, looksBeside: false) ?? loader.FindElsewhere(file, looksBeside: true);
            if (found is null)
                loader.reports.Note("missing", name.Name);
            return found;
        }
    }
}
