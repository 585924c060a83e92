"""Named laws with their expected verdicts, and running many of them."""
