// Money arithmetic: checked amounts in several currencies, exchange at exact rates, loans and a ledger.
using System;

namespace Workloads;

enum Currency : byte { Euro, Dollar, Yen }

readonly struct Ratio(int numerator, int denominator)
{
    public readonly int Numerator = numerator, Denominator = denominator;

    public Ratio Inverse => new(Denominator, Numerator);

    static int CommonDivisor(int a, int b) => b == 0 ? a : CommonDivisor(b, a % b);

    public static Ratio operator *(Ratio a, Ratio b)
    {
        Ratio product = new(checked(a.Numerator * b.Numerator), checked(a.Denominator * b.Denominator));
        int common = CommonDivisor(product.Numerator, product.Denominator);
        return new(product.Numerator / common, product.Denominator / common);
    }
}

readonly struct Money(long cents, Currency currency)
{
    public readonly long Cents = cents;
    public readonly Currency Currency = currency;

    long CentsIn(Currency expected) => Currency == expected ? Cents : throw new ArgumentException("The currencies differ.");

    public static Money operator +(Money a, Money b) => new(checked(a.Cents + b.CentsIn(a.Currency)), a.Currency);
    public static Money operator -(Money a) => new(checked(-a.Cents), a.Currency);
    public static Money operator -(Money a, Money b) => a + -b;

    // Rounds half to even. The amount must not be negative.
    public static Money operator *(Money amount, Ratio ratio)
    {
        var (whole, rest) = Divide(checked(amount.Cents * ratio.Numerator), ratio.Denominator);
        bool up = 2 * rest > ratio.Denominator || 2 * rest == ratio.Denominator && (whole & 1) != 0;
        return new(up ? whole + 1 : whole, amount.Currency);
    }

    static Duo<long, long> Divide(long value, int by) => new(value / by, value % by);

    public void Split(Slice<Money> shares)
    {
        var (each, left) = Divide(Cents, shares.Length);
        shares.Fill(new(each, Currency));
        foreach (ref Money share in shares.Take((int)left)) share += new Money(1, Currency);
    }
}

readonly struct Date(short year, byte month, byte day)
{
    public readonly short Year = year;
    public readonly byte Month = month, Day = day;

    public int Ordinal => (Year * 12 + Month) * 31 + Day;
    bool InLeapYear => Year % 4 == 0 && (Year % 100 != 0 || Year % 400 == 0);

    int DaysInMonth => Month switch
    {
        2 => InLeapYear ? 29 : 28,
        4 or 6 or 9 or 11 => 30,
        _ => 31,
    };

    public Date Tomorrow => Day < DaysInMonth ? new(Year, Month, (byte)(Day + 1))
        : Month < 12 ? new(Year, (byte)(Month + 1), 1)
        : new((short)(Year + 1), 1, 1);
}

sealed class Account(Currency currency)
{
    public Money Balance = new(0, currency);
}

struct Transfer
{
    public Account From, To;
    public Money Amount;
    public Date Due;
}

struct Loan
{
    public Money Owed, InterestPaid;
    public Ratio MonthlyRate;
    public int Months;

    public readonly Loan AfterPaying(Money payment)
    {
        Money interest = Owed * MonthlyRate;
        return this with { Owed = Owed + interest - payment, InterestPaid = InterestPaid + interest, Months = Months + 1 };
    }
}

static class Ledger
{
    static readonly Ratio[] PerEuro = [new(1, 1), new(27, 25), new(163, 100)];

    struct LargestOfDayFirst : IOrder<Transfer>
    {
        public readonly bool Before(in Transfer a, in Transfer b) =>
            a.Due.Ordinal != b.Due.Ordinal ? a.Due.Ordinal < b.Due.Ordinal : a.Amount.Cents > b.Amount.Cents;
    }

    static Money Exchange(Money amount, Currency to) => new((amount * (PerEuro[(int)amount.Currency].Inverse * PerEuro[(int)to])).Cents, to);

    // Moves the money, or nothing at all if an amount overflows.
    static bool Post(Transfer transfer)
    {
        Money before = transfer.From.Balance;
        try
        {
            transfer.From.Balance -= transfer.Amount;
            transfer.To.Balance += Exchange(transfer.Amount, transfer.To.Balance.Currency);
            return true;
        }
        catch (OverflowException)
        {
            transfer.From.Balance = before;
            return false;
        }
    }

    static Bag<Transfer> Plan(Account[] accounts, ref Dice dice)
    {
        Bag<Transfer> transfers = new();
        Money[] instalments = new Money[3];
        for (Date day = new(2023, 11, 20); day.Year < 2025; day = day.Tomorrow)
        {
            Transfer transfer = new() { From = accounts[dice.Below(accounts.Length)], To = accounts[dice.Below(accounts.Length)], Due = day };
            new Money(dice.Below(500_000), transfer.From.Balance.Currency).Split(instalments);
            foreach (Money instalment in instalments)
            {
                transfers.Add(transfer with { Amount = instalment });
                transfer.Due = transfer.Due.Tomorrow;
            }
        }
        return transfers;
    }

    static Loan Repay(Loan loan, Money payment)
    {
        while (loan.Owed.Cents > 0) loan = loan.AfterPaying(payment);
        return loan;
    }

    public static void Run(int scale)
    {
        Dice dice = new(3);
        Account[] accounts = [new(Currency.Euro), new(Currency.Dollar), new(Currency.Yen), new(Currency.Euro)];
        Loan mortgage = new() { Owed = new(25_000_000, Currency.Euro), MonthlyRate = new(7, 2400) }, repaid = default;
        for (int round = 0; round < scale; round++)
        {
            Slice<Transfer> transfers = Plan(accounts, ref dice).Items;
            Sorting.Sort(transfers, new LargestOfDayFirst());
            foreach (Transfer transfer in transfers) Post(transfer);
            repaid = Repay(mortgage, new(120_000 + round % 100, Currency.Euro));
        }
        bool posted = Post(new() { From = accounts[0], To = accounts[2], Amount = new(long.MaxValue / 2, Currency.Euro) });
        Program.Print("ledger", accounts[0].Balance.Cents, accounts[2].Balance.Cents, repaid.Months, repaid.InterestPaid.Cents, posted);
    }
}
