"""MoveSim, ActSTD and DSTPP. The models import without torch, and load their networks when first made."""
