// A recursive ray tracer: spheres, triangles and a chequered floor, with shadows and reflections.
using System;

namespace Workloads;

readonly struct Light(float r, float g, float b)
{
    public readonly float R = r, G = g, B = b;

    public static Light operator +(Light a, Light b) => new(a.R + b.R, a.G + b.G, a.B + b.B);
    public static Light operator *(Light a, Light b) => new(a.R * b.R, a.G * b.G, a.B * b.B);
    public static Light operator *(Light a, float k) => new(a.R * k, a.G * k, a.B * k);

    public Pixel ToPixel() => new(Quantise(R), Quantise(G), Quantise(B), 255);
    static byte Quantise(float level) => level >= 1 ? (byte)255 : (byte)(level * 255);
}

readonly struct Ray(Vec3 origin, Vec3 direction)
{
    public readonly Vec3 Origin = origin, Direction = direction;

    public Vec3 At(double distance) => Origin + Direction * distance;
}

readonly struct Material(Light colour, float mirror)
{
    public readonly Light Colour = colour;
    public readonly float Mirror = mirror;
}

readonly struct Hit(Shape shape, double distance)
{
    public readonly Shape Shape = shape;
    public readonly double Distance = distance;
}

abstract class Shape
{
    protected const double Epsilon = 1e-6;

    public abstract Maybe<double> Intersect(in Ray ray);
    public abstract Vec3 NormalAt(Vec3 point);
    public abstract Material MaterialAt(Vec3 point);

    protected static Maybe<double> Ahead(double distance) => distance > Epsilon ? distance : default(Maybe<double>);
}

sealed class Sphere(Vec3 centre, double radius, Material material) : Shape
{
    public override Maybe<double> Intersect(in Ray ray)
    {
        Vec3 offset = centre - ray.Origin;
        double along = offset.Dot(ray.Direction);
        double inside = radius * radius - (offset.LengthSquared - along * along);
        return inside < 0 ? default : Ahead(along - Math.Sqrt(inside));
    }

    public override Vec3 NormalAt(Vec3 point) => (point - centre).Unit;
    public override Material MaterialAt(Vec3 point) => material;
}

sealed class Triangle(Vec3 corner, Vec3 sideA, Vec3 sideB, Material material) : Shape
{
    public override Maybe<double> Intersect(in Ray ray)
    {
        Vec3 across = ray.Direction.Cross(sideB), offset = ray.Origin - corner, turned = offset.Cross(sideA);
        double inverse = 1 / sideA.Dot(across);
        double u = offset.Dot(across) * inverse, v = ray.Direction.Dot(turned) * inverse;
        return u >= 0 && v >= 0 && u + v <= 1 ? Ahead(sideB.Dot(turned) * inverse) : default;
    }

    public override Vec3 NormalAt(Vec3 point) => sideB.Cross(sideA).Unit;
    public override Material MaterialAt(Vec3 point) => material;
}

sealed class Floor(Material dark, Material bright) : Shape
{
    public override Maybe<double> Intersect(in Ray ray) => ray.Direction.Y < 0 ? Ahead(-ray.Origin.Y / ray.Direction.Y) : default;
    public override Vec3 NormalAt(Vec3 point) => new(0, 1, 0);
    public override Material MaterialAt(Vec3 point) => ((int)(point.X + 1000) + (int)(point.Z + 1000)) % 2 == 0 ? dark : bright;
}

readonly struct Camera
{
    readonly Vec3 eye, forward, right, up;

    public Camera(Vec3 eye, Vec3 target)
    {
        this.eye = eye;
        forward = (target - eye).Unit;
        right = forward.Cross(new(0, -1, 0)).Unit;
        up = forward.Cross(right);
    }

    public Ray Through(Vec2 screen) => new(eye, (forward + right * screen.X + up * screen.Y).Unit);
}

sealed class RayTracer(Shape[] shapes, Duo<Vec3, Light>[] lamps)
{
    const int Size = 48, Bounces = 4;

    Maybe<Hit> Nearest(in Ray ray)
    {
        Maybe<Hit> nearest = default;
        foreach (Shape shape in shapes)
        {
            Maybe<double> distance = shape.Intersect(ray);
            if (distance.HasValue && (!nearest.HasValue || distance.Value < nearest.Value.Distance)) nearest = new Hit(shape, distance.Value);
        }
        return nearest;
    }

    Light Illumination(Vec3 point, Vec3 normal)
    {
        Light total = new(0.05f, 0.05f, 0.05f);
        foreach (var (position, colour) in lamps)
        {
            Vec3 towards = (position - point).Unit;
            double facing = towards.Dot(normal);
            if (facing > 0 && !Nearest(new Ray(point, towards)).HasValue) total += colour * (float)facing;
        }
        return total;
    }

    static Light Sky(Vec3 direction) => new Light(0.3f, 0.5f, 0.9f) * (float)(0.6 + 0.4 * direction.Y);

    Light Trace(Ray ray, int bounces)
    {
        Maybe<Hit> found = Nearest(ray);
        if (!found.HasValue) return Sky(ray.Direction);
        Hit hit = found.Value;
        Vec3 point = ray.At(hit.Distance), normal = hit.Shape.NormalAt(point);
        Material material = hit.Shape.MaterialAt(point);
        Light light = material.Colour * Illumination(point, normal);
        if (bounces > 0 && material.Mirror > 0) light += Trace(new(point, ray.Direction.Reflect(normal)), bounces - 1) * material.Mirror;
        return light;
    }

    void Render(in Camera camera, ref Checksum checksum)
    {
        for (int y = 0; y < Size; y++)
        {
            for (int x = 0; x < Size; x++)
            {
                Vec2 screen = new Vec2(x, Size - y) * (1.0 / Size) - new Vec2(0.5, 0.5);
                checksum.Add(Trace(camera.Through(screen), Bounces).ToPixel().Packed);
            }
        }
    }

    static RayTracer Scene() => new(
        [
            new Floor(new(new(0.1f, 0.1f, 0.1f), 0.5f), new(new(0.9f, 0.9f, 0.9f), 0)),
            new Sphere(new(0, 1, 0), 1, new(new(0.8f, 0.2f, 0.2f), 0.4f)),
            new Sphere(new(-1.8, 0.6, -0.8), 0.6, new(new(0.2f, 0.8f, 0.3f), 0.2f)),
            new Triangle(new(0.5, 0, 2), new(3, 0, -1), new(1, 3, 0), new(new(0.7f, 0.7f, 0.2f), 0.7f)),
        ],
        [new(new(-4, 6, -3), new(0.7f, 0.6f, 0.5f)), new(new(5, 4, -5), new(0.3f, 0.3f, 0.5f))]);

    public static void Run(int scale)
    {
        RayTracer tracer = Scene();
        Checksum checksum = default;
        for (int frame = 0; frame < scale; frame++) tracer.Render(new(new(frame % 8 * 0.25, 2, -6), new(0, 1, 0)), ref checksum);
        Program.Print("raytracer", checksum.Text);
    }
}
