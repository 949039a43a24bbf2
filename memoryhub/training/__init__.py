"""Examples, their labels, and the datasets made of them."""
