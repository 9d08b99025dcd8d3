// Loads the very files that were named. The default load context would substitute the framework's assembly of the
// same name, so each folder gets a context of its own.
using System;
using System.Collections.Generic;
using System.IO;
using System.Reflection;
using System.Runtime.InteropServices;
using System.Runtime.Loader;

namespace JitReplay.Driver;

internal sealed class Loader(Action<string> reportMissing)
{
    public const string CoreLibrary = "System.Private.CoreLib";

    public static readonly string Framework = Path.GetDirectoryName(typeof(object).Assembly.Location);

    private static readonly int FrameworkMajor = typeof(object).Assembly.GetName().Version.Major;

    private readonly Dictionary<string, FolderContext> contexts = new();
    private readonly Dictionary<string, Assembly> assemblies = new();
    private readonly Dictionary<Assembly, string> paths = new();

    /// <summary>The subjects, and then the references.</summary>
    public List<string> Places { get; } = new();

    /// <summary>For each file with a module initialiser, the offset of that method's flags.</summary>
    public Dictionary<string, int> Initializers { get; } = new();

    /// <summary>Whether module initialisers run, and native libraries beside the assemblies may be loaded.</summary>
    public bool RunsCode { get; set; }

    public static string FolderOf(string place) => Directory.Exists(place) ? place : Path.GetDirectoryName(place);

    public string PathOf(Assembly assembly) => paths.GetValueOrDefault(assembly) ?? assembly.Location;

    public Assembly Load(string path)
    {
        if (!assemblies.TryGetValue(path, out Assembly assembly))
        {
            assemblies[path] = assembly = LoadAnew(path);
            paths.TryAdd(assembly, path);
        }
        return assembly;
    }

    private Assembly LoadAnew(string path)
    {
        string folder = Path.GetDirectoryName(path);
        if (Path.GetFileNameWithoutExtension(path) == CoreLibrary)
            return typeof(object).Assembly;
        if (folder == Framework)
            return AssemblyLoadContext.Default.LoadFromAssemblyPath(path);
        if (!contexts.TryGetValue(folder, out FolderContext context))
            contexts[folder] = context = new FolderContext(this, folder);
        return !RunsCode && Initializers.TryGetValue(path, out int offset)
            ? context.LoadFromStream(WithoutInitializer(path, offset))
            : context.LoadFromAssemblyPath(path);
    }

    /// <summary>
    /// The runtime runs a module's initialiser before it compiles any of its methods. Without the flags that mark it,
    /// the initialiser is a static method like any other: it is compiled, and nothing calls it.
    /// </summary>
    private static MemoryStream WithoutInitializer(string path, int offset)
    {
        const MethodAttributes Marks = MethodAttributes.SpecialName | MethodAttributes.RTSpecialName;
        byte[] image = File.ReadAllBytes(path);
        MemoryMarshal.AsRef<ushort>(image.AsSpan(offset)) &= unchecked((ushort)~Marks);
        return new MemoryStream(image);
    }

    /// <summary>A dependency among the named files and the references or, failing that, beside one of those.</summary>
    private Assembly FindElsewhere(string file)
    {
        string place = Places.Find(place => Path.GetFileName(place) == file && File.Exists(place))
            ?? Places.Find(place => File.Exists(Path.Combine(FolderOf(place), file)));
        return place is null ? null : Load(Path.Combine(FolderOf(place), file));
    }

    private Assembly Resolve(AssemblyName wanted, string folder)
    {
        string name = wanted.Name;
        if (name == CoreLibrary || name.EndsWith(".resources", StringComparison.Ordinal))
            return null;
        string file = name + ".dll";
        string sibling = Path.Combine(folder, file);
        bool isFramework = File.Exists(Path.Combine(Framework, file));
        // The assemblies of another runtime need their own CoreLib, so ours stand in for them.
        bool isOtherRuntime = isFramework && File.Exists(Path.Combine(folder, CoreLibrary + ".dll"));
        if (File.Exists(sibling) && (!isOtherRuntime || Places.Contains(sibling)))
            return Load(sibling);
        // A library that was built for a later .NET gets this one's assembly, and fails only where it uses something new.
        if (isFramework)
            return wanted.Version?.Major > FrameworkMajor ? AssemblyLoadContext.Default.LoadFromAssemblyPath(Path.Combine(Framework, file)) : null;
        Assembly found = FindElsewhere(file);
        if (found is null)
            reportMissing(name);
        return found;
    }

    private sealed class FolderContext(Loader loader, string folder) : AssemblyLoadContext
    {
        protected override Assembly Load(AssemblyName name) => loader.Resolve(name, folder);

        /// <summary>Preparing a P/Invoke loads its library, whose constructors would run.</summary>
        protected override nint LoadUnmanagedDll(string name)
        {
            foreach (string file in new[] { name, $"{name}.so", $"lib{name}", $"lib{name}.so" })
            {
                if (!loader.RunsCode && File.Exists(Path.Combine(folder, file)))
                    throw new DllNotFoundException($"it needs {file} loaded, which would run that library's code");
            }
            return 0;
        }
    }
}
