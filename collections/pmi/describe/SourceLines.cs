// Reads the portable PDB that an assembly has beside it or within it. One from another build is not opened.
using System;
using System.IO;
using System.IO.Compression;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using System.Text;

namespace JitReplay.Driver;

internal static class SourceLines
{
    private static readonly Guid Sha256 = new("8829d00f-11b8-4213-878b-770e8597ac16");
    private static readonly Guid EmbeddedSource = new("0e8a571b-6926-466e-b4ad-8ab04611f5fe");

    public static void Write(Subject subject, Action<string[]> write)
    {
        try
        {
            static Stream Open(string path) => File.Exists(path) ? File.OpenRead(path) : null;
            if (!subject.Image.TryOpenAssociatedPortablePdb(subject.Path, Open, out MetadataReaderProvider provider, out _))
                return;
            MetadataReader pdb = provider.GetMetadataReader();
            foreach (DocumentHandle handle in pdb.Documents)
            {
                Document document = pdb.GetDocument(handle);
                byte[] hash = pdb.GetGuid(document.HashAlgorithm) == Sha256 ? pdb.GetBlobBytes(document.Hash) : [];
                write([Plan.Document, Plan.Encode(pdb.GetString(document.Name)), Convert.ToHexString(hash), Convert.ToHexString(Embedded(pdb, handle))]);
            }
            foreach (MethodDebugInformationHandle method in pdb.MethodDebugInformation)
                write([Plan.Lines, $"{MetadataTokens.GetToken(method.ToDefinitionHandle())}", Points(pdb.GetMethodDebugInformation(method))]);
        }
        catch (Exception problem) when (problem is BadImageFormatException or IOException or InvalidDataException or UnauthorizedAccessException)
        {
            write([Plan.BadPdb, problem.Message]);
        }
    }

    private static string Points(MethodDebugInformation method)
    {
        var text = new StringBuilder();
        foreach (SequencePoint point in method.GetSequencePoints())
        {
            if (!point.IsHidden)
                text.Append(point.Offset).Append(' ').Append(MetadataTokens.GetRowNumber(point.Document) - 1).Append(' ').Append(point.StartLine).Append(' ');
        }
        return text.ToString();
    }

    /// <summary>The blob starts with the length of the text if that is compressed, and otherwise with zero.</summary>
    private static byte[] Embedded(MetadataReader pdb, DocumentHandle document)
    {
        foreach (CustomDebugInformationHandle handle in pdb.GetCustomDebugInformation(document))
        {
            CustomDebugInformation information = pdb.GetCustomDebugInformation(handle);
            if (pdb.GetGuid(information.Kind) != EmbeddedSource)
                continue;
            BlobReader blob = pdb.GetBlobReader(information.Value);
            bool isCompressed = blob.ReadInt32() != 0;
            byte[] content = blob.ReadBytes(blob.RemainingBytes);
            return isCompressed ? Inflate(content) : content;
        }
        return [];
    }

    private static byte[] Inflate(byte[] content)
    {
        var text = new MemoryStream();
        new DeflateStream(new MemoryStream(content), CompressionMode.Decompress).CopyTo(text);
        return text.ToArray();
    }
}
