"""The tables that an estimate gives."""
