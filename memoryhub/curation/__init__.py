"""What a person does across the other packages: verbs, flag decisions, undo and scans."""
