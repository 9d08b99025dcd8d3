// Runs an interface call with one class until it reaches tier 1, where RyuJIT tests for that class and inlines the callee.
using System.Runtime.CompilerServices;
using System.Threading;

IShape shape = new Square();
// The runtime compiles in the background, and each tier waits for a quiet spell. There is a tier with probes between.
for (int round = 0; round < 12; round++)
{
    for (int count = 0; count < 500; count++)
        Guarded.Measure(shape, count);
    Thread.Sleep(150);
}

public interface IShape
{
    int Area(int side);
}

public class Square : IShape
{
    public int Area(int side) => side ^ 0x1234567;
}

public static class Guarded
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Measure(IShape shape, int side) => shape.Area(side) + 1;
}
