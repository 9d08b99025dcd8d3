// Takes the host and the framework out of a single-file .NET program, so that they can run other programs.
// Usage: Unbundle PACKAGE.tgz FOLDER, where the program is the largest file in the package.
using System;
using System.Formats.Tar;
using System.IO;
using System.IO.Compression;

// In the host, the offset of the bundle's manifest comes just before this signature.
byte[] signature = Convert.FromHexString("8b1202b96a612038727b930214d7a03213f5b9e6efae3318ee3b2dce24b36aae");
const int ConfigurationBytes = 40;

byte[] program = LargestFile(args[0]);
int manifestPointer = program.AsSpan().IndexOf(signature) - sizeof(long);
using BinaryReader manifest = new(new MemoryStream(program));
manifest.BaseStream.Position = BitConverter.ToInt64(program, manifestPointer);
long version = manifest.ReadInt64();
int files = manifest.ReadInt32();
manifest.ReadString();
manifest.ReadBytes(ConfigurationBytes);

int hostEnd = program.Length;
for (int i = 0; i < files; i++)
{
    int offset = (int)manifest.ReadInt64();
    int size = (int)manifest.ReadInt64();
    int compressedSize = (int)manifest.ReadInt64();
    manifest.ReadByte();
    string name = manifest.ReadString();
    hostEnd = Math.Min(hostEnd, offset);
    if (!name.StartsWith("System.") || name.Contains('/')) continue;
    using Stream content = compressedSize == 0
        ? new MemoryStream(program, offset, size)
        : new DeflateStream(new MemoryStream(program, offset, compressedSize), CompressionMode.Decompress);
    using FileStream file = File.Create(Path.Combine(args[1], name));
    content.CopyTo(file);
}

// The host finds the native libraries that are linked into it only if it has a bundle. This one holds just the runtime's
// configuration, so that assemblies are taken from beside the host.
const byte RuntimeConfiguration = 4;
byte[] configuration = """{"runtimeOptions":{"configProperties":{"System.Globalization.Invariant":true}}}"""u8.ToArray();
BitConverter.TryWriteBytes(program.AsSpan(manifestPointer), (long)hostEnd + configuration.Length);
using BinaryWriter host = new(File.Create(Path.Combine(args[1], "host")));
host.Write(program, 0, hostEnd);
host.Write(configuration);
host.Write(version);
host.Write(1);
host.Write("bundle");
// Where the dependency list and the configuration are, and the flags.
foreach (long field in new long[] { 0, 0, hostEnd, configuration.Length, 0 }) host.Write(field);
// The one file's offset, size and compressed size.
foreach (long field in new long[] { hostEnd, configuration.Length, 0 }) host.Write(field);
host.Write(RuntimeConfiguration);
host.Write("azmcp.runtimeconfig.json");

static byte[] LargestFile(string package)
{
    byte[] largest = [];
    using TarReader archive = new(new GZipStream(File.OpenRead(package), CompressionMode.Decompress));
    while (archive.GetNextEntry() is { } entry)
    {
        if (entry.Length <= largest.Length) continue;
        largest = new byte[entry.Length];
        entry.DataStream.ReadExactly(largest);
    }
    return largest;
}
