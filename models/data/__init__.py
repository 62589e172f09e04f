"""Data sets: folders of clouds, meshes and scenes as the networks' input."""

from gtsops.models.data.data import Data
from gtsops.models.data.items import Item, Items, collate
from gtsops.models.data.layouts import open_dataset
from gtsops.models.data.preprocessing import Preprocessing
from gtsops.models.data.topology import with_topology

__all__ = ["Data", "Item", "Items", "Preprocessing", "collate", "open_dataset", "with_topology"]
