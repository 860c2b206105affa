"""AWS FIS: experiments that run on the simulator's clock."""
