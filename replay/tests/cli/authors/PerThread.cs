// The new build has one more class with a thread static, so each of the others gets the next slot.
using System;

#if NEW
public static class Added { [ThreadStatic] static object value; public static object Get() => value; }
#endif
public static class Kept01 { [ThreadStatic] static object value; public static object Get() => value; }
public static class Kept02 { [ThreadStatic] static object value; public static object Get() => value; }
public static class Kept03 { [ThreadStatic] static object value; public static object Get() => value; }
public static class Kept04 { [ThreadStatic] static object value; public static object Get() => value; }
public static class Kept05 { [ThreadStatic] static object value; public static object Get() => value; }
public static class Kept06 { [ThreadStatic] static object value; public static object Get() => value; }
public static class Kept07 { [ThreadStatic] static object value; public static object Get() => value; }
public static class Kept08 { [ThreadStatic] static object value; public static object Get() => value; }
public static class Kept09 { [ThreadStatic] static object value; public static object Get() => value; }
public static class Kept10 { [ThreadStatic] static object value; public static object Get() => value; }
public static class Kept11 { [ThreadStatic] static object value; public static object Get() => value; }
public static class Kept12 { [ThreadStatic] static object value; public static object Get() => value; }
public static class Kept13 { [ThreadStatic] static object value; public static object Get() => value; }
public static class Kept14 { [ThreadStatic] static object value; public static object Get() => value; }
public static class Kept15 { [ThreadStatic] static object value; public static object Get() => value; }
public static class Kept16 { [ThreadStatic] static object value; public static object Get() => value; }
public static class Kept17 { [ThreadStatic] static object value; public static object Get() => value; }
public static class Kept18 { [ThreadStatic] static object value; public static object Get() => value; }
