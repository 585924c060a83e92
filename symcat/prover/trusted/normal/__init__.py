"""Normal forms: rational functions over canonical atoms, case by case.

One invariant makes them sound. At every point of a case where a term is defined, its normal form's
denominator is not zero and the two have one value. So equal normal forms prove equality wherever
both terms are defined. Different normal forms prove nothing.
"""
