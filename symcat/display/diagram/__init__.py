"""String diagrams: their wiring, layout and formats."""
