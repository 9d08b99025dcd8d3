// What the driver tells jit-replay. Each report is written at once, since the next method may end the process.
using System;
using System.IO;
using System.Text;
using Microsoft.Win32.SafeHandles;

internal sealed class Reports(string progressPath, string notesPath)
{
    private const int Finished = int.MaxValue;

    private readonly SafeFileHandle progress = File.OpenHandle(progressPath, FileMode.Open, FileAccess.Write, FileShare.ReadWrite);
    private readonly SafeFileHandle notes = File.OpenHandle(notesPath, FileMode.Open, FileAccess.Write, FileShare.ReadWrite);

    public void Begin(int method, int assembly, string name)
    {
        byte[] text = Encoding.UTF8.GetBytes(name);
        byte[] record = [.. BitConverter.GetBytes(method), .. BitConverter.GetBytes(assembly), .. BitConverter.GetBytes(text.Length), .. text];
        RandomAccess.Write(progress, record, 0);
    }

    public void Finish() => Begin(Finished, 0, "");

    public void Note(string kind, string text) =>
        RandomAccess.Write(notes, Encoding.UTF8.GetBytes($"{kind}\t{text.ReplaceLineEndings(" ").Trim()}\n"), RandomAccess.GetLength(notes));
}
