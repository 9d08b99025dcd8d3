// Image processing on byte-sized channels: blending, blurring and run-length coding.
using System.Runtime.InteropServices;

namespace Workloads;

[StructLayout(LayoutKind.Explicit)]
struct Pixel(byte r, byte g, byte b, byte a)
{
    [FieldOffset(0)] public uint Packed;
    [FieldOffset(0)] public byte R = r;
    [FieldOffset(1)] public byte G = g;
    [FieldOffset(2)] public byte B = b;
    [FieldOffset(3)] public byte A = a;

    public readonly byte Brightness => (byte)(R * 77 + G * 150 + B * 29 >> 8);
    public readonly Pixel Posterised => new() { Packed = Packed & 0xFFE0E0E0 };

    static byte Mix(byte top, byte bottom, byte alpha) => (byte)((top * alpha + bottom * (255 - alpha) + 127) / 255);
    public readonly Pixel Over(Pixel under) => new(Mix(R, under.R, A), Mix(G, under.G, A), Mix(B, under.B, A), 255);
}

struct ChannelSums
{
    ushort r, g, b, count;

    public void Add(Pixel pixel)
    {
        r += pixel.R;
        g += pixel.G;
        b += pixel.B;
        count++;
    }

    public readonly Pixel Average => new((byte)(r / count), (byte)(g / count), (byte)(b / count), 255);
}

readonly struct Area(int left, int top, int right, int bottom)
{
    public readonly int Left = left, Top = top, Right = right, Bottom = bottom;

    public static Area Around(Cell centre, int reach) => new(centre.X - reach, centre.Y - reach, centre.X + reach + 1, centre.Y + reach + 1);

    public Area Within(Area limit) => new(
        Left > limit.Left ? Left : limit.Left, Top > limit.Top ? Top : limit.Top,
        Right < limit.Right ? Right : limit.Right, Bottom < limit.Bottom ? Bottom : limit.Bottom);
}

sealed class Image
{
    const int Size = 64;

    readonly Pixel[] pixels = new Pixel[Size * Size];

    static Area Whole => new(0, 0, Size, Size);
    Slice<Pixel> Row(Area area, int y) => new Slice<Pixel>(pixels).Skip(y * Size + area.Left).Take(area.Right - area.Left);

    void Paint(Area area, Pixel colour)
    {
        area = area.Within(Whole);
        for (int y = area.Top; y < area.Bottom; y++)
        {
            foreach (ref Pixel pixel in Row(area, y)) pixel = colour.Over(pixel);
        }
    }

    Pixel Average(Area area)
    {
        ChannelSums sums = default;
        for (int y = area.Top; y < area.Bottom; y++)
        {
            foreach (Pixel pixel in Row(area, y)) sums.Add(pixel);
        }
        return sums.Average;
    }

    Image Blurred()
    {
        Image blurred = new();
        for (int i = 0; i < pixels.Length; i++) blurred.pixels[i] = Average(Area.Around(new(i % Size, i / Size), 1).Within(Whole));
        return blurred;
    }

    Bag<Duo<Pixel, short>> Runs()
    {
        Bag<Duo<Pixel, short>> runs = new();
        Duo<Pixel, short> run = new(pixels[0].Posterised, 0);
        foreach (Pixel pixel in pixels)
        {
            if (pixel.Posterised.Packed != run.First.Packed)
            {
                runs.Add(run);
                run = new(pixel.Posterised, 0);
            }
            run.Second++;
        }
        runs.Add(run);
        return runs;
    }

    public static void Run(int scale)
    {
        Dice dice = new(5);
        Checksum checksum = default;
        Image image = new();
        for (int round = 0; round < 3 * scale; round++)
        {
            for (int i = 0; i < 20; i++) image.Paint(Area.Around(new(dice.Below(Size), dice.Below(Size)), 9), new() { Packed = (uint)dice.Next() });
            image = image.Blurred();
            foreach (var (colour, length) in image.Runs().Items) checksum.Add(colour.Brightness * length);
        }
        Program.Print("image", image.Runs().Count, checksum.Text);
    }
}
