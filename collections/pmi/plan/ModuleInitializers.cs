// Finds the module initialisers that the loader has to disarm, since the preparer cannot read metadata.
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using System.Reflection.PortableExecutable;

namespace JitReplay.Driver;

internal static class ModuleInitializers
{
    /// <summary>A row of the MethodDef table starts with the RVA and the implementation flags (ECMA-335 II.22.26).</summary>
    private const int FlagsInRow = 6;

    /// <summary>Each file that could be loaded from these places and has an initialiser, with the offset of its flags.</summary>
    public static IEnumerable<(string Path, int Offset)> Near(List<string> places) =>
        places.Select(Loader.FolderOf).Distinct().Where(folder => folder != Loader.Framework)
            .SelectMany(folder => Directory.GetFiles(folder, "*.dll", new EnumerationOptions { AttributesToSkip = 0 }))
            .Union(places.Where(File.Exists))
            .Select(path => (Path: path, Offset: FlagsOffset(path)))
            .Where(found => found.Offset > 0);

    private static int FlagsOffset(string path)
    {
        try
        {
            using var image = new PEReader(File.OpenRead(path));
            MetadataReader metadata = image.GetMetadataReader();
            foreach (MethodDefinitionHandle handle in metadata.GetTypeDefinition(MetadataTokens.TypeDefinitionHandle(1)).GetMethods())
            {
                if (metadata.GetMethodDefinition(handle).Attributes.HasFlag(MethodAttributes.RTSpecialName))
                {
                    int table = image.PEHeaders.MetadataStartOffset + metadata.GetTableMetadataOffset(TableIndex.MethodDef);
                    return table + (MetadataTokens.GetRowNumber(handle) - 1) * metadata.GetTableRowSize(TableIndex.MethodDef) + FlagsInRow;
                }
            }
        }
        catch (Exception)
        {
            // The runtime cannot load this file either.
        }
        return 0;
    }
}
