"""FAISS indexes over POI embeddings and positions, keyed by `item_id`."""
