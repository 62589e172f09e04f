"""The suite behind `gtsops bench`.

To add an operator, write a module in `cases/` and list it in `cases/__init__.py`.
"""
