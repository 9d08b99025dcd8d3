// Takes the preparer down each of its paths once, before the first method that counts.
//
// Code is compiled differently once a class that it uses is initialised, and the preparer initialises framework classes
// as it goes: on its first exception, for example. Two recordings can be compared only if each of their methods finds
// the same classes initialised, wherever the file is and whatever came before it.
using System;
using System.Buffers;
using System.IO;
using System.Reflection;
using System.Runtime.Loader;

namespace JitReplay.Driver;

internal static class WarmUp
{
    private const string Ignored = "warm-up";

    public static void Run(Reports reports)
    {
        ArrayPool<byte>.Shared.Return(ArrayPool<byte>.Shared.Rent(1));
        ArrayPool<char>.Shared.Return(ArrayPool<char>.Shared.Rent(1));
        string self = typeof(WarmUp).Assembly.Location;
        new AssemblyLoadContext(Ignored).LoadFromStream(new MemoryStream(File.ReadAllBytes(self)));
        var context = new AssemblyLoadContext(Ignored);
        Module module = context.LoadFromAssemblyPath(self).ManifestModule;
        try
        {
            context.LoadFromAssemblyName(new AssemblyName(Ignored));
        }
        catch (Exception problem)
        {
            reports.Note([Ignored, $"{problem.HResult}: {problem.Message}", .. Plan.Cause(problem)]);
        }
        Type[] arguments = [typeof(int).MakePointerType().MakeArrayType(), typeof(int).MakeArrayType(2)];
        MethodInfo method = module.ResolveType(typeof(Sample<>).MetadataToken).GetMethod(nameof(Sample<>.Method));
        Preparer.Compile(Generics.Instantiate(Generics.Definition(module, method.MetadataToken), arguments), arguments);
    }

    private class Sample<T>
    {
        public virtual void Method<U>() { }
    }
}
