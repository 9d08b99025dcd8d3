// Takes the driver down each of its paths once, before the first method that counts.
//
// Code is compiled differently once a class that it uses is initialised, and the driver initialises framework classes
// as it goes: on its first exception, for example. Two builds can be compared only if each of their methods finds the
// same classes initialised, wherever the file is and whatever came before it.
using System;
using System.Buffers;
using System.Reflection;
using System.Runtime.Loader;

internal static class WarmUp
{
    private const string Ignored = "warm-up";

    public static void Run(Reports reports)
    {
        ArrayPool<byte>.Shared.Return(ArrayPool<byte>.Shared.Rent(1));
        ArrayPool<char>.Shared.Return(ArrayPool<char>.Shared.Rent(1));
        var context = new AssemblyLoadContext(Ignored);
        context.LoadFromAssemblyPath(typeof(WarmUp).Assembly.Location).GetTypes();
        try
        {
            context.LoadFromAssemblyName(new AssemblyName(Ignored));
        }
        catch (Exception problem)
        {
            reports.Note(Ignored, $"{problem.HResult}: {problem.Message}");
        }
        // The constraints of these two refuse most type arguments.
        Instantiations.Of(typeof(Nullable<>));
        Instantiations.Of(typeof(Nullable).GetMethod(nameof(Nullable.Compare)), null);
    }
}
