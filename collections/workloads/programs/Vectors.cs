// Plain value types for two and three dimensions.
using System;

namespace Workloads;

readonly struct Vec2(double x, double y)
{
    public readonly double X = x, Y = y;

    public double Length => Math.Sqrt(Dot(this));
    public double Dot(Vec2 other) => X * other.X + Y * other.Y;
    public double Cross(Vec2 other) => X * other.Y - Y * other.X;

    public static Vec2 operator +(Vec2 a, Vec2 b) => new(a.X + b.X, a.Y + b.Y);
    public static Vec2 operator -(Vec2 a, Vec2 b) => new(a.X - b.X, a.Y - b.Y);
    public static Vec2 operator *(Vec2 a, double k) => new(a.X * k, a.Y * k);
    public static Vec2 Lerp(Vec2 a, Vec2 b, double t) => a + (b - a) * t;
}

readonly struct Vec3(double x, double y, double z)
{
    public readonly double X = x, Y = y, Z = z;

    public double LengthSquared => Dot(this);
    public Vec3 Unit => this * (1 / Math.Sqrt(LengthSquared));
    public double Dot(Vec3 other) => X * other.X + Y * other.Y + Z * other.Z;
    public Vec3 Cross(Vec3 b) => new(Y * b.Z - Z * b.Y, Z * b.X - X * b.Z, X * b.Y - Y * b.X);
    public Vec3 Reflect(Vec3 normal) => this - normal * (2 * Dot(normal));

    public static Vec3 operator +(Vec3 a, Vec3 b) => new(a.X + b.X, a.Y + b.Y, a.Z + b.Z);
    public static Vec3 operator -(Vec3 a, Vec3 b) => new(a.X - b.X, a.Y - b.Y, a.Z - b.Z);
    public static Vec3 operator -(Vec3 a) => new(-a.X, -a.Y, -a.Z);
    public static Vec3 operator *(Vec3 a, double k) => new(a.X * k, a.Y * k, a.Z * k);
}

readonly struct Cell(int x, int y) : IKey<Cell>
{
    public readonly int X = x, Y = y;

    public uint Hash => (uint)X * 0x9E3779B1 ^ (uint)Y * 0x85EBCA77;
    public bool Matches(Cell other) => X == other.X && Y == other.Y;
    public int StepsTo(Cell other) => Magnitude(X - other.X) + Magnitude(Y - other.Y);
    static int Magnitude(int value) => value < 0 ? -value : value;

    public static Cell operator +(Cell a, Cell b) => new(a.X + b.X, a.Y + b.Y);
}
