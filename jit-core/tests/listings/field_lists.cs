// Promoted fields go straight into argument and return registers, packed where several share one.
static class FieldLists
{
    // stack accesses: 0; more with JitEnableFieldLists=0
    static int ShortsArgument(short x, short y) => Callee.Take(new Shorts { A = x, B = y, C = y, D = x }) + 1;

    // stack accesses: 0; more with JitEnableFieldLists=0
    static int FloatsArgument(float x, float y) => Callee.Take(new Floats { X = x, Y = y, Z = y, W = x }) + 1;

    // stack accesses: 0; more with JitEnableFieldLists=0
    static int ReferenceArgument(string name, int n) => Callee.Take(new Named { Name = name, Start = 1, Length = n }) + 1;

    // stack accesses: 0; more with JitEnableFieldLists=0
    static int NullableArgument(int x) => Callee.Accept(x) + 1;

    // Each field is stored once, among the arguments.
    // stack accesses: 3; more with JitEnableFieldLists=0
    static int StackArgument(object key, object value) => Callee.Take(new Entry { Key = key, Value = value, Hash = 7 }) + 1;

    // stack accesses: 0; more with JitEnableFieldLists=0
    static ThreeBytes BytesResult(ThreeBytes b) => new() { A = b.C, B = b.A, C = b.B };

    // stack accesses: 0; more with JitEnableFieldLists=0
    static ThreeFloats FloatsResult(ThreeFloats f) => new() { X = f.Z, Y = f.X, Z = f.Y };

    // stack accesses: 0; more with JitEnableFieldLists=0
    static IntAndFloat SharedRegisterResult(int count, float sum) => new() { Count = count, Sum = sum };

    // stack accesses: 0; more with JitEnableFieldLists=0
    static Ragged MixedResult(int id, double score) => new() { Tag = 3, Kind = (short)id, Id = id, Score = score };

    // stack accesses: 0; more with JitEnableFieldLists=0
    static double? NullableResult(double x) => x > 0 ? x : null;
}
