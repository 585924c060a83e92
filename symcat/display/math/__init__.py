"""Terms and morphisms laid out as formulas, whatever the format."""
