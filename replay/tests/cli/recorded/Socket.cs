// A library that Host.cs loads at once, and that leads on to Plug.cs.
public class Socket
{
    public virtual int Accept(Plug plug) => 0;
}

public class Adapter : Plug { }
