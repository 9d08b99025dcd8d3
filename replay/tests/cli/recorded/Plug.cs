// A library that Host.cs must not load before it has set it up.
using System;
using System.Runtime.CompilerServices;

public class Plug
{
    [ModuleInitializer]
    internal static void Init() => Console.WriteLine("module initialiser sees " + (Environment.GetEnvironmentVariable("PLUG_MODE") ?? "NOTHING"));

    static Plug() => Console.WriteLine("static constructor");

    public static int Value() => 1;

    public class Nested { public static int Count; }
}

public interface IPlug { }

public struct PlugValue { public int Number; }
