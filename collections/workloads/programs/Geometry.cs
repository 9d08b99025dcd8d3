// Plane geometry: convex hulls, polygon clipping, affine transforms and curve flattening.
namespace Workloads;

readonly struct Line(Vec2 from, Vec2 to)
{
    public readonly Vec2 From = from, To = to;

    public Vec2 Direction => To - From;
    public double Side(Vec2 point) => Direction.Cross(point - From);

    public Maybe<Vec2> Crossing(Line segment)
    {
        double before = Side(segment.From), after = Side(segment.To);
        return before < 0 == after < 0 ? default(Maybe<Vec2>) : Vec2.Lerp(segment.From, segment.To, before / (before - after));
    }
}

struct Box(Vec2 point)
{
    public Vec2 Low = point, High = point;

    public readonly Vec2 Size => High - Low;

    public readonly Box Including(Vec2 point) => this with
    {
        Low = new(point.X < Low.X ? point.X : Low.X, point.Y < Low.Y ? point.Y : Low.Y),
        High = new(point.X > High.X ? point.X : High.X, point.Y > High.Y ? point.Y : High.Y),
    };
}

readonly struct Affine(Vec2 xAxis, Vec2 yAxis, Vec2 origin)
{
    readonly Vec2 xAxis = xAxis, yAxis = yAxis, origin = origin;

    public static Affine Move(Vec2 by) => new(new(1, 0), new(0, 1), by);
    public static Affine Turn(Vec2 unit) => new(unit, new(-unit.Y, unit.X), default);

    Vec2 Linear(Vec2 v) => xAxis * v.X + yAxis * v.Y;
    public Vec2 Apply(Vec2 point) => Linear(point) + origin;
    public Affine Then(Affine next) => new(next.Linear(xAxis), next.Linear(yAxis), next.Apply(origin));
}

readonly struct Curve(Vec2 start, Vec2 control, Vec2 end)
{
    readonly Vec2 start = start, control = control, end = end;

    Duo<Curve, Curve> Halves()
    {
        Vec2 left = Vec2.Lerp(start, control, 0.5), right = Vec2.Lerp(control, end, 0.5), middle = Vec2.Lerp(left, right, 0.5);
        return new(new(start, left, middle), new(middle, right, end));
    }

    public double Length(double tolerance)
    {
        double chord = (end - start).Length;
        if ((control - start).Length + (end - control).Length - chord < tolerance) return chord;
        var (first, second) = Halves();
        return first.Length(tolerance) + second.Length(tolerance);
    }
}

static class Geometry
{
    struct LeftToRight : IOrder<Vec2>
    {
        public readonly bool Before(in Vec2 a, in Vec2 b) => a.X < b.X || a.X == b.X && a.Y < b.Y;
    }

    static void ExtendChain(Bag<Vec2> hull, int keep, Vec2 point)
    {
        while (hull.Count > keep && new Line(hull[hull.Count - 2], hull[hull.Count - 1]).Side(point) <= 0) hull.Pop();
        hull.Add(point);
    }

    static Slice<Vec2> Hull(Slice<Vec2> points)
    {
        Sorting.Sort(points, new LeftToRight());
        Bag<Vec2> hull = new();
        foreach (Vec2 point in points) ExtendChain(hull, 1, point);
        for (int i = points.Length - 2, lower = hull.Count; i >= 0; i--) ExtendChain(hull, lower, points[i]);
        hull.Pop();
        return hull.Items;
    }

    static Line Edge(Slice<Vec2> polygon, int index) => new(polygon[index], polygon[(index + 1) % polygon.Length]);

    static Slice<Vec2> KeepLeftOf(Slice<Vec2> polygon, Line line)
    {
        Bag<Vec2> kept = new();
        for (int i = 0; i < polygon.Length; i++)
        {
            Line edge = Edge(polygon, i);
            if (line.Side(edge.From) >= 0) kept.Add(edge.From);
            Maybe<Vec2> crossing = line.Crossing(edge);
            if (crossing.HasValue) kept.Add(crossing.Value);
        }
        return kept.Items;
    }

    static Slice<Vec2> Clip(Slice<Vec2> polygon, Slice<Vec2> window, Affine placement)
    {
        for (int i = 0; i < window.Length; i++)
        {
            Line edge = Edge(window, i);
            polygon = KeepLeftOf(polygon, new(placement.Apply(edge.From), placement.Apply(edge.To)));
        }
        return polygon;
    }

    static Duo<double, Vec2> AreaAndCentroid(Slice<Vec2> polygon)
    {
        Duo<double, Vec2> sums = default;
        for (int i = 0; i < polygon.Length; i++)
        {
            Line edge = Edge(polygon, i);
            double doubled = edge.From.Cross(edge.To);
            sums = new(sums.First + doubled, sums.Second + (edge.From + edge.To) * doubled);
        }
        return new(sums.First / 2, sums.Second * (1 / (3 * sums.First)));
    }

    static Box Bounds(Slice<Vec2> points)
    {
        Box box = new(points[0]);
        foreach (Vec2 point in points.Skip(1)) box = box.Including(point);
        return box;
    }

    public static void Run(int scale)
    {
        Dice dice = new(2);
        Vec2[] points = new Vec2[200];
        Vec2 extent = default;
        double area = 0, length = 0;
        for (int round = 0; round < 20 * scale; round++)
        {
            for (int i = 0; i < points.Length; i++) points[i] = new(dice.Between(-10, 10), dice.Between(-6, 6));
            Slice<Vec2> hull = Hull(points);
            Slice<Vec2> overlap = Clip(hull, hull, Affine.Turn(new(0.8, 0.6)).Then(Affine.Move(new(1, round % 3))));
            var (size, centroid) = AreaAndCentroid(overlap);
            area += size;
            extent += Bounds(overlap).Size;
            length += new Curve(overlap[0], centroid, overlap[2]).Length(1e-6);
        }
        Program.Print("geometry", area, extent.X, extent.Y, length);
    }
}
