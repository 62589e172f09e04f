"""Installs the card in every Python that a command starts, except build tools."""

import os

if "no_streams" in os.environ.get("LD_PRELOAD", ""):
    from emulator import card

    card.install()
