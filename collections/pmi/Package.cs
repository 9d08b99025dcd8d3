// Takes the libraries out of a NuGet package, which is a ZIP archive.
using System;
using System.IO;
using System.IO.Compression;
using System.Linq;

namespace JitReplay.Driver;

internal static class Package
{
    private const long MaxBytes = 1L << 30;

    /// <summary>Writes the assemblies and PDBs under lib/ to the same places in the folder.</summary>
    public static void Unpack(string package, string folder)
    {
        try
        {
            using ZipArchive archive = ZipFile.OpenRead(package);
            ZipArchiveEntry[] wanted = [.. archive.Entries.Where(entry => PathOf(entry) is not null)];
            if (wanted.Sum(entry => Math.Min(entry.Length, MaxBytes + 1)) > MaxBytes)
                throw new InvalidDataException($"its libraries take more than the limit of {MaxBytes >> 20} MiB");
            foreach (ZipArchiveEntry entry in wanted)
            {
                string path = Path.Combine(folder, PathOf(entry));
                Directory.CreateDirectory(Path.GetDirectoryName(path));
                entry.ExtractToFile(path, overwrite: true);
            }
        }
        catch (Exception problem) when (problem is InvalidDataException or IOException or UnauthorizedAccessException)
        {
            Console.Error.WriteLine(problem.Message);
            Environment.Exit(1);
        }
    }

    private static string PathOf(ZipArchiveEntry entry) =>
        Uri.UnescapeDataString(entry.FullName).Split('/', '\\') is [string top, [not '.', ..] framework, string file]
        && top.Equals("lib", StringComparison.OrdinalIgnoreCase) && Path.GetExtension(file).ToLowerInvariant() is ".dll" or ".exe" or ".pdb"
            ? Path.Combine(framework.ToLowerInvariant(), file)
            : null;
}
