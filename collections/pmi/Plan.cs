// A plan is lines of fields with tabs between them. The first field is one of the kinds below. jit-replay reads the
// planner's lines, and gives the preparer those about loading, followed by the steps that are still to be taken.
//
// ASSEMBLY and MODULE count the `module` lines, of which the first are the subjects. TYPES are the type arguments of
// a method's type and then its own, in prefix notation with spaces: MODULE.TOKEN and its arguments, or a shape and its
// element.
using System;
using System.Text;

namespace JitReplay.Driver;

internal static class Plan
{
    /// <summary>PATH: an assembly whose methods are compiled.</summary>
    public const string Subject = "subject";
    /// <summary>PATH: a file or folder with dependencies.</summary>
    public const string Reference = "reference";
    /// <summary>PATH OFFSET: where the file has the flags of its module initialiser.</summary>
    public const string Initializer = "initializer";
    /// <summary>PATH: an assembly that steps refer to.</summary>
    public const string Module = "module";
    /// <summary>Added by jit-replay if the assemblies' own code may run.</summary>
    public const string RunCode = "run-code";
    /// <summary>Added by jit-replay if the runtime prints listings, whose allocations are then to be named.</summary>
    public const string NameTypes = "name-types";

    /// <summary>ASSEMBLY TOKEN NAME DIGEST: a method definition. One without IL, such as a P/Invoke, has no digest.</summary>
    public const string Method = "method";
    /// <summary>ASSEMBLY TOKEN TYPES [NAME]: a step that compiles a method. A description names a generic one, up to its signature.</summary>
    public const string Compile = "compile";
    /// <summary>ASSEMBLY TOKEN TYPES: a step that runs a static constructor.</summary>
    public const string Construct = "construct";

    // Only a description has these.
    /// <summary>ASSEMBLY: it tells the JIT not to optimise.</summary>
    public const string Debug = "debug";
    /// <summary>ASSEMBLY TOKEN WORDS IMPORT: a method's traits, and the native function that it stands for.</summary>
    public const string Traits = "traits";
    /// <summary>ASSEMBLY TOKEN OFFSET KIND THROWS NAME: something that a method's IL names.</summary>
    public const string Mention = "mention";
    /// <summary>ASSEMBLY TOKEN (START END CACHE)...: the stretches of a method's IL that run on a condition. CACHE is 0 or 1.</summary>
    public const string Guards = "guards";
    /// <summary>ASSEMBLY TOKEN START END CLASS: a `try` after whose `catch` the method goes on.</summary>
    public const string Catch = "catch";
    /// <summary>ASSEMBLY NAME TYPE WORDS: a static field.</summary>
    public const string Field = "field";
    /// <summary>ASSEMBLY NAME ELEMENT BYTES: constant data.</summary>
    public const string Data = "data";
    /// <summary>ASSEMBLY PATH SHA256 CONTENT: the next source file of the PDB. The last two may be empty.</summary>
    public const string Document = "document";
    /// <summary>ASSEMBLY TOKEN (OFFSET DOCUMENT LINE)...: where each statement of a method starts.</summary>
    public const string Lines = "lines";
    /// <summary>ASSEMBLY REASON</summary>
    public const string BadPdb = "bad-pdb";

    /// <summary>LISTING LINE (value | class) NAME: the class whose handle a line of a listing loads.</summary>
    public const string Allocated = "allocated";

    /// <summary>ASSEMBLY TOKEN DEPENDENCY REASON: why a method could not be planned or compiled.</summary>
    public const string Failed = "failed";
    /// <summary>NAME: an assembly that was not found.</summary>
    public const string Missing = "missing";
    public const string Warning = "warning";
    public const string Error = "error";

    public const string Vector = "[]";
    /// <summary>Followed at once by the rank.</summary>
    public const char Array = '#';
    public const string Pointer = "*";

    /// <summary>A path may hold tabs and line ends, and must come back as it was.</summary>
    public static string Encode(string path) => Convert.ToHexString(Encoding.UTF8.GetBytes(path));

    public static string Decode(string field) => Encoding.UTF8.GetString(Convert.FromHexString(field));

    public static string Line(params string[] fields)
    {
        for (int index = 0; index < fields.Length; index++)
            fields[index] = fields[index].ReplaceLineEndings(" ").Replace('\t', ' ').Trim();
        return string.Join('\t', fields) + '\n';
    }

    /// <summary>The DEPENDENCY and REASON of a method that met this problem.</summary>
    public static string[] Cause(Exception problem)
    {
        for (Exception cause = problem; cause is not null; cause = cause.InnerException)
        {
            if (cause is System.IO.FileNotFoundException { FileName: { } fullName })
            {
                string name = fullName.Split(',')[0];
                return [name, $"it needs the assembly {name}, which was not found"];
            }
        }
        return ["", problem.Message];
    }
}
