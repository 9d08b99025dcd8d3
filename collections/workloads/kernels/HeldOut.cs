// Kernels that are kept for judging. No heuristic is tuned on them: if one shows a fault, copy it elsewhere and replace it.
using System.Collections.Concurrent;
using System.Collections.Immutable;
using System.IO;
using System.Numerics;
using System.Text;
using System.Text.Json;
using System.Text.RegularExpressions;
using System.Threading.Tasks;
using System.Xml;

[Kernels]
static class HeldOut
{
    static int[] numbers = Harness.Numbers(400, 10_000);
    static string[] keys = [.. numbers.Select(n => $"key-{n}")];

    sealed record Order(int Id, string Customer, decimal Amount);
    static List<Order> orders = [.. numbers.Take(200).Select((n, i) => new Order(i, keys[n % 20], n / 8m))];

    static decimal Total(IEnumerable<Order> group) => group.Sum(order => order.Amount);
    public static long Report() => (long)orders.Where(order => order.Amount > 100).ToLookup(order => order.Customer).Select(Total).Max();
    public static long Join() => orders.Join(keys.Take(20), order => order.Customer, key => key, (order, key) => order.Id + key.Length).Distinct().Count();
    public static long Records() => new HashSet<Order>(orders).Count(order => order with { Id = 3 } == orders[3]);

    static byte[] json = Encoding.UTF8.GetBytes("[" + string.Join(",", orders.Take(60).Select(order => $$"""{"id":{{order.Id}},"who":"{{order.Customer}}"}""")) + "]");

    public static long Json()
    {
        using JsonDocument document = JsonDocument.Parse(json);
        long sum = 0;
        foreach (JsonElement item in document.RootElement.EnumerateArray()) sum += item.GetProperty("id").GetInt32();
        return sum;
    }

    static string xml = "<all>" + string.Concat(orders.Take(60).Select(order => $"<order id='{order.Id}'>{order.Customer}</order>")) + "</all>";

    public static long Xml()
    {
        using XmlReader reader = XmlReader.Create(new StringReader(xml));
        long sum = 0;
        while (reader.Read()) sum += reader.Value.Length + reader.AttributeCount;
        return sum;
    }

    static Regex pattern = new(@"id='(\d+)'>\w+-(\d*[13])<");
    public static long Regex() => pattern.Count(xml);

    public static long Immutable()
    {
        ImmutableSortedDictionary<int, string> map = ImmutableSortedDictionary<int, string>.Empty;
        for (int i = 0; i < 80; i++) map = map.SetItem(numbers[i], keys[i]);
        return map.Keys.Sum();
    }

    static ConcurrentDictionary<string, int> cache = new(StringComparer.OrdinalIgnoreCase);
    public static long Cache() { long sum = 0; foreach (string key in keys) sum += cache.GetOrAdd(key, name => name.Length); return sum; }

    public static long BigNumbers()
    {
        BigInteger product = 1;
        foreach (int n in numbers.AsSpan(0, 120)) product = product * (n + 1) + n;
        return product.ToString().Length;
    }

    static string csv = string.Join(",", numbers);
    public static long Parse() => csv.Split(',').Select(int.Parse).Aggregate(0L, (sum, n) => sum + n);

    interface IVisitor<out T> { T Leaf(int value); T Pair(Tree left, Tree right); }
    abstract class Tree { public abstract T Accept<T>(IVisitor<T> visitor); public abstract int Depth { get; } }
    sealed class Leaf(int value) : Tree { public override T Accept<T>(IVisitor<T> visitor) => visitor.Leaf(value); public override int Depth => 1; }

    sealed class Pair(Tree left, Tree right) : Tree
    {
        public override T Accept<T>(IVisitor<T> visitor) => visitor.Pair(left, right);
        public override int Depth => 1 + Math.Max(left.Depth, right.Depth);
    }

    sealed class Adder : IVisitor<long>
    {
        public long Leaf(int value) => value;
        public long Pair(Tree left, Tree right) => left.Accept(this) + right.Accept(this);
    }

    static Tree Grow(int start, int count) => count == 1 ? new Leaf(numbers[start]) : new Pair(Grow(start, count / 3 + count % 2 * (count / 9) + (count < 3 ? 1 : 0)), Grow(start + 1, count / 2));
    static Tree tree = Grow(0, 380);
    public static long Visitor() => tree.Accept(new Adder()) + tree.Depth;

    static IDictionary<int, string> byNumber = numbers.Distinct().ToDictionary(n => n, n => keys[n % keys.Length]);
    public static long Pairs() { long sum = 0; foreach (var (n, key) in byNumber) sum += byNumber.ContainsKey(n + 1) ? n : key.Length; return sum; }

    static ICollection<double> samples = new LinkedList<double>(numbers.Select(n => n / 4.0));
    public static long Linked() { double sum = 0; foreach (double sample in samples) sum += sample; return (long)sum; }

    public static long Streams()
    {
        MemoryStream stream = new();
        BinaryWriter writer = new(stream);
        foreach (int n in numbers) writer.Write7BitEncodedInt(n);
        stream.Position = 0;
        BinaryReader reader = new(stream);
        long sum = 0;
        while (stream.Position < stream.Length) sum += reader.Read7BitEncodedInt();
        return sum;
    }

    static event Action<int> Ticked = n => ticks += n;
    static long ticks;
    public static long Events() { ticks = 0; foreach (int n in numbers) Ticked?.Invoke(n); return ticks; }

    static async Task<int> Halve(int n) => n > 9000 ? await Halve(n / 2) : n;
    static async Task<long> AddAll() { long sum = 0; foreach (int n in numbers) sum += await Halve(n); return sum; }
    public static long Async() => AddAll().Result;

    static object[] values = [.. numbers.Select(n => (n % 10) switch { 0 => keys[n % 9], 1 => new[] { n }, _ => (object)n })];

    public static long Patterns()
    {
        long sum = 0;
        foreach (object value in values)
            sum += value switch { System.Collections.ICollection items => items.Count, IComparable<int> n => n.CompareTo(5000), _ => 2 };
        return sum;
    }
}
