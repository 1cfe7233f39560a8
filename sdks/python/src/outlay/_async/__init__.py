"""The clients. The build derives the blocking ones from these: see codegen/blocking.py."""
