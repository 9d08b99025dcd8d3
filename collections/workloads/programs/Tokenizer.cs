// A tokenizer over slices of text, and a calculator with variables that parses its tokens.
using System;

namespace Workloads;

enum TokenKind : byte { End, Number, Name, Symbol }

struct Position
{
    public short Line, Column;

    public void Advance(char passed) => this = passed == '\n' ? new() { Line = (short)(Line + 1) } : this with { Column = (short)(Column + 1) };
}

readonly ref struct Token(TokenKind kind, Slice<char> text, Position start)
{
    public readonly TokenKind Kind = kind;
    public readonly Slice<char> Text = text;
    public readonly Position Start = start;

    public bool Is(char symbol) => Kind == TokenKind.Symbol && Text[0] == symbol;

    public long Number()
    {
        long value = 0;
        foreach (char digit in Text) value = checked(value * 10 + (digit - '0'));
        return value;
    }

    // The last eight characters of a name, which is as much as the calculator tells apart.
    public Symbol Name()
    {
        ulong packed = 0;
        foreach (char letter in Text) packed = packed << 8 | (byte)letter;
        return new(packed);
    }
}

readonly struct Symbol(ulong letters) : IKey<Symbol>
{
    readonly ulong letters = letters;

    public uint Hash => (uint)(letters * 0x9E3779B97F4A7C15 >> 32);
    public bool Matches(Symbol other) => letters == other.letters;
}

sealed class SyntaxError(Position at) : Exception
{
    public readonly Position At = at;
}

ref struct Scanner(Slice<char> text)
{
    Slice<char> rest = text;
    Position position;

    static bool IsDigit(char c) => (uint)(c - '0') <= 9;
    static bool IsLetter(char c) => (uint)((c | 0x20) - 'a') < 26 || c == '_';

    static TokenKind Classify(char c) => IsDigit(c) ? TokenKind.Number : IsLetter(c) ? TokenKind.Name : TokenKind.Symbol;

    static int RunLength(Slice<char> text, TokenKind kind)
    {
        int length = 1;
        while (kind != TokenKind.Symbol && length < text.Length && Classify(text[length]) == kind) length++;
        return length;
    }

    Slice<char> Consume(int length)
    {
        Slice<char> taken = rest.Take(length);
        foreach (char c in taken) position.Advance(c);
        rest = rest.Skip(length);
        return taken;
    }

    void SkipBlanks()
    {
        for (bool inComment = false; !rest.IsEmpty; Consume(1))
        {
            switch (rest[0])
            {
                case '#': inComment = true; break;
                case '\n': inComment = false; break;
                case ' ' or '\t' or '\r': break;
                default: if (!inComment) return; break;
            }
        }
    }

    public Token Next()
    {
        SkipBlanks();
        Position start = position;
        if (rest.IsEmpty) return new(TokenKind.End, rest, start);
        TokenKind kind = Classify(rest[0]);
        return new(kind, Consume(RunLength(rest, kind)), start);
    }
}

ref struct Calculator
{
    readonly HashTable<Symbol, long> variables = new();
    Scanner scanner;
    Token token;

    public Calculator(Slice<char> text)
    {
        scanner = new(text);
        token = scanner.Next();
    }

    Token Take()
    {
        Token taken = token;
        token = scanner.Next();
        return taken;
    }

    void Expect(char symbol)
    {
        if (!token.Is(symbol)) throw new SyntaxError(token.Start);
        Take();
    }

    long Primary()
    {
        Token first = Take();
        if (first.Kind == TokenKind.Number) return first.Number();
        if (first.Kind == TokenKind.Name) return variables.Find(first.Name()).Or(0);
        if (first.Is('-')) return -Primary();
        if (!first.Is('(')) throw new SyntaxError(first.Start);
        long inner = Expression(0);
        Expect(')');
        return inner;
    }

    static int Precedence(Token token) => token.Kind != TokenKind.Symbol ? 0 : token.Text[0] switch
    {
        '^' or '&' => 1,
        '+' or '-' => 2,
        '*' or '/' or '%' => 3,
        _ => 0,
    };

    static long Apply(char operation, long a, long b) => operation switch
    {
        '^' => a ^ b,
        '&' => a & b,
        '+' => a + b,
        '-' => a - b,
        '*' => a * b,
        '/' => a / b,
        _ => a % b,
    };

    long Expression(int above)
    {
        long value = Primary();
        for (int precedence; (precedence = Precedence(token)) > above;) value = Apply(Take().Text[0], value, Expression(precedence));
        return value;
    }

    public long Statements()
    {
        long last = 0;
        while (token.Kind != TokenKind.End)
        {
            Symbol name = Take().Name();
            Expect('=');
            last = Expression(0);
            variables.Slot(name) = last;
            Expect(';');
        }
        return last;
    }
}

static class Tokenizer
{
    const string Source = """
        # Compound interest, in cents.
        rate = 3 + (years & 3); years = years + 1;
        balance = (balance + 120000) * (100 + rate) / 100 % 1000000007;
        fee = -(balance % 97) + 250;   # never negative
        total = total ^ (balance - fee) * 31;

        """;

    static char[] Repeat(string text, int times)
    {
        char[] repeated = new char[text.Length * times];
        for (int i = 0; i < repeated.Length; i++) repeated[i] = text[i % text.Length];
        return repeated;
    }

    static Duo<int, int> CountTokens(Slice<char> text)
    {
        Duo<int, int> tokensAndCharacters = default;
        Scanner scanner = new(text);
        for (Token token = scanner.Next(); token.Kind != TokenKind.End; token = scanner.Next())
        {
            tokensAndCharacters.First++;
            tokensAndCharacters.Second += token.Text.Length;
        }
        return tokensAndCharacters;
    }

    static Maybe<Position> FindError(string text)
    {
        try
        {
            new Calculator(Repeat(text, 1)).Statements();
            return default;
        }
        catch (SyntaxError error) when (error.At.Line >= 0)
        {
            return error.At;
        }
    }

    public static void Run(int scale)
    {
        char[] text = Repeat(Source, 100);
        Checksum checksum = default;
        for (int i = 0; i < scale; i++) checksum.Add(new Calculator(text).Statements() + CountTokens(text).Second);
        Position error = FindError("a = 1;\nb = (a + 2;").Value;
        Program.Print("tokenizer", CountTokens(text).First, checksum.Text, error.Line, error.Column);
    }
}
