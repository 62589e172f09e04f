"""Each job in the fastest plain PyTorch that we could find. No gtsops operator is used here."""
