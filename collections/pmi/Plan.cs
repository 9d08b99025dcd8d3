// A plan is lines of fields with tabs between them. The first field is one of the kinds below. jit-replay reads the
// planner's lines, and gives the preparer those about loading, followed by the steps that are still to be taken.
//
// ASSEMBLY and MODULE count the `module` lines, of which the first are the subjects. TYPES are the type arguments of
// a method's type and then its own, in prefix notation with spaces: MODULE.TOKEN and its arguments, or a shape and its
// element.
using System;
using System.Text;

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

    /// <summary>ASSEMBLY TOKEN NAME DIGEST: a method definition. One without IL, such as a P/Invoke, has no digest.</summary>
    public const string Method = "method";
    /// <summary>ASSEMBLY TOKEN TYPES: a step that compiles a method.</summary>
    public const string Compile = "compile";
    /// <summary>ASSEMBLY TOKEN TYPES: a step that runs a static constructor.</summary>
    public const string Construct = "construct";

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
