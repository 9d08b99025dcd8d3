// Small real programs that lean on structs. Each prints a few deterministic lines.
// Usage: dotnet Workloads.dll [NAME | all] [SCALE]. Run time grows in proportion to SCALE (default 1).
using System;

namespace Workloads;

static class Program
{
    static readonly Duo<string, Action<int>>[] All =
    [
        new("raytracer", RayTracer.Run),
        new("nbody", NBody.Run),
        new("tokenizer", Tokenizer.Run),
        new("geometry", Geometry.Run),
        new("ledger", Ledger.Run),
        new("hashtable", Life.Run),
        new("pathfinding", Pathfinding.Run),
        new("signal", Signal.Run),
        new("image", Image.Run),
        new("queries", Queries.Run),
    ];

    static int Main(string[] arguments)
    {
        string name = arguments.Length > 0 ? arguments[0] : "all";
        int scale = 1;
        bool ran = false;
        if (arguments.Length < 2 || int.TryParse(arguments[1], out scale) && scale > 0)
        {
            foreach (var (title, run) in All)
            {
                if (name != "all" && name != title) continue;
                run(scale);
                ran = true;
            }
        }
        if (ran) return 0;

        Console.Error.Write("usage: dotnet Workloads.dll [NAME] [SCALE], where NAME is all");
        foreach (var (title, _) in All) Console.Error.Write(", " + title);
        Console.Error.WriteLine();
        return 2;
    }

    public static void Print(params object[] values) => Console.WriteLine(string.Join(' ', values));
}
