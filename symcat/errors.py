"""The one exception that users meet."""


class SymcatError(Exception):
    """Something in the caller's input cannot be used. The message gives the cause, then the fix.

    >>> import symcat as sc
    >>> try:
    ...     sc.R(0)
    ... except sc.SymcatError as error:
    ...     print(error)
    A size must be at least 1, not 0. The space with no wires is Space().
    """
