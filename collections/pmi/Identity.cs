// Says what a file is from its metadata, without loading it.
using System;
using System.IO;
using System.Reflection.Metadata;
using System.Reflection.PortableExecutable;
using System.Text;

namespace JitReplay.Driver;

internal static class Identity
{
    public static void Print(string[] paths)
    {
        using var output = new StreamWriter(Console.OpenStandardOutput(), new UTF8Encoding(false));
        foreach (string path in paths)
            output.WriteLine(Describe(path).ReplaceLineEndings(" "));
    }

    private static string Describe(string path)
    {
        try
        {
            using var image = new PEReader(File.OpenRead(path));
            if (!image.HasMetadata)
                return "no-code\tis not a .NET assembly";
            MetadataReader metadata = image.GetMetadataReader();
            AssemblyDefinition assembly = metadata.GetAssemblyDefinition();
            string name = metadata.GetString(assembly.Name);
            Guid mvid = metadata.GetGuid(metadata.GetModuleDefinition().Mvid);
            if (IsReference(metadata, assembly))
                return "no-code\tis a reference assembly, which has no code";
            if (name == Loader.CoreLibrary && mvid != typeof(object).Module.ModuleVersionId)
                return "unusable\tbelongs to another runtime; choose that one with --dotnet";
            return $"{mvid}\t{name}";
        }
        catch (Exception problem) when (problem is IOException or UnauthorizedAccessException)
        {
            return $"unusable\tcannot be read: {problem.Message}";
        }
        catch (Exception)
        {
            return "unusable\tis not a .NET assembly";
        }
    }

    private static bool IsReference(MetadataReader metadata, AssemblyDefinition assembly)
    {
        foreach (CustomAttributeHandle handle in assembly.GetCustomAttributes())
        {
            EntityHandle constructor = metadata.GetCustomAttribute(handle).Constructor;
            if (constructor.Kind != HandleKind.MemberReference)
                continue;
            EntityHandle type = metadata.GetMemberReference((MemberReferenceHandle)constructor).Parent;
            if (type.Kind == HandleKind.TypeReference
                && metadata.StringComparer.Equals(metadata.GetTypeReference((TypeReferenceHandle)type).Name, "ReferenceAssemblyAttribute"))
                return true;
        }
        return false;
    }
}
