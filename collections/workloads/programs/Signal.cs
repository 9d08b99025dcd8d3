// Signal processing: a recursive filter, a fast Fourier transform and running statistics.
using System;

namespace Workloads;

readonly struct Complex(double real, double imaginary)
{
    public readonly double Real = real, Imaginary = imaginary;

    public double Power => Real * Real + Imaginary * Imaginary;

    // The square root of a number on the upper half of the unit circle.
    public Complex HalfTurn => new(Math.Sqrt((1 + Real) / 2), Math.Sqrt((1 - Real) / 2));

    public static Complex operator +(Complex a, Complex b) => new(a.Real + b.Real, a.Imaginary + b.Imaginary);
    public static Complex operator -(Complex a, Complex b) => new(a.Real - b.Real, a.Imaginary - b.Imaginary);
    public static Complex operator *(Complex a, Complex b) =>
        new(a.Real * b.Real - a.Imaginary * b.Imaginary, a.Real * b.Imaginary + a.Imaginary * b.Real);
}

struct Biquad
{
    public float B0, B1, B2, A1, A2;
    Duo<float, float> delayed;

    public float Next(float sample)
    {
        float output = B0 * sample + delayed.First;
        delayed = new(B1 * sample - A1 * output + delayed.Second, B2 * sample - A2 * output);
        return output;
    }
}

struct Statistics
{
    public int Count, Peak;
    public double Mean, Squares, Largest;

    public readonly double Variance => Squares / Count;

    public void Add(double value)
    {
        if (value > Largest) (Largest, Peak) = (value, Count);
        double surprise = value - Mean;
        Mean += surprise / ++Count;
        Squares += surprise * (value - Mean);
    }
}

static class Signal
{
    const int Samples = 1024;

    static void Synthesise(Slice<Complex> samples, ref Dice dice)
    {
        Biquad lowPass = new() { B0 = 0.0675f, B1 = 0.135f, B2 = 0.0675f, A1 = -1.143f, A2 = 0.4128f };
        Complex tone = new(1, 0), step = new(0.96, 0.28);
        foreach (ref Complex sample in samples)
        {
            sample = new(lowPass.Next((float)(tone.Real + dice.Between(-1, 1))), 0);
            tone *= step;
        }
    }

    static void ReverseIndexBits(Slice<Complex> values)
    {
        for (int i = 1, reversed = 0; i < values.Length; i++)
        {
            int bit = values.Length >> 1;
            for (; (reversed & bit) != 0; bit >>= 1) reversed ^= bit;
            reversed |= bit;
            if (i < reversed) values.Swap(i, reversed);
        }
    }

    static void Butterflies(Slice<Complex> even, Slice<Complex> odd, Complex root)
    {
        Complex twiddle = new(1, 0);
        for (int i = 0; i < even.Length; i++)
        {
            Complex a = even[i], b = odd[i] * twiddle;
            even[i] = a + b;
            odd[i] = a - b;
            twiddle *= root;
        }
    }

    static void Transform(Slice<Complex> values)
    {
        ReverseIndexBits(values);
        Complex root = new(-1, 0);
        for (int half = 1; half < values.Length; half *= 2, root = root.HalfTurn)
        {
            for (Slice<Complex> rest = values; !rest.IsEmpty; rest = rest.Skip(2 * half)) Butterflies(rest.Take(half), rest.Skip(half), root);
        }
    }

    static Statistics Spectrum(Slice<Complex> values)
    {
        Statistics statistics = default;
        foreach (Complex value in values.Take(values.Length / 2)) statistics.Add(value.Power);
        return statistics;
    }

    public static void Run(int scale)
    {
        Dice dice = new(4);
        Complex[] samples = new Complex[Samples];
        Statistics spectrum = default;
        for (int round = 0; round < 10 * scale; round++)
        {
            Synthesise(samples, ref dice);
            Transform(samples);
            spectrum = Spectrum(samples);
        }
        Program.Print("signal", spectrum.Peak, spectrum.Mean, spectrum.Variance);
    }
}
