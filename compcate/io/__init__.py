"""Files and tables: bytes in, validated cells out, and back."""
