"""A person's decisions on memories, such as approving and revoking, and undoing any decision."""
