"""From equations to loop nests: their order, layout, memory and tiles."""
