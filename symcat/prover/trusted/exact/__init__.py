"""Programs evaluated at exact points. No normal form is used, so this is a second opinion."""
