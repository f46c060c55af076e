"""HTTP alone: the client, its pace, the transport with its address guard, and logging in."""
