"""Networks, data sets and training. Installed as `gtsops.models`."""
