// A small IL assembler, for what C# cannot say.
using System.Globalization;
using System.Reflection.Emit;

namespace Conformance;

// Statements end at `;` or a line break. `name:` is a label and `$n` is the nth operand object. The directives are
// .local, .pinned, .try, .catch, .filter, .accept (the filter's handler), .finally, .fault and .end.
sealed class Assembler(ILGenerator il, object[] operands)
{
    static readonly ModuleBuilder Module = AssemblyBuilder.DefineDynamicAssembly(new("Emitted"), AssemblyBuilderAccess.Run).DefineDynamicModule("Emitted");

    static readonly Dictionary<string, OpCode> Codes =
        typeof(OpCodes).GetFields().Select(field => (OpCode)field.GetValue(null)).ToDictionary(code => code.Name);

    static readonly Dictionary<string, Type> Primitives = new()
    {
        ["i1"] = typeof(sbyte), ["u1"] = typeof(byte), ["i2"] = typeof(short), ["u2"] = typeof(ushort), ["i4"] = typeof(int), ["u4"] = typeof(uint),
        ["i8"] = typeof(long), ["u8"] = typeof(ulong), ["i"] = typeof(nint), ["u"] = typeof(nuint), ["r4"] = typeof(float), ["r8"] = typeof(double),
        ["object"] = typeof(object), ["string"] = typeof(string), ["i4&"] = typeof(int).MakeByRefType(), ["Exception"] = typeof(Exception),
    };

    static int methods;

    readonly Dictionary<string, Label> labels = [];

    public static T Compile<T>(string source, params object[] operands) where T : Delegate
    {
        var (result, parameters) = Signature<T>();
        TypeBuilder type = Module.DefineType($"Emitted.Method{methods++}", TypeAttributes.Public);
        MethodBuilder method = type.DefineMethod("Run", MethodAttributes.Public | MethodAttributes.Static, result, parameters);
        new Assembler(method.GetILGenerator(), operands).Assemble(source);
        return type.CreateType().GetMethod("Run").CreateDelegate<T>();
    }

    // As a dynamic method, which has no metadata and may use this assembly's private members.
    public static T Dynamic<T>(string source, params object[] operands) where T : Delegate
    {
        var (result, parameters) = Signature<T>();
        DynamicMethod method = new($"Emitted{methods++}", result, parameters, typeof(Assembler).Module, skipVisibility: true);
        new Assembler(method.GetILGenerator(), operands).Assemble(source);
        return method.CreateDelegate<T>();
    }

    public static (Type Result, Type[] Parameters) Signature<T>() where T : Delegate
    {
        MethodInfo invoke = typeof(T).GetMethod("Invoke");
        return (invoke.ReturnType, [.. invoke.GetParameters().Select(parameter => parameter.ParameterType)]);
    }

    // A method that jumps to the piece of code chosen by its first argument. Each piece must return.
    public static string Menu(IEnumerable<string> pieces)
    {
        string[] labelled = [.. pieces.Select((piece, i) => $"item{i}:; {piece}")];
        return $"ldarg.0; switch {string.Join(',', labelled.Select((_, i) => $"item{i}"))}; ldnull; throw; {string.Join(';', labelled)}";
    }

    void Assemble(string source)
    {
        foreach (string statement in source.Split([';', '\n'], StringSplitOptions.RemoveEmptyEntries | StringSplitOptions.TrimEntries))
        {
            string[] words = statement.Split(' ', 2);
            if (statement.EndsWith(':')) il.MarkLabel(LabelNamed(statement[..^1]));
            else if (statement.StartsWith('.')) Directive(words[0], words[^1]);
            else Instruction(Codes[words[0]], words[^1]);
        }
    }

    Label LabelNamed(string name) => labels.TryGetValue(name, out Label label) ? label : labels[name] = il.DefineLabel();
    object Operand(string text) => text.StartsWith('$') ? operands[int.Parse(text[1..])] : Primitives[text];

    void Directive(string name, string operand)
    {
        switch (name)
        {
            case ".local" or ".pinned": il.DeclareLocal((Type)Operand(operand), pinned: name == ".pinned"); break;
            case ".try": il.BeginExceptionBlock(); break;
            case ".catch": il.BeginCatchBlock((Type)Operand(operand)); break;
            case ".filter": il.BeginExceptFilterBlock(); break;
            case ".accept": il.BeginCatchBlock(null); break;
            case ".finally": il.BeginFinallyBlock(); break;
            case ".fault": il.BeginFaultBlock(); break;
            case ".end": il.EndExceptionBlock(); break;
            default: throw new ArgumentException($"unknown directive {name}");
        }
    }

    void Instruction(OpCode code, string operand)
    {
        switch (code.OperandType)
        {
            case OperandType.InlineNone: il.Emit(code); break;
            case OperandType.ShortInlineI or OperandType.ShortInlineVar: il.Emit(code, (byte)int.Parse(operand)); break;
            case OperandType.InlineVar: il.Emit(code, short.Parse(operand)); break;
            case OperandType.InlineI: il.Emit(code, int.Parse(operand)); break;
            case OperandType.InlineI8: il.Emit(code, long.Parse(operand)); break;
            case OperandType.ShortInlineR: il.Emit(code, float.Parse(operand, CultureInfo.InvariantCulture)); break;
            case OperandType.InlineR: il.Emit(code, double.Parse(operand, CultureInfo.InvariantCulture)); break;
            case OperandType.InlineString: il.Emit(code, operand); break;
            case OperandType.InlineBrTarget or OperandType.ShortInlineBrTarget: il.Emit(code, LabelNamed(operand)); break;
            case OperandType.InlineSwitch: il.Emit(code, [.. operand.Split(',').Select(LabelNamed)]); break;
            default: Member(code, Operand(operand)); break;
        }
    }

    void Member(OpCode code, object member)
    {
        switch (member)
        {
            case Delegate function: Member(code, function.Method); break;
            // calli takes the signature of the given method.
            case MethodInfo method when code == OpCodes.Calli:
                CallingConventions convention = method.IsStatic ? CallingConventions.Standard : CallingConventions.HasThis;
                il.EmitCalli(code, convention, method.ReturnType, [.. method.GetParameters().Select(parameter => parameter.ParameterType)], null);
                break;
            case MethodInfo method: il.Emit(code, method); break;
            case ConstructorInfo constructor: il.Emit(code, constructor); break;
            case FieldInfo field: il.Emit(code, field); break;
            default: il.Emit(code, (Type)member); break;
        }
    }
}
