"""The one representation: programs of equations in index notation, and their calculus."""
