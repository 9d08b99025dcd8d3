// Everyday use of the framework.
using System.Text;
using System.Threading.Channels;
using System.Threading.Tasks;

[Kernels]
static class Libraries
{
    static int[] numbers = Harness.Numbers(500, 1000);
    static string[] words = [.. numbers.Select(n => $"word{n % 97}")];

    public static long CountWords()
    {
        Dictionary<string, int> counts = [];
        foreach (string word in words) counts[word] = counts.GetValueOrDefault(word) + 1;
        return counts.Count;
    }

    public static long SortedSet() => new SortedSet<int>(numbers.Take(200)).GetViewBetween(100, 900).Count;
    public static long GroupBy() => numbers.GroupBy(n => n % 16).OrderBy(group => group.Key).Sum(group => group.Max());

    public static long Format()
    {
        StringBuilder text = new();
        for (int i = 0; i < 200; i++) text.Append(words[i]).Append('=').Append($"{numbers[i]:X4};");
        return text.Length;
    }

    public static long Heap()
    {
        PriorityQueue<string, int> queue = new();
        for (int i = 0; i < 300; i++) queue.Enqueue(words[i], numbers[i]);
        long sum = 0;
        while (queue.TryDequeue(out string word, out int priority)) sum = sum * 3 + priority;
        return sum;
    }

    static async ValueTask<long> Relay()
    {
        Channel<int> channel = Channel.CreateUnbounded<int>();
        long sum = 0;
        foreach (int n in numbers) { await channel.Writer.WriteAsync(n); sum += await channel.Reader.ReadAsync(); }
        return sum;
    }

    public static long Channels() => Relay().Result;
}
