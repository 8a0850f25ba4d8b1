"""Everything that crosses the wire, as pydantic types."""
