// A* search over rough terrain, with a binary heap of struct nodes.
namespace Workloads;

sealed class Heap<T, TOrder> where TOrder : struct, IOrder<T>
{
    readonly Bag<T> items = new();

    static bool Before(in T a, in T b) => default(TOrder).Before(a, b);

    public void Push(T item)
    {
        items.Add(item);
        Slice<T> heap = items.Items;
        for (int i = heap.Length - 1; i > 0 && Before(heap[i], heap[(i - 1) / 2]); i = (i - 1) / 2) heap.Swap(i, (i - 1) / 2);
    }

    public bool TryPop(out T first)
    {
        first = default;
        if (items.Count == 0) return false;
        items.Items.Swap(0, items.Count - 1);
        first = items.Pop();
        SiftDown(items.Items);
        return true;
    }

    static void SiftDown(Slice<T> heap)
    {
        for (int i = 0, child; (child = 2 * i + 1) < heap.Length; i = child)
        {
            if (child + 1 < heap.Length && Before(heap[child + 1], heap[child])) child++;
            if (!Before(heap[child], heap[i])) return;
            heap.Swap(i, child);
        }
    }
}

sealed class Pathfinding
{
    const int Size = 40, Wall = 0;
    static readonly Cell[] Moves = [new(1, 0), new(0, 1), new(-1, 0), new(0, -1)];

    struct Node
    {
        public Cell At, From;
        public int Cost, Estimate;
    }

    struct MostPromising : IOrder<Node>
    {
        public readonly bool Before(in Node a, in Node b) => a.Cost + a.Estimate < b.Cost + b.Estimate;
    }

    readonly byte[,] terrain = new byte[Size, Size];

    Pathfinding(Dice dice)
    {
        for (int y = 0; y < Size; y++)
        {
            for (int x = 0; x < Size; x++) terrain[y, x] = (byte)dice.Below(7);
        }
    }

    int CostOf(Cell cell) => (uint)cell.X < Size && (uint)cell.Y < Size ? terrain[cell.Y, cell.X] : Wall;

    static int CountSteps(HashTable<Cell, Cell> cameFrom, Cell start, Cell at)
    {
        int steps = 0;
        for (; !at.Matches(start); steps++) at = cameFrom.Find(at).Value;
        return steps;
    }

    // The cost and the number of steps of the cheapest route.
    Maybe<Duo<int, int>> Route(Cell start, Cell goal)
    {
        Heap<Node, MostPromising> open = new();
        HashTable<Cell, Cell> cameFrom = new();
        open.Push(new() { At = start });
        while (open.TryPop(out Node node))
        {
            if (cameFrom.Find(node.At).HasValue) continue;
            cameFrom.Slot(node.At) = node.From;
            if (node.At.Matches(goal)) return new Duo<int, int>(node.Cost, CountSteps(cameFrom, start, goal));
            foreach (Cell move in Moves)
            {
                Cell next = node.At + move;
                int cost = CostOf(next);
                if (cost != Wall) open.Push(new() { At = next, From = node.At, Cost = node.Cost + cost, Estimate = next.StepsTo(goal) });
            }
        }
        return default;
    }

    public static void Run(int scale)
    {
        Duo<int, int> total = default;
        for (int map = 0; map < 4 * scale; map++)
        {
            var (cost, steps) = new Pathfinding(new((ulong)map + 10)).Route(new(1, 1), new(Size - 2, Size - 2)).Or(default);
            total = new(total.First + cost, total.Second + steps);
        }
        Program.Print("pathfinding", total.First, total.Second);
    }
}
