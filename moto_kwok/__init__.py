"""A moto plugin that gives EC2 a capacity market and mirrors its instances as kwok Nodes."""
