"""The notations that users write in, each read into the same programs."""
