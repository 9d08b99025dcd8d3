// Reads the portable PDB that an assembly has beside it or within it. One from another build is not opened.
using System;
using System.Collections.Generic;
using System.IO;
using System.IO.Compression;
using System.Linq;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;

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
            Dictionary<MethodDefinitionHandle, string> borrowed = StateMachineStarts(subject.Image.GetMetadataReader(), pdb);
            foreach (MethodDebugInformationHandle handle in pdb.MethodDebugInformation)
            {
                MethodDefinitionHandle method = handle.ToDefinitionHandle();
                string points = string.Concat(Statements(pdb, method).Select(point => Spell(point.Offset, point)));
                write([Plan.Lines, $"{MetadataTokens.GetToken(method)}", points == "" ? borrowed.GetValueOrDefault(method, "") : points]);
            }
        }
        catch (Exception problem) when (problem is BadImageFormatException or IOException or InvalidDataException or UnauthorizedAccessException)
        {
            write([Plan.BadPdb, problem.Message]);
        }
    }

    /// <summary>Of an iterator or an async method, only MoveNext has lines. Its other parts take the first of them.</summary>
    private static Dictionary<MethodDefinitionHandle, string> StateMachineStarts(MetadataReader metadata, MetadataReader pdb)
    {
        var starts = new Dictionary<MethodDefinitionHandle, string>();
        foreach (MethodDebugInformationHandle handle in pdb.MethodDebugInformation)
        {
            MethodDefinitionHandle moveNext = handle.ToDefinitionHandle();
            MethodDefinitionHandle kickoff = pdb.GetMethodDebugInformation(handle).GetStateMachineKickoffMethod();
            if (kickoff.IsNil || !Statements(pdb, moveNext).Any())
                continue;
            string start = Spell(0, Statements(pdb, moveNext).First());
            TypeDefinition machine = metadata.GetTypeDefinition(metadata.GetMethodDefinition(moveNext).GetDeclaringType());
            foreach (MethodDefinitionHandle part in machine.GetMethods().Append(kickoff))
                starts[part] = start;
        }
        return starts;
    }

    private static IEnumerable<SequencePoint> Statements(MetadataReader pdb, MethodDefinitionHandle method) =>
        pdb.GetMethodDebugInformation(method).GetSequencePoints().Where(point => !point.IsHidden);

    private static string Spell(int offset, SequencePoint point) =>
        $"{offset} {MetadataTokens.GetRowNumber(point.Document) - 1} {point.StartLine} ";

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
