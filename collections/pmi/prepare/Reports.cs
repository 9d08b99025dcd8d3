// What the preparer tells jit-replay. Each report is written at once, since the next step may end the process.
using System;
using System.IO;
using System.Text;
using Microsoft.Win32.SafeHandles;

namespace JitReplay.Driver;

internal sealed class Reports(string progressPath, string notesPath)
{
    private const int Finished = int.MaxValue;

    private readonly SafeFileHandle progress = File.OpenHandle(progressPath, FileMode.Open, FileAccess.Write, FileShare.ReadWrite);
    private readonly SafeFileHandle notes = File.OpenHandle(notesPath, FileMode.Open, FileAccess.Write, FileShare.ReadWrite);

    public void Begin(int step) => RandomAccess.Write(progress, BitConverter.GetBytes(step), 0);

    public void Finish() => Begin(Finished);

    /// <summary>Adds a line in the form of a plan's.</summary>
    public void Note(params string[] fields) =>
        RandomAccess.Write(notes, Encoding.UTF8.GetBytes(Plan.Line(fields)), RandomAccess.GetLength(notes));
}
