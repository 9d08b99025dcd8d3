// JitDisasm prints the class of an allocation as an address, which only the process that compiled it can name.
using System;
using System.IO;
using System.Runtime.InteropServices;

namespace JitReplay.Driver;

internal static class AllocatedTypes
{
    /// <summary>Notes each line of the listing that loads a class's handle for an allocation helper.</summary>
    public static unsafe void Name(string listing, Reports reports)
    {
        // The JIT prints through the C library, which holds back the last lines.
        ((delegate* unmanaged<nint, int>)NativeLibrary.GetExport(NativeLibrary.GetMainProgramHandle(), "fflush"))(0);
        using var reader = new StreamReader(new FileStream(listing, FileMode.Open, FileAccess.Read, FileShare.ReadWrite));
        (int Line, string Digits) load = default;
        for (int number = 0; reader.ReadLine() is { } line; number++)
        {
            string[] words = line.Split([' ', ',', '[', ']'], StringSplitOptions.RemoveEmptyEntries);
            if (words is ["call", string helper] && load.Digits is not null && IsAllocator(helper))
            {
                Type type = Type.GetTypeFromHandle(RuntimeTypeHandle.FromIntPtr((nint)Convert.ToInt64(load.Digits, 16)));
                reports.Note(Plan.Allocated, listing, $"{load.Line}", type.IsValueType ? "value" : "class", Spelling.Of(type));
            }
            if (words is ["mov", "rdi", ['0', 'x', ..] digits])
                load = (number, digits);
            else if (words is ["call", ..] or [_, "rdi" or "edi", ..] || line.StartsWith("G_M", StringComparison.Ordinal))
                load = default;
        }
    }

    private static bool IsAllocator(string helper) =>
        helper.StartsWith("CORINFO_HELP_NEW", StringComparison.Ordinal) || helper.StartsWith("CORINFO_HELP_BOX", StringComparison.Ordinal);
}
