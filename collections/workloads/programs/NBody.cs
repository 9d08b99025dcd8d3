// Gravity between a star and its planets, by leapfrog integration. Energy and angular momentum barely drift.
using System;

namespace Workloads;

struct Body
{
    public Vec3 Position, Velocity;
    public double Mass;

    public readonly Vec3 Momentum => Velocity * Mass;
    public readonly double KineticEnergy => Mass * Velocity.LengthSquared / 2;

    public static Body Orbiting(Vec3 position, double mass) => new()
    {
        Position = position,
        Velocity = position.Cross(new(0, 0, 1)).Unit * (1 / Math.Sqrt(Math.Sqrt(position.LengthSquared))),
        Mass = mass,
    };
}

static class NBody
{
    const int Planets = 6, Steps = 2000;
    const double TimeStep = 0.01;

    static Body[] Create()
    {
        Dice dice = new(1);
        Body[] bodies = new Body[Planets + 1];
        Vec3 momentum = default;
        for (int i = 1; i < bodies.Length; i++)
        {
            Vec3 direction = new(dice.Between(-1, 1), dice.Between(-1, 1), dice.Between(-0.1, 0.1));
            bodies[i] = Body.Orbiting(direction.Unit * (i * i), dice.Between(1e-5, 1e-3));
            momentum += bodies[i].Momentum;
        }
        bodies[0] = new() { Velocity = -momentum, Mass = 1 };
        return bodies;
    }

    static void Kick(Slice<Body> bodies, double time)
    {
        for (int i = 0; i < bodies.Length; i++)
        {
            Body body = bodies[i];
            foreach (ref Body other in bodies.Skip(i + 1))
            {
                Vec3 apart = body.Position - other.Position;
                double squared = apart.LengthSquared;
                Vec3 pull = apart * (time / (squared * Math.Sqrt(squared)));
                body.Velocity -= pull * other.Mass;
                other.Velocity += pull * body.Mass;
            }
            bodies[i].Velocity = body.Velocity;
        }
    }

    static void Drift(Slice<Body> bodies, double time)
    {
        foreach (ref Body body in bodies) body.Position += body.Velocity * time;
    }

    static Duo<double, Vec3> Conserved(Slice<Body> bodies)
    {
        Duo<double, Vec3> totals = default;
        for (int i = 0; i < bodies.Length; i++)
        {
            Body body = bodies[i];
            totals.First += body.KineticEnergy;
            totals.Second += body.Position.Cross(body.Momentum);
            foreach (Body other in bodies.Take(i)) totals.First -= body.Mass * other.Mass / Math.Sqrt((body.Position - other.Position).LengthSquared);
        }
        return totals;
    }

    static void Report(Slice<Body> bodies)
    {
        var (energy, spin) = Conserved(bodies);
        Program.Print("nbody", energy, spin.Z);
    }

    public static void Run(int scale)
    {
        Body[] bodies = Create();
        Report(bodies);
        for (int step = 0; step < Steps * scale; step++)
        {
            Drift(bodies, TimeStep / 2);
            Kick(bodies, TimeStep);
            Drift(bodies, TimeStep / 2);
        }
        Report(bodies);
    }
}
