// Prints each method with IL of the named assemblies: the assembly, the token, and whether it is generic. It goes by
// reflection, where the driver of `collect --pmi` reads the metadata, so that each checks the other.
using System;
using System.IO;
using System.Linq;
using System.Reflection;

const BindingFlags Declared =
    BindingFlags.DeclaredOnly | BindingFlags.Instance | BindingFlags.Static | BindingFlags.Public | BindingFlags.NonPublic;

using var output = new StreamWriter(Console.OpenStandardOutput());
foreach (string name in args)
{
    Assembly assembly = File.Exists(name) ? Assembly.LoadFrom(name) : Assembly.Load(name);
    var members = assembly.GetTypes().SelectMany(type => type.GetMembers(Declared)).OfType<MethodBase>();
    foreach (MethodBase method in members.Concat(assembly.ManifestModule.GetMethods(Declared)).Where(method => method.GetMethodBody() is not null))
        output.WriteLine($"{assembly.GetName().Name} {method.MetadataToken} {method.IsGenericMethod || method.DeclaringType is { IsGenericType: true }}");
}
