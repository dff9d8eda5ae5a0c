"""A file as bytes: its flags, its journal, its seal, and its replacement."""
