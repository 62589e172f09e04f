"""Well-known networks with their originals' `state_dict` keys.

Each takes the library that it is built on. That is a plain-PyTorch module from this package, or
its `gtsops.compat` adapter: passing the one for the other is the whole port.
"""
