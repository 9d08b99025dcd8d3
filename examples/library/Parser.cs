// The library of the README and of docs/guides/library-authors.md. Defining CHANGED stands for a pull request.
using System;

public readonly record struct Token(int Start, int Hash);

public sealed class Parser
{
    static readonly int[] Weights = new int[256];
    Token last;
    public object Trace;

    public int Scan(ReadOnlySpan<byte> text)
    {
        int[] weights = Weights;
#if CHANGED
        if (weights.Length < 255) return 0;
#else
        if (weights.Length < 256) return 0;
#endif
        int hash = 0;
        for (int i = 0; i < text.Length; i++)
        {
            hash = Mix(hash + weights[text[i]]);
            if (text[i] == ' ') Emit(new Token(i, hash));
        }
        return hash;
    }

    void Emit(Token token)
    {
        last = token;
#if CHANGED
        Trace = token;
#endif
    }

#if CHANGED
    static int Mix(int hash) { try { return checked(hash * 31); } catch (OverflowException) { return 1; } }
#else
    static int Mix(int hash) => hash * 31;
#endif
}
