"""Making memories' vectors in the background, and changing a space's embedder."""
